package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
)

// part is the role that an event plays, and in which episode.
type part struct {
	role    Role
	episode int
}

// A timeline shows this many events on each side of one that matters, and counts the rest.
const timelineContext = 3

func (a *auditor) drawTimeline() {
	parts, kept := a.assignRoles()
	skipped := 0
	for i := range a.run.Events {
		switch {
		case !a.isShown(i, parts[i]):
			continue
		case !kept[i]:
			skipped++
			continue
		case skipped > 0:
			a.addGap(skipped)
		}
		entry := a.entry(i)
		entry.Role, entry.Episode = parts[i].role, parts[i].episode
		a.out.Timeline = append(a.out.Timeline, entry)
		skipped = 0
	}
	if skipped > 0 {
		a.addGap(skipped)
	}
}

func (a *auditor) addGap(events int) {
	text := fmt.Sprint(events, " other events")
	if events == 1 {
		text = "1 other event"
	}
	a.out.Timeline = append(a.out.Timeline, Entry{Kind: "gap", Text: text})
}

// decisiveParts gives a role to what was prevented, to each episode's failures, and to the events that ended it.
func (a *auditor) decisiveParts() []part {
	parts := make([]part, len(a.run.Events))
	for i, s := range a.steps {
		if (s != nil && s.Held) || isHeldAnswer(&a.run.Events[i]) {
			parts[i].role = RolePrevented
		}
	}
	for n, e := range a.episodes {
		if e.Told >= 0 {
			parts[e.Told] = part{RoleHandover, n + 1}
		}
		if e.Recovery != nil {
			parts[e.Recovery.Index] = part{RoleVerification, n + 1}
		} else if e.Fix != nil {
			parts[e.Fix.Index] = cmp.Or(parts[e.Fix.Index], part{RoleCorrection, n + 1})
		}
	}
	for n, e := range a.episodes {
		for _, p := range e.Points {
			parts[p.Failure.Index] = part{RoleFailure, n + 1}
		}
	}
	return parts
}

// assignRoles gives each event its role, and says which events to show.
func (a *auditor) assignRoles() (parts []part, kept []bool) {
	parts, kept = a.decisiveParts(), make([]bool, len(a.run.Events))
	// opens and until say which episode is the innermost open one as the events go by.
	opens, until := make([]int, len(a.run.Events)), make([]int, len(a.episodes)+1)
	for n, e := range a.episodes {
		opens[e.First().Index] = n + 1
		until[n+1] = lastEvent(e)
		for _, p := range e.Points {
			for _, taken := range p.Moves {
				kept[taken.Index] = true
			}
		}
	}
	var open, visible []int
	for i, s := range a.steps {
		for len(open) > 0 && until[open[len(open)-1]] < i {
			open = open[:len(open)-1]
		}
		if a.isShown(i, parts[i]) {
			visible = append(visible, i)
		}
		switch {
		case parts[i].role != "":
			kept[i] = true
		case s == nil || s.Kind == call.Model:
		case s.Expected != "":
			parts[i].role = RoleExpected
		case len(open) > 0 && s.Reads():
			parts[i] = part{RoleInvestigation, open[len(open)-1]}
		case len(open) > 0:
			parts[i] = part{RoleCorrection, open[len(open)-1]}
		}
		if opens[i] > 0 {
			open = append(open, opens[i])
		}
	}
	return parts, widen(kept, visible)
}

// widen also keeps the neighbours of the kept events, and the run's start and end.
func widen(kept []bool, visible []int) []bool {
	wide := make([]bool, len(kept))
	for n, i := range visible {
		if !kept[i] && n > 0 && n < len(visible)-1 {
			continue
		}
		for _, near := range visible[max(n-timelineContext, 0):min(n+timelineContext+1, len(visible))] {
			wide[near] = true
		}
	}
	return wide
}

func (a *auditor) isShown(i int, p part) bool {
	switch e := &a.run.Events[i]; e.Type {
	case trace.RunStart:
		return false
	case trace.RunEnd:
		return e.Detail.CutOff || e.Detail.Status != ""
	case trace.ModelCall:
		return p.role != ""
	default:
		return true
	}
}

func (a *auditor) entry(i int) Entry {
	e := &a.run.Events[i]
	entry := Entry{Kind: string(e.Type), Seconds: Maybe[float64]{seconds(e.Time.Sub(a.meter.first)), !e.Time.IsZero()}}
	switch s, d := a.steps[i], e.Detail; {
	case s != nil:
		entry.Call, entry.Text = s.Number, describe(s)
		if s.Class != "" {
			entry.Result = string(s.Class) + ": " + redact.Excerpt(s.Message, messageLength)
		}
	case e.Type == trace.RunEnd && d.CutOff:
		entry.Text = "cut off"
	case d != nil:
		facts := []string{string(d.Decision), d.Response, string(d.Status), string(d.Effect), d.Step, d.Needs, d.Reason, e.Text}
		entry.Text = redact.Excerpt(strings.Join(facts, "  "), messageLength)
	default:
		entry.Text = redact.Excerpt(e.Text, messageLength)
	}
	return entry
}
