package episode

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
)

// The calls that Setback itself refused, as an agent's own record shows them. They were not sent, so none is a move.

// refusal notes a call that was refused. If that only restates a failure, it adds nothing to the failure's episode.
// Otherwise it opens one, since what the agent does and says next is still to be judged.
func (t *Tracker) refusal(c *call.Call) {
	e := t.Continues(c)
	t.noteHeld(c, e)
	if e != nil && c.Class == failure.UserRejected {
		e.tell()
	}
	switch {
	case c.Diagnosis.Effect == failure.EffectOccurred:
		if e != nil && e.situation.Effect.Unsettled() {
			t.settle(e, failure.EffectOccurred, c)
		}
	case e != nil && (e.situation.Class == c.Class || !c.MeetsControl()):
		e.Last = c.Index
	case c.Failed():
		t.fail(nil, c)
	}
}

// noteHeld records that Setback stands in a call's way. e is its episode, or nil.
func (t *Tracker) noteHeld(c *call.Call, e *Episode) {
	if t.held == nil {
		t.held = map[slot]*Episode{}
	}
	t.held[slotOf(c, c.Request())] = e
}

// release notes a call that is sent after Setback held it, or asked a person about it.
// What stood in its way has been lifted, by a decision or a check that the agent's record does not show.
func (t *Tracker) release(c *call.Call) {
	if c.Held || (len(t.held) == 0 && !c.Released) {
		return
	}
	key := slotOf(c, c.Request())
	waiting, wasHeld := t.held[key]
	if !wasHeld && !c.Released {
		return
	}
	c.Released = true
	delete(t.held, key)
	if waiting != nil && waiting.Open() && waiting.OfRefusal() {
		waiting.Recovery = &Recovery{Index: c.Index, By: c}
		t.retire(waiting)
	}
	if e := t.Continues(c); e != nil {
		e.endDoubt()
		t.renew(e)
	}
}

// directsTo reports whether the refusal itself names c's operation, as it does a step that must come first.
func (e *Episode) directsTo(c *call.Call) bool {
	return e.OfRefusal() && strings.Contains(e.First().Call.Result.Text(), call.BareName(c.Operation()))
}

// OfRefusal reports whether a refusal opened the episode. It then has no other failure.
func (e *Episode) OfRefusal() bool { return e.First().Refused() }
