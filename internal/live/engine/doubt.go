package engine

import (
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// The ledger decides whether a write is in doubt. An audit has only the trace, so what the ledger says is written there too.

// takeUpDoubt takes up an unsettled effect, which may be from before a crash, or another caller's.
func (s *Step) takeUpDoubt(ctx context.Context, claim *store.Claim, triedKey bool) Next {
	s.dropMove()
	s.callersRetry = nil
	s.keyRefused = s.keyRefused || triedKey
	s.heldByOtherCall = claim.HeldByOtherCall
	s.hold(claim.Effect)
	s.use(claim.Effect.Via)

	event := s.event()
	event.Time = s.now()
	if s.heldByOtherCall {
		event.Call.Arguments = trace.ClipJSON(jsontree.Parse(claim.Effect.Arguments))
		event.Call.ArgumentsHash = claim.Effect.Fingerprint
	}
	s.episode = s.run.tracker.Continues(s.run.describe(event))
	s.renewAfterCooldown()
	if s.episode == nil || !s.episode.Situation().Effect.Unsettled() {
		s.traceUnseenAttempt(event, claim.Effect.State)
	} else if s.latest.call == nil {
		s.latest.call = s.episode.Latest()
	}
	s.beginRecovery()

	// A status check that another process decided on is not decided on again.
	due := s.takeover.checkIsDue
	s.takeover.checkIsDue = false
	if due && s.canCheck() && s.checks < contract.MostChecks {
		return s.continueAt(checkDue)
	}
	return s.decide(ctx)
}

// traceUnseenAttempt records an attempt that the ledger has, and whose end this run did not see.
func (s *Step) traceUnseenAttempt(event *trace.Event, state failure.Effect) {
	r := s.run
	if e := s.episode; e != nil && !e.AwaitsRetry() && !e.Situation().Renewed {
		s.renew(e, "the ledger has an attempt that this run did not see end")
	}
	event.ID = r.nextID()
	event.Call.Result = &trace.Result{
		Status: string(failure.TransientInfrastructure), Effect: state, Error: "an earlier attempt ended with no record of its outcome",
		FoundInLedger: true,
	}
	described := r.describe(event)
	// No rule of the contract can make this an answer.
	described.Class, described.Expected = failure.TransientInfrastructure, ""
	r.emit(event, described)
	s.episode = r.tracker.EpisodeOf(event.ID)
	s.latest = attempt{Outcome: Outcome{Effect: state}, call: described}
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
