package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// The checks before an attempt: may this call be made at all, and may it be made again?

// admit takes a call from its caller, who may be repeating one that failed.
func (s *Step) admit(ctx context.Context) Next {
	if s.depth >= maxDepth {
		return s.refuse(ctx, s.refusal(failure.UnsafeActionBlocked, fmt.Sprintf("Past a limit: more than %d nested steps.", maxDepth), "Nest fewer steps."))
	}
	const mostAdmissions = 100
	if s.admissions++; s.admissions-s.polls > mostAdmissions {
		f := s.refusal(failure.Conflict, "Other callers keep changing the action's entry in the ledger.", "Call the step again.")
		f.Record.Retry, f.Record.Next = failure.RetryAfterDelay, failure.NextRetry
		return s.carryOut(ctx, Next{Action: Stop, Failure: f})
	}
	if next, found := s.recall(ctx); found {
		return s.carryOut(ctx, next)
	}
	told, asksLedger, why := false, false, toFindDoubt
	s.locked(func() {
		s.repeat = nil
		s.episode = s.run.track().Continues(s.probe())
		if s.episode == nil {
			// Its key alone would let a write be resent by each process that has not seen it fail.
			asksLedger = s.undecided && s.atRisk()
			return
		}
		// The trace may be behind the ledger on a write that it has in doubt, or that another process began.
		mayBeBehind := s.tracedDoubt() != nil || s.call.Earlier > 0
		told, asksLedger = s.episode.Situation().Told, mayBeBehind && s.ledgered() && !s.repeatable()
		// A resend that another process decided on is not decided on again.
		if s.retryIsDecided() {
			why = toPeek
		}
	})
	if told {
		// A no bars every attempt from here on, but the ledger still says what earlier ones did.
		if s.denial = cmp.Or(s.consult(ctx), s.denial); s.denial != nil {
			s.resendRefused = true
			return s.send(ctx)
		}
	}
	if asksLedger {
		if next, free := s.claim(ctx, why); !free {
			return next
		}
	}
	var f *failure.Error
	var next Next
	s.locked(func() {
		s.lapse()
		// A step that another process began is going on, not being repeated, so it takes its next move.
		if f = s.gate(); f != nil && s.call.Earlier > 0 && !s.call.ByModel && !told {
			s.repeat, s.latest.step = nil, s.episode.Latest()
			s.beginRecovery()
			next = s.choose(ctx)
		}
	})
	if next.Action != 0 {
		return s.carryOut(ctx, next)
	}
	return s.sendUnless(ctx, f)
}

func (s *Step) retryIsDecided() bool { return s.episode.AwaitsRetry() && !s.undecided }

// lapse gives a step that stopped a new budget once the cool-down has passed. The engine cannot see
// the whole world, so it does not hold a failure against a step for long.
func (s *Step) lapse() {
	e, g := s.episode, s.run.guard
	if e == nil || !e.Open() || e.Situation().Renewed || s.call.Earlier > 0 && s.retryIsDecided() {
		return
	}
	latest, why := e.Latest(), ""
	switch {
	case s.attempts > 0:
	case latest.Class == failure.Cancelled:
		why = "the earlier call was cancelled"
	// A write that has had its resends is left to the person who was told of it.
	case s.atRisk() && e.Situation().Told && g.contract.RetriesLeft(s.situation(e, s.sent), true) == 0:
	case latest.Call.Result != nil && latest.Call.Result.Fields == nestedMark:
		why = "the steps inside answer for themselves"
	case s.untilLapse(e) <= 0 && g.timing.Cooldown > 0:
		why = "the cool-down has passed"
	}
	if why != "" {
		s.renew(e, why)
	}
}

func (s *Step) renew(e *episode.Episode, why string) {
	s.run.emit(&trace.Event{Type: trace.Note, Text: s.tool + " gets a new budget: " + why, Detail: &trace.Detail{After: e.Latest().ID, Renews: true}}, nil)
}

func (s *Step) untilLapse(e *episode.Episode) time.Duration {
	g := s.run.guard
	return e.Latest().End().Add(g.timing.Cooldown).Sub(g.clock.Now())
}

// repeat is a retry that the caller makes itself.
type repeat struct {
	move     contract.Move
	notifies bool
}

