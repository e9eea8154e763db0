package hook

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/claudecode"
	"github.com/setback-dev/setback/internal/judge/call"
)

var sessions = flag.String("sessions", "../../format/testdata/formats,../../../examples/traces", "the folders, with commas between them, that TestReplay reads")

// replay counts what the hook would have done to recorded sessions.
type replay struct {
	sessions, calls, answers int
	// Each refused call failed, succeeded or has no result.
	saved, wrong, unknown, sentBack []string
}

// TestReplay sends every recorded coding session through the hook. With -v it lists what the hook would have held.
func TestReplay(t *testing.T) {
	var r replay
	_, err := format.Read(t.Context(), format.Options{Paths: strings.Split(*sessions, ","), Discovered: true}, func(run *trace.Run) *replay {
		isCoding := slices.ContainsFunc(run.Events, func(e trace.Event) bool {
			return e.Type == trace.ToolCall && (e.Call.Command != "" || call.IsForCoding(e.Call.Name))
		})
		one := &replay{}
		if isCoding {
			one.play(newAgent(t, ""), run)
		}
		return one
	}, func(one *replay, _ format.Place) error {
		r = replay{
			r.sessions + one.sessions, r.calls + one.calls, r.answers + one.answers,
			append(r.saved, one.saved...), append(r.wrong, one.wrong...), append(r.unknown, one.unknown...), append(r.sentBack, one.sentBack...),
		}
		return nil
	})
	if err != nil || r.calls == 0 {
		t.Fatalf("replayed %d calls: %v", r.calls, err)
	}
	t.Logf("%d sessions, %d calls, %d answers", r.sessions, r.calls, r.answers)
	for title, list := range map[string][]string{
		"held, and failed": r.saved, "held, and succeeded": r.wrong, "held, with no result": r.unknown, "sent back": r.sentBack,
	} {
		t.Logf("%s: %d\n%s", title, len(list), strings.Join(list, "\n"))
	}
	if held := len(r.saved) + len(r.wrong) + len(r.unknown); 50*len(r.wrong) > held {
		t.Errorf("%d of %d calls that were held had succeeded", len(r.wrong), held)
	}
}

// play goes on as the recording did, whatever the hook says. Where it has no times, no time passes, which is when most is refused.
func (r *replay) play(a *agent, run *trace.Run) {
	r.sessions++
	for i := 0; i < len(run.Events); i++ {
		e := &run.Events[i]
		a.now = cmp.Or(e.Time, a.now)
		a.fields["agent_id"] = e.Agent
		where := fmt.Sprintf("%s:%d %s", run.Source, e.Line, run.ID)
		switch e.Type {
		case trace.UserMessage:
			a.prompt(e.Text)
		case trace.FinalAnswer:
			r.answers++
			if got := a.stop(e.Text); got.Exists() {
				r.sentBack = append(r.sentBack, where+"\n\t"+redact.Excerpt(got.Get("reason").Str(), 140)+"\n\t"+redact.Excerpt(e.Text, 900))
			}
		case trace.ToolCall:
			end := i + 1
			for end < len(run.Events) && e.Group != "" && run.Events[end].Group == e.Group && run.Events[end].Type == trace.ToolCall {
				end++
			}
			r.playTogether(a, run.Events[i:end], where)
			i = end - 1
		default:
		}
	}
}

func (r *replay) playTogether(a *agent, events []trace.Event, where string) {
	var reports []func()
	for i := range events {
		e := &events[i]
		// Without its arguments, nothing says whether a call is a repeat.
		if e.Call.Arguments == "" && e.Call.Command == "" {
			e.Call.Arguments = fmt.Sprintf(`{"unrecorded":%d}`, a.calls)
		}
		c := a.tool(e.Call.Name, json.RawMessage(e.Call.Arguments))
		if e.Call.Command != "" {
			c = a.tool("Bash", object{"command": e.Call.Command, "recorded": e.Call.Arguments})
		}
		// A run does not keep the ids of background commands, so here they all have one.
		if claudecode.StoppedTask(e.Call.Name, jsontree.Parse(e.Call.Arguments)) != "" {
			c["tool_input"] = object{"task_id": "task"}
		}
		r.calls++
		ended, got := call.Describe(a.Contract, e), a.before(c)
		what := where + " " + redact.Excerpt(e.Call.Name+" "+cmp.Or(e.Call.Command, e.Call.Arguments), 160) + " " + redact.Excerpt(got.String(), 170)
		switch {
		case got.decision() == "":
		case ended.Pending:
			r.unknown = append(r.unknown, what)
		case ended.Class == "":
			r.wrong = append(r.wrong, what)
		default:
			r.saved = append(r.saved, what)
			reports = append(reports, func() { a.denied(c) })
			continue
		}
		reports = append(reports, func() { report(a, c, e) })
	}
	for _, send := range reports {
		send()
	}
}

func report(a *agent, c toolCall, e *trace.Event) {
	a.now = cmp.Or(e.End(), a.now).Add(time.Millisecond)
	switch result := e.Call.Result; {
	case result == nil:
	case result.Status == trace.Running:
		a.returned(c, object{"backgroundTaskId": "task"})
	case result.Status == string(failure.Timeout):
		a.failed(c, "The command timed out.\n"+result.Text())
	case result.ExitCode != nil:
		a.exited(c, *result.ExitCode, result.Text())
	case result.Status == trace.Success && result.Error == "":
		a.returned(c, result.Text())
	case result.Status == "" && result.Error == "":
		// With no flag of its own, the recording leaves the failure to be read from its words, which an agent's hook is spared.
		if call.Describe(a.Contract, e).Failed() {
			a.failed(c, result.Text())
		} else {
			a.returned(c, result.Text())
		}
	default:
		a.failed(c, cmp.Or(result.Text(), result.Status))
	}
}
