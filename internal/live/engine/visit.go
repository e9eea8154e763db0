package engine

import (
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/store"
)

// A visit is a run in a process that lives for one request. Its cost must not grow with the run, so it reads no history.

// Visit takes up a run as the ledger has it, with none of its events. saved has no ID if the run is new.
// Only the first visit writes a run_start.
func (g *Guard) Visit(opts RunOptions, saved *store.Run, isFirst bool) *Run {
	r := g.newRun(opts)
	r.mu.Lock()
	defer r.unlock()
	r.status, r.opened = "", !isFirst
	if saved.ID != "" {
		r.saved.Execution = store.DueExecution
		r.learn(saved)
		r.seen, r.stored = saved.Events, true
		r.stoppedBy, r.othersWrote = saved.StoppedBy, true
	}
	r.track()
	r.updateChecks()
	return r
}

// Recall gives a visit those of the run's events that still bear on its steps.
func (r *Run) Recall(lines []string) {
	r.mu.Lock()
	defer r.unlock()
	r.fold(lines)
}

// Witness records an event that no step has made, and returns its id. wasSent marks a call that reached its tool.
// The event bears on no step of this visit.
func (r *Run) Witness(e *trace.Event, wasSent bool) string {
	r.mu.Lock()
	defer r.unlock()
	e.ID = r.nextID()
	if wasSent {
		r.charge(store.Spent{Calls: 1})
	}
	r.addToJournal(e)
	return e.ID
}

// SetStatus says where the run stands, unless it has halted.
func (r *Run) SetStatus(status failure.Status) {
	r.mu.Lock()
	defer r.unlock()
	r.setStatus(status)
}

// Screen returns what in the rest of the run stands against the step, or nil. It grants no attempt, and the step is of no further use.
// Only if it is binding does a run that has reached its limit halt.
func (s *Step) Screen(ctx context.Context, isBinding bool) *failure.Error {
	s.run.mu.Lock()
	defer s.run.unlock()
	s.expand()
	s.sent = s.now()
	refusal := s.admitAttempt()
	if s.capped && isBinding {
		s.haltAtLimit(ctx, refusal)
	}
	return refusal
}
