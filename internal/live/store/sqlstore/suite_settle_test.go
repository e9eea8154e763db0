package sqlstore_test

import (
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

var settleCases = map[string]func(*world){
	"evidence gives the state, and a result only if it occurred": func(w *world) {
		attempt := w.fresh(write("r", "s", "a"))
		w.wait(time.Second)
		e := w.report(attempt, unknown, unknown)
		w.equal([]any{e.Result, e.Note, e.Adrift, e.Updated, e.Fence > attempt.Fence}, []any{"", "note", false, w.now(), true})
		w.wait(time.Second)
		e = w.state(e, unknown)
		w.equal([]any{e.Quiet, e.KeyAge}, []any{time.Second, 2 * time.Second})
		text := awkward()
		done := must(w.Settle(w.ctx, &store.Evidence{Effect: e.ID, Fence: e.Fence, Source: store.FromCheck, Shows: occurred, Result: text, Note: text}, nil))
		w.equal([]any{done.Result, done.Note, done.SettledBy, done.Delivered, done.Fence > e.Fence}, []any{text, text, store.FromCheck, false, true})
		w.equal(w.state(e, occurred), done)
	},
	"delivery may ride with the evidence": func(w *world) {
		e := w.fresh(write("r", "s", "a"))
		w.equal(must(w.Settle(w.ctx, evidence(store.FromAttempt, e, occurred), &store.Journal{Delivered: []string{e.ID, "none"}})).Delivered, true)
		lost := w.sent(write("r", "s2", "b"), unknown)
		w.deliver(lost)
		w.ok(w.check(lost, occurred))
		w.equal(w.state(lost, occurred).Delivered, false)
	},
	"a refusal after a timeout settles nothing": func(w *world) {
		first := w.fresh(write("r", "s", "a", keyed))
		w.report(first, unknown, unknown)
		second := w.claim(write("r", "s", "a", keyed, resend), store.Granted)
		w.report(second, notOccurred, unknown)
		w.report(first, notOccurred, notOccurred)
	},
	"a partial effect stays partial": func(w *world) {
		first := w.fresh(write("r", "s", "a", keyed))
		w.report(first, partial, partial)
		w.report(first, notOccurred, partial)
		w.report(w.claim(write("r", "s", "a", keyed, resend), store.Granted), unknown, partial)
	},
	"evidence may come twice": func(w *world) {
		first := w.fresh(write("r", "s", "a"))
		refused := w.report(first, notOccurred, notOccurred)
		w.equal(w.report(first, notOccurred, notOccurred), refused)
		w.equal(w.report(first, unknown, notOccurred), refused)
		second := w.claim(write("r", "s", "a"), store.Granted)
		w.equal(w.report(first, notOccurred, pending), second)
		done := w.report(second, occurred, occurred)
		w.equal(w.report(second, occurred, occurred), done)
		w.equal(w.report(second, unknown, occurred), done)
		w.is(errorOf(w.Settle(w.ctx, evidence(store.FromAttempt, store.Effect{ID: first.ID, Fence: 99}, notOccurred), nil)), store.ErrStale)
		lists(w, w.inbox())
	},
	"a lease that runs out leaves the attempt adrift": func(w *world) {
		attempt := w.fresh(write("r", "s", "a"))
		w.wait(lease - 1)
		w.ok(w.Renew(w.ctx, attempt.ID, attempt.Fence, lease))
		w.ok(w.Renew(w.ctx, attempt.ID, attempt.Fence, 1))
		w.is(w.Renew(w.ctx, attempt.ID, attempt.Fence+1, lease), store.ErrStale)
		w.wait(lease - 1)
		w.equal(w.state(attempt, pending).Fence, attempt.Fence)
		w.wait(1 + time.Second)
		read := w.state(attempt, unknown)
		w.equal([]any{read.Adrift, read.Quiet, read.Fence > attempt.Fence}, []any{true, time.Second, true})
		w.is(w.Renew(w.ctx, attempt.ID, attempt.Fence, lease), store.ErrStale)
		w.equal(w.claim(write("r", "s", "a"), store.Unsettled), read)
		w.is(w.check(read, notOccurred), store.ErrStale)

		reported := w.report(attempt, unknown, unknown)
		w.equal([]any{reported.Adrift, reported.Quiet}, []any{false, time.Duration(0)})
		w.is(w.check(read, notOccurred), store.ErrStale)
		w.ok(w.check(reported, notOccurred))
		w.claim(write("r", "s", "a"), store.Granted)
	},
	"an attempt stays adrift through a resend": func(w *world) {
		first := w.fresh(write("r", "s", "a", keyed, remote))
		w.wait(lease)
		second := w.claim(write("r", "s", "a", keyed, resend), store.Granted)
		w.is(w.Renew(w.ctx, first.ID, first.Fence, lease), store.ErrStale)
		e := w.report(second, notOccurred, unknown)
		w.equal(e.Adrift, true)
		w.is(w.check(e, notOccurred), store.ErrStale)
		w.ok(w.check(e, occurred))
		w.equal(w.state(e, occurred).Adrift, false)
	},
	"a late report does not end a later attempt": func(w *world) {
		first := w.fresh(write("r", "s", "a", keyed))
		w.wait(lease)
		second := w.claim(write("r", "s", "a", keyed, resend), store.Granted)
		w.report(first, notOccurred, pending)
		w.ok(w.Renew(w.ctx, second.ID, second.Fence, lease))
		w.report(second, notOccurred, notOccurred)
	},
	"a check is fenced": func(w *world) {
		attempt := w.fresh(write("r", "s", "a", keyed))
		w.is(w.check(attempt, notOccurred), store.ErrStale)
		read := w.report(attempt, unknown, unknown)
		now := w.report(w.claim(write("r", "s", "a", keyed, resend), store.Granted), unknown, unknown)
		w.is(w.check(read, notOccurred), store.ErrStale)
		w.is(w.check(read, occurred), store.ErrStale)
		w.ok(w.check(now, unknown))
		w.equal(w.state(now, unknown), now)
		w.ok(w.check(now, partial))
		w.ok(w.check(w.state(now, partial), occurred))
		w.is(w.check(w.state(now, occurred), notOccurred), store.ErrStale)
		w.state(now, occurred)
	},
	"a check clears every earlier attempt": func(w *world) {
		w.ok(w.check(w.sent(write("r", "s", "a"), unknown), notOccurred))
		w.report(w.claim(write("r", "s", "a"), store.Granted), notOccurred, notOccurred)
	},
	"a late success holds, and brings the real result": func(w *world) {
		attempt := w.fresh(write("r", "s", "a"))
		w.ok(w.check(w.report(attempt, unknown, unknown), occurred))
		w.equal(w.report(attempt, occurred, occurred).Result, "result by attempt")

		first := w.fresh(write("r", "s2", "b", keyed))
		w.wait(lease)
		second := w.claim(write("r", "s2", "b", keyed, resend), store.Granted)
		w.report(first, occurred, occurred)
		w.report(second, notOccurred, occurred)
		lists(w, w.inbox())
	},
	"a late success contradicts a check, once": func(w *world) {
		first := w.fresh(write("r", "s", "a"))
		w.ok(w.check(w.report(first, unknown, unknown), notOccurred))
		second := w.claim(write("r", "s", "a"), store.Granted)
		w.report(second, occurred, occurred)
		lists(w, w.inbox())
		w.report(first, occurred, occurred)
		contradiction := must(w.Current(w.ctx, "against "+first.ID))
		w.equal([]any{contradiction.Kind, contradiction.Effect, contradiction.State}, []any{store.KindContradiction, first.ID, store.Open})
		w.decide(contradiction, store.Dismiss)
		w.report(first, occurred, occurred)
		lists(w, w.inbox())
	},
	"a contradiction is never dropped for want of words": func(w *world) {
		first := w.fresh(write("r", "s", "a"))
		for attempt, n := first, 0; n < 20; n++ {
			w.report(attempt, notOccurred, notOccurred)
			attempt = w.claim(write("r", "s", "a"), store.Granted)
		}
		late := &store.Evidence{Effect: first.ID, Fence: first.Fence, Source: store.FromAttempt, Shows: occurred}
		w.equal(must(w.Settle(w.ctx, late, nil)).State, occurred)
		w.equal(len(w.inbox()), 1)
		w.equal([]any{w.inbox()[0].Run, w.inbox()[0].Brief.Summary != ""}, []any{"r", true})
	},
	"a late refusal contradicts a person": func(w *world) {
		only := w.fresh(write("r", "s", "a"))
		w.wait(lease)
		w.decide(w.escalate(only), store.Done)
		w.report(only, notOccurred, occurred)
		w.ok(errorOf(w.Current(w.ctx, "against "+only.ID)))

		first := w.fresh(write("r", "s2", "b", keyed))
		w.report(first, unknown, unknown)
		w.report(w.claim(write("r", "s2", "b", keyed, resend), store.Granted), unknown, unknown)
		w.decide(w.escalate(first), store.Done)
		w.report(first, notOccurred, occurred)
		w.is(errorOf(w.Current(w.ctx, "against "+first.ID)), store.ErrNotFound)
	},
	"an attempt sent after a person cleared it is in doubt again": func(w *world) {
		attempt := w.fresh(write("r", "s", "a"))
		w.wait(lease)
		w.decide(w.escalate(attempt), store.NotDone)
		w.equal(w.state(attempt, notOccurred).Adrift, false)
		w.report(attempt, unknown, unknown)
		lists(w, must(w.Orphans(w.ctx, 0)), attempt)
	},
	"settling closes what was asked about the effect": func(w *world) {
		e, other := w.sent(write("r", "s", "a"), unknown), w.sent(write("r", "s2", "b"), unknown)
		asked, unrelated := w.escalate(e), w.escalate(other)
		w.ok(w.check(e, partial))
		w.stands(asked, store.Open, false)
		w.ok(w.check(w.state(e, partial), occurred))
		w.stands(asked, store.Moot, true)
		w.is(errorOf(w.Escalate(w.ctx, doubt(e), nil)), store.ErrStale)

		w.decide(w.stands(unrelated, store.Open, false), store.VerifyAgain)
		w.ok(w.check(other, notOccurred))
		w.stands(unrelated, store.Decided, true)
	},
	"orphans are quiet doubts that nobody has been asked about": func(w *world) {
		abandoned := w.fresh(write("r", "abandoned", "a"))
		doubted, half := w.sent(write("r", "doubted", "b"), unknown), w.sent(write("r", "half", "c"), partial)
		w.sent(write("r", "harmless", "d", repeatable), unknown)
		w.sent(write("r", "done", "e"), occurred)
		w.sent(write("r", "refused", "f"), notOccurred)
		lists(w, must(w.Orphans(w.ctx, 1)))
		w.wait(lease)
		lists(w, must(w.Orphans(w.ctx, lease)), doubted, half)
		request := doubt(half)
		request.Lifetime = time.Hour
		w.ok(errorOf(w.Escalate(w.ctx, request, nil)))
		w.wait(lease)
		lists(w, must(w.Orphans(w.ctx, lease)), abandoned, doubted)
		w.wait(time.Hour)
		lists(w, must(w.Orphans(w.ctx, lease)), abandoned, doubted, half)
	},
}
