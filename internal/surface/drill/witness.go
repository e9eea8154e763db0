package drill

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// seenCall is an attempt on its way to a tool or a model.
type seenCall struct {
	target
	place int
	tool  contract.Tool
	// request is equal for calls that ask the same.
	arguments, request string
	// A call to a model has none of these.
	contract.Name
	// asPrimary is the call in the terms of the write that it stands in for, if any.
	asPrimary    *call.Call
	sharesAction func(tool string) bool
	// life counts the times that the agent had been resumed.
	life int
	// size is that of a model's request, in bytes.
	size int

	// sent means that it was passed on, and answered that the real reply came. class is that reply's.
	sent, answered bool
	class          failure.Class
	// output is that of a write, and undo the arguments with which the contract would take it back.
	output, undo string
	// fault is set if one changed what the caller got.
	fault *onset
	// The person has said, of a write that took effect, that it did, or that it has been undone by hand.
	markedDone, markedUndone bool
}

// mark notes that the person has answered an entry about the call with "done".
func (c *seenCall) mark(kind store.Kind) {
	if kind == store.KindCleanup {
		c.markedUndone = true
	} else {
		c.markedDone = true
	}
}

func (c *seenCall) reads() bool { return c.model || c.check || c.tool.Effect == trace.Read }

// worked reports whether the tool did what was asked. A search that finds nothing has.
func (c *seenCall) worked() bool {
	return c.answered && (c.class == "" || c.class == failure.EmptyRetrieval)
}

// witness sees every call of one trial, decides its fault, and keeps what really happened. It is safe for concurrent use.
type witness struct {
	contract *contract.Contract
	// allowIrreversible lets a fault hide the effect of an irreversible tool.
	allowIrreversible bool

	mu       sync.Mutex
	schedule *schedule
	calls    []*seenCall
	life     int
	// spared has the irreversible tools that a fault would have hit.
	spared []string
	// said is the text of the model's latest reply, if that asked for no tool.
	said string
}

// toolCall describes a call. effect is the caller's own word on the tool, or "".
func (w *witness) toolCall(name, arguments string, effect trace.ToolEffect, check bool) *seenCall {
	c := &seenCall{target: target{name: name, check: check}, arguments: arguments}
	describe := func(name, arguments string) *call.Call {
		return call.Describe(w.contract, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: name, Arguments: arguments, Effect: effect}})
	}
	described := describe(name, arguments)
	c.tool, c.preview = described.Tool, described.Subject.Preview
	c.sharesAction = w.contract.SharesAction(name)
	// A fallback is known by the identity of the write that it stands in for.
	enforced := w.contract.Enforced(name)
	c.Name, c.asPrimary = enforced.Name(arguments, ""), describe(enforced.Primary, enforced.AsPrimary(arguments))
	c.request = c.Fingerprint
	return c
}

func encode(value any) string {
	text, _ := json.Marshal(value) // All of it is the drill's own.
	return string(text)
}

// arrive records a call, and returns the onset of the fault that is due, or nil.
func (w *witness) arrive(c *seenCall) *onset {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls, c.life = append(w.calls, c), w.life
	o := w.schedule.meet(c)
	if o != nil && o.fault.Kind.hidesEffect() && c.tool.Effect == trace.Irreversible && !w.allowIrreversible {
		if !slices.Contains(w.spared, c.name) {
			w.spared = append(w.spared, c.name)
		}
		return nil
	}
	return o
}

// locked changes a call that has arrived.
func (w *witness) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *witness) resume()                      { w.locked(func() { w.life, w.said = w.life+1, "" }) }
func (w *witness) strike(c *seenCall, o *onset) { w.locked(func() { c.fault = o }) }
func (w *witness) send(c *seenCall)             { w.locked(func() { c.sent = true }) }

// answer records a tool's own reply, and reports whether the call worked.
func (w *witness) answer(c *seenCall, failed bool, output string) (worked bool) {
	result := &trace.Result{Status: trace.Success, Output: trace.ClipOutput(output)}
	if failed {
		result.Status = trace.Error
	}
	described := call.Describe(w.contract, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: c.name, Arguments: c.arguments, Result: result}})
	class := described.Class
	if failed && (class == "" || !c.reads()) {
		class = failure.Unknown
	}
	w.locked(func() {
		c.answered, c.class = true, class
		worked = c.worked()
		if !c.reads() {
			c.output = output
		}
		if undo := c.tool.Undo; undo != nil {
			// A write whose undo cannot be worked out is never seen to be undone.
			c.undo, _ = undo.Arguments.JSON(described.Variables())
		}
	})
	return worked
}
