package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
)

// pruneBatch bounds the time for which pruning holds up other writers.
const pruneBatch = 100

// pruned is the outcome of one batch: how many rows it saw and removed, and the last one's id.
type pruned struct {
	seen, removed int
	last          string
}

func (l *ledger) Prune(ctx context.Context, age time.Duration) (int, error) {
	if age < 0 {
		return 0, fmt.Errorf("cannot prune by a negative age, %s", age)
	}
	runs, err := l.pruneAll(ctx, age, (*txn).pruneRuns)
	if err == nil {
		_, err = l.pruneAll(ctx, age, (*txn).pruneEscalations)
	}
	if err == nil {
		_, err = l.pruneAll(ctx, age, (*txn).pruneEffects)
	}
	return runs, err
}

func (l *ledger) pruneAll(ctx context.Context, age time.Duration, batch func(*txn, time.Time, string) pruned) (int, error) {
	removed, after := 0, ""
	for {
		p, err := update(ctx, l, nil, func(t *txn) (pruned, error) { return batch(t, t.now.Add(-age), after), nil })
		removed, after = removed+p.removed, p.last
		if err != nil || p.seen < pruneBatch {
			return removed, err
		}
	}
}

func (t *txn) pruneRuns(cutoff time.Time, after string) (p pruned) {
	for _, run := range t.IdleRuns(cutoff, after, pruneBatch) {
		p.seen, p.last = p.seen+1, run.ID
		if t.finished(&run, cutoff) {
			t.DeleteRun(run.ID)
			p.removed++
		}
	}
	return p
}

// finished is false for a run that crashed or waits: when it resumes, it must find its writes.
func (t *txn) finished(run *RunRow, cutoff time.Time) bool {
	if run.StoppedBy == "" && (run.Status == Running || run.Status == failure.StatusWaiting) {
		return false
	}
	return !slices.ContainsFunc(t.RunEffects(run.ID), func(e EffectRow) bool { return t.effectMatters(&e, cutoff) }) &&
		!slices.ContainsFunc(t.Escalations(Filter{Run: run.ID}), func(e EscalationRow) bool { return t.escalationMatters(e, cutoff) })
}

func (t *txn) effectMatters(e *EffectRow, cutoff time.Time) bool {
	// Doubt about a write that is safe to repeat holds nothing up.
	inDoubt := e.Unfinished() && !e.Repeatable
	return inDoubt || e.Updated.After(cutoff) || t.hasOpenEscalation(e)
}

func (t *txn) escalationMatters(e EscalationRow, cutoff time.Time) bool {
	binding := !e.Closed && !t.lapsed(e) && e.isApprovedOrDenied()
	// One that expired unanswered is as recent as its deadline.
	recent := e.Updated.After(cutoff) || (e.State == Open && e.Deadline.After(cutoff))
	return t.isOpen(e) || binding || recent
}

func (t *txn) pruneEscalations(cutoff time.Time, after string) (p pruned) {
	for _, e := range t.LooseEscalations(cutoff, after, pruneBatch) {
		p.seen, p.last = p.seen+1, e.ID
		t.pruneEscalation(e, cutoff)
	}
	return p
}

func (t *txn) pruneEscalation(e EscalationRow, cutoff time.Time) {
	if !t.escalationMatters(e, cutoff) {
		t.DeleteEscalation(e.ID)
	}
}

func (t *txn) pruneEffects(cutoff time.Time, after string) (p pruned) {
	for _, e := range t.LooseEffects(cutoff, after, pruneBatch) {
		p.seen, p.last = p.seen+1, e.ID
		t.pruneEffect(&e, cutoff)
	}
	return p
}

func (t *txn) pruneEffect(e *EffectRow, cutoff time.Time) {
	holds := e.Identity != "" && !e.isRetired() && e.State == failure.EffectOccurred && t.inWindow(e, e.Window)
	if !holds && !t.effectMatters(e, cutoff) {
		t.DeleteEffect(e.ID)
	}
}
