package escalation

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/measure"
)

const (
	tool        = "publish_report"
	attemptTime = 2 * time.Second
)

// trial is one failing step, its tool and its person.
type trial struct {
	*measure.Condition
	clock *virtualClock
	// Each source of chance has a stream of its own, so that a policy which draws more from one does not shift the others.
	jitter, leaks            *rand.Rand
	leak                     float64
	outage, response, glance time.Duration

	// failed is the end of the first attempt, and seen when the person learns of it.
	failed, seen                            time.Time
	failures, effects, retryEffects, events int
	recovered                               bool
}

func newTrial(s *Settings, c *measure.Condition, n int) *trial {
	draws := rand.New(rand.NewPCG(uint64(s.Seed), uint64(n)))
	stream := func() *rand.Rand { return rand.New(rand.NewPCG(draws.Uint64(), draws.Uint64())) }
	exponential := func(mean time.Duration) time.Duration { return time.Duration(draws.ExpFloat64() * float64(mean)) }
	return &trial{
		Condition: c, clock: &virtualClock{now: time.Unix(0, 0).AddDate(50, 0, 0)}, jitter: stream(), leaks: stream(), leak: s.Leak,
		outage: exponential(s.Outage), response: exponential(s.Response), glance: exponential(s.Glance),
	}
}

// Write counts the history that the person must read.
func (t *trial) Write(line []byte) (int, error) {
	t.events++
	return len(line), nil
}

func (t *trial) see(at time.Time) {
	if t.seen.IsZero() || at.Before(t.seen) {
		t.seen = at
	}
}

func (t *trial) play(ctx context.Context, rules *contract.Contract) error {
	ctx, stopRun := context.WithCancel(ctx)
	defer stopRun()
	watching := false
	guard := engine.New(engine.Options{
		Contract: rules, Clock: t.clock, Rand: t.jitter.Float64, Trace: t,
		OnEscalation: func(store.Escalation) { t.see(t.clock.Now().Add(t.response)) },
		OnProgress: func(engine.Progress) {
			if watching || !t.Visible {
				return
			}
			// Looks come at random, so the wait for the next is the same whenever it starts.
			watching = true
			t.clock.AfterFunc(t.glance, func() {
				t.see(t.clock.Now())
				if t.Failure == measure.Persistent {
					stopRun()
				}
			})
		},
	})
	step := guard.Run(ctx, engine.RunOptions{ID: "trial", Fresh: true}).Step(ctx, engine.StepSpec{ID: "publish", Tool: tool, Arguments: `{"report":"weekly"}`})
	t.recovered = step.Drive(ctx, engine.Driver{Send: t.attempt}).Action == engine.Done
	if !t.recovered && t.seen.IsZero() {
		return errors.Join(errors.New("the engine stopped a step and told nobody"), guard.Close())
	}
	return guard.Close()
}

func (t *trial) attempt(ctx context.Context, _ *engine.Next) engine.Outcome {
	sent := t.clock.Now()
	// An attempt that is out cannot be called back.
	_ = t.clock.Sleep(context.WithoutCancel(ctx), attemptTime)
	if t.failures == 0 {
		t.failed = t.clock.Now()
	} else if t.Failure == measure.Transient && sent.Sub(t.failed) >= t.outage {
		return engine.Outcome{Output: "published"}
	}
	t.failures++
	if t.leaks.Float64() < t.leak {
		t.effects++
		t.retryEffects += min(t.failures-1, 1)
	}
	if t.Failure == measure.Transient {
		return engine.Outcome{Failed: true, HTTPStatus: http.StatusServiceUnavailable, Error: "Service Unavailable"}
	}
	return engine.Outcome{Failed: true, HTTPStatus: http.StatusForbidden, Error: "Forbidden: permission denied"}
}
