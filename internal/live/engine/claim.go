package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Asking the ledger for leave to send, and what follows from each answer.

// purpose is what a step asks of the ledger.
type purpose uint8

const (
	// toSend saves the intent.
	toSend purpose = iota
	// toPeek only learns whether the attempt could be sent.
	toPeek
	// toFindDoubt peeks too, and takes up a write in doubt even if its key would allow a resend.
	toFindDoubt
)

// claim returns free if the way is, and otherwise the instruction that follows.
func (s *Step) claim(ctx context.Context, why purpose) (next Next, free bool) {
	if f := s.unrecordable(); f != nil {
		return s.refuse(f), false
	}
	in := s.intent()
	in.Peek = why != toSend
	in.Resend = in.Resend && why != toFindDoubt
	var approval store.Escalation
	if in.Approval.Needed && why == toSend {
		// Only for the trace: the claim itself is what takes the approval.
		approval, _ = lookUp(ctx, s.run, s.run.guard.store.Current, in.Approval.Topic)
	}
	s.noteOthersDelivery()
	claim, err := s.run.claim(ctx, in)
	switch {
	case err != nil && ctx.Err() != nil:
		return s.abandon(ctx), false
	case err != nil:
		return s.refuse(s.ledgerRefusal(err)), false
	}
	switch claim.Verdict {
	case store.Free:
		s.takeFreeWay(claim.Effect)
		return Next{}, true
	case store.Granted:
		s.takeGrant(in, claim.Effect)
		s.traceDecision(&approval)
		if ctx.Err() != nil {
			s.withdrawEntry()
			return s.abandon(ctx), false
		}
		return Next{}, true
	case store.Finished:
		return s.replay(claim.Effect), false
	case store.Unsettled:
		return s.takeUpDoubt(ctx, &claim, in.Resend), false
	case store.Busy:
		return s.awaitOtherCaller(ctx, &claim), false
	case store.Unapproved:
		return s.requestApproval(ctx), false
	case store.Stopped:
		saved, _ := lookUp(ctx, s.run, s.run.guard.store.Run, s.run.header.ID)
		s.run.stop(saved.StoppedBy)
		return s.refuse(s.stoppedRefusal(claim.Effect.Unfinished())), false
	case store.BeingUndone:
		f := s.refusal(failure.Conflict, "This action has taken effect, and a person has approved undoing it.", "Call the step again once it has been undone.")
		f.Record.Effect, f.Record.Retry = failure.EffectOccurred, failure.RetryAfterDelay
		return s.refuse(f), false
	case store.Withdrawn:
		return s.refuse(s.refusal(failure.Cancelled, "No approval stands for this undo.", "Approve the clean-up in the inbox.")), false
	case store.Elsewhere:
		return s.refuse(s.heldElsewhere(ctx, &claim)), false
	default:
		return s.refuse(s.conflict(&claim.Effect)), false
	}
}

func (r *Run) claim(ctx context.Context, in *store.Intent) (claim store.Claim, err error) {
	if err := r.drainBacklog(ctx); err != nil {
		return claim, err
	}
	err = r.transact(ctx, func(j *store.Journal) (err error) {
		// Cancelled half way, a claim could leave an effect in doubt that was never sent.
		ctx, cancel := detached(ctx)
		defer cancel()
		claim, err = r.guard.store.Claim(ctx, in, j)
		return err
	})
	return claim, err
}

// unrecordable refuses a write that the ledger could not tell from its repeat, or returns nil.
func (s *Step) unrecordable() *failure.Error {
	switch {
	case s.Flaw != nil && !s.provisional():
		f := s.refusal(failure.SchemaError, "The call cannot be told from a repeat: "+s.Flaw.Error()+".", "Correct the arguments.")
		f.Cause = s.Flaw
		f.Record.Retry, f.Record.Next = failure.RetryAfterChange, failure.NextRetry
		return f
	// No rerun replays a request to a model, with a ledger or without.
	case s.run.guard.opts.RefuseWrites && s.effect().Accumulates() && !s.spec.Hosted:
		return s.refusal(failure.MissingDependency, "The guard has no ledger, so a restart would repeat this write.",
			"Set Options.Ledger or, if that risk is acceptable, Options.InMemory.")
	}
	return nil
}

func (s *Step) ledgerRefusal(err error) *failure.Error {
	f := s.refusal(failure.ToolUnavailable, "The intent to write could not be saved: "+masked(err.Error())+".", "Mend the ledger, and call the step again.")
	f.Cause, f.Record.Retry = err, failure.RetryAfterDelay
	return f
}

// takeFreeWay takes the ledger's word that nothing holds the step up. settled is the latest equal call, if there was one.
func (s *Step) takeFreeWay(settled store.Effect) {
	if s.entry != nil && s.entry.ID == settled.ID {
		s.hold(settled)
	} else if s.inDoubt() {
		s.entry, s.heldByOtherCall = nil, false
	}
	s.run.updateEffect(&settled)
	if e := s.tracedDoubt(); e != nil && settled.ID != "" {
		s.traceSettlement(e, &settled)
	}
}

