package sqlstore_test

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

var escalationCases = map[string]func(*world){
	"an escalation is saved whole": func(w *world) {
		e, text := w.sent(write("r", "s", "a"), unknown), awkward()
		request := store.Escalation{
			Topic: text, Kind: store.KindUnknownEffect, Run: "r", Step: text, Tool: "refund", Effect: e.ID, Class: "timeout",
			Routes: []string{"ops", "billing"}, Lifetime: time.Hour, FailedAt: epoch.Add(-time.Second),
			Brief: store.Brief{
				Summary: "<b>\x00", Arguments: `{"a":1}`, Message: "m", Record: failure.Record{Effect: unknown}, Tried: []string{"twice"},
				Effects: []store.EffectSummary{{Step: "s", Tool: "t", Effect: occurred, Cleanup: "c"}}, Needs: "n", Check: "c", Silence: "s",
			},
		}
		got, want := must(w.Escalate(w.ctx, &request, nil)), request
		want.ID, want.State, want.Created, want.Deadline = got.ID, store.Open, epoch, epoch.Add(time.Hour)
		w.equal(got, want)
		got.Routes[0] = "changed by the caller"
		w.equal(must(w.peer.Escalation(w.ctx, got.ID)), want)
		w.equal(must(w.Current(w.ctx, text)), want)
	},
	"what is missing is not found": func(w *world) {
		w.is(errorOf(w.Escalation(w.ctx, "none")), store.ErrNotFound)
		w.is(errorOf(w.Current(w.ctx, "none")), store.ErrNotFound)
		w.is(errorOf(w.Decide(w.ctx, "none", by(store.Stop))), store.ErrNotFound)
		w.is(w.See(w.ctx, "none"), store.ErrNotFound)
		w.is(errorOf(w.Escalate(w.ctx, doubt(store.Effect{ID: "none"}), nil)), store.ErrNotFound)
		w.is(errorOf(w.Run(w.ctx, "none")), store.ErrNotFound)
		w.equal(must(w.Events(w.ctx, "none")), []string(nil))
	},
	"repeats join the first until it is closed": func(w *world) {
		first := w.ask(store.KindQuestion, "r", "card")
		w.equal(w.ask(store.KindQuestion, "other", "card"), first)
		w.wait(time.Second)
		answer := store.Decision{Choice: store.Answer, By: "operator", Text: awkward()}
		answered := must(w.Decide(w.ctx, first.ID, answer))
		w.equal([]any{answered.State, answered.Decision, answered.DecidedAt}, []any{store.Decided, answer, w.now()})
		w.wait(2 * time.Hour)
		w.equal(w.ask(store.KindQuestion, "r", "card"), answered)
		w.ok(w.Record(w.ctx, &store.Journal{Closed: []string{first.ID, "none"}}))
		w.stands(first, store.Decided, true)
		second := w.ask(store.KindQuestion, "r", "card")
		third := must(w.Escalate(w.ctx, &store.Escalation{Topic: "card"}, &store.Journal{Closed: []string{second.ID}}))
		w.stands(second, store.Moot, true)
		w.is(errorOf(w.Decide(w.ctx, second.ID, by(store.Deny))), store.ErrDecided)
		lists(w, w.inbox(), third)
	},
	"requests without a topic do not join": func(w *world) {
		first, second := w.ask(store.KindNotice, "r", ""), w.ask(store.KindNotice, "r", "")
		lists(w, w.inbox(), second, first)
	},
	"an unanswered request expires": func(w *world) {
		e := w.ask(store.KindApproval, "r", "pay")
		endless := must(w.Escalate(w.ctx, &store.Escalation{Topic: "endless"}, nil))
		w.wait(time.Hour - 1)
		w.stands(e, store.Open, false)
		w.wait(1)
		w.equal(must(w.Current(w.ctx, "pay")), w.stands(e, store.Expired, false))
		late, err := w.Decide(w.ctx, e.ID, by(store.Approve))
		w.is(err, store.ErrDecided)
		w.equal(late.State, store.Expired)
		w.ok(w.Record(w.ctx, &store.Journal{Closed: []string{e.ID}}))
		w.stands(e, store.Expired, true)
		lists(w, w.inbox(), endless)
	},
	"an approval or a denial lasts for a lifetime from the decision": func(w *world) {
		for _, choice := range []store.Choice{store.Approve, store.Deny} {
			e := w.ask(store.KindApproval, "r", string(choice))
			w.wait(time.Minute)
			decided := w.decide(e, choice)
			w.wait(time.Hour - 1)
			w.equal(w.ask(store.KindApproval, "r", e.Topic), decided)
			w.wait(1)
			w.stands(e, store.Decided, true)
			w.is(errorOf(w.Current(w.ctx, e.Topic)), store.ErrNotFound)
			w.stands(w.ask(store.KindApproval, "r", e.Topic), store.Open, false)
		}
	},
	"each kind offers its own choices, once": func(w *world) {
		closing := []store.Choice{store.Done, store.NotDone, store.Dismiss}
		all := append(closing, store.Approve, store.Deny, store.Answer, store.VerifyAgain, store.Retry, store.Stop, "shrug")
		for _, kind := range []store.Kind{store.KindApproval, store.KindQuestion, store.KindUnknownEffect, store.KindFailure, store.KindNotice, store.KindContradiction} {
			e := w.ask(kind, "", "")
			w.says(errorOf(w.Decide(w.ctx, e.ID, store.Decision{Choice: store.Stop})), "name of the person")
			for _, choice := range all {
				if !slices.Contains(kind.Choices(), choice) {
					w.is(errorOf(w.Decide(w.ctx, e.ID, by(choice))), store.ErrNotOffered)
					continue
				}
				decided := w.decide(e, choice)
				w.stands(e, store.Decided, slices.Contains(closing, choice))
				second, err := w.peer.Decide(w.ctx, e.ID, store.Decision{Choice: store.Stop, By: "too late"})
				w.is(err, store.ErrDecided)
				w.equal(second, decided)
				e = w.ask(kind, "", "")
			}
		}
	},
	"a person settles an effect": func(w *world) {
		for text, result := range map[string]string{"12345": "", "true": "", "I looked": `{"id":7}`, "reference": "12345"} {
			e := w.sent(write("r", text, text), unknown)
			asked := w.escalate(e)
			for cause, d := range map[string]store.Decision{
				"not JSON": {Choice: store.Done, Result: "re_81"}, "as the result": {Choice: store.Done, Text: `{"id":7}`}, "marked as done": {Choice: store.NotDone, Result: "7"},
				"plain words": {Choice: store.Done, Text: `"by hand"`},
			} {
				d.By = "operator"
				w.says(errorOf(w.Decide(w.ctx, asked.ID, d)), cause)
			}
			w.ok(errorOf(w.Decide(w.ctx, asked.ID, store.Decision{Choice: store.Done, By: "operator", Text: text, Result: result})))
			w.equal(w.stands(asked, store.Decided, true).Decision, store.Decision{Choice: store.Done, By: "operator", Text: text})
			e = w.finds(e, write("r", text, text), store.Finished)
			w.equal([]any{e.SettledBy, e.Result, e.Note}, []any{store.FromPerson, result, "operator: " + text})
		}
		e := w.sent(write("r", "s", "a", keyed), partial)
		asked := w.escalate(e)
		second := w.claim(write("r", "s", "a", keyed, resend), store.Granted)
		w.is(errorOf(w.Decide(w.ctx, asked.ID, by(store.NotDone))), store.ErrStale)
		w.is(errorOf(w.Escalate(w.ctx, doubt(e), nil)), store.ErrStale)
		w.report(second, unknown, partial)
		w.decide(asked, store.NotDone)
		w.stands(asked, store.Decided, true)
		w.finds(e, write("r", "s", "a"), store.Granted)
	},
	"a stopped run makes no more writes": func(w *world) {
		done, out := w.sent(write("r", "done", "a"), occurred), w.fresh(write("r", "out", "b"))
		approval, question := w.ask(store.KindApproval, "r", "pay"), w.ask(store.KindQuestion, "r", "card")
		notice, elsewhere := w.ask(store.KindNotice, "r", "slow"), w.ask(store.KindApproval, "other", "other")
		w.ok(w.StopRun(w.ctx, "r", "first"))
		w.ok(w.StopRun(w.ctx, "r", "second"))
		w.ok(w.Record(w.ctx, &store.Journal{Run: store.Run{ID: "r", StoppedBy: "journal"}}))
		w.equal(must(w.Run(w.ctx, "r")).StoppedBy, "first")
		for _, e := range []store.Escalation{approval, question} {
			w.equal(w.stands(e, store.Decided, false).Decision, store.Decision{Choice: store.Stop, By: "first"})
		}
		lists(w, w.inbox(), elsewhere, notice)
		w.claim(write("r", "new", "c"), store.Stopped)
		w.finds(done, write("r", "done", "a"), store.Finished)
		w.report(out, notOccurred, notOccurred)
		w.finds(out, write("r", "out", "b"), store.Stopped)

		w.ok(w.Record(w.ctx, &store.Journal{Run: store.Run{ID: "other", StoppedBy: "journal"}}))
		w.fresh(write("other", "s", "a"))
		w.decide(w.ask(store.KindFailure, "other", "failed"), store.Stop)
		w.stands(elsewhere, store.Decided, false)
		w.claim(write("other", "s2", "b"), store.Stopped)
		w.ok(w.StopRun(w.ctx, "unheard of", "operator"))
		w.claim(write("unheard of", "s", "a"), store.Stopped)
	},
	"only the first look is recorded": func(w *world) {
		e := w.ask(store.KindFailure, "r", "failed")
		for range 2 {
			w.wait(time.Second)
			w.ok(w.See(w.ctx, e.ID))
		}
		w.equal(w.stands(e, store.Open, false).Seen, epoch.Add(time.Second))
	},
	"escalations are filtered, newest first": func(w *world) {
		a, b := w.ask(store.KindFailure, "r1", "a"), w.ask(store.KindFailure, "r2", "b")
		w.wait(time.Second)
		c, d := w.ask(store.KindFailure, "r1", "c"), w.ask(store.KindFailure, "r1", "d")
		w.decide(d, store.Retry)
		for filter, want := range map[store.Filter][]store.Escalation{
			{}: {d, c, b, a}, {Run: "r1"}: {d, c, a}, {OnlyOpen: true}: {c, b, a}, {Limit: 1}: {d},
			{Run: "r1", OnlyOpen: true, Limit: 1}: {c}, {Run: "none"}: nil,
		} {
			lists(w, must(w.Escalations(w.ctx, filter)), want...)
		}
	},
}
