// Package cases runs files of audit cases as Go tests.
package cases

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/offline/casebook"
)

// Run audits the cases in a file, and fails the test for each that differs from what it expects.
func Run(t *testing.T, path string) []casebook.Result {
	t.Helper()
	results, err := casebook.Run(t.Context(), path, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range results {
		if len(r.Differences) > 0 {
			t.Errorf("%s:%d: %s: %s", r.File, r.Line, r.Name, strings.Join(r.Differences, "; "))
		}
	}
	return results
}

// RunFolder runs each file in a folder as a subtest.
func RunFolder(t *testing.T, folder string) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
	if len(paths) == 0 {
		t.Fatalf("%s has no case files", folder)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { Run(t, path) })
	}
}
