package engine

import (
	"context"
	"errors"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// These answer the instruction Change.

// Changed reports that the request has been revised, and returns the instruction to send it.
func (s *Step) Changed(ctx context.Context, revision Revision) Next {
	s.locked(func() {
		m := s.move
		if m == nil || m.change == "" {
			return
		}
		if revision.Arguments != "" || revision.Hash != "" {
			s.request = readRequest(revision.Arguments, revision.Hash, &s.primary.tool)
		}
		if m.Tool == "" {
			s.degraded = append(s.degraded, failure.Degradation{Decision: m.change, Detail: revision.Note})
		}
		if revision.Last {
			s.declined = append(s.declined, m.change)
		}
		m.change, s.then = "", s.proceed
	})
	return s.Begin(ctx)
}

// Declined reports that no such change can be made, now or later in this step.
func (s *Step) Declined(ctx context.Context) Next {
	var next Next
	s.locked(func() {
		if m := s.move; m != nil && m.change != "" {
			if s.declined = append(s.declined, m.change); m.Tool != "" {
				s.used = append(s.used, m.Tool)
			}
			s.budget.reserve(m.Decision, -1)
			s.move = nil
			// The move was declared and never made.
			s.run.emit(&trace.Event{Type: trace.Note, Text: "nothing came of " + string(m.change), Detail: &trace.Detail{After: s.episode.Latest().ID}}, nil)
			next = s.choose(ctx)
		}
	})
	if next.Action == 0 {
		return s.Begin(ctx)
	}
	return s.carryOut(ctx, next)
}

// Solved reports the result of a task that was done in parts. The parts have accounted for their own cost.
// A failed outcome is like Declined, but its Cause is kept.
func (s *Step) Solved(ctx context.Context, o Outcome) Next {
	if o.Failed {
		s.locked(func() { s.latest.Cause = errors.Join(o.Cause, s.latest.Cause) })
		return s.Declined(ctx)
	}
	solved := false
	s.locked(func() {
		if solved = s.move != nil && s.move.change == failure.DecomposeTask; solved {
			s.move, s.latest.Outcome = nil, o
			s.degraded = append(s.degraded, failure.Degradation{Decision: failure.DecomposeTask, Detail: "solved in parts"})
			s.run.emit(&trace.Event{Type: trace.Verification, Detail: &trace.Detail{After: s.episode.Latest().ID, Passed: new(true)}}, nil)
		}
	})
	if !solved {
		return s.Begin(ctx)
	}
	return s.carryOut(ctx, Next{Action: Done})
}
