package sqlstore_test

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// awkward is text that a database might refuse, cut short, or fail to index.
func awkward() string {
	text := "\x01'\"?$1\\\x00\xff\n🙂"
	for len(text) < 6000 {
		text += rand.Text()
	}
	return text
}

var claimCases = map[string]func(*world){
	"a grant saves the whole action": func(w *world) {
		text := awkward()
		action := store.Action{
			Run: text[:1024], Step: text + "1", Parent: text + "0", Scope: store.Scope(text + "2"), Caller: store.Caller(text), Tool: text + "3", Via: text + "4",
			Arguments: text + "5", Exact: text + "6", Fingerprint: text + "7", Identity: text + "8", Window: time.Hour,
			Key: text + "9", Retention: time.Minute, Repeatable: true, Exclusive: true, Cleanup: "\x01plain",
		}
		e := w.claim(&store.Intent{Action: action, Lease: lease}, store.Granted)
		w.equal(e, store.Effect{ID: e.ID, Action: action, State: pending, Fence: e.Fence, Attempts: 1, Created: epoch, Updated: epoch})
		w.equal(must(w.peer.Effect(w.ctx, e.ID)), e)
		w.finds(e, &store.Intent{Action: action, Lease: lease}, store.Busy)
		w.equal(must(w.Run(w.ctx, action.Run)).Status, store.Running)
	},
	"bad requests change nothing": func(w *world) {
		cancelled, cancel := context.WithCancel(w.ctx)
		cancel()
		w.is(errorOf(w.Claim(cancelled, write("r", "s", "a"), nil)), context.Canceled)
		w.is(errorOf(w.Claim(w.ctx, write("r", "s", "a", continuing(store.Effect{ID: "none"})), nil)), store.ErrNotFound)
		w.is(errorOf(w.Effect(w.ctx, "none")), store.ErrNotFound)
		w.is(errorOf(w.Settle(w.ctx, evidence(store.FromCheck, store.Effect{ID: "none"}, occurred), nil)), store.ErrNotFound)
		w.is(w.Renew(w.ctx, "none", 1, lease), store.ErrNotFound)
		long := strings.Repeat("r", 1025)
		for want, err := range map[string]error{
			"needs a lease": errorOf(w.Claim(w.ctx, &store.Intent{}, nil)),
			"1024 bytes":    errorOf(w.Claim(w.ctx, write(long, "s", "a"), nil)),
			"has 1025":      w.Record(w.ctx, &store.Journal{Run: store.Run{ID: long}}),
			"cannot show":   errorOf(w.Settle(w.ctx, evidence(store.FromCheck, store.Effect{}, pending), nil)),
			"cannot come":   errorOf(w.Settle(w.ctx, evidence("rumour", store.Effect{}, occurred), nil)),
			"negative age":  errorOf(w.Prune(w.ctx, -1)),
			"name of the":   w.StopRun(w.ctx, "r", ""),
		} {
			w.says(err, want)
		}
		lists(w, must(w.Runs(w.ctx, 0)))
	},
	"a step finds its own effect": func(w *world) {
		first := w.fresh(write("r", "s", "a"))
		w.finds(first, write("r", "s", "a"), store.Busy)
		w.finds(first, write("r", "s", "b"), store.Busy)
		w.report(first, occurred, occurred)
		w.deliver(first)
		w.equal(w.finds(first, write("r", "s", "a"), store.Finished).Result, "result by attempt")
		w.finds(first, write("r", "s", "a", reworded, resend, keyed, repeatable), store.Finished)
		w.fresh(write("r", "another", "a"))
		w.fresh(write("another", "s", "a"))
	},
	"a named effect comes first": func(w *world) {
		named, own := w.sent(write("r", "", "a"), occurred), w.sent(write("r", "s", "b"), unknown)
		w.deliver(named)
		w.finds(named, write("r", "s", "a", continuing(named)), store.Finished)
		lists(w, must(w.Effects(w.ctx, "r")), named, own)
	},
	"other arguments conflict unless nothing happened": func(w *world) {
		for _, state := range []failure.Effect{occurred, unknown, partial} {
			run := string(state)
			e := w.sent(write(run, "s", run, identity(run, 0), keyed), state)
			w.finds(e, write(run, "s", "b", resend, keyed), store.Conflict)
			w.finds(e, write(run, "s", run, otherTool), store.Conflict)
			w.finds(e, write("other", "s", "b", identity(run, 0)), store.Conflict)
		}
		refused := w.sent(write("r", "s", "a"), notOccurred)
		repaired := w.finds(refused, write("r", "s", "b"), store.Granted)
		w.equal([]any{repaired.Arguments, repaired.Attempts, repaired.Note}, []any{"b", 2, ""})
	},
	"the key is kept while the call is unchanged": func(w *world) {
		e := w.sent(write("r", "s", "a"), notOccurred)
		w.wait(time.Second)
		again := w.finds(e, write("r", "s", "a", newKey), store.Granted)
		w.equal([]any{again.Key, again.KeyAge}, []any{e.Key, time.Second})
		for i, change := range []option{fallback, reworded} {
			e := w.sent(write("r", string(rune('t'+i)), "b"+string(rune('0'+i))), notOccurred)
			w.wait(time.Second)
			again := w.finds(e, write("r", e.Step, e.Arguments, newKey, change), store.Granted)
			w.equal([]any{again.Key, again.KeyAge}, []any{"another key", time.Duration(0)})
		}
	},
	"an identity spans runs for its window": func(w *world) {
		order := identity("order", time.Hour)
		first := w.fresh(write("r1", "s", "a", order))
		w.finds(first, write("r2", "s", "a", order), store.Busy)
		w.wait(2 * time.Hour)
		w.finds(first, write("r2", "s", "a", order), store.Unsettled)
		w.report(first, occurred, occurred)
		w.deliver(first)
		w.wait(time.Hour - 1)
		w.finds(first, write("r2", "s", "a", order), store.Finished)
		w.fresh(write("r3", "s", "a", order, otherTool))
		w.wait(1)
		w.finds(first, write("r4", "s", "a", identity("order", 2*time.Hour)), store.Finished)
		second := w.fresh(write("r5", "s", "b", order))
		w.finds(second, write("r6", "s", "b", order), store.Busy)
		w.finds(first, write("r2", "s", "a", order), store.Finished)
		lists(w, must(w.Effects(w.ctx, "r2")), first)
		lists(w, must(w.Effects(w.ctx, "r6")))
	},
	"an identity without a window is for ever": func(w *world) {
		e := w.sent(write("r1", "s", "a", identity("order", 0)), occurred)
		w.wait(100_000 * time.Hour)
		w.finds(e, write("r2", "s", "a", identity("order", 0)), store.Finished)
	},
	"an identity that did not occur is taken over": func(w *world) {
		order := identity("order", 0)
		e := w.sent(write("r1", "s", "a", order), notOccurred)
		taken := w.finds(e, write("r2", "s", "a", order), store.Granted)
		w.equal([]any{taken.Run, taken.Key}, []any{"r2", e.Key})
		w.finds(e, write("r1", "s", "a", order), store.Busy)
		w.report(taken, occurred, occurred)
		w.finds(e, write("r1", "s", "a", order), store.Finished)
	},
	"a repaired step cannot take an identity that is held": func(w *world) {
		mine := w.sent(write("r1", "s", "typo", identity("typo", 0)), notOccurred)
		theirs := w.fresh(write("r2", "s", "a", identity("order", 0)))
		w.finds(theirs, write("r1", "s", "a", identity("order", 0)), store.Busy)
		w.finds(theirs, write("r1", "s", "a", identity("order", 0), continuing(mine)), store.Busy)
		w.report(theirs, occurred, occurred)
		w.finds(theirs, write("r1", "s", "a", identity("order", 0)), store.Finished)
		lists(w, must(w.Effects(w.ctx, "r1")), mine, theirs)
	},
	"an effect never changes its identity": func(w *world) {
		attempt := w.fresh(write("r1", "s", "a", identity("a", 0)))
		w.report(attempt, notOccurred, notOccurred)
		second := w.fresh(write("r1", "s", "b", identity("b", 0), continuing(attempt)))
		w.report(attempt, occurred, occurred)
		w.finds(attempt, write("r2", "s", "a", identity("a", 0)), store.Finished)
		w.finds(second, write("r1", "s", "b", identity("b", 0)), store.Busy)
	},
	"an equal call is a repeat until it is delivered": func(w *world) {
		first := w.fresh(write("r1", "", "a", shared))
		w.finds(first, write("r2", "", "a", shared), store.Busy)
		w.report(first, unknown, unknown)
		w.finds(first, write("r2", "s", "a", shared, reworded), store.Unsettled)
		w.fresh(write("r2", "", "b", shared))
		w.fresh(write("r2", "", "a", shared, otherTool))
		w.report(first, occurred, occurred)
		w.finds(first, write("r3", "", "a", shared), store.Finished)
		lists(w, must(w.Effects(w.ctx, "r3")), first)

		c := must(w.Claim(w.ctx, write("r3", "", "a", shared), &store.Journal{Delivered: []string{first.ID}}))
		w.equal([]any{c.Verdict, c.Effect.Attempts}, []any{store.Granted, 1})
		w.equal(w.state(first, occurred).Delivered, true)
	},
	"a call without a step continues the latest refusal": func(w *world) {
		e := w.sent(write("r", "", "a"), notOccurred)
		w.fresh(write("another", "", "a"))
		w.deliver(w.sent(write("r", "s", "a"), occurred))
		w.deliver(w.report(w.finds(e, write("r", "", "a"), store.Granted), occurred, occurred))
		w.fresh(write("r", "", "a"))
	},
	"a retry waits for an equal call that is in doubt": func(w *world) {
		w.sent(write("r", "s1", "a"), notOccurred)
		doubted := w.sent(write("r", "s2", "a"), unknown)
		w.finds(doubted, write("r", "s1", "a"), store.Unsettled)
	},
	"steps that a program named are other actions, unless one is in doubt": func(w *world) {
		first := w.sent(write("r", "s1", "a", distinct, shared), occurred)
		w.finds(first, write("other", "s2", "a", distinct, shared), store.Finished)
		second := w.fresh(write("r", "s2", "a", distinct, shared))
		w.finds(second, write("r", "s3", "a", shared), store.Busy)
		w.sent(write("r", "s3", "a", distinct, shared), occurred)
		w.wait(lease)
		w.finds(second, write("r", "s4", "a", distinct, shared), store.Unsettled)
	},
	"a repeatable call is no repeat": func(w *world) {
		w.sent(write("r", "", "a", repeatable), unknown)
		w.sent(write("r", "", "a", repeatable), occurred)
		w.fresh(write("r", "", "a", repeatable))
		w.fresh(write("r", "", "a", repeatable))
	},
	"an exclusive tool is held while an effect is in doubt": func(w *world) {
		w.sent(write("r", "retrying", "c", exclusive), notOccurred)
		first := w.fresh(write("r", "", "a", exclusive, keyed))
		w.sent(write("r", "", "while pending", exclusive), occurred)
		w.wait(lease)
		w.finds(first, write("r", "", "b", exclusive, keyed, resend), store.Unsettled)
		w.finds(first, write("r", "retrying", "c", exclusive), store.Unsettled)
		w.fresh(write("elsewhere", "", "b", exclusive))
		w.fresh(write("r", "", "b", exclusive, otherTool))
		w.report(first, occurred, occurred)
		w.fresh(write("r", "", "b", exclusive))
	},
	"only a safe resend is granted": func(w *world) {
		bare := w.sent(write("bare", "s", "a"), unknown)
		w.finds(bare, write("bare", "s", "a", resend), store.Unsettled)
		w.finds(bare, write("bare", "s", "a", resend, keyed), store.Unsettled)
		w.finds(bare, write("bare", "s", "a", resend, repeatable), store.Unsettled)

		harmless := w.sent(write("harmless", "s", "b", repeatable), partial)
		w.finds(harmless, write("harmless", "s", "b", repeatable), store.Unsettled)
		w.finds(harmless, write("harmless", "s", "b", repeatable, resend, fallback), store.Granted)

		e := w.sent(write("r", "s", "c", keyed), unknown)
		w.finds(e, write("r", "s", "c", keyed), store.Unsettled)
		w.finds(e, write("r", "s", "c", resend), store.Unsettled)
		w.finds(e, write("r", "s", "c", keyed, resend, fallback), store.Unsettled)
		w.finds(e, write("r", "s", "c", keyed, resend, reworded), store.Unsettled)
		w.wait(time.Hour - 1)
		again := w.finds(e, write("r", "s", "c", keyed, resend, newKey), store.Granted)
		w.equal(again.Key, e.Key)
		w.report(again, unknown, unknown)
		w.wait(1)
		w.finds(e, write("r", "s", "c", keyed, resend), store.Unsettled)
	},
	"a peek saves no intent and spends no approval": func(w *world) {
		w.equal(w.claim(write("r", "s", "a", peek, needing("pay")), store.Free), store.Effect{})
		approval := w.decide(w.ask(store.KindApproval, "r", "pay"), store.Approve)
		w.claim(write("r", "s", "a", peek, needing("pay")), store.Free)
		w.stands(approval, store.Decided, false)
		e := w.fresh(write("r", "s", "a", identity("order", 0)))
		w.finds(e, write("r", "s", "a", peek), store.Busy)
		w.report(e, occurred, occurred)
		w.finds(e, write("r2", "s", "a", peek, identity("order", 0)), store.Finished)
		lists(w, must(w.Effects(w.ctx, "r2")), e)
	},
	"an approval is spent on one effect": func(w *world) {
		pay := needing("pay")
		w.claim(write("r", "s", "a", pay), store.Unapproved)
		approval := w.ask(store.KindApproval, "r", "pay")
		w.claim(write("r", "s", "a", pay), store.Unapproved)
		lists(w, must(w.Effects(w.ctx, "r")))
		w.decide(approval, store.Approve)
		e := w.sent(write("r", "s", "a", pay), notOccurred)
		w.stands(approval, store.Decided, true)
		w.claim(write("r2", "s", "a", pay), store.Unapproved)

		w.wait(2 * time.Hour)
		w.report(w.finds(e, write("r", "s", "a", pay, fallback), store.Granted), notOccurred, notOccurred)
		w.finds(e, write("r", "s", "a", pay, reworded), store.Unapproved)
		w.report(w.finds(e, write("r", "s", "a", pay), store.Granted), notOccurred, notOccurred)
		w.report(w.finds(e, write("r", "s", "cheap"), store.Granted), notOccurred, notOccurred)
		w.finds(e, write("r", "s", "cheap", pay), store.Unapproved)
	},
	"a refused intent spends no approval": func(w *world) {
		w.sent(write("r", "s", "a"), unknown)
		approval := w.decide(w.ask(store.KindApproval, "r", "pay"), store.Approve)
		w.claim(write("r", "s", "a", needing("pay")), store.Unsettled)
		w.stands(approval, store.Decided, false)
	},
	"a denied, lapsed or expired request is no approval": func(w *world) {
		w.decide(w.ask(store.KindApproval, "r", "denied"), store.Deny)
		w.claim(write("r", "s", "a", needing("denied")), store.Unapproved)
		w.decide(w.ask(store.KindApproval, "r", "lapsed"), store.Approve)
		w.ask(store.KindApproval, "r", "expired")
		w.wait(time.Hour)
		for _, topic := range []string{"denied", "lapsed", "expired"} {
			w.claim(write("r", "s", "a", needing(topic)), store.Unapproved)
		}
	},
}

// says expects an error with the given words.
func (w *world) says(err error, words string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		w.t.Fatalf("got error %v, want one that says %q", err, words)
	}
}
