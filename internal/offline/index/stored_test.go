package index_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/index"
)

var store = flag.String("store", "", "write testdata/`NAME`.db and NAME.json with this code; never change a pair that has been released")

// storedHome has paths that are the same on every machine.
func storedHome(t *testing.T) *home {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the stored place is a Unix path")
	}
	t.Chdir(t.TempDir())
	h := newHome(t, ".")
	h.found = []discover.Agent{{Name: "claude-code", Looked: []string{"/sessions"}}}
	return h
}

func (h *home) offer(id, calls string) {
	h.session(id, calls)
	h.found[0].Families = append(h.found[0].Families, discover.Family{Key: id, Paths: []string{claudePath(id)}, Stamp: calls})
}

var storedAdvice = []index.Advice{{Problem: "p", Project: "/src/app", At: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)}}

func storeIndex(t *testing.T, stem string) {
	t.Helper()
	h := storedHome(t)
	h.index = stem + ".db"
	h.offer("s", "acebd")
	h.offer("fork", "ax")
	runs, err := json.MarshalIndent(h.audit().Runs, "", " ")
	h.must(err)
	h.must(os.WriteFile(stem+".json", runs, 0o600))
	x, err := index.Open(t.Context(), h.index)
	h.must(err)
	defer x.Close()
	h.must(x.Advised(t.Context(), storedAdvice[0].Problem, storedAdvice[0].Project, storedAdvice[0].At))
}

// onlyAsIn drops the fields of a JSON value that an earlier one does not have.
func onlyAsIn(earlier, value any) {
	switch earlier := earlier.(type) {
	case map[string]any:
		fields, _ := value.(map[string]any)
		for name := range fields {
			if _, had := earlier[name]; !had {
				delete(fields, name)
			}
			onlyAsIn(earlier[name], fields[name])
		}
	case []any:
		items, _ := value.([]any)
		for i := range min(len(earlier), len(items)) {
			onlyAsIn(earlier[i], items[i])
		}
	}
}

func TestStoredIndexesStillOpen(t *testing.T) {
	folder, err := filepath.Abs("testdata")
	if *store != "" {
		storeIndex(t, filepath.Join(folder, *store))
	}
	paths, _ := filepath.Glob(filepath.Join(folder, "*.db"))
	if err != nil || len(paths) == 0 {
		t.Fatal("no stored index", err)
	}
	for _, path := range paths {
		h := storedHome(t)
		h.Version = "later"
		content, dbErr := os.ReadFile(path)
		then, jsonErr := os.ReadFile(strings.TrimSuffix(path, ".db") + ".json")
		h.must(errors.Join(dbErr, jsonErr))
		h.write(h.index, string(content))

		runs := h.expect("fork x deleted Setback v1", "s acebd deleted Setback v1").Runs
		slices.SortFunc(runs, func(a, b *audit.Run) int { return b.ToolCalls - a.ToolCalls })
		now, err := json.Marshal(runs)
		var want, got any
		h.must(errors.Join(err, json.Unmarshal(then, &want), json.Unmarshal(now, &got)))
		onlyAsIn(want, got)
		h.same(want, got)

		// A session is still known for a copy of what is stored.
		h.offer("later", "acy")
		h.offer("s", "acebdf")
		h.expect("fork x deleted Setback v1", "later y", "s acebdf")

		x, err := index.Open(t.Context(), h.index)
		h.must(err)
		advice, err := x.Advice(t.Context())
		x.Close()
		h.must(err)
		h.same(storedAdvice, advice)
	}
}
