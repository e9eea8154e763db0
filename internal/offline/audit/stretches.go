package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/offline/cause"
	"github.com/setback-dev/setback/internal/offline/fix"
)

// Stretch is the part of an episode in which its failures have one cause. An agent that gets past a missing
// program and then meets a red test has spent only one call on the program.
type Stretch struct {
	// Failure is the position of its last failure in the run's failures, and Step shows that call.
	Failure int
	Step    string
	Effort  Effort
	// Recovered means that the cause did not come back, and Verified then shows the call that worked, if a call did.
	Recovered bool
	Verified  string
	// Activity is that of the call that worked.
	Activity string
	// Worked has the changes that led to the recovery, and Tried those and the ones that did not.
	Worked, Tried []fix.Fix
	// Dictated means that the failure's result spelt out a command that was then run.
	Dictated bool
}

// interpreterOf returns the language's program for a call that runs a script with one, or "".
func interpreterOf(s *call.Call) string {
	if g := s.Segment(); g != nil {
		return g.Interpreter()
	}
	return ""
}

// activityOf names the uses against which a cause's failures are counted. What an interpreter lacks, it lacks for any script.
func activityOf(s *call.Call, c *cause.Cause) string {
	if c.Kind == cause.MissingProgram || c.Kind == cause.MissingModule {
		return label(cmp.Or(interpreterOf(s), s.Operation()))
	}
	return label(s.Operation())
}

// stretches divides an episode by cause.
func (a *auditor) stretches(e *episode.Episode, recovered bool) (list []Stretch) {
	causeAt := func(i int) *cause.Cause { return &a.out.Failures[a.positions[e.Points[i].Failure]].Cause }
	lastWith := make(map[string]int, 1)
	for i := range e.Points {
		lastWith[causeAt(i).ID] = i
	}
	var s Stretch
	from := e.First().Index
	for i, p := range e.Points {
		until := lastEvent(e)
		if i+1 < len(e.Points) {
			next := e.Points[i+1].Failure
			s.try(a.changes(p.Failure, next, causeAt(i), false))
			s.Effort.Retries++
			if causeAt(i+1).ID == causeAt(i).ID {
				continue
			}
			until = next.Index
		}
		s.Failure, s.Step = a.positions[p.Failure], describe(p.Failure)
		s.Effort.Add(a.meter.between(from, until))
		s.Recovered = recovered && lastWith[causeAt(i).ID] == i
		if s.Recovered && e.Recovery.By != nil {
			by := e.Recovery.By
			s.Verified, s.Activity = describe(by), activityOf(by, causeAt(i))
			s.Worked = a.changes(p.Failure, by, causeAt(i), e.Recovery.Assisted)
			s.try(s.Worked)
			s.Dictated = slices.ContainsFunc(s.Worked, func(f fix.Fix) bool {
				return f.Kind == fix.RunFirst && strings.Contains(p.Failure.Call.Result.Text(), f.To)
			})
			if i+1 == len(e.Points) {
				s.Effort.Retries++
			}
		}
		list = append(list, s)
		s, from = Stretch{}, until
	}
	return list
}

func (s *Stretch) try(changes []fix.Fix) {
	const latest = 16
	for _, f := range changes {
		if !slices.Contains(s.Tried, f) {
			s.Tried = append(s.Tried[max(len(s.Tried)-latest, 0):], f)
		}
	}
}

func (a *auditor) changes(failed, next *call.Call, c *cause.Cause, assisted bool) []fix.Fix {
	// A call that went out with the failed one is no answer to it.
	if next.Index <= failed.Index || next.IssuedWith(failed) {
		return nil
	}
	attempt := fix.Attempt{Failed: failed, Next: next, Cause: c, Assisted: assisted, Between: a.steps[failed.Index+1 : next.Index]}
	return attempt.Changes()
}
