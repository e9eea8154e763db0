package engine

import (
	"context"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// Failures that no step is driving at the moment must still reach a person.

// stepOf stands in for the step of an episode, which may be busy in its own goroutine, or gone.
func (r *Run) stepOf(e *episode.Episode) *Step {
	latest := e.Latest()
	sent := latest.Call
	s := r.Step(context.Background(), StepSpec{Tool: sent.Name, Model: latest.Subject.Model, Effect: sent.Effect, Arguments: sent.Arguments, Hash: sent.ArgumentsHash})
	s.expand()
	s.label, s.episode = sent.Step, e
	s.latest.call, s.attempts = latest, len(e.Points)
	return s
}

// watchDeadline tells a person in time, even if an attempt is hanging then or a model has taken the step back.
func (r *Run) watchDeadline(e *episode.Episode) {
	g := r.guard
	wait, limited := g.contract.NoticeDueIn(new(r.tracker.SituationAt(e, g.clock.Now())))
	if !limited {
		return
	}
	s := r.stepOf(e)
	r.deadlines = append(r.deadlines, g.after(wait, func() {
		r.mu.Lock()
		defer r.unlock()
		sit := s.situation(e, s.now())
		if e.Open() && !r.ended && g.contract.OwesNotice(sit) {
			s.notify(sit, g.contract.Assess(sit))
			s.carryOut(context.Background(), Next{})
		}
	}))
}

func (r *Run) stopDeadlines() {
	for _, stop := range r.deadlines {
		stop()
	}
}

// handOverUnreported ends the recoveries that a restart, or the end of the run, has cut short. What was left to a model is its own affair.
func (r *Run) handOverUnreported() {
	if r.tracker == nil {
		return
	}
	for _, e := range r.tracker.Unreported() {
		if e.Latest().Call.Step != "" && !e.Situation().Renewed {
			s := r.stepOf(e)
			s.stop(s.situation(e, s.now()), contract.Cause{Reason: "The run ended before the step did."})
		}
	}
}
