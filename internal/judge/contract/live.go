package contract

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
)

// The waits and counts that only live runs need.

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

// delay returns the wait before an unchanged retry. jitter is in [0, 1), and asked is the dependency's own Retry-After.
func (c *Contract) delay(s *Situation, asked time.Duration, jitter float64) time.Duration {
	const mostDoublings = 30
	b := c.backoffOf(&s.Tool)
	initial := float64(b.Initial)
	delay := min(initial*float64(int(1)<<min(s.UnchangedRetries, mostDoublings)), float64(b.Max))
	// Callers who were all told the same time must not all come back at once.
	return max(time.Duration(delay*(1-jitter/2)), asked+time.Duration(min(initial, float64(asked)/10)*jitter))
}

// backoffOf fills in what a tool leaves out. The general max does not cut short a tool's own first delay.
func (c *Contract) backoffOf(t *Tool) backoff {
	b := backoff{cmp.Or(c.doc.Backoff.Initial, Duration(time.Second)), cmp.Or(c.doc.Backoff.Max, Duration(time.Hour))}
	if own := t.backoff; own != nil {
		b = backoff{cmp.Or(own.Initial, b.Initial), cmp.Or(own.Max, max(b.Max, own.Initial))}
	}
	return b
}

// OpensBreaker reports whether a failure suggests that the dependency is down. One that limits its callers is not.
func (c *Contract) OpensBreaker(class failure.Class) bool {
	return c.passesWithTime(class) && class != failure.RateLimited
}

// retriesLeft counts the retries that a live run may still make, or is -1 if there is no limit.
func (c *Contract) retriesLeft(s *Situation, unchanged bool) int {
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

// CapsRuns reports whether the cost or the calls of a whole run are limited.
func (c *Contract) CapsRuns() bool {
	return c.doc.Budget.MaxRunCost != nil || c.doc.Budget.MaxRunCalls != nil
}

// Inspects reports whether a classify rule could apply to a call, so that even its successes must be read.
func (c *Contract) Inspects(s Subject) bool {
	return slices.ContainsFunc(c.doc.Classify, func(entry classifyEntry) bool { return s.matches(entry.Tool, "") })
}

// KeyLeft returns for how long a key of that age still protects a resend. A tenth of its retention is left for the request to travel in.
func KeyLeft(age, retention time.Duration) time.Duration { return retention - retention/10 - age }
