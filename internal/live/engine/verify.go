package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// The status check, which asks whether a write in doubt took effect.

// canCheck reports whether the contract declares a status check that the caller can make.
func (s *Step) canCheck() bool {
	verify := s.profile.tool.Verify
	return verify != nil && (s.spec.Checks || s.spec.Tools.Has(verify.Tool))
}

func (s *Step) startCheck(ctx context.Context) Next {
	s.checks++
	// The fence and the time since the attempt are read first, so that they cannot be newer than what the check sees.
	effect, err := lookUp(ctx, s.run, s.run.guard.store.Effect, s.entry.ID)
	if err != nil {
		return s.inconclusive(ctx, "The ledger could not be read: "+masked(err.Error())+".")
	}
	s.hold(effect)
	if !effect.State.Unsettled() {
		return s.startOver()
	}
	arguments, err := s.profile.tool.Verify.Arguments.JSON(s.writeVariables())
	if err != nil {
		return s.inconclusive(ctx, "The status check's "+masked(err.Error())+".")
	}
	s.check = s.newCheck(arguments)
	s.phase = verifying
	return s.followCheck(ctx, &input{kind: begin})
}

func (s *Step) writeVariables() cond.Variables {
	e := s.entry
	sent := e.Arguments
	if e.Via != e.Tool {
		// What could not be mapped was never sent.
		sent, _, _ = s.contract().FallbackArguments(e.Tool, e.Via, e.Arguments)
	}
	return cond.Variables{Tool: e.Via, Args: jsontree.Parse(sent).Native()}
}

// newCheck is a read that is not nested in the write, and so has a budget of its own: no budget may block it.
func (s *Step) newCheck(arguments string) *Step {
	spec := StepSpec{Tool: s.profile.tool.Verify.Tool, Arguments: arguments, Quiet: true, Dependency: s.spec.Dependency}
	if s.spec.Patience > 0 {
		spec.Patience = max(s.spec.Patience-s.sent.Sub(s.began), 1)
	}
	check := s.run.Step(context.Background(), spec)
	check.profile = &profile{tool: check.profile.tool}
	check.profile.tool.Effect = trace.Read
	check.expand()
	check.isCheck = true
	check.label = s.path + episode.CheckLabel + s.run.nextID()
	return check
}

// followCheck passes an input to the status check, and its instruction to the driver, until it has a result.
func (s *Step) followCheck(ctx context.Context, in *input) Next {
	check := s.check
	check.span, s.span = s.span, nil
	next := check.advance(ctx, in)
	switch next.Action {
	case Send:
		next.Action = Check
		next.Arguments, next.Decision = check.arguments, failure.VerifyStatus
		return next
	case Pause:
		return next
	default:
	}
	s.check, s.phase = nil, deciding

	verify, result := s.profile.tool.Verify, check.latest.call
	if result == nil || (next.Action == Stop && result.Failed()) {
		return s.inconclusive(ctx, fmt.Sprintf("Its status check, %s, failed with %s.", verify.Tool, next.Failure.Class))
	}
	variables := s.writeVariables()
	variables.Result, variables.Class = result.Variables().Result, string(result.Class)
	shown := verify.Conclude(variables, contract.Doubt{Ending: s.entry.Ending, Adrift: s.entry.Adrift, Quiet: s.entry.Quiet})
	switch {
	case shown.TooEarly > 0:
		return s.checkLater(ctx, shown.TooEarly)
	case shown.Effect == failure.EffectUnknown:
		return s.inconclusive(ctx, shown.Why)
	}
	return s.conclusive(ctx, shown.Effect, redact.Secrets(result.Call.Result.Text()))
}

func (s *Step) checkLater(ctx context.Context, early time.Duration) Next {
	const margin = 10 * time.Millisecond
	tool := s.profile.tool.Verify.Tool
	wait := max(early-s.now().Sub(s.readAt), 0) + margin
	if s.checks >= contract.MostChecks || wait >= s.timeLeft(ctx) {
		return s.inconclusive(ctx, fmt.Sprintf("%s does not show it, but it may take another %s to appear.", tool, contract.Roughly(wait)))
	}
	s.phase = checkDue
	progress := redact.Plain("checking again in " + contract.Roughly(wait) + " whether " + s.tool + " took effect")
	return Next{Action: Pause, Tool: tool, Delay: wait, Decision: failure.VerifyStatus, Progress: progress}
}

func (s *Step) inconclusive(ctx context.Context, why string) Next {
	s.checkNote = why
	return s.decide(ctx)
}

// startOver goes on from what the ledger now says.
func (s *Step) startOver() Next {
	if s.heldByOtherCall {
		s.entry, s.heldByOtherCall = nil, false
	}
	s.checks = 0
	s.use(s.spec.Tool)
	return s.continueAt(admitting)
}

func (s *Step) conclusive(ctx context.Context, shows failure.Effect, reply string) Next {
	r := s.run
	effect, err := r.settle(ctx, &store.Evidence{Effect: s.entry.ID, Fence: s.entry.Fence, Source: store.FromCheck, Shows: shows, Note: reply})
	switch {
	case errors.Is(err, store.ErrStale):
		return s.startOver()
	case err != nil:
		return s.inconclusive(ctx, "What the status check showed could not be saved: "+masked(err.Error())+".")
	}
	s.hold(effect)
	// An audit under another contract could not read the check for itself.
	r.emit(&trace.Event{Type: trace.Verification, Detail: &trace.Detail{After: s.episode.Latest().ID, Effect: shows}}, nil)

	occurred := shows == failure.EffectOccurred
	wasOthersAttempt := s.heldByOtherCall || effect.Tool != s.spec.Tool || !s.canSend()
	switch {
	case occurred && s.heldByOtherCall && effect.Fingerprint != s.Fingerprint:
		f := s.refusal(failure.Conflict, fmt.Sprintf("An earlier call has turned out to have taken effect: %s(%s).", effect.Via, excerpt(effect.Arguments)),
			"If this call is meant as another action, make it again and it will be sent.")
		f.Record.Effect = failure.EffectNotOccurred
		f.Record.Retry, f.Record.Next = failure.RetryAfterChange, failure.NextContinue
		return Next{Action: Stop, Failure: f}
	case wasOthersAttempt, occurred && !s.isBoundTo(&effect):
		return s.startOver()
	case occurred:
		return Next{Action: Done, Replayed: true, Evidence: reply}
	}
	s.renewAfterCooldown()
	return s.decide(ctx)
}

// isBoundTo is false while the ledger has yet to take an effect that another step made as this one's.
func (s *Step) isBoundTo(effect *store.Effect) bool {
	hasOwnID := s.spec.ID != "" && !s.spec.Numbered
	foundByID := hasOwnID && effect.Run == s.run.header.ID && effect.Step == s.name()
	return s.attempts > 0 || foundByID
}
