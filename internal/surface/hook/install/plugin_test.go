package install

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/setback-dev/setback/internal/testing/need"
)

// The real OpenCode runs the plugin in internal/testing/agents. This covers what a headless run cannot show.
func TestPlugin(t *testing.T) {
	node, path := need.Program(t, "node"), filepath.Join(t.TempDir(), "setback.mjs")
	standIn, err := filepath.Abs("testdata/stand_in.js")
	if err != nil {
		t.Fatal(err)
	}
	write(t, path, string(pluginFor(Command{node, standIn})))
	if output, err := exec.CommandContext(t.Context(), node, "testdata/plugin_test.js", path).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
