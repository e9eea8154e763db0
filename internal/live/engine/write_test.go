package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

const paying = `
tools:
  - {match: bare, effect: irreversible, ignore_arguments: [note]}
  - {match: keyed, effect: write, idempotency: {argument: key, retention: 1h}}
  - {match: unkept, effect: write, idempotency: {argument: key}}
  - {match: large, effect: write, approval_when: args.amount > 500}
  - {match: status, effect: read}
  - {match: workflow, effect: idempotent}
  - match: verified
    effect: irreversible
    identity: {arguments: [order], window: 24h}
    verify:
      tool: status
      arguments: {order: args.order}
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 30s
fallback_rules: [{from: bare, to: keyed}, {from: workflow, to: keyed}]
`

func pay(id, tool, arguments string) engine.StepSpec {
	return engine.StepSpec{ID: id, Tool: tool, Arguments: arguments, Tools: []string{"*"}}
}

var lost = fails(failure.Timeout)

func TestALostWriteWaitsForAPerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for choice, resent := range map[store.Choice]int{store.Done: 0, store.NotDone: 1} {
			b, call := newBench(t, paying), pay("a", "bare", `{"order":1}`)
			next, sent := b.do(call, lost)
			f := stopped(t, next)
			want(t, "attempts", toolsOf(sent), "bare")
			want(t, "record", []any{errors.Is(f, failure.ErrWaiting), f.Record.Effect, f.Record.Next}, []any{true, failure.EffectUnknown, failure.NextVerify})
			want(t, "status", b.run.Finish(ctx, engine.Ending{Failed: true}).Status, failure.StatusWaiting)

			b.sleep(48 * time.Hour)
			b.restart()
			next, sent = b.do(call, gives("never"))
			want(t, "after a restart", []any{len(sent), stopped(t, next).Escalation}, []any{0, f.Escalation})
			b.decide(f.Escalation, choice, "")
			next, sent = b.do(call, gives("paid"))
			want(t, string(choice), []int{len(sent), int(next.Action)}, []int{resent, int(engine.Done)})
			b.run.Finish(ctx, engine.Ending{})
			b.wantNoFinding()
		}
	})
}

func TestAResendCarriesTheSavedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		next, sent := b.do(pay("a", "keyed", `{"order":1,"key":"mine"}`), lost, fails(failure.RateLimited))
		want(t, "arguments", []string{sent[0].Arguments, sent[1].Arguments}, []string{`{"order":1,"key":"mine"}`, `{"order":1,"key":"mine"}`})
		want(t, "a timeout and then a 429", stopped(t, next).Record.Effect, failure.EffectUnknown)

		step := b.run.Step(ctx, pay("b", "keyed", `{"order":2}`))
		first := step.Begin(ctx)
		b.kill()
		b.sleep(time.Minute)
		b.restart()
		_, sent = b.do(pay("b", "keyed", `{"key":"minted anew","order":2.0}`), gives("paid"))
		want(t, "the key after a crash", sent[0].Arguments, `{"order":2.0,"key":"`+first.Key+`"}`)
		b.wantNoFinding()
	})
}

func TestAKeyProtectsOnlyInsideItsDeclaredRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		_, sent := b.do(pay("a", "unkept", `{"order":1}`), lost)
		want(t, "with none declared", len(sent), 1)

		b.run.Step(ctx, pay("b", "keyed", `{"order":2}`)).Begin(ctx)
		b.kill()
		b.sleep(time.Hour)
		b.restart()
		next, sent := b.do(pay("b", "keyed", `{"order":2}`), gives("never"))
		want(t, "once it is over", []any{len(sent), stopped(t, next).Waiting}, []any{0, true})
	})
}

func TestAStatusCheckSettlesALostWrite(t *testing.T) {
	none, paid := gives(`{"state":"none"}`), gives(`{"state":"paid"}`)
	for name, c := range map[string]struct {
		outcomes []engine.Outcome
		sent     string
		action   engine.Action
	}{
		"occurred":            {[]engine.Outcome{lost, paid}, "verified status", engine.Done},
		"occurred, slowly":    {[]engine.Outcome{lost, none, paid}, "verified status status", engine.Done},
		"did not occur":       {[]engine.Outcome{lost, none, none, gives("ok")}, "verified status status verified", engine.Done},
		"neither":             {[]engine.Outcome{lost, gives(`{"state":"pending"}`)}, "verified status status", engine.Stop},
		"the check blips":     {[]engine.Outcome{lost, lost, paid}, "verified status status", engine.Done},
		"the check is denied": {[]engine.Outcome{lost, {HTTPStatus: 403, Output: `{"state":"none"}`}}, "verified status", engine.Stop},
	} {
		runVirtual(t, name, func(t *testing.T) {
			b := newBench(t, paying+"budget: {max_cost_usd: 5}")
			next, sent := b.do(pay("a", "verified", `{"order":12345678901234567}`), c.outcomes...)
			want(t, "calls", []any{toolsOf(sent), next.Action, sent[1].Arguments}, []any{c.sent, c.action, `{"order":12345678901234567}`})
			b.run.Finish(ctx, engine.Ending{Failed: next.Action == engine.Stop})
			b.wantNoFinding()
		})
	}
}

func TestNoBudgetBlocksAStatusCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, costly := newBench(t, paying+"budget: {max_retries: 0, max_run_cost_usd: 1}"), lost
		costly.Cost = new(2.0)
		next, _ := b.do(pay("a", "verified", `{"order":1}`), costly, gives(`{"state":"paid"}`))
		want(t, "result", []any{next.Action, next.Evidence}, []any{engine.Done, `{"state":"paid"}`})
	})
}

func TestAnAttemptThatWasNeverReportedMayStillArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("a", "verified", `{"order":1}`)
		call.Remote = true
		paused := b.run.Step(ctx, call)
		paused.Begin(ctx)
		b.sleep(time.Hour)
		b.restart()
		next, sent := b.do(call, gives(`{"state":"none"}`))
		want(t, "calls", toolsOf(sent), "status")

		b.decide(stopped(t, next).Escalation, store.NotDone, "")
		paused.End(ctx, gives("paid"))
		want(t, "what its late success opens", b.open()[0].Kind, store.KindContradiction)
	})
}

func TestASlowAttemptKeepsItsLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		step := b.run.Step(ctx, pay("a", "bare", "{}"))
		step.Begin(ctx)
		b.sleep(time.Hour)
		effects, _ := b.store.Effects(ctx, "run")
		want(t, "state", effects[0].State, store.Pending)
		step.End(ctx, gives("paid"))
	})
}

func TestALateReplySettlesAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("", "bare", `{"order":1}`)
		step := b.run.Step(ctx, call)
		step.Begin(ctx)
		want(t, "waiting", stopped(t, step.End(ctx, lost)).Waiting, true)
		step.Late(ctx, gives("paid"))
		next, sent := b.do(call, gives("never"))
		want(t, "the repeat", []any{next.Result, len(sent), len(b.open())}, []any{"paid", 0, 0})
		b.wantNoFinding()
	})
}

func TestWhichCallsAreOneAction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			first, second engine.StepSpec
			otherRun      bool
			wait          time.Duration
			want          string
		}{
			"one step":                     {first: pay("a", "bare", `{"n":1,"m":[1.50]}`), second: pay("a", "bare", `{"m":[15e-1], "n":1}`), want: "replayed"},
			"one step, an ignored change":  {first: pay("a", "bare", `{"n":1,"note":"x"}`), second: pay("a", "bare", `{"n":1,"note":"y"}`), want: "replayed"},
			"one step, other arguments":    {first: pay("a", "bare", `{"n":9007199254740992}`), second: pay("a", "bare", `{"n":9007199254740993}`), want: "conflict"},
			"two steps":                    {first: pay("a", "bare", `{"n":1}`), second: pay("b", "bare", `{"n":1}`), want: "sent"},
			"no ids":                       {first: pay("", "bare", `{"n":1}`), second: pay("", "bare", `{"n":1}`), want: "sent"},
			"one identity in two runs":     {first: pay("a", "verified", `{"order":1}`), second: pay("b", "verified", `{"order":1}`), otherRun: true, want: "replayed"},
			"one identity, another amount": {first: pay("a", "verified", `{"order":1,"n":5}`), second: pay("b", "verified", `{"order":1,"n":6}`), otherRun: true, want: "conflict"},
			"one identity, quoted":         {first: pay("a", "verified", `{"order":1}`), second: pay("b", "verified", `{"order":"1"}`), want: "conflict"},
			"one identity, a day later":    {first: pay("a", "verified", `{"order":1}`), second: pay("b", "verified", `{"order":1}`), wait: 25 * time.Hour, want: "sent"},
			"no identifying argument":      {first: pay("a", "bare", `{}`), second: pay("b", "verified", `{"Order":1}`), want: "schema_error"},
			"a name given twice":           {first: pay("a", "bare", `{}`), second: pay("b", "bare", `{"n":1,"n":2}`), want: "schema_error"},
		} {
			b := newBench(t, paying)
			b.do(c.first, gives("paid"))
			if b.sleep(c.wait); c.otherRun {
				b.options.ID = "another"
				b.restart()
			}
			got := "sent"
			if next, _ := b.do(c.second, gives("paid again")); next.Action == engine.Stop {
				got = string(next.Failure.Class)
			} else if next.Replayed && next.Result == "paid" {
				got = "replayed"
			}
			want(t, name, got, c.want)
		}
	})
}

