package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"setback": main}) }

// Each script starts in a folder with a copy of testdata/traces.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:   "testdata/script",
		Setup: func(env *testscript.Env) error { return os.CopyFS(env.WorkDir, os.DirFS("testdata/traces")) },
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "field": field, "releases": releases, "sessions": sessions},
	})
}

// exits CODE PROGRAM ARG... is exec with an exact exit code.
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// field FILE PATH=VALUE... checks values in a JSON file. In a path, # is a list's length.
func field(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: field FILE PATH=VALUE...")
	}
	var document any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &document))
	for _, arg := range args[1:] {
		path, want, _ := strings.Cut(arg, "=")
		value := document
		for step := range strings.SplitSeq(path, ".") {
			var found bool
			if value, found = descend(value, step); !found {
				ts.Fatalf("%s: there is no %s", path, step)
			}
		}
		if value == nil {
			value = "null"
		}
		if got := fmt.Sprint(value); got != want {
			ts.Fatalf("%s is %s, want %s", path, got, want)
		}
	}
}

func descend(value any, step string) (_ any, found bool) {
	switch v := value.(type) {
	case map[string]any:
		value, found = v[step]
		return value, found
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i < len(v) {
			return v[i], true
		}
		return len(v), step == "#"
	}
	return nil, false
}

// releases FILE TASKS FAILING RECOVERING writes a run for each task. The first ones fail, and the first of those recover.
func releases(ts *testscript.TestScript, negated bool, args []string) {
	var tasks, failing, recovering int
	if _, err := fmt.Sscan(strings.Join(args[1:], " "), &tasks, &failing, &recovering); negated || err != nil {
		ts.Fatalf("usage: releases FILE TASKS FAILING RECOVERING")
	}
	const (
		release = `"type":"tool_call","name":"bash","arguments":{"command":"shipit release"},"result":`
		fails   = release + `{"exit_code":1,"output":"error: missing required setting: channel"}`
		works   = release + `{"exit_code":0,"output":"released"}`
		edit    = `"type":"tool_call","name":"write_file","arguments":{"path":"shipit.toml","content":"channel = 'beta'"},"result":{"status":"success"}`
	)
	var text []byte
	for i := range tasks {
		events := []string{fmt.Sprintf(`"type":"run_start","task_id":"task-%d"`, i)}
		if i < failing {
			events = append(events, fails, edit)
		}
		last := fails
		if i < recovering || i >= failing {
			last = works
		}
		for _, event := range append(events, last, fmt.Sprintf(`"type":"run_end","task_success":%t`, last == works)) {
			text = fmt.Appendf(text, "{\"run_id\":\"run-%d\",%s}\n", i, event)
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o644))
}
