package hook

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/opencode"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/live/session"
)

// OpenCode's events and answers are those of our own plugin, install/plugin.js.
var openCode = dialect{moments: commonMoments, call: openCodeCall, result: openCodeResult, answer: openCodeAnswer}

func openCodeCall(e *event) *session.Call {
	c := plainCall(e)
	if server := e.Get("mcp_server").Str(); server != "" {
		c.Tool = mcpName(server, strings.TrimPrefix(c.Tool, server+"_"))
	}
	return c
}

func openCodeResult(e *event) *trace.Result {
	switch text := e.Get("error").Text(); {
	case e.name == "PostToolUse":
		return new(opencode.Completed(e.Get("tool_name"), e.Get("tool_response")))
	case e.Get("is_interrupt").True():
		return &trace.Result{Status: string(failure.Cancelled), Error: text}
	case strings.HasPrefix(text, "The user rejected permission"):
		return &trace.Result{Status: string(failure.UserRejected), Error: text}
	default:
		return new(source.Flagged(true, text))
	}
}

func openCodeAnswer(e *event, reply session.Reply) object {
	answer := object{"tell": reply.ToPerson, "halt": reply.Halts}
	switch e.moment {
	case beforeCall:
		answer["deny"] = reply.ToModel
	case stopping:
		answer["prompt"] = reply.ToModel
	default:
		answer["context"] = reply.ToModel
	}
	return answer
}
