package docs_test

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/casebook"
	"github.com/setback-dev/setback/internal/surface/drill"
)

func TestYAMLExamplesLoad(t *testing.T) {
	loaded := 0
	for _, path := range markdownFiles(t) {
		// A page's examples share a folder, so that its test cases can name its contract.
		folder := t.TempDir()
		for _, b := range readPage(t, filepath.Join(root, path)).blocks {
			if b.language != "yaml" || strings.HasPrefix(b.file, ".github/") {
				continue
			}
			if err := load(t.Context(), save(t, folder, cmp.Or(b.file, "example.yaml"), b.text)); err != nil {
				t.Errorf("%s:%d: %v", path, b.line, err)
			}
			loaded++
		}
	}
	if loaded == 0 {
		t.Error("found no examples")
	}
}

// load reads a file as what its name says that it is, or else as a contract.
func load(ctx context.Context, path string) error {
	switch name := filepath.Base(path); {
	case name == "scenario.yaml":
		_, err := drill.Load(path)
		return err
	case strings.HasSuffix(name, ".test.yaml"):
		return runCases(ctx, path)
	}
	_, err := contract.Load(path)
	return err
}

func runCases(ctx context.Context, path string) error {
	results, err := casebook.Run(ctx, path, nil)
	for _, result := range results {
		if len(result.Differences) > 0 {
			return fmt.Errorf("%s: %q", result.Name, result.Differences)
		}
	}
	return err
}
