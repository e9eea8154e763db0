package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// A run's journal rides to the ledger on its next transaction. These are how long it waits for one, before it gets one of its own.
const (
	shortFlushDelay = 100 * time.Millisecond
	longFlushDelay  = 5 * time.Second
)

func (r *Run) savesEvents() bool { return r.durable || r.watched() }

func (r *Run) openJournal() {
	if !r.opened {
		r.opened = true
		r.journal.Events = append(r.journal.Events, r.opening())
	}
}

// saveWithin sees to it that the journal reaches the ledger in time.
func (r *Run) saveWithin(delay time.Duration) {
	dueSooner := r.stopSave != nil && r.saveDelay <= delay
	if dueSooner || !r.savesEvents() || r.tentative {
		return
	}
	g := r.guard
	if r.stopSave != nil {
		r.stopSave()
	}
	g.mu.Lock()
	g.unsaved[r] = struct{}{}
	g.mu.Unlock()
	r.saveDelay = delay
	r.stopSave = g.after(delay, func() {
		ctx, cancel := detached(context.Background())
		defer cancel()
		r.reportUnsaved(r.Flush(ctx), g.report)
	})
}

// transact makes one ledger call, unlocked, with the journal riding on it.
func (r *Run) transact(ctx context.Context, call func(*store.Journal) error) (err error) {
	// One at a time keeps the events in order.
	r.unlocked(func() {
		select {
		case r.turn <- struct{}{}:
		case <-ctx.Done():
			err = ctx.Err()
		}
	})
	if err != nil {
		return err
	}
	defer func() { <-r.turn }()
	journal := r.takeJournal()
	r.saves++
	r.unlocked(func() { err = call(&journal) })
	r.saves++
	switch {
	case errors.Is(err, store.ErrNotYours):
		r.disowned.Store(true)
	// A refusal saves the journal too.
	case err == nil, errors.Is(err, store.ErrStale), errors.Is(err, store.ErrNotFound):
		r.saveFailing.Store(false)
		r.noteSaved(&journal)
	default:
		r.putBack(&journal)
	}
	return err
}

func (r *Run) takeJournal() store.Journal {
	r.openJournal()
	journal := r.journal
	journal.Run = store.Run{
		ID: r.header.ID, Task: r.header.Task, Caller: r.caller, Status: r.status, Progress: r.progress,
		Execution: r.saved.Execution, Finished: r.ended && r.status != failure.StatusWaiting, Spent: journal.Run.Spent,
		Announced: journal.Run.Announced,
	}
	r.journal, r.stored = store.Journal{}, true
	r.unshared, r.tentative = false, false
	if r.beside {
		r.status = ""
	}
	if r.stopSave != nil {
		r.stopSave()
		r.stopSave = nil
		r.guard.mu.Lock()
		delete(r.guard.unsaved, r)
		r.guard.mu.Unlock()
	}
	return journal
}

func (r *Run) noteSaved(j *store.Journal) {
	if j.Saved.ID == "" {
		return
	}
	nothingCameBetween := j.Saved.Events == r.seen+int64(len(j.Events))
	if nothingCameBetween {
		r.seen = j.Saved.Events
		r.lookAgainSoon()
	} else {
		r.nextLook.Store(0)
	}
	r.learn(&j.Saved)
}

// putBack keeps a journal that could not be saved, in front of what has come since.
func (r *Run) putBack(unsaved *store.Journal) {
	r.journal, r.status = unsaved.Then(&r.journal), cmp.Or(r.status, unsaved.Run.Status)
	r.saveWithin(longFlushDelay)
}

// Release lets go of a run without ending it, since its caller may come back, here or elsewhere.
func (r *Run) Release(ctx context.Context) error {
	r.mu.Lock()
	defer r.unlock()
	r.stopDeadlines()
	// The trace gets the run as far as it has come.
	if r.beside && r.guard.trace != nil {
		r.briefly(ctx, r.catchUp)
	}
	hasNewEvents := r.stored && len(r.journal.Events) > 0
	if r.stopSave == nil && !hasNewEvents {
		return nil
	}
	return r.flush(ctx)
}

// Flush saves the run's journal now.
func (r *Run) Flush(ctx context.Context) error {
	r.mu.Lock()
	defer r.unlock()
	return r.flush(ctx)
}

// saveNow leaves the journal to be tried again if the ledger is away.
func (r *Run) saveNow(ctx context.Context) {
	ctx, cancel := detached(ctx)
	defer cancel()
	r.reportUnsaved(r.flush(ctx), r.report)
}

// reportUnsaved tells of the first of a series of failures.
func (r *Run) reportUnsaved(err error, report func(error)) {
	if err != nil && !r.saveFailing.Swap(true) {
		report(fmt.Errorf("run %s could not be saved to the ledger: %w", r.header.ID, err))
	}
}

func (r *Run) flush(ctx context.Context) error {
	return r.transact(ctx, func(j *store.Journal) error { return r.guard.store.Record(ctx, j) })
}
