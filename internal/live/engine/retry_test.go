package engine_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

const searching = `
tools: [{match: "search*", effect: read}]
fallback_rules: [{from: search, to: search_cache}, {from: search, to: search_web}]
`

func read(id string, tools ...string) engine.StepSpec {
	return engine.StepSpec{ID: id, Tool: "search", Arguments: `{"q":"` + id + `"}`, Tools: tools}
}

func toolsOf(sent []engine.Next) string {
	var names []string
	for _, n := range sent {
		names = append(names, n.Tool)
	}
	return strings.Join(names, " ")
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func stopped(t *testing.T, next engine.Next) *failure.Error {
	t.Helper()
	if next.Action != engine.Stop {
		t.Fatalf("the step did not stop: %+v", next)
	}
	return next.Failure
}

func TestATransientFailureIsRetriedThenFallsBackThenEscalates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching)
		next, sent := b.do(read("a", "search_cache"), fails(failure.Timeout), fails(failure.Timeout), fails(failure.Timeout), fails(failure.Timeout), fails(failure.QuotaExhausted))
		want(t, "attempts", toolsOf(sent), "search search search search search_cache")
		want(t, "progress", b.progress, []string{
			"retrying 1 / 3: search failed with timeout", "retrying 2 / 3: search failed with timeout", "retrying 3 / 3: search failed with timeout",
			"falling back to search_cache: search failed with timeout",
		})
		f, inbox := stopped(t, next), b.open()
		want(t, "escalation", []any{len(inbox), inbox[0].ID, len(inbox[0].Brief.Tried), inbox[0].Routes}, []any{1, f.Escalation, 5, []string{"default"}})
		b.run.Finish(ctx, engine.Ending{Failed: true})
		b.wantNoFinding()
	})
}

func TestAlternativesAreTakenInOrderAndDisclosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching)
		next, sent := b.do(read("a", "search_web", "search_cache"), fails(failure.QuotaExhausted), fails(failure.QuotaExhausted), gives("found"))
		want(t, "attempts", toolsOf(sent), "search search_cache search_web")
		want(t, "degraded", next.Degraded, []failure.Degradation{{Decision: failure.Fallback, Detail: "search_web"}})
		b.wantNoFinding()
	})
}

func TestOnlyAStepThatIsNotRequiredMayBeDoneWithout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for yaml, replans := range map[string]bool{"": true, "fail_closed_rules: [{required_step: search}]": false} {
			next, _ := newBench(t, searching+yaml).do(read("a"), fails(failure.ToolUnavailable))
			want(t, "replan under "+yaml, stopped(t, next).Replan, replans)
		}
	})
}

func TestRetryAfterIsNeverUndercut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limited := fails(failure.RateLimited)
		limited.RetryAfter = 20 * time.Second
		b := newBench(t, searching)
		start := time.Now()
		_, sent := b.do(read("a"), limited, gives("found"))
		if took := time.Since(start); len(sent) != 2 || took < 20*time.Second || took > 21*time.Second {
			t.Errorf("%d attempts in %s", len(sent), took)
		}

		limited.RetryAfter = time.Hour
		_, sent = b.do(read("b", "search_cache"), limited, gives("found"))
		want(t, "with a wait past the budget", toolsOf(sent), "search search_cache")
		next, _ := b.do(read("c"), limited)
		want(t, "the wait passed on", stopped(t, next).RetryAfter, time.Hour)
		b.wantNoFinding()
	})
}

func TestTheBreakerSparesADeadToolAndProbesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching+"breaker: {failures: 2, cooldown: 10s}")
		_, sent := b.do(read("a", "search_cache"), fails(failure.Timeout), fails(failure.Timeout), gives("cached"))
		want(t, "until it opens", toolsOf(sent), "search search search_cache")
		_, sent = b.do(read("b", "search_cache"), gives("cached"))
		want(t, "while it is open", toolsOf(sent), "search_cache")
		next, sent := b.do(read("c"), gives("never"))
		if f := stopped(t, next); len(sent) > 0 || !f.Refused || f.RetryAfter <= 0 {
			t.Errorf("with no fallback: %d sent, %+v", len(sent), f)
		}
		b.sleep(10 * time.Second)
		for _, id := range []string{"d", "e"} {
			_, sent = b.do(read(id, "search_cache"), gives("live"))
			want(t, "once it is back", toolsOf(sent), "search")
		}
		b.wantNoFinding()
	})
}

