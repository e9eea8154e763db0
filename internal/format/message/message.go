// Package message decodes a chat message in any provider's or framework's dialect.
// The dialects mix freely inside traces, so one decoder knows them all.
package message

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Role is who a message is from.
type Role uint8

// The roles. Other covers system prompts and reasoning.
const (
	Other Role = iota
	User
	Assistant
	Tool
)

// The dialects that are formats of their own.
const (
	OpenAIChat      = "openai-chat"
	Anthropic       = "anthropic-messages"
	OpenAIResponses = "openai-responses"
	LangChain       = "langchain"
)

// Message is one turn, or one item of a turn.
type Message struct {
	// ID is the provider's, which all the records of one reply share.
	ID      string
	Role    Role
	Text    string
	Calls   []Call
	Results []Result
	Model   string
	Usage   *trace.Tokens
	// Dialect is set if something in the message belongs to just one.
	Dialect string
	// Continues marks an item that is part of the same reply as the one before.
	Continues bool
	// Then holds the later steps of a reply whose calls returned within it. Each opens with those results.
	Then []Message
	// Response is a person's answer to a request for approval: trace.Approve or trace.Deny.
	Response string
	// Unread names what was not understood.
	Unread []string

	// moreText holds the parts after the first until they are joined, which keeps very many linear.
	moreText []string
}

// Call is a model's request for a tool.
type Call struct{ ID, Name, Arguments string }

// Result is a tool's answer.
type Result struct {
	ID, Name string
	trace.Result
}

// Is reports whether v is a message in some dialect.
func Is(v jsontree.Value) bool {
	if v.Kind() != jsontree.Object {
		return false
	}
	if v.Get("role").Kind() == jsontree.String {
		return v.Has("content") || v.Any("parts", "tool_calls", "toolCalls", "function_call").IsSet()
	}
	if _, kind := langChain(v); kind != "" {
		return true
	}
	return itemKindOf(v) != noItem || speaker(v) != ""
}

// speaker is the role of a message in the dialects that have no field of that name: ShareGPT's and Pydantic AI's.
func speaker(v jsontree.Value) string {
	if from := v.Get("from").Str(); v.Has("value") && (RoleNamed(from) != Other || from == "system") {
		return from
	}
	switch {
	case !v.Get("parts").First().Has("part_kind"):
		return ""
	case v.Get("kind").Is("response"):
		return "assistant"
	}
	return "user"
}

// langChain unwraps any of LangChain's three encodings.
func langChain(v jsontree.Value) (fields jsontree.Value, kind string) {
	if !v.Has("type") && !v.Has("lc") {
		return v, ""
	}
	fields, kind = v, v.Get("type").Str()
	if v.Has("lc", "kwargs") {
		fields = v.Get("kwargs")
		kind = v.Get("id").Last().Str()
	} else if v.Get("data").Has("content") {
		fields = v.Get("data")
	}
	// The kind may be written as the name of its class.
	if class, found := strings.CutSuffix(strings.TrimSuffix(kind, "Chunk"), "Message"); found {
		kind = strings.ToLower(class)
	}
	isMessageKind := kind == "human" || kind == "ai" || kind == "tool" || kind == "system"
	if isMessageKind && fields.Has("content") {
		return fields, kind
	}
	return v, ""
}

// RoleNamed returns the role that a dialect calls name.
func RoleNamed(name string) Role {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "user", "human", "customer":
		return User
	case "assistant", "ai", "model", "gpt", "agent", "bot", "chatbot", "function_call", "tool_call", "tool-call":
		return Assistant
	case "tool", "function", "tool-response", "tool_response", "tool_result", "toolresult", "function_response", "observation", "ipython":
		return Tool
	}
	return Other
}

// RoleOf returns the role of a message, without decoding it.
func RoleOf(v jsontree.Value) Role {
	v, kind := langChain(v)
	if itemKindOf(v) == callItem || itemKindOf(v) == hostedItem {
		return Assistant
	}
	return RoleNamed(cmp.Or(kind, v.Get("role").Str(), speaker(v)))
}

