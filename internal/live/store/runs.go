package store

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
)

func (l *ledger) Record(ctx context.Context, j *Journal) error {
	if j == nil {
		return nil
	}
	return l.apply(ctx, j, func(*txn) error { return nil })
}

func (t *txn) record(j *Journal) error {
	if j == nil {
		return nil
	}
	if run, stored := t.Run(j.Run.ID); stored && !run.Admits(j.Run.Caller) {
		return ErrNotYours
	}
	for _, id := range j.Delivered {
		if e, ok := t.Effect(id); ok && !e.Delivered {
			e.Delivered = true
			t.PutEffect(e)
		}
	}
	for _, id := range j.Closed {
		if e, ok := t.Escalation(id); ok {
			t.close(e)
		}
	}
	if j.NotUndone != nil {
		t.askAgain(j.NotUndone)
	}
	if j.Run.ID == "" {
		return nil
	}
	run := t.active(j.Run.ID)
	if run.Caller == Anyone {
		run.Caller = j.Run.Caller
	}
	run.Task, run.Announced = cmp.Or(j.Run.Task, run.Task), run.Announced || j.Run.Announced
	if j.Restarts {
		run.Restarts++
	}
	if run.Finished && (j.Run.Execution > run.Execution || j.Run.Execution == DueExecution) {
		run.startAgain()
	}
	if len(j.Events) > 0 {
		t.AddEvents(run.ID, run.Events, j.Events)
		run.Events += int64(len(j.Events))
	}
	if j.Run.Execution >= run.Execution || j.Run.Execution == DueExecution {
		t.advance(&run, j)
	}
	t.PutRun(run)
	j.Saved = run.Run
	if j.MayHaveUndone {
		t.reviewCleanup(&run)
	}
	return nil
}

// startAgain gives a finished run new budgets. Its clean-up stays open until it has succeeded.
func (r *Run) startAgain() {
	r.Execution++
	r.Start, r.Finished = r.Events, false
	r.Spent, r.Forgiven = Spent{}, Spent{}
	r.Halts = nil
}

// advance applies a journal of the current execution. A halt outweighs any status but an ending.
func (t *txn) advance(run *RunRow, j *Journal) {
	run.Spent.Calls += j.Run.Spent.Calls
	if j.Run.Spent.Cost > 0 {
		run.Spent.Cost = min(run.Spent.Cost+j.Run.Spent.Cost, math.MaxFloat64)
	}
	if run.Finished && !j.Run.Finished {
		return
	}
	run.Progress = j.Run.Progress
	if len(j.Halts) > 0 {
		t.changeHalts(run, j.Halts...)
	}
	isEnding := j.Run.Finished || j.Run.Status == failure.StatusWaiting
	if isEnding || len(run.Halts) == 0 {
		run.Status = cmp.Or(j.Run.Status, run.Status)
	}
	run.Finished = j.Run.Finished
	if j.Recovered && run.Status == failure.StatusSucceeded {
		t.closeFailures(run.ID)
	}
	switch {
	case !run.Finished:
	case run.Status == failure.StatusSucceeded:
		t.dropCleanup(run.ID)
	case run.Status == failure.StatusPartial:
		t.reviewCleanup(run)
	}
}

func (t *txn) closeFailures(run string) {
	for _, e := range t.Escalations(Filter{Run: run, OnlyOpen: true}) {
		if e.Kind == KindFailure {
			t.close(e)
		}
	}
}

// Admits reports whether a caller may act in the run. A program that holds the ledger itself may act in any.
func (r *Run) Admits(caller Caller) bool {
	return caller == "" || caller == Anyone || r.Caller.Admits(caller)
}

// active returns a run, new if need be, as updated now.
func (t *txn) active(id string) RunRow {
	run, ok := t.Run(id)
	if !ok {
		run.Run = Run{ID: id, Caller: Anyone, Status: Running, Created: t.now}
	}
	run.Updated, run.Seq = t.now, t.seq.Add(1)
	return run
}

// touch makes sure that a run is stored, and is not pruned as idle.
func (t *txn) touch(id string) {
	if run, ok := t.Run(id); !ok || !run.Updated.Equal(t.now) {
		t.PutRun(t.active(id))
	}
}

func (l *ledger) Run(ctx context.Context, id string) (Run, error) {
	return view(ctx, l, func(t *txn) (Run, error) {
		run, ok := t.Run(id)
		if !ok {
			return Run{}, notFound("run", id)
		}
		return run.Run, nil
	})
}

func (l *ledger) Runs(ctx context.Context, limit int) ([]Run, error) {
	return view(ctx, l, func(t *txn) (runs []Run, _ error) {
		for _, run := range t.Runs(limit) {
			runs = append(runs, run.Run)
		}
		return runs, nil
	})
}

func (l *ledger) Events(ctx context.Context, run string) ([]string, error) {
	return view(ctx, l, func(t *txn) ([]string, error) { return t.Events(run, 0), nil })
}

func (l *ledger) CatchUp(ctx context.Context, id string, seen int64) (Run, []string, error) {
	var events []string
	run, err := view(ctx, l, func(t *txn) (Run, error) {
		run, ok := t.Run(id)
		if !ok {
			return Run{}, ErrNotFound
		}
		events = nil
		if from := max(seen, run.Start); from < run.Events && !run.Finished {
			events = t.Events(id, from)
		}
		return run.Run, nil
	})
	return run, events, err
}

func (l *ledger) StopRun(ctx context.Context, run, by string) error {
	if by == "" {
		return errNobody
	}
	if run == "" {
		return errors.New("no run was named")
	}
	if err := checkRunID(run); err != nil {
		return err
	}
	return l.apply(ctx, nil, func(t *txn) error {
		t.stop(run, by)
		return nil
	})
}

// stop stores a run that it has not heard of, since one that has only read so far may still write.
func (t *txn) stop(id, by string) {
	run := t.active(id)
	if run.StoppedBy == "" && !run.Finished {
		t.haltByDecision(&run, Halt{Key: haltByPerson, Reason: redact.Secrets(by) + " has stopped the run."})
	}
	run.StoppedBy = cmp.Or(run.StoppedBy, by)
	t.PutRun(run)
	for _, e := range t.Escalations(Filter{Run: id, OnlyOpen: true}) {
		if e.Kind == KindApproval || e.Kind == KindQuestion {
			t.conclude(&e, Decision{Choice: Stop, By: by})
		}
	}
}

func (l *ledger) Keep(ctx context.Context, k *Kept, j *Journal) error {
	if err := checkRunID(k.Run); err != nil {
		return err
	}
	return l.apply(ctx, j, func(t *txn) error {
		t.touch(k.Run)
		t.PutKept(*k)
		return nil
	})
}

func (l *ledger) Kept(ctx context.Context, run, step string) (Kept, error) {
	return view(ctx, l, func(t *txn) (Kept, error) {
		k, ok := t.Kept(run, step)
		if !ok {
			return Kept{}, notFound("the result of step", step)
		}
		return k, nil
	})
}
