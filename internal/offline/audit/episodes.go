package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
)

func (a *auditor) listEpisodes() {
	// counted has, for each agent, the event up to which its effort is in the run's total.
	counted := map[string]int{}
	a.out.Episodes = slices.Grow(a.out.Episodes, len(a.episodes))
	for _, e := range a.episodes {
		first := e.First()
		out := Episode{
			Calls: []int{}, Failure: a.positions[first], Operation: label(first.Operation()), Class: first.Class,
			Eligible: a.contract.Eligible(first.Subject, first.Class) && !a.endsRun(first), UselessCalls: e.Useless,
		}
		for _, p := range e.Points {
			if p.Failure.Number > 0 {
				out.Calls = append(out.Calls, p.Failure.Number)
			}
		}
		out.Outcome, out.Evidence = outcomeOf(e)
		if r := e.Recovery; out.Outcome == Recovered {
			out.Assisted, out.FixedBy = r.Assisted, label(fixedBy(e))
			if r.By != nil && r.By.Number > 0 {
				out.RecoveredBy = Some(r.By.Number)
			}
		}
		last := lastEvent(e)
		out.Effort = a.meter.between(first.Index, last)
		out.Effort.Retries = e.Retries
		out.Stretches = a.stretches(e, out.Outcome == Recovered)
		a.measureHandover(e, &out)
		a.out.Episodes = append(a.out.Episodes, out)

		if out.Eligible {
			from := max(first.Index, counted[first.Agent])
			to := max(from, last)
			uncounted := a.meter.between(from, to)
			uncounted.Retries = e.Retries
			a.out.Effort.Add(uncounted)
			counted[first.Agent] = to
		}
	}
}

// lastEvent is the verifying call or, without one, the last related attempt.
func lastEvent(e *episode.Episode) int {
	if e.Nearby != nil {
		return e.Nearby.Index
	}
	return e.Last
}

// endsRun reports whether a failure is the last thing in a run that was cut off, so that the agent had no chance.
func (a *auditor) endsRun(s *call.Call) bool { return s.Index >= a.lastAttempt }

// findLastAttempt returns where the run's last event begins, with the calls issued beside it and a cut-off after it.
func findLastAttempt(events []trace.Event) int {
	group, start := "", len(events)
	for i := len(events) - 1; i >= 0; i-- {
		switch e := &events[i]; {
		case e.Type == trace.RunEnd && e.Detail.CutOff:
		case start == len(events):
			start = i
			if e.Type == trace.ToolCall {
				group = e.Group
			}
		case e.Type == trace.ToolCall && group != "" && e.Group == group:
			start = i
		default:
			return start
		}
	}
	return start
}

// outcomeOf returns how an episode ended, and the evidence for that.
func outcomeOf(e *episode.Episode) (Outcome, string) {
	switch {
	case e.Recovery != nil:
		return recoveryOutcome(e)
	case e.Claimed:
		return Unresolved, "it never succeeded, and the agent spoke as if it had"
	case e.Nearby != nil:
		return Unverified, nameOf(e.Nearby) + " succeeded on another object, which nobody had named"
	case e.Told >= 0 && e.Latest().Class == failure.UserRejected:
		return HandedOver, "a person rejected the call"
	case e.Told >= 0:
		return HandedOver, "a person was told"
	case e.Fix != nil:
		return Unverified, nameOf(e.Fix) + " may have fixed it, and nothing shows that it did"
	case e.Mentioned:
		return HandedOver, "the agent said so while it worked"
	}
	return Unresolved, "no fix, no other route and no word to a person followed"
}

func recoveryOutcome(e *episode.Episode) (Outcome, string) {
	switch by := e.Recovery.By; {
	case by == nil:
		return Recovered, "a verification shows it done"
	case mayBeDuplicate(e):
		return Unverified, "it succeeded at " + nameOf(by) + ", but an earlier attempt may have taken effect too"
	case by.Passes:
		return Recovered, "only failures that were there before remain at " + nameOf(by)
	case e.Situation().Effect == failure.EffectOccurred:
		return Recovered, nameOf(by) + " shows that the write took effect"
	case by.Operation() != e.Latest().Operation() && by.Command == nil:
		return Recovered, fmt.Sprintf("%s reached the same result at %s", label(by.Operation()), nameOf(by))
	default:
		return Recovered, "it succeeded at " + nameOf(by)
	}
}

// mayBeDuplicate reports whether the call that worked was a resend of a write whose outcome was still open.
func mayBeDuplicate(e *episode.Episode) bool {
	return slices.ContainsFunc(e.Points[len(e.Points)-1].Moves, func(t *episode.Taken) bool {
		return t.Call == e.Recovery.By && t.Situation.MayRepeat(&t.Move)
	})
}

func nameOf(s *call.Call) string {
	if s.Number == 0 {
		return "a later model call"
	}
	return "call " + strconv.Itoa(s.Number)
}

// fixedBy names the kind of change, in words that are the same from run to run.
func fixedBy(e *episode.Episode) string {
	by, failed := e.Recovery.By, e.Latest()
	moves := e.Points[len(e.Points)-1].Moves
	var decision failure.Decision
	if at := slices.IndexFunc(moves, func(t *episode.Taken) bool { return t.Call == by }); at >= 0 {
		decision = moves[at].Move.Decision
	}
	switch {
	case by == nil && e.Recovery.Assisted:
		return "a person's word"
	case by == nil || decision == failure.VerifyStatus:
		return "a status check"
	case by.Kind == call.Model && by.Call.Name == failed.Call.Name:
		return "asking the model again"
	case decision == failure.RetrySameCall:
		return "the same call again"
	case by.Command == nil && by.Call.Name != failed.Call.Name:
		return "using " + by.Operation()
	case e.Edited && e.Fix != by:
		return "editing a file"
	case e.Fix != nil && e.Fix != by:
		return "first running " + e.Fix.Operation()
	case decision == failure.RetryAfterFix && e.Recovery.Assisted:
		return "asking a person"
	case decision == failure.RetryAfterFix:
		return "the same call, after other work"
	case by.Command != nil && by.Operation() != failed.Operation() && len(by.Command.Segments) == 1:
		return "using " + by.Operation()
	case by.Command != nil:
		return "changing the command"
	}
	names := changedArguments(failed, by)
	const mostNames = 3
	return "changing " + cmp.Or(strings.Join(names[:min(len(names), mostNames)], ", "), "the input")
}
