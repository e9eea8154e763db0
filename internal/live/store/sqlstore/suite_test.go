package sqlstore_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	occurred    = failure.EffectOccurred
	notOccurred = failure.EffectNotOccurred
	unknown     = failure.EffectUnknown
	partial     = failure.EffectPartial
	pending     = store.Pending

	lease = time.Minute
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// TestSuite holds every backend to the same cases.
func TestSuite(t *testing.T) {
	cases := map[string]func(*world){}
	for _, group := range []map[string]func(*world){claimCases, nameCases, settleCases, escalationCases, runCases} {
		maps.Copy(cases, group)
	}
	eachBackend(t, func(t *testing.T, empty func(tester) *world) {
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			t.Run(name, func(t *testing.T) { cases[name](empty(t)) })
		}
		t.Run("model", func(t *testing.T) { checkAgainstModel(t, empty) })
		t.Run("linearizable", func(t *testing.T) { checkLinearizable(t, empty(t)) })
	})
}

// eachBackend gives a test a way to get an empty ledger, which ends the use of the one before.
func eachBackend(t *testing.T, test func(*testing.T, func(tester) *world)) {
	t.Run("memory", func(t *testing.T) {
		test(t, func(t tester) *world {
			w := newWorld(t, nil)
			w.Store = store.NewMemory(w.now)
			w.peer = w.Store
			return w
		})
	})
	for name, location := range map[string]func(*testing.T) string{"sqlite": sqlitePath, "postgres": postgresURL} {
		t.Run(name, func(t *testing.T) {
			at := location(t)
			db, peer := open(t, at), open(t, at)
			test(t, func(t tester) *world {
				w := newWorld(t, db)
				w.peer = peer
				db.SetClock(w.now)
				peer.SetClock(w.now)
				w.ok(db.Exec(w.ctx, `DELETE FROM setback_escalations; DELETE FROM setback_kept; DELETE FROM setback_ties;
					DELETE FROM setback_names; DELETE FROM setback_views; DELETE FROM setback_events; DELETE FROM setback_effects; DELETE FROM setback_runs`))
				return w
			})
		})
	}
}

func sqlitePath(t *testing.T) string  { return filepath.Join(t.TempDir(), "ledger.db") }
func postgresURL(t *testing.T) string { return pgtest.Shared(t).URL(t) }

func open(t testing.TB, location string) *sqlstore.DB {
	t.Helper()
	db, err := sqlstore.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Context() context.Context
}

// world is a ledger and its clock, with shorthands that end the test on any surprise.
type world struct {
	store.Store
	// peer is the same ledger, as another process would open it.
	peer    store.Store
	t       tester
	ctx     context.Context
	elapsed atomic.Int64
}

func newWorld(t tester, s store.Store) *world { return &world{Store: s, t: t, ctx: t.Context()} }

func (w *world) now() time.Time       { return epoch.Add(time.Duration(w.elapsed.Load())) }
func (w *world) wait(d time.Duration) { w.elapsed.Add(int64(d)) }

func (w *world) ok(err error) {
	w.t.Helper()
	w.is(err, nil)
}

