package hook

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/claudecode"
	"github.com/setback-dev/setback/internal/format/codex"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/live/session"
)

// moment is what an event means, whatever an agent calls it.
type moment uint8

const (
	ignored moment = iota
	prompted
	beforeCall
	afterCall
	afterBatch
	stopping
	leaving
)

type event struct {
	jsontree.Value
	name   string
	moment moment
	// tail is read when Codex's dialect first needs it.
	tail codex.Tail
}

// dialect is how one agent talks to its hooks.
type dialect struct {
	moments map[string]moment
	canAsk  bool
	call    func(*event) *session.Call
	// result is nil if the agent has stopped waiting for a call that is still running.
	result func(*event) *trace.Result
	// catchUp, if set, tells the session what became of calls that had no event of their own.
	// It returns those of which the model is only now being told.
	catchUp func(context.Context, *session.Session, *event) []*call.Call
	answer  func(*event, session.Reply) object
}

type object = map[string]any

var dialects = map[string]*dialect{"claude-code": &claudeCode, "codex": &codexCLI, "gemini-cli": &geminiCLI, "opencode": &openCode}

// Agents names the agents whose hooks can be answered.
func Agents() []string { return slices.Sorted(maps.Keys(dialects)) }

// commonMoments are Claude Code's names, which Codex and the plugin for OpenCode use too.
var commonMoments = map[string]moment{
	"UserPromptSubmit": prompted, "PreToolUse": beforeCall, "PostToolUse": afterCall, "PostToolUseFailure": afterCall,
	"PostToolBatch": afterBatch, "Stop": stopping, "SessionEnd": leaving,
}

// delegators are the tools that start a subagent.
var delegators = []string{"Agent", "Task", "task", "invoke_agent"}

// callIn reads the fields that every agent gives a call. v is the event, or a part of it.
func callIn(e *event, v jsontree.Value) *session.Call {
	tool, input := v.Get("tool_name").Str(), v.Get("tool_input")
	folder := e.Get("cwd").Str()
	if own := input.Any("workdir", "dir_path").Str(); filepath.IsAbs(own) {
		folder = own
	} else {
		folder = filepath.Join(folder, own)
	}
	return &session.Call{
		ID: v.Get("tool_use_id").Str(), Agent: e.Get("agent_id").Str(), Tool: tool, Arguments: cmp.Or(input.JSON(), "{}"),
		Folder: folder, Delegates: slices.Contains(delegators, tool),
	}
}

func plainCall(e *event) *session.Call { return callIn(e, e.Value) }

// mcpName is the one spelling by which a contract knows an MCP server's tool.
func mcpName(server, tool string) string { return "mcp__" + server + "__" + tool }

// isTyped is false of what an agent or the hook itself sends in the person's name.
func isTyped(prompt string) bool {
	return !strings.HasPrefix(prompt, trace.NoteMark) && claudecode.Notices(prompt) == nil
}

// commonAnswer is in the form that Claude Code and Codex share. Codex runs a call whose denial has a field that it does not know.
func commonAnswer(e *event, reply session.Reply) object {
	answer := object{}
	switch e.moment {
	case stopping:
		answer["decision"], answer["reason"] = "block", reply.ToModel
	case beforeCall:
		decision := "deny"
		if reply.Asks {
			decision = "ask"
		}
		answer["hookSpecificOutput"] = object{"hookEventName": e.name, "permissionDecision": decision, "permissionDecisionReason": reply.ToModel}
	default:
		answer["hookSpecificOutput"] = object{"hookEventName": e.name, "additionalContext": reply.ToModel}
	}
	if reply.ToPerson != "" {
		answer["systemMessage"] = reply.ToPerson
	}
	return answer
}

// withHalt has the agent stop, and give the person the reason.
func withHalt(answer object, reply session.Reply) object {
	if reply.Halts {
		answer["continue"], answer["stopReason"] = false, reply.ToPerson
	}
	return answer
}
