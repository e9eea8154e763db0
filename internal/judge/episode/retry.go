package episode

import (
	"cmp"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// retry records another attempt at an episode's operation.
func (t *Tracker) retry(e *Episode, c *call.Call) {
	if c.IssuedWith(e.Latest()) {
		return
	}
	if c.Call.Name != e.Latest().Call.Name && c.Command == nil && c.Kind != call.EditFile {
		t.fallBack(e, c)
		return
	}
	m := t.retryMove(e, c)
	t.take(e, m, c).Earlier = cmp.Or(e.attempts[c.LooseKey()].call, e.Latest())
	if m.Decision == failure.GatherMoreContext {
		return
	}
	e.Retries++
	e.Last = c.Index
	// A repeat that was not sent took effort, but none of the tool's attempts.
	if c.Held {
		return
	}
	e.situation.Attempts++
	if e.situation.Renewed {
		e.situation.Renewed = false
		return
	}
	t.spend(e, c)
	if m.Decision == failure.RetrySameCall {
		e.situation.UnchangedRetries++
		if t.contract.Retry(e.situation.Class) != failure.RetryAfterDelay && c.Failed() {
			e.Useless++
		}
	}
}

func (t *Tracker) retryMove(e *Episode, c *call.Call) contract.Move {
	// The agent did not go against a person by putting a retry to them.
	turnedDown := c.Class == failure.UserRejected && e.situation.Class != failure.UserRejected
	return contract.Move{
		Decision: t.kindOfRetry(e, c), Writes: !c.Reads(), AfterWrite: e.Since().Changes > 0,
		Held: c.Held || turnedDown, Live: c.Fingerprinted() && c.Call.Continues != "",
		Keyed: e.firstUnknown != nil && keyHolds(e.firstUnknown, c),
	}
}

func (t *Tracker) spend(e *Episode, c *call.Call) {
	e.situation.Spent.Cost += t.Cost(c.Event)
	e.situation.Spent.Tokens += c.Tokens.Total()
}

// repeated returns the earlier attempt from which c differs in nothing that could matter.
func (t *Tracker) repeated(e *Episode, c *call.Call) (attempt, bool) {
	earlier, found := e.attempts[c.LooseKey()]
	latest, retry := attempt{e.Latest(), e.failed}, t.contract.Retry(e.situation.Class)
	switch {
	// No prompt cures such a failure, so another one is no change.
	case c.Kind == call.Model && retry != failure.RetryAfterChange:
		return latest, found || retry == failure.RetryNever
	case !c.HasInput():
		e.Unjudged = e.Unjudged || c.Kind != call.Model
		return earlier, found && retry == failure.RetryAfterDelay
	// One call with other arguments may fairly test whether the quota was only theirs. A live run lets all such calls through.
	case e.situation.Class == failure.QuotaExhausted && e.situation.SameError > 1 && !c.Fingerprinted():
		return latest, found || c.Class == failure.QuotaExhausted
	}
	return earlier, found
}

func (t *Tracker) kindOfRetry(e *Episode, c *call.Call) failure.Decision {
	earlier, repeated := t.repeated(e, c)
	// Other work going on meanwhile does not turn a declared wait into a fix.
	waitedAsDeclared := e.Declared() == failure.RetrySameCall && t.contract.Retry(e.situation.Class) == failure.RetryAfterDelay && c.Fingerprinted()
	switch {
	case !repeated, t.addsDemandedKey(e, c):
		return failure.RetryWithModifiedInput
	case waitedAsDeclared:
		return failure.RetrySameCall
	case t.changedSince(e, c, earlier.moment):
		return failure.RetryAfterFix
	case !slices.Equal(c.Filters(), earlier.call.Filters()):
		return failure.GatherMoreContext
	case t.now.Turns > earlier.Turns && !e.excused && !e.Settled:
		e.excused = true
		return failure.RetryAfterFix
	}
	return failure.RetrySameCall
}

// addsDemandedKey reports whether c carries the idempotency key for want of which its input was rejected.
func (t *Tracker) addsDemandedKey(e *Episode, c *call.Call) bool {
	return t.contract.BlamesInput(e.situation.Class) && !c.Fingerprinted() && e.Latest().IdempotencyKey() == "" && c.IdempotencyKey() != ""
}

// changedSince reports whether anything has happened that could give the same call another result.
func (t *Tracker) changedSince(e *Episode, c *call.Call, then moment) bool {
	if e.situation.Renewed || t.now.Changes > then.Changes || t.now.approvals > then.approvals {
		return true
	}
	class := e.situation.Class
	personMatters := c.Kind == call.Model || class == failure.UserRejected || class == failure.Cancelled || t.waitsForPerson(e)
	if personMatters && t.now.Turns > then.Turns && !e.Settled {
		return true
	}
	return (class == failure.Conflict || class == failure.AuthenticationFailed) && e.lastRefresh > then.index
}

// keyHolds reports whether the provider would know again, by its key, for the same request as first.
func keyHolds(first, again *call.Call) bool {
	if first.IdempotencyKey() == "" || first.IdempotencyKey() != again.IdempotencyKey() || !first.SameArguments(again) {
		return false
	}
	kept := first.Tool.Idempotency
	return kept == nil || within(time.Duration(kept.Retention), first, again)
}

// within reports whether two calls are no further apart than a limit. No limit, or no recorded time, passes.
func within(limit time.Duration, first, again *call.Call) bool {
	return limit == 0 || first.Time.IsZero() || again.Time.Sub(first.Time) <= limit
}
