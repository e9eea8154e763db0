package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/episode"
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
	g := s.run.guard
	var in *store.Intent
	var f *failure.Error
	s.locked(func() { in, f = s.intent(), s.unrecordable() })
	if f != nil {
		return s.refuse(ctx, f), false
	}
	in.Peek, in.Resend = why != toSend, in.Resend && why != toFindDoubt
	var approval store.Escalation
	if in.Approval.Needed && why == toSend {
		// Only for the trace: the claim itself is what takes the approval.
		approval, _ = g.store.Current(ctx, in.Approval.Topic)
	}
	claim, err := s.run.claim(ctx, in)
	switch {
	case err != nil && ctx.Err() != nil:
		return s.abandon(ctx), false
	case err != nil:
		return s.refuse(ctx, s.ledgerRefusal(err)), false
	}
	switch claim.Verdict {
	case store.Free:
		s.locked(func() { s.released(claim.Effect) })
		return Next{}, true
	case store.Granted:
		return s.granted(ctx, in, claim.Effect, &approval)
	case store.Finished:
		return s.replay(ctx, claim.Effect), false
	case store.Unsettled:
		return s.doubt(ctx, &claim, in.Resend), false
	case store.Busy:
		return s.await(ctx, &claim), false
	case store.Unapproved:
		return s.requestApproval(ctx), false
	case store.Stopped:
		return s.refuse(ctx, s.stoppedIn(ctx, &claim)), false
	case store.Elsewhere:
		return s.refuse(ctx, s.heldElsewhere(ctx, &claim)), false
	default:
		return s.refuse(ctx, s.conflict(&claim.Effect)), false
	}
}