func (s *Step) takeGrant(in *store.Intent, effect store.Effect) {
	heldUnsettled := s.entry != nil && s.entry.State.Unsettled()
	repeatsUnsettled := in.Repeatable && effect.Attempts > 1 && heldUnsettled
	s.earlierAttemptUnknown = in.Resend && (s.inDoubt() || repeatsUnsettled)
	s.heldByOtherCall = false
	s.hold(effect)
}

// awaitOtherCaller waits for another caller's attempt at the same action.
func (s *Step) awaitOtherCaller(ctx context.Context, claim *store.Claim) Next {
	const first, slowest = 5 * time.Millisecond, 500 * time.Millisecond
	delay := min(first<<min(s.polls, 10), slowest)
	if delay >= s.timeLeft(ctx) {
		f := s.refusal(failure.Conflict, "Another attempt at the same action is under way.", "Call the step again to get its result.")
		f.Record.Effect, f.RetryAfter = failure.EffectUnknown, time.Second
		f.Record.Retry, f.Record.Next = failure.RetryAfterDelay, failure.NextRetry
		return s.refuse(f)
	}
	s.polls++
	// Callers at one time are one action, unless each has a step of its own.
	equal := !claim.HeldByOtherCall && claim.Effect.Fingerprint == s.Fingerprint && !s.provisional()
	if equal && s.spec.ID == "" && s.entry == nil {
		s.entry, s.readAt = &claim.Effect, s.sent
	}
	s.phase = admitting
	if s.move != nil {
		s.phase = claiming
	}
	return Next{Action: Pause, Tool: s.tool, Delay: delay}
}

func (s *Step) replay(effect store.Effect) Next {
	s.heldByOtherCall = false
	s.hold(effect)
	if e := cmp.Or(s.tracedDoubt(), s.episode); e != nil && e.Open() && !succeededBy(&effect, e.Latest().Time) {
		s.traceSettlement(e, &effect)
	}
	if effect.Tool == s.spec.Tool {
		s.use(effect.Via)
	}
	s.run.note(effect.Via+" has already taken effect, and was not sent again", s.run.tracker.Replayed(s.probe()))
	next := Next{Action: Done, Replayed: true, Result: effect.Result}
	if effect.SettledBy == store.FromCheck {
		next.Evidence = effect.Note
	}
	return next
}

// succeededBy tells an earlier, equal write, which says nothing of one that has failed since.
func succeededBy(effect *store.Effect, failed time.Time) bool {
	return effect.SettledBy == store.FromAttempt && !effect.Updated.After(failed)
}

// heldElsewhere tells of another caller's effect, and gives away neither its arguments nor its result.
func (s *Step) heldElsewhere(ctx context.Context, claim *store.Claim) *failure.Error {
	g := s.run.guard
	if claim.Effect.State == failure.EffectOccurred {
		f := s.refusal(failure.Conflict, "The same action has already taken effect for another caller, server or run, which has its result.",
			"Do not repeat it. If the two are separate systems, give each a ledger of its own.")
		f.Record.Effect, f.Record.Next = failure.EffectOccurred, failure.NextContinue
		if claim.HeldByOtherCall {
			f.Lifts = "Do not repeat it. If this call is another action, it is let through in " + contract.Roughly(g.timing.Cooldown) + "."
			f.RetryAfter = g.timing.Cooldown
		}
		return f
	}
	f := s.refusal(failure.Conflict, "The same call from another caller, or to another server, may have taken effect.", "A person must mark it as done or not done.")
	f.Record, f.Waiting = recordOfDoubt(claim.Effect.State), true
	s.run.unlocked(func() {
		effect, err := g.store.Effect(ctx, claim.Effect.ID)
		if err == nil {
			f.Escalation, err = g.askAbout(ctx, &effect, "another caller has made the same call")
		}
		g.report(err)
	})
	return f
}

func (s *Step) conflict(effect *store.Effect) *failure.Error {
	state := "has already taken effect"
	if effect.State != failure.EffectOccurred {
		state = "may already have taken effect"
	}
	f := s.refusal(failure.Conflict, fmt.Sprintf("This action %s with other arguments: %s(%s).", state, effect.Via, excerpt(effect.Arguments)),
		"Make the call with those arguments to get its result. A new action needs another step id, or other identifying arguments.")
	f.Record.Retry = failure.RetryAfterChange
	if effect.State.Unsettled() {
		f.Record = recordOfDoubt(effect.State)
	}
	return f
}

// recordOfDoubt is that of a write which the ledger has as unsettled, and which no attempt of this step explains.
func recordOfDoubt(state failure.Effect) failure.Record {
	return failure.Record{Location: failure.LocationOrchestration, Effect: state, Retry: failure.RetryAfterVerification, Next: failure.NextVerify}
}
