package hook

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// agent sends a hook the events of one session, in Claude Code's form unless its name is changed.
type agent struct {
	Options
	t       testing.TB
	ledger  store.Store
	now     time.Time
	session string
	// fields are added to every event.
	fields object
	calls  int
}

// keptOpen is a ledger that outlives the hook's calls.
type keptOpen struct{ store.Store }

func (keptOpen) Close() error { return nil }

func newAgent(t testing.TB, contractText string) *agent {
	t.Helper()
	rules, err := contract.Parse("test.yaml", []byte("version: 1\n"+contractText))
	if err != nil {
		t.Fatal(err)
	}
	a := &agent{t: t, now: time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC), session: "session-1", fields: object{"cwd": "/project"}}
	now := func() time.Time { return a.now }
	a.ledger = store.NewMemory(now)
	a.Options = Options{
		Agent: "claude-code", Contract: rules, Now: now, Controls: Controls{Ledger: "/home/dev/.local/state/setback/ledger.db", Home: "/home/dev"},
		OpenLedger: func(context.Context) (store.Store, error) { return keptOpen{a.ledger}, nil },
	}
	return a
}

// answer is the hook's output.
type answer struct{ jsontree.Value }

// decision is "" for a call that goes ahead.
func (a answer) decision() string {
	return a.Get("hookSpecificOutput", "permissionDecision").Or(a.Get("decision")).Str()
}

func (a answer) String() string { return a.JSON() }

func (a *agent) try(name string, fields object) (answer, error) {
	event := object{"hook_event_name": name, "session_id": a.session}
	maps.Copy(event, a.fields)
	maps.Copy(event, fields)
	encoded, err := json.Marshal(event)
	if err != nil {
		a.t.Fatal(err)
	}
	var out strings.Builder
	err = Answer(a.t.Context(), a.Options, strings.NewReader(string(encoded)), &out)
	return answer{jsontree.Parse(out.String())}, err
}

func (a *agent) send(name string, fields object) answer {
	a.t.Helper()
	got, err := a.try(name, fields)
	if err != nil {
		a.t.Fatal(err)
	}
	return got
}

// toolCall has the fields that the events before and after a call share.
type toolCall object

func (a *agent) tool(name string, input any) toolCall {
	a.calls++
	return toolCall{"tool_name": name, "tool_input": input, "tool_use_id": fmt.Sprint("call-", a.calls)}
}

func (a *agent) command(line string) toolCall {
	return a.tool("Bash", object{"command": line, "description": fmt.Sprint("Try ", a.calls)})
}

func (c toolCall) with(name string, value any) object {
	fields := maps.Clone(object(c))
	fields[name] = value
	return fields
}

func (a *agent) before(c toolCall) answer { return a.send("PreToolUse", c) }

func (a *agent) failed(c toolCall, text string) answer {
	return a.send("PostToolUseFailure", c.with("error", text))
}

func (a *agent) returned(c toolCall, response any) answer {
	return a.send("PostToolUse", c.with("tool_response", response))
}

func (a *agent) exited(c toolCall, code int, output string) answer {
	if code != 0 {
		return a.failed(c, fmt.Sprintf("Exit code %d\n%s", code, output))
	}
	return a.returned(c, object{"stdout": output, "stderr": ""})
}

// denied is what Claude Code says of a call that nobody let through.
func (a *agent) denied(c toolCall) {
	a.send("PostToolBatch", object{"tool_calls": []object{c.with("tool_response", "The user doesn't want to proceed with this tool use.")}})
}

// run makes a call that takes a second, unless the hook holds it. It returns the answer before the call.
func (a *agent) run(line string, code int, output string) answer {
	a.t.Helper()
	c := a.command(line)
	got := a.before(c)
	a.now = a.now.Add(time.Second)
	if got.decision() == "" {
		a.exited(c, code, output)
	} else {
		a.denied(c)
	}
	return got
}

func (a *agent) prompt(text string) { a.send("UserPromptSubmit", object{"prompt": text}) }

func (a *agent) stop(text string) answer {
	return a.send("Stop", object{"last_assistant_message": text})
}

func (a *agent) inbox() []store.Escalation {
	a.t.Helper()
	open, err := a.ledger.Escalations(a.t.Context(), store.Filter{OnlyOpen: true})
	if err != nil {
		a.t.Fatal(err)
	}
	return open
}

func (a *agent) decide(choice store.Choice) {
	a.t.Helper()
	open := a.inbox()
	if len(open) != 1 {
		a.t.Fatalf("the inbox has %d entries: %+v", len(open), open)
	}
	if _, err := a.ledger.Decide(a.t.Context(), open[0].ID, store.Decision{Choice: choice, By: "operator"}); err != nil {
		a.t.Fatal(err)
	}
}

// expect checks a decision, and words that come with it. With neither, the hook must have said nothing.
func (a *agent) expect(got answer, decision string, texts ...string) {
	a.t.Helper()
	if got.decision() != decision || (decision == "" && len(texts) == 0 && got.Exists()) {
		a.t.Errorf("the hook answered %s, want %q", got, decision)
	}
	for _, text := range texts {
		if !strings.Contains(got.String(), text) {
			a.t.Errorf("the hook answered %s, without %q", got, text)
		}
	}
}