// gate holds the caller's own retry to the contract.
func (s *Step) gate() *failure.Error {
	e, g := s.episode, s.run.guard
	if e == nil || !e.Open() || e.Situation().Renewed || e.Situation().Name != s.tool || s.retryIsDecided() {
		return nil
	}
	sit, m := s.situation(e, s.sent), s.run.tracker.Preview(e, s.probe())
	if !m.Decision.IsRetry() {
		return nil
	}
	// Whether a write is in doubt is for the ledger to say, when the attempt is claimed.
	if s.entry == nil && s.effect().Accumulates() {
		sit.Effect = failure.EffectNotOccurred
	}
	why, notifies := g.contract.Refuses(sit, m)
	s.repeat = &repeat{m, notifies}
	unchanged := m.Decision == failure.RetrySameCall
	switch {
	// That another call is a model's retry is only a guess, and its results are its own to read.
	case s.call.ByModel && (!unchanged || s.soft(e.Latest())):
		return nil
	case why != "":
		f := s.refusal(sit.Class, why, s.liftsRefusal(sit))
		f.Record, f.RetryAfter, f.Message = g.contract.Record(sit), max(s.untilLapse(e), 0), masked(e.Latest().Message)
		f.Waiting, f.Attempts = g.contract.Family(sit.Class) == failure.FamilyWaiting, sit.Attempts
		if ids := s.run.asked[e]; len(ids) > 0 {
			f.Escalation = ids[len(ids)-1]
		}
		return f
	}
	return nil
}

// announceRepeat declares and shows the caller's own retry, now that it is going out.
func (s *Step) announceRepeat() {
	repeat := s.repeat
	if s.repeat = nil; repeat == nil || s.episode == nil || !s.episode.Open() {
		return
	}
	sit := s.situation(s.episode, s.sent)
	if repeat.notifies && !sit.Told {
		s.notify(sit)
	}
	left := s.run.guard.contract.RetriesLeft(sit, repeat.move.Decision == failure.RetrySameCall)
	// The limits of live runs bind the engine, and not a model that keeps working on the step.
	s.decision(sit, "", "The caller tries again.", max(left, 1), "")
	s.show(sit, &move{Move: repeat.move}, left)
}

func (s *Step) send(ctx context.Context) Next { return s.sendUnless(ctx, nil) }

// sendUnless sends an attempt unless there is a refusal. A write that has been made is replayed even so.
func (s *Step) sendUnless(ctx context.Context, refusal *failure.Error) Next {
	g := s.run.guard
	var down outage
	isDown := false
	s.locked(func() {
		if refusal = cmp.Or(s.denial, refusal); refusal == nil && !s.isCheck {
			refusal = s.barred()
		}
		if refusal == nil && !s.isCheck && !g.breakers.calm() && s.effect() != "" {
			down, isDown = g.breakers.open(s.dependency(s.tool), s.sent, true)
		}
	})
	if s.ledgered() {
		why := toSend
		if refusal != nil || isDown {
			why = toPeek
		}
		if next, free := s.claim(ctx, why); !free {
			return next
		}
	}
	switch {
	case refusal != nil:
		return s.refuse(ctx, refusal)
	case !isDown:
		return s.launch(ctx)
	}
	var next Next
	s.locked(func() {
		s.announceRepeat()
		s.move = nil
		s.attempts++
		s.describe(&Outcome{Failed: true, Class: down.class, Fate: contract.Skipped, Error: "circuit open: the call was not sent"})
		if next = s.judge(ctx); next.Action == Stop {
			next.Failure.Refused = s.attempts == 1
		}
	})
	return s.carryOut(ctx, next)
}

// barred says what in the rest of the run stands against any attempt, or returns nil.
func (s *Step) barred() *failure.Error {
	r, c := s.run, s.run.guard.contract
	switch {
	case r.ended:
		return s.refusal(failure.Cancelled, "The run has been finished.", "Start the run again under the same id.")
	case r.stoppedBy != "":
		return s.stoppedRefusal(s.atRisk())
	}
	// A step's own retries have been checked against its budget already.
	if sit := s.bareSituation(); s.move == nil {
		if s.recovering() == nil {
			sit.Spent = contract.Spent{RunCost: sit.Spent.RunCost}
		}
		if over := c.Overspent(sit); over != "" {
			r.capped = r.capped || s.recovering() == nil
			return s.refusal(failure.QuotaExhausted, over, "Raise the limit in the contract's budget.")
		}
	}
	if s.effect() == trace.Read || s.effect() == "" && s.probe().Reads() {
		return nil
	}
	for _, e := range r.tracker.Unpassed() {
		sit := r.tracker.SituationAt(e, s.sent)
		if why := c.BarsWrites(&sit); why != "" && !s.serves(e) {
			f := s.refusal(failure.UnsafeActionBlocked, why, "Get "+sit.Name+" to pass, or have a person approve going on without it.")
			f.Waiting = c.Family(sit.Class) == failure.FamilyWaiting && !e.Settled
			return f
		}
	}
	return nil
}

// serves reports whether the step is, or is part of, an attempt at an episode's operation.
func (s *Step) serves(e *episode.Episode) bool {
	for ; s != nil; s = s.parent {
		if s.episode == e || s.label != "" && s.label == e.Latest().Call.Step {
			return true
		}
	}
	return false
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
