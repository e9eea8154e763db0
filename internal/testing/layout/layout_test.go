// Package layout_test holds the folders to the directions of import that CONTRIBUTING.md describes.
package layout_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/setback-dev/setback/"
	root   = "../../../"
)

// mayImport gives each layer the ones that it may import, besides itself.
var mayImport = map[string][]string{
	"failure": {},
	"base":    {"failure"},
	"judge":   {"failure", "base"},
	"format":  {"failure", "base"},
	"offline": {"failure", "base", "judge", "format"},
	"live":    {"failure", "base", "judge"},
	"public":  {"failure", "base", "judge", "live"},
	"surface": {"failure", "base", "judge", "format", "offline", "live"},
	"program": {"failure", "public", "surface"},
	"testing": {"failure", "base", "judge", "format", "offline", "live", "public", "surface"},
}

// composes has the only surfaces that import others.
var composes = map[string][]string{
	"cli":    {"drill", "gateway", "hook", "mcpproxy", "server", "stepapi"},
	"drill":  {"gateway", "mcpproxy", "scripted", "stepapi"},
	"server": {"stepapi"},
}

// enforcers are the surfaces that decide what is sent, and so may use no guess of the audit's.
var enforcers = []string{"gateway", "mcpproxy", "stepapi"}

// place splits a folder such as internal/judge/classify/model into its layer, judge, and its package there, classify.
func place(dir string) (layer, name string) {
	parts := append(strings.Split(path.Clean(dir), "/"), "", "")
	switch parts[0] {
	case "internal":
		return parts[1], parts[2]
	case "failure":
		return "failure", ""
	case "cmd", "examples", "peers":
		return "program", parts[1]
	}
	return "public", parts[0]
}

// objection says why one folder may not import another, or "".
func objection(importer, imported string) string {
	from, name := place(importer)
	to, other := place(imported)
	allowed, known := mayImport[from]
	betweenSurfaces := from == "surface" && to == "surface" && name != other
	enforces := from == "surface" && slices.Contains(enforcers, name)
	switch {
	case !known:
		return "it is in no layer"
	case to != from && !slices.Contains(allowed, to):
		return from + " may not import " + to
	case betweenSurfaces && !slices.Contains(composes[name], other):
		return "it does not compose that surface"
	case enforces && (to == "offline" || to == "format"):
		return "a live run acts on no guess"
	case name == "episode" && other == "words":
		return "its books are exact"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), root+file, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		// A package that imports nothing must still be in a layer.
		imports := []string{path.Dir(file)}
		for _, spec := range parsed.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`)+"/.", module); ours {
				imports = append(imports, path.Clean(imported))
				checked++
			}
		}
		for _, imported := range imports {
			if why := objection(path.Dir(file), imported); why != "" {
				t.Errorf("%s imports %s, but %s", file, imported, why)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestWrongImportsAreCaught(t *testing.T) {
	for _, pair := range [][2]string{
		{"internal/live/engine", "internal/offline/audit"},
		{"internal/live/relay", "internal/format/source"},
		{"internal/format/codex", "internal/judge/classify"},
		{"internal/base/trace", "internal/judge/contract"},
		{"internal/judge/episode", "internal/base/words"},
		{"internal/surface/gateway", "internal/surface/mcpproxy"},
		{"internal/surface/mcpproxy", "internal/offline/link"},
		{"internal/surface/cli", "internal/testing/wire"},
		{"internal/stray", "internal/stray"},
		{".", "internal/surface/server"},
	} {
		if objection(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestHeavyDependenciesStayWhereTheyAreAskedFor(t *testing.T) {
	for pkg, barred := range map[string][]string{
		".":           {"modernc.org/", "github.com/jackc/", "go.temporal.io/", "html/template"},
		"cmd/setback": {"go.temporal.io/"},
	} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", root+pkg).Output()
		if err != nil || !strings.Contains(string(deps), module+"internal/live/engine") {
			t.Fatalf("go list %s: %v", pkg, err)
		}
		for _, name := range barred {
			if strings.Contains(string(deps), name) {
				t.Errorf("%s links %s", pkg, name)
			}
		}
	}
}
