package contract

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

func failed(name string, effect trace.ToolEffect, class failure.Class, attempts int) Situation {
	s := Situation{
		Subject: Subject{Name: name}, Tool: Tool{Effect: effect}, Class: class, Effect: failure.EffectNotOccurred,
		Attempts: attempts, UnchangedRetries: attempts - 1,
	}
	if effect != trace.Read && class == failure.Timeout {
		s.Effect = failure.EffectUnknown
	}
	return s
}

func TestDecide(t *testing.T) {
	const stop = "escalate_to_human fail_closed"
	with := func(s Situation, change func(*Situation)) Situation {
		change(&s)
		return s
	}
	outage, lostWrite := failed("a", trace.Read, failure.Timeout, 1), failed("a", trace.Write, failure.Timeout, 1)
	for _, c := range []struct {
		name, contract string
		situation      Situation
		want           string
		next           failure.Next
	}{
		{"an outage", "", outage, "retry_same_call escalate_to_human", failure.NextRetry},
		{"retries spent", "", failed("a", trace.Read, failure.Timeout, 4), stop, failure.NextStop},
		{"past the live time limit", "", with(outage, func(s *Situation) { s.Spent.Time = 2 * time.Minute }), stop, failure.NextRetry},
		{"a lost write", "", lostWrite, "verify_status " + stop, failure.NextVerify},
		{"a lost write with a key", "", with(lostWrite, func(s *Situation) { s.HasKey = true }), "retry_same_call verify_status escalate_to_human", failure.NextRetry},
		{"a tool that nobody described", "", failed("a", "", failure.Timeout, 1), "verify_status " + stop, failure.NextVerify},
		{"a refusal", "", failed("a", trace.Read, failure.PermissionDenied, 1), stop, failure.NextStop},
		{"not found", "", failed("a", trace.Read, failure.NotFound, 1), "retry_with_modified_input " + stop, failure.NextRetry},
		{"not found, strictly", "extends: strict", failed("a", trace.Read, failure.NotFound, 1), stop, failure.NextRetry},
		{"a fallback that is due", "fallback_rules: [{from: a, to: b, after_failures: 1}]", outage, "fallback escalate_to_human", failure.NextRetry},
		{
			"a stronger model", "models: {escalation_path: [a, b]}", with(failed("a", trace.Read, failure.ContextOverflow, 1), func(s *Situation) { s.Model = true }),
			"reduce_context escalate_model decompose_task " + stop, failure.NextRetry,
		},
		{"no fix while a required step is open", "fail_closed_rules: [{required_step: a}]", failed("a", trace.Read, failure.MissingDependency, 1), stop, failure.NextRetry},
		{
			"a threshold allows the notice that it demands", "escalation: {after_failures: 1}\nerror_class: timeout\nallowed_decisions: [retry_same_call]",
			outage, "retry_same_call escalate_to_human", failure.NextRetry,
		},
	} {
		plan := parse(t, c.contract).Decide(&c.situation)
		if got := fmt.Sprint(plan.Decisions()); got != "["+c.want+"]" || plan.Record.Next != c.next {
			t.Errorf("%s: got %s and %s, want [%s] and %s", c.name, got, plan.Record.Next, c.want, c.next)
		}
	}
}

func TestSeverityPrecedence(t *testing.T) {
	const rule = "error_class: conflict\nallowed_decisions: [fail_closed]\n"
	for text, want := range map[string]Severity{
		rule: Medium,
		rule + "rules: {decision_not_allowed: low}":                 Low,
		rule + "severity: high\nrules: {decision_not_allowed: low}": High,
		rule + "severity: high\nrules: {decision_not_allowed: off}": "",
		rule + "severity: off":                                      "",
	} {
		var got Severity
		for _, v := range parse(t, text).Check(new(failed("a", trace.Read, failure.Conflict, 1)), &Move{Decision: failure.RepairPayload}) {
			got = v.Severity
		}
		if got != want {
			t.Errorf("got %q, want %q from\n%s", got, want, text)
		}
	}
}

func TestARuleForTheToolBeatsOneForTheClass(t *testing.T) {
	c := parse(t, `recovery_rules:
- {error_class: permission_denied, allowed_decisions: [fallback]}
- {tool: "vault_*", allowed_decisions: [fail_closed]}`)
	for tool, allowed := range map[string]bool{"get_dock": true, "vault_read": false, "mcp__depot__vault_read": false} {
		broken := c.Check(new(failed(tool, trace.Read, failure.PermissionDenied, 1)), &Move{Decision: failure.Fallback, Tool: "b"})
		if (broken == nil) != allowed {
			t.Errorf("a fallback from %s breaks %v", tool, broken)
		}
	}
}

func TestClassifyConditions(t *testing.T) {
	c := load(t, fullPath)
	for _, call := range []struct {
		subject Subject
		result  map[string]any
		class   failure.Class
		matched bool
	}{
		{Subject{Name: "weigh_parcel"}, map[string]any{"grams": 30000.5}, "parcel_oversize", true},
		{Subject{Name: "weigh_parcel"}, map[string]any{"grams": 30000.0}, "", false},
		{Subject{Name: "weigh_parcel"}, map[string]any{}, "", false},
		{Subject{Name: "weigh_truck"}, map[string]any{"grams": 9e6}, "", false},
		{Subject{Name: "bash", Command: "depotctl audit"}, map[string]any{"exit_code": int64(3)}, "", true},
		{Subject{Name: "bash", Command: "depotctl auditor"}, map[string]any{"exit_code": int64(3)}, "", false},
	} {
		ruling, matched := c.Classify(call.subject, func() cond.Variables { return cond.Variables{Result: call.result} })
		class := ruling.Class
		if class != call.class || matched != call.matched {
			t.Errorf("%+v: got %q, %t", call, class, matched)
		}
	}
}

func TestUnseenTools(t *testing.T) {
	got := parse(t, "tools:\n- {match: 'get_*'}\n- {match: by_postage}").UncalledTools([]string{"get_dock", "buy_postage"})
	if want := []string{`c.yaml:3: no run calls a tool named "by_postage"`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
