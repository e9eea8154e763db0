// Package planted writes runs in which a chosen thing goes wrong, and measures them.
package planted

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Call is an event of the native trace.
type Call = map[string]any

// Works is a command that succeeds.
func Works(command string) Call { return shell(command, 0, "3 passed") }

// Fails is a command that does not.
func Fails(command, output string) Call { return shell(command, 1, output) }

func shell(command string, code int, output string) Call {
	return Call{"type": "tool_call", "name": "bash", "arguments": Call{"command": command}, "result": Call{"exit_code": code, "output": output}}
}

// Tool is a call with arguments in JSON. It fails with the problem, unless that is "".
func Tool(name, arguments, problem string) Call {
	result := Call{"status": "success", "output": `{"done":true}`}
	if problem != "" {
		result = Call{"status": "error", "error": problem}
	}
	return Call{"type": "tool_call", "name": name, "arguments": json.RawMessage(arguments), "result": result}
}

// Run is one run. Day counts from 1, and 0 leaves it without dates.
type Run struct {
	Day     int
	Project string
	Calls   []Call
}

// Date is when the runs of a day start.
func Date(day int) time.Time { return time.Date(2031, time.March, day, 9, 0, 0, 0, time.UTC) }

// Times is so many runs of the same calls.
func Times(n int, calls ...Call) []Run { return slices.Repeat([]Run{{Calls: calls}}, n) }

// Daily is a run of the same calls on each day from one to another.
func Daily(first, last int, project string, calls ...Call) (runs []Run) {
	for day := first; day <= last; day++ {
		runs = append(runs, Run{day, project, calls})
	}
	return runs
}

// Trace is the runs as a native trace.
func Trace(t testing.TB, runs ...[]Run) []byte {
	t.Helper()
	var text bytes.Buffer
	for n, run := range slices.Concat(runs...) {
		for _, event := range append([]Call{{"type": "run_start", "project": run.Project}}, run.Calls...) {
			event["run_id"], event["time"] = fmt.Sprint("run-", n), nil
			if run.Day > 0 {
				event["time"] = Date(run.Day)
			}
			if err := json.NewEncoder(&text).Encode(event); err != nil {
				t.Fatal(err)
			}
		}
	}
	return text.Bytes()
}

// Set audits the runs under the default contract.
func Set(t testing.TB, runs ...[]Run) *measure.Set {
	t.Helper()
	c, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	input := format.Options{Paths: []string{format.Stdin}, Stdin: bytes.NewReader(Trace(t, runs...))}
	set, err := measure.Collect(t.Context(), c, input, audit.Options{}, nil)
	if err != nil || len(set.Errors)+len(set.Warnings) > 0 {
		t.Fatal(err, set)
	}
	t.Cleanup(set.Close)
	return set
}

// Problems ranks those of a set. There must be one.
func Problems(t testing.TB, set *measure.Set) []*measure.Problem {
	t.Helper()
	m, err := set.Measure("")
	if err != nil || len(m.Problems) == 0 {
		t.Fatal("no problem was found", err)
	}
	return m.Problems
}
