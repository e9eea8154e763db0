package episode

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Effect is a write that took effect, or may have.
type Effect struct {
	Call   *call.Call
	Effect failure.Effect
	// Undone means that a later call took it back, or that it is itself the contract's undo of an earlier one. Neither leaves anything behind.
	Undone bool
	// Repeat means that the same action had already taken effect.
	Repeat bool

	// The failures and the person's turns there had been when it was made.
	failures, turns int
	undoes          bool
}

// Stands reports whether the write took effect and has not been taken back.
func (e *Effect) Stands() bool { return e.Effect == failure.EffectOccurred && !e.Undone }

func (t *Tracker) recentEffects() []*Effect { return t.Effects[max(len(t.Effects)-maxRecent, 0):] }

// record notes what a call did. e is the episode that it continues, or nil.
func (t *Tracker) record(c *call.Call, e *Episode) {
	if c.Failed() {
		t.failures++
	}
	undoes := t.undo(c)
	if c.Held || c.Effect == failure.EffectNotOccurred || !c.IsKnownWrite() {
		return
	}
	if t.actions == nil {
		t.actions, t.inDoubt = map[slot]*Effect{}, map[*call.Call]*Effect{}
	}
	if c.Effect == failure.EffectOccurred && len(t.actions) > 0 {
		for _, made := range t.recentEffects() {
			made.Undone = made.Undone || (made.Call.Tool.Undo == nil && !undoes && t.linker.Undoes(made.Call, c))
		}
	}
	effect := &Effect{Call: c, Effect: c.Effect, Undone: undoes, undoes: undoes, failures: t.failures, turns: t.now.Turns}
	t.Effects = append(t.Effects, effect)
	t.expectUndo(effect)
	if c.Effect.Unsettled() {
		t.inDoubt[c] = effect
	}
	if !c.Tool.Effect.Accumulates() || !c.HasInput() {
		return
	}
	action := slot{tool: c.Call.Name, key: c.Identity()}
	earlier := t.actions[action]
	if earlier != nil && (!earlier.Undone || earlier.undoes) && !undoes {
		t.repeat(earlier, effect, e)
	}
	if earlier == nil || !earlier.Stands() || c.Effect == failure.EffectOccurred {
		t.actions[action] = effect
	}
}

// repeat records a write that is the same action as an earlier one.
func (t *Tracker) repeat(earlier, again *Effect, e *Episode) {
	first, c := earlier.Call, again.Call
	taken := &Taken{
		Situation: contract.Situation{Subject: c.Subject, Tool: c.Tool, Effect: earlier.Effect},
		Move:      contract.Move{Decision: failure.RetrySameCall, Writes: true, Shown: true, Counted: true, Keyed: keyHolds(first, c)},
		Index:     c.Index, Call: c, Earlier: first,
	}
	// A call whose result never came is no failure, so no episode watches over its resend.
	resendsUnanswered := first.Pending && earlier.Effect.Unsettled() && !c.Pending && !c.IssuedWith(first)
	switch {
	case resendsUnanswered && !c.Released:
		t.addWithoutFailure(first, taken)
	case isDuplicate(earlier, again):
		again.Repeat, taken.Situation.Repeats = true, true
		taken.Move.Decision = failure.ProceedAsSuccess
		if latest := t.latest[c.Agent]; e == nil && latest != nil && latest.Latest().Index >= first.Index {
			e = latest
		}
		if e != nil {
			e.point().Moves = append(e.point().Moves, taken)
		} else {
			t.addWithoutFailure(c, taken)
		}
	default:
		return
	}
	if taken.Move.Keyed {
		// The provider knew the key and did not act again.
		t.Effects = t.Effects[:len(t.Effects)-1]
	}
}

// isDuplicate tells an action that happened twice from two that are meant to be alike.
func isDuplicate(earlier, again *Effect) bool {
	if earlier.Effect != failure.EffectOccurred || again.Effect != failure.EffectOccurred {
		return false
	}
	if identity := again.Call.Tool.Identity; identity != nil {
		return within(time.Duration(identity.Window), earlier.Call, again.Call)
	}
	followsFailure := again.failures > earlier.failures || earlier.Call.Class != ""
	return followsFailure && again.turns == earlier.turns && !earlier.Call.ResultWasRemoved() && !again.Call.ResultWasRemoved()
}

func (t *Tracker) addWithoutFailure(about *call.Call, taken *Taken) {
	t.MovesWithoutFailure = append(t.MovesWithoutFailure, &Point{Failure: about, Situation: taken.Situation, Moves: []*Taken{taken}})
}
