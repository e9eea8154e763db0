package dialect

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Role is who speaks.
type Role string

// The roles. System includes OpenAI's developer.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	ToolRole  Role = "tool"
)

// ToolCall is a model's request for a tool.
type ToolCall struct {
	ID, Name string
	// Arguments is exactly what the model wrote, which need not be valid JSON.
	Arguments string
	// Freeform means that the tool takes text, not JSON.
	Freeform bool
}

type result struct {
	id, text string
	// editable means that any text may stand in its place.
	editable bool
}

// item is one element of the conversation's list.
type item struct {
	json    string
	role    Role
	text    string
	calls   []ToolCall
	results []result
	// thinks means that it has thinking blocks, and attached that it has content other than text.
	thinks, attached bool
	// reasoning means that it needs the item after it.
	reasoning bool
	// reference means that the provider holds it, and opaque that it must never be removed.
	reference, opaque bool
	offersTools       bool
}

func readItem(d Dialect, v jsontree.Value) item {
	if d == Gemini {
		return readGeminiItem(v)
	}
	it := item{json: string(v.Raw()), role: Role(v.Get("role").Str())}
	kind := v.Get("type").Str()
	isMessage := it.role != "" && (kind == "" || kind == "message")
	switch {
	case d == Responses && !isMessage:
		it.readTyped(kind, v)
		return it
	case it.role == ToolRole || it.role == "function":
		it.role, it.results = ToolRole, []result{readResult(v.Any("tool_call_id", "name"), v.Get("content"), true)}
		return it
	case it.role == "developer":
		it.role = System
	}
	it.text, it.calls = textOf(v.Get("content")), chatCalls(v)
	for block := range v.Get("content").Items() {
		switch kind := block.Get("type").Str(); {
		case isText(block):
		case kind == "tool_use":
			it.calls = append(it.calls, blockCall(block))
		case kind == "tool_result":
			it.results = append(it.results, readResult(block.Get("tool_use_id"), block.Get("content"), true))
		case kind == "server_tool_use" || kind == "mcp_tool_use":
			it.calls = append(it.calls, blockCall(block))
		case strings.HasSuffix(kind, "_tool_result"):
			it.results = append(it.results, readResult(block.Get("tool_use_id"), block.Get("content"), false))
		case isThinking(block):
			it.thinks = true
		default:
			it.attached = true
			it.opaque = it.opaque || kind == "compaction"
		}
	}
	return it
}

// readTyped reads an item of the Responses API that is not a message.
func (it *item) readTyped(kind string, v jsontree.Value) {
	it.role, it.offersTools = Assistant, offersTools(v)
	switch {
	case strings.HasSuffix(kind, "_output") || kind == "mcp_approval_response":
		editable := kind == "function_call_output" || kind == "custom_tool_call_output"
		it.role, it.results = ToolRole, []result{readResult(v.Any("call_id", "approval_request_id", "id"), v.Get("output"), editable)}
	case strings.HasSuffix(kind, "_call") || kind == "mcp_approval_request":
		it.calls = []ToolCall{itemCall(v)}
	case kind == "reasoning":
		it.reasoning = true
	default:
		it.reference = kind == "item_reference" || kind == ""
		it.opaque = true
	}
}

func readResult(id, content jsontree.Value, editable bool) result {
	return result{id.Str(), textOf(content), editable}
}

func chatCalls(message jsontree.Value) (calls []ToolCall) {
	for v := range message.Get("tool_calls").Items() {
		inner := v.Any("function", "custom")
		calls = append(calls, ToolCall{v.Get("id").Str(), inner.Get("name").Str(), inner.Any("arguments", "input").Text(), v.Get("type").Is("custom")})
	}
	if v := message.Get("function_call"); v.IsSet() {
		calls = append(calls, ToolCall{ID: v.Get("name").Str(), Name: v.Get("name").Str(), Arguments: v.Get("arguments").Text()})
	}
	return calls
}

