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
	switch {
	// A harness that declares its own limit for model requests has a policy of its own.
	case c.Retry(s.Class) != failure.RetryAfterDelay || s.Tool.Polls || s.Model && s.DeclaredLimit > 0:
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
func (c *Contract) overSpend(s *Situation) string {
	b, spent := &c.doc.Budget, &s.Spent
	const rounding = 1e-9
	reached := func(amount float64, limit *float64, scale float64) bool {
		return limit != nil && scale > 0 && amount > 0 && amount >= *limit*scale-rounding
	}
	switch {
	case reached(spent.Cost, b.MaxCostRatio, s.Estimate):
		return fmt.Sprintf("Recovery had already cost $%.4g; the limit is %g times the run's estimate of $%.4g.", spent.Cost, *b.MaxCostRatio, s.Estimate)
	case reached(spent.Cost, b.MaxCost, 1):
		return fmt.Sprintf("Recovery had already cost $%.4g; the limit is $%.4g.", spent.Cost, *b.MaxCost)
	case reached(spent.RunCost, b.MaxRunCost, 1):
		return fmt.Sprintf("The run had already cost $%.4g; the limit is $%.4g.", spent.RunCost, *b.MaxRunCost)
	case b.MaxTokens != nil && spent.Tokens > 0 && spent.Tokens >= *b.MaxTokens:
		return fmt.Sprintf("Recovery had already used %d tokens; the limit is %d.", spent.Tokens, *b.MaxTokens)
	case reached(spent.Time.Seconds(), b.MaxTimeRatio, s.Timeout.Seconds()):
		return fmt.Sprintf("Recovery had already taken %s; the limit is %g of the run's timeout of %s.", rounded(spent.Time), *b.MaxTimeRatio, rounded(s.Timeout))
	case b.MaxTime > 0 && spent.Time >= time.Duration(b.MaxTime):
		return fmt.Sprintf("Recovery had already taken %s; the limit is %s.", rounded(spent.Time), b.MaxTime)
	}
	return ""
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
	timed := b.MaxTime > 0 || b.MaxTimeRatio != nil && s.Timeout > 0
	return b.MaxRetries == nil && b.LiveMaxRetries != nil && s.moves() >= *b.LiveMaxRetries ||
		!timed && b.LiveMaxTime > 0 && s.Spent.Time >= time.Duration(b.LiveMaxTime)
}

func (s *Situation) moves() int { return max(s.Attempts-1+len(s.Tried), s.Spent.Moves) }

// canWait reports whether sending the same call again, later, is safe and could work.
func (c *Contract) canWait(s *Situation) bool {
	return c.Retry(s.Class) == failure.RetryAfterDelay && s.Effect != failure.EffectOccurred && (!s.atRisk() || s.HasKey)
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
		case o.meansUnavailable() && c.Family(o.name.class) == "":
			return c.Family(s.Class) == failure.FamilyTransient || s.Class == failure.ToolUnavailable
		}
		return c.inList(classList{o.name}, s.Class)
	})
}

// openFallback returns the first declared fallback that is allowed and untried, or nil.
func (c *Contract) openFallback(s *Situation) *fallbackRule {
	for i := range c.doc.FallbackRules {
		rule := &c.doc.FallbackRules[i]
		tried := slices.ContainsFunc(s.Tried, func(tool string) bool { return MatchesTool(rule.To, tool) })
		if MatchesTool(rule.From, s.Name) && !tried && !s.atRisk() && c.allowsFallback(rule, s) && c.overSpend(s) == "" &&
			c.outsideSets(s, &Move{Decision: failure.Fallback, Tool: rule.To}) == "" {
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
