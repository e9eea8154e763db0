package sqlstore_test

import (
	"math"
	"strconv"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

const day = 24 * time.Hour

var runCases = map[string]func(*world){
	"a journal updates its run and adds to its events": func(w *world) {
		text := awkward()
		w.ok(w.Record(w.ctx, nil))
		w.ok(w.Record(w.ctx, &store.Journal{Run: store.Run{ID: "r", Task: text, Progress: "retrying 1 / 3", Spent: store.Spent{Cost: 0.25}}, Events: []string{"1", "", "3"}}))
		want := store.Run{ID: "r", Task: text, Status: store.Running, Progress: "retrying 1 / 3", Spent: store.Spent{Cost: 0.25}, Events: 3, Created: epoch, Updated: epoch}
		w.equal(must(w.Run(w.ctx, "r")), want)
		w.wait(time.Second)
		w.ok(w.peer.Record(w.ctx, &store.Journal{Run: store.Run{ID: "r", Status: failure.StatusFailed, Spent: store.Spent{Cost: math.NaN()}}, Events: []string{text, "5"}}))
		want.Status, want.Progress, want.Updated = failure.StatusFailed, "", w.now()
		want.Events = 5
		w.equal(must(w.Run(w.ctx, "r")), want)
		w.equal(must(w.Events(w.ctx, "r")), []string{"1", "", "3", text, "5"})
	},
	"a journal is saved whatever the verdict": func(w *world) {
		journal := func(event string) *store.Journal {
			return &store.Journal{Run: store.Run{ID: "r"}, Events: []string{event}}
		}
		e := must(w.Claim(w.ctx, write("r", "s", "a"), journal("granted"))).Effect
		w.equal(must(w.Claim(w.ctx, write("r", "s", "a"), journal("busy"))).Verdict, store.Busy)
		w.is(errorOf(w.Settle(w.ctx, evidence(store.FromCheck, e, notOccurred), journal("stale"))), store.ErrStale)
		w.is(errorOf(w.Escalate(w.ctx, doubt(e), journal("not opened"))), store.ErrStale)
		w.ok(w.Keep(w.ctx, &store.Kept{Run: "r", Step: "read"}, journal("kept")))
		w.equal(must(w.Events(w.ctx, "r")), []string{"granted", "busy", "stale", "not opened", "kept"})
	},
	"runs are listed by their latest activity": func(w *world) {
		for _, run := range []string{"a", "b", "c", "a"} {
			w.finish(run, store.Running)
		}
		w.wait(time.Second)
		w.fresh(write("b", "s", "a"))
		lists(w, must(w.Runs(w.ctx, 0)), store.Run{ID: "b"}, store.Run{ID: "a"}, store.Run{ID: "c"})
		lists(w, must(w.Runs(w.ctx, 1)), store.Run{ID: "b"})
	},
	"a kept read replaces the one before": func(w *world) {
		text := awkward()
		kept := store.Kept{Run: "r", Step: text, Tool: "quote", Via: "cache", Fingerprint: "f", Result: text, Degraded: `["fallback"]`}
		w.ok(w.Keep(w.ctx, &store.Kept{Run: "r", Step: text, Result: "old"}, nil))
		w.ok(w.Keep(w.ctx, &kept, nil))
		w.equal(must(w.Kept(w.ctx, "r", text)), kept)
		w.is(errorOf(w.Kept(w.ctx, "r", "other")), store.ErrNotFound)
		w.is(errorOf(w.Kept(w.ctx, "other", text)), store.ErrNotFound)
	},
	"pruning removes all of a finished run": func(w *world) {
		e := w.sent(write("r", "s", "a"), occurred)
		asked := w.decide(w.ask(store.KindFailure, "r", "failed"), store.Dismiss)
		w.ok(w.Keep(w.ctx, &store.Kept{Run: "r", Step: "read"},
			&store.Journal{Run: store.Run{ID: "r", Status: failure.StatusSucceeded}, Events: []string{"1"}}))
		w.wait(day - 1)
		w.equal(must(w.Prune(w.ctx, day)), 0)
		w.state(e, occurred)
		w.wait(1)
		w.equal(must(w.Prune(w.ctx, day)), 1)
		w.is(errorOf(w.Run(w.ctx, "r")), store.ErrNotFound)
		w.is(errorOf(w.Effect(w.ctx, e.ID)), store.ErrNotFound)
		w.is(errorOf(w.Escalation(w.ctx, asked.ID)), store.ErrNotFound)
		w.is(errorOf(w.Kept(w.ctx, "r", "read")), store.ErrNotFound)
		w.equal(must(w.Events(w.ctx, "r")), []string(nil))
		w.fresh(write("r", "s", "a"))
	},
	"pruning keeps whatever is not finished": func(w *world) {
		w.sent(write("crashed", "s", "a"), occurred)
		w.finish("waiting", failure.StatusWaiting)
		w.fresh(write("pending", "s", "c"))
		w.sent(write("unknown", "s", "d"), unknown)
		beside := w.sent(write("unknown", "s2", "b"), occurred)
		late := w.fresh(write("settled lately", "s", "a"))
		w.ok(errorOf(w.Escalate(w.ctx, &store.Escalation{Run: "asking"}, nil)))
		loose := must(w.Escalate(w.ctx, &store.Escalation{}, nil))
		w.decide(must(w.Escalate(w.ctx, &store.Escalation{Run: "denied", Kind: store.KindApproval}, nil)), store.Deny)
		for _, run := range []string{"pending", "unknown", "settled lately", "asking", "denied"} {
			w.finish(run, failure.StatusFailed)
		}
		w.ok(w.StopRun(w.ctx, "stopped", "operator"))
		w.wait(2 * day)
		w.report(late, occurred, occurred)
		w.equal(must(w.Prune(w.ctx, day)), 1)
		w.is(errorOf(w.Run(w.ctx, "stopped")), store.ErrNotFound)
		w.claim(write("crashed", "s", "a"), store.Finished)
		w.state(beside, occurred)
		w.stands(loose, store.Open, false)
	},
	"an identity outlives its run": func(w *world) {
		week, always := w.sent(write("r", "s1", "a", identity("a", 7*day)), occurred), w.sent(write("r", "s2", "b", identity("b", 0)), occurred)
		w.finish("r", failure.StatusSucceeded)
		w.wait(2 * day)
		w.equal(must(w.Prune(w.ctx, day)), 1)
		w.equal(w.finds(week, write("replay", "s", "a", identity("a", 7*day)), store.Finished).Result, "result by attempt")
		w.wait(7 * day)
		w.equal(must(w.Prune(w.ctx, day)), 0)
		w.finds(week, write("replay", "s", "a", identity("a", 7*day)), store.Finished)
		w.finish("replay", failure.StatusSucceeded)
		w.equal(must(w.Prune(w.ctx, 0)), 1)
		w.is(errorOf(w.Effect(w.ctx, week.ID)), store.ErrNotFound)
		w.finds(always, write("later", "s", "b", identity("b", 0)), store.Finished)
	},
	"pruning goes on past a batch": func(w *world) {
		for n := range 130 {
			w.finish(strconv.Itoa(n), []failure.Status{store.Running, failure.StatusSucceeded}[n%2])
		}
		w.equal(must(w.Prune(w.ctx, 0)), 65)
		w.equal(len(must(w.Runs(w.ctx, 0))), 65)
	},
}
