package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// The ways in which a step ends without a result. Each says why, and what would let it go on.

func (s *Step) name() string {
	if s.call.ID == "" {
		return ""
	}
	return s.path
}

// failure describes the latest attempt. It needs the run's lock.
func (s *Step) failure(sit *contract.Situation) *failure.Error {
	c := s.run.guard.contract
	f := &failure.Error{
		Run: s.run.header.ID, Step: s.name(), Tool: s.call.Tool, Class: sit.Class, Record: c.Record(sit), Cause: s.latest.Cause,
		Attempts: max(s.call.Earlier+s.attempts, sit.Attempts), AttemptsLeft: c.RetriesLeft(sit, c.Retry(sit.Class) == failure.RetryAfterDelay),
		RetryAfter: s.latest.RetryAfter, Refused: s.attempts == 0,
	}
	if c.Retry(sit.Class) == failure.RetryNever && sit.Class != failure.BusinessRule {
		f.AttemptsLeft = 0
	}
	if step := s.latest.step; step != nil {
		f.Message = masked(step.Message)
	}
	if s.inheritsDoubt() {
		f.Record.Effect = failure.EffectUnknown
	} else if s.inheritsEffect() && !f.Record.Effect.Unsettled() {
		f.Record.Effect = failure.EffectPartial
	}
	return f
}

// refusal describes an attempt that the engine does not let go.
func (s *Step) refusal(class failure.Class, reason, lifts string) *failure.Error {
	f := &failure.Error{
		Run: s.run.header.ID, Step: s.name(), Tool: s.call.Tool, Class: class, Reason: reason, Lifts: lifts,
		Refused: s.attempts == 0, Attempts: s.call.Earlier + s.attempts,
		Record: failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectNotOccurred, Retry: failure.RetryNever, Next: failure.NextStop},
	}
	if s.entry != nil && s.entryEffect().Unsettled() {
		f.Record.Effect = s.entryEffect()
	}
	return f
}

// refuse ends the step with a refusal. A recovery that it cuts short is handed over like any other.
func (s *Step) refuse(ctx context.Context, f *failure.Error) Next {
	next := Next{Action: Stop, Failure: f}
	s.locked(func() {
		if m := s.move; m != nil {
			s.budget.reserve(m.Decision, -1)
		}
		s.move, s.repeat = nil, nil
		if s.episode == nil || !s.episode.Open() || s.failedAt.IsZero() {
			s.run.emit(&trace.Event{Type: trace.Note, Text: s.tool + " was not sent. " + f.Reason, Detail: &trace.Detail{}}, nil)
			return
		}
		sit := s.situation(s.episode, s.run.guard.clock.Now())
		s.obstacle = obstacle{reason: f.Reason, lifts: f.Lifts, wanted: f.Class == failure.Cancelled}
		if handed := s.stop(sit).Failure; handed.Waiting && !f.Waiting && s.atRisk() {
			handed.Cause, next.Failure = errors.Join(f.Cause, handed.Cause), handed
		} else {
			f.Message, f.Cause = handed.Message, errors.Join(f.Cause, handed.Cause)
		}
	})
	return s.carryOut(ctx, next)
}

// abandon ends a step whose caller has stopped waiting.
func (s *Step) abandon(ctx context.Context) Next {
	f := s.refusal(failure.Cancelled, "The caller stopped waiting: "+masked(context.Cause(ctx).Error())+".", "Call the step again.")
	f.Cause, f.Record.Retry = ctx.Err(), failure.RetryAfterChange
	if s.polls > 0 && s.attempts == 0 {
		f.Record.Effect = failure.EffectUnknown
	}
	return s.refuse(ctx, f)
}

// withdraw ends a step whose attempt never reached the tool.
func (s *Step) withdraw(ctx context.Context, o *Outcome) Next {
	var f *failure.Error
	s.endSpan(o, failure.Cancelled, o.Error)
	s.locked(func() {
		if s.latest = (attempt{}); s.entry != nil && s.entry.State == store.Pending {
			s.withdrawEntry()
		}
		f = s.refusal(failure.Cancelled, "The call was turned away before it reached the tool.", "Make the call again.")
		f.Message, f.Cause, f.Record.Retry, f.Record.Next = masked(o.Error), o.Cause, failure.RetryAfterChange, failure.NextContinue
		s.run.emit(&trace.Event{Type: trace.Note, Text: s.tool + " was turned away before it reached the tool: " + f.Message, Detail: &trace.Detail{}}, nil)
	})
	return s.carryOut(ctx, Next{Action: Stop, Failure: f})
}

// handBack leaves the next move to the model that made the call. It needs the run's lock.
func (s *Step) handBack(sit *contract.Situation, asResult bool) Next {
	c := s.run.guard.contract
	sit.DeclaredLimit = s.call.MaxAttempts
	f := s.failure(sit)
	f.Reason, f.Lifts, f.Replan = c.Decide(sit).Reason, "Change the request, or what it depends on, before calling again.", c.MayReplan(sit)
	switch f.Record.Retry {
	case failure.RetryAfterVerification:
		f.Reason, f.Lifts = "Nothing says what this tool does, so the call may have taken effect.", "If the tool changes anything, check that before calling it again."
	case failure.RetryAfterDelay:
		f.Lifts = "Wait, and call it again."
	}
	s.decision(sit, "", f.Reason, f.AttemptsLeft, "")
	if asResult {
		return Next{Action: Done}
	}
	return Next{Action: Stop, Failure: f}
}

