package engine

import (
	"context"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// Failures that no step is driving at the moment must still reach a person. Everything here needs the run's lock.

// stepOf stands in for the step of an episode, which may be busy in its own goroutine, or gone.
func (r *Run) stepOf(e *episode.Episode) *Step {
	latest := e.Latest()
	call := StepSpec{Tool: latest.Call.Name, Model: latest.Subject.Model, Effect: latest.Call.Effect, Arguments: latest.Call.Arguments, Hash: latest.Call.ArgumentsHash}
	s := r.Step(context.Background(), call)
	s.expand()
	s.label, s.episode, s.latest.step, s.attempts = latest.Call.Step, e, latest, len(e.Points)
	return s
}

// watchDeadline tells a person in time, even if an attempt is hanging then or a model has taken the step back.
func (s *Step) watchDeadline() {
	r, g, e := s.run, s.run.guard, s.episode
	if g.timing.Within == 0 || e.Situation().Told {
		return
	}
	margin := min(g.timing.Within/10, time.Second)
	left := g.timing.Within - margin - r.tracker.SituationAt(e, g.clock.Now()).Spent.Time
	r.deadlines = append(r.deadlines, g.after(left, func() {
		s.locked(func() {
			sit := s.situation(e, g.clock.Now())
			if e.Open() && !sit.Told && !r.ended && len(g.contract.Check(sit, &contract.Move{Decision: failure.EscalateToHuman})) == 0 {
				s.notify(sit)
			}
		})
		s.ask(context.Background(), Next{})
	}))
}

// handOverUntold ends the recoveries that a restart, or the end of the run, has cut short. What was left to a model is its own affair.
func (r *Run) handOverUntold() {
	if r.tracker == nil {
		return
	}
	for _, e := range r.tracker.Unreported() {
		if e.Latest().Call.Step != "" && !e.Situation().Renewed {
			s := r.stepOf(e)
			s.obstacle = obstacle{reason: "The run ended before the step did."}
			s.stop(s.situation(e, r.guard.clock.Now()))
		}
	}
}
