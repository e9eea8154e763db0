package engine_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

func says(words string) engine.Outcome { return engine.Outcome{Failed: true, Error: words} }

var unanswered = engine.Outcome{Failed: true, Class: failure.Timeout, Fate: contract.Unanswered, Error: "no reply"}

func TestWordsLicenseAResendOnlyOnceTheContractVouchesForThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, busy := pay("a", "bare", `{"order":1}`), says("the bank's rate limit is exceeded")
		next, sent := newBench(t, paying).do(call, busy, gives("paid"))
		f := stopped(t, next)
		want(t, "by words", []any{toolsOf(sent), f.Class, f.Record.Effect, f.Waiting}, []any{"bare", failure.RateLimited, failure.EffectUnknown, true})

		_, rule, _ := strings.Cut(f.Lifts, "classify: ")
		b := newBench(t, paying+"classify: ["+rule+"]")
		next, sent = b.do(call, busy, gives("paid"))
		want(t, "by the rule that the stop names", []any{toolsOf(sent), next.Action}, []any{"bare bare", engine.Done})
		b.wantNoFinding()
	})
}

func TestWordsLetNoUndescribedWriteFallBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for tool, reached := range map[string]string{"transfer": "transfer", "get_rate": "get_rate backup"} {
			b := newBench(t, "fallback_rules: [{from: "+tool+", to: backup}]")
			_, sent := b.do(pay("a", tool, "{}"), says("quota exceeded"), gives("ok"))
			want(t, "tools", toolsOf(sent), reached)
		}
	})
}

func TestAFunctionsRefusalIsCheckedBeforeAResend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for state, reached := range map[string]string{"paid": "verified status", "none": "verified status status verified"} {
			b, call, shown := newBench(t, paying), pay("a", "verified", `{"order":1}`), gives(`{"state":"`+state+`"}`)
			call.ByFunction = true
			next, sent := b.do(call, engine.Outcome{Failed: true, HTTPStatus: 429}, shown)
			want(t, state, []any{toolsOf(sent), next.Action}, []any{reached, engine.Done})
			b.wantNoFinding()
		}
	})
}

func TestAnUndescribedToolIsHeldOnlyAfterALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		call := engine.StepSpec{Tool: "deploy", Arguments: `{"password":"hunter2-hunter2"}`, ByModel: true}
		for _, answer := range []engine.Outcome{gives("done"), says("timed out"), gives("done"), unanswered} {
			_, sent := b.do(call, answer)
			want(t, "attempts after an answer", len(sent), 1)
		}
		effects, _ := b.store.Effects(ctx, "run")
		want(t, "entries, and the secret", []any{len(effects), strings.Contains(effects[0].Arguments, "hunter2")}, []any{1, false})
		for range 3 {
			b.sleep(time.Hour)
			b.restart()
			next, sent := b.do(call, gives("done"))
			want(t, "a repeat", []any{len(sent), stopped(t, next).Waiting}, []any{0, true})
		}
		b.decide(b.open()[0].ID, store.NotDone, "")
		_, sent := b.do(call, gives("done"))
		want(t, "attempts after a person's word", len(sent), 1)

		for _, read := range []engine.StepSpec{{Tool: "list_files", ByModel: true}, {Tool: "list_users", ByModel: true, MayWrite: true}} {
			b.do(read, unanswered)
			_, sent = b.do(read, gives("a"))
			want(t, read.Tool+" is held", len(sent) == 0, read.MayWrite)
		}
	})
}

func TestAPlainReadThatFailsLeavesNothingToVerify(t *testing.T) {
	for _, answer := range []engine.Outcome{says("No order has the number 4471"), says("kaput"), says("503 Service Unavailable"), unanswered} {
		for _, mayWrite := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				next, _ := newBench(t, "").do(engine.StepSpec{Tool: "get_order", ByModel: true, MayWrite: mayWrite}, answer)
				record := stopped(t, next).Record
				want(t, answer.Error, []bool{record.Effect == failure.EffectUnknown, record.Next == failure.NextVerify}, []bool{mayWrite, mayWrite})
			})
		}
	}
}