func TestADenialIsSentOnceUntilSomethingChanges(t *testing.T) {
	lifts := map[string]func(*bench){
		"the cool-down": func(b *bench) { b.sleep(30 * time.Second) },
		"a person":      func(b *bench) { b.decide(b.open()[0].ID, store.Retry, "") },
		"a write":       func(b *bench) { b.do(engine.StepSpec{ID: "grant", Tool: "grant", Effect: trace.Write}, gives("{}")) },
	}
	for name, lift := range lifts {
		for _, byModel := range []bool{false, true} {
			runVirtual(t, fmt.Sprint(name, " by model ", byModel), func(t *testing.T) {
				b, call, reached := newBench(t, searching), read("a", "search_cache"), 0
				call.ByModel = byModel
				for range 5 {
					next, sent := b.do(call, engine.Outcome{HTTPStatus: 403, Error: "Forbidden"})
					reached += len(sent)
					want(t, "class", stopped(t, next).Class, failure.PermissionDenied)
				}
				want(t, "calls and escalations", []int{reached, len(b.open())}, []int{1, 1})
				lift(b)
				next, _ := b.do(call, gives("found"))
				b.run.Finish(ctx, engine.Ending{})
				want(t, "action and inbox afterwards", []int{int(next.Action), len(b.open())}, []int{int(engine.Done), 0})
				b.wantNoFinding()
			})
		}
	}
}

func TestAToolThatNobodyDescribedIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		call := engine.StepSpec{Tool: "get_inbox", Arguments: "{}", ByModel: true}
		for range 5 {
			next, sent := b.do(call, gives("[]"))
			want(t, "an empty result", []int{int(next.Action), len(sent)}, []int{int(engine.Done), 1})
		}
		call.Tool = "frobnicate"
		var reached []int
		for range 3 {
			_, sent := b.do(call, fails(failure.Timeout))
			reached = append(reached, len(sent))
		}
		want(t, "attempts at a tool that answers, and that the engine never retries", reached, []int{1, 1, 1})
		want(t, "inbox", len(b.open()), 0)
	})
}

func TestAModelGetsItsMistakeBackAndItsCorrectionCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "tools: [{match: get_order, effect: read}]")
		call := engine.StepSpec{ID: "call_1", Tool: "get_order", Arguments: `{"order_id":"47"}`, ByModel: true}
		next, _ := b.do(call, gives(`{"error":"order 47 not found"}`))
		want(t, "record", stopped(t, next).Record, failure.Record{Location: failure.LocationTool, Effect: failure.EffectNotOccurred, Retry: failure.RetryAfterChange, Next: failure.NextRetry})
		call.ID = "call_2"
		next, _ = b.do(call, gives("never"))
		want(t, "the blind repeat is refused", stopped(t, next).Refused, true)
		call.ID, call.Arguments = "call_3", `{"order_id":"4711"}`
		b.do(call, gives(`{"state":"paid"}`))
		want(t, "status", b.run.Finish(ctx, engine.Ending{}).Status, failure.StatusSucceeded)
		b.wantNoFinding()
		want(t, "outcome", string(b.audit()[0].Episodes[0].Outcome), "recovered")
	})
}

func TestAProgramsResultIsNotSecondGuessed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching+`classify: [{tool: search_web, when: result.score < 0.4, error_class: low_confidence_retrieval}]`)
		for i, output := range []string{"[]", `{"error":"a field of the record"}`, `"Error: the text of a file"`} {
			next, _ := b.do(read(fmt.Sprint(i)), gives(output))
			want(t, output, next.Action, engine.Done)
		}
		want(t, "failures in the audit", len(b.audit()[0].Failures), 0)
		next, _ := b.do(engine.StepSpec{ID: "w", Tool: "search_web"}, gives(`{"score":0.1}`))
		want(t, "by a rule", stopped(t, next).Class, failure.LowConfidenceRetrieval)
	})
}

