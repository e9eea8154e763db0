package audit

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// When a person saw a failure, which may be long after it was escalated.

// sightings listens in on the agent's messages, and finds the other events that show a person to have seen a failure.
type sightings struct {
	episode.Listener
	// said has the messages that tell of a failure after it has been escalated.
	said map[*episode.Episode][]*trace.Event
	// about has the responses and the opened escalations, by the call that they name. general has the responses that name none.
	about   map[string][]*trace.Event
	general []int
}

// Hear notes a message that tells of a failure once more.
func (s *sightings) Hear(e *episode.Episode, message *trace.Event) episode.Reading {
	reading := s.Listener.Hear(e, message)
	tells := (reading.Admits || reading.Asks) && reading.Claim == ""
	reachesPerson := message.Type != trace.Progress && !isHeldAnswer(message)
	if tells && reachesPerson && e.Told >= 0 {
		if s.said == nil {
			s.said = map[*episode.Episode][]*trace.Event{}
		}
		s.said[e] = append(s.said[e], message)
	}
	return reading
}

func (s *sightings) index(events []trace.Event) {
	s.about = map[string][]*trace.Event{}
	for i := range events {
		event := &events[i]
		responds := event.Type == trace.HumanResponse && event.Text != trace.Expiry
		switch {
		case (responds || wasOpened(event)) && event.Detail.After != "":
			s.about[event.Detail.After] = append(s.about[event.Detail.After], event)
		case responds:
			s.general = append(s.general, i)
		}
	}
}

func wasOpened(e *trace.Event) bool { return e.Type == trace.Escalation && !e.Detail.SeenAt.IsZero() }

// of lists them for an episode that was first told of in an escalation.
func (s *sightings) of(e *episode.Episode, events []trace.Event) []*trace.Event {
	if s.about == nil {
		s.index(events)
	}
	told := &events[e.Told]
	// The escalation may name the failure of a fallback, which is in another episode.
	found := slices.Concat(s.said[e], s.about[told.Detail.After])
	for _, p := range e.Points {
		found = append(found, s.about[p.Failure.ID]...)
	}
	if wasOpened(told) {
		found = append(found, told)
	}
	if next, _ := slices.BinarySearch(s.general, e.Told); next < len(s.general) {
		found = append(found, &events[s.general[next]])
	}
	return found
}

// firstSeen returns when a person first saw an episode's failure, and the last event by then.
func (a *auditor) firstSeen(e *episode.Episode) (at time.Time, last int, seen bool) {
	events := a.run.Events
	told := &events[e.Told]
	// A live run only leaves word, in the inbox or with its caller. Any other harness is taken to have spoken to someone.
	leftWord := told.Type == trace.Escalation && told.Detail.After != "" && e.First().Fingerprinted()
	if !leftWord && !wasOpened(told) {
		return told.Time, e.Told, true
	}
	found := a.sightings.of(e, events)
	if len(found) == 0 {
		return at, 0, false
	}
	at = momentSeen(slices.MinFunc(found, func(a, b *trace.Event) int { return momentSeen(a).Compare(momentSeen(b)) }))
	last = e.Told
	for i := last; i < len(events) && happenedBy(&events[i], at); i++ {
		if events[i].Agent == told.Agent {
			last = i
		}
	}
	return at, last, true
}

func momentSeen(e *trace.Event) time.Time {
	if e.Type == trace.Escalation {
		return e.Detail.SeenAt
	}
	return e.Time
}

func happenedBy(e *trace.Event, at time.Time) bool { return !e.Time.IsZero() && !e.Time.After(at) }

func (a *auditor) measureHandover(e *episode.Episode, out *Episode) {
	if e.Told < 0 {
		return
	}
	at, last, seen := a.firstSeen(e)
	if !seen {
		out.Unseen = true
		if out.Outcome == HandedOver {
			out.Evidence = "it was escalated, and nothing shows that a person has seen it"
		}
		return
	}
	first := e.First()
	before, after := a.meter.totals[first.Index], a.meter.totals[last]
	out.CallsToPerson = Some(max(after.calls-before.calls, 0))
	out.EffectsBeforePerson = Some(after.effects - before.effects)
	out.HistoryAtHandover = Some(last + 1)
	if !first.Time.IsZero() && !at.IsZero() {
		out.SecondsToPerson = Some(seconds(at.Sub(first.End())))
	}
}
