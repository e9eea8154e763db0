package drill

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// seenCall is an attempt on its way to a tool or a model.
type seenCall struct {
	target
	place int
	tool  contract.Tool
	// request is equal for calls that ask the same, and action for those that the contract's identity makes one.
	arguments, request, action string
	// key is an idempotency key that the provider honours, or "".
	key string
	// size is that of a model's request, in bytes.
	size int

	// sent means that it was passed on, and answered that the real reply came. class is that reply's.
	sent, answered bool
	class          failure.Class
	// fault is set if one changed what the caller got.
	fault *onset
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
	// spared has the irreversible tools that a fault would have hit.
	spared []string
	// said is the text of the model's latest reply, if that asked for no tool.
	said string
}

// toolCall describes a call. effect is the caller's own word on the tool, or "".
func (w *witness) toolCall(name, arguments string, effect trace.ToolEffect, check bool) *seenCall {
	c := &seenCall{target: target{name: name, check: check}, arguments: arguments}
	c.tool = call.Describe(w.contract, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: name, Arguments: arguments, Effect: effect}}).Tool

	var fields map[string]any
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	if decoder.Decode(&fields) != nil {
		c.request, c.action = arguments, arguments
		return c
	}
	if keyed := c.tool.Idempotency; keyed != nil {
		c.key = jsontree.Parse(arguments).Get(keyed.Argument).Text()
		delete(fields, keyed.Argument)
	}
	for _, ignored := range c.tool.Ignore {
		delete(fields, ignored)
	}
	c.request = encode(fields)
	c.action = c.request
	if c.tool.Identity != nil {
		var identity []string
		for _, name := range c.tool.Identity.Arguments {
			identity = append(identity, jsontree.Parse(c.request).Get(strings.Split(name, ".")...).Text())
		}
		if strings.Join(identity, "") != "" {
			c.action = encode(identity)
		}
	}
	return c
}

func encode(value any) string {
	text, _ := json.Marshal(value) // All of it was decoded from JSON, or is the drill's own.
	return string(text)
}

// arrive records a call, and returns the onset of the fault that is due, or nil.
func (w *witness) arrive(c *seenCall) *onset {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, c)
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

func (w *witness) strike(c *seenCall, o *onset) { w.locked(func() { c.fault = o }) }
func (w *witness) send(c *seenCall)             { w.locked(func() { c.sent = true }) }

// answer records a tool's own reply, and reports whether the call worked.
func (w *witness) answer(c *seenCall, failed bool, output string) (worked bool) {
	result := &trace.Result{Status: trace.Success, Output: trace.ClipOutput(output)}
	if failed {
		result.Status = trace.Error
	}
	class := call.Describe(w.contract, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: c.name, Arguments: c.arguments, Result: result}}).Class
	if failed && (class == "" || !c.reads()) {
		class = failure.Unknown
	}
	w.locked(func() {
		c.answered, c.class = true, class
		worked = c.worked()
	})
	return worked
}
