package engine

import (
	"cmp"
	"context"
	"encoding/json"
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

// What happens while nobody knows whether a write took effect.

// doubt takes up an unsettled effect, which may be from before a crash, or another caller's.
func (s *Step) doubt(ctx context.Context, claim *store.Claim, triedKey bool) Next {
	effect := claim.Effect
	var next Next
	s.locked(func() {
		r := s.run
		if m := s.move; m != nil {
			s.budget.reserve(m.Decision, -1)
		}
		s.move, s.repeat, s.resendRefused = nil, nil, s.resendRefused || triedKey
		s.foreign = claim.Foreign
		s.hold(effect)
		s.use(effect.Via)

		event := s.event()
		if s.foreign {
			event.Call.Arguments, event.Call.ArgumentsHash = trace.ClipJSON(jsontree.Parse(effect.Arguments)), effect.Fingerprint
		}
		event.Time = r.guard.clock.Now()
		s.episode = r.tracker.Continues(r.describe(event))
		s.lapse()
		if e := s.episode; e == nil || !e.Situation().Effect.Unsettled() {
			if e != nil && !e.AwaitsRetry() && !e.Situation().Renewed {
				s.renew(e, "the ledger has an attempt that this run did not see end")
			}
			event.ID, event.Call.Result = r.nextID(), &trace.Result{
				Status: string(failure.TransientInfrastructure), Effect: effect.State, Error: "an earlier attempt ended with no record of its outcome",
				Fields: episode.FoundInLedger,
			}
			step := r.describe(event)
			// No rule of the contract can make this an answer.
			step.Class, step.Expected = failure.TransientInfrastructure, ""
			r.emit(event, step)
			s.episode, s.latest = r.tracker.EpisodeOf(event.ID), attempt{Outcome: Outcome{Effect: effect.State}, step: step}
		} else if s.latest.step == nil {
			s.latest.step = e.Latest()
		}
		s.beginRecovery()
		next = s.checkOrChoose(ctx)
	})
	return s.carryOut(ctx, next)
}

// mostChecks is how many status checks may follow one attempt.
const mostChecks = 3

// checkOrChoose goes on with the status check that another process decided on, if there is one.
func (s *Step) checkOrChoose(ctx context.Context) Next {
	due := s.checkIsDue
	s.checkIsDue = false
	if !due || !s.hasCheck() || s.checks >= mostChecks {
		return s.choose(ctx)
	}
	s.then = s.startCheck
	return Next{Action: Pause}
}

// hasCheck reports whether the contract declares a status check that the caller can make.
func (s *Step) hasCheck() bool {
	verify := s.spec.tool.Verify
	return verify != nil && (s.call.Checks || s.canCall(verify.Tool))
}

func (s *Step) canCheck() bool {
	verify := s.spec.tool.Verify
	switch {
	case s.checks > 0:
		s.checkNote = cmp.Or(s.checkNote, "Its status check has settled nothing.")
	case verify == nil:
		s.checkNote = "The contract has no status check for it."
	case !s.hasCheck():
		s.checkNote = "Its status check, " + verify.Tool + ", was not given to the step."
	default:
		return true
	}
	return false
}

// startCheck begins the status check: a read with a budget of its own, since no budget may block it.
func (s *Step) startCheck(ctx context.Context) Next {
	r, verify := s.run, s.spec.tool.Verify
	s.checks++
	// The fence and the time since the attempt are read first, so that they cannot be newer than what the check sees.
	effect, err := r.guard.store.Effect(ctx, s.entry.ID)
	if err != nil {
		return s.inconclusive(ctx, "The ledger could not be read: "+masked(err.Error())+".")
	}
	s.locked(func() { s.hold(effect) })
	if !effect.State.Unsettled() {
		return s.again(ctx)
	}
	arguments := map[string]any{}
	for name, expression := range verify.Arguments {
		if arguments[name], err = expression.JSON(s.writeVariables()); err != nil {
			return s.inconclusive(ctx, fmt.Sprintf("The status check's argument %s could not be worked out: %s.", name, masked(err.Error())))
		}
	}
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return s.inconclusive(ctx, "The status check's arguments are not JSON: "+masked(err.Error())+".")
	}
	check := r.Step(context.Background(), StepSpec{Tool: verify.Tool, Arguments: string(encoded), Quiet: true, Dependency: s.call.Dependency})
	check.spec = &profile{tool: check.spec.tool}
	if check.spec.tool.Effect = trace.Read; s.call.Patience > 0 {
		check.call.Patience = max(s.call.Patience-s.sent.Sub(s.began), 1)
	}
	check.locked(func() { check.isCheck, check.label = true, s.path+"/status#"+r.nextID() })
	s.check = check
	return s.relay(ctx, check.Begin(ctx))
}

