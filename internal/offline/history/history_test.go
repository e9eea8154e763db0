package history_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/history"
)

func worked(tool, arguments, output string) trace.Event {
	return trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: tool, Arguments: arguments, Result: &trace.Result{Status: trace.Success, Output: output}}}
}

func TestEachAnswerIsKnownOnlyOnceItsEventIsPast(t *testing.T) {
	events := []trace.Event{
		{Type: trace.UserMessage, Text: "Weigh the parcels for New Haven and Lyon."},
		worked("read_file", `{"path":"/srv/depot/bins.csv"}`, "bin"),
		worked("get_parcel", `{"parcel_id":"P-1"}`, "sent with Q-9"),
		worked("bash", `{"command":"go test ./..."}`, "ok"),
		{Type: trace.FinalAnswer, Detail: &trace.Detail{}},
	}
	rules, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	calls := make([]*call.Call, len(events))
	for i := range events {
		if events[i].Call != nil {
			calls[i] = call.Describe(rules, &events[i])
			calls[i].Index = i
		}
	}
	const never = 99
	for name, c := range map[string]struct {
		event int
		holds func(*history.Run) bool
	}{
		"asked together":     {0, func(h *history.Run) bool { return h.AskedTogether("new haven", "Lyon", never) != nil }},
		"words out of order": {never, func(h *history.Run) bool { return h.AskedTogether("haven new", "Lyon", never) != nil }},
		"read":               {1, func(h *history.Run) bool { return h.ReadBefore("depot/bins.csv", never) }},
		"another folder":     {never, func(h *history.Run) bool { return h.ReadBefore("yard/bins.csv", never) }},
		"served":             {2, func(h *history.Run) bool { return h.Served(calls[2]) }},
		"returned":           {2, func(h *history.Run) bool { return h.Returned("Q-9") }},
		"mentioned":          {2, func(h *history.Run) bool { at, found := h.FirstMention("Q-9"); return found && at == 2 }},
		"tests passed":       {3, func(h *history.Run) bool { return h.LastPassed(shell.Test) == 3 }},
		"answered":           {4, func(h *history.Run) bool { return h.LastAnswer() == 4 }},
	} {
		past := history.New(events, calls)
		for now := range len(events) + 1 {
			past.Reach(now)
			if got := c.holds(past); got != (now > c.event) {
				t.Errorf("%s: %t at event %d", name, got, now)
			}
		}
	}
}
