package runpool

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// A named run leaves memory when it has been idle this long, or when too many others are idle too.
const (
	namedIdle    = 10 * time.Minute
	maxIdleNamed = 4096
)

// Named holds the runs that callers name, for a surface that stands beside their programs. Any number of processes may hold one run.
type Named struct {
	guard *engine.Guard
	pool  *Pool[string, *engine.Run]
	// clientsLeft is what Close was told.
	clientsLeft atomic.Bool
}

// NewNamed returns an empty pool.
func NewNamed(guard *engine.Guard) *Named {
	n := &Named{guard: guard}
	n.pool = New[string](guard.Clock(), Limits{Idle: namedIdle, MaxIdleRuns: maxIdleNamed}, n.evict)
	return n
}

// Acquire returns a run that is up to date with the other processes in it. The caller releases it.
func (n *Named) Acquire(ctx context.Context, name Name) *Entry[string, *engine.Run] {
	// The id may be part of a large message.
	id := strings.Clone(name.ID)
	open := func() *engine.Run {
		// The run outlives this request, so it must not be half read.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledgerTimeout)
		defer cancel()
		// The agent may use the same run through the step API, under its token.
		return n.guard.Run(ctx, engine.RunOptions{ID: id, Caller: store.Anyone, Beside: true, Inferred: name.Inferred})
	}
	for {
		entry := n.pool.Acquire(id, open)
		if outdated := entry.Value.CatchUp(ctx); !outdated {
			return entry
		}
		entry.Retire()
		entry.Release()
	}
}

func (n *Named) evict(ctx context.Context, run *engine.Run, why Reason) {
	if n.clientsLeft.Load() || (why == Expired && n.isQuietEverywhere(ctx, run.ID())) {
		run.NoteLeft(ctx)
	}
	// What cannot be saved now stays with the guard, which tries again.
	_ = run.Release(ctx)
}

func (n *Named) isQuietEverywhere(ctx context.Context, id string) bool {
	saved, err := n.guard.Store().Run(ctx, id)
	return err == nil && n.guard.Clock().Now().Sub(saved.Updated) >= namedIdle-time.Minute
}

// Close saves the runs, for the next process to take up. clientsLeft means that their agents have gone, and not only this process.
func (n *Named) Close(clientsLeft bool) {
	n.pool.Close()
	n.clientsLeft.Store(clientsLeft)
	n.pool.Retire(func(string) bool { return true })
}