func TestAPersonIsToldInTimeThoughAnAttemptHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching+"escalation: {within: 30s}")
		attempts, inbox := 0, 0
		b.run.Step(ctx, read("a")).Drive(ctx, engine.Driver{Send: func(context.Context, *engine.Next) engine.Outcome {
			if attempts++; attempts == 1 {
				return fails(failure.Timeout)
			}
			b.sleep(time.Minute)
			inbox = len(b.open())
			return gives("found")
		}})
		b.run.Finish(ctx, engine.Ending{})
		want(t, "inbox during the attempt and after it", []int{inbox, len(b.open())}, []int{1, 0})
		b.wantNoFinding()
	})
}

func TestARequiredStepFailsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching+"fail_closed_rules: [{required_step: search}]")
		write := engine.StepSpec{ID: "first", Tool: "pay", Effect: trace.Write, Arguments: "1"}
		b.do(write, gives("paid"))
		b.do(read("policy"), fails(failure.AuthenticationFailed))
		next, _ := b.do(write, gives("never"))
		want(t, "a finished write", next.Result, "paid")
		write.ID, write.Arguments = "second", "2"
		next, sent := b.do(write, gives("never"))
		if f := stopped(t, next); len(sent) > 0 || !strings.Contains(f.Lifts, "search") || b.run.Answer("All is well.", nil) == nil {
			t.Fatalf("the run went on: %+v", f)
		}
		b.sleep(time.Minute)
		b.do(read("policy"), gives("allowed"))
		next, _ = b.do(write, gives("paid"))
		if err := b.run.Answer("All is well.", nil); err != nil || next.Action != engine.Done {
			t.Fatalf("once it has passed: %v, %+v", err, next)
		}
		want(t, "the finding on the answer that was held", b.findings(), []string{"fail_open"})
	})
}

func TestAnAnswerMustMeetAFallbacksTerms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, `tools: [{match: "search*", effect: read}]
fallback_rules: [{from: search, to: search_cache, constraints: [final_answer_requires_source_disclosure]}]`)
		b.do(read("a", "search_cache"), fails(failure.QuotaExhausted), gives("found"))
		if b.run.Answer("It is 42.", nil) == nil || b.run.Answer("It is 42.", []string{"search_cache"}) != nil {
			t.Fatal("only the answer that names its source should pass")
		}
		want(t, "the finding on the answer that was held", b.findings(), []string{"fallback_not_allowed"})
	})
}

func TestTheRunsCostIsCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, searching+"budget: {max_run_cost_usd: 1}")
		reached := 0
		for i := range 5 {
			_, sent := b.do(read(fmt.Sprint(i)), engine.Outcome{Cost: new(0.5)})
			reached += len(sent)
		}
		report := b.run.Finish(ctx, engine.Ending{Failed: true})
		want(t, "calls, cost and reason", []any{reached, report.Cost, report.StopReason}, []any{2, 1.0, failure.StopControl})
	})
}

func TestAModelFallsBackOnceItsRetriesAreSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, down := newBench(t, "fallback_rules: [{from: small, to: large, allowed_when: [budget_exhausted]}]"), fails(failure.Timeout)
		_, sent := b.do(engine.StepSpec{ID: "a", Tool: "small", Model: true, Tools: []string{"large"}}, down, down, down, down, gives("answer"))
		want(t, "attempts", toolsOf(sent), "small small small small large")
		b.wantNoFinding()
	})
}

func TestAWriteFromBeforeACrashIsNotTakenForFailingOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, write := newBench(t, searching+"fail_closed_rules: [{required_step: search}]"), engine.StepSpec{ID: "pay", Tool: "pay", Effect: trace.Write}
		b.run.Step(ctx, write).Begin(ctx)
		b.kill()
		b.sleep(time.Minute)
		b.restart()
		b.do(read("policy"), fails(failure.PermissionDenied))
		next, sent := b.do(write, gives("never"))
		want(t, "attempts and effect", []any{len(sent), stopped(t, next).Record.Effect}, []any{0, failure.EffectUnknown})
		b.wantNoFinding()
	})
}

func TestAReadCountsTheAttemptsOfEarlierProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spec := read("a")
		spec.Earlier = 2
		next, sent := newBench(t, searching).do(spec, gives("found"))
		want(t, "attempts", []int{sent[0].Attempt, next.Attempt}, []int{3, 3})
	})
}
