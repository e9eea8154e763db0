package relay

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
)

// A request that names no run has one of its own. If it fails, that run waits for the caller's resend,
// which then counts against the same budget, is held by the same doubt, and shows as the recovery.

var resendLimits = runpool.Limits{Idle: 10 * time.Minute, MaxIdleRuns: 1024}

// requestKey is equal for a request and its resend. The breaker's name stands for the model and the credential.
type requestKey struct{ breaker, hash string }

// ownRun is such a run, and how it ends if no resend comes.
type ownRun struct {
	*engine.Run
	ending atomic.Pointer[engine.Ending]
}

func finishOwnRun(ctx context.Context, run *ownRun, _ runpool.Reason) {
	run.Finish(ctx, *run.ending.Load())
}

// Close ends the runs that wait for a resend. No request may be in flight.
func (r *Relay) Close() {
	r.unanswered.Close()
	r.unanswered.Retire(func(requestKey) bool { return true })
}

func (x *exchange) key() requestKey { return requestKey{x.breaker(x.name), x.step.Hash} }

// enterOwnRun returns the pool's entry if the request is a resend, or else nil.
func (x *exchange) enterOwnRun(ctx context.Context) *runpool.Entry[requestKey, *ownRun] {
	waiting := x.relay.unanswered
	if waiting.Len() == 0 || !waiting.Has(x.key()) {
		x.call.Run = x.newRun(ctx)
		return nil
	}
	entry := waiting.Acquire(x.key(), func() *ownRun { return &ownRun{Run: x.newRun(ctx)} })
	x.call.Run = entry.Value.Run
	return entry
}

// leaveOwnRun takes what enterOwnRun returned, and the step's last instruction.
func (x *exchange) leaveOwnRun(ctx context.Context, entry *runpool.Entry[requestKey, *ownRun], next *engine.Next) {
	if entry == nil {
		x.leaveNewRun(ctx, next)
		return
	}
	entry.Value.ending.Store(new(x.ending(ctx, next)))
	if !x.awaitsResend(next) {
		entry.Retire()
	}
	entry.Release()
}

// newRun stays out of the ledger while it is healthy: a commit costs several times what the rest of a request does.
func (x *exchange) newRun(ctx context.Context) *engine.Run {
	options := engine.RunOptions{ID: "request-" + strconv.FormatUint(rand.Uint64(), 36), Fresh: true, Unwatched: true}
	// In one scope, an outage is one entry in the inbox. Equal writes of different callers must stay apart.
	if !x.writes {
		options.Scope = "model requests"
	}
	return x.relay.guard.Run(ctx, options)
}

func (x *exchange) leaveNewRun(ctx context.Context, next *engine.Next) {
	run := x.call.Run
	if x.awaitsResend(next) {
		entry := x.relay.unanswered.Acquire(x.key(), func() *ownRun { return &ownRun{Run: run} })
		defer entry.Release()
		// Otherwise an equal request has failed meanwhile, and its run takes the resend.
		if entry.Value.Run == run {
			entry.Value.ending.Store(new(x.ending(ctx, next)))
			return
		}
	}
	run.Finish(ctx, x.ending(ctx, next))
}

func (x *exchange) awaitsResend(next *engine.Next) bool {
	if !x.relay.callerRetries || next.Action != engine.Stop {
		return false
	}
	record := next.Failure.Record
	return record.Retry == failure.RetryAfterDelay || record.Effect.Unsettled()
}

func (x *exchange) ending(ctx context.Context, next *engine.Next) engine.Ending {
	ending := engine.Ending{Lazy: true}
	switch {
	case next.Action == engine.Done:
	// Nobody here knows what a caller made of a failure that was left to it alone.
	case ctx.Err() != nil, x.leftToCaller(next.Failure) && next.Failure.Escalation == "":
		ending.CutOff = true
	default:
		ending.Failed = true
	}
	return ending
}
