package hook

import (
	"context"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/claudecode"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/live/session"
)

// With nobody to ask, Claude Code takes a question for a refusal.
var claudeCode = dialect{
	moments: commonMoments, canAsk: true, call: claudeCall, result: claudeResult, catchUp: catchUpWithClaude,
	answer: func(e *event, reply session.Reply) object { return withHalt(commonAnswer(e, reply), reply) },
}

func claudeCall(e *event) *session.Call {
	c := plainCall(e)
	c.Task = e.Get("tool_response", "backgroundTaskId").Str()
	return c
}

func claudeResult(e *event) *trace.Result {
	response := e.Get("tool_response")
	switch {
	case e.Get("is_interrupt").True(), response.Get("interrupted").True():
		return &trace.Result{Status: string(failure.Cancelled), Error: e.Get("error").Str()}
	case e.Get("error").IsSet():
		return new(claudecode.Failure(e.Get("error").Text()))
	case response.Get("timedOutAfterMs").IsSet():
		return nil
	case response.Get("backgroundTaskId").IsSet(), response.Get("isAsync").True():
		return &trace.Result{Status: trace.Running}
	case response.Has("stdout"):
		result := source.Flagged(false, strings.TrimSpace(response.Get("stdout").Str()+"\n"+response.Get("stderr").Str()))
		result.ExitCode = claudecode.ExitCode(response)
		return &result
	}
	return new(source.Flagged(false, source.Content(response)))
}

// catchUpWithClaude reads the notices of background commands, and the list of a reply's calls.
// A call in that list which has had no report was denied, or was turned away before any hook saw it.
func catchUpWithClaude(ctx context.Context, s *session.Session, e *event) (failed []*call.Call) {
	for id, result := range claudecode.Notices(e.Get("prompt").Str()) {
		s.Ended(ctx, id, &result)
	}
	if task := claudecode.StoppedTask(e.Get("tool_name").Str(), e.Get("tool_input")); task != "" && e.name == "PostToolUse" {
		s.Killed(ctx, task)
	}
	for v := range e.Get("tool_calls").Items() {
		c, text := callIn(e, v), source.Content(v.Get("tool_response"))
		wasAnnounced := s.Unreported(ctx, c.ID, claudecode.IsDenial(text))
		if !wasAnnounced && strings.HasPrefix(text, "<tool_use_error>") {
			ended, _ := s.After(ctx, c, new(claudecode.Failure(text)))
			failed = append(failed, ended)
		}
	}
	return failed
}
