//go:build unix

package task

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/notify"
)

// The longest story: the order is cancelled, its refund is denied, it is reopened, and the task is then done with a smaller refund.
const wholeStory = "cancel_order reopen_order " + allDone

// persist does that story whatever is killed meanwhile. Its person decides from the books, as one who looks at the shop would.
func (s *site) persist(run string, behaviour shop) {
	s.begin(run, 900, behaviour)
	s.until("the refund waits", func() bool { return s.has("approval") }, run)
	s.decide(s.entry("approval"), "deny", "")
	s.until("the clean-up is asked for", func() bool { return s.has("cleanup") }, run)
	s.decide(s.entry("cleanup"), "approve", "")

	// Any agent may carry it out. This one's own task gets no further than its check.
	behaviour.policyIsUnclear = true
	s.set(behaviour)
	s.until("the order is reopened", func() bool { return !s.has("cleanup") }, run+"-other")

	behaviour.policyIsUnclear = false
	s.set(behaviour)
	s.orders.Amount = 20
	s.until("the task succeeds", func() bool { return s.verdict().Status == "succeeded" }, run)
}

func (s *site) has(kind string) bool {
	return slices.ContainsFunc(s.inbox(s.run), func(e notify.Escalation) bool { return string(e.Kind) == kind })
}

// until runs an agent again and again, as a supervisor would.
func (s *site) until(what string, holds func() bool, agentsRun string) {
	s.Helper()
	run := s.run
	reached := eventually(func() bool {
		if holds() {
			return true
		}
		if s.killed.Swap(false) {
			s.kill()
			s.startSurfaces()
		}
		s.settleUnknownEffects()
		s.run = agentsRun
		_, _ = s.tryTask()
		s.run = run
		return holds()
	})
	if !reached {
		effects, _ := s.books()
		s.Fatalf("it never came about that %s. The effects are %v, and the inbox is %+v\n%s", what, effects, s.inbox(""), s.timeline())
	}
}

func (s *site) settleUnknownEffects() {
	effects, _ := s.books()
	// What came before the reopening is another action than what comes after it.
	if at := slices.Index(effects, "reopen_order"); at >= 0 {
		effects = effects[at:]
	}
	for _, e := range s.inbox("") {
		switch {
		case e.Kind != "unknown_effect":
		case slices.Contains(effects, e.Tool):
			s.decide(e, "done", "")
		default:
			s.decide(e, "not_done", "")
		}
	}
}

func (s *site) wantWholeStory() {
	s.Helper()
	if got := s.verdict(); got.Effects != wholeStory || !eventually(func() bool { return len(s.inbox(s.run)) == 0 }) {
		s.Fatalf("the story ends as %+v\n%s", got, s.timeline())
	}
}

func TestAKillAtAnyPointDoublesAndLosesNoEffect(t *testing.T) {
	everywhere(t, func(s *site) {
		var points atomic.Int64
		began := time.Now()
		s.persist("unharmed", shop{at: func(string, bool) bool {
			points.Add(1)
			return false
		}})
		took := time.Since(began)
		s.wantWholeStory()

		random := rand.New(rand.NewPCG(*seed, uint64(s.replicas)))
		for nth := range points.Load() {
			// A laptop tries a quarter of the points.
			if os.Getenv("CI") == "" && random.IntN(4) > 0 {
				continue
			}
			var passed atomic.Int64
			s.persist(fmt.Sprintf("point-%d", nth), shop{at: func(string, bool) bool {
				isPoint := passed.Add(1) == nth+1
				if isPoint {
					s.strike()
				}
				return isPoint
			}})
			s.wantWholeStory()
		}

		for nth := range *kills {
			timer := time.AfterFunc(time.Duration(random.Int64N(int64(took))), s.strike)
			s.persist(fmt.Sprintf("time-%d", nth), shop{})
			timer.Stop()
			s.wantWholeStory()
		}
		s.Logf("%d kills; the task has %d points", s.strikes.Load(), points.Load())
	})
}
