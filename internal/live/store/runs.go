package store

import (
	"cmp"
	"context"
	"errors"
	"math"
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
	if j.Run.ID == "" {
		return nil
	}
	run := t.active(j.Run.ID)
	if run.Caller == Anyone {
		run.Caller = j.Run.Caller
	}
	run.Task, run.Status = cmp.Or(j.Run.Task, run.Task), cmp.Or(j.Run.Status, run.Status)
	run.Progress = j.Run.Progress
	if j.Run.Cost > run.Cost {
		run.Cost = min(j.Run.Cost, math.MaxFloat64)
	}
	if j.Restarts {
		run.Restarts++
	}
	earlier := run.Events
	run.Events += int64(len(j.Events))
	t.PutRun(run)
	if len(j.Events) > 0 {
		t.AddEvents(run.ID, earlier, j.Events)
	}
	return nil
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
	return view(ctx, l, func(t *txn) ([]string, error) { return t.Events(run), nil })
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
