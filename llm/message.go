package llm

import (
	"encoding/json"
	"errors"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
)

// Role is who speaks in a Message.
type Role string

// The roles. Instructions go in Request.System.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one message of a conversation.
type Message struct {
	Role Role
	Text string
	// Calls are an assistant's. Each needs a message of RoleTool after it.
	Calls []ToolCall
	// CallID names the call that a tool's message answers, and Failed says that the tool failed.
	CallID string
	Failed bool
	// Native is the provider's own form of a reply, with its signed reasoning. A client of the same API sends it in place
	// of Text and Calls, so clear it if you edit those. It survives encoding/json.
	Native Native
}

// Native is an opaque record of a reply.
type Native []byte

type native struct {
	API      dialect.Dialect   `json:"api"`
	Elements []json.RawMessage `json:"elements"`
}

// inDialect prepares a message to be sent. Its native form is used only in the dialect that it came from.
func inDialect(d dialect.Dialect, m *Message) (dialect.Message, error) {
	message := dialect.Message{Role: dialect.Role(m.Role), Text: m.Text, CallID: m.CallID, Failed: m.Failed}
	for _, call := range m.Calls {
		message.Calls = append(message.Calls, dialect.ToolCall{ID: call.ID, Name: call.Name, Arguments: call.Arguments})
	}
	var own native
	if len(m.Native) > 0 && json.Unmarshal(m.Native, &own) != nil {
		return message, errors.New("Native is not from a reply")
	}
	if own.API == d {
		for _, element := range own.Elements {
			message.Own = append(message.Own, string(element))
		}
	}
	return message, nil
}

// User returns a message of the user's.
func User(text string) Message { return Message{Role: RoleUser, Text: text} }

// ToolResult returns the message that answers a call.
func ToolResult(call ToolCall, text string) Message {
	return Message{Role: RoleTool, CallID: call.ID, Text: text}
}

// Tool is a function that the model may call.
type Tool struct {
	Name, Description string
	// Schema is the JSON Schema of its arguments. Left nil, it takes none.
	Schema json.RawMessage
}

// ToolCall is a model's request for a tool.
type ToolCall struct {
	ID, Name string
	// Arguments is JSON, exactly as the model wrote it. It is never repaired.
	Arguments string
}

// Stop is why a model stopped. A reason that is not listed here is given in the provider's word.
type Stop string

// The reasons.
const (
	StopEnd       Stop = "end"
	StopToolCalls Stop = "tool_calls"
	// StopLength means that the output limit or the context window cut the reply short.
	StopLength  Stop = "length"
	StopRefusal Stop = "refusal"
)

// Reply is a model's answer.
type Reply struct {
	// Message is ready to be added to the conversation.
	Message
	// Model is the one that answered.
	Model string
	Stop  Stop
	// InputTokens and OutputTokens are this reply's. The run counts the failed attempts and helper calls too.
	InputTokens, OutputTokens int64
	// Degraded lists how the request that was answered differs from the one that was made. A validator sees it empty.
	Degraded []failure.Degradation
}

func replyOf(from *dialect.Reply) *Reply {
	reply := &Reply{Message: Message{Role: RoleAssistant, Text: from.Text}, Model: from.Model, Stop: Stop(from.Stop)}
	if from.Stop == dialect.StopOverflow {
		reply.Stop = StopLength
	}
	for _, call := range from.Calls {
		reply.Calls = append(reply.Calls, ToolCall{call.ID, call.Name, call.Arguments})
	}
	if from.Usage != nil {
		reply.InputTokens, reply.OutputTokens = from.Usage.Input, from.Usage.Output
	}
	own := native{API: from.Dialect}
	for _, element := range from.Own {
		own.Elements = append(own.Elements, json.RawMessage(element))
	}
	reply.Native, _ = json.Marshal(own)
	return reply
}