func TestTheAuditAcceptsTheOneRepeatThatAnUndescribedToolIsAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, "")
		for _, sends := range []int{1, 1, 0} {
			_, sent := b.do(engine.StepSpec{Tool: "get_order", Arguments: `{"id":4471}`, ByModel: true}, says("No order has the number 4471"))
			want(t, "attempts", len(sent), sends)
		}
		b.wantNoFinding()
	})
}

func TestADecisionOnAnActionHoldsForItsFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for choice, reached := range map[store.Choice]string{store.Approve: "large backup", store.Deny: ""} {
			b := newBench(t, "tools: [{match: large, effect: write, approval_when: args.amount > 500}]\nfallback_rules: [{from: large, to: backup, after_failures: 1}]")
			direct, call := pay("", "backup", `{"amount":900}`), pay("", "large", `{"amount":900}`)
			next, _ := b.do(direct, gives("paid"))
			b.decide(stopped(t, next).Escalation, choice, "")
			_, sent := b.do(call, fails(failure.QuotaExhausted), gives("paid"))
			want(t, string(choice), toolsOf(sent), reached)
		}
	})
}

func TestStopLeavesAWriteInDoubtAndStopsNoOtherRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("", "bare", `{"order":1}`)
		b.options.Scope = store.ServerScope("bank", "")
		b.restart()
		next, _ := b.do(call, unanswered)
		b.decide(stopped(t, next).Escalation, store.Stop, "")
		next, _ = b.do(call, gives("paid"))
		f := stopped(t, next)
		if told := f.Error() + f.Diagnosis(); f.Record.Effect != failure.EffectUnknown || strings.Contains(told, "not sent") || strings.Contains(told, "another id") {
			t.Fatal(told)
		}
		b.options.ID = "another"
		b.restart()
		next, sent := b.do(call, gives("paid"))
		want(t, "the repeat in another run", []any{len(sent), stopped(t, next).Waiting, len(b.open())}, []any{0, true, 1})
		_, sent = b.do(pay("", "bare", `{"order":2}`), gives("paid"))
		want(t, "another write in that run", len(sent), 1)
	})
}

func TestAParentsRetryReplaysWritesThatHaveNoId(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, paid, tries := newBench(t, paying), 0, 0
		parent := func() {
			b.run.Step(ctx, pay("", "workflow", "{}")).Drive(ctx, engine.Driver{Send: func(inner context.Context, _ *engine.Next) engine.Outcome {
				for range 2 {
					b.run.Step(inner, pay("", "large", `{"amount":1}`)).Drive(inner, engine.Driver{Send: func(context.Context, *engine.Next) engine.Outcome {
						paid++
						return gives("paid")
					}})
				}
				if tries++; tries%2 == 1 {
					return fails(failure.RateLimited)
				}
				return gives("done")
			}})
		}
		parent()
		want(t, "tries and payments", []int{tries, paid}, []int{2, 2})
		parent()
		want(t, "after the parent is called again", []int{tries, paid}, []int{4, 4})
	})
}

func TestAnObservedRepeatIsJudgedByItsErrorsWords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for words, unsafe := range map[string]bool{"rate limit exceeded": false, "sent, but the receipt failed: rate limit exceeded": true} {
			b := newBench(t, "tools: [{match: pay, effect: irreversible}]")
			call := engine.StepSpec{Tool: "pay", Arguments: `{"order":1}`, ByModel: true}
			b.run.Observe(call, time.Now(), says(words))
			b.run.Observe(call, time.Now(), gives("paid"))
			b.run.Finish(ctx, engine.Ending{})
			if findings := b.audit()[0].Findings; (len(findings) == 1 && findings[0].Rule == "unsafe_retry") != unsafe {
				t.Errorf("after %q the audit finds %+v", words, findings)
			}
		}
	})
}
