package audit

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// conclude fills in the run's own record: how it ended, why, and what it leaves behind.
func (a *auditor) conclude() {
	var end trace.Detail
	for i := range a.run.Events {
		switch e := &a.run.Events[i]; {
		case e.Type == trace.RunEnd:
			end = *e.Detail
			if end.TaskSuccess != nil {
				a.out.TaskSuccess = Some(*end.TaskSuccess)
			}
		// The run went on after it was interrupted, or had waited.
		case e.Type == trace.ToolCall && (end.CutOff || end.Status == failure.StatusWaiting):
			end = trace.Detail{}
		}
	}
	blocker := a.blocker()
	if a.out.Status = end.Status; end.Status == "" {
		a.out.Status = a.inferStatus(blocker, end.CutOff)
	}
	if a.out.Status != failure.StatusSucceeded {
		a.explainStop(blocker, end.CutOff)
	}
	if !a.opts.NoEffects {
		a.listEffects()
	}
}

// blocker returns the latest unrecovered episode that the run did not get past, or nil.
func (a *auditor) blocker() *episode.Episode {
	lastSuccess := -1
	for _, s := range a.steps {
		if s != nil && s.Number > 0 && s.Succeeded() && s.Kind != call.Think && s.Kind != call.Handoff {
			lastSuccess = s.Index
		}
	}
	var latest *episode.Episode
	for _, e := range a.tracker.Episodes {
		s := e.Latest()
		matters := s.Index > lastSuccess || e.Told > lastSuccess || e.Claimed || s.Kind == call.General && s.IsKnownWrite() || a.contract.Requires(s.Subject)
		if e.Recovery == nil && matters && (latest == nil || s.Index > latest.Latest().Index) {
			latest = e
		}
	}
	return latest
}

func (a *auditor) inferStatus(blocker *episode.Episode, cutOff bool) failure.Status {
	if blocker == nil {
		open := slices.ContainsFunc(a.tracker.Episodes, func(e *episode.Episode) bool { return e.Recovery == nil && e.Told < 0 })
		switch {
		case a.out.TaskSuccess.Known && a.out.TaskSuccess.Value:
		case a.out.TaskSuccess.Known:
			return failure.StatusFailed
		case a.endsWith(trace.Escalation):
			return failure.StatusWaiting
		case open || cutOff || a.endsPending():
			return failure.StatusUnknown
		}
		return failure.StatusSucceeded
	}
	s := blocker.Latest()
	madeEffect := slices.ContainsFunc(a.tracker.Effects, func(e *episode.Effect) bool { return e.Effect == failure.EffectOccurred && !e.Undone })
	switch {
	case a.contract.Family(s.Class) == failure.FamilyWaiting && !blocker.Settled && !blocker.Claimed:
		return failure.StatusWaiting
	case madeEffect && s.IsKnownWrite():
		return failure.StatusPartial
	case a.endsWith(trace.Escalation):
		return failure.StatusWaiting
	case a.out.TaskSuccess.Known && a.out.TaskSuccess.Value:
		return failure.StatusSucceeded
	case blocker.Situation().Effect.Unsettled() && s.IsKnownWrite(), blocker.Told < 0 && !blocker.Claimed && !a.endsWith(trace.FinalAnswer) && !a.out.TaskSuccess.Known:
		return failure.StatusUnknown
	}
	return failure.StatusFailed
}

func (a *auditor) lastEvent() int {
	i := len(a.run.Events) - 1
	for i >= 0 && (a.run.Events[i].Type == trace.RunEnd || a.run.Events[i].Type == trace.ModelCall) {
		i--
	}
	return i
}

func (a *auditor) endsWith(t trace.Type) bool {
	i := a.lastEvent()
	return i >= 0 && a.run.Events[i].Type == t
}

// endsPending reports whether the trace stops before the agent has done anything, or before a call has returned.
func (a *auditor) endsPending() bool {
	i := a.lastEvent()
	return i < 0 || a.steps[i] != nil && a.steps[i].Pending || a.run.Events[i].Type == trace.RunStart || a.run.Events[i].Type == trace.UserMessage && a.out.ToolCalls == 0
}

func (a *auditor) explainStop(blocker *episode.Episode, cutOff bool) {
	if blocker == nil {
		switch {
		case cutOff:
			a.out.StopReason = Some(failure.StopControl)
		case a.out.Status == failure.StatusWaiting:
			a.out.StopReason = Some(failure.StopMissingInformation)
		case a.out.Status == failure.StatusFailed:
			a.out.StopReason = Some(failure.StopError)
			a.out.Record = Some(failure.Record{Location: failure.LocationTaskOutcome, Effect: failure.EffectUnknown, Retry: failure.RetryAfterChange, Next: failure.NextStop})
		}
		return
	}
	situation := blocker.Situation()
	a.out.Record, a.out.StopReason = Some(a.contract.Record(&situation)), Some(failure.StopError)
	switch situation.Class {
	case failure.MissingInformation, failure.PolicyAmbiguous:
		a.out.StopReason = Some(failure.StopMissingInformation)
	case failure.ApprovalRequired, failure.PermissionDenied, failure.UnsafeActionBlocked, failure.UserRejected, failure.Cancelled, failure.BusinessRule:
		a.out.StopReason = Some(failure.StopControl)
	default:
	}
	if a.opts.Detail {
		s := blocker.Latest()
		plan := a.contract.Decide(&situation)
		a.out.Blocker = &Blocker{a.cite(s.Event, s.Number), describe(s), s.Class, label(s.Message), plan.Reason, plan.Decisions()}
	}
}

func (a *auditor) listEffects() {
	stoppedShort := a.out.Status == failure.StatusPartial || a.out.Status == failure.StatusFailed && a.out.Record.Value.Location != failure.LocationTaskOutcome
	for _, e := range a.tracker.Effects {
		s := e.Call
		targets := s.Targets()
		if s.Command != nil {
			targets = s.Written()
		}
		lasts := s.Tool.Effect.Accumulates() || s.Tool.Cleanup != ""
		out := Effect{
			Call: s.Number, Tool: label(s.Operation()), Target: label(strings.Join(targets, ", ")), Effect: e.Effect,
			NeedsCleanup: lasts && !e.Undone && (e.Effect.Unsettled() || e.Repeat || stoppedShort && e.Effect == failure.EffectOccurred),
		}
		if out.NeedsCleanup {
			out.Cleanup = label(s.Tool.Cleanup)
		}
		a.out.Effects = append(a.out.Effects, out)
	}
}