// Decode reads one message or Responses item.
func Decode(v jsontree.Value) Message {
	var m Message
	v, role := langChain(v)
	if role != "" {
		m.Dialect = LangChain
	} else {
		role = v.Get("role").Str()
	}
	if role == "" {
		if m.item(v) {
			return m
		}
		role = speaker(v)
	}
	content := v.Any("content", "parts", "value")
	// The AI SDK repeats the text of its parts as content.
	if parts := v.Get("parts"); !parts.IsEmpty() {
		content = parts
	}
	m.Role = RoleNamed(role)
	switch {
	case m.Role == Tool && !hasResultBlocks(content):
		m.Results = []Result{toolResult(v, content)}
	case m.Role == Assistant && strings.HasSuffix(role, "call"):
		m.callAsContent(content)
	case m.Role == Assistant:
		m.ID, m.Model = v.Get("id").Str(), v.Any("model", "model_name").Or(v.Get("response_metadata", "model_name")).Str()
		m.Usage = source.Usage(v.Any("usage", "usage_metadata"))
		m.content(content)
		if len(m.Calls) == 0 {
			m.toolCalls(v)
		}
	case m.Role != Other:
		m.content(content)
		m.toolCalls(v)
	case !isAside(role) && !content.IsEmpty():
		m.Unread = []string{fmt.Sprintf("message with the role %q", role)}
	}
	return m
}

// isAside reports whether the messages of a role are neither speech nor action.
func isAside(role string) bool {
	switch strings.ToLower(strings.TrimSpace(role)) {
	case "system", "developer", "reasoning", "thinking", "thought", "summary", "info", "meta", "metadata", "data":
		return true
	}
	return false
}

// callAsContent reads a message that is itself a call, or a list of them.
func (m *Message) callAsContent(content jsontree.Value) {
	m.Continues = true
	m.Calls = callsIn(Lenient(content.Text()))
	if len(m.Calls) == 0 {
		m.Unread = []string{source.OfType("call", "")}
	}
}

// toolCalls reads the calls that are listed beside the content.
func (m *Message) toolCalls(v jsontree.Value) {
	calls, invalid := v.Any("tool_calls", "toolCalls", "toolInvocations").Unwrap(), v.Get("invalid_tool_calls")
	if calls.IsEmpty() && invalid.IsEmpty() {
		calls = v.Get("additional_kwargs", "tool_calls")
	}
	if calls.Kind() != jsontree.Array && !calls.IsEmpty() {
		m.Unread = append(m.Unread, source.OfType("list of calls", ""))
	}
	if holdsOutcome(calls.First()) {
		m.finishedCalls(calls)
		return
	}
	for call := range calls.Items() {
		m.Calls = append(m.Calls, decodeCall(call))
	}
	for call := range invalid.Items() {
		m.Calls = append(m.Calls, decodeCall(call))
	}
	if legacy := v.Get("function_call"); legacy.Has("name") && len(m.Calls) == 0 {
		m.Calls = []Call{decodeCall(legacy)}
	}
}

// finishedCalls reads calls that were saved with their results. They ran one after another, and the text came last.
func (m *Message) finishedCalls(calls jsontree.Value) {
	text := m.Text
	m.Text = ""
	for call := range calls.Items() {
		m.addFinished(call)
	}
	m.say(text)
	m.joinText()
}

// FinishedCalls reads a list of calls that each hold their arguments and their result.
func FinishedCalls(list jsontree.Value) (m Message, found bool) {
	if !holdsOutcome(list.First()) {
		return m, false
	}
	if first := decodeCall(list.First()); first.Name == "" || first.Arguments == "" {
		return m, false
	}
	m.Role = Assistant
	m.finishedCalls(list)
	return m, true
}

func decodeCall(v jsontree.Value) Call {
	id := v.Any("toolCallId", "toolUseId", "tool_call_id", "id", "call_id").Text()
	if function := v.Get("function"); function.Kind() == jsontree.Object {
		v = function
	}
	name := v.Any("name", "toolName", "tool_name", "function", "tool", "tool.name").Str()
	return Call{id, name, trace.Arguments(v.Any("arguments", "args", "input", "parameters", "tool.args"))}
}

// List decodes every message in v, which may be a list, one message, or a request
// or response that wraps them.
func List(v jsontree.Value) []Message { return appendAll(nil, v.Unwrap(), 0) }

func appendAll(list []Message, v jsontree.Value, depth int) []Message {
	const maxWrappers = 8
	switch {
	case depth > maxWrappers:
	case v.Kind() == jsontree.Array:
		// LangChain accepts ["user", "text"] for a message.
		if r := RoleNamed(v.First().Str()); r != Other {
			return append(list, Message{Role: r, Text: v.Last().Str()})
		}
		for item := range v.Items() {
			list = appendAll(list, item, depth+1)
		}
	case Is(v):
		m := Decode(v)
		return append(append(list, m), m.Then...)
	case v.Has("toolCallId", "toolName") || v.Has("tool.name"):
		return append(list, Message{Role: Assistant, Calls: []Call{decodeCall(v)}, Continues: true})
	default:
		inner := v.Any("messages", "message", "generations", "choices", "contents", "content", "output", "outputs", "inputs", "input", "update")
		if inner.Kind() >= jsontree.Array {
			return appendAll(list, inner, depth+1)
		}
	}
	return list
}
