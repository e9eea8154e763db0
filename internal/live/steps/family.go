package steps

import (
	"context"
	"sync"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

type familyKey struct {
	runKey
	outermost string
}

func familyOf(caller store.Caller, c *cursor) familyKey {
	return familyKey{runKey{caller, c.Run.ID}, c.Path[0].ID}
}

// family is an outermost step and those nested in it. They share a budget, so they take turns.
type family struct {
	sync.Mutex
	steps map[string]*stepState
}

// stepState is what a service remembers of one step.
type stepState struct {
	// step, of run, stands where the instruction with this mark left it. It is nil once nothing more can be asked of it.
	step *engine.Step
	run  *engine.Run
	mark string
	// answered is the latest request, or nil.
	answered *exchange
	// afterAttempt is the After of the interception of the attempt that is out, or nil.
	afterAttempt func(Outcome) *Outcome
}

// exchange is a request, known by the turn and the mark of its position, and its answer.
type exchange struct {
	turn int
	mark string
	told *Instruction
}

func (f *family) state(id string) *stepState {
	if f.steps == nil {
		f.steps = map[string]*stepState{}
	}
	if f.steps[id] == nil {
		f.steps[id] = &stepState{}
	}
	return f.steps[id]
}

// takeUp sees to it that each step of a path is in memory, and stands where its position says.
// It returns a context in which further steps are nested in the last.
func (s *Service) takeUp(ctx context.Context, f *family, run *engine.Run, c *cursor) (context.Context, error) {
	for i := range c.Path {
		at := &c.Path[i]
		state := f.state(at.ID)
		step, err := state.stepAt(ctx, run, s.spec(&at.Call, &c.Run), at)
		if err != nil {
			return nil, err
		}
		// A nested step that outlives its parent's attempt must not turn the parent back.
		if !state.hasAnswered(at) {
			state.step, state.run = step, run
			state.mark = at.Mark
		}
		ctx = step.Context(ctx)
	}
	return ctx, nil
}

// stepAt returns a new step, the one in memory, or else one that is adopted from the position's ticket.
func (s *stepState) stepAt(ctx context.Context, run *engine.Run, spec engine.StepSpec, at *position) (*engine.Step, error) {
	switch {
	case at.Turn == 0:
		step := run.Step(ctx, spec)
		step.CheckNames()
		return step, nil
	case s.step != nil && s.run == run && s.mark == at.Mark:
		return s.step, nil
	}
	return run.Adopt(ctx, spec, at.Ticket)
}

// hasAnswered reports whether the step has had a request from this turn, or a later one.
func (s *stepState) hasAnswered(at *position) bool {
	return s.answered != nil && at.Turn <= s.answered.turn
}

// repeat answers a request from a turn that has been answered.
func (e *exchange) repeat(at *position) (*Instruction, error) {
	switch {
	case at.Turn == e.turn && at.Mark == e.mark:
		return e.told, nil
	case at.Turn == 0 && e.turn == 0:
		return nil, refuse(RequestIDReused, "request_id has been used for another call")
	}
	return nil, refuse(OutOfTurn, "the step has moved on since this request was made")
}
