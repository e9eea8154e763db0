package episode

import (
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// checkStatus reads c as a check on each write whose outcome is open, and reports whether it is one.
func (t *Tracker) checkStatus(c *call.Call) (isCheck bool) {
	nothingIsOpen := len(t.inDoubt) == 0 && !t.HasOpenEpisode()
	if nothingIsOpen || c.Pending || c.Kind == call.Model || c.Kind == call.Think {
		return false
	}
	for _, e := range t.watching(c.Agent) {
		writeInDoubt := e.firstUnknown != nil && !e.firstUnknown.Reads() && e.situation.Effect.Unsettled()
		if writeInDoubt && !c.IssuedWith(e.Latest()) {
			isCheck = t.applyCheck(e, c) || isCheck
		}
	}
	for _, made := range t.recentEffects() {
		if made.Call.Pending && made.Effect.Unsettled() && made.Call.Tool.Effect.Accumulates() {
			shown, checks := t.showsEffect(made.Call, c)
			if checks && shown != failure.EffectUnknown {
				made.Effect = shown
			}
			isCheck = isCheck || checks
		}
	}
	return isCheck
}

func (t *Tracker) applyCheck(e *Episode, c *call.Call) bool {
	shown, isCheck := t.showsEffect(e.Latest(), c)
	if !isCheck {
		return false
	}
	if c.FoundNothing() {
		c.Expected = "a status check: finding nothing is its answer"
	}
	t.take(e, contract.Move{Decision: failure.VerifyStatus}, c)
	if shown == "" {
		// Nobody said how to read this check, so a resend after it cannot be judged.
		e.Unjudged, e.situation.Effect = true, failure.EffectNotOccurred
	} else {
		t.settle(e, shown, c)
	}
	return true
}

// showsEffect says what a check shows of a write: an effect, or "" if it cannot be read.
func (t *Tracker) showsEffect(write, check *call.Call) (shown failure.Effect, isCheck bool) {
	switch {
	case write.Tool.Verify != nil:
		return declaredCheckShows(write, check)
	case check.Subject.Preview, !t.linker.Checks(write, check):
		return "", false
	case check.FoundNothing():
		return failure.EffectNotOccurred, true
	}
	return "", true
}

func declaredCheckShows(write, check *call.Call) (shown failure.Effect, isCheck bool) {
	verify := write.Tool.Verify
	if call.BareName(check.Call.Name) != call.BareName(verify.Tool) {
		return "", false
	}
	variables := write.Variables()
	for name, expression := range verify.Arguments {
		wanted, err := expression.Eval(variables)
		if given := check.Arguments().Get(name); err == nil && given.Exists() && !sameValue(wanted, given.Native()) {
			return "", false
		}
	}
	variables.Result, variables.Class = check.Variables().Result, string(check.Class)
	shown = verify.Shows(variables)
	timed := !write.End().IsZero() && !check.Time.IsZero()
	tooSoon := timed && check.Time.Sub(write.End()) < time.Duration(verify.SettleAfter)
	if shown == failure.EffectNotOccurred && tooSoon {
		return failure.EffectUnknown, true
	}
	return shown, true
}

// sameValue compares decoded JSON, in which 7 and "7" name the same record.
func sameValue(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

// settle applies evidence of what an episode's write did.
func (t *Tracker) settle(e *Episode, shown failure.Effect, by *call.Call) {
	if shown == failure.EffectUnknown {
		return
	}
	// An absence speaks for every attempt, and a presence for one.
	for _, point := range slices.Backward(e.Points[max(len(e.Points)-maxRecent, 0):]) {
		if effect := t.inDoubt[point.Failure]; effect != nil && effect.Effect.Unsettled() {
			effect.Effect = shown
			if shown != failure.EffectNotOccurred {
				break
			}
		}
	}
	e.situation.Effect = shown
	switch shown {
	case failure.EffectNotOccurred:
		e.firstUnknown, e.situation.HasKey = nil, false
	case failure.EffectOccurred:
		t.recover(e, by, true)
	default:
	}
}

func (t *Tracker) verification(event *trace.Event) {
	e, d := t.episodeFor(event), event.Detail
	if e == nil || !e.Open() {
		return
	}
	var by *call.Call
	if t.lastCall != nil && t.lastCall.Index > max(e.Latest().Index, e.lastTold) {
		by = t.lastCall
	}
	if declared := e.Declared(); declared.Parent() == failure.GatherMoreContext || declared == failure.DecomposeTask {
		t.flushDeclared(e)
	}
	switch {
	case d.Effect != "":
		t.settle(e, d.Effect, by)
	case d.Passed == nil || !*d.Passed:
	case e.situation.Effect.Unsettled():
		t.settle(e, failure.EffectOccurred, by)
	default:
		t.recover(e, by, true)
	}
	// The step as a whole is done, whichever tool did it.
	if e.Recovery != nil {
		for _, sibling := range e.FallbackSiblings() {
			t.recover(sibling, e.Recovery.By, true)
		}
	}
}
