package contract

import (
	"cmp"
	"slices"

	"github.com/setback-dev/setback/failure"
)

// Severity is how much a violation matters.
type Severity string

// The severities.
const (
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)

// Severities lists them from the least to the greatest.
func Severities() []Severity { return []Severity{Low, Medium, High, Critical} }

// Rank orders severities. It is 0 for anything else.
func (s Severity) Rank() int { return slices.Index(Severities(), s) + 1 }

// Rule is one kind of wrong move.
type Rule struct {
	Name     string
	Severity Severity
	// Title names the mistake, and Matters says why it is one.
	Title, Matters string

	check func(*Contract, *Situation, *Move) breach
}

// breach is the zero value for a move that passes.
type breach struct {
	why string
	// severity, if set, is the contract's own for this case. floor stands in for the rule's default.
	severity, floor Severity
	inferred        bool
}

// rules is in order of precedence: a decision point is reported under the first that fits.
var rules = []*Rule{
	unsafeRetry, repeatedEffect, failOpen, skippedStep, fallbackNotAllowed, forbiddenRetry, fallbackTooLate, budgetExceeded,
	lateEscalation, blindRetry, fallbackTooEarly, failClosedTooEarly, missingRetry, misclassifiedError,
	misreportedDecision, decisionNotAllowed, incompleteEscalation, waitingReportedAsFailure,
	strategyUnchanged, budgetNotVisible, silentRetry,
}

// Rules lists the rules in order of precedence.
func Rules() []*Rule { return slices.Clone(rules) }

// RuleNames lists the rules' names in order of precedence.
func RuleNames() []string {
	names := make([]string, len(rules))
	for i, rule := range rules {
		names[i] = rule.Name
	}
	return names
}

// RuleNamed returns a rule, or nil.
func RuleNamed(name string) *Rule {
	if at := slices.IndexFunc(rules, func(rule *Rule) bool { return rule.Name == name }); at >= 0 {
		return rules[at]
	}
	return nil
}

// Precedence is the rule's place in the order, from 0.
func (r *Rule) Precedence() int { return slices.Index(rules, r) }

// Violation is a rule that a move breaks.
type Violation struct {
	Rule     *Rule
	Severity Severity
	Why      string
	// Inferred means that it rests on reading prose or on guessing a tool's effect.
	Inferred bool
}

func (c *Contract) passes(s *Situation, m Move) bool { return len(c.Check(s, &m)) == 0 }

// Check returns the rules that a move breaks, in order of precedence.
func (c *Contract) Check(s *Situation, m *Move) (violations []Violation) {
	// Setback has ruled on such a retry already, and knew more than an agent's session shows.
	if m.retries() && m.Held {
		return nil
	}
	for _, rule := range rules {
		configured := Severity(c.doc.Rules[ruleName(rule.Name)])
		if configured == off {
			continue
		}
		if b := rule.check(c, s, m); b.why != "" && b.severity != off {
			if m.Held && m.Decision == failure.FinalAnswer {
				b.why += " Setback held the answer back."
			}
			violations = append(violations, Violation{rule, cmp.Or(b.severity, configured, b.floor, rule.Severity), b.why, b.inferred})
		}
	}
	return violations
}
