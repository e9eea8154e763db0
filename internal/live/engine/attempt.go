package engine

import (
	"cmp"
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Sending one attempt, and taking what came of it.

// claimAndSend sends an attempt unless there is a refusal. A write that has been made is replayed even so.
func (s *Step) claimAndSend(ctx context.Context, refusal *failure.Error) Next {
	s.phase = claiming
	refusal = cmp.Or(s.denial, refusal)
	if refusal == nil && !s.isCheck {
		refusal = cmp.Or(s.unmappable(), s.admitAttempt())
	}
	var down *outage
	if refusal == nil && s.heedsBreaker() && !s.isLastResort() {
		down = s.run.guard.breakers.admit(s.dependency(), s.sent)
	}
	if s.needsLedger() {
		why := toSend
		if refusal != nil || down != nil {
			why = toPeek
		}
		if next, free := s.claim(ctx, why); !free {
			return next
		}
	}
	switch {
	case refusal != nil:
		return s.refuse(refusal)
	case down != nil:
		return s.failUnsent(ctx, down)
	}
	return s.send()
}

// heedsBreaker is false for a status check, which nothing may block, and while no breaker is open.
func (s *Step) heedsBreaker() bool {
	return !s.isCheck && s.effect() != "" && !s.run.guard.breakers.allClosed()
}

// isLastResort reports whether the attempt goes out even if its breaker is open.
func (s *Step) isLastResort() bool {
	return s.spec.CallerRetries && !s.contract().HasStandIn(s.spec.Tool, s.tool, s.spec.Tools, s.usedTools)
}

func (s *Step) send() Next {
	s.announceCallersRetry()
	s.innerWrites.restart()
	s.countAttempt()
	s.phase = sending
	s.checks = 0
	s.takeover.checkIsDue = false

	next := Next{Action: Send, Tool: s.tool, Answer: s.answer, Attempt: s.allAttempts(), Timeout: s.profile.tool.Timeout}
	if s.move != nil {
		next.Decision, next.Progress = s.move.Decision, s.move.progress
		s.move = nil
	}
	arguments, mapped, _ := s.outgoing()
	// The caller of an undo has no arguments of its own.
	if mapped || s.spec.Undoes != "" {
		next.Arguments, next.Mapped = arguments, mapped
	}
	if s.claimed() {
		next.Key, next.Keyed = s.entry.Key, s.entry.Retention > 0
		if kept := s.profile.tool.Idempotency; kept != nil && kept.Argument != "" {
			next.Arguments, next.KeyArgument = WithKey(arguments, kept.Argument, next.Key), kept.Argument
		}
		s.keepRenewing()
	}
	return next
}

// failUnsent counts an attempt that an open breaker has kept from its tool.
func (s *Step) failUnsent(ctx context.Context, down *outage) Next {
	s.announceCallersRetry()
	s.move = nil
	s.countAttempt()
	s.describe(&Outcome{Failed: true, Class: down.class, Fate: contract.Skipped, Error: "circuit open: the call was not sent"})
	next := s.concludeAttempt(ctx)
	if next.Action == Stop {
		next.Failure.Refused = s.attempts == 1
	}
	return next
}

func (s *Step) takeOutcome(ctx context.Context, o *Outcome) Next {
	s.phase = deciding
	s.stopRenewing()
	leftNoDoubt := !s.effect().Accumulates() || o.Effect == failure.EffectNotOccurred
	if o.Void || (o.Suspended && leftNoDoubt) {
		s.pending.span = s.takeSpan(o, failure.Cancelled, o.Error)
		return s.withdraw(o)
	}
	described := s.describe(o)
	s.pending.span = s.takeSpan(&s.latest.Outcome, described.Class, described.Message)
	// Whatever the caller's own context did says nothing about the dependency.
	if ctx.Err() == nil {
		s.informBreaker(described.Class)
	}
	s.noteEvidence()
	return s.concludeAttempt(ctx)
}

func (s *Step) informBreaker(class failure.Class) {
	breakers := &s.run.guard.breakers
	switch {
	case s.effect() == "", s.latest.inner != nil, class == failure.Cancelled:
	case s.contract().OpensBreaker(class):
		breakers.failed(s.dependency(), class, s.now())
	case !breakers.allClosed():
		breakers.answered(s.dependency())
	}
}

// concludeAttempt records the latest attempt, and returns what follows it.
func (s *Step) concludeAttempt(ctx context.Context) Next {
	r, latest := s.run, s.latest.call
	s.spend(&s.latest.Outcome)
	r.emit(latest.Event, latest)
	if e := r.tracker.EpisodeOf(latest.ID); e != nil || latest.Class == "" {
		s.episode = e
	}
	switch {
	case latest.Class == "", s.isCheck && contract.FoundNothing(latest.Class):
		return Next{Action: Done}
	case latest.Failed():
		s.beginRecovery()
		return s.decide(ctx)
	// From here on the failure is an expected one. Nobody can have expected not to know whether a write took effect.
	case s.inDoubt():
		return s.continueAt(admitting)
	case isInferredFailure(latest):
		return Next{Action: Done}
	}
	sit := s.bareSituation()
	f := s.failure(sit, s.contract().Assess(sit))
	f.Record.Next = failure.NextContinue
	f.Reason, f.Lifts = "This failure is expected: "+latest.Expected+".", "Take it as the answer."
	return Next{Action: Stop, Failure: f}
}
