package contract

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
)

// The policy that only live runs need.

// Hash identifies the contract with all that it inherits.
func (c *Contract) Hash() string {
	// A contract that has loaded can be printed.
	text, _ := c.YAML()
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// Timing is the contract's waits. A contract that extends none may leave any at 0.
type Timing struct {
	// Cooldown is how long a refusal stands.
	Cooldown                          time.Duration
	Within, ExpiresAfter, RemindAfter time.Duration
	// BreakerFailures is 0 if there is no breaker.
	BreakerFailures int
	BreakerCooldown time.Duration
}

// Timing returns the contract's waits.
func (c *Contract) Timing() Timing {
	e := &c.doc.Escalation
	t := Timing{
		Cooldown: time.Duration(c.doc.Budget.Cooldown), BreakerCooldown: time.Duration(c.doc.Breaker.Cooldown),
		Within: time.Duration(e.Within), ExpiresAfter: time.Duration(e.ExpiresAfter), RemindAfter: time.Duration(e.RemindAfter),
	}
	if c.doc.Breaker.Failures != nil {
		t.BreakerFailures = *c.doc.Breaker.Failures
	}
	return t
}

// Delay returns the wait before an unchanged retry. jitter is in [0, 1), and asked is the dependency's own Retry-After.
func (c *Contract) Delay(s *Situation, asked time.Duration, jitter float64) time.Duration {
	const mostDoublings = 30
	initial := float64(cmp.Or(c.doc.Backoff.Initial, Duration(time.Second)))
	delay := min(initial*float64(int(1)<<min(s.UnchangedRetries, mostDoublings)), float64(cmp.Or(c.doc.Backoff.Max, Duration(time.Hour))))
	// Callers who were all told the same time must not all come back at once.
	return max(time.Duration(delay*(1-jitter/2)), asked+time.Duration(min(initial, float64(asked)/10)*jitter))
}

// OpensBreaker reports whether a failure suggests that the dependency is down. One that limits its callers is not.
func (c *Contract) OpensBreaker(class failure.Class) bool {
	return c.Retry(class) == failure.RetryAfterDelay && class != failure.RateLimited
}

// RetriesLeft counts the retries that a live run may still make, or is -1 if there is no limit.
func (c *Contract) RetriesLeft(s *Situation, unchanged bool) int {
	left := -1
	tighten := func(n int) {
		if left < 0 || n < left {
			left = max(n, 0)
		}
	}
	if limit, _ := c.attemptLimit(s); limit > 0 {
		tighten(limit - s.Attempts)
	}
	if limit := c.unchangedLimit(s); unchanged && limit != nil {
		tighten(*limit - s.UnchangedRetries)
	}
	if b := &c.doc.Budget; b.MaxRetries != nil {
		tighten(*b.MaxRetries - s.Spent.Retries)
	} else if b.LiveMaxRetries != nil {
		tighten(*b.LiveMaxRetries - s.moves())
	}
	return left
}

// Spent says which of a live run's limits has been reached, or "".
func (c *Contract) Spent(s *Situation) string {
	if over := c.exhausted(s); over != "" || !c.pastLiveLimits(s) {
		return over
	}
	return "The budget for this step is spent."
}

// Overspent says which limit on cost, tokens or time bars even a first attempt, or "".
func (c *Contract) Overspent(s *Situation) string { return c.overSpend(s) }

// Bars says which limit stands against a move that spends, or "".
func (c *Contract) Bars(s *Situation, m *Move) string {
	if why := budgetExceeded.check(c, s, m).why; why != "" || !c.pastLiveLimits(s) {
		return why
	}
	return "The budget for this step is spent."
}

// BarsWrites says why no write may be made while a required step stands as it does, or "".
func (c *Contract) BarsWrites(s *Situation) string {
	if violations := c.Check(s, &Move{Decision: failure.ProceedAsSuccess, Writes: true, Notifies: true}); len(violations) > 0 {
		return "The required step " + s.Name + " has not passed, so no write is made."
	}
	return ""
}

// CapsRuns reports whether the cost of a whole run is limited.
func (c *Contract) CapsRuns() bool { return c.doc.Budget.MaxRunCost != nil }

// Inspects reports whether a classify rule could apply to a call, so that even its successes must be read.
func (c *Contract) Inspects(s Subject) bool {
	return slices.ContainsFunc(c.doc.Classify, func(entry classifyEntry) bool { return s.matches(entry.Tool, "") })
}

// DefaultRoute is who is notified where the contract names nobody.
const DefaultRoute = "default"

// Routes names who is notified of a failure. Where no route matches, that is the default for
// what only an operator can resolve: urgent matters, such as a spent budget, and credentials.
func (c *Contract) Routes(s Subject, class failure.Class, urgent bool) (names []string) {
	for _, r := range c.doc.Routes {
		if (r.Classes == nil || c.inList(r.Classes, class)) && (r.Tool == "" || MatchesTool(r.Tool, s.Name)) && !slices.Contains(names, r.Notify) {
			names = append(names, r.Notify)
		}
	}
	switch class {
	case failure.AuthenticationFailed, failure.PermissionDenied, failure.QuotaExhausted, failure.ApprovalRequired:
		urgent = true
	default:
	}
	if names == nil && urgent {
		return []string{DefaultRoute}
	}
	return names
}

// RouteNames lists the names that the contract's routes use.
func (c *Contract) RouteNames() (names []string) {
	for _, r := range c.doc.Routes {
		if !slices.Contains(names, r.Notify) {
			names = append(names, r.Notify)
		}
	}
	return names
}

// MayReplan reports whether a run may carry on without a dependency that is out.
func (c *Contract) MayReplan(s *Situation) bool {
	return c.Family(s.Class) == failure.FamilyDependency && !s.Model && !s.atRisk() && !c.Requires(s.Subject) && len(c.Check(s, &Move{Decision: failure.Replan, Notifies: true})) == 0
}

// Refuses says why a live run must not let its caller make a retry, or "". It also says whether a person must be told first.
func (c *Contract) Refuses(s *Situation, m Move) (why string, notifies bool) {
	m.Shown, m.Counted = true, true
	// Of a tool that nobody described, a second try may be how one learns that the answer stands.
	m.Hindsight.Worked = s.Tool.Effect == "" && s.SameError < 2
	for _, v := range c.Check(s, &m) {
		switch v.Rule {
		case lateEscalation:
			notifies = true
		case strategyUnchanged:
		default:
			return v.Why, false
		}
	}
	return "", notifies
}

// UndescribedEffect gives a Situation its Effect and Unproven after a tool that nobody described has failed.
// A guess that nothing happened still chooses the advice, but is believed only of a tool that plainly reads.
func (c *Contract) UndescribedEffect(tool string, e Evidence) (effect failure.Effect, unproven bool) {
	f := c.EffectOf(e)
	return f.Effect, f.Effect != f.Proven() && !PlainlyReads(tool)
}
