// Package compat_test holds the two promises: programs written against a release keep working, and what a release stored keeps opening.
package compat_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/setback-dev/setback"

var add = flag.Bool("add", false, "add what is new to the lists of promises in testdata")

// holdPromises fails if a promised line is gone, or a line is not yet promised. Lines are only ever added to the file.
func holdPromises(t *testing.T, file string, current []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil && !*add || len(current) == 0 {
		t.Fatalf("%d lines, %v", len(current), err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(current, line) {
			t.Errorf("removed or changed, which breaks programs written against a release:\n\t%s", line)
		}
	}
	for _, line := range current {
		if !slices.Contains(promised, line) && !*add {
			t.Errorf("new, and a promise for good once released; if it is meant, run go test ./internal/testing/compat -add:\n\t%s", line)
		}
	}
	if *add {
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, current...))))
		if err := os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheGoAPIOnlyGrows(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Name}}\t{{.Export}}", module+"/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports, public := map[string]string{}, []string(nil)
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		if exports[fields[0]] = fields[2]; strings.HasPrefix(fields[0], module) && fields[1] != "main" && !strings.Contains(fields[0], "/internal/") {
			public = append(public, fields[0])
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	var lines []string
	for _, path := range public {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, features(object)...)
			}
		}
	}
	for i := range lines {
		if lines[i] = strings.ReplaceAll(strings.ReplaceAll(lines[i], module+"/", ""), module, "setback"); strings.Contains(lines[i], "internal/") {
			t.Errorf("an internal type shows in the public API: %s", lines[i])
		}
	}
	holdPromises(t, "testdata/api.txt", lines)
}

// features has a line for each thing that a program can rely on. An interface is one line, since adding to it is a break too.
func features(object types.Object) (lines []string) {
	name := object.Pkg().Path() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, object.Type(), object.Val().ExactString())}
	case *types.TypeName:
		if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
			lines = append(lines, fmt.Sprintf("%s struct", object.Type()))
			for i := range fields.NumFields() {
				if field := fields.Field(i); field.Exported() {
					lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, field.Name(), unnamed(field.Type()), fields.Tag(i))))
				}
			}
		} else {
			lines = append(lines, fmt.Sprintf("%s %s", object.Type(), unnamed(object.Type().Underlying())))
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if method.Obj().Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s", name, method.Obj().Name(), unnamed(method.Type())))
			}
		}
		return lines
	}
	return []string{name + " " + unnamed(object.Type())}
}

// unnamed leaves out the names of a function's parameters, which may change.
func unnamed(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return t.String()
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, unnamed(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	text := "func"
	for parameter := range signature.TypeParams().TypeParams() {
		text += "[" + parameter.String() + " " + parameter.Constraint().String() + "]"
	}
	if text += list(signature.Params()); signature.Variadic() {
		text += "..."
	}
	return text + " " + list(signature.Results())
}
