package contract

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// live is all that a ruling is given. It starts as a first failure of the tool a, whose caller can do anything.
type live struct {
	Situation
	step LiveStep
	can  Abilities
}

func liveFailure(effect trace.ToolEffect, class failure.Class) *live {
	l := &live{
		Situation: failed("a", effect, class, 1),
		step:      LiveStep{Name: "a", Primary: "a", Tool: Tool{Effect: effect}},
		can:       Abilities{Tools: Toolbox{"b", "c"}, CanResend: true, TimeLeft: time.Hour, Jitter: func() float64 { return 0 }},
	}
	if effect.Accumulates() {
		l.step.Write = WriteState{InLedger: true, Unsettled: l.Effect.Unsettled(), InDoubt: l.Effect.Unsettled()}
	}
	return l
}

func (r *Ruling) summary() string {
	verdict := map[Verdict]string{MakeMove: "make", StartAgain: "start again", HandBack: "hand back", PassOn: "pass on", HandOver: "hand over"}[r.Verdict]
	words := []string{verdict, string(r.Move.Decision), r.Move.Tool}
	if r.Change != "" {
		words = append(words, "by", string(r.Change))
	}
	if r.Delay > 0 {
		words = append(words, "in", r.Delay.String())
	}
	if r.OutOfReach != nil {
		words = append(words, "past", fmt.Sprint(r.OutOfReach))
	}
	if r.Waiting {
		words = append(words, "waiting")
	}
	if r.Notice.ToInbox {
		words = append(words, "inbox")
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func TestChoose(t *testing.T) {
	const read, write, toB = trace.Read, trace.Write, "fallback_rules: [{from: a, to: b}]"
	checked := func(l *live) { l.step.Tool.Verify, l.step.Write.CanCheck = &Verify{Tool: "status"}, true }
	keyed := func(left time.Duration) func(*live) {
		return func(l *live) { l.HasKey, l.step.Write.KeyLeft = true, left }
	}
	repairs := func(l *live) { l.can.Changes = []failure.Decision{failure.RepairPayload} }
	byModel := func(l *live) { l.step.ByModel = true }
	for _, c := range []struct {
		name, contract string
		effect         trace.ToolEffect
		class          failure.Class
		change         func(*live)
		want, says     string
	}{
		{"an outage", "backoff: {initial: 2s}", read, failure.Timeout, nil, "make retry_same_call in 2s", "usually passes"},
		{"a wait that was asked for", "", read, failure.RateLimited, func(l *live) { l.step.Latest.RetryAfter = 9 * time.Second }, "make retry_same_call in 9s", ""},
		{"a wait past the budget", "", read, failure.RateLimited, func(l *live) { l.step.Latest.RetryAfter = time.Hour }, "hand over escalate_to_human inbox", "asks for a wait of 1h"},
		{"a wait past the deadline", "", read, failure.Timeout, func(l *live) { l.can.TimeLeft = time.Millisecond }, "hand over escalate_to_human inbox", "after the caller's deadline"},
		{"a try past the cost", "budget: {max_cost_usd: 1}", read, failure.Timeout, func(l *live) { l.step.Latest.Cost = new(2.0) }, "hand over escalate_to_human inbox", "Recovery would have cost $2"},
		{"a try to the last cent", "backoff: {initial: 2s}\nbudget: {max_cost_usd: 1}", read, failure.Timeout, func(l *live) { l.step.Latest.Cost = new(1.0) }, "make retry_same_call in 2s", ""},
		{"retries spent", "", read, failure.Timeout, func(l *live) { l.Attempts, l.UnchangedRetries = 4, 3 }, "hand over escalate_to_human inbox", budgetSpent},
		{"a helper's retries spent", "", read, failure.Timeout, func(l *live) { l.Attempts, l.UnchangedRetries, l.step.Quiet = 4, 3, true }, "hand over escalate_to_human", budgetSpent},
		{"an open breaker", "", read, failure.Timeout, func(l *live) { l.can.Outage = Outage{5, time.Minute} }, "hand over escalate_to_human inbox", "failed 5 times in a row"},
		{"no retry makes a fallback due", toB, read, failure.Timeout, func(l *live) { l.step.Latest.NoRetry = true }, "make fallback b", "may not be sent again"},
		{"a stall with a stand-in", toB, read, failure.Timeout, func(l *live) { l.step.Latest.Stalled = true }, "make fallback b", ""},
		{"a stall with none", "backoff: {initial: 2s}", read, failure.Timeout, func(l *live) { l.step.Latest.Stalled = true }, "make retry_same_call in 2s", ""},
		{"a fallback out of reach", toB, read, failure.QuotaExhausted, func(l *live) { l.can.Tools = nil }, "hand over replan past [b] inbox", ""},
		{"the second fallback", "fallback_rules: [{from: a, to: b}, {from: a, to: c}]", read, failure.QuotaExhausted, func(l *live) { l.can.Used = []string{"b"} }, "make fallback c", ""},
		{"no fallback after inner effects", toB, read, failure.QuotaExhausted, func(l *live) { l.step.Write.InnerEffect = true }, "hand over replan past [b] inbox", ""},
		{"nothing after a final failure", toB, read, failure.Timeout, func(l *live) { l.step.Latest.Final = true }, "hand over escalate_to_human past [b]", ""},
		{"a read is repaired", "", read, failure.SchemaError, repairs, "make repair_payload by repair_payload", ""},
		{"a write is not", "", write, failure.SchemaError, repairs, "hand over escalate_to_human", ""},
		{"a model corrects its own call", "", write, failure.SchemaError, byModel, "hand back", "something must change"},
		{"but cannot cure a denial", "", "", failure.PermissionDenied, byModel, "hand over escalate_to_human inbox", ""},
		{"a failure that was only inferred", "", "", failure.NotFound, func(l *live) { l.step.ByModel, l.step.Latest.Inferred = true, true }, "pass on", ""},
		{"a tool that nobody described", "", "", failure.RateLimited, nil, "hand over escalate_to_human", "Nobody has said what a does"},
		{"a question", "", read, failure.MissingInformation, nil, "hand over ask_clarifying_question waiting inbox", ""},
		{"a new budget", "", read, failure.Timeout, func(l *live) { l.Renewed = true }, "start again", ""},
		{"a lost write", toB, write, failure.Timeout, nil, "hand over escalate_to_human waiting inbox", "The contract has no status check for it."},
		{"a lost write with a new budget", "", write, failure.Timeout, func(l *live) { l.Renewed = true }, "hand over escalate_to_human waiting inbox", "not sent again"},
		{"a lost write with a check", "budget: {max_retries: 0}", write, failure.Timeout, checked, "make verify_status", ""},
		{"a lost write that was checked", "", write, failure.Timeout, func(l *live) { checked(l); l.step.Write.Checks = 1 }, "hand over escalate_to_human waiting inbox", "has settled nothing"},
		{"a lost write with a key", "backoff: {initial: 2s}", write, failure.Timeout, keyed(3 * time.Second), "make retry_same_call in 2s", ""},
		{"a key that would expire first", "backoff: {initial: 2s}", write, failure.Timeout, keyed(2 * time.Second), "hand over escalate_to_human waiting inbox", ""},
		{"another call's lost write", "", write, failure.Timeout, func(l *live) { keyed(time.Hour)(l); l.step.Write.HeldBy = "a(1)" }, "hand over escalate_to_human waiting inbox", "no other is sent: a(1)."},
	} {
		l := liveFailure(c.effect, c.class)
		if c.change != nil {
			c.change(l)
		}
		given := fmt.Sprint(l.Situation, l.step)
		ruling := parse(t, c.contract).Choose(&l.Situation, &l.step, l.can)
		if got := ruling.summary(); got != c.want || !strings.Contains(ruling.Reason, c.says) {
			t.Errorf("%s: got %q (%s), want %q (%s)", c.name, got, ruling.Reason, c.want, c.says)
		}
		if fmt.Sprint(l.Situation, l.step) != given {
			t.Errorf("%s: the ruling changed what it was given", c.name)
		}
	}
}

func TestAStopByTheCallerIsNewsOnlyIfAWriteIsInDoubt(t *testing.T) {
	c := parse(t, "routes: [{notify: desk}]")
	for effect, want := range map[trace.ToolEffect]bool{trace.Read: false, trace.Write: true} {
		l := liveFailure(effect, failure.Timeout)
		if got := c.Stop(&l.Situation, &l.step, Cause{Reason: "Enough.", ByCaller: true}); got.Notice.ToInbox != want {
			t.Errorf("a %s: %s", effect, got.summary())
		}
	}
}

func TestAdmit(t *testing.T) {
	c := parse(t, "budget: {max_cost_usd: 1, max_run_cost_usd: 5}\nfail_closed_rules: [{required_step: check}]")
	unpassed := func(class failure.Class) []UnpassedStep {
		return []UnpassedStep{{Situation: failed("check", trace.Read, class, 1)}}
	}
	for name, test := range map[string]struct {
		spent    Spent
		proposal Proposal
		want     string
	}{
		"a first attempt":              {Spent{Cost: 2, RunCost: 2}, Proposal{}, ""},
		"a run at its limit":           {Spent{RunCost: 5}, Proposal{}, "quota_exhausted false"},
		"part of a costly recovery":    {Spent{Cost: 2}, Proposal{Recovering: true}, "quota_exhausted false"},
		"a move that was afforded":     {Spent{Cost: 2}, Proposal{Recovering: true, Decided: true}, ""},
		"a read after a failed check":  {Spent{}, Proposal{Unpassed: unpassed(failure.Timeout)}, ""},
		"a write after a failed check": {Spent{}, Proposal{Writes: true, Unpassed: unpassed(failure.Timeout)}, "unsafe_action_blocked false"},
		"a write after a question":     {Spent{}, Proposal{Writes: true, Unpassed: unpassed(failure.MissingInformation)}, "unsafe_action_blocked true"},
	} {
		got := ""
		if refusal := c.Admit(&Situation{Spent: test.spent}, test.proposal); refusal != nil {
			got = fmt.Sprint(refusal.Class, " ", refusal.Waiting)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAdmitRetry(t *testing.T) {
	const same, other = failure.RetrySameCall, failure.RetryWithModifiedInput
	const noChanges = "error_class: not_found\nforbidden_decisions: [retry_with_modified_input]"
	for name, c := range map[string]struct {
		contract          string
		effect            trace.ToolEffect
		class             failure.Class
		retry             failure.Decision
		byModel           bool
		refused, notifies bool
	}{
		"an outage":                          {effect: trace.Read, class: failure.Timeout, retry: same},
		"a denial":                           {effect: trace.Read, class: failure.PermissionDenied, retry: same, refused: true},
		"a blind retry":                      {effect: trace.Read, class: failure.NotFound, retry: same, refused: true},
		"a second look by an unknown tool":   {class: failure.NotFound, retry: same},
		"a change that is forbidden":         {contract: noChanges, effect: trace.Read, class: failure.NotFound, retry: other, refused: true},
		"a model's other call":               {contract: noChanges, effect: trace.Read, class: failure.NotFound, retry: other, byModel: true},
		"a retry that a person must hear of": {contract: "escalation: {after_failures: 1}", effect: trace.Read, class: failure.Timeout, retry: same, notifies: true},
	} {
		l := liveFailure(c.effect, c.class)
		l.step.ByModel = c.byModel
		got := parse(t, c.contract).AdmitRetry(&l.Situation, Move{Decision: c.retry}, &l.step)
		if (got.Refusal != nil) != c.refused || got.Notifies != c.notifies {
			t.Errorf("%s: refused by %+v, notifies %t", name, got.Refusal, got.Notifies)
		}
	}
}

func TestRenewal(t *testing.T) {
	c := parse(t, "budget: {cooldown: 30s}")
	for name, test := range map[string]struct {
		effect trace.ToolEffect
		change func(*live)
		want   string
	}{
		"in the cool-down": {trace.Read, func(l *live) { l.step.Latest.Age = 30*time.Second - 1 }, ""},
		"after it":         {trace.Read, func(l *live) { l.step.Latest.Age = 30 * time.Second }, "the cool-down has passed"},
		"a cancelled call": {trace.Read, func(l *live) { l.Class = failure.Cancelled }, "the earlier call was cancelled"},
		"an inner failure": {trace.Read, func(l *live) { l.step.Latest.EndedByInnerStep = true }, "the steps inside answer for themselves"},
		"a write that a person has": {trace.Write, func(l *live) {
			l.step.Latest.Age, l.Told = time.Hour, true
			l.Attempts, l.UnchangedRetries = 2, 1
		}, ""},
	} {
		l := liveFailure(test.effect, failure.Timeout)
		test.change(l)
		if got := c.Renewal(&l.Situation, &l.step); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