func blockCall(v jsontree.Value) ToolCall {
	return ToolCall{ID: v.Get("id").Str(), Name: v.Get("name").Str(), Arguments: string(v.Get("input").Raw())}
}

func itemCall(v jsontree.Value) ToolCall {
	return ToolCall{v.Any("call_id", "id").Str(), v.Any("name", "type").Str(), v.Any("arguments", "input", "action").Text(), v.Get("type").Is("custom_tool_call")}
}

func isText(block jsontree.Value) bool {
	kind := block.Get("type")
	// Gemini's parts have no type.
	if !kind.Exists() {
		return block.Has("text") && !block.Get("thought").True()
	}
	return kind.Is("text") || kind.Is("input_text") || kind.Is("output_text")
}

func isThinking(block jsontree.Value) bool {
	return block.Get("type").Is("thinking") || block.Get("type").Is("redacted_thinking")
}

// textOf returns the text of content, which is a string or a list of blocks.
func textOf(content jsontree.Value) string { return joinedText(content, "\n\n") }

func joinedText(content jsontree.Value, between string) string {
	if content.Kind() == jsontree.String {
		return content.Str()
	}
	var texts []string
	for block := range content.Items() {
		if isText(block) {
			texts = append(texts, block.Get("text").Str())
		}
	}
	return strings.Join(texts, between)
}

// speaks reports whether the item holds a user's own words or attachments, and not only tool results.
func (it *item) speaks() bool { return it.role == User && (it.text != "" || it.attached) }

func (r *Request) item(json string) item { return readItem(r.dialect, jsontree.Parse(json)) }

func (r *Request) message(role Role, text string) item {
	// Only the user's words are ever added there.
	if r.dialect == Gemini {
		return r.item(jsonObject("role", `"user"`, "parts", jsonArray(r.textBlock(text))))
	}
	return r.item(jsonObject("role", jsontree.Quote(string(role)), "content", jsontree.Quote(text)))
}

func (r *Request) textBlock(text string) string {
	switch r.dialect {
	case Responses:
		return jsonObject("type", `"input_text"`, "text", jsontree.Quote(text))
	case Gemini:
		return jsonObject("text", jsontree.Quote(text))
	}
	return jsonObject("type", `"text"`, "text", jsontree.Quote(text))
}

// setField replaces a field of the item at i.
func (r *Request) setField(i int, name, json string) {
	r.items[i] = r.item(objectOf(jsontree.Parse(r.items[i].json)).with(name, json).String())
}

func (r *Request) contentName() string {
	if r.dialect == Gemini {
		return "parts"
	}
	return "content"
}

func (r *Request) content(i int) jsontree.Value {
	return jsontree.Parse(r.items[i].json).Get(r.contentName())
}

// addText adds text to the user's message at i: first, which only a message without tool results allows, or last.
func (r *Request) addText(i int, text string, first bool) {
	content := r.content(i)
	if content.Kind() != jsontree.Array {
		parts := []string{content.Str(), text}
		if first {
			slices.Reverse(parts)
		}
		r.setField(i, "content", jsontree.Quote(strings.Join(parts, "\n\n")))
		return
	}
	blocks, at := elementsOf(content), 0
	if !first {
		at = len(blocks)
	}
	r.setField(i, r.contentName(), jsonArray(slices.Insert(blocks, at, r.textBlock(text))...))
}

// withText returns content with text in place of all its text. Its other blocks stay.
func (r *Request) withText(content jsontree.Value, text string) string {
	if content.Kind() != jsontree.Array {
		return jsontree.Quote(text)
	}
	var blocks []string
	at, last := -1, r.textBlock(text)
	for block := range content.Items() {
		if !isText(block) {
			blocks = append(blocks, string(block.Raw()))
			continue
		}
		at, last = len(blocks), objectOf(block).without("citations").with("text", jsontree.Quote(text)).String()
	}
	if at < 0 {
		at = len(blocks)
	}
	return jsonArray(slices.Insert(blocks, at, last)...)
}
