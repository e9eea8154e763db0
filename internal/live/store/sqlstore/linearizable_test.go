package sqlstore_test

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/history"
)

// checkLinearizable has callers race, through two stores, over one action after another.
func checkLinearizable(t *testing.T, w *world) {
	const callers, actions, turns = 4, 12, 4
	var mu sync.Mutex
	var log []history.Call
	var ticks atomic.Int64
	record := func(c history.Call) {
		mu.Lock()
		defer mu.Unlock()
		log = append(log, c)
	}
	for action := range actions {
		var group sync.WaitGroup
		for caller := range callers {
			s := &history.Recorder{Store: []store.Store{w.Store, w.peer}[caller%2], Log: record, Now: func() int64 { return ticks.Add(1) }}
			random := rand.New(rand.NewPCG(uint64(action), uint64(caller)))
			group.Go(func() {
				for range turns {
					in := write(strconv.Itoa(caller), strconv.Itoa(action), strconv.Itoa(action), identity(strconv.Itoa(action), 0), keyed)
					in.Resend = random.IntN(3) == 0
					if err := race(w, s, in, random); err != nil && !errors.Is(err, store.ErrStale) && !errors.Is(err, store.ErrDecided) {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		// Leases run out between rounds: a transaction reads the clock once, a little before it takes effect.
		w.wait(lease)
		s := &history.Recorder{Store: w.Store, Log: record, Now: func() int64 { return ticks.Add(1) }}
		w.ok(errorOf(s.Claim(w.ctx, write("last", "", strconv.Itoa(action), identity(strconv.Itoa(action), 0), peek), nil)))
	}
	if checked, err := history.Verify(log); err != nil || checked < callers*actions*turns {
		t.Errorf("checked %d calls: %v", checked, err)
	}
}

func race(w *world, s store.Store, in *store.Intent, random *rand.Rand) error {
	c, err := s.Claim(w.ctx, in, nil)
	shows := []failure.Effect{occurred, notOccurred, notOccurred, notOccurred, notOccurred, unknown, unknown, unknown}[random.IntN(8)]
	switch move := random.IntN(8); {
	case err != nil || move == 0:
		return err
	case c.Verdict == store.Granted:
		return errorOf(s.Settle(w.ctx, evidence(store.FromAttempt, c.Effect, shows), nil))
	case move < 3:
		return errorOf(s.Effect(w.ctx, c.Effect.ID))
	case move < 6:
		return errorOf(s.Settle(w.ctx, evidence(store.FromCheck, c.Effect, shows), nil))
	}
	asked, err := s.Escalate(w.ctx, doubt(c.Effect), nil)
	if err != nil {
		return err
	}
	return errorOf(s.Decide(w.ctx, asked.ID, by(store.NotDone)))
}
