package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func (l *ledger) Settle(ctx context.Context, ev *Evidence, j *Journal) (Effect, error) {
	if ev.Shows != failure.EffectOccurred && ev.Shows != failure.EffectNotOccurred && !ev.Shows.Unsettled() {
		return Effect{}, fmt.Errorf("%w: evidence cannot show %q", ErrInvalid, ev.Shows)
	}
	if ev.Source != FromAttempt && ev.Source != FromCheck && ev.Source != FromPerson {
		return Effect{}, fmt.Errorf("%w: evidence cannot come from %q", ErrInvalid, ev.Source)
	}
	return update(ctx, l, j, func(t *txn) (Effect, error) {
		e, err := t.effect(ev.Effect)
		if err != nil {
			return Effect{}, err
		}
		if ev.Forget {
			t.forget(e)
			return Effect{}, nil
		}
		if ev.Source == FromAttempt {
			err = t.settleAttempt(e, ev)
		} else {
			err = t.settleWhole(e, ev)
		}
		return t.present(e), err
	})
}

func (t *txn) forget(e *EffectRow) {
	for _, about := range t.About(e.ID) {
		t.close(about)
	}
	t.Untie(e.Run, e.ID)
	t.DeleteEffect(e.ID)
}

func (t *txn) settleAttempt(e *EffectRow, ev *Evidence) error {
	i := e.try(ev.Fence)
	if i < 0 {
		if ev.Shows != failure.EffectOccurred {
			return stale("no such attempt is on record")
		}
		// The attempt was dropped from the row as old and harmless, but a success always holds.
		e.Tries = append(e.Tries, Try{Fence: ev.Fence, Shows: failure.EffectNotOccurred})
		i = len(e.Tries) - 1
	}
	t.report(e, i, ev)
	return nil
}

// report applies what the sender of one attempt saw.
func (t *txn) report(e *EffectRow, i int, ev *Evidence) {
	try := &e.Tries[i]
	endsLate := try.Shows == failure.EffectUnknown && try.Ending == contract.MayBeRunning && ev.Ending != contract.MayBeRunning
	if !try.learns(ev.Shows) && !endsLate {
		return
	}
	if try.Shows == Pending || endsLate {
		// A check that began while the attempt was running counts for nothing. And a reader whose
		// clock was later than this transaction's may have been shown the next fence, as adrift.
		e.Fence++
	}
	wasOut := try.Out
	try.Shows, try.Ending = ev.Shows, ev.Ending
	try.Out = false
	e.QuietSince, e.Updated = t.now, t.now

	contradicts := e.isContradictedBy(try, ev.Shows)
	switch {
	case e.State == failure.EffectOccurred:
		lacksOwnReply := e.SettledBy != FromAttempt || e.Result == ""
		if ev.Shows == failure.EffectOccurred && lacksOwnReply && ev.Result != "" {
			// The tool's own reply is better than a stand-in for it.
			e.Result = ev.Result
		}
		t.PutEffect(*e)
	case ev.Shows == failure.EffectOccurred:
		t.setState(e, ev.Shows, ev)
	case e.stateOfTries() != e.State || (wasOut && e.State.Unsettled()):
		t.setState(e, e.stateOfTries(), ev)
	default:
		t.PutEffect(*e)
	}
	if contradicts {
		t.contradict(e, ev)
	}
}

// isContradictedBy reports whether what an attempt shows goes against how the effect has been settled since it began.
func (e *EffectRow) isContradictedBy(try *Try, shows failure.Effect) bool {
	if shows == failure.EffectOccurred || shows == failure.EffectPartial {
		return e.Refuted > try.Fence
	}
	markedAsDone := e.State == failure.EffectOccurred && e.SettledBy != FromAttempt
	return markedAsDone && e.Attempts == 1 && shows == failure.EffectNotOccurred
}

// learns reports whether a report adds to what is known, since reports may repeat and pass each other.
func (try *Try) learns(shows failure.Effect) bool {
	switch {
	case try.Shows == failure.EffectOccurred:
		return false
	case try.Out || shows == failure.EffectOccurred:
		return true
	}
	return shows != try.Shows && shows != failure.EffectUnknown && try.Shows != failure.EffectPartial
}

// settleWhole applies the word of a check or a person, which covers every attempt so far.
func (t *txn) settleWhole(e *EffectRow, ev *Evidence) error {
	switch {
	case ev.Source == FromCheck && ev.Fence != e.Fence:
		return stale("the effect changed while it was being checked")
	case e.State == Pending && ev.Shows != failure.EffectOccurred && ev.Shows != failure.EffectUnknown:
		return stale("an attempt is out")
	case ev.Source == FromCheck && ev.Shows == failure.EffectNotOccurred && e.adrift():
		return stale("an attempt that was never reported may still arrive")
	case ev.Shows == e.State || ev.Shows == failure.EffectUnknown:
		return nil
	case e.State == failure.EffectOccurred:
		return stale("the effect has occurred")
	}
	refuted := e.State == failure.EffectNotOccurred
	if ev.Shows != failure.EffectOccurred {
		for i := range e.Tries {
			if try := &e.Tries[i]; try.Shows.Unsettled() || (refuted && i == len(e.Tries)-1) {
				try.Shows = ev.Shows
			}
		}
	}
	t.setState(e, ev.Shows, ev)
	if refuted {
		t.contradict(e, ev)
	}
	return nil
}

// setState moves the fence, so that checks under way go stale, and saves a state with its evidence.
func (t *txn) setState(e *EffectRow, state failure.Effect, ev *Evidence) {
	// A journal may tell of a delivery just ahead of the attempt's own success, and of no other.
	e.Delivered = e.Delivered && state == failure.EffectOccurred && ev.Source == FromAttempt
	e.Fence++
	e.State, e.Updated = state, t.now
	e.SettledBy, e.Note = ev.Source, ev.Note
	if state == failure.EffectOccurred {
		e.Result, e.Settled = ev.Result, t.now
		e.Undo = cmp.Or(ev.Undo, e.Undo)
	}
	if state == failure.EffectNotOccurred {
		e.Refuted = e.Fence
	}
	t.PutEffect(*e)
	if e.Unfinished() {
		return
	}
	for _, about := range t.About(e.ID) {
		if about.Kind != KindContradiction {
			t.close(about)
		}
	}
	if state == failure.EffectOccurred {
		t.noteOccurred(e)
	}
}

// contradict tells a person, in plain words if the evidence brought none.
func (t *txn) contradict(e *EffectRow, ev *Evidence) {
	request := Escalation{Run: e.Run, Step: e.Step, Tool: e.Tool, Brief: Brief{
		Summary: fmt.Sprintf("Late evidence shows %s for a write that had been settled otherwise.", ev.Shows),
		Needs:   "Check how often the write took effect.",
		Silence: "Nothing is undone or repeated.",
	}}
	if ev.Contradiction != nil {
		request = *ev.Contradiction
	}
	request.Kind, request.Effect = KindContradiction, e.ID
	if request.Topic == "" {
		request.Topic = "contradiction/" + e.ID
	}
	t.open(&request)
}
