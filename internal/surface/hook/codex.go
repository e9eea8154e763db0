package hook

import (
	"context"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/codex"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/live/session"
)

// Codex tells a hook of no exit code, failed MCP call or command that it has stopped waiting for. Its rollout has them.
var codexCLI = dialect{moments: commonMoments, call: codexCall, result: codexResult, catchUp: catchUpWithCodex, answer: commonAnswer}

// rollout is empty if there is none, as in an ephemeral session. No command is then known for certain to have failed.
func (e *event) rollout() codex.Tail {
	if e.tail == nil {
		e.tail, _ = codex.ReadTail(e.Get("transcript_path").Str())
	}
	return e.tail
}

func codexCall(e *event) *session.Call {
	c := plainCall(e)
	// Such a tool starts a subagent, talks to one or waits for one.
	c.Delegates = strings.HasPrefix(c.Tool, "collaboration") || strings.HasSuffix(c.Tool, "_agent")
	if e.moment == beforeCall && e.rollout().AsksForRights() {
		c.Setting = "outside the sandbox"
	}
	return c
}

func codexResult(e *event) *trace.Result {
	if result := e.rollout().Result(e.Get("tool_use_id").Str()); result != nil {
		return result
	}
	response := e.Get("tool_response")
	result := trace.Result{Output: source.Content(response.Get("content").Or(response))}
	if response.Get("isError").True() {
		result.Status = trace.Error
	}
	return &result
}

// catchUpWithCodex looks into the calls that the model has gone on without. The rest may yet be reported.
func catchUpWithCodex(ctx context.Context, s *session.Session, e *event) []*call.Call {
	for _, awaited := range s.Awaited(e.Get("agent_id").Str()) {
		if awaited.ID == e.Get("tool_use_id").Str() || !e.rollout().LastReply().After(awaited.Began) {
			continue
		}
		result, isCommand := e.rollout().Result(awaited.ID), awaited.Tool == "Bash"
		if isCommand && !awaited.Background {
			s.Outlasted(ctx, &awaited.Call)
		}
		switch {
		case result != nil:
			s.Ended(ctx, awaited.ID, result)
		// A patch that does not apply leaves no record.
		case awaited.Tool == "apply_patch":
			s.Unreported(ctx, awaited.ID, true)
		}
	}
	return nil
}
