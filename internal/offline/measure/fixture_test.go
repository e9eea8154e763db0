package measure

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Events are the fields of a JSON object, so that a test can add to them.
const (
	shipFails  = `"type":"tool_call","name":"bash","arguments":{"command":"shipit release"},"result":{"exit_code":1,"output":"error: missing required setting: channel"}`
	shipWorks  = `"type":"tool_call","name":"bash","arguments":{"command":"shipit release"},"result":{"exit_code":0,"output":"released"}`
	editConfig = `"type":"tool_call","name":"write_file","arguments":{"path":"shipit.toml","content":"channel = 'beta'"},"result":{"status":"success"}`
	readGuide  = `"type":"tool_call","name":"read_file","arguments":{"path":"GUIDE.md"},"result":{"status":"success","output":"Releases need a channel."}`
	denied     = `"type":"tool_call","name":"get_ledger","arguments":{"year":2031},"result":{"http_status":403,"error":"Forbidden"}`
	noMatch    = `"type":"tool_call","name":"bash","arguments":{"command":"grep beta shipit.toml"},"result":{"exit_code":1}`
	askOwner   = `"type":"escalation","step":"get_ledger","needs":"read access to the ledger"`
	succeeded  = `"type":"run_end","status":"succeeded","task_success":true`
	failed     = `"type":"run_end","status":"failed","task_success":false`
)

func start(fields string) string { return `"type":"run_start",` + fields }

func at(second int, event string) string {
	return fmt.Sprintf(`%s,"time":"2031-05-06T10:00:%02dZ"`, event, second)
}

func native(id string, events ...string) string {
	var text strings.Builder
	for _, event := range events {
		fmt.Fprintf(&text, "{\"run_id\":%q,%s}\n", id, event)
	}
	return text.String()
}

// folderOf writes files into a new folder.
func folderOf(t testing.TB, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func collect(t testing.TB, folder string, opts audit.Options) *Set {
	t.Helper()
	c, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	set, err := Collect(t.Context(), c, format.Options{Paths: []string{folder}}, opts, nil)
	if err != nil || len(set.Errors)+len(set.Warnings) > 0 {
		t.Fatal(err, set)
	}
	t.Cleanup(set.Close)
	return set
}

func setOf(t testing.TB, runs ...string) *Set {
	t.Helper()
	files := map[string]string{}
	if len(runs) > 0 {
		files["runs.jsonl"] = strings.Join(runs, "")
	}
	return collect(t, folderOf(t, files), audit.Options{})
}

func measured(t testing.TB, set *Set, by string) *Measures {
	t.Helper()
	m, err := set.Measure(by)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func figure(value float64) Figure { return audit.Some(value) }

func spread(measured int, median, p90, mean float64) Spread {
	return Spread{measured, figure(median), figure(p90), figure(mean)}
}
