package gateway

import (
	"context"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
)

const (
	// A named run leaves memory when it has been idle this long, or when too many others are idle too.
	runIdle     = 10 * time.Minute
	maxIdleRuns = 4096
	// openTimeout bounds the reading of one from the ledger.
	openTimeout = 10 * time.Second
)

// acquireRun returns the run that a caller has named. The caller releases it.
func (g *Gateway) acquireRun(ctx context.Context, id string) *runpool.Entry[string, *engine.Run] {
	return g.runs.Acquire(id, func() *engine.Run {
		// The run outlives this request, so it must not be half read.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), openTimeout)
		defer cancel()
		// The agent may use the same run through the step API, under its token.
		return g.guard.Run(ctx, engine.RunOptions{ID: id, Caller: store.Anyone})
	})
}

// evictRun finishes a run that has expired, unless the ledger shows that another process, such as the agent's own, has a hand in it.
func evictRun(ctx context.Context, run *engine.Run, why runpool.Reason) {
	saved, err := run.Guard().Store().Run(ctx, run.ID())
	quietEverywhere := err == nil && time.Since(saved.Updated) >= runIdle-time.Minute
	switch {
	case err == nil && saved.Status != store.Running:
		// It has been finished elsewhere, and saving it would open it again.
	case why == runpool.Expired && quietEverywhere:
		run.Finish(ctx, engine.Ending{Unknown: true})
	default:
		// What cannot be saved now stays with the guard, which tries again.
		_ = run.Release(ctx)
	}
}
