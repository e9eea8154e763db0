package sqlstore_test

import (
	"fmt"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// under is an intent as a contract with these terms for the tool names it.
func under(terms contract.Tool, run, arguments string, options ...option) *store.Intent {
	name := terms.Name(arguments, "")
	return write(run, "", arguments, append([]option{func(in *store.Intent) {
		in.Exact, in.Fingerprint, in.Identity = name.Exact, name.Fingerprint, name.Identity
		in.Equal, in.Identifying, in.Vaguer, in.Cooldown = name.Equal, name.Identifying, name.Vaguer, time.Minute
	}}, options...)...)
}

func identifiedBy(arguments ...string) contract.Tool {
	return contract.Tool{Identity: &contract.Identity{Arguments: arguments}}
}

func life(name string) option { return func(in *store.Intent) { in.Life = name } }

func through(server string, caller store.Caller) option {
	return func(in *store.Intent) { in.Scope, in.Caller = store.ServerScope(server, caller), caller }
}

var bare contract.Tool

var nameCases = map[string]func(*world){
	"old writes are found under a new identity, however many there are": func(w *world) {
		var made []store.Effect
		for n := range 520 {
			made = append(made, w.sent(under(bare, "old", fmt.Sprintf(`{"id":%d,"memo":"a"}`, n)), occurred))
		}
		for n, e := range made {
			w.finds(e, under(identifiedBy("id"), "new", fmt.Sprintf(`{"id":%d,"memo":"b"}`, n), peek), store.Conflict)
		}
	},
	"two contracts in use at once find each other's writes": func(w *world) {
		narrow, wide := identifiedBy("id", "currency"), identifiedBy("id")
		w.sent(under(wide, "r1", `{"id":1,"currency":"EUR"}`), occurred)
		e := w.sent(under(narrow, "r2", `{"id":2,"currency":"EUR"}`), occurred)
		w.finds(e, under(wide, "r3", `{"id":2,"currency":"EUR"}`), store.Finished)
		w.finds(e, under(narrow, "r3", `{"id":2}`), store.Conflict)
		w.fresh(under(narrow, "r3", `{"id":2,"currency":"USD"}`))
	},
	"doubt follows an argument that comes to be ignored": func(w *world) {
		e := w.sent(under(bare, "r", `{"id":1,"memo":"a"}`), unknown)
		w.finds(e, under(contract.Tool{Ignore: []string{"memo"}}, "r", `{"id":1,"memo":"b"}`), store.Unsettled)
	},
	"a tool's kin share its effects": func(w *world) {
		e := w.sent(under(bare, "r", `{"id":1}`), unknown)
		w.finds(e, under(bare, "r", `{"id":1}`, otherTool, func(in *store.Intent) { in.SharesAction = func(tool string) bool { return tool == "refund" } }), store.Unsettled)
		w.fresh(under(bare, "r", `{"id":1}`, otherTool))
	},
	"doubt spans callers and servers, and nothing else does": func(w *world) {
		const call = `{"account":"private"}`
		e := w.fresh(under(bare, "r1", call, through("bank", "old token")))
		others := []*store.Intent{under(bare, "r2", call, through("bank", "new token")), under(bare, "r3", call, through("moved", ""))}
		each := func(want store.Verdict, state store.Effect) {
			for _, in := range others {
				w.equal(w.claim(in, want), store.Effect{ID: e.ID, State: state.State})
			}
		}
		each(store.Busy, e)
		each(store.Elsewhere, w.report(e, unknown, unknown))
		done := w.report(e, occurred, occurred)
		w.wait(time.Hour)
		each(store.Elsewhere, done)
		w.wait(time.Minute - 1)
		each(store.Elsewhere, done)
		w.wait(1)
		w.claim(under(bare, "r2", call, through("bank", "new token"), peek), store.Free)
		w.equal(w.finds(e, under(bare, "r4", call, through("bank", "old token")), store.Finished).Result, "result by attempt")
	},
	"an identity holds for every caller, and its result for one": func(w *world) {
		e := w.sent(under(identifiedBy("id"), "r1", `{"id":1}`, through("sandbox", "")), occurred)
		w.deliver(e)
		for range 2 {
			w.equal(w.claim(under(identifiedBy("id"), "r2", `{"id":1}`, through("live", "")), store.Elsewhere), store.Effect{ID: e.ID, State: occurred})
			w.wait(time.Hour)
		}
	},
	"doubt reaches another run unless both are named": func(w *world) {
		e := w.sent(under(bare, "r1", `{}`), unknown)
		w.claim(under(bare, "r2", `{}`, peek), store.Free)
		c := must(w.Claim(w.ctx, under(bare, "r3", `{}`, func(in *store.Intent) { in.Scope = store.UnnamedScope("r3") }), nil))
		w.equal([]any{c.Verdict, c.Effect.ID, c.HeldByOtherCall}, []any{store.Unsettled, e.ID, true})
	},
	"a rerun has the equal writes of its run in turn": func(w *world) {
		var made []store.Effect
		for range 2 {
			made = append(made, w.sent(under(bare, "r", `{}`, life("first")), occurred))
			w.deliver(made[len(made)-1])
			w.wait(-time.Second)
		}
		doubted := w.sent(under(bare, "r", `{}`, life("first")), unknown)
		for _, e := range made {
			// Until the result is delivered, the call is the same one again.
			w.finds(e, under(bare, "r", `{}`, life("second")), store.Finished)
			w.finds(e, under(bare, "r", `{}`, life("second")), store.Finished)
			w.deliver(e)
		}
		w.finds(doubted, under(bare, "r", `{}`, life("second")), store.Unsettled)
		w.fresh(under(bare, "another", `{}`, life("second")))
	},
	"a life without a name ends when the run restarts": func(w *world) {
		first := w.sent(under(bare, "r", `{}`, life(store.LatestLife)), occurred)
		w.deliver(first)
		w.deliver(w.sent(under(bare, "r", `{}`, life(store.LatestLife)), occurred))
		w.ok(w.peer.Record(w.ctx, &store.Journal{Run: store.Run{ID: "r"}, Restarts: true}))
		w.finds(first, under(bare, "r", `{}`, life(store.LatestLife)), store.Finished)
	},
	"a new key is for a new call after a refusal": func(w *world) {
		for i, tc := range []struct {
			ending           contract.Ending
			newCall, changes bool
		}{{contract.Refused, true, true}, {contract.Refused, false, false}, {contract.MayBeRunning, true, false}} {
			in := write("r", fmt.Sprint(i), fmt.Sprint(i), keyed)
			e := w.fresh(in)
			doubted := must(w.Settle(w.ctx, &store.Evidence{Effect: e.ID, Fence: e.Fence, Source: store.FromAttempt, Shows: unknown, Ending: tc.ending}, nil))
			w.equal(doubted.Ending, tc.ending)
			w.ok(w.check(doubted, notOccurred))
			in.Key, in.NewCall = "another key", tc.newCall
			w.equal(w.finds(e, in, store.Granted).Key != e.Key, tc.changes)
		}
	},
	"an approval lapses after it has been spent, and a denial binds where none is needed": func(w *world) {
		w.decide(w.ask(store.KindApproval, "r", "pay"), store.Approve)
		e := w.sent(write("r", "s", "a", needing("pay")), notOccurred)
		w.wait(3 * time.Hour)
		w.finds(e, write("r", "s", "a", needing("pay")), store.Unapproved)
		w.decide(w.ask(store.KindApproval, "r", "pay"), store.Deny)
		w.finds(e, write("r", "s", "a", func(in *store.Intent) { in.Approval.Topic = "pay" }), store.Unapproved)
	},
	"a forgotten effect leaves nothing": func(w *world) {
		e := w.fresh(under(bare, "r", `{}`))
		w.ok(errorOf(w.Settle(w.ctx, &store.Evidence{Effect: e.ID, Source: store.FromAttempt, Shows: unknown, Forget: true}, nil)))
		lists(w, must(w.Effects(w.ctx, "r")))
		w.fresh(under(bare, "r", `{}`))
	},
	"a run takes no other caller's journal": func(w *world) {
		as := func(caller store.Caller) *store.Journal {
			return &store.Journal{Run: store.Run{ID: "r", Caller: caller}}
		}
		w.ok(w.StopRun(w.ctx, "r", "operator"))
		w.ok(w.Record(w.ctx, as(store.Anyone)))
		w.ok(w.Record(w.ctx, as("first")))
		w.ok(w.Record(w.ctx, as(store.Anyone)))
		w.is(errorOf(w.Claim(w.ctx, write("r", "s", "a"), as("second"))), store.ErrNotYours)
		w.ok(w.Record(w.ctx, as("")))
		w.equal(must(w.Run(w.ctx, "r")).Caller, store.Caller("first"))
	},
}
