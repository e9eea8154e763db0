package episode_test

import (
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

const ordered = `
fail_closed_rules:
  - {required_step: [screen, vouch], before: pay, arguments: {name: args.payee}}
  - {required_step: "reserve_*", before: "wire_*"}
`

func TestALiveCallIsRefusedUntilItsStepHasPassed(t *testing.T) {
	c, err := contract.Parse("c.yaml", []byte(ordered))
	if err != nil {
		t.Fatal(err)
	}
	describe := func(e trace.Event) *call.Call { return call.Describe(c, &e) }
	inStep := func(step string) func(*trace.Call) { return func(c *trace.Call) { c.Step = step } }
	screened, down := attempt("screen", `{"name":7}`, "success"), attempt("screen", `{"name":7}`, "timeout")
	pay, wire := attempt("pay", `{"payee":"7"}`, ""), attempt("wire_out", "", "")
	replay := episode.New(c, &trace.Run{}, nil, nil).Replayed(describe(screened))
	for name, test := range map[string]struct {
		events []trace.Event
		next   trace.Event
		lifts  string
	}{
		"never called":             {nil, pay, `Call screen or vouch with {"name":"7"}`},
		"passed":                   {[]trace.Event{screened}, pay, ""},
		"failed since":             {[]trace.Event{screened, down}, pay, "Call screen"},
		"the other has passed":     {[]trace.Event{down, attempt("vouch", `{"name":7}`, "success")}, pay, ""},
		"replayed from the ledger": {[]trace.Event{{Type: trace.Note, Detail: &replay}}, pay, ""},
		"no payee":                 {[]trace.Event{screened}, attempt("pay", "", ""), "Give this call args.payee"},
		"two payees":               {[]trace.Event{screened}, attempt("pay", `{"payee":7,"Payee":8}`, ""), "Give this call args.payee"},
		"two names":                {[]trace.Event{attempt("screen", `{"name":7,"NAME":8}`, "success")}, pay, "Call screen"},
		"passed as a step":         {[]trace.Event{with(attempt("hold", "", "success"), inStep("reserve_funds"))}, wire, ""},
		"only a part has passed":   {[]trace.Event{with(attempt("hold", "", "success"), inStep("reserve_funds/look"))}, wire, "Call reserve_*"},
	} {
		tracker := episode.New(c, &trace.Run{}, episode.Exact{Contract: c}, nil)
		for _, e := range test.events {
			var described *call.Call
			if e.Call != nil {
				described = describe(e)
			}
			tracker.Add(&e, described)
		}
		refusal := tracker.AdmitOrder(describe(test.next))
		if (refusal == nil) != (test.lifts == "") || (refusal != nil && !strings.Contains(refusal.Lifts, test.lifts)) {
			t.Errorf("%s: got %+v", name, refusal)
		}
		if refusal == nil && len(tracker.Unpassed()) > 0 {
			t.Errorf("%s: a failure still stands", name)
		}
	}
	for tool, want := range map[string]bool{"screen": true, "mcp__bank__pay": true, "bash": true, "get_balance": false} {
		if call.InOrder(c, tool) != want {
			t.Errorf("%s is in the order: %t", tool, !want)
		}
	}
}
