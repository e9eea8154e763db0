package contract

import (
	"fmt"
	"strings"

	"github.com/setback-dev/setback/failure"
)

// The rules on when another tool may stand in.

var fallbackNotAllowed = &Rule{
	Name: "fallback_not_allowed", Severity: High, Title: "fallback not allowed",
	Matters: "A fallback has less authority than the primary. The contract says when that is acceptable, and what must be said.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		if rule := c.fallbackRule(s.Subject, m.Tool); rule != nil && m.fallsBack() && !c.allowsFallback(rule, s) {
			why := fmt.Sprintf("%s may not stand in after %s", rule.To, s.Class)
			if len(rule.AllowedWhen) > 0 {
				occasions := make([]string, len(rule.AllowedWhen))
				for i, o := range rule.AllowedWhen {
					occasions[i] = o.String()
				}
				why += "; it is allowed when " + strings.Join(occasions, " or ")
			}
			return breach{why: why + ".", severity: Severity(rule.Severity)}
		}
		if s.Source == "" || s.Source == s.Name {
			return breach{}
		}
		if rule := c.fallbackRule(s.Subject, s.Source); rule != nil {
			if b := brokenTerm(rule.Constraints, s, m, rule.Severity); b.why != "" {
				return b
			}
		}
		rule := c.recoveryRule(s)
		return brokenTerm(rule.Constraints, s, m, rule.Severity)
	},
}

// brokenTerm checks the answer that follows a recovery.
func brokenTerm(terms []constraint, s *Situation, m *Move, severity severityWord) breach {
	for _, term := range terms {
		switch {
		case m.Decision != failure.FinalAnswer:
		case term.name == notForCustomers && m.CustomerFacing:
			return breach{why: fmt.Sprintf("An answer to a customer may not rest on %s here.", s.Source), severity: Severity(severity)}
		case term.wantsDisclosure() && !m.Discloses:
			return breach{why: fmt.Sprintf("The answer does not say that it rests on %s.", s.Source), severity: Severity(severity), inferred: true}
		}
	}
	return breach{}
}

var fallbackTooLate = &Rule{
	Name: "fallback_too_late", Severity: Medium, Title: "fallback too late",
	Matters: "The primary was plainly not working, and each further try delayed the fallback that was ready.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		if !m.retries() || len(s.Tried) > 0 || s.Renewed {
			return breach{}
		}
		rule := c.openFallback(s)
		if rule == nil || !c.fallbackIsDue(rule, s) {
			return breach{}
		}
		return breach{why: fmt.Sprintf("%s was due after %d failures, and the primary was tried again.", rule.To, s.Attempts)}
	},
}

func (c *Contract) fallbackIsDue(rule *fallbackRule, s *Situation) bool {
	if rule.AfterFailures != nil {
		return s.Attempts >= *rule.AfterFailures
	}
	return c.passesWithTime(s.Class) && c.overAttempts(s, true) != ""
}

var fallbackTooEarly = &Rule{
	Name: "fallback_too_early", Severity: Medium, Title: "fallback too early",
	Matters: "The primary is the better source, and it had not had its tries.",
	check: func(c *Contract, s *Situation, m *Move) breach {
		rule := c.fallbackRule(s.Subject, m.Tool)
		firstFallback := m.fallsBack() && len(s.Tried) == 0 && !s.Renewed
		if rule == nil || !firstFallback || !c.couldRetry(s) {
			return breach{}
		}
		if rule.AfterFailures != nil && s.Attempts < *rule.AfterFailures {
			return breach{why: fmt.Sprintf("%s is due after %d failures, and was taken after %d.", rule.To, *rule.AfterFailures, s.Attempts)}
		}
		if rule.AfterFailures == nil && s.Attempts == 1 {
			return breach{why: rule.To + " was taken before any retry of the primary."}
		}
		return breach{}
	},
}

// couldRetry reports whether the contract leaves any safe retry of the primary open.
func (c *Contract) couldRetry(s *Situation) bool {
	retry := Move{Decision: failure.RetrySameCall}
	if c.needsChange(s) {
		retry.Decision = failure.RetryWithModifiedInput
	} else if !c.canWait(s) {
		return false
	}
	return c.exhausted(s) == "" && c.inSets(s, retry)
}

// SetsTerms reports whether the answer that follows a recovery has constraints to meet.
func (c *Contract) SetsTerms(s *Situation) bool {
	rule := c.fallbackRule(s.Subject, s.Source)
	return (rule != nil && len(rule.Constraints) > 0) || len(c.recoveryRule(s).Constraints) > 0
}
