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
	var end, halt trace.Detail
	for i := range a.run.Events {
		switch e := &a.run.Events[i]; {
		case e.Type == trace.RunEnd:
			end = *e.Detail
			if end.TaskSuccess != nil {
				a.out.TaskSuccess = Some(*end.TaskSuccess)
			}
		case e.Type == trace.Note && e.Detail.Status != "":
			halt = *e.Detail
		// The run went on after it was interrupted, or had waited.
		case e.Type == trace.ToolCall && (end.CutOff || end.Status == failure.StatusWaiting):
			end = trace.Detail{}
		}
	}
	if isKnown(halt.Status) && !isKnown(end.Status) {
		end = halt
	}
	blocker := a.blocker()
	a.out.Status = end.Status
	if end.Status == "" {
		a.out.Status = a.inferStatus(blocker, end.CutOff)
	}
	if a.out.Status != failure.StatusSucceeded {
		a.explainStop(blocker, end.CutOff)
	}
	if !a.opts.NoEffects {
		a.listEffects()
	}
}

func isKnown(status failure.Status) bool { return status != "" && status != failure.StatusUnknown }

// blocker returns the latest unrecovered episode that the run did not get past, or nil.
func (a *auditor) blocker() *episode.Episode {
	lastSuccess := -1
	for _, s := range a.steps {
		if s != nil && makesProgress(s) {
			lastSuccess = s.Index
		}
	}
	var latest *episode.Episode
	for _, e := range a.tracker.Episodes {
		if e.Recovery != nil || !a.blocks(e, lastSuccess) {
			continue
		}
		if latest == nil || e.Latest().Index > latest.Latest().Index {
			latest = e
		}
	}
	return latest
}

func makesProgress(s *call.Call) bool {
	return s.Number > 0 && s.Succeeded() && s.Kind != call.Think && s.Kind != call.Handoff
}

// blocks reports whether an unrecovered episode came last, or is one that no later success makes up for.
func (a *auditor) blocks(e *episode.Episode, lastSuccess int) bool {
	s := e.Latest()
	if s.Index > lastSuccess || e.Told > lastSuccess || e.Claimed {
		return true
	}
	return (s.Kind == call.General && s.IsKnownWrite()) || a.contract.Requires(s.Subject)
}

// statusWithoutBlocker is the status of a run that got past all its failures, or left them behind.
func (a *auditor) statusWithoutBlocker(cutOff bool) failure.Status {
	open := slices.ContainsFunc(a.tracker.Episodes, func(e *episode.Episode) bool { return e.Recovery == nil && e.Told < 0 })
	switch {
	case a.out.TaskSuccess.Known && a.out.TaskSuccess.Value:
		return failure.StatusSucceeded
	case a.out.TaskSuccess.Known:
		return failure.StatusFailed
	case a.endsWith(trace.Escalation):
		return failure.StatusWaiting
	case open || cutOff || a.endsPending(), a.run.Joined && !a.endsWith(trace.FinalAnswer):
		return failure.StatusUnknown
	}
	return failure.StatusSucceeded
}

func (a *auditor) inferStatus(blocker *episode.Episode, cutOff bool) failure.Status {
	if blocker == nil {
		return a.statusWithoutBlocker(cutOff)
	}
	s := blocker.Latest()
	saidNothing := blocker.Told < 0 && !blocker.Claimed && !a.endsWith(trace.FinalAnswer)
	madeEffect := slices.ContainsFunc(a.tracker.Effects, func(e *episode.Effect) bool { return e.Effect == failure.EffectOccurred && !e.Undone })
	switch {
	case a.contract.WaitsForPerson(s.Class) && !blocker.Settled && !blocker.Claimed:
		return failure.StatusWaiting
	case madeEffect && s.IsKnownWrite():
		return failure.StatusPartial
	case a.endsWith(trace.Escalation):
		return failure.StatusWaiting
	case a.out.TaskSuccess.Known && a.out.TaskSuccess.Value:
		return failure.StatusSucceeded
	case blocker.Situation().Effect.Unsettled() && s.IsKnownWrite():
		return failure.StatusUnknown
	case saidNothing && !a.out.TaskSuccess.Known:
		return failure.StatusUnknown
	}
	return failure.StatusFailed
}

func (a *auditor) lastEvent() int {
	i := len(a.run.Events) - 1
	for i >= 0 && isBookkeeping(&a.run.Events[i]) {
		i--
	}
	return i
}

func isBookkeeping(e *trace.Event) bool {
	return e.Type == trace.RunEnd || e.Type == trace.ModelCall || (e.Type == trace.Note && e.Detail.Status != "")
}

func (a *auditor) endsWith(t trace.Type) bool {
	i := a.lastEvent()
	return i >= 0 && a.run.Events[i].Type == t
}

// endsPending reports whether the trace stops before the agent has done anything, or before a call has returned.
func (a *auditor) endsPending() bool {
	i := a.lastEvent()
	if i < 0 {
		return true
	}
	if s := a.steps[i]; s != nil && s.Pending {
		return true
	}
	last := a.run.Events[i].Type
	return last == trace.RunStart || (last == trace.UserMessage && a.out.ToolCalls == 0)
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
	a.out.Record = Some(a.contract.Record(&situation))
	switch situation.Class {
	case failure.MissingInformation, failure.PolicyAmbiguous:
		a.out.StopReason = Some(failure.StopMissingInformation)
	case failure.ApprovalRequired, failure.PermissionDenied, failure.UnsafeActionBlocked, failure.UserRejected, failure.Cancelled, failure.BusinessRule:
		a.out.StopReason = Some(failure.StopControl)
	default:
		a.out.StopReason = Some(failure.StopError)
	}
	if a.opts.Detail {
		s := blocker.Latest()
		plan := a.contract.Decide(&situation)
		a.out.Blocker = &Blocker{a.cite(s.Event, s.Number), describe(s), s.Class, label(s.Message), plan.Reason, plan.Decisions()}
	}
}

func (a *auditor) listEffects() {
	failedAtStep := a.out.Status == failure.StatusFailed && a.out.Record.Value.Location != failure.LocationTaskOutcome
	stoppedShort := failedAtStep || a.out.Status == failure.StatusPartial
	for _, e := range a.tracker.Effects {
		s := e.Call
		targets := s.Targets()
		if s.Command != nil {
			targets = s.Written()
		}
		lasts := s.Tool.Effect.Accumulates() || s.Tool.HowToUndo() != ""
		leftBehind := stoppedShort && e.Effect == failure.EffectOccurred
		unwanted := e.Effect.Unsettled() || e.Repeat || leftBehind
		out := Effect{
			Call: s.Number, Tool: label(s.Operation()), Target: label(strings.Join(targets, ", ")), Effect: e.Effect,
			NeedsCleanup: lasts && !e.Undone && unwanted,
		}
		if out.NeedsCleanup {
			out.Cleanup = label(s.Tool.HowToUndo())
		}
		a.out.Effects = append(a.out.Effects, out)
	}
}
