package stepapi

import (
	"cmp"
	"context"

	"github.com/setback-dev/setback/internal/base/trace"
)

// Interceptor decides the fate of an attempt, for a drill. It is called once for each, however
// often a request is repeated, from several goroutines at once, and may block.
type Interceptor func(context.Context, Attempt) Interception

// Attempt is a call that a client is about to be told to make.
type Attempt struct {
	Run, Tool string
	// Arguments is JSON. Key is a write's idempotency key, or "".
	Arguments, Key string
	// Check marks a status check.
	Check bool
	// Effect is the caller's own word on the tool, or "".
	Effect trace.ToolEffect
}

// Interception is what becomes of an attempt. With the zero value, it goes ahead.
// An outcome that stands in for the tool's reaches the engine and the agent as if the tool had given it.
type Interception struct {
	// Instead, if set, is the outcome, and the client's function is not called.
	Instead *Outcome
	// After, if set, gets what the function really did. It returns a replacement, such as a timeout, or nil.
	After func(actual Outcome) *Outcome
}

// intercept returns the outcome that takes the place of an instruction's attempt, or nil if the client is to make it.
func (h *Handler) intercept(ctx context.Context, c *cursor, s *stepState, told *instruction) *Outcome {
	if h.opts.Intercept == nil || told.Action != "send" && told.Action != "check" {
		return nil
	}
	attempt := Attempt{
		Run: c.Run.ID, Tool: told.Tool, Key: told.Key, Check: told.Action == "check",
		Arguments: cmp.Or(string(told.Arguments), c.last().Call.call(&c.Run).Arguments),
	}
	if call := &c.last().Call; call.Tool == told.Tool {
		attempt.Effect = call.Effect
	}
	fate := h.opts.Intercept(ctx, attempt)
	if fate.Instead == nil {
		s.after = fate.After
	}
	return fate.Instead
}

// replace returns the outcome that takes the place of a reported one, or nil.
func (s *stepState) replace(actual *Outcome) *Outcome {
	after := s.after
	if s.after = nil; after == nil {
		return nil
	}
	return after(*actual)
}
