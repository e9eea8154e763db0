package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// mostAdmissions bounds how often a step starts over because the ledger has moved on.
const mostAdmissions = 100

// admit takes a call from its caller, who may be repeating one that failed.
func (s *Step) admit(ctx context.Context) Next {
	s.admissions++
	switch {
	case s.depth >= maxDepth:
		return s.refuse(s.refusal(failure.UnsafeActionBlocked, fmt.Sprintf("Past a limit: more than %d nested steps.", maxDepth), "Nest fewer steps."))
	case s.admissions-s.polls > mostAdmissions:
		f := s.refusal(failure.Conflict, "Other callers keep changing the action's entry in the ledger.", "Call the step again.")
		f.Record.Retry, f.Record.Next = failure.RetryAfterDelay, failure.NextRetry
		return Next{Action: Stop, Failure: f}
	}
	if s.admissions == 1 && s.needsLatest() {
		s.unread = s.run.catchUp(ctx)
	}
	if next, found := s.recall(ctx); found {
		return next
	}
	s.callersRetry = nil
	s.episode = s.run.track().Continues(s.probe())
	why, asksLedger := s.questionForLedger()

	personWasTold := s.episode != nil && s.episode.Situation().Told
	if personWasTold {
		s.denial = cmp.Or(s.readDecision(ctx), s.denial)
		// A no bars every attempt from here on, but the ledger still says what earlier ones did.
		if s.denial != nil {
			s.keyRefused = true
			return s.claimAndSend(ctx, nil)
		}
	}
	if asksLedger {
		if next, free := s.claim(ctx, why); !free {
			return next
		}
	}
	s.renewAfterCooldown()
	refusal := s.admitRetry()
	// A step that another process began is going on, not being repeated, so it takes its next move.
	takenOver := s.spec.Earlier > 0 && !s.spec.ByModel && !personWasTold
	if refusal != nil && takenOver {
		s.callersRetry = nil
		s.latest.call = s.episode.Latest()
		s.beginRecovery()
		return s.decide(ctx)
	}
	return s.claimAndSend(ctx, refusal)
}

// questionForLedger says what the ledger must be asked before the run's own record of a write is relied on.
func (s *Step) questionForLedger() (why purpose, needed bool) {
	if s.episode == nil {
		// Its key alone would let a write be resent by each process that has not seen it fail.
		return toFindDoubt, s.takeover.undecided && s.inDoubt()
	}
	// The trace may be behind the ledger on a write that it has in doubt, or that another process began.
	mayBeBehind := s.tracedDoubt() != nil || s.spec.Earlier > 0
	needed = mayBeBehind && s.needsLedger() && !s.repeatable()
	// A resend that another process decided on is not decided on again.
	if s.retryIsDecided() {
		return toPeek, needed
	}
	return toFindDoubt, needed
}

func (s *Step) retryIsDecided() bool { return s.episode.AwaitsRetry() && !s.takeover.undecided }

// hasStandingFailure reports whether an earlier failure counts against the step's budget.
func (s *Step) hasStandingFailure() bool { return s.hasOpenEpisode() && !s.episode.Situation().Renewed }

// renewAfterCooldown gives a new budget to a step that its caller has come back to, if the contract grants one.
func (s *Step) renewAfterCooldown() {
	if s.attempts > 0 || !s.hasStandingFailure() {
		return
	}
	if s.spec.Earlier > 0 && s.retryIsDecided() {
		return
	}
	if why := s.contract().Renewal(s.situation(s.episode, s.sent), s.facts()); why != "" {
		s.renew(s.episode, why)
	}
}

func (s *Step) renew(e *episode.Episode, why string) {
	s.run.note(s.tool+" gets a new budget: "+why, trace.Detail{After: e.Latest().ID, Renews: true})
}

// callersRetry is one that the caller makes itself, by calling the step again.
type callersRetry struct {
	move     contract.Move
	notifies bool
}

// admitRetry returns the contract's refusal of the caller's own retry, or nil.
func (s *Step) admitRetry() *failure.Error {
	e := s.episode
	if !s.hasStandingFailure() || e.Situation().Name != s.tool || s.retryIsDecided() {
		return nil
	}
	m := s.run.tracker.Preview(e, s.probe())
	if !m.Decision.IsRetry() {
		return nil
	}
	sit := s.situation(e, s.sent)
	ruling := s.contract().AdmitRetry(sit, m, s.facts())
	s.callersRetry = &callersRetry{m, ruling.Notifies}
	if ruling.Refusal == nil {
		return nil
	}
	f := s.refusalBy(ruling.Refusal)
	f.Record = ruling.Record
	// The failure may have been another caller's, in a run that they share.
	if p := s.spec.Proxied; p == nil || p.Caller == "" {
		f.Message = masked(e.Latest().Message)
	}
	f.Answer = s.unusedAnswer()
	f.Attempts = sit.Attempts
	if ids := s.run.inboxEntries[e]; len(ids) > 0 {
		f.Escalation = ids[len(ids)-1]
	}
	return f
}

// needsLatest reports whether what bars or allows the step may have happened a moment ago, in another process.
func (s *Step) needsLatest() bool {
	switch c := s.contract(); {
	case !s.run.named, !s.run.guard.bindsRuns:
		return false
	case s.profile.inOrder:
		return true
	case s.onlyReads():
		return false
	default:
		return c.CapsRuns() || c.HasOrder() || !s.run.isKnownToHaveNoTerms()
	}
}

// admitAttempt returns what in the rest of the run stands against any attempt, or nil.
func (s *Step) admitAttempt() *failure.Error {
	r := s.run
	switch {
	case r.ended:
		return s.refusal(failure.Cancelled, "The run has been finished.", "Start the run again under the same id.")
	case r.stoppedBy != "":
		return s.stoppedRefusal(s.inDoubt())
	case s.unread != nil && !s.onlyReads():
		return s.ledgerRefusal(s.unread)
	case s.spec.Undoes != "":
		return nil
	}
	proposal := contract.Proposal{Decided: s.move != nil, Recovering: s.outermostRecovering() != nil, Writes: !s.onlyReads()}
	for _, e := range r.tracker.Unpassed() {
		if !s.serves(e) && !r.tracker.Lifts(e, s.probe()) {
			proposal.Unpassed = append(proposal.Unpassed, contract.UnpassedStep{Situation: r.tracker.SituationAt(e, s.sent), Answered: e.Settled})
		}
	}
	refusal := s.contract().Admit(s.bareSituation(), proposal)
	if refusal == nil && s.contract().HasOrder() {
		refusal = r.tracker.AdmitOrder(s.probe())
	}
	if refusal == nil {
		return nil
	}
	s.capped = refusal.Class == failure.QuotaExhausted && !proposal.Recovering
	return s.refusalBy(refusal)
}

func (s *Step) onlyReads() bool {
	return s.effect() == trace.Read || (s.effect() == "" && s.probe().Reads())
}

// serves reports whether the step is, or is part of, an attempt at an episode's operation.
func (s *Step) serves(e *episode.Episode) bool {
	for ; s != nil; s = s.parent {
		sameLabel := s.label != "" && s.label == e.Latest().Call.Step
		if s.episode == e || sameLabel {
			return true
		}
	}
	return false
}
