package steps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/live/store"
)

type runKey struct {
	caller store.Caller
	id     string
}

// runState is what a service remembers of one run.
type runState struct {
	sync.Mutex
	// open is nil before the first request, and after the run has been finished.
	open *engine.Run
	// finishedBy is the request that got report.
	finishedBy string
	report     engine.Report
}

// resume returns the open run, which it starts or takes up from the ledger if there is none.
func (r *runState) resume(ctx context.Context, g *engine.Guard, opts engine.RunOptions) (*engine.Run, error) {
	for r.open == nil || r.open.CatchUp(ctx) {
		r.reopen(ctx, g, opts)
	}
	if r.open.Disowned() {
		r.open = nil
		return nil, store.ErrNotYours
	}
	return r.open, nil
}

func (r *runState) reopen(ctx context.Context, g *engine.Guard, opts engine.RunOptions) {
	// The run outlives this request, so it must not be half read.
	ctx, cancel := detach(ctx)
	defer cancel()
	if r.open != nil {
		// What cannot be saved now stays with the guard.
		_ = r.open.Release(ctx)
	}
	r.open = g.Run(ctx, opts)
}

// evictRun releases a run only when the service closes. One whose client has gone silent keeps
// its timers, since a person must still hear of its failure by the contract's deadline.
func evictRun(ctx context.Context, r *runState, why runpool.Reason) {
	if why == runpool.Retired && r.open != nil {
		// What cannot be saved now stays with the guard.
		_ = r.open.Release(ctx)
	}
}

// heldRun is an open run that stays in memory until it is released. Other requests may use it meanwhile.
type heldRun struct {
	*engine.Run
	entry *runpool.Entry[runKey, *runState]
}

func (h heldRun) release() { h.entry.Release() }

func (s *Service) holdRun(ctx context.Context, caller store.Caller, run *Run) (heldRun, error) {
	entry := lock(s.runs, runKey{caller, run.ID})
	defer unlock(entry)
	open, err := entry.Value.resume(ctx, s.guard, run.options(caller))
	if err != nil {
		return heldRun{}, err
	}
	entry.Hold()
	return heldRun{open, entry}, nil
}

// Open starts or resumes a run. Its first step does that too.
func (s *Service) Open(ctx context.Context, caller store.Caller, run Run) error {
	if err := run.check(); err != nil {
		return err
	}
	held, err := s.holdRun(ctx, caller, &run)
	if err != nil {
		return err
	}
	defer held.release()
	held.entry.Charge(len(Encode(run)))
	// A client that does not name its executions begins another by opening the run.
	if run.Execution == "" && !s.opts.Observe {
		return held.Restart(ctx)
	}
	return nil
}

// Undo is a clean-up that a person has approved: a step for its client to make, in a run that it then finishes.
type Undo struct {
	Run  Run  `json:"run"`
	Call Call `json:"call"`
}

// Undos lists those that a caller with these tools is to carry out, in order.
func (s *Service) Undos(ctx context.Context, caller store.Caller, tools []string) ([]Undo, error) {
	undos := []Undo{}
	if s.opts.Observe {
		return undos, nil
	}
	due, err := s.guard.Undos(ctx, caller)
	for _, undo := range due {
		if step := undo.Step; slices.Contains(tools, step.Tool) {
			undos = append(undos, Undo{
				Run{ID: undo.Run.ID, Unnamed: true, Labels: undo.Run.Labels},
				Call{Tool: step.Tool, Arguments: JSON(step.Arguments), Step: step.ID, Effect: step.Effect, Undoes: step.Undoes},
			})
		}
	}
	return undos, err
}

// HasUndos reports whether Undos may list any. It costs nothing under a contract that has none.
func (s *Service) HasUndos(ctx context.Context, caller store.Caller) bool {
	return len(s.guard.UndosIfDue(ctx, caller)) > 0
}

// MayBarAnswer reports whether the contract would bar some answers as the run stands, so that none may be shown unchecked.
func (s *Service) MayBarAnswer(ctx context.Context, caller store.Caller, run Run) (bool, error) {
	if err := run.check(); err != nil || s.opts.Observe {
		return false, err
	}
	held, err := s.holdRun(ctx, caller, &run)
	if err != nil {
		return false, err
	}
	defer held.release()
	watch, unknown := held.WatchOnReply(ctx)
	return watch == engine.Hold || unknown != nil, nil
}

// Answer records the answer that the agent is about to give, or returns the failure that bars it.
func (s *Service) Answer(ctx context.Context, caller store.Caller, run Run, text string, sources []string) (*failure.Error, error) {
	if err := run.check(); err != nil {
		return nil, err
	}
	if len(Encode(sources)) > trace.MaxText {
		return nil, refuse(Invalid, "sources is over the limit of %d KiB", trace.MaxText>>10)
	}
	held, err := s.holdRun(ctx, caller, &run)
	if err != nil {
		return nil, err
	}
	defer held.release()
	held.entry.Charge(entryBytes + min(len(text), trace.MaxText))
	barred, _ := errors.AsType[*failure.Error](held.Answer(text, sources))
	if s.opts.Observe {
		return nil, nil
	}
	return barred, nil
}

// Finish ends a run, once for each requestID. A later step with the run's id resumes it.
func (s *Service) Finish(ctx context.Context, caller store.Caller, requestID string, run Run, ending engine.Ending) (engine.Report, error) {
	if err := cmp.Or(CheckName("request_id", requestID), run.check()); err != nil {
		return engine.Report{}, err
	}
	entry := lock(s.runs, runKey{caller, run.ID})
	defer unlock(entry)
	state := entry.Value
	if state.finishedBy == requestID {
		return state.report, nil
	}
	open, err := state.resume(ctx, s.guard, run.options(caller))
	if err != nil {
		return engine.Report{}, err
	}
	report := open.Finish(ctx, ending)
	for i, f := range report.Open {
		report.Open[i] = snapshot(f)
	}
	state.open = nil
	state.finishedBy, state.report = requestID, report
	return report, nil
}
