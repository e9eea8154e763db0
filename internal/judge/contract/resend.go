package contract

import (
	"reflect"
	"slices"
	"sync"

	"github.com/setback-dev/setback/failure"
)

// The rulings for a caller with a retry loop of its own, as agents and model SDKs have. Unless the
// contract sets a budget, such a caller outlasts whatever it would outlast with nothing in between.

var defaultBudget = sync.OnceValue(func() budget {
	// A built-in contract always loads.
	doc, _ := resolve(Default, defaultYAML, nil)
	return doc.Budget.ofOneStep()
})

// ofOneStep keeps the limits on how long a step is tried.
func (b budget) ofOneStep() budget {
	b.MaxRunCost, b.MaxRunCalls = nil, nil
	b.MaxWriteResends, b.Cooldown = nil, 0
	return b
}

// setsBudget reports whether the contract has limits of its own on a step. Those count the caller's resends too.
func (c *Contract) setsBudget(s *Situation) bool {
	limit, _ := c.attemptLimit(new(s.withLimit(0)))
	return limit > 0 || !reflect.DeepEqual(c.doc.Budget.ofOneStep(), defaultBudget())
}

// leavesToCaller reports whether the caller may send again a call whose recovery has ended.
func (c *Contract) leavesToCaller(s *Situation, step *LiveStep) bool {
	if !step.CallerRetries || step.Write.InDoubt || !c.canWait(s) || !c.inSets(s, Move{Decision: failure.RetrySameCall}) {
		return false
	}
	if c.setsBudget(s) {
		return !c.outOfTries(new(s.withLimit(0)))
	}
	return c.overSpend(s) == ""
}

// leaveToCaller ends a recovery without barring the caller's own. It is a handover only if a person is told.
func leaveToCaller(stop Ruling) Ruling {
	stop.Record.Next = failure.NextRetry
	stop.Lifts = "The caller may send it again."
	if !stop.Notice.ToInbox {
		stop.Verdict, stop.Move = HandBack, Move{}
		stop.Reason = "The caller has been given the failure."
	}
	return stop
}

// startsAfresh reports whether a call that follows a failure has a budget of its own.
func (c *Contract) startsAfresh(s *Situation, step *LiveStep) bool {
	if !step.CallerRetries || step.Write.InDoubt {
		return false
	}
	isLimited := c.setsBudget(s) || !c.inSets(s, Move{Decision: failure.RetrySameCall})
	return !step.Latest.Repeated || !isLimited
}

// HasStandIn reports whether a step that has come from its primary to a model has yet another to turn to.
// If not, an open breaker spares a caller that retries nothing, and keeps it from a model that may be back.
func (c *Contract) HasStandIn(primary, model string, reachable Toolbox, used []string) bool {
	return slices.ContainsFunc(reachable, func(name string) bool {
		untried := name != model && !slices.Contains(used, name)
		return untried && (c.standsIn(model, name) || c.standsIn(primary, name))
	})
}
