//go:build unix

package crashtest

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

// moment is a point in the handling of a request.
type moment string

const (
	beforeEffect moment = "before the effect"
	afterEffect  moment = "between the effect and the reply"
	afterReply   moment = "just after a reply"
	duringCheck  moment = "during a status check"
)

// server is the world. It counts effects, and makes a second one for any repeat that does not bring a keyed tool's key.
type server struct {
	// at is told of each moment of each request. If it returns false, the request goes no further.
	at func(m moment, act action, from string) bool

	mu sync.Mutex
	// random, if set, makes some requests fail.
	random  *rand.Rand
	effects map[string]int
	keys    map[string]bool
}

func newServer(random *rand.Rand) *server {
	return &server{random: random, effects: map[string]int{}, keys: map[string]bool{}}
}

func receiptOf(act action) string { return "receipt for " + act.ID }

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	act, from := action{r.FormValue("id"), r.FormValue("tool")}, r.FormValue("from")
	pass := func(m moment) {
		if !s.at(m, act, from) {
			panic(http.ErrAbortHandler)
		}
	}
	if r.URL.Path == "/status" {
		pass(duringCheck)
		_ = json.NewEncoder(w).Encode(s.count(act) > 0)
		return
	}
	pass(beforeEffect)
	const limited, lostOnTheWay, replyLost = 1, 2, 3
	fate := s.draw(30)
	switch fate {
	case limited:
		http.Error(w, "slow down", http.StatusTooManyRequests)
		return
	case lostOnTheWay:
		panic(http.ErrAbortHandler)
	}
	s.apply(act, r.FormValue("key"))
	if pass(afterEffect); fate == replyLost {
		panic(http.ErrAbortHandler)
	}
	_ = json.NewEncoder(w).Encode(receiptOf(act))
	_ = http.NewResponseController(w).Flush()
	pass(afterReply)
}

func (s *server) draw(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.random == nil {
		return 0
	}
	return s.random.IntN(n)
}

func (s *server) apply(act action, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if act.Tool != keyed || !s.keys[key] {
		s.effects[act.ID]++
	}
	s.keys[key] = true
}

func (s *server) count(act action) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.effects[act.ID]
}

func (s *server) duplicates() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, count := range s.effects {
		n += count - 1
	}
	return n
}

// operator looks at a ledger from outside, while no request is under way.
type operator struct {
	t      *testing.T
	server *server
	ledger *setback.Ledger
	db     *sqlstore.DB
	guard  *setback.Guard
}

func newOperator(t *testing.T, s *server, ledger *setback.Ledger, db store.Store) *operator {
	// So short a lease makes the guard escalate every abandoned write at once.
	guard, err := setback.New(setback.Options{Ledger: ledger, Lease: time.Nanosecond})
	check(t, err)
	return &operator{t, s, ledger, db.(*sqlstore.DB), guard}
}

func (o *operator) close() {
	check(o.t, o.guard.Close())
	check(o.t, o.ledger.Close())
}

// sweep escalates the writes that were left in doubt, as a server does from time to time.
func (o *operator) sweep() []setback.Escalation {
	open, err := o.guard.Escalations(o.t.Context())
	check(o.t, err)
	return open
}

// audit compares the ledger with the server, both ways. An effect is accounted for if the
// ledger has it as occurred, or else in doubt and, if escalated is set, before a person.
func (o *operator) audit(actions []action, escalated bool) {
	t := o.t
	t.Helper()
	open, err := o.db.Escalations(t.Context(), store.Filter{OnlyOpen: true})
	check(t, err)
	asked := map[string]bool{}
	for _, e := range open {
		asked[e.Effect] = asked[e.Effect] || e.Kind == store.KindUnknownEffect
		if e.Kind == store.KindContradiction {
			t.Errorf("everyone told the truth, yet: %s", e.Brief.Summary)
		}
	}
	entries := map[action]store.Effect{}
	for e, err := range o.db.AllEffects(t.Context(), false) {
		var act action
		check(t, err)
		check(t, json.Unmarshal([]byte(e.Arguments), &act))
		if _, twice := entries[act]; twice {
			t.Errorf("%v is in the ledger twice", act)
		}
		entries[act] = e
	}
	for _, act := range actions {
		e, count := entries[act], o.server.count(act)
		right := map[failure.Effect]bool{
			"": count == 0, failure.EffectNotOccurred: count == 0, failure.EffectOccurred: count == 1,
			failure.EffectUnknown: count <= 1 && (asked[e.ID] || !escalated),
		}
		if !right[e.State] {
			t.Errorf("%v took effect %d times; escalated: %t; the ledger has %+v", act, count, asked[e.ID], e)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}

// answer settles each doubt in the inbox by looking at the server, and counts them.
func (o *operator) answer() (n int) {
	for _, e := range o.sweep() {
		if e.Kind != string(store.KindUnknownEffect) {
			continue
		}
		var act action
		check(o.t, json.Unmarshal(e.Arguments, &act))
		choice := map[bool]setback.Choice{true: setback.Done, false: setback.NotDone}[o.server.count(act) > 0]
		check(o.t, o.guard.Decide(o.t.Context(), e.ID, setback.Decision{Choice: choice, By: "operator"}))
		n++
	}
	return n
}
