package steps

import (
	"context"
	"crypto/rand"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// turn is one request about a step, while its family is locked.
type turn struct {
	*Service
	run    *engine.Run
	cursor *cursor
	state  *stepState
}

// takeTurn moves a step on, at most once for each cursor. outcome is nil unless an attempt or a check was out.
func (s *Service) takeTurn(ctx context.Context, caller store.Caller, c *cursor, outcome *Outcome) (*Instruction, error) {
	family := lock(s.families, familyOf(caller, c))
	defer unlock(family)
	state := family.Value.state(c.last().ID)
	if state.hasAnswered(c.last()) {
		return state.answered.repeat(c.last())
	}

	ctx, cancel := detach(ctx)
	defer cancel()
	run, err := s.holdRun(ctx, caller, &c.Run)
	if err != nil {
		return nil, err
	}
	defer run.release()
	if !s.opts.Observe {
		if _, err := s.takeUp(ctx, family.Value, run.Run, c); err != nil {
			return nil, err
		}
	}

	t := turn{s, run.Run, c, state}
	told := t.play(ctx, outcome)
	if run.Disowned() {
		return nil, store.ErrNotYours
	}
	t.conclude(told)
	// The step keeps its own copy of each text.
	family.Charge(turnBytes + len(c.last().Call.Arguments) + 2*(told.textBytes()+outcome.textBytes()))
	run.entry.Charge(keptBytes(c.last(), outcome))
	return told, nil
}

// keptBytes is what a run may hold on to after a turn: nothing, for a read that goes well.
func keptBytes(at *position, outcome *Outcome) int {
	if !at.Writes && at.Action != Stop && at.Action != Pause {
		return 0
	}
	return turnBytes + len(at.Call.Arguments) + min(outcome.textBytes(), trace.MaxText)
}

// advance gives the engine an outcome, or none, and returns what follows.
func (t *turn) advance(ctx context.Context, outcome *Outcome) *Instruction {
	if t.opts.Observe {
		return t.observe(outcome)
	}
	step, at := t.state.step, t.cursor.last()
	var next engine.Next
	if outcome == nil {
		next = step.Begin(ctx)
	} else {
		next = step.End(ctx, outcome.Outcome)
	}
	at.Ticket = step.Ticket()
	at.Writes = at.Writes || next.Key != ""
	told := instructionOf(next, t.guard.Lease())
	if told.Action == Send && t.opts.Intercept == nil {
		told.Interest = step.Interest()
	}
	if told.Action == Done {
		t.deliver(told)
		told.Note = noteOn(&at.Call, &told.Next)
	}
	return told
}

// deliver counts a write's result as delivered, or else asks the client to say when it is.
func (t *turn) deliver(told *Instruction) {
	at := t.cursor.last()
	// Such a write stays undelivered until its outermost step returns, so that a retry of that replays it.
	nestedWriteWithoutID := at.Writes && len(t.cursor.Path) > 1 && at.Call.Step == ""
	switch {
	case told.Next.Replayed, nestedWriteWithoutID:
		told.NeedsAck = true
	case at.Writes:
		// The client has had this result all along.
		t.state.step.Delivered()
	}
}

func (t *turn) observe(outcome *Outcome) *Instruction {
	at := t.cursor.last()
	if outcome == nil {
		at.Sent = t.guard.Clock().Now()
		return instructionOf(engine.Next{Action: engine.Send, Tool: at.Call.Tool, Attempt: 1}, 0)
	}
	t.run.Observe(t.spec(&at.Call, &t.cursor.Run), at.Sent, outcome.Outcome)
	return &Instruction{Action: Pass}
}

// conclude keeps the instruction for any repeat of the request, and gives it the cursor of the next turn.
func (t *turn) conclude(told *Instruction) {
	at := t.cursor.last()
	t.state.answered = &exchange{at.Turn, at.Mark, told}
	at.Turn++
	at.Mark = rand.Text()
	at.Action = told.Action
	t.state.mark = at.Mark
	if told.expectsRequest() {
		told.Cursor = t.cursor.String()
	} else {
		t.state.step, t.state.run = nil, nil
	}
}
