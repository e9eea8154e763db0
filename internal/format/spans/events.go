package spans

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

// addTrace adds one trace, which is usually one turn of a conversation, to a run.
func addTrace(b *source.Builder, nodes []*node) {
	var scopes []*node
	members := map[*node][]*node{}
	for _, n := range nodes {
		if members[n.scope] == nil {
			scopes = append(scopes, n.scope)
		}
		members[n.scope] = append(members[n.scope], n)
	}
	main := reconcile(members[nil])
	if slices.ContainsFunc(members[nil], (*node).waits) {
		main.holdUnmade()
	}
	root := rootOf(nodes)
	place(b, root)
	b.User(cmp.Or(main.prompt, lastText(root.inputs(decodeMessages), message.User), root.plainText("ai.prompt", "input.value")))

	first := len(b.Run.Events)
	answered := main.addTo(b)
	for _, scope := range scopes {
		if scope != nil {
			b.Agent = scope.toolName() + "/" + scope.ID
			reconcile(members[scope]).addTo(b)
		}
	}
	b.Agent = ""
	for _, n := range nodes {
		addLeftovers(b, n)
	}
	slices.SortStableFunc(b.Run.Events[first:], func(x, y trace.Event) int { return x.Time.Compare(y.Time) })

	place(b, root)
	b.Time = root.End
	if !answered && !root.raised() && root.kind != toolSpan {
		// A graph's output is its whole thread, with the answers of earlier turns.
		_, thisTurn := sinceUser(root.outputs())
		b.Say(cmp.Or(root.plainText("final_result", "ai.response.text"), lastText(thisTurn, message.Assistant), root.plainText("output.value")))
	}
	if root.failed() {
		b.End(trace.Detail{Status: failure.StatusFailed, CutOff: true})
	}
	noteMissingContent(b.Run, b.Run.Events[first:])
}

// noteMissingContent keeps a trace recorded without content from passing as a clean one.
func noteMissingContent(run *trace.Run, events []trace.Event) {
	var called, unflagged, returned, closed bool
	for i := range events {
		switch e := &events[i]; e.Type {
		case trace.ToolCall:
			called = true
			if r := e.Call.Result; r != nil && r.Status == "" {
				unflagged, returned = true, returned || r.Output != ""
			}
		case trace.Progress, trace.RunEnd:
			closed = true
		default:
		}
	}
	if unflagged && !returned {
		run.Gap("whether a tool returned an error without raising it: the results were not recorded")
	}
	if called && !closed {
		run.Gap("what the agent claimed or disclosed: its answer was not recorded")
	}
}

// rootOf returns the agent span that ends last, or else the first span.
func rootOf(nodes []*node) *node {
	root := nodes[0]
	for _, n := range nodes {
		if n.kind == agentSpan && (root.kind != agentSpan || n.End.After(root.End) || n == root.parent) {
			root = n
		}
	}
	return root
}

func lastText(list []message.Message, role message.Role) string {
	for _, m := range slices.Backward(list) {
		if m.Role == role && m.Text != "" {
			return m.Text
		}
	}
	return ""
}

func place(b *source.Builder, n *node) {
	b.Time = n.Start
	b.Line, b.File = n.Line, ""
	if n.file != b.Run.Source {
		b.File = strings.Clone(n.file)
	}
}

// addLeftovers adds the usage and the fatal errors that only an enclosing span records, and notes bad times.
func addLeftovers(b *source.Builder, n *node) {
	place(b, n)
	if field := n.Get(badTime); field != "" {
		b.Unread(fmt.Sprintf("span whose %q is no time that can be read", field))
	}
	if n.usage != nil && !n.wrapsUsage && (n.kind != modelSpan || n.wrapsModel) {
		e := b.Add(trace.ModelCall)
		e.Call, e.Tokens = &trace.Call{Name: n.modelName()}, n.usage
	}
	if n.kind == agentSpan && n.failed() && !n.wrapsFailure {
		b.Time = n.End
		b.ModelFailure(n.modelName(), trace.Error, n.failure().Error)
	}
}

// addTo adds the turns in order, and reports whether the last one ended in an answer.
func (c *conversation) addTo(b *source.Builder) (answered bool) {
	for i, t := range c.turns {
		b.Reply()
		if n := t.model; n != nil {
			addModel(b, n)
			if len(t.calls) == 0 && n.askedForTools() {
				b.Run.Gap("the model asked for a tool call that has neither a span nor a recorded message")
			}
		}
		answered = i == len(c.turns)-1 && len(t.calls) == 0 && t.text != ""
		if b.Agent == "" && (answered || len(t.calls) > 0) {
			b.Say(t.text)
		}
		for j, request := range t.calls {
			if request.followsFailureOf(t.calls[:j]) {
				b.Reply()
			}
			answered = request.addTo(b)
		}
	}
	return answered
}

// followsFailureOf reports whether a call that no model asked for began after one of these had failed, as middleware's retries do.
func (c *call) followsFailureOf(earlier []*call) bool {
	const nearest = 32
	return c.Name == "" && c.span != nil && slices.ContainsFunc(earlier[max(len(earlier)-nearest, 0):], func(other *call) bool {
		return other.span != nil && other.span.failed() && !c.span.Start.Before(other.span.End)
	})
}

func addModel(b *source.Builder, n *node) {
	place(b, n)
	e := b.Model(n.modelName(), nil)
	if !n.wrapsUsage {
		e.Tokens = n.usage
	}
	if n.failed() {
		e.Call = &trace.Call{Name: e.Call.Name, Result: new(n.failure())}
	}
	e.Duration = max(n.End.Sub(n.Start), 0)
}

func (c *call) addTo(b *source.Builder) (isAnswer bool) {
	result := c.reply
	if n := c.span; n != nil {
		// Keeping times in step with the order of issue lets the events be sorted by time.
		issued := b.Time
		place(b, n)
		if b.Time.Before(issued) && c.Name != "" {
			b.Time = issued
		}
		own := n.toolResult()
		c.ID = cmp.Or(c.ID, own.ID, n.ID)
		c.Name, c.Arguments = cmp.Or(c.Name, n.toolName()), cmp.Or(c.Arguments, n.toolArguments())
		if isPlaceholder(c.Name) {
			c.Name = cmp.Or(own.Name, c.Name)
		}
		result = fuller(&own.Result, c.reply)
		if n.End.IsZero() && !n.raised() && own.Output == "" {
			result = c.reply
		}
	}
	// In smolagents the answer is given by calling a tool.
	if c.Name == "final_answer" && b.Agent == "" {
		arguments := jsontree.Parse(c.Arguments)
		b.Say(arguments.Get("answer").Or(arguments).Text())
		return true
	}
	b.Call(c.ID, c.Name, c.Arguments)
	if result != nil {
		started := b.Time
		if c.span != nil {
			b.Time = c.span.End
		}
		b.Settle(&b.Run.Events[len(b.Run.Events)-1], *result)
		b.Time = started
	}
	return b.Agent == "" && result == nil && message.CloseWithAnswer(b)
}

// fuller chooses between the span's result and the one shown to the model.
func fuller(own, reply *trace.Result) *trace.Result {
	switch {
	case reply == nil || isWait(own):
		return own
	case own.Status == trace.Error:
		if !strings.Contains(own.Error, " ") {
			own.Error = cmp.Or(reply.Text(), own.Error)
		}
		return own
	case reply.Status == trace.Error || own.Output == "":
		return reply
	}
	return own
}
