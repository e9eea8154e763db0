package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
)

// limits is what a generated contract allows, worked out apart from the contract package. 0 is no limit.
type limits struct {
	retries, unchanged, resends int
	// moves counts fallbacks too.
	moves         int
	cost, runCost float64
	time          time.Duration
	attempts      map[string]int
}

var (
	readTools  = []string{"read_a", "read_b", "read_c"}
	writeTools = []string{"bare", "keyed", "verified", "upsert", "approved"}
	models     = []string{"small", "medium", "large"}

	// refusalClasses are those with which a tool says that it did nothing.
	refusalClasses = []failure.Class{
		failure.RateLimited, failure.QuotaExhausted, failure.MissingDependency, failure.SchemaError, failure.NotFound, failure.Conflict,
		failure.PermissionDenied, failure.AuthenticationFailed, failure.BusinessRule, failure.ApprovalRequired, failure.MissingInformation,
	}
	faultClasses = []failure.Class{
		failure.Timeout, failure.Timeout, failure.RateLimited, failure.TransientInfrastructure, failure.TransientInfrastructure,
		failure.ToolUnavailable, failure.QuotaExhausted, failure.MissingDependency, failure.ContextOverflow, failure.SchemaError, failure.MalformedOutput,
		failure.EmptyRetrieval, failure.NotFound, failure.Conflict, failure.ReasoningError, failure.Unknown, failure.PolicyAmbiguous,
		failure.PermissionDenied, failure.AuthenticationFailed, failure.BusinessRule, failure.ApprovalRequired, failure.MissingInformation,
	}
)

func chance(t *rapid.T, percent int, label string) bool {
	return rapid.IntRange(0, 99).Draw(t, label) >= 100-percent
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func some(t *rapid.T, label string, from ...string) string {
	return "[" + strings.Join(rapid.SliceOfNDistinct(rapid.SampledFrom(from), 1, 3, rapid.ID).Draw(t, label), ", ") + "]"
}

func generateContract(t *rapid.T) (string, limits) {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	l := limits{unchanged: 3, resends: 1, moves: 5, time: 2 * time.Minute, attempts: map[string]int{}}
	if chance(t, 40, "strict") {
		line("extends: strict")
		l.unchanged, l.retries, l.moves = 2, 5, 0
	}
	line("tools:")
	for _, tool := range slices.Concat(readTools, writeTools) {
		entry := map[string]string{
			"bare": "effect: write", "upsert": "effect: idempotent", "approved": "effect: irreversible, approval_when: args.n >= 0",
			"keyed": "effect: irreversible, idempotency: {argument: key, retention: " + pick(t, "retention", "1h", "3s") + "}",
			"verified": `effect: irreversible, identity: {arguments: ["n"]}, verify: {tool: status, arguments: {"n": args.n}, occurred_when: result.state == "done", ` +
				`not_occurred_when: result.state == "none", settle_after: ` + pick(t, "settle", "1ms", "5s") + "}",
		}[tool]
		if entry == "" {
			entry = "effect: read"
		}
		if chance(t, 20, "max_attempts") {
			l.attempts[tool] = rapid.IntRange(1, 4).Draw(t, "attempts")
			entry += fmt.Sprint(", max_attempts: ", l.attempts[tool])
		}
		line("  - {match: %s, %s}", tool, entry)
	}
	line("  - {match: status, effect: read}")

	line("budget:\n  cooldown: 30s")
	if chance(t, 40, "max_retries") {
		l.retries, l.moves = rapid.IntRange(1, 6).Draw(t, "retries"), 0
		line("  max_retries: %d", l.retries)
	}
	if chance(t, 25, "max_cost") {
		l.cost = pick(t, "cost", 0.01, 0.025, 0.1)
		line("  max_cost_usd: %g", l.cost)
	}
	if chance(t, 15, "max_run_cost") {
		l.runCost = pick(t, "run cost", 0.03, 0.1)
		line("  max_run_cost_usd: %g", l.runCost)
	}
	if chance(t, 30, "max_time") {
		l.time = pick(t, "time", time.Second, 5*time.Second, time.Minute)
		line("  max_time: %s", l.time)
	}
	line("escalation:\n  expires_after: 1h")
	handovers := []string{"fail_closed", "escalate_to_human"}
	if chance(t, 25, "within") {
		// A contract cannot both demand that a person be told and forbid it.
		handovers = handovers[:1]
		line("  within: %s", pick(t, "within", "1s", "10s"))
	}
	if chance(t, 25, "after_failures") {
		line("  after_failures: %d", rapid.IntRange(1, 3).Draw(t, "failures"))
	}
	line("breaker: {failures: %d}", pick(t, "breaker", 5, 0, 2))
	if chance(t, 60, "models") {
		line("models: {escalation_path: [small, medium, large]}")
	}

	line("fallback_rules:\n  - {from: absent, to: read_a}")
	for _, pair := range [][2]string{{"read_a", "read_b"}, {"read_a", "out_of_reach"}, {"read_a", "read_c"}, {"read_b", "read_c"}, {"read_c", "read_a"}, {"keyed", "bare"}, {"verified", "keyed"}, {"small", "large"}} {
		if !chance(t, 35, "fallback") {
			continue
		}
		terms := ""
		if chance(t, 40, "occasion") {
			terms += ", allowed_when: " + some(t, "occasions", "budget_exhausted", "timeout", "empty_retrieval", "primary_unavailable", "quota_exhausted")
		}
		if chance(t, 30, "due") {
			terms += fmt.Sprint(", after_failures: ", rapid.IntRange(1, 3).Draw(t, "due after"))
		}
		line("  - {from: %s, to: %s%s}", pair[0], pair[1], terms)
	}

	line("recovery_rules:\n  - {tool: absent, forbidden_decisions: [fallback]}")
	// A rule that another hides is refused, so the narrower classes come first.
	pools := [][]string{{"timeout", "dependency", "not_found", "waiting"}, {"transient", "format", "reasoning", "context"}}
	for _, pool := range pools[rapid.IntRange(0, 2).Draw(t, "rules left out"):] {
		classes := some(t, "classes", pool...)
		if chance(t, 50, "allows") {
			line("  - {error_class: %s, allowed_decisions: %s}", classes, some(t, "allowed", "retry_same_call", "repair_payload", "fallback", "escalate_model",
				"escalate_to_human", "ask_clarifying_question", "fail_closed", "decompose_task", "gather_more_context"))
		} else {
			line("  - {error_class: %s, forbidden_decisions: %s}", classes, some(t, "forbidden", "retry_same_call", "retry_with_modified_input", "fallback", "decompose_task",
				"replan", pick(t, "handover", handovers...)))
		}
	}
	if chance(t, 30, "required") {
		line("fail_closed_rules:\n  - {required_step: %s, on_failure: {allowed_decisions: [fail_closed, escalate_to_human], forbidden_decisions: [final_answer, proceed_as_success]}}",
			pick(t, "required step", "read_a", "read_b", "keyed"))
	}
	return out.String(), l
}
