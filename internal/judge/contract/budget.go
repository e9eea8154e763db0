package contract

import (
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// attemptLimit is the most tries of any kind, and who set that limit. 0 is no limit.
func (c *Contract) attemptLimit(s *Situation) (limit int, setBy string) {
	tighten := func(attempts *int, extra int, by string) {
		if attempts != nil && (limit == 0 || *attempts+extra < limit) {
			limit, setBy = *attempts+extra, by
		}
	}
	if s.DeclaredLimit > 0 {
		tighten(&s.DeclaredLimit, 0, "the trace itself declares")
	}
	tighten(s.Tool.maxAttempts, 0, "the tool's max_attempts allows")
	tighten(c.doc.Budget.MaxRetries, 1, "budget.max_retries allows")
	for _, term := range c.recoveryRule(s).Constraints {
		tighten(term.MaxRetries, 1, "the rule's max_retries allows")
	}
	for i := range c.doc.FallbackRules {
		if rule := &c.doc.FallbackRules[i]; MatchesTool(rule.To, s.Name) {
			for _, term := range rule.Constraints {
				tighten(term.MaxRetries, 1, "the fallback's max_retries allows")
			}
		}
	}
	return limit, setBy
}

// unchangedLimit is the most unchanged retries of a failure that waiting can cure, or nil.
func (c *Contract) unchangedLimit(s *Situation) *int {
	b := &c.doc.Budget
	harnessSetsLimit := s.Model && s.DeclaredLimit > 0
	switch {
	case !c.passesWithTime(s.Class), s.Tool.Polls, harnessSetsLimit:
		return nil
	case s.Tool.Effect.Accumulates() && b.MaxWriteResends != nil:
		return b.MaxWriteResends
	}
	return b.MaxUnchangedRetries
}

// overAttempts says which count of attempts another retry would pass, or "".
func (c *Contract) overAttempts(s *Situation, unchanged bool) string {
	if limit, setBy := c.attemptLimit(s); limit > 0 && s.Attempts >= limit {
		return fmt.Sprintf("Attempt %d is past the %d that %s.", s.Attempts+1, limit, setBy)
	}
	if limit := c.doc.Budget.MaxRetries; limit != nil && s.Spent.Retries > 0 && s.Spent.Retries >= *limit {
		return fmt.Sprintf("The step and those nested with it had used the %d retries that budget.max_retries allows.", *limit)
	}
	if limit := c.unchangedLimit(s); unchanged && limit != nil && s.UnchangedRetries >= *limit {
		return fmt.Sprintf("Unchanged retry %d is past the %d that the contract allows.", s.UnchangedRetries+1, *limit)
	}
	return ""
}

// overSpend says which limit on cost, tokens or time has been reached, or "".
func (c *Contract) overSpend(s *Situation) string { return c.spendingLimit(s, "had already") }

// spendingLimit is overSpend, with the words that say when: "had already", or "would have".
func (c *Contract) spendingLimit(s *Situation, had string) string {
	b, spent := &c.doc.Budget, &s.Spent
	const rounding = 1e-9
	reached := func(amount float64, limit *float64, scale float64) bool {
		return limit != nil && scale > 0 && amount > 0 && amount >= *limit*scale-rounding
	}
	switch {
	case reached(spent.Cost, b.MaxCostRatio, s.Estimate):
		return fmt.Sprintf("Recovery %s cost $%.4g; the limit is %g times the run's estimate of $%.4g.", had, spent.Cost, *b.MaxCostRatio, s.Estimate)
	case reached(spent.Cost, b.MaxCost, 1):
		return fmt.Sprintf("Recovery %s cost $%.4g; the limit is $%.4g.", had, spent.Cost, *b.MaxCost)
	case !s.Model && b.MaxRunCalls != nil && spent.RunCalls >= int(*b.MaxRunCalls):
		return fmt.Sprintf("The run had already made %d tool calls; the limit is %d.", spent.RunCalls, *b.MaxRunCalls)
	case reached(spent.RunCost, b.MaxRunCost, 1):
		return fmt.Sprintf("The run %s cost $%.4g; the limit is $%.4g.", had, spent.RunCost, *b.MaxRunCost)
	case b.MaxTokens != nil && spent.Tokens > 0 && spent.Tokens >= *b.MaxTokens:
		return fmt.Sprintf("Recovery %s used %d tokens; the limit is %d.", had, spent.Tokens, *b.MaxTokens)
	case reached(spent.Time.Seconds(), b.MaxTimeRatio, s.Timeout.Seconds()):
		return fmt.Sprintf("Recovery %s taken %s; the limit is %g of the run's timeout of %s.", had, rounded(spent.Time), *b.MaxTimeRatio, rounded(s.Timeout))
	case b.MaxTime > 0 && spent.Time >= time.Duration(b.MaxTime):
		return fmt.Sprintf("Recovery %s taken %s; the limit is %s.", had, rounded(spent.Time), b.MaxTime)
	}
	return ""
}

// OverRun says which limit on the whole run bars a new step, or "". That on calls bars no model, which has yet to answer.
func (c *Contract) OverRun(s Subject, spent Spent) string {
	return c.overSpend(&Situation{Subject: s, Spent: Spent{RunCost: spent.RunCost, RunCalls: spent.RunCalls}})
}

// EndsRunCalls reports whether so many calls are exactly all that a run may make.
func (c *Contract) EndsRunCalls(calls int) bool {
	return c.doc.Budget.MaxRunCalls != nil && calls == int(*c.doc.Budget.MaxRunCalls)
}

// overBudget says which limit a move would pass, or "".
func (c *Contract) overBudget(s *Situation, m *Move, had string) (why string) {
	if m.PastRunCalls {
		return c.OverRun(s.Subject, s.Spent)
	}
	if m.retries() {
		why = c.overAttempts(s, m.unchanged())
	}
	if why == "" && m.spends() {
		why = c.spendingLimit(s, had)
	}
	return why
}

func rounded(d time.Duration) Duration { return Duration(d.Round(time.Millisecond)) }

// exhausted says why the primary may not be tried again, or "".
func (c *Contract) exhausted(s *Situation) string {
	if over := c.overAttempts(s, true); over != "" {
		return over
	}
	return c.overSpend(s)
}

// pastLiveLimits reports whether a live run stops here, though an audit would not object to more.
func (c *Contract) pastLiveLimits(s *Situation) bool {
	b := &c.doc.Budget
	// Each applies only where the contract sets no limit of that kind.
	hasTimeLimit := b.MaxTime > 0 || (b.MaxTimeRatio != nil && s.Timeout > 0)
	outOfMoves := b.MaxRetries == nil && b.LiveMaxRetries != nil && s.moves() >= *b.LiveMaxRetries
	outOfTime := !hasTimeLimit && b.LiveMaxTime > 0 && s.Spent.Time >= time.Duration(b.LiveMaxTime)
	return outOfMoves || outOfTime
}

// outOfTries reports whether any limit, a live run's included, bars another try.
func (c *Contract) outOfTries(s *Situation) bool { return c.exhausted(s) != "" || c.pastLiveLimits(s) }

func (s *Situation) moves() int { return max(s.Attempts-1+len(s.Tried), s.Spent.Moves) }

// canWait reports whether sending the same call again, later, is safe and could work.
func (c *Contract) canWait(s *Situation) bool {
	return c.passesWithTime(s.Class) && s.Effect != failure.EffectOccurred && (!s.inDoubt() || s.HasKey)
}

// allowsFallback reports whether a rule's occasion has come.
func (c *Contract) allowsFallback(rule *fallbackRule, s *Situation) bool {
	if len(rule.AllowedWhen) == 0 {
		family := c.Family(s.Class)
		return family != failure.FamilyTerminal && family != failure.FamilyWaiting
	}
	return slices.ContainsFunc(rule.AllowedWhen, func(o occasion) bool {
		switch {
		case o.when.Expression != nil:
			return s.Variables != nil && o.when.Holds(s.Variables())
		case o.name.class == budgetExhausted:
			return c.exhausted(s) != ""
		case o.meansUnavailable() && !c.Knows(o.name.class):
			return c.Family(s.Class) == failure.FamilyTransient || s.Class == failure.ToolUnavailable
		}
		return c.inList(classList{o.name}, s.Class)
	})
}

// openFallback returns the first declared fallback that is allowed and untried, or nil.
func (c *Contract) openFallback(s *Situation) *fallbackRule {
	if len(c.doc.FallbackRules) == 0 || s.inDoubt() || c.overSpend(s) != "" {
		return nil
	}
	for i := range c.doc.FallbackRules {
		rule := &c.doc.FallbackRules[i]
		tried := slices.ContainsFunc(s.Tried, func(tool string) bool { return MatchesTool(rule.To, tool) })
		if tried || !rule.isFor(s.Subject) || !rule.canMap(s) {
			continue
		}
		if c.allowsFallback(rule, s) && c.inSets(s, Move{Decision: failure.Fallback, Tool: rule.To}) {
			return rule
		}
	}
	return nil
}

// Unjudged says which limits are off for want of a figure in the run.
func (c *Contract) Unjudged(run *trace.Run, timed bool) (reasons []string) {
	b := &c.doc.Budget
	if !timed && (b.MaxTime > 0 || c.doc.Escalation.Within > 0 || run.Timeout > 0) {
		reasons = append(reasons, "time limits: the trace has no times")
	}
	return reasons
}
