package hook

import (
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/geminicli"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/live/session"
)

// Gemini CLI can ask, but a headless run then hangs, and nothing tells a hook which kind it serves.
var geminiCLI = dialect{
	moments: map[string]moment{"BeforeAgent": prompted, "BeforeTool": beforeCall, "AfterTool": afterCall, "AfterAgent": stopping, "SessionEnd": leaving},
	call:    geminiCall, result: geminiResult, answer: geminiAnswer,
}

func geminiCall(e *event) *session.Call {
	c := plainCall(e)
	if mcp := e.Get("mcp_context"); mcp.IsSet() {
		c.Tool = mcpName(mcp.Get("server_name").Str(), mcp.Get("tool_name").Str())
	}
	return c
}

func geminiError(e *event) string { return e.Get("tool_response", "error", "message").Str() }

func geminiResult(e *event) *trace.Result {
	text, failed := geminiError(e), true
	if text == "" {
		text, failed = source.Content(e.Get("tool_response", "llmContent")), false
	}
	return new(geminicli.Result(e.Get("tool_name").Str(), text, failed))
}

func geminiAnswer(e *event, reply session.Reply) object {
	answer := object{"decision": "deny", "reason": reply.ToModel}
	switch {
	case e.moment != afterCall:
	// Context is dropped after an error, but a denial takes the error's place.
	case geminiError(e) != "":
		answer["reason"] = geminiError(e) + "\n\n" + reply.ToModel
	default:
		answer = object{"hookSpecificOutput": object{"hookEventName": e.name, "additionalContext": reply.ToModel}}
	}
	if reply.ToPerson != "" {
		answer["systemMessage"] = reply.ToPerson
	}
	return withHalt(answer, reply)
}
