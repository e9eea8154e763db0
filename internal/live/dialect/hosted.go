package dialect

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// clientTools start the types of the tools that the caller runs.
var clientTools = []string{"function", "custom", "bash", "text_editor", "computer", "browser_toolset", "memory", "local_shell", "apply_patch"}

// Hosted reports whether the provider itself may run a tool, so that the request is a write.
// It goes by the request as it came, as Head does: an edit does not make a write a read.
func (r *Request) Hosted() bool { return r.hosted }

// hostedTools names all that the provider may run for a request, wherever the request offers it.
func hostedTools(d Dialect, request jsontree.Value) []string {
	if d == Gemini {
		return geminiHosted(request)
	}
	names := appendHosted(nil, request.Get("tools"))
	for item := range request.Get("input").Items() {
		if offersTools(item) {
			names = appendHosted(names, item.Get("tools"))
		}
	}
	if !request.Get("mcp_servers").IsEmpty() {
		names = append(names, "mcp")
	}
	// A stored prompt has tools of its own, which the request does not show.
	if prompt := request.Get("prompt"); prompt.Kind() == jsontree.Object {
		names = append(names, "prompt:"+prompt.Get("id").Text())
	}
	return names
}

// offersTools reports whether an item of the input has a list of tools.
func offersTools(item jsontree.Value) bool {
	return item.Get("type").Is("additional_tools") || item.Get("type").Is("tool_search_output")
}

func appendHosted(names []string, tools jsontree.Value) []string {
	for tool := range tools.Items() {
		switch kind := tool.Get("type"); {
		case kind.Is("namespace"):
			names = appendHosted(names, tool.Get("tools"))
		case kind.IsSet() && !kind.Is("function") && !runsAtCaller(tool):
			names = append(names, kind.Text())
		}
	}
	return names
}

func runsAtCaller(tool jsontree.Value) bool {
	kind := tool.Get("type").Str()
	return tool.Get("execution").Is("client") || tool.Get("environment", "type").Is("local") ||
		slices.ContainsFunc(clientTools, func(prefix string) bool { return strings.HasPrefix(kind, prefix) })
}