func (r *Run) claim(ctx context.Context, in *store.Intent) (claim store.Claim, err error) {
	if err := r.guard.drain(ctx); err != nil {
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
		f.Cause, f.Record.Retry, f.Record.Next = s.Flaw, failure.RetryAfterChange, failure.NextRetry
		return f
	// No rerun replays a request to a model, with a ledger or without.
	case s.run.guard.opts.RefuseWrites && s.effect().Accumulates() && !s.call.Hosted:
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

// released takes the ledger's word that nothing holds the step up. settled is the latest equal call, if there was one.
func (s *Step) released(settled store.Effect) {
	if s.entry != nil && s.entry.ID == settled.ID {
		s.hold(settled)
	} else if s.atRisk() {
		s.entry, s.foreign = nil, false
	}
	if _, own := s.run.effectAt[settled.ID]; own {
		s.run.noteEffect(&settled)
	}
	if e := s.tracedDoubt(); e != nil && settled.ID != "" {
		s.traceSettlement(e, &settled)
	}
}

func (s *Step) granted(ctx context.Context, in *store.Intent, effect store.Effect, approval *store.Escalation) (next Next, free bool) {
	s.locked(func() {
		repeatsInDoubt := in.Repeatable && effect.Attempts > 1 && s.entry != nil && s.entry.State.Unsettled()
		s.doubted, s.foreign = in.Resend && (s.atRisk() || repeatsInDoubt), false
		s.hold(effect)
		s.noteDecision(approval)
	})
	if ctx.Err() == nil {
		return Next{}, true
	}
	s.locked(s.withdrawEntry)
	return s.abandon(ctx), false
}

// await waits for another caller's attempt at the same action.
func (s *Step) await(ctx context.Context, claim *store.Claim) Next {
	const first, slowest = 5 * time.Millisecond, 500 * time.Millisecond
	delay := min(first<<min(s.polls, 10), slowest)
	if !s.canWait(ctx, delay) {
		f := s.refusal(failure.Conflict, "Another attempt at the same action is under way.", "Call the step again to get its result.")
		f.Record.Effect, f.Record.Retry, f.Record.Next, f.RetryAfter = failure.EffectUnknown, failure.RetryAfterDelay, failure.NextRetry, time.Second
		return s.refuse(ctx, f)
	}
	s.locked(func() {
		s.polls++
		// Callers at one time are one action, unless each has a step of its own.
		equal := !claim.Foreign && claim.Effect.Fingerprint == s.Fingerprint && !s.provisional()
		if equal && s.call.ID == "" && s.entry == nil {
			s.entry, s.readAt = &claim.Effect, s.sent
		}
		if s.then = s.admit; s.move != nil {
			s.then = s.send
		}
	})
	return Next{Action: Pause, Tool: s.tool, Delay: delay}
}

func (s *Step) replay(ctx context.Context, effect store.Effect) Next {
	next := Next{Action: Done, Replayed: true, Result: effect.Result}
	if effect.SettledBy == store.FromCheck {
		next.Evidence = effect.Note
	}
	s.locked(func() {
		s.foreign = false
		s.hold(effect)
		if e := cmp.Or(s.tracedDoubt(), s.episode); e != nil && e.Open() {
			s.traceSettlement(e, &effect)
		}
		if effect.Tool == s.call.Tool {
			s.use(effect.Via)
		}
		s.run.emit(&trace.Event{Type: trace.Note, Text: effect.Via + " has already taken effect, and was not sent again", Detail: &trace.Detail{}}, nil)
	})
	return s.carryOut(ctx, next)
}

func (s *Step) stoppedIn(ctx context.Context, claim *store.Claim) (f *failure.Error) {
	saved, _ := s.run.guard.store.Run(ctx, s.run.header.ID)
	s.locked(func() {
		s.run.stop(saved.StoppedBy)
		f = s.stoppedRefusal(claim.Effect.Unfinished())
	})
	return f
}

// heldElsewhere tells of another caller's effect, and gives away neither its arguments nor its result.
func (s *Step) heldElsewhere(ctx context.Context, claim *store.Claim) *failure.Error {
	g := s.run.guard
	if claim.Effect.State == failure.EffectOccurred {
		f := s.refusal(failure.Conflict, "The same action has already taken effect for another caller, server or run, which has its result.",
			"Do not repeat it. If the two are separate systems, give each a ledger of its own.")
		f.Record.Effect, f.Record.Next = failure.EffectOccurred, failure.NextContinue
		if claim.Foreign {
			f.Lifts, f.RetryAfter = "Do not repeat it. If this call is another action, it is let through in "+roughly(g.timing.Cooldown)+".", g.timing.Cooldown
		}
		return f
	}
	f := s.refusal(failure.Conflict, "The same call from another caller, or to another server, may have taken effect.", "A person must mark it as done or not done.")
	f.Record.Effect, f.Record.Retry, f.Record.Next = claim.Effect.State, failure.RetryAfterVerification, failure.NextVerify
	f.Waiting = true
	effect, err := g.store.Effect(ctx, claim.Effect.ID)
	if err == nil {
		f.Escalation, err = g.askAbout(ctx, &effect, "another caller has made the same call")
	}
	g.report(err)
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
		f.Record.Effect, f.Record.Retry, f.Record.Next = effect.State, failure.RetryAfterVerification, failure.NextVerify
	}
	return f
}

// tracedDoubt returns the episode in which the trace has the step's write in doubt, by whichever tool, or nil.
func (s *Step) tracedDoubt() *episode.Episode {
	if s.episode == nil {
		return nil
	}
	for _, e := range append(s.episode.FallbackSiblings(), s.episode) {
		if e.Open() && e.Situation().Effect.Unsettled() {
			return e
		}
	}
	return nil
}

// traceSettlement records what the ledger knows, since an audit has only the trace to go by.
func (s *Step) traceSettlement(e *episode.Episode, effect *store.Effect) {
	after := e.Latest().ID
	if effect.SettledBy == store.FromPerson && e.Situation().Effect.Unsettled() {
		response := trace.Approve
		if effect.State == failure.EffectOccurred {
			response = trace.Answer
		}
		s.run.emit(&trace.Event{Type: trace.HumanResponse, Text: effect.Note, Detail: &trace.Detail{After: after, Response: response}}, nil)
	}
	s.run.emit(&trace.Event{Type: trace.Verification, Detail: &trace.Detail{After: after, Effect: effect.State}}, nil)
}
