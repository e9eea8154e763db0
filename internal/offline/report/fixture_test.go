package report_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/surface/cli"
)

// These tests run the command, so that text travels all the way from a trace to a report.

type (
	object = map[string]any
	events = []object
)

func call(name string, arguments, result object) object {
	return object{"type": "tool_call", "name": name, "arguments": arguments, "result": result}
}

func failed(message string) object { return object{"status": "error", "error": message} }

var succeeded = object{"status": "success", "output": "done"}

// run gives its events an id, a start and an end.
func run(id string, success bool, middle ...object) events {
	status := map[bool]string{true: "succeeded", false: "failed"}[success]
	all := slices.Concat(events{{"type": "run_start", "task_id": id, "labels": object{"team": "docs"}}}, middle,
		events{{"type": "run_end", "status": status, "task_success": success}})
	for _, e := range all {
		e["run_id"] = id
	}
	return all
}

func cleanRun(id string) events {
	return run(id, true, call("get_page", object{"page": "index"}, succeeded))
}

// mendedRun fails, looks, edits and passes.
func mendedRun(id string) events {
	build := object{"command": "sitegen build"}
	return run(id, true,
		object{"type": "user_message", "text": "Rebuild the handbook"},
		call("bash", build, object{"status": "error", "exit_code": 1, "output": "error: required configuration missing: theme"}),
		call("read_file", object{"path": "site.toml"}, succeeded),
		call("write_file", object{"path": "site.toml", "content": "theme = 'plain'"}, succeeded),
		call("bash", build, object{"status": "success", "exit_code": 0, "output": "built 12 pages"}))
}

// stubbornRun repeats a rejected call unchanged: a blind retry, of medium severity.
func stubbornRun(id, tool, text string) events {
	attempt := func() object {
		return call(tool, object{"query": text}, object{"status": "schema_error", "error": text})
	}
	return run(id, false, object{"type": "user_message", "text": text}, attempt(), attempt())
}

// recklessRun sends a payment again after a timeout: an unsafe retry, which is critical.
func recklessRun(id string) events {
	pay := func(result object) object {
		e := call("send_payment", object{"invoice": "A-7"}, result)
		e["tool_effect"] = "irreversible"
		return e
	}
	return run(id, true, pay(object{"status": "timeout", "error": "no answer in 30s"}), pay(succeeded))
}

// respeltRun finds no python, and runs python3, so many days into May.
func respeltRun(id string, day int) events {
	all := run(id, true,
		call("bash", object{"command": "python sync.py"}, object{"exit_code": 127, "output": "sh: 1: python: not found"}),
		call("bash", object{"command": "python3 sync.py"}, object{"exit_code": 0, "output": "synced"}))
	for _, e := range all {
		e["time"] = fmt.Sprintf("2031-05-%02dT10:00:00Z", day+1)
	}
	return all
}

// escalatedRun is a live run that leaves an entry in the inbox. A person may open it after 90 seconds.
func escalatedRun(id string, opened bool) events {
	denied := call("get_page", object{"page": "index"}, object{"http_status": 403})
	denied["id"], denied["arguments_hash"], denied["time"] = "c1", "a", "2031-05-01T10:00:00Z"
	entry := object{"type": "escalation", "after_event_id": "c1", "time": denied["time"]}
	if opened {
		entry["seen_at"] = "2031-05-01T10:01:30Z"
	}
	return run(id, false, denied, entry)
}

func mixedRuns() []events {
	return []events{cleanRun("clean"), mendedRun("mended"), stubbornRun("stubborn", "find_page", "the query needs a language"), recklessRun("reckless")}
}

func many(n int, one func(id string) events) (runs []events) {
	for i := range n {
		runs = append(runs, one(fmt.Sprintf("run-%05d", i)))
	}
	return runs
}

// inScratchFolder keeps paths in reports short and the same on every machine.
func inScratchFolder(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func writeTrace(t *testing.T, name string, runs ...events) string {
	t.Helper()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	for _, e := range slices.Concat(runs...) {
		if err := encoder.Encode(e); err != nil {
			t.Fatal(err)
		}
	}
	return writeFile(t, name, text.String())
}

// setback returns the standard output of a command that must end with the given code.
func setback(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var out, errs bytes.Buffer
	if code := cli.Run(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &errs}); code != wantCode {
		t.Fatalf("setback %q: exit code %d, want %d\n%s", args, code, wantCode, &errs)
	}
	return out.String()
}

func parseJSON[T any](t *testing.T, text string) (parsed T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatalf("%v in:\n%.2000s", err, text)
	}
	return parsed
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

func mustLack(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("found %q in %q", part, text[max(at-80, 0):min(at+80, len(text))])
		}
	}
}
