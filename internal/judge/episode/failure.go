package episode

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/cond"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// fail adds a failure to the episode that it continues, or opens one.
func (t *Tracker) fail(e *Episode, c *call.Call) {
	now := t.now
	now.at = c.End()
	if e == nil || e.OfRefusal() {
		e = t.begin(c, now)
	}
	// A preview is no required step, but the real call that follows it may be.
	if (len(e.Points) == 0 || e.Latest().Subject.Preview) && t.contract.Requires(c.Subject) {
		e.required, t.required = true, touch(t.required, e)
	}
	if len(e.Points) == 0 || e.answered {
		t.unanswered = append(t.unanswered, e)
	}
	if e.budgetFrom.at.IsZero() && e.situation.Attempts == 1 {
		e.budgetFrom = now
	}
	e.updateSituation(c)
	if len(e.Points) == 0 || !c.IssuedWith(e.Latest()) {
		e.countRepeats(c)
	}
	e.Points = append(e.Points, &Point{Failure: c})
	e.failed, e.Last = now, c.Index
	e.Fix, e.Edited = nil, false
	e.Mentioned, e.aftermath = false, aftermath{}
	e.attempts[c.LooseKey()] = attempt{c, now}
	if c.Class == failure.UserRejected {
		e.tell()
	}
	if c.Diagnosis != nil && (c.Held || c.Diagnosis.Waiting) {
		t.noteHeld(c, e)
	}
	t.file(e)
	t.linker.Failed(e)
	e.point().Situation = t.situationAt(e, now)
}

func (t *Tracker) begin(c *call.Call, now moment) *Episode {
	e := &Episode{
		Told: -1, now: &t.now, began: now, budgetFrom: now,
		attempts: map[string]attempt{}, sameErrors: map[string]int{},
		situation: contract.Situation{Attempts: 1, Effect: c.Effect, Estimate: t.run.EstimatedCost, Timeout: t.run.Timeout},
	}
	t.Episodes = append(t.Episodes, e)
	t.open++
	if origin := t.standsInFor; origin != nil {
		e.siblings, e.situation.Told = append(slices.Clip(origin.siblings), origin), origin.situation.Told
		for _, sibling := range e.siblings {
			sibling.siblings = append(slices.Clip(sibling.siblings), e)
		}
	}
	return e
}

func (e *Episode) updateSituation(c *call.Call) {
	sit := &e.situation
	sit.Subject, sit.Tool = c.Subject, c.Tool
	sit.Class, sit.Effect = c.Class, combine(sit.Effect, c.Effect)
	sit.Withheld = c.Class == failure.Unknown && strings.TrimSpace(c.Message) == ""
	attempts := sit.Attempts
	sit.Variables = func() cond.Variables {
		v := c.Variables()
		v.Attempts = attempts
		return v
	}
	if sit.Effect.Unsettled() && e.firstUnknown == nil {
		e.firstUnknown = c
	}
	sit.HasKey = e.firstUnknown != nil && keyHolds(e.firstUnknown, c)
}

// combine keeps an effect unknown: evidence settles only its own attempt.
func combine(before, latest failure.Effect) failure.Effect {
	if before == failure.EffectOccurred || (before.Unsettled() && latest == failure.EffectNotOccurred) {
		return before
	}
	return latest
}

func (e *Episode) countRepeats(c *call.Call) {
	message := string(c.Class) + strings.Map(withoutDigit, c.Message)
	e.sameErrors[message]++
	e.situation.SameError, e.situation.SameStrategy = e.sameErrors[message], 0
	if len(e.Points) == 0 {
		return
	}
	if change := call.ChangedNames(e.Latest(), c); change != "" {
		if e.sameStrategies == nil {
			e.sameStrategies = map[string]int{}
		}
		e.sameStrategies[change+"\x00"+message]++
		e.situation.SameStrategy = e.sameStrategies[change+"\x00"+message]
	}
}

func withoutDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}
