// Package history records what callers of a ledger saw, so that tests can check it for linearizability.
// It covers actions that have an identity without a window, and whose evidence is never partial.
package history

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// Kind is the method that was called.
type Kind string

// The kinds.
const (
	Claim    Kind = "claim"
	Report   Kind = "report"
	Check    Kind = "check"
	Decide   Kind = "decide"
	Read     Kind = "read"
	Escalate Kind = "escalate"
)

// Call is one call. It is logged as it begins and, if it gets an answer, again with Answered set.
type Call struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Identity is a claim's. The other kinds name the Effect, which a claim learns in its answer.
	Identity string `json:"identity,omitempty"`
	Effect   string `json:"effect,omitempty"`
	// Resend means that a safe resend was asked for.
	Resend  bool           `json:"resend,omitempty"`
	Peek    bool           `json:"peek,omitempty"`
	Attempt int            `json:"attempt,omitempty"`
	Fence   int64          `json:"fence,omitempty"`
	Shows   failure.Effect `json:"shows,omitempty"`
	Began   int64          `json:"began"`

	Answered bool          `json:"answered,omitempty"`
	Ended    int64         `json:"ended,omitempty"`
	Verdict  store.Verdict `json:"verdict,omitempty"`
	Refused  bool          `json:"refused,omitempty"`
	Saw      *Seen         `json:"saw,omitempty"`
}

// Seen is an effect as a call returned it.
type Seen struct {
	State    failure.Effect `json:"state"`
	Attempts int            `json:"attempts"`
	Fence    int64          `json:"fence"`
	Adrift   bool           `json:"adrift,omitempty"`
}

// Recorder is a ledger that logs the calls that bear on effects.
type Recorder struct {
	store.Store
	// Log and Now are called from many goroutines. Now must be one clock for all the recorders of a history.
	Log func(Call)
	Now func() int64

	attempts sync.Map
}

type grant struct {
	effect string
	fence  int64
}

func (r *Recorder) begin(c Call) *Call {
	c.ID, c.Began = rand.Text()[:12], r.Now()
	r.Log(c)
	return &c
}

// end logs an answer. Any other error leaves the call open, as it may or may not have taken effect.
func (r *Recorder) end(c *Call, e *store.Effect, err error) {
	c.Refused = errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrDecided)
	if err != nil && !c.Refused {
		return
	}
	if e != nil && e.ID != "" {
		c.Effect, c.Saw = e.ID, &Seen{e.State, e.Attempts, e.Fence, e.Adrift}
	}
	c.Answered, c.Ended = true, r.Now()
	r.Log(*c)
}

// Claim is store.Store's.
func (r *Recorder) Claim(ctx context.Context, in *store.Intent, j *store.Journal) (store.Claim, error) {
	c := r.begin(Call{Kind: Claim, Identity: in.Tool + " " + in.Identity, Resend: in.Resend && in.Retention > 0, Peek: in.Peek})
	claim, err := r.Store.Claim(ctx, in, j)
	c.Verdict = claim.Verdict
	if c.Verdict == store.Granted {
		r.attempts.Store(grant{claim.Effect.ID, claim.Effect.Fence}, claim.Effect.Attempts)
	}
	r.end(c, &claim.Effect, err)
	return claim, err
}

// Settle is store.Store's. An attempt must be reported through the recorder that granted it.
func (r *Recorder) Settle(ctx context.Context, ev *store.Evidence, j *store.Journal) (store.Effect, error) {
	call := Call{Kind: Check, Effect: ev.Effect, Fence: ev.Fence, Shows: ev.Shows}
	if ev.Source == store.FromAttempt {
		attempt, _ := r.attempts.Load(grant{ev.Effect, ev.Fence})
		call.Kind = Report
		call.Attempt, _ = attempt.(int)
	}
	c := r.begin(call)
	e, err := r.Store.Settle(ctx, ev, j)
	r.end(c, &e, err)
	return e, err
}

// Effect is store.Store's.
func (r *Recorder) Effect(ctx context.Context, id string) (store.Effect, error) {
	c := r.begin(Call{Kind: Read, Effect: id})
	e, err := r.Store.Effect(ctx, id)
	r.end(c, &e, err)
	return e, err
}

// Escalate is store.Store's.
func (r *Recorder) Escalate(ctx context.Context, request *store.Escalation, j *store.Journal) (store.Escalation, error) {
	if request.Effect == "" {
		return r.Store.Escalate(ctx, request, j)
	}
	c := r.begin(Call{Kind: Escalate, Effect: request.Effect})
	e, err := r.Store.Escalate(ctx, request, j)
	r.end(c, nil, err)
	return e, err
}

// Decide is store.Store's.
func (r *Recorder) Decide(ctx context.Context, id string, d store.Decision) (store.Escalation, error) {
	shows := map[store.Choice]failure.Effect{store.Done: failure.EffectOccurred, store.NotDone: failure.EffectNotOccurred}[d.Choice]
	e, err := r.Escalation(ctx, id)
	if err != nil {
		return e, err
	}
	if shows == "" {
		return r.Store.Decide(ctx, id, d)
	}
	c := r.begin(Call{Kind: Decide, Effect: e.Effect, Shows: shows})
	e, err = r.Store.Decide(ctx, id, d)
	r.end(c, nil, err)
	return e, err
}
