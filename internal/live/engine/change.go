package engine

import (
	"context"
	"errors"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// takeChange takes the caller's answer to the instruction Change. Any other input is a refusal to make it.
func (s *Step) takeChange(ctx context.Context, in *input) Next {
	switch {
	case in.kind == changed:
		return s.takeRevision(in.revision)
	case in.kind == solved && in.outcome.Failed:
		s.latest.Cause = errors.Join(in.outcome.Cause, s.latest.Cause)
	case in.kind == solved && s.move.change == failure.DecomposeTask:
		return s.takeSolution(in.outcome)
	}
	m := s.move
	s.dropMove()
	s.declined = append(s.declined, m.change)
	if m.Tool != "" {
		s.usedTools = append(s.usedTools, m.Tool)
	}
	// The move was declared and never made.
	s.run.note("nothing came of "+string(m.change), trace.Detail{After: s.episode.Latest().ID})
	s.phase = deciding
	return s.decide(ctx)
}

func (s *Step) takeRevision(revision Revision) Next {
	m := s.move
	if revision.Arguments != "" || revision.Hash != "" {
		s.request = readRequest(revision.Arguments, revision.Hash, &s.primary.tool)
	}
	if m.Tool == "" {
		s.degraded = append(s.degraded, failure.Degradation{Decision: m.change, Detail: revision.Note})
	}
	if revision.Last {
		s.declined = append(s.declined, m.change)
	}
	return s.continueAt(pausing)
}

func (s *Step) takeSolution(o Outcome) Next {
	s.move = nil
	s.latest.Outcome = o
	s.degraded = append(s.degraded, failure.Degradation{Decision: failure.DecomposeTask, Detail: "solved in parts"})
	s.run.emit(&trace.Event{Type: trace.Verification, Detail: &trace.Detail{After: s.episode.Latest().ID, Passed: new(true)}}, nil)
	return Next{Action: Done}
}
