package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// What the model knows of an attempt.
const (
	out     = "o" // inside its lease
	adrift  = "a" // past its lease, and not reported
	waived  = "w" // adrift when a person said that it did not occur
	doubted = "u"
	refused = "n"
)

// action is the model's state: one identity's effect, as the interface describes it.
type action struct {
	effect string
	// tries has a letter for each attempt.
	tries    string
	occurred bool
	// fence is the highest that any caller has been shown.
	fence int64
	// ghosts has a bit for each attempt whose grant got no answer, and which the ledger may take back.
	ghosts uint64
}

func (a action) state() failure.Effect {
	switch {
	case a.occurred:
		return failure.EffectOccurred
	case strings.Contains(a.tries, out):
		return store.Pending
	case strings.ContainsAny(a.tries, adrift+doubted):
		return failure.EffectUnknown
	}
	return failure.EffectNotOccurred
}

func (a action) with(i int, try string) action {
	a.tries = a.tries[:i] + try + a.tries[i+1:]
	return a
}

// drift lists what the action may have become with no call: a lease can run out at any moment.
func (a action) drift() []action {
	all := []action{a}
	if i := strings.Index(a.tries, out); i >= 0 {
		all = append(all, a.with(i, adrift))
	}
	for i := range a.tries {
		for _, b := range all {
			if a.ghosts&(1<<i) != 0 && a.tries[i:i+1] != refused {
				all = append(all, b.with(i, refused))
			}
		}
	}
	return all
}

// apply returns the action after a call, and whether the call's answer, if it had one, is right.
func (a action) apply(c *Call) (action, bool) {
	state := a.state()
	switch c.Kind {
	case Claim:
		return a.claim(c)
	case Report:
		return a.report(c), !c.Refused && c.Attempt >= 1 && c.Attempt <= len(a.tries)
	case Escalate:
		return a, c.Refused == (state != failure.EffectUnknown)
	case Check, Decide:
		if c.Refused {
			// Only the ledger knows whether the fence was the latest, or the escalation still open.
			return a, true
		}
		return a.settle(c)
	case Read:
	}
	return a, true
}

func (a action) claim(c *Call) (action, bool) {
	verdict := store.Granted
	switch state := a.state(); {
	case state == failure.EffectOccurred:
		verdict = store.Finished
	case state == store.Pending:
		verdict = store.Busy
	case state == failure.EffectUnknown && !c.Resend:
		verdict = store.Unsettled
	case c.Peek:
		verdict = store.Free
	default:
		if !c.Answered {
			a.ghosts |= 1 << len(a.tries)
		}
		a.tries += out
	}
	return a, !c.Answered || c.Verdict == verdict
}

func (a action) report(c *Call) action {
	i := c.Attempt - 1
	switch {
	case i < 0 || i >= len(a.tries):
	case c.Shows == failure.EffectOccurred:
		a.occurred = true
	case c.Shows == failure.EffectNotOccurred:
		a = a.with(i, refused)
	case a.tries[i:i+1] != refused:
		a = a.with(i, doubted)
	}
	return a
}

func (a action) settle(c *Call) (action, bool) {
	state := a.state()
	switch {
	case c.Kind == Check && c.Fence < a.fence, c.Kind == Decide && state != failure.EffectUnknown && state != store.Pending:
		return a, false
	case c.Shows == failure.EffectOccurred:
		a.occurred = true
	case c.Shows == failure.EffectNotOccurred:
		mayStillArrive := state == store.Pending || (c.Kind == Check && strings.Contains(a.tries, adrift))
		if a.occurred || mayStillArrive {
			return a, false
		}
		a.tries = strings.NewReplacer(adrift, waived, doubted, refused).Replace(a.tries)
	}
	return a, true
}

// shows checks the effect that a call returned.
func (a action) shows(c *Call) (action, bool) {
	if c.Saw == nil {
		return a, c.Kind != Claim || !c.Answered || a.tries == ""
	}
	want := Seen{a.state(), len(a.tries), max(a.fence, c.Saw.Fence), !a.occurred && strings.Contains(a.tries, adrift)}
	a.effect, a.fence = cmp.Or(a.effect, c.Effect), want.Fence
	return a, *c.Saw == want && c.Effect == a.effect
}

var model = porcupine.NondeterministicModel{
	Init: func() []any { return []any{action{}} },
	Step: func(state, input, _ any) (next []any) {
		c := input.(*Call)
		if !c.Answered {
			next = append(next, state)
		}
		for i, a := range state.(action).drift() {
			a, answer := a.apply(c)
			a, view := a.shows(c)
			if c.Kind == Read && i > 0 {
				// A read saves nothing, so a renewal that began in time can still save the lease that it saw run out.
				a = state.(action)
			}
			if answer && view {
				next = append(next, a)
			}
		}
		return next
	},
}

// Verify reports the first action whose calls cannot be put in any order that both real time and the model allow.
// It returns the number of calls that it checked.
func Verify(log []Call) (checked int, _ error) {
	calls, identities := map[string]*Call{}, map[string]string{}
	for _, c := range log {
		if earlier := calls[c.ID]; earlier == nil || !earlier.Answered {
			calls[c.ID] = &c
		}
		if c.Kind == Claim && c.Effect != "" {
			identities[c.Effect] = c.Identity
		}
	}
	actions := map[string][]porcupine.Operation{}
	for _, c := range calls {
		op := porcupine.Operation{Input: c, Call: c.Began, Return: c.Ended}
		if !c.Answered {
			if c.Kind == Read || c.Kind == Escalate || c.Peek {
				continue
			}
			op.Return = math.MaxInt64
		}
		identity := cmp.Or(c.Identity, identities[c.Effect])
		if identity == "" {
			return checked, fmt.Errorf("no claim returned effect %s", c.Effect)
		}
		actions[identity] = append(actions[identity], op)
	}
	for _, identity := range slices.Sorted(maps.Keys(actions)) {
		ops := actions[identity]
		if result := porcupine.CheckOperationsTimeout(model.ToModel(), ops, 2*time.Minute); result != porcupine.Ok {
			return checked, fmt.Errorf("the history of %s is %s:\n%s", identity, result, describe(ops))
		}
		checked += len(ops)
	}
	return checked, nil
}

func describe(ops []porcupine.Operation) string {
	slices.SortFunc(ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var text strings.Builder
	for _, op := range ops {
		_ = json.NewEncoder(&text).Encode(op.Input)
	}
	return text.String()
}