func (w *world) is(err, want error) {
	w.t.Helper()
	if !errors.Is(err, want) {
		w.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (w *world) equal(got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("(-want +got)\n%s", diff)
	}
}

// errorOf drops a call's result.
func errorOf[T any](_ T, err error) error { return err }

// must panics on an error that no case expects.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type option = func(*store.Intent)

// write is an intent to refund, in the run's own scope. Each has a key of its own.
func write(run, step, arguments string, options ...option) *store.Intent {
	in := &store.Intent{Lease: lease, Action: store.Action{
		Run: run, Step: step, Scope: store.RunScope(run), Tool: "refund", Via: "refund",
		Arguments: arguments, Exact: "exact " + arguments, Fingerprint: "print " + arguments, Key: "key " + run + step + arguments,
	}}
	for _, apply := range options {
		apply(in)
	}
	return in
}

func resend(in *store.Intent)     { in.Resend = true }
func peek(in *store.Intent)       { in.Peek = true }
func distinct(in *store.Intent)   { in.Distinct = true }
func remote(in *store.Intent)     { in.Remote = true }
func repeatable(in *store.Intent) { in.Repeatable = true }
func exclusive(in *store.Intent)  { in.Exclusive = true }
func shared(in *store.Intent)     { in.Scope = "server" }
func keyed(in *store.Intent)      { in.Retention = time.Hour }
func newKey(in *store.Intent)     { in.Key = "another key" }
func fallback(in *store.Intent)   { in.Via = "backup" }
func otherTool(in *store.Intent)  { in.Tool, in.Via = "cancel", "cancel" }
func reworded(in *store.Intent)   { in.Exact += " with another note" }

func identity(name string, window time.Duration) option {
	return func(in *store.Intent) { in.Identity, in.Window = name, window }
}
func continuing(e store.Effect) option { return func(in *store.Intent) { in.Effect = e.ID } }
func needing(topic string) option {
	return func(in *store.Intent) {
		in.Approval = store.Approval{Topic: topic, Needed: true, Lifetime: 3 * time.Hour}
	}
}

func (w *world) claim(in *store.Intent, want store.Verdict) store.Effect {
	w.t.Helper()
	c, err := w.Claim(w.ctx, in, nil)
	w.ok(err)
	w.equal(c.Verdict, want)
	return c.Effect
}

// finds claims, and expects a verdict about the given effect.
func (w *world) finds(e store.Effect, in *store.Intent, want store.Verdict) store.Effect {
	w.t.Helper()
	got := w.claim(in, want)
	w.equal(got.ID, e.ID)
	return got
}

// fresh claims, and expects the first attempt of a new effect.
func (w *world) fresh(in *store.Intent) store.Effect {
	w.t.Helper()
	e := w.claim(in, store.Granted)
	w.equal(e.Attempts, 1)
	return e
}

func evidence(source store.Source, e store.Effect, shows failure.Effect) *store.Evidence {
	return &store.Evidence{
		Effect: e.ID, Fence: e.Fence, Source: source, Shows: shows, Result: "result by " + string(source), Note: "note",
		Contradiction: &store.Escalation{Topic: "against " + e.ID, Kind: store.KindContradiction, Run: e.Run},
	}
}

// report gives the evidence of the attempt that was granted as e, and expects a state.
func (w *world) report(e store.Effect, shows, want failure.Effect) store.Effect {
	w.t.Helper()
	got, err := w.Settle(w.ctx, evidence(store.FromAttempt, e, shows), nil)
	w.ok(err)
	w.equal(got.State, want)
	return got
}

// sent makes the first attempt of a new effect, and reports it.
func (w *world) sent(in *store.Intent, shows failure.Effect) store.Effect {
	w.t.Helper()
	return w.report(w.fresh(in), shows, shows)
}

// check gives the evidence of a check that began when e was read.
func (w *world) check(e store.Effect, shows failure.Effect) error {
	return errorOf(w.Settle(w.ctx, evidence(store.FromCheck, e, shows), nil))
}

// state reads an effect again, and expects a state.
func (w *world) state(e store.Effect, want failure.Effect) store.Effect {
	w.t.Helper()
	got, err := w.Effect(w.ctx, e.ID)
	w.ok(err)
	w.equal(got.State, want)
	return got
}

func (w *world) deliver(e store.Effect) {
	w.t.Helper()
	w.ok(w.Record(w.ctx, &store.Journal{Delivered: []string{e.ID}}))
}

func (w *world) finish(run string, status failure.Status) {
	w.t.Helper()
	w.ok(w.Record(w.ctx, &store.Journal{Run: store.Run{ID: run, Status: status}}))
}

// ask opens an escalation that lives for an hour.
func (w *world) ask(kind store.Kind, run, topic string) store.Escalation {
	w.t.Helper()
	e, err := w.Escalate(w.ctx, &store.Escalation{Kind: kind, Run: run, Topic: topic, Lifetime: time.Hour}, nil)
	w.ok(err)
	return e
}

func doubt(e store.Effect) *store.Escalation {
	return &store.Escalation{Kind: store.KindUnknownEffect, Run: e.Run, Topic: "doubt " + e.ID, Effect: e.ID}
}

func (w *world) escalate(e store.Effect) store.Escalation {
	w.t.Helper()
	got, err := w.Escalate(w.ctx, doubt(e), nil)
	w.ok(err)
	return got
}

func by(choice store.Choice) store.Decision { return store.Decision{Choice: choice, By: "operator"} }

func (w *world) decide(e store.Escalation, choice store.Choice) store.Escalation {
	w.t.Helper()
	got, err := w.Decide(w.ctx, e.ID, by(choice))
	w.ok(err)
	return got
}

// stands reads an escalation again, and expects its state and whether it is closed.
func (w *world) stands(e store.Escalation, state store.State, closed bool) store.Escalation {
	w.t.Helper()
	got, err := w.Escalation(w.ctx, e.ID)
	w.ok(err)
	w.equal([]any{got.State, got.Closed}, []any{state, closed})
	return got
}

func (w *world) inbox() []store.Escalation {
	return must(w.Escalations(w.ctx, store.Filter{OnlyOpen: true}))
}

// lists expects these effects, escalations or runs, in this order.
func lists[T any](w *world, got []T, want ...T) {
	w.t.Helper()
	ids := func(list []T) (ids []string) {
		for _, item := range list {
			switch item := any(item).(type) {
			case store.Effect:
				ids = append(ids, item.ID)
			case store.Escalation:
				ids = append(ids, item.ID)
			case store.Run:
				ids = append(ids, item.ID)
			}
		}
		return ids
	}
	w.equal(ids(got), ids(want))
}
