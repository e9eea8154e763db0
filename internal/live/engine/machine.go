package engine

import (
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// phase is where a step stands between two calls from its driver.
//
//	admitting ─▶ claiming ─▶ sending ─▶ deciding ─┬─▶ ended
//	    ▲           ▲                             ├─▶ changing ─▶ pausing
//	    │           └──────── pausing ◀───────────┤
//	    └──── verifying ◀──── checkDue ◀──────────┘
//
// A step passes through as many as it can in one call, and any of them may end it.
type phase uint8

const (
	// admitting asks whether the call may be made, or made again.
	admitting phase = iota
	// claiming asks the ledger for leave to send.
	claiming
	// sending has an attempt out.
	sending
	// deciding asks the contract what follows a failure.
	deciding
	// pausing waits to make the move that has been declared.
	pausing
	// changing waits for the caller to revise the request for that move.
	changing
	// checkDue waits to ask whether a write took effect.
	checkDue
	// verifying has that status check under way, as a step of its own.
	verifying
	// checkedElsewhere is a step that was taken over while another process had its status check out.
	checkedElsewhere
	ended
)

// awaitsReport reports whether the driver owes the step news of something that it was told to do.
func (p phase) awaitsReport() bool {
	return p == sending || p == changing || p == verifying || p == checkedElsewhere
}

// input is one call from a step's driver. A phase takes one that it does not expect as Begin.
type input struct {
	kind     inputKind
	outcome  Outcome
	revision Revision
}

type inputKind uint8

const (
	begin inputKind = iota
	attemptEnded
	changed
	declined
	solved
)

// Begin returns the step's first instruction, or the one that follows a pause. Once the step has ended, it says so again.
func (s *Step) Begin(ctx context.Context) Next {
	now := s.now()
	if s.run.isDueForLook(now) && ctx.Err() == nil {
		s.run.look(ctx)
		now = s.now()
	}
	if s.began.IsZero() && s.canSkipChecks() && ctx.Err() == nil {
		s.beginFast(now)
		return Next{Action: Send, Tool: s.tool, Attempt: s.allAttempts(), Timeout: s.profile.tool.Timeout}
	}
	return s.feed(ctx, &input{kind: begin})
}

// End reports the outcome of a Send or a Check, and returns the next instruction.
func (s *Step) End(ctx context.Context, o Outcome) Next {
	if s.onFastPath() && s.plainlySucceeded(&o) {
		if done := s.endFast(&o); done {
			return Next{Action: Done, Tool: s.tool, Attempt: s.allAttempts()}
		}
	}
	return s.feed(ctx, &input{kind: attemptEnded, outcome: o})
}

// Changed reports that the request has been revised, and returns the instruction to send it.
func (s *Step) Changed(ctx context.Context, revision Revision) Next {
	return s.feed(ctx, &input{kind: changed, revision: revision})
}

// Declined reports that no such change can be made, now or later in this step.
func (s *Step) Declined(ctx context.Context) Next { return s.feed(ctx, &input{kind: declined}) }

// Solved reports the result of a task that was done in parts. The parts have accounted for their own cost.
// A failed outcome is like Declined, but its Cause is kept.
func (s *Step) Solved(ctx context.Context, o Outcome) Next {
	return s.feed(ctx, &input{kind: solved, outcome: o})
}

func (s *Step) feed(ctx context.Context, in *input) Next {
	s.run.mu.Lock()
	defer s.run.unlock()
	s.expand()
	return s.advance(ctx, in)
}

// advance runs the step until its driver has something to do.
func (s *Step) advance(ctx context.Context, in *input) Next {
	for s.phase != ended {
		next := s.carryOut(ctx, s.transition(ctx, in))
		if next.Action != Pause || next.Delay > 0 {
			return next
		}
		in = &input{kind: begin}
	}
	return s.final
}

// transition takes one input in the current phase, and leaves the step in the phase that its instruction calls for.
func (s *Step) transition(ctx context.Context, in *input) Next {
	if !s.phase.awaitsReport() {
		now := s.now()
		if s.began.IsZero() {
			s.began = now
		}
		if ctx.Err() != nil {
			return s.abandon(ctx)
		}
		s.sent = now
	}
	switch s.phase {
	case admitting:
		return s.admit(ctx)
	case claiming:
		return s.claimAndSend(ctx, nil)
	case sending:
		return s.takeOutcome(ctx, in.outcomeOfAttempt())
	case deciding:
		return s.decide(ctx)
	case pausing:
		return s.makeMove(ctx)
	case changing:
		return s.takeChange(ctx, in)
	case checkDue:
		return s.startCheck(ctx)
	case verifying:
		return s.followCheck(ctx, in)
	case checkedElsewhere:
		return s.takeCheckFromElsewhere(ctx, in)
	default:
		return s.final
	}
}

func (in *input) outcomeOfAttempt() *Outcome {
	if in.kind == attemptEnded {
		return &in.outcome
	}
	return &Outcome{Failed: true, Class: failure.TransientInfrastructure, Fate: contract.Unanswered, Error: "the attempt was never reported"}
}

// continueAt goes on in another phase as soon as what is pending has been saved.
func (s *Step) continueAt(p phase) Next {
	s.phase = p
	return Next{Action: Pause}
}

// carryOut does the I/O that a transition left pending, and ends the step if that is the instruction.
func (s *Step) carryOut(ctx context.Context, next Next) Next {
	if s.phase == ended {
		return next
	}
	todo, onProgress := s.pending, s.run.guard.opts.OnProgress
	s.pending = pending{}
	if todo.span != nil {
		s.run.unlocked(func() { todo.span.End() })
	}
	if todo.evidence != nil {
		s.saveEvidence(ctx, todo.evidence)
	}
	if todo.progress != nil && onProgress != nil {
		s.run.unlocked(func() { onProgress(*todo.progress) })
	}
	next = s.putToPeople(ctx, todo.escalations, next)
	if next.Action == Done && !next.Replayed {
		s.keep(ctx)
	}
	if next.Action == Done || next.Action == Stop {
		s.updateTask(ctx, &next)
		return s.end(next)
	}
	return next
}
