package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

const (
	maxBacklog   = 100_000
	backlogPause = time.Second
)

// backlog has the ledger writes that failed after their attempt was sent. It tries them in order until they work.
type backlog struct {
	after  func(time.Duration, func()) (stop func() bool)
	report func(error)

	draining sync.Mutex

	mu        sync.Mutex
	writes    []lateWrite
	stopRetry func() bool
}

type lateWrite struct {
	// what is its subject in an error message.
	what string
	save func(context.Context) error
}

// add returns an error if there is no room for the write.
func (b *backlog) add(what string, save func(context.Context) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.writes) >= maxBacklog {
		return fmt.Errorf("%s is dropped: %d records are waiting for the ledger already", what, len(b.writes))
	}
	b.writes = append(b.writes, lateWrite{what, save})
	b.scheduleRetry()
	return nil
}

func (b *backlog) scheduleRetry() {
	if b.stopRetry != nil || len(b.writes) == 0 {
		return
	}
	b.stopRetry = b.after(backlogPause, func() {
		ctx, cancel := detached(context.Background())
		defer cancel()
		// Each was reported when it first failed.
		_ = b.drain(ctx)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.stopRetry = nil
		b.scheduleRetry()
	})
}

func (b *backlog) stopRetrying() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopRetry != nil {
		b.stopRetry()
	}
}

// drain saves writes up to the first that may work later. One that never can is dropped, or it would hold up every
// new write. If another call is at it already, this one returns at once.
func (b *backlog) drain(ctx context.Context) error {
	if !b.draining.TryLock() {
		return nil
	}
	defer b.draining.Unlock()
	for {
		b.mu.Lock()
		writes := b.writes
		b.mu.Unlock()
		if len(writes) == 0 {
			return nil
		}
		switch err := writes[0].save(ctx); {
		// Stale means that the ledger has learned more from elsewhere.
		case err == nil, errors.Is(err, store.ErrStale):
		case canNeverBeSaved(err):
			b.report(fmt.Errorf("%s is dropped, since the ledger will never take it: %w", writes[0].what, err))
		default:
			return fmt.Errorf("%d records could not be saved to the ledger: %w", len(writes), err)
		}
		b.mu.Lock()
		b.writes = b.writes[1:]
		b.mu.Unlock()
	}
}

func canNeverBeSaved(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrNotYours) || errors.Is(err, store.ErrInvalid)
}
