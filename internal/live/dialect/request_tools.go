package dialect

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Tool is a tool that a request offers.
type Tool struct {
	Name, Description string
	// Schema is the JSON Schema of its arguments, or "".
	Schema string
}

// toolEntries lists what a request offers, wherever it does. A group gives way to its members.
func (r *Request) toolEntries() (entries []jsontree.Value) {
	var add func(list jsontree.Value)
	add = func(list jsontree.Value) {
		for v := range list.Items() {
			if members := v.Any("tools", "functionDeclarations", "function_declarations"); members.IsSet() {
				add(members)
			} else {
				entries = append(entries, v)
			}
		}
	}
	add(r.Field("tools"))
	add(r.Field("functions"))
	for i := range r.items {
		if r.items[i].offersTools {
			add(jsontree.Parse(r.items[i].json).Get("tools"))
		}
	}
	return entries
}

// Tools returns the tools whose calls come back as a Reply's Calls. Those of two namespaces may share a name.
func (r *Request) Tools() (tools []Tool) {
	schemaNames := []string{"parameters", "input_schema"}
	// Gemini's parameters are not a JSON Schema.
	if r.dialect == Gemini {
		schemaNames = []string{"parametersJsonSchema", "parameters_json_schema"}
	}
	for _, v := range r.toolEntries() {
		v = v.Any("function", "custom").Or(v)
		if name := v.Get("name").Str(); name != "" {
			tools = append(tools, Tool{name, v.Get("description").Str(), v.Any(schemaNames...).JSON()})
		}
	}
	return tools
}

// ToolsListed reports whether Tools is all that the model may call. A tool set offers
// more, and an agent that defers tools or lets them be searched for runs some that it has not listed.
func (r *Request) ToolsListed() bool {
	for _, v := range r.toolEntries() {
		kind := v.Get("type").Str()
		isSet := strings.Contains(kind, "toolset") || v.Any("computerUse", "computer_use").IsSet()
		if isSet || strings.Contains(kind, "tool_search") || v.Get("defer_loading").True() {
			return false
		}
	}
	return !r.Field("prompt").IsSet() && !r.Stateful()
}
