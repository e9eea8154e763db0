package steps

import (
	"cmp"
	"context"

	"github.com/setback-dev/setback/internal/base/trace"
)

// Interceptor decides what becomes of an attempt, for a drill. It is called once for each, however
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

// play advances a step until the client has something to do. Without an interceptor, that is once.
func (t *turn) play(ctx context.Context, outcome *Outcome) *Instruction {
	var injected *Outcome
	action, standIn := t.cursor.last().Action, t.replace(outcome)
	for {
		// The client never sees what a status check gave.
		if standIn != nil && action == Send {
			injected = standIn
		}
		told := t.advance(ctx, cmp.Or(standIn, outcome))
		action, standIn = told.Action, t.intercept(ctx, told)
		if standIn == nil {
			told.Injected = injected
			return told
		}
	}
}

// intercept returns the outcome that takes the place of an instruction's attempt, or nil if the client is to make it.
func (t *turn) intercept(ctx context.Context, told *Instruction) *Outcome {
	if t.opts.Intercept == nil || !told.Action.isCall() {
		return nil
	}
	call := &t.cursor.last().Call
	attempt := Attempt{
		Run: t.cursor.Run.ID, Tool: told.Next.Tool, Key: told.Next.Key, Check: told.Action == Check,
		Arguments: cmp.Or(told.Next.Arguments, call.arguments()),
	}
	if call.Tool == attempt.Tool {
		attempt.Effect = call.Effect
	}
	interception := t.opts.Intercept(ctx, attempt)
	if interception.Instead == nil {
		t.state.afterAttempt = interception.After
	}
	return interception.Instead
}

// replace returns the outcome that takes the place of a reported one, or nil.
func (t *turn) replace(actual *Outcome) *Outcome {
	after := t.state.afterAttempt
	if actual == nil || after == nil {
		return nil
	}
	t.state.afterAttempt = nil
	replacement := after(*actual)
	if replacement == nil {
		return nil
	}
	// The function has run, and what it spent stays spent.
	standIn := *replacement
	standIn.Cost, standIn.Tokens = actual.Cost, actual.Tokens
	return &standIn
}