// stop ends the recovery, and hands the step to a person or to the caller's user. It needs the run's lock.
func (s *Step) stop(sit *contract.Situation) Next {
	c := s.run.guard.contract
	sit.DeclaredLimit = s.call.MaxAttempts
	f, plan, spent := s.failure(sit), c.Decide(sit), c.Spent(sit)
	kind, urgent := store.KindFailure, s.obstacle.urgent
	f.Reason, f.Lifts, f.RetryAfter = cmp.Or(s.obstacle.reason, plan.Reason), cmp.Or(s.obstacle.lifts, s.liftsRefusal(sit)), max(f.RetryAfter, s.obstacle.retryAfter)
	switch {
	case s.atRisk():
		kind, urgent, f.Waiting = store.KindUnknownEffect, true, true
		f.Record.Retry, f.Record.Next = failure.RetryAfterVerification, failure.NextVerify
		f.Reason = "The write may have taken effect, so it is not sent again."
		if s.foreign {
			f.Reason = "An earlier call may have taken effect, so no other is sent: " + s.tool + "(" + excerpt(s.entry.Arguments) + ")."
		}
		if f.Lifts = "A person must mark it as done or not done."; s.checkNote != "" {
			f.Reason += " " + s.checkNote
		}
		if s.hasCheck() {
			f.Lifts = "Call the step again to repeat the check, or have a person mark it as done or not done."
		}
		f.Lifts += s.voucher()
	case c.Family(sit.Class) == failure.FamilyWaiting:
		kind, f.Waiting, f.Lifts = store.KindQuestion, true, "Supply what it asks for, or wait for a person's answer, and call the step again."
	case spent != "" && c.Retry(sit.Class) != failure.RetryNever && s.effect() != "":
		f.Reason, urgent = plan.Reason, true
		if sit.Attempts > 1 || sit.Spent.Moves > 0 {
			f.Reason = "The budget for this step is spent."
		}
		fallthrough
	case s.obstacle.reason != "":
		if f.Record.Next == failure.NextRetry {
			f.Record.Next = failure.NextStop
		}
	}
	if f.Replan = c.MayReplan(sit); f.Replan {
		f.Lifts += " Or carry on without " + s.call.Tool + ", and say so."
	}

	// No more tries will be made, which is what allows a handover where the contract lists only retries.
	sit.DeclaredLimit = sit.Attempts
	moves, decision, passedOver := c.Decide(sit).Moves, failure.EscalateToHuman, []string(nil)
	for {
		at := slices.IndexFunc(moves, func(m contract.Move) bool { return m.Tool != "" && !slices.Contains(sit.Tried, m.Tool) })
		if at < 0 {
			break
		}
		sit.Tried, passedOver = append(slices.Clip(sit.Tried), moves[at].Tool), append(passedOver, jsontree.Quote(moves[at].Tool))
		moves = c.Decide(sit).Moves
	}
	if at := slices.IndexFunc(moves, func(m contract.Move) bool {
		return m.Decision.Parent() == failure.EscalateToHuman || m.Decision.Parent() == failure.FailClosed
	}); at >= 0 {
		decision = moves[at].Decision
	}
	if f.Replan && decision.Parent() == failure.EscalateToHuman && c.MayReplan(sit) {
		decision = failure.Replan
	}
	nextStep := ""
	if len(passedOver) > 0 {
		nextStep = `{"out_of_reach":[` + strings.Join(passedOver, ",") + `]}`
	}
	s.decision(sit, decision, f.Reason, 0, nextStep)
	nested := s.latest.nested
	s.escalate(kind, f, sit, urgent, (nested != nil || s.obstacle.wanted || sit.Class == failure.Cancelled) && !s.atRisk() || decision.Parent() == failure.FailClosed && !f.Waiting)
	if nested != nil && nested.Waiting && !s.atRisk() {
		f = nested
	}
	return Next{Action: Stop, Failure: f}
}

func (s *Step) liftsRefusal(sit *contract.Situation) string {
	g := s.run.guard
	lifts := "Change the request or what it depends on"
	if g.contract.Retry(sit.Class) == failure.RetryAfterDelay {
		lifts = "Check that " + s.tool + " is up"
	} else if g.contract.Retry(sit.Class) == failure.RetryNever && sit.Class != failure.BusinessRule {
		lifts = "Ask someone who can resolve it"
	}
	if s.call.Model && s.call.ID == "" {
		return lifts + "."
	}
	lifts += ". The same call is let through after a successful write or a person's decision"
	if g.timing.Cooldown > 0 && s.episode != nil {
		lifts += ", or in " + roughly(max(s.untilLapse(s.episode), 0))
	}
	return lifts + "."
}

// voucher tells how the contract could vouch for the latest error, if only its words say that the write was refused.
func (s *Step) voucher() string {
	step, finding := s.latest.step, s.latest.finding
	if finding.Effect != failure.EffectNotOccurred || finding.Basis != contract.Inferred {
		return ""
	}
	field := "error"
	if step.Call.Result.Error == "" {
		field = "output"
	}
	return " If this error always means that nothing happened, the contract's owner can add to classify: " +
		contract.Voucher(s.tool, step.Class, field, masked(step.Message))
}
