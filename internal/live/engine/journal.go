package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// How long a journal waits for a transaction to ride on, before it gets one of its own.
const (
	soon       = 100 * time.Millisecond
	eventually = 5 * time.Second
)

// maxUnsaved bounds a run's journal while the ledger is away. The trace still gets every event.
const maxUnsaved = 50_000

// The methods of Run from here to transact need its lock.

func (r *Run) nextID() string {
	r.count++
	return r.prefix + strconv.Itoa(r.count)
}

// emit folds an event into the tracker and records it. It is the only way in which a situation changes.
func (r *Run) emit(e *trace.Event, step *call.Call) {
	if e.Time.IsZero() {
		e.Time = r.guard.clock.Now()
	}
	wasTroubled := r.track().HasOpenEpisode()
	// The link goes into the trace, so that an audit does not guess at another.
	if step != nil {
		if continued := r.tracker.Continues(step); continued != nil {
			e.Call.Continues = continued.Latest().ID
		}
	}
	r.tracker.Add(e, step)
	r.record(e, r.durable || r.watched)
	// A resumed run must not find a step failed that has since passed.
	if wasTroubled && r.stored && step != nil && step.Reads() {
		r.save(soon)
	}
	for asked, ids := range r.asked {
		if !asked.Open() {
			r.journal.Closed = append(r.journal.Closed, ids...)
			delete(r.asked, asked)
			r.save(soon)
		}
	}
	r.wary.Store(r.tracker.HasOpenEpisode() || r.stoppedBy != "" || r.ended || r.guard.contract.CapsRuns())
}

func (r *Run) track() *episode.Tracker {
	if r.tracker == nil {
		r.tracker = episode.New(r.guard.contract, &r.header, episode.Exact{Contract: r.guard.contract}, nil)
	}
	return r.tracker
}

// record writes an event to the trace and, if it is to be saved, to the journal.
func (r *Run) record(e *trace.Event, saved bool) {
	if r.guard.opts.Trace != nil {
		r.line = r.header.AppendEvent(r.line[:0], e, redact.Field)
		r.writeTrace(r.line)
	}
	if !saved || len(r.journal.Events) >= maxUnsaved {
		return
	}
	if !r.opened {
		r.opened, r.journal.Events = true, append(r.journal.Events, r.opening())
	}
	r.line = r.header.AppendEvent(r.line[:0], r.withoutOutput(e), redact.Field)
	r.journal.Events = append(r.journal.Events, string(r.line[:len(r.line)-1]))
	if r.watched {
		r.save(soon)
	}
}

// withoutOutput keeps what a tool returned out of the ledger, unless it is what makes the call a failure.
func (r *Run) withoutOutput(e *trace.Event) *trace.Event {
	if e.Call == nil || e.Call.Result == nil {
		return e
	}
	result := *e.Call.Result
	if result.Status != trace.Success || !r.guard.profile(e.Call.Name, e.Type == trace.ModelCall).simple || r.tracker != nil && r.tracker.EpisodeOf(e.ID) != nil {
		return e
	}
	event, call := *e, *e.Call
	event.Call, call.Result, result.Output, result.Fields = &call, &result, "", ""
	return &event
}

// samples reports whether a live view gets one more plain success. A busy run shows it only so many.
func (r *Run) samples(now time.Time) bool {
	const perSecond = 20
	if now.Sub(r.sampledAt) >= time.Second {
		r.sampledAt, r.sampled = now, 0
	}
	r.sampled++
	return r.sampled <= perSecond
}

// opening returns the run_start line.
func (r *Run) opening() string {
	line := r.header.AppendEvent(nil, &trace.Event{Type: trace.RunStart, Time: r.began}, redact.Field)
	line = jsontree.AppendQuoted(append(line[:len(line)-len("}\n")], `,"contract":`...), r.guard.hash())
	if r.resumed {
		line = append(line, `,"resumed":true`...)
	}
	return string(line) + "}"
}

// writeTrace keeps the first of a series of failures for unlock to report.
func (r *Run) writeTrace(line []byte) {
	g := r.guard
	if g.opts.Trace == nil {
		return
	}
	g.traceMu.Lock()
	defer g.traceMu.Unlock()
	if g.torn {
		line = slices.Concat([]byte("\n"), line)
	}
	n, err := g.opts.Trace.Write(line)
	if err == nil && n < len(line) {
		err = io.ErrShortWrite
	}
	if n > 0 {
		g.torn = line[n-1] != '\n'
	}
	if err != nil && !g.traceFailing {
		r.fault = fmt.Errorf("the trace cannot be written, and loses events until it can: %w", err)
		if g.traceErr == nil {
			g.traceErr = r.fault
		}
	}
	g.traceFailing = err != nil
}

func (r *Run) unlock() {
	fault := r.fault
	r.fault = nil
	r.mu.Unlock()
	r.guard.report(fault)
}

// save sees to it that the journal reaches the ledger within a time.
func (r *Run) save(within time.Duration) {
	if !r.durable && !r.watched || r.stopSave != nil && r.saveWithin <= within {
		return
	}
	g := r.guard
	if r.stopSave != nil {
		r.stopSave()
	}
	g.mu.Lock()
	g.unsaved[r] = struct{}{}
	g.mu.Unlock()
	r.saveWithin, r.stopSave = within, g.after(within, func() {
		ctx, cancel := detached(context.Background())
		defer cancel()
		if err := r.Flush(ctx); err != nil && !r.saveFailing.Swap(true) {
			g.report(fmt.Errorf("run %s could not be saved to the ledger: %w", r.header.ID, err))
		}
	})
}

// transact makes one ledger call with the journal riding on it. The caller must not hold the run's lock.
func (r *Run) transact(ctx context.Context, call func(*store.Journal) error) error {
	// One at a time keeps the events in order.
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	r.mu.Lock()
	if !r.opened {
		r.opened, r.journal.Events = true, append(r.journal.Events, r.opening())
	}
	journal := r.journal
	journal.Run = store.Run{ID: r.header.ID, Task: r.header.Task, Caller: r.caller, Status: r.status, Progress: r.progress, Cost: r.cost}
	r.journal, r.stored = store.Journal{}, true
	if r.stopSave != nil {
		r.stopSave()
		r.stopSave = nil
		r.guard.mu.Lock()
		delete(r.guard.unsaved, r)
		r.guard.mu.Unlock()
	}
	r.mu.Unlock()

	err := call(&journal)
	if errors.Is(err, store.ErrNotYours) {
		r.disowned.Store(true)
		return err
	}
	// A refusal saves the journal too.
	if err == nil || errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrNotFound) {
		r.saveFailing.Store(false)
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.journal = store.Journal{
		Events: append(journal.Events, r.journal.Events...), Delivered: append(journal.Delivered, r.journal.Delivered...),
		Closed: append(journal.Closed, r.journal.Closed...), Restarts: journal.Restarts || r.journal.Restarts,
	}
	r.save(eventually)
	return err
}

// Release lets go of a run without ending it, since its caller may come back, here or elsewhere.
func (r *Run) Release(ctx context.Context) error {
	r.mu.Lock()
	for _, stop := range r.deadlines {
		stop()
	}
	unsaved := r.stopSave != nil || r.stored && len(r.journal.Events) > 0
	r.unlock()
	if !unsaved {
		return nil
	}
	return r.Flush(ctx)
}

// Flush saves the run's journal now.
func (r *Run) Flush(ctx context.Context) error {
	return r.transact(ctx, func(j *store.Journal) error { return r.guard.store.Record(ctx, j) })
}
