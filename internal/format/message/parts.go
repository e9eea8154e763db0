package message

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

func partType(part jsontree.Value) string { return part.Any("type", "part_kind").Str() }

// resultPart returns the fields of a part that is a tool's result, and otherwise a missing value.
func resultPart(part jsontree.Value, kind string) jsontree.Value {
	switch kind {
	case "tool-result", "tool_call_response", "toolResult", "tool-return", "builtin-tool-return", "retry-prompt", "tool-error":
		return part
	}
	// A provider's own tools each have a type, such as web_search_tool_result.
	if strings.HasSuffix(kind, "tool_result") {
		return part
	}
	return part.Any("toolResult", "function_response", "functionResponse")
}

// callPart is resultPart for a call.
func callPart(part jsontree.Value, kind string) jsontree.Value {
	switch kind {
	case "tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "server_tool_call", "tool-call", "toolUse", "toolCall", "builtin-tool-call", "function_call":
		return part
	}
	return part.Any("toolUse", "function_call", "functionCall")
}

func hasResultBlocks(content jsontree.Value) bool {
	kind := partType(content.First())
	return resultPart(content.First(), kind).IsSet() || kind == "tool-approval-response"
}

// content reads a text, or a list of parts.
func (m *Message) content(content jsontree.Value) {
	if content.Kind() != jsontree.Array {
		m.part(content, partType(content), false)
		return
	}
	// The AI SDK marks where each step starts, and the calls of one step were issued together.
	var stepped, inStep bool
	for part := range content.Items() {
		kind := partType(part)
		if kind == "step-start" {
			stepped, inStep = true, false
			continue
		}
		m.part(part, kind, inStep)
		inStep = stepped && len(m.step().Results) > 0 && m.step().Text == ""
	}
	m.joinText()
}

func (m *Message) part(part jsontree.Value, kind string, withPrevious bool) {
	switch kind {
	case "text", "input_text", "output_text", "textBlock", "user-prompt":
		m.say(part.Any("text", "content").Str())
		return
	case "thinking", "reasoning", "system-prompt", "tool-approval-request", "tool-approval-response":
		return
	case "tool_use", "tool_result", "server_tool_use", "mcp_tool_use":
		m.Dialect = cmp.Or(m.Dialect, Anthropic)
	}
	if part.Kind() != jsontree.Object {
		m.say(part.Str())
		return
	}
	invocation := part.Get("toolInvocation").Or(part)
	switch result, call := resultPart(part, kind), callPart(part, kind); {
	case invocation.Has("toolCallId", "state"):
		m.addInvocation(invocation, withPrevious)
	case result.IsSet():
		m.resultPart(result, kind)
	case holdsOutcome(call):
		m.addFinished(call)
	case call.IsSet():
		m.step().Calls = append(m.step().Calls, decodeCall(call))
	case part.Get("thought").True():
	case part.Any("text", "content").Kind() == jsontree.String && (kind == "" || strings.HasSuffix(kind, "text")):
		m.say(part.Any("text", "content").Str())
	case source.CouldHoldAction(kind, part):
		m.Unread = append(m.Unread, source.OfType("content part", kind))
	}
}

func (m *Message) resultPart(v jsontree.Value, kind string) {
	r := toolResult(v, v.Any("content", "response", "result", "output"))
	if kind == "retry-prompt" {
		// Without a tool, Pydantic AI is complaining of the model's answer.
		if r.Name == "" {
			return
		}
		r.Result = source.Flagged(true, r.Text())
	}
	// A provider marks every failure of a tool that it ran.
	if r.Status == "" && strings.HasSuffix(kind, "_tool_result") {
		r.Status = trace.Success
	}
	m.addResult(r)
}

// step returns the step of the reply to which text and calls are added.
func (m *Message) step() *Message {
	if len(m.Then) == 0 {
		return m
	}
	return &m.Then[len(m.Then)-1]
}

func (m *Message) say(text string) {
	switch step, text := m.step(), strings.TrimSpace(text); {
	case step.Text == "":
		step.Text = text
	case text != "":
		step.moreText = append(step.moreText, text)
	}
}

// joinText completes the text of each step.
func (m *Message) joinText() {
	if len(m.moreText) > 0 {
		m.Text, m.moreText = m.Text+"\n"+strings.Join(m.moreText, "\n"), nil
	}
	for i := range m.Then {
		m.Then[i].joinText()
	}
}

// addResult opens a new step if the result is of a call in the current one.
func (m *Message) addResult(r Result) {
	if len(m.step().Calls) > 0 {
		m.Then = append(m.Then, Message{Role: m.Role})
	}
	m.step().Results = append(m.step().Results, r)
}

// holdsOutcome reports whether a call was saved with its result.
func holdsOutcome(call jsontree.Value) bool {
	return call.Any("result", "output", "response").IsSet() || !call.Get("error").IsEmpty()
}

func (m *Message) addFinished(v jsontree.Value) {
	call := decodeCall(v)
	m.step().Calls = append(m.step().Calls, call)
	if holdsOutcome(v) || v.Has("result") {
		m.addResult(Result{call.ID, call.Name, toolResult(v, v.Any("result", "output", "response")).Result})
	}
}

// addInvocation reads the AI SDK's UI part, which holds a call in its latest state.
func (m *Message) addInvocation(v jsontree.Value, withPrevious bool) {
	call := decodeCall(v)
	call.Name = cmp.Or(call.Name, strings.TrimPrefix(v.Get("type").Str(), "tool-"))
	call.Arguments = cmp.Or(call.Arguments, trace.Arguments(v.Get("rawInput")))
	issuer := m.step()
	if withPrevious && len(m.Then) > 1 {
		issuer = &m.Then[len(m.Then)-2]
	} else if withPrevious {
		issuer = m
	}
	issuer.Calls = append(issuer.Calls, call)

	r := Result{ID: call.ID, Name: call.Name}
	switch state := v.Get("state").Str(); state {
	case "output-available", "result":
		r.Result = unflagged(source.Content(v.Any("output", "result")))
	case "output-error":
		r.Result = source.Flagged(true, v.Get("errorText").Text())
	case "output-denied":
		r.Result = trace.Result{Status: string(failure.UserRejected), Error: v.Get("approval", "reason").Str()}
	case "approval-requested":
		r.Status = string(failure.ApprovalRequired)
	case "input-streaming", "input-available", "approval-responded", "partial-call", "call":
		return
	default:
		m.Unread = append(m.Unread, "tool part in the state "+strconv.Quote(state))
		return
	}
	m.addResult(r)
}
