package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// The ways in which a step ends without a result. Each says why, and what would let it go on.

// failure describes the latest attempt.
func (s *Step) failure(sit *contract.Situation, a contract.Assessment) *failure.Error {
	f := &failure.Error{
		Run: s.run.header.ID, Step: s.name(), Tool: s.spec.Tool, Class: sit.Class, Record: a.Record, Cause: s.latest.Cause,
		Attempts: max(s.allAttempts(), sit.Attempts), AttemptsLeft: a.AttemptsLeft, RetryAfter: s.latest.RetryAfter, Refused: s.attempts == 0,
	}
	if s.latest.call != nil {
		f.Message = masked(s.latest.call.Message)
	}
	if s.hasInnerDoubt() {
		f.Record.Effect = failure.EffectUnknown
	} else if s.hasInnerEffect() && !f.Record.Effect.Unsettled() {
		f.Record.Effect = failure.EffectPartial
	}
	return f
}

// failureBy describes the latest attempt of a step that a ruling ends.
func (s *Step) failureBy(sit *contract.Situation, ruling *contract.Ruling) *failure.Error {
	f := s.failure(sit, ruling.Assessment)
	f.Reason, f.Lifts = ruling.Reason, ruling.Lifts
	f.Waiting, f.Replan = ruling.Waiting, ruling.MayReplan
	f.RetryAfter = max(f.RetryAfter, ruling.RetryAfter)
	return f
}

// refusal describes an attempt that is not let go.
func (s *Step) refusal(class failure.Class, reason, lifts string) *failure.Error {
	f := &failure.Error{
		Run: s.run.header.ID, Step: s.name(), Tool: s.spec.Tool, Class: class, Reason: reason, Lifts: lifts,
		Refused: s.attempts == 0, Attempts: s.allAttempts(),
		Record: failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectNotOccurred, Retry: failure.RetryNever, Next: failure.NextStop},
	}
	if s.unsettled() {
		f.Record.Effect = s.entryEffect()
	}
	return f
}

func (s *Step) refusalBy(ruled *contract.Refusal) *failure.Error {
	f := s.refusal(ruled.Class, redact.Secrets(ruled.Reason), redact.Secrets(ruled.Lifts))
	f.Waiting, f.RetryAfter = ruled.Waiting, ruled.RetryAfter
	return f
}

func (s *Step) stoppedRefusal(inDoubt bool) *failure.Error {
	f := s.refusal(failure.Cancelled, masked(s.run.stoppedBy)+" has stopped the run.", "Start a run with another id.")
	if inDoubt {
		f.Record.Effect, f.Refused = failure.EffectUnknown, false
		f.Reason += " An earlier attempt at this write may have taken effect."
		f.Lifts = "Do not make it again, in any run, until a person has marked it as done or not done."
	}
	return f
}

// refuse ends the step with a refusal. A recovery that it cuts short is handed over like any other.
func (s *Step) refuse(f *failure.Error) Next {
	s.dropMove()
	s.callersRetry = nil
	if !s.hasOpenEpisode() || !s.isRecovering() {
		s.run.note(s.tool+" was not sent. "+f.Reason, trace.Detail{})
		return Next{Action: Stop, Failure: f}
	}
	cause := contract.Cause{Reason: f.Reason, Lifts: f.Lifts, ByCaller: f.Class == failure.Cancelled}
	handed := s.stop(s.situation(s.episode, s.now()), cause).Failure
	causes := errors.Join(f.Cause, handed.Cause)
	// That a write is in doubt matters more to the caller than why it was refused.
	if s.inDoubt() && !f.Waiting {
		f = handed
	}
	f.Message, f.Cause = handed.Message, causes
	return Next{Action: Stop, Failure: f}
}

// abandon ends a step whose caller has stopped waiting.
func (s *Step) abandon(ctx context.Context) Next {
	f := s.refusal(failure.Cancelled, "The caller stopped waiting: "+masked(context.Cause(ctx).Error())+".", "Call the step again.")
	f.Cause, f.Record.Retry = ctx.Err(), failure.RetryAfterChange
	onlyWaitedForOther := s.polls > 0 && s.attempts == 0
	if onlyWaitedForOther {
		f.Record.Effect = failure.EffectUnknown
	}
	return s.refuse(f)
}

// withdraw ends a step whose attempt never reached the tool.
func (s *Step) withdraw(o *Outcome) Next {
	s.latest = attempt{}
	if s.claimed() {
		s.withdrawEntry()
	}
	f := s.refusal(failure.Cancelled, "The call was turned away before it reached the tool.", "Make the call again.")
	f.Message, f.Cause = masked(o.Error), o.Cause
	f.Record.Retry, f.Record.Next = failure.RetryAfterChange, failure.NextContinue
	s.run.note(s.tool+" was turned away before it reached the tool: "+f.Message, trace.Detail{})
	return Next{Action: Stop, Failure: f}
}

// handBack leaves the next move to the model that made the call, or to a caller that retries.
func (s *Step) handBack(sit *contract.Situation, ruling *contract.Ruling) Next {
	s.recordDecision(sit, declaration{Reason: ruling.Reason, RetriesLeft: ruling.AttemptsLeft})
	if ruling.Verdict == contract.PassOn {
		return Next{Action: Done}
	}
	s.leftToModel = true
	f := s.failureBy(sit, ruling)
	f.Answer = s.unusedAnswer()
	return Next{Action: Stop, Failure: f}
}

// stop ends the recovery for a cause of the run's own.
func (s *Step) stop(sit *contract.Situation, cause contract.Cause) Next {
	ruling := s.contract().Stop(sit, s.facts(), cause)
	if ruling.Verdict == contract.HandBack {
		return s.handBack(sit, &ruling)
	}
	return s.handOver(sit, &ruling)
}

// handOver gives the step to a person, or to the caller's user.
func (s *Step) handOver(sit *contract.Situation, ruling *contract.Ruling) Next {
	f := s.failureBy(sit, ruling)
	s.recordDecision(sit, declaration{Decision: ruling.Move.Decision, Reason: f.Reason, NextStep: outOfReach(ruling.OutOfReach)})
	kind := store.KindFailure
	if s.inDoubt() {
		kind = store.KindUnknownEffect
	} else if f.Waiting {
		kind = store.KindQuestion
	}
	s.escalate(kind, f, ruling.Notice)

	// The caller is told of the question that the step inside has asked.
	if inner := s.latest.inner; inner != nil && inner.Waiting && !s.inDoubt() {
		f = inner
	}
	return Next{Action: Stop, Failure: f}
}

func outOfReach(tools []string) (nextStep string) {
	if len(tools) == 0 {
		return ""
	}
	quoted := make([]string, len(tools))
	for i, tool := range tools {
		quoted[i] = jsontree.Quote(tool)
	}
	return `{"out_of_reach":[` + strings.Join(quoted, ",") + `]}`
}
