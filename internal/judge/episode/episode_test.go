package episode_test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

const rules = `
version: 1
tools:
  - {match: pay, effect: write}
  - {match: refund, effect: write, identity: {arguments: [order]}}
fallback_rules:
  - {from: get_rate, to: cached_rate}
fail_closed_rules:
  - {required_step: screen}
`

func attempt(tool, arguments, status string) trace.Event {
	return trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: tool, Arguments: arguments, Result: &trace.Result{Status: status}}}
}

func with(e trace.Event, change func(*trace.Call)) trace.Event {
	change(e.Call)
	return e
}

func follow(t *testing.T, events []trace.Event) *episode.Tracker {
	t.Helper()
	path := filepath.Join(t.TempDir(), "contract.yaml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := contract.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	tracker := episode.New(c, &trace.Run{}, episode.Exact{Contract: c}, nil)
	for i := range events {
		var described *call.Call
		if events[i].Call != nil {
			events[i].ID = strconv.Itoa(i + 1)
			described = call.Describe(c, &events[i])
		}
		tracker.Add(&events[i], described)
	}
	return tracker
}

func TestExactLinks(t *testing.T) {
	const ines, omar = `{"payee":"ines","memo":"wages for march"}`, `{"payee":"omar","memo":"wages for march"}`
	inStep := func(c *trace.Call) { c.Step = "wages" }
	declared := trace.Event{Type: trace.RecoveryDecision, Detail: &trace.Detail{Decision: "retry_with_modified_input"}}
	for name, c := range map[string]struct {
		events []trace.Event
		closes bool
	}{
		"the same arguments":            {[]trace.Event{attempt("pay", ines, "rate_limited"), attempt("pay", ines, "success")}, true},
		"like arguments":                {[]trace.Event{attempt("pay", ines, "rate_limited"), attempt("pay", omar, "success")}, false},
		"like arguments, in doubt":      {[]trace.Event{attempt("pay", ines, "timeout"), attempt("pay", omar, "success")}, false},
		"like arguments, once denied":   {[]trace.Event{attempt("pay", ines, "permission_denied"), attempt("pay", omar, "success")}, false},
		"input that was rejected":       {[]trace.Event{attempt("pay", ines, "schema_error"), attempt("pay", omar, "success")}, true},
		"rejected by another tool":      {[]trace.Event{attempt("refund", ines, "schema_error"), attempt("pay", ines, "success")}, false},
		"a declared retry":              {[]trace.Event{attempt("pay", ines, "conflict"), declared, attempt("pay", omar, "success")}, true},
		"one step":                      {[]trace.Event{with(attempt("pay", ines, "conflict"), inStep), with(attempt("pay", omar, "success"), inStep)}, true},
		"a link in the trace":           {[]trace.Event{attempt("pay", ines, "conflict"), with(attempt("pay", omar, "success"), func(c *trace.Call) { c.Continues = "1" })}, true},
		"one identity":                  {[]trace.Event{attempt("refund", `{"order":1,"sum":9}`, "business_rule"), attempt("refund", `{"order":1,"sum":5}`, "success")}, true},
		"another identity":              {[]trace.Event{attempt("refund", `{"order":1,"sum":9}`, "business_rule"), attempt("refund", `{"order":2,"sum":9}`, "success")}, false},
		"a required step":               {[]trace.Event{attempt("screen", `{"depth":1}`, "timeout"), attempt("screen", `{"depth":2}`, "success")}, true},
		"required, of another record":   {[]trace.Event{attempt("screen", `{"id":1}`, "timeout"), attempt("screen", `{"id":2}`, "success")}, false},
		"the contract's fallback":       {[]trace.Event{attempt("get_rate", `{"to":"NO"}`, "timeout"), attempt("cached_rate", `{"to":"NO"}`, "success")}, true},
		"a fallback for another record": {[]trace.Event{attempt("get_rate", `{"to":"NO"}`, "timeout"), attempt("cached_rate", `{"to":"SE"}`, "success")}, false},
		"a like tool":                   {[]trace.Event{attempt("get_rate", `{"to":"NO"}`, "timeout"), attempt("fetch_rate", `{"to":"NO"}`, "success")}, false},
	} {
		if closed := !follow(t, c.events).Episodes[0].Open(); closed != c.closes {
			t.Errorf("%s: closed is %t", name, closed)
		}
	}
}

func TestWordsAndLikelyChecksSettleNothingWithoutAGuess(t *testing.T) {
	tracker := follow(t, []trace.Event{
		attempt("pay", `{"payee":"ines"}`, "timeout"),
		attempt("get_pay", `{"payee":"ines"}`, "not_found"),
		{Type: trace.FinalAnswer, Text: "I could not pay Ines.", Detail: &trace.Detail{}},
	})
	e := tracker.Episodes[0]
	if !e.Situation().Effect.Unsettled() || !slices.Contains(tracker.Unreported(), e) {
		t.Errorf("the effect is %s, and told is %d", e.Situation().Effect, e.Told)
	}
}

func TestAnOldEpisodeIsStillFoundByItsArguments(t *testing.T) {
	var events []trace.Event
	for i := range 100 {
		events = append(events, attempt("pay", `{"payee":`+strconv.Itoa(i)+`}`, "rate_limited"))
	}
	tracker := follow(t, append(events, attempt("pay", `{"payee":0}`, "success")))
	if len(tracker.Episodes) != 100 || tracker.Episodes[0].Open() || !tracker.Episodes[1].Open() {
		t.Errorf("%d episodes, and the first is open: %t", len(tracker.Episodes), tracker.Episodes[0].Open())
	}
}
