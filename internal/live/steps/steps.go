package steps

import (
	"context"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// Opening asks for a step.
type Opening struct {
	// RequestID is random, and the same whenever this request is made again.
	RequestID string
	Run       Run
	Call      Call
	// Parent is the cursor of the attempt that the step is part of, or nil.
	Parent *Cursor
	// OpenCursors means that the client ends each cursor with the call's arguments, in base64, and so need not be sent them.
	OpenCursors bool
}

func (o *Opening) cursor() (*cursor, error) {
	c := &cursor{Run: o.Run}
	if o.Parent != nil {
		parent, err := o.Parent.asParentIn(&o.Run)
		if err != nil {
			return nil, err
		}
		c.Path = parent.Path
	}
	c.Path = append(c.Path, position{ID: o.RequestID, Call: o.Call, Open: o.OpenCursors})
	if err := c.check(); err != nil {
		return nil, err
	}
	// By this mark, a repeat of the request is told from another call under the same id.
	call := o.Call
	call.Arguments = ""
	c.last().Mark = fmt.Sprint(xxhash.Sum64(Encode(call)), xxhash.Sum64String(string(o.Call.Arguments)))
	return c, nil
}

// Begin opens a step, and its run too if need be.
func (s *Service) Begin(ctx context.Context, caller store.Caller, opening Opening) (*Instruction, error) {
	c, err := opening.cursor()
	if err != nil {
		return nil, err
	}
	return s.takeTurn(ctx, caller, c, nil)
}

// Peek returns the wait for a person that would hold a call up, or nil. It asks for any approval that the call needs.
func (s *Service) Peek(ctx context.Context, caller store.Caller, run Run, call Call) (*failure.Error, error) {
	asked := cursor{run, []position{{ID: "peek", Call: call}}}
	if err := asked.check(); err != nil || s.opts.Observe {
		return nil, err
	}
	ctx, cancel := detach(ctx)
	defer cancel()
	held, err := s.holdRun(ctx, caller, &run)
	if err != nil {
		return nil, err
	}
	defer held.release()
	return snapshot(held.Step(ctx, s.spec(&call, &run)).Peek(ctx)), nil
}

// Resume goes on after a Pause.
func (s *Service) Resume(ctx context.Context, caller store.Caller, at *Cursor) (*Instruction, error) {
	c, err := at.after(Pause)
	if err != nil {
		return nil, err
	}
	return s.takeTurn(ctx, caller, c, nil)
}

// End reports what came of a Send or a Check, even if its lease has run out.
func (s *Service) End(ctx context.Context, caller store.Caller, at *Cursor, outcome Outcome) (*Instruction, error) {
	c, err := at.after(Send, Check)
	if err != nil {
		return nil, err
	}
	return s.takeTurn(ctx, caller, c, &outcome)
}

// Renew says that a Send or a Check is still out, and reports whether its lease had not yet run out.
func (s *Service) Renew(ctx context.Context, caller store.Caller, at *Cursor) (held bool, err error) {
	c, err := at.after(Send, Check)
	if err != nil {
		return false, err
	}
	step := c.last()
	if !step.Writes || step.Action != Send {
		return true, nil
	}
	err = s.guard.Renew(ctx, step.Ticket, caller)
	if errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Acknowledge says that the result of a Done has been delivered, so that an equal write is a new action from now on.
func (s *Service) Acknowledge(ctx context.Context, caller store.Caller, at *Cursor) error {
	c, err := at.after(Done)
	if err != nil {
		return err
	}
	family := lock(s.families, familyOf(caller, c))
	defer unlock(family)
	ctx, cancel := detach(ctx)
	defer cancel()
	run, err := s.holdRun(ctx, caller, &c.Run)
	if err != nil {
		return err
	}
	defer run.release()
	if _, err := s.takeUp(ctx, family.Value, run.Run, c); err != nil {
		return err
	}
	if step := family.Value.state(c.last().ID).step; step != nil {
		step.Delivered()
	}
	family.Charge(turnBytes + 2*len(c.last().Call.Arguments))
	run.entry.Charge(keptBytes(c.last(), nil))
	return run.Flush(ctx)
}
