package dialect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Message is one message of a Prompt.
type Message struct {
	Role  Role
	Text  string
	Calls []ToolCall
	// CallID names the call that a tool's message answers, and Failed says that it failed.
	CallID string
	Failed bool
	// Own, if set, is a Reply's Own in the same dialect, and is sent in place of the rest.
	Own []string
}

// Prompt is a request in no dialect. Its schemas and Extra's values are valid JSON.
type Prompt struct {
	Model, System string
	Messages      []Message
	Tools         []Tool
	// Schema, if not "", is the response format.
	Schema string
	// MaxTokens may be 0. Messages, which requires a limit, then gets 4,096.
	MaxTokens int
	// Extra are further top-level fields, which replace those of the same name.
	Extra map[string]string
}

// Build writes a prompt in a dialect that has a Path.
func Build(d Dialect, p Prompt) (*Request, error) {
	r := &Request{dialect: d, listed: true}
	r.SetModel(p.Model)
	r.SetSystem(p.System)
	for i, m := range p.Messages {
		if err := r.add(m); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
	}
	var tools []string
	for _, tool := range p.Tools {
		tools = append(tools, d.tool(tool))
	}
	if len(tools) > 0 {
		r.set("tools", jsonArray(tools...))
	}
	switch limit := strconv.Itoa(cmp.Or(p.MaxTokens, 4096)); {
	case d == Messages:
		r.set("max_tokens", limit)
	case p.MaxTokens > 0 && d == Chat:
		r.set("max_completion_tokens", limit)
	case p.MaxTokens > 0:
		r.set("max_output_tokens", limit)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Extra)) {
		r.set(name, p.Extra[name])
	}
	if p.Schema != "" {
		r.setFormat(p.Schema)
	}
	return Parse(d, r.Bytes())
}

func (r *Request) setFormat(schema string) {
	const kind, name = `"json_schema"`, `"answer"`
	switch r.dialect {
	case Chat:
		r.set("response_format", jsonObject("type", kind, "json_schema", jsonObject("name", name, "schema", schema)))
	case Responses:
		r.set("text", objectOf(r.Field("text")).with("format", jsonObject("type", kind, "name", name, "schema", schema, "strict", "false")).String())
	case Messages:
		r.set("output_config", objectOf(r.Field("output_config")).with("format", jsonObject("type", kind, "schema", schema)).String())
	}
}

func (d Dialect) tool(t Tool) string {
	schema := cmp.Or(t.Schema, `{"type":"object","properties":{}}`)
	o := objectFrom("name", jsontree.Quote(t.Name), "description", quoteSet(t.Description))
	switch d {
	case Chat:
		return jsonObject("type", `"function"`, "function", o.with("parameters", schema).String())
	case Responses:
		return o.with("type", `"function"`).with("parameters", schema).with("strict", "false").String()
	}
	return o.with("input_schema", schema).String()
}

func (r *Request) add(m Message) error {
	elements := m.Own
	switch {
	case len(elements) > 0:
	case m.Role == ToolRole && m.CallID == "":
		return fmt.Errorf("a tool's result must name its call")
	case m.Role == ToolRole:
		r.addResult(m)
	case m.Role == Assistant && len(m.Calls) > 0:
		return r.addCalls(m)
	case m.Role != User && m.Role != Assistant:
		return fmt.Errorf("the role %q is none of user, assistant and tool", m.Role)
	case blank(m.Text):
		return fmt.Errorf("it has no text")
	default:
		r.items = append(r.items, r.message(m.Role, m.Text))
	}
	r.addJSON(elements...)
	return nil
}

func (r *Request) addJSON(elements ...string) {
	for _, element := range elements {
		r.items = append(r.items, r.item(element))
	}
}

func (r *Request) addCalls(m Message) error {
	var calls []string
	if !blank(m.Text) && r.dialect == Messages {
		calls = append(calls, r.textBlock(m.Text))
	} else if !blank(m.Text) && r.dialect == Responses {
		calls = append(calls, r.message(Assistant, m.Text).json)
	}
	for _, call := range m.Calls {
		id, name := jsontree.Quote(call.ID), jsontree.Quote(call.Name)
		arguments := cmp.Or(call.Arguments, "{}")
		switch r.dialect {
		case Chat:
			calls = append(calls, jsonObject("id", id, "type", `"function"`, "function", jsonObject("name", name, "arguments", jsontree.Quote(arguments))))
		case Responses:
			calls = append(calls, jsonObject("type", `"function_call"`, "call_id", id, "name", name, "arguments", jsontree.Quote(arguments)))
		case Messages:
			if jsontree.Parse(arguments).Kind() != jsontree.Object {
				return fmt.Errorf("the arguments of %s are not a JSON object", call.Name)
			}
			calls = append(calls, jsonObject("type", `"tool_use"`, "id", id, "name", name, "input", arguments))
		}
	}
	switch r.dialect {
	case Chat:
		r.addJSON(jsonObject("role", `"assistant"`, "content", quoteSet(m.Text), "tool_calls", jsonArray(calls...)))
	case Responses:
		r.addJSON(calls...)
	case Messages:
		r.addJSON(jsonObject("role", `"assistant"`, "content", jsonArray(calls...)))
	}
	return nil
}

func (r *Request) addResult(m Message) {
	id, text := jsontree.Quote(m.CallID), jsontree.Quote(m.Text)
	switch r.dialect {
	case Chat:
		r.addJSON(jsonObject("role", `"tool"`, "tool_call_id", id, "content", text))
	case Responses:
		r.addJSON(jsonObject("type", `"function_call_output"`, "call_id", id, "output", text))
	case Messages:
		block := objectFrom("type", `"tool_result"`, "tool_use_id", id, "content", quoteSet(m.Text))
		if m.Failed {
			block = block.with("is_error", "true")
		}
		// The results of one reply's calls share a message.
		if last := len(r.items) - 1; last >= 0 && r.items[last].role == User && len(r.items[last].results) > 0 {
			r.setField(last, "content", jsonArray(append(elementsOf(r.content(last)), block.String())...))
			return
		}
		r.addJSON(jsonObject("role", `"user"`, "content", jsonArray(block.String())))
	}
}
