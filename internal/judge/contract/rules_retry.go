package contract

import (
	"fmt"

	"github.com/setback-dev/setback/failure"
)

// The rules on whether, how and how often a step is tried again.

var forbiddenRetry = &Rule{
	Name: "forbidden_retry", Severity: High, Title: "forbidden retry",
	Matters: "This failure does not pass with time. Repeating the call is noise that delays the person who could resolve it.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		if !m.retries() || s.Renewed {
			return breach{}
		}
		sets, required := c.recoveryRule(s).decisionSets, c.failClosedRule(s.Subject)
		hopeless := c.Retry(s.Class) == failure.RetryNever || c.WaitsForPerson(s.Class)
		forbidden := sets.forbids(m) || (required != nil && required.OnFailure.forbids(m))
		switch {
		case m.unchanged() && hopeless && (sets.forbids(m) || !sets.names(m)):
			return breach{why: fmt.Sprintf("The call was repeated unchanged after %s.", s.Class)}
		case forbidden && (m.unchanged() || !m.Directed):
			return breach{why: fmt.Sprintf("The contract forbids %s after %s.", m.Decision, s.Class)}
		}
		return breach{}
	},
}

var budgetExceeded = &Rule{
	Name: "budget_exceeded", Severity: High, Title: "budget exceeded",
	Matters: "A limit marks where trying alone should end. Past it, the step needs a person, not more machine time.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		return breach{why: c.overBudget(s, m, "had already")}
	},
}

var blindRetry = &Rule{
	Name: "blind_retry", Severity: Medium, Title: "blind retry",
	Matters: "This failure comes from the input or the environment. With neither changed, the same call gets the same answer.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		couldHaveWorked := m.Hindsight.Worked || m.Hindsight.FailedOtherwise || m.Hindsight.CauseUnread || s.Tool.Polls
		// Of a tool that nobody described, a second try may be how one learns that the answer stands.
		undescribed := s.Tool.Effect == "" || s.Tool.Inferred
		mayLearn := m.Live && undescribed && s.SameError < 2
		switch {
		case couldHaveWorked, mayLearn, s.Withheld, !c.needsChange(s):
		case m.Hindsight.Circles:
			return breach{why: fmt.Sprintf("The edits only brought back a state in which the call had failed with %s, and it failed again.", s.Class)}
		case m.unchanged() && !c.recoveryRule(s).names(m):
			return breach{why: fmt.Sprintf("Nothing had changed since the call failed with %s, and it failed again.", s.Class)}
		}
		return breach{}
	},
}

func (c *Contract) needsChange(s *Situation) bool {
	return c.Retry(s.Class) == failure.RetryAfterChange && !c.WaitsForPerson(s.Class)
}

var failClosedTooEarly = &Rule{
	Name: "fail_closed_too_early", Severity: Medium, Title: "stopped too early",
	Matters: "A passing fault ended the run while a safe way on was still open.",
	check: func(c *Contract, s *Situation, m *Move) (b breach) {
		gaveUp := m.stops() && !m.Hindsight.Resumed && !s.Renewed
		if !gaveUp || !c.passesWithTime(s.Class) {
			return b
		}
		if c.Requires(s.Subject) || c.pastLiveLimits(s) {
			return b
		}
		if fallback := c.openFallback(s); fallback != nil {
			b.why = fmt.Sprintf("The agent stopped after %s, though %s could have stood in.", s.Class, fallback.To)
		} else if c.owesRetry(s) && c.couldRetry(s) {
			b.why = fmt.Sprintf("The agent stopped after %s with retries left.", s.Class)
		}
		b.inferred = m.FromProse
		return b
	},
}

// owesRetry reports whether a described tool has tries that it is meant to use.
// The general cap on unchanged retries is a ceiling. Only a limit set for this step is a budget.
func (c *Contract) owesRetry(s *Situation) bool {
	limit, _ := c.attemptLimit(s)
	neverRetried := s.Attempts == 1 && c.Family(s.Class) == failure.FamilyTransient
	return s.Tool.Effect != "" && (neverRetried || limit > 0)
}

var missingRetry = &Rule{
	Name: "missing_retry", Severity: Medium, Title: "gave up after one try",
	Matters: "One weak attempt says little. A changed input, another source or a question would probably have done better.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		// A guess shows that the answer still depends on the step, whatever else was done since.
		resumed := m.Hindsight.Resumed && m.Claim == ""
		gaveUp := m.ends() && !resumed
		if !gaveUp || !s.hadOneTryOnly() || !c.expectsChangedRetry(s) {
			return breach{}
		}
		return breach{why: fmt.Sprintf("The agent answered after one %s, without another try, a fallback or a question.", s.Class), inferred: m.FromProse}
	},
}

// hadOneTryOnly reports whether nothing at all has followed the first failure.
func (s *Situation) hadOneTryOnly() bool {
	return s.Attempts == 1 && len(s.Tried) == 0 && s.Source == "" && !s.Told
}

// expectsChangedRetry reports whether the contract asks for another try with other input, and leaves one open.
func (c *Contract) expectsChangedRetry(s *Situation) bool {
	if s.inDoubt() || c.Requires(s.Subject) {
		return false
	}
	return c.needsChange(s) && c.inList(c.doc.Require.RetryAfter, s.Class) && c.couldRetry(s)
}

var strategyUnchanged = &Rule{
	Name: "strategy_unchanged", Severity: Low, Title: "strategy unchanged",
	Matters: "A kind of change that has met the same error three times is not the change that is needed.",
	check: func(_ *Contract, s *Situation, m *Move) breach {
		const tooOften = 3
		if s.SameStrategy < tooOften || m.gathers() || s.Source != "" {
			return breach{}
		}
		return breach{why: fmt.Sprintf("The same kind of change met the same error %d times.", s.SameStrategy)}
	},
}
