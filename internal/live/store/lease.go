package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func (l *ledger) Renew(ctx context.Context, effect string, fence int64, lease time.Duration) error {
	if lease <= 0 {
		return errors.New("a renewal needs a lease")
	}
	return l.apply(ctx, nil, func(t *txn) error {
		e, err := t.effect(effect)
		if err != nil {
			return err
		}
		i := e.try(fence)
		if e.State != Pending || i < 0 || e.Tries[i].Shows != Pending {
			return stale("the attempt is no longer pending")
		}
		e.Tries[i].Lease = later(e.Tries[i].Lease, t.now.Add(lease))
		e.Updated = t.now
		t.PutEffect(*e)
		return nil
	})
}

func (l *ledger) Effect(ctx context.Context, id string) (Effect, error) {
	return view(ctx, l, func(t *txn) (Effect, error) {
		e, err := t.effect(id)
		if err != nil {
			return Effect{}, err
		}
		return t.present(e), nil
	})
}

func (l *ledger) Effects(ctx context.Context, run string) ([]Effect, error) {
	return view(ctx, l, func(t *txn) ([]Effect, error) { return t.presentAll(t.RunEffects(run)), nil })
}

func (l *ledger) Orphans(ctx context.Context, quiet time.Duration) ([]Effect, error) {
	return view(ctx, l, func(t *txn) (orphans []Effect, _ error) {
		for _, e := range t.AllUnfinished() {
			t.refresh(&e)
			inDoubt := e.State.Unsettled() && !e.Repeatable
			if inDoubt && t.now.Sub(e.Updated) >= quiet && !t.hasOpenEscalation(&e) {
				orphans = append(orphans, t.present(&e))
			}
		}
		return orphans, nil
	})
}

func (t *txn) hasOpenEscalation(e *EffectRow) bool {
	return slices.ContainsFunc(t.About(e.ID), t.isOpen)
}

func (t *txn) effect(id string) (*EffectRow, error) {
	if e := t.found(t.Effect(id)); e != nil {
		return e, nil
	}
	return nil, notFound("effect", id)
}

// found refreshes the result of a look-up, and is nil if there was none.
func (t *txn) found(e EffectRow, ok bool) *EffectRow {
	if !ok {
		return nil
	}
	t.refresh(&e)
	return &e
}

// refresh applies what time and deaths have done to an effect, and gives it its own Tries.
// A reader reaches the same fence as the writer that later saves the change, so it need not write.
func (t *txn) refresh(e *EffectRow) {
	e.Tries = slices.Clone(e.Tries)
	if !e.Unfinished() {
		return
	}
	before := e.Fence
	for i := range e.Tries {
		try := &e.Tries[i]
		dead := try.Out && try.Owner != "" && t.Dead(try.Owner)
		expired := !t.now.Before(try.Lease)
		if try.Shows == Pending && (dead || expired) {
			try.Shows = failure.EffectUnknown
			e.State = e.stateOfTries()
			e.Fence++
			if expired {
				e.QuietSince, e.Updated = later(e.QuietSince, try.Lease), later(e.Updated, try.Lease)
			}
		}
		if dead {
			// It may have been sent at the last moment, so a check made while it was adrift counts for nothing.
			try.Out, e.QuietSince = false, t.now
			e.Fence++
		}
	}
	if t.writable && e.Fence != before {
		t.PutEffect(*e)
	}
}

// stateOfTries is the state that the attempts add up to, when none is known to have occurred.
func (e *EffectRow) stateOfTries() failure.Effect {
	for _, state := range [...]failure.Effect{Pending, failure.EffectPartial, failure.EffectUnknown} {
		if slices.ContainsFunc(e.Tries, func(try Try) bool { return try.Shows == state }) {
			return state
		}
	}
	return failure.EffectNotOccurred
}

func (e *EffectRow) adrift() bool {
	return e.Unfinished() && slices.ContainsFunc(e.Tries, func(try Try) bool { return try.Out && try.Shows.Unsettled() })
}

func (e *EffectRow) ending() contract.Ending {
	for _, ending := range [...]contract.Ending{contract.MayBeRunning, contract.Answered, contract.Refused} {
		if slices.ContainsFunc(e.Tries, func(try Try) bool { return try.Shows.Unsettled() && try.Ending == ending }) {
			return ending
		}
	}
	return contract.MayBeRunning
}

// try finds the attempt that was granted with a fence, or is -1.
func (e *EffectRow) try(fence int64) int {
	return slices.IndexFunc(e.Tries, func(try Try) bool { return try.Fence == fence })
}

func (t *txn) present(e *EffectRow) Effect {
	effect := e.Effect
	effect.Adrift, effect.Ending = e.adrift(), e.ending()
	effect.KeyAge = max(0, t.now.Sub(e.KeySaved))
	if e.State != Pending {
		effect.Quiet = max(0, t.now.Sub(e.QuietSince))
	}
	return effect
}

// inWindow reports whether an effect that occurred still holds its identity.
func (t *txn) inWindow(e *EffectRow, window time.Duration) bool {
	return window == 0 || t.now.Sub(e.Settled) < window
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Present returns stored effects as they stand now, for a backend that lists them in its own way.
func Present(rows Rows, stored []EffectRow) []Effect {
	return (&txn{Rows: rows, now: rows.Now()}).presentAll(stored)
}

func (t *txn) presentAll(stored []EffectRow) (effects []Effect) {
	for _, e := range stored {
		t.refresh(&e)
		effects = append(effects, t.present(&e))
	}
	return effects
}
