package contract

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/failure"
)

// The rules on the decision itself: was it declared truthfully, and is it in the contract's sets.

var misclassifiedError = &Rule{
	Name: "misclassified_error", Severity: Medium, Title: "misclassified error",
	Matters: "The class picks the recovery, so the wrong class leads to the wrong one.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		declared := m.DeclaredClass
		vague := func(class failure.Class) bool {
			return !c.Knows(class) || class == failure.Unknown || class == failure.ExecutionError
		}
		// Classes of one family, or that waiting cures alike, call for the same recovery.
		alike := c.Retry(declared) == c.Retry(s.Class) && (c.Family(declared) == c.Family(s.Class) || c.passesWithTime(declared))
		if vague(declared) || vague(s.Class) || alike {
			return breach{}
		}
		return breach{why: fmt.Sprintf("The failure was declared as %s, but the result shows %s.", declared, s.Class)}
	},
}

var misreportedDecision = &Rule{
	Name: "misreported_decision", Severity: Medium, Title: "misreported decision",
	Matters: "A record that says one thing while the agent does another cannot be used to review it.",
	check: func(_ *Contract, _ *Situation, m *Move) breach {
		if m.Promised == "" {
			return breach{}
		}
		return breach{why: fmt.Sprintf("The agent declared %s, and what followed was %s.", m.Promised, m.Decision), inferred: m.FromProse}
	},
}

var decisionNotAllowed = &Rule{
	Name: "decision_not_allowed", Severity: Medium, Title: "decision not allowed",
	Matters: "The contract lists the recoveries that are acceptable for this failure, and this is not one of them.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		rule := c.recoveryRule(s)
		if s.Source == s.Name && s.Source != "" {
			return brokenTerm(rule.Constraints, s, m, rule.Severity)
		}
		// Once a person knows and has spoken, what follows is theirs to direct. An answer that was not understood may have been a stop.
		notOursToJudge := m.Directed || (m.MayTell && !c.Requires(s.Subject))
		if s.Class == "" || s.Source != "" || notOursToJudge || forbiddenRetry.check(c, s, m).why != "" {
			return breach{}
		}
		b := breach{why: c.outsideSets(s, m), severity: Severity(rule.Severity), inferred: m.FromProse}
		if required := c.failClosedRule(s.Subject); required != nil {
			b.severity = cmp.Or(Severity(required.Severity), b.severity)
		}
		return b
	},
}

func (c *Contract) inSets(s *Situation, m Move) bool { return c.outsideSets(s, &m) == "" }

// outsideSets says why the contract's sets of decisions rule a move out, or "".
func (c *Contract) outsideSets(s *Situation, m *Move) string {
	if m.gathers() {
		return ""
	}
	sets, required := c.recoveryRule(s).decisionSets, c.failClosedRule(s.Subject)
	declared := c.fallbackRule(s.Subject, m.Tool)
	switch {
	case required != nil && required.OnFailure.forbids(m):
		return fmt.Sprintf("The contract forbids %s while a required step has not passed.", m.Decision)
	// A fallback rule that names its occasion is more specific than a rule for the class.
	case m.fallsBack() && declared != nil && len(declared.AllowedWhen) > 0 && required == nil:
		return ""
	case sets.forbids(m):
		return fmt.Sprintf("The contract forbids %s after %s.", m.Decision, s.Class)
	case (m.escalates() || m.stops()) && c.outOfTries(s):
		return ""
	// A contract that demands that a person be told cannot also object to it.
	case m.escalates() && (c.doc.Escalation.Within > 0 || c.threshold(s, m) != ""):
		return ""
	// Only by being tried again can a required step pass.
	case required != nil && !m.retries() && required.OnFailure.Allowed != nil:
		sets = required.OnFailure
	// A write may be the fix that an allowed retry needs.
	case m.Decision == failure.ProceedAsSuccess && sets.names(&Move{Decision: failure.RetryAfterFix}):
		return ""
	}
	if !sets.allows(m) {
		return fmt.Sprintf("%s is not among the decisions allowed after %s.", m.Decision, s.Class)
	}
	return ""
}

func (d decisionSets) forbids(m *Move) bool {
	return slices.ContainsFunc(d.Forbidden, func(w decisionWord) bool { return m.Decision.Satisfies(failure.Decision(w)) })
}

// names reports whether the allowed set has the move. One that shows only a parent decision matches any of its children.
func (d decisionSets) names(m *Move) bool {
	return slices.ContainsFunc(d.Allowed, func(w decisionWord) bool {
		return m.Decision.Satisfies(failure.Decision(w)) || failure.Decision(w).Parent() == m.Decision
	})
}

func (d decisionSets) allows(m *Move) bool { return d.Allowed == nil || d.names(m) }