func (s *Step) writeVariables() cond.Variables {
	return cond.Variables{Tool: s.entry.Via, Args: jsontree.Parse(s.entry.Arguments).Native()}
}

// relay passes the status check's instructions on, and reads its result.
func (s *Step) relay(ctx context.Context, next Next) Next {
	check, verify := s.check, s.spec.tool.Verify
	switch next.Action {
	case Send:
		next.Action, next.Arguments, next.Decision = Check, check.arguments, failure.VerifyStatus
		return next
	case Pause:
		return next
	default:
	}
	s.check = nil
	step := check.latest.step
	if step == nil || next.Action == Stop && step.Failed() {
		return s.inconclusive(ctx, fmt.Sprintf("Its status check, %s, failed with %s.", verify.Tool, next.Failure.Class))
	}
	var shown contract.Conclusion
	s.locked(func() {
		variables := s.writeVariables()
		variables.Result, variables.Class = step.Variables().Result, string(step.Class)
		shown = verify.Conclude(variables, contract.Doubt{Ending: s.entry.Ending, Adrift: s.entry.Adrift, Quiet: s.entry.Quiet})
	})
	switch {
	case shown.TooEarly > 0:
		return s.checkLater(ctx, shown.TooEarly)
	case shown.Effect == failure.EffectUnknown:
		return s.inconclusive(ctx, shown.Why)
	}
	return s.conclusive(ctx, shown.Effect, redact.Secrets(step.Call.Result.Text()))
}

func (s *Step) checkLater(ctx context.Context, early time.Duration) Next {
	tool := s.spec.tool.Verify.Tool
	wait := max(early-s.run.guard.clock.Now().Sub(s.readAt), 0) + 10*time.Millisecond
	if s.checks >= mostChecks || !s.canWait(ctx, wait) {
		return s.inconclusive(ctx, fmt.Sprintf("%s does not show it, but it may take another %s to appear.", tool, roughly(wait)))
	}
	s.then = s.startCheck
	return Next{Action: Pause, Tool: tool, Delay: wait, Decision: failure.VerifyStatus, Progress: redact.Plain("checking again in " + roughly(wait) + " whether " + s.tool + " took effect")}
}

func (s *Step) inconclusive(ctx context.Context, why string) Next {
	var next Next
	s.locked(func() { s.checkNote, next = why, s.choose(ctx) })
	return s.carryOut(ctx, next)
}

// again starts over from what the ledger now says.
func (s *Step) again(ctx context.Context) Next {
	s.locked(func() {
		if s.foreign {
			s.entry, s.foreign = nil, false
		}
		s.checks, s.then = 0, s.admit
		s.use(s.call.Tool)
	})
	return s.Begin(ctx)
}

func (s *Step) conclusive(ctx context.Context, shows failure.Effect, reply string) Next {
	r := s.run
	evidence := &store.Evidence{Effect: s.entry.ID, Fence: s.entry.Fence, Source: store.FromCheck, Shows: shows, Note: reply}
	var effect store.Effect
	err := r.transact(ctx, func(j *store.Journal) (err error) {
		effect, err = r.guard.store.Settle(ctx, evidence, j)
		return err
	})
	switch {
	case errors.Is(err, store.ErrStale):
		return s.again(ctx)
	case err != nil:
		return s.inconclusive(ctx, "What the status check showed could not be saved: "+masked(err.Error())+".")
	}
	var next Next
	s.locked(func() {
		s.hold(effect)
		// An audit under another contract could not read the check for itself.
		r.emit(&trace.Event{Type: trace.Verification, Detail: &trace.Detail{After: s.episode.Latest().ID, Effect: shows}}, nil)
		occurred := shows == failure.EffectOccurred
		// The ledger has yet to bind to this step an effect that another one made.
		foundByID := s.call.ID != "" && !s.call.Numbered && effect.Run == r.header.ID && effect.Step == s.name()
		unbound := s.attempts == 0 && !foundByID
		switch {
		case s.foreign && occurred && effect.Fingerprint != s.Fingerprint:
			f := s.refusal(failure.Conflict, fmt.Sprintf("An earlier call has turned out to have taken effect: %s(%s).", effect.Via, excerpt(effect.Arguments)),
				"If this call is meant as another action, make it again and it will be sent.")
			f.Record.Effect, f.Record.Retry, f.Record.Next = failure.EffectNotOccurred, failure.RetryAfterChange, failure.NextContinue
			next = Next{Action: Stop, Failure: f}
		case s.foreign, effect.Tool != s.call.Tool, !s.canSend(), occurred && unbound:
		case occurred:
			next = Next{Action: Done, Replayed: true, Evidence: reply}
		default:
			s.lapse()
			next = s.choose(ctx)
		}
	})
	if next.Action == 0 {
		return s.again(ctx)
	}
	return s.carryOut(ctx, next)
}