func TestAResultThatWasNotDeliveredIsReplayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("", "bare", `{"order":1}`)
		call.Undelivered = true
		b.do(call, gives("paid"))
		repeat := b.run.Step(ctx, call)
		want(t, "the repeat", repeat.Begin(ctx).Result, "paid")
		repeat.Delivered()
		_, sent := b.do(call, gives("paid again"))
		want(t, "an equal write after that", len(sent), 1)
	})
}

func TestAModelCannotRewordItsWayPastALostWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("call_1", "bare", `{"order":1,"reason":"late"}`)
		call.ByModel = true
		first, _ := b.do(call, lost)
		for i, arguments := range []string{call.Arguments, `{"order":1,"reason":"came late"}`} {
			call.ID, call.Arguments = fmt.Sprint("call_", i+2), arguments
			next, sent := b.do(call, gives("never"))
			want(t, arguments, []any{len(sent), stopped(t, next).Escalation}, []any{0, first.Failure.Escalation})
		}
		b.wantNoFinding()
	})
}

func TestApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("a", "large", `{"amount":900}`)
		held := func(call engine.StepSpec) *failure.Error {
			t.Helper()
			next, sent := b.do(call, gives("never"))
			want(t, "attempts", len(sent), 0)
			return stopped(t, next)
		}
		_, sent := b.do(pay("small", "large", `{"amount":5}`), gives("paid"))
		want(t, "a small amount", len(sent), 1)
		for _, arguments := range []string{`{}`, `{"amount":"5"}`, `{"amount":5,"AMOUNT":900}`} {
			want(t, arguments, held(pay(arguments, "large", arguments)).Class, failure.ApprovalRequired)
		}

		request := held(call)
		want(t, "the repeat's request", held(call).Escalation, request.Escalation)
		b.decide(request.Escalation, store.Approve, "")
		want(t, "other arguments", held(pay("a", "large", `{"amount":901}`)).Waiting, true)
		b.restart()
		_, sent = b.do(call, fails(failure.RateLimited), gives("paid"))
		want(t, "attempts under one approval", len(sent), 2)

		call.ID = "denied"
		b.decide(held(call).Escalation, store.Deny, "too much")
		b.sleep(time.Hour)
		if f := held(call); f.Class != failure.UserRejected || f.Waiting || !strings.Contains(f.Reason, "too much") {
			t.Errorf("a denial: %+v", f)
		}
		b.sleep(24 * time.Hour)
		want(t, "once the denial has expired", held(call).Waiting, true)
		b.sleep(25 * time.Hour)
		want(t, "with no answer", held(call).Class, failure.UserRejected)
		b.wantNoFinding()
	})
}

func TestAnAnswerReachesTheToolThatAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("a", "bare", `{"order":1}`)
		next, _ := b.do(call, fails(failure.MissingInformation))
		want(t, "reason", b.run.Finish(ctx, engine.Ending{Failed: true}).StopReason, failure.StopMissingInformation)
		b.decide(stopped(t, next).Escalation, store.Answer, "card 4242")
		b.restart()
		_, sent := b.do(call, gives("paid"))
		want(t, "answer", sent[0].Answer, "card 4242")
		b.wantNoFinding()
	})
}

func TestAStoppedRunMakesNoMoreWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		next, _ := b.do(pay("a", "large", `{"amount":900}`), gives("never"))
		b.decide(stopped(t, next).Escalation, store.Stop, "")
		next, sent := b.do(pay("b", "bare", `{}`), gives("never"))
		want(t, "the next write", []any{len(sent), stopped(t, next).Reason}, []any{0, "operator has stopped the run."})
	})
}

func TestAnAbandonedWriteIsEscalated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		b.do(pay("a", "keyed", `{"order":1}`), gives("paid"))
		b.run.Step(ctx, pay("b", "bare", `{"order":1,"password":"hunter2hunter2"}`)).Begin(ctx)
		b.kill()
		b.restart()
		for range 3 {
			b.sleep(time.Minute)
			if err := b.guard.Sweep(ctx); err != nil {
				t.Fatal(err)
			}
		}
		inbox := b.open()
		want(t, "inbox", []any{len(inbox), inbox[0].Step, len(inbox[0].Brief.Effects), strings.Contains(inbox[0].Brief.Arguments, "hunter2")}, []any{1, "b", 2, false})
	})
}

// flakyStore is a ledger that can be away.
type flakyStore struct {
	store.Store
	away atomic.Bool
}

var errAway = errors.New("the disk is full")

func (s *flakyStore) Claim(ctx context.Context, in *store.Intent, j *store.Journal) (store.Claim, error) {
	if s.away.Load() {
		return store.Claim{}, errAway
	}
	return s.Store.Claim(ctx, in, j)
}

