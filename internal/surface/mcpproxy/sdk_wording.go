package mcpproxy

import (
	"regexp"
	"strings"
	"sync"
)

// The MCP SDKs report bad arguments as a tool's error, in fixed words of their own, so that the model can read them.

// rejections match the start of such an error. A group, if there is one, must name the tool that was called:
// an error that names another was passed on by a tool that had already begun.
var rejections = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		// TypeScript
		regexp.MustCompile(`^(?:MCP error -32602: )?(?:Input validation error: )?Invalid arguments for tool (\S+):`),
		regexp.MustCompile(`^MCP error -32602: Tool (\S+) (?:not found|disabled)$`),
		// Python, and FastMCP
		regexp.MustCompile(`^Input validation error: `),
		regexp.MustCompile(`^Unknown tool: '?([^\s']+)'?$`),
		regexp.MustCompile(`^Error executing tool (\S+): \d+ validation errors? for [a-z_]\w*Arguments\n`),
		regexp.MustCompile(`^\d+ validation errors? for call\[(\S+)\]\n`),
		// Go
		regexp.MustCompile(`^validating "arguments": `),
	}
})

// rejectsCall reports whether an error is an SDK's own, from before it called the tool.
func rejectsCall(tool, text string) bool {
	for _, wording := range rejections() {
		if named := wording.FindStringSubmatch(text); named != nil {
			return len(named) == 1 || named[1] == tool
		}
	}
	return false
}

// blamesOutput recognises the SDKs' complaints about a tool's own result. They come
// with the code for bad input, which would show that the tool had not run, though it has.
func blamesOutput(text string) bool {
	text = strings.ToLower(text[:min(len(text), 300)])
	for _, phrase := range []string{"output validation error", "structured content", "tool output", "output schema", "tools/call result", "task creation result", "invalid result", "marshaling output"} {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
