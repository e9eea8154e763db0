package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Request is a model request, in the same terms for every dialect.
type Request struct {
	// Number counts all requests from 1. Turn counts those that reached the script, from 0.
	Number, Turn int
	Time         time.Time
	Dialect      Dialect
	Path         string
	Header       http.Header
	Body         []byte
	// Rejected is why the provider refused it, or "".
	Rejected string

	Model            string
	Stream           bool
	System           string
	Messages         []Message
	Tools            []string
	PreviousResponse string
	// Received is every piece of the conversation that the model did not write, in order: prompts, results and notes.
	Received []string
	// Tokens is the size of the input.
	Tokens int

	streamsUsage, thinks, dropsUnboundThinking bool
}

// Message is one turn, or one item in Responses. A result's role is "tool", except in Messages.
type Message struct {
	Role, Text string
	Calls      []Call
	Results    []Result

	thinking []block
	// reasoning is the id of a reasoning item.
	reasoning       string
	resultAfterText bool
}

// Result is what a tool returned.
type Result struct{ CallID, Text string }

// Last returns the latest message.
func (r *Request) Last() Message {
	if len(r.Messages) == 0 {
		return Message{}
	}
	return r.Messages[len(r.Messages)-1]
}

// Text returns all the text of the input, a line a piece.
func (r *Request) Text() string { return r.textBefore(len(r.Messages)) }

func (r *Request) textBefore(end int) string {
	var pieces []string
	add := func(piece string) {
		if piece != "" {
			pieces = append(pieces, piece)
		}
	}
	add(r.System)
	for _, m := range r.Messages[:end] {
		for _, result := range m.Results {
			add(result.Text)
		}
		add(m.Text)
		for _, call := range m.Calls {
			add(call.Name + " " + call.Arguments)
		}
	}
	return strings.Join(pieces, "\n")
}

func (r *Request) id(prefix string) string { return fmt.Sprintf("%s_%d", prefix, r.Number) }

func tokens(text string) int { return (len(text) + 3) / 4 }

// content is a string, or a list of blocks.
type content []block

func (c *content) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return json.Unmarshal(text, (*[]block)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(text, &(*c)[0].Text)
}

func (c content) text() string {
	var pieces []string
	for _, b := range c {
		if b.Text != "" {
			pieces = append(pieces, b.Text)
		}
	}
	return strings.Join(pieces, "\n")
}

// received returns the texts in some blocks, at any depth, but for the model's own.
func (c content) received() (pieces []string) {
	for _, b := range c {
		if b.Role == "assistant" {
			continue
		}
		if text := cmp.Or(b.Text, b.EncryptedContent); text != "" && b.Type != "reasoning" {
			pieces = append(pieces, text)
		}
		pieces = slices.Concat(pieces, b.Content.received(), b.Output.received())
	}
	return pieces
}

// toolNames looks inside namespaces too.
func toolNames(tools []block) (names []string) {
	for _, tool := range tools {
		if tool.Type == "namespace" {
			names = append(names, toolNames(tool.Tools)...)
		} else {
			names = append(names, cmp.Or(tool.Function.Name, tool.Name, tool.Type))
		}
	}
	return names
}

type function struct{ Name, Arguments string }

// block has the fields of every dialect's messages, items and content blocks.
type block struct {
	Type, Role, ID, Text, Name, Arguments, Thinking, Signature string

	Content, Output  content
	Input            json.RawMessage
	Function         function
	Tools            []block
	EncryptedContent string  `json:"encrypted_content"`
	ToolCalls        []block `json:"tool_calls"`
	ToolCallID       string  `json:"tool_call_id"`
	ToolUseID        string  `json:"tool_use_id"`
	CallID           string  `json:"call_id"`
}

func (r *Request) parse() *apiError {
	if r.Dialect == Gemini {
		return r.parseGemini()
	}
	var wire struct {
		Model, Instructions string
		Stream              bool
		System, Input       content
		Messages, Tools     []block
		MaxTokens           int    `json:"max_tokens"`
		PreviousResponse    string `json:"previous_response_id"`
		StreamOptions       struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		Thinking struct {
			Type    string
			Binding struct {
				OnMismatch string `json:"prefix_mismatch_behavior"`
			} `json:"block_binding"`
		}
	}
	if err := json.Unmarshal(r.Body, &wire); err != nil {
		return invalid("We could not parse the JSON body of your request: %v", err)
	}
	r.Model, r.Stream = wire.Model, wire.Stream
	r.PreviousResponse = wire.PreviousResponse
	r.System = cmp.Or(wire.System.text(), wire.Instructions)
	r.streamsUsage = wire.StreamOptions.IncludeUsage
	r.dropsUnboundThinking = wire.Thinking.Binding.OnMismatch == "drop_block"
	r.thinks = wire.Thinking.Type == "enabled"
	r.Tools = toolNames(wire.Tools)
	if r.Dialect == Responses {
		wire.Messages = wire.Input
	}
	r.Received = content(wire.Messages).received()
	for i, b := range wire.Messages {
		r.Tools = append(r.Tools, toolNames(b.Tools)...)
		switch {
		case b.Role != "system" && b.Role != "developer":
			r.Messages = append(r.Messages, b.message())
		case r.Dialect == Messages && (i == 0 || b.Role != "system"):
			return invalid(`messages: Unexpected role "%s". The Messages API accepts a top-level `+"`system`"+` parameter.`, b.Role)
		default:
			r.System = strings.TrimPrefix(r.System+"\n"+b.Content.text(), "\n")
		}
	}
	r.Tokens = tokens(r.Text())
	switch {
	case r.Model == "":
		return invalid("model: Field required")
	case len(wire.Messages) == 0:
		return invalid("messages: at least one message is required")
	case r.Dialect == Messages && wire.MaxTokens <= 0:
		return invalid("max_tokens: Field required")
	case r.dropsUnboundThinking && !strings.Contains(strings.Join(r.Header.Values("Anthropic-Beta"), ","), "thinking-binding-controls"):
		return invalid("thinking.block_binding: Extra inputs are not permitted")
	}
	return nil
}

func (b *block) message() Message {
	switch {
	case b.Type == "text":
		return Message{Role: "user", Text: b.Text}
	case b.Type == "reasoning":
		return Message{Role: "assistant", reasoning: cmp.Or(b.ID, "rs")}
	case b.Type == "function_call":
		return Message{Role: "assistant", Calls: []Call{{ID: b.CallID, Name: b.Name, Arguments: b.Arguments}}}
	case b.Type == "custom_tool_call":
		return Message{Role: "assistant", Calls: []Call{{ID: b.CallID, Name: b.Name, Arguments: jsontree.Parse(string(b.Input)).Text(), Freeform: true}}}
	case b.Type == "function_call_output" || b.Type == "custom_tool_call_output":
		return Message{Role: "tool", Results: []Result{{b.CallID, b.Output.text()}}}
	case b.Role == "tool":
		return Message{Role: "tool", Results: []Result{{b.ToolCallID, b.Content.text()}}}
	}
	m := Message{Role: b.Role, Text: b.Content.text()}
	for _, call := range b.ToolCalls {
		m.Calls = append(m.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	for i, part := range b.Content {
		switch part.Type {
		case "tool_use":
			m.Calls = append(m.Calls, Call{ID: part.ID, Name: part.Name, Arguments: string(part.Input)})
		case "tool_result":
			m.resultAfterText = m.resultAfterText || i > len(m.Results)
			m.Results = append(m.Results, Result{part.ToolUseID, part.Content.text()})
		case "thinking":
			m.thinking = append(m.thinking, part)
		}
	}
	return m
}