func (s *flakyStore) Settle(ctx context.Context, e *store.Evidence, j *store.Journal) (store.Effect, error) {
	if s.away.Load() {
		return store.Effect{}, errAway
	}
	return s.Store.Settle(ctx, e, j)
}

func TestALedgerThatGoesAwayLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		ledger := &flakyStore{Store: b.store}
		var faults []error
		b.run = engine.New(engine.Options{Contract: b.contract, Store: ledger, OnError: func(err error) { faults = append(faults, err) }}).Run(ctx, b.options)
		step := b.run.Step(ctx, pay("a", "bare", `{"order":1}`))
		step.Begin(ctx)
		ledger.away.Store(true)
		want(t, "the write that was out", []any{step.End(ctx, gives("paid")).Action, len(faults)}, []any{engine.Done, 1})

		next, sent := b.do(pay("b", "bare", `{"order":2}`), gives("never"))
		if f := stopped(t, next); len(sent) > 0 || !errors.Is(f, errAway) || !strings.Contains(f.Error(), "the disk is full") {
			t.Fatalf("a new write: %d sent, %v", len(sent), f)
		}
		next, _ = b.do(pay("c", "status", `{}`), gives("none"))
		want(t, "a read", next.Action, engine.Done)

		b.sleep(5 * time.Minute)
		ledger.away.Store(false)
		b.sleep(2 * time.Second)
		b.restart()
		next, _ = b.do(pay("a", "bare", `{"order":1}`), gives("never"))
		want(t, "the result once it is back", next.Result, "paid")
	})
}

func TestAFallbackIsTheSameActionThoughNobodyDescribedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, "tools: [{match: pay, effect: write}]\nfallback_rules: [{from: pay, to: other}]"), pay("a", "pay", "{}")
		b.do(call, fails(failure.QuotaExhausted), gives("paid"))
		b.restart()
		next, sent := b.do(call, gives("paid again"))
		want(t, "on resume", []any{len(sent), next.Result, len(next.Degraded)}, []any{0, "paid", 1})
	})
}

func TestAWriteThatAnotherStepLostStaysDoneForThisOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, strings.Replace(paying, "identity: {arguments: [order], window: 24h}", "", 1))
		b.do(engine.StepSpec{ID: "a", Tool: "verified", Arguments: `{"order":1}`}, lost)
		repeat := pay("b", "verified", `{"order":1}`)
		_, sent := b.do(repeat, gives(`{"state":"paid"}`))
		want(t, "calls", toolsOf(sent), "status")
		b.run.Finish(ctx, engine.Ending{})
		b.restart()
		_, sent = b.do(repeat, gives("paid again"))
		want(t, "calls on resume", toolsOf(sent), "")
	})
}

func TestStepsWithTheirOwnIDsDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		for _, id := range []string{"a", "b"} {
			want(t, id, b.run.Step(ctx, pay(id, "bare", "{}")).Begin(ctx).Action, engine.Send)
		}
	})
}

func TestACheckThatNobodyMakesGoesBackToTheInbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		next, _ := b.do(pay("a", "bare", "{}"), lost)
		b.decide(stopped(t, next).Escalation, store.VerifyAgain, "")
		for _, open := range []int{0, 1} {
			b.sleep(45 * time.Second)
			if err := b.guard.Sweep(ctx); err != nil {
				t.Fatal(err)
			}
			want(t, "inbox", len(b.open()), open)
		}
	})
}

func TestADenialDoesNotHideAnAttemptThatWasAlreadyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, call := newBench(t, paying), pay("a", "keyed", `{"order":1}`)
		asked, _ := b.do(call, fails(failure.MissingInformation))
		b.sleep(time.Minute)
		b.run.Step(ctx, call).Begin(ctx)
		b.kill()
		b.decide(stopped(t, asked).Escalation, store.Deny, "")
		b.sleep(time.Minute)
		b.restart()
		next, sent := b.do(call, gives("never"))
		want(t, "attempts and effect", []any{len(sent), stopped(t, next).Record.Effect}, []any{0, failure.EffectUnknown})
	})
}

func TestAPersonIsToldWhyAStatusCheckSettledNothing(t *testing.T) {
	for says, check := range map[string]engine.Outcome{
		"status shows neither that it did nor that it did not.":    gives(`{"state":"pending"}`),
		"Its status check, status, failed with permission_denied.": fails(failure.PermissionDenied),
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, paying)
			next, _ := b.do(pay("a", "verified", `{"order":1}`), lost, check)
			reason, summary := stopped(t, next).Reason, b.open()[0].Brief.Summary
			if !strings.HasSuffix(reason, says) || !strings.HasSuffix(summary, says) {
				t.Errorf("the caller is told %q and the inbox %q, want both to end in %q", reason, summary, says)
			}
		})
	}
}
