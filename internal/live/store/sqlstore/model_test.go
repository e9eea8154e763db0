package sqlstore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// checkAgainstModel plays out seeded stories. In memory, where they are cheap, it also lets rapid search and shrink.
func checkAgainstModel(t *testing.T, empty func(tester) *world) {
	backend := path.Base(path.Dir(t.Name()))
	for seed := range map[string]uint64{"memory": 400, "sqlite": 15, "postgres": 4}[backend] {
		play(empty(seeded{t, seed}), rand.New(rand.NewPCG(seed, 0)).IntN)
	}
	if backend == "memory" {
		rapid.Check(t, func(t *rapid.T) {
			play(empty(t), func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") })
		})
	}
}

type seeded struct {
	*testing.T
	seed uint64
}

func (s seeded) Fatalf(format string, args ...any) {
	s.Helper()
	s.T.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

// story is the model: the world outside the ledger. Everyone in it tells the truth, but as late as they like.
// Each order may be refunded once, and the provider of the even ones honours a key for an hour.
type story struct {
	*world
	choose   func(n int) int
	orders   [2]order
	requests []*request
	checks   []*store.Evidence
}

type order struct {
	effect  string
	refunds int
	// keys has the time at which each key was first used for a refund.
	keys map[string]time.Time
}

// request is an attempt: on its way, then refused or carried out, and perhaps reported.
type request struct {
	order   *order
	grant   store.Effect
	outcome failure.Effect
}

func play(w *world, choose func(int) int) {
	s := &story{world: w, choose: choose}
	moves := []func(){s.send, s.send, s.send, s.arrive, s.tell, s.tell, s.look, s.sayWhatWasSeen, s.askPerson, s.pass, s.prune}
	for range 60 {
		moves[choose(len(moves))]()
		for i := range s.orders {
			s.holds(&s.orders[i])
		}
	}
}

// holds is the ledger's promise: no second refund, and no state that is not true.
func (s *story) holds(o *order) {
	if o.effect == "" {
		return
	}
	state := must(s.Effect(s.ctx, o.effect)).State
	if o.refunds > 1 || state == occurred && o.refunds == 0 || state == notOccurred && (o.refunds > 0 || s.onItsWay(o)) {
		s.t.Fatalf("the ledger says %s after %d refunds (a request on its way: %t)", state, o.refunds, s.onItsWay(o))
	}
	orphan := slices.ContainsFunc(must(s.Orphans(s.ctx, 0)), func(e store.Effect) bool { return e.ID == o.effect })
	s.equal(orphan, state == unknown)
}

func (s *story) onItsWay(o *order) bool {
	return slices.ContainsFunc(s.requests, func(r *request) bool { return r.order == o && r.outcome == "" })
}

func (s *story) send() {
	n := s.choose(len(s.orders))
	o, name := &s.orders[n], strconv.Itoa(n)
	in := write(strconv.Itoa(s.choose(3)), []string{"", name}[s.choose(2)], name, identity(name, 0))
	if in.Resend = s.choose(2) == 0; n%2 == 0 {
		keyed(in)
	}
	want := store.Granted
	if o.effect != "" {
		switch e := must(s.Effect(s.ctx, o.effect)); {
		case e.State == occurred:
			want = store.Finished
		case e.State == pending:
			want = store.Busy
		case e.State == unknown && (!in.Resend || e.KeyAge >= in.Retention):
			want = store.Unsettled
		}
	}
	e := s.claim(in, want)
	if o.effect != "" {
		s.equal(e.ID, o.effect)
	}
	if o.effect = e.ID; want == store.Granted {
		s.requests = append(s.requests, &request{order: o, grant: e})
	}
}

func (s *story) someRequest() *request {
	if len(s.requests) == 0 {
		return nil
	}
	return s.requests[len(s.requests)-1-s.choose(min(len(s.requests), 4))]
}

func (s *story) arrive() { s.land(s.someRequest()) }

func (s *story) land(r *request) {
	if r == nil || r.outcome != "" {
		return
	}
	if r.outcome = notOccurred; s.choose(4) > 0 {
		return
	}
	r.outcome = occurred
	if first, seen := r.order.keys[r.grant.Key]; !seen || s.now().Sub(first) >= r.grant.Retention {
		r.order.refunds++
		r.order.keys = map[string]time.Time{r.grant.Key: s.now()}
	}
}

// tell reports an attempt, perhaps not for the first time. By then it has landed, though its reply may be lost.
func (s *story) tell() {
	if r := s.someRequest(); r != nil {
		s.land(r)
		s.ok(errorOf(s.Settle(s.ctx, evidence(store.FromAttempt, r.grant, []failure.Effect{r.outcome, unknown}[s.choose(2)]), nil)))
	}
}

func (s *story) look() {
	if o := &s.orders[s.choose(len(s.orders))]; o.effect != "" {
		s.checks = append(s.checks, evidence(store.FromCheck, must(s.Effect(s.ctx, o.effect)), []failure.Effect{notOccurred, occurred}[o.refunds]))
	}
}

func (s *story) sayWhatWasSeen() {
	if len(s.checks) > 0 {
		if _, err := s.Settle(s.ctx, s.checks[len(s.checks)-1-s.choose(min(len(s.checks), 3))], nil); !errors.Is(err, store.ErrStale) {
			s.ok(err)
		}
	}
}

// askPerson has someone settle a doubt, who first makes sure that nothing is still on its way.
func (s *story) askPerson() {
	o := &s.orders[s.choose(len(s.orders))]
	if o.effect == "" || s.onItsWay(o) {
		return
	}
	if e := must(s.Effect(s.ctx, o.effect)); e.State == unknown {
		s.decide(s.escalate(e), []store.Choice{store.NotDone, store.Done}[o.refunds])
	}
}

// pass moves the clock. No request stays on its way for as long as a key lasts.
func (s *story) pass() {
	d := []time.Duration{lease / 2, lease, lease, lease, time.Hour}[s.choose(5)]
	for _, r := range s.requests {
		if s.now().Add(d).Sub(r.grant.Updated)+r.grant.KeyAge >= time.Hour {
			s.land(r)
		}
	}
	s.wait(d)
}

func (s *story) prune() {
	s.finish(strconv.Itoa(s.choose(3)), failure.StatusFailed)
	s.ok(errorOf(s.Prune(s.ctx, 0)))
	for i := range s.orders {
		o := &s.orders[i]
		if _, err := s.Effect(s.ctx, o.effect); o.effect == "" || err == nil {
			continue
		}
		if o.refunds > 0 || s.onItsWay(o) {
			s.t.Fatalf("pruned an effect that occurred, or still may")
		}
		s.requests = slices.DeleteFunc(s.requests, func(r *request) bool { return r.order == o })
		s.checks = slices.DeleteFunc(s.checks, func(ev *store.Evidence) bool { return ev.Effect == o.effect })
		o.effect = ""
	}
}
