package engine

import (
	"context"

	"github.com/setback-dev/setback/failure"
)

// Driver carries out the engine's instructions. The contexts that it is given nest further steps in this one.
type Driver struct {
	// Send makes an attempt or a status check.
	Send func(context.Context, *Next) Outcome
	// Change revises the request as Next.Decision says, or reports that it cannot. For EscalateModel, Next.Tool is the model.
	Change func(context.Context, *Next) (Revision, bool)
	// Solve does the task in parts, as steps nested in this one, or reports that it cannot.
	Solve func(context.Context, *Next) (Outcome, bool)
	// Pausing, if set, is told of each wait before it begins.
	Pausing func(*Next)
}

// Drive runs the step to its end, and returns Done or Stop. If Send panics, the attempt
// is recorded with an unknown effect and the panic goes on.
func (s *Step) Drive(ctx context.Context, d Driver) Next {
	if tracer := s.run.guard.tracer; tracer != nil {
		return s.driveTraced(ctx, d, tracer)
	}
	return s.drive(ctx, &d)
}

func (s *Step) drive(ctx context.Context, d *Driver) Next {
	inner, next := s.Context(ctx), s.Begin(ctx)
	for {
		switch next.Action {
		case Send, Check:
			next = s.End(ctx, s.perform(inner, d, &next))
		case Pause:
			if d.Pausing != nil {
				d.Pausing(&next)
			}
			// Begin finds that the context has ended.
			_ = s.run.guard.clock.Sleep(ctx, next.Delay)
			next = s.Begin(ctx)
		case Change:
			next = s.revise(ctx, inner, d, &next)
		default:
			return next
		}
	}
}

func (s *Step) perform(ctx context.Context, d *Driver, next *Next) Outcome {
	returned := false
	defer func() {
		if !returned {
			stopped, cancel := context.WithCancel(ctx)
			cancel()
			s.End(stopped, Outcome{Failed: true, Final: true, Class: failure.ExecutionError, Effect: failure.EffectUnknown, Error: "the step's function panicked"})
		}
	}()
	o := d.Send(ctx, next)
	returned = true
	return o
}

func (s *Step) revise(ctx, inner context.Context, d *Driver, next *Next) Next {
	decomposes := next.Decision == failure.DecomposeTask
	switch {
	case decomposes && d.Solve != nil:
		if o, ok := d.Solve(inner, next); ok {
			return s.Solved(ctx, o)
		}
	case !decomposes && d.Change != nil:
		if revision, ok := d.Change(inner, next); ok {
			return s.Changed(ctx, revision)
		}
	}
	return s.Declined(ctx)
}
