package copilot

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// agent reads the events of one agent.
type agent struct {
	*source.Builder
	// id is "" for the main agent.
	id      string
	session *session
	model   string
	// requested has the calls that await their results. It is false for one that the person made.
	requested map[string]bool
}

func (a *agent) read(kind string, v jsontree.Value) {
	data := v.Get("data")
	a.At(v, v.Get("timestamp"))
	switch kind {
	case "assistant.message":
		a.origin(v)
		a.reply(data)
	case "tool.execution_start":
		if _, known := a.requested[data.Get("toolCallId").Str()]; !known {
			a.call(data.Get("toolName"), data)
		}
	case "tool.execution_complete":
		a.toolResult(data)
	case "tool.user_requested":
		a.requested[data.Get("toolCallId").Str()] = false
	case "user.message":
		a.prompt(data)
	case "system.notification":
		a.notification(data.Get("kind"))
	case "session.start":
		a.session.id, a.model = data.Get("sessionId").Text(), data.Get("selectedModel").Str()
		a.session.project = data.Get("context", "cwd").Str()
	case "session.model_change":
		a.model = data.Get("newModel").Str()
	case "session.task_complete":
		a.Say(data.Get("summary").Str())
	case "model.call_failure":
		a.ModelFailure(a.model, trace.Error, data.Get("errorMessage").Text()).Call.Result.HTTPStatus = int(data.Get("statusCode").Count())
	case "session.error":
		a.origin(v)
		a.GivesUp(a.model, data.Get("message").Text(), data.Get("statusCode").Count())
	case "abort":
		a.End(trace.Detail{CutOff: true})
	case "session.shutdown":
		a.shutdown(v)
	default:
		// These repeat a call, its result or the prompt.
		if !source.HasAnyPrefix(kind, "hook.", "permission.", "external_tool.", "subagent.", "skill.", "system.", "model.", "assistant.turn_") {
			a.Unknown("event", kind, data)
		}
	}
}

func (a *agent) origin(v jsontree.Value) {
	if id, ok := source.UUID(v.Get("id")); ok {
		a.Origin(id)
	}
}

// prompt leaves out what the harness sends in the person's name.
func (a *agent) prompt(data jsontree.Value) {
	text, from := data.Get("content").Str(), data.Get("source").Str()
	injected := source.HasAnyPrefix(from, "skill", "system", "autopilot") || data.Get("isAutopilotContinuation").True()
	if !injected && !source.HasAnyPrefix(strings.TrimSpace(text), "<system_reminder>", "<system_notification>", "<skill-context") {
		a.User(text)
	}
}

func (a *agent) reply(data jsontree.Value) {
	if model := data.Get("model"); model.IsSet() && !model.Is(a.model) {
		a.model = model.Str()
	}
	var tokens *trace.Tokens
	if written := data.Get("outputTokens").Count(); written != 0 {
		tokens = &trace.Tokens{Output: written}
		a.session.written += written
	}
	a.Reply()
	a.Model(a.model, tokens)
	a.Say(data.Get("content").Str())
	for request := range data.Get("toolRequests").Items() {
		a.call(request.Get("name"), request)
	}
}

func (a *agent) call(tool, request jsontree.Value) {
	id := request.Get("toolCallId").Str()
	a.requested[id] = true
	call := a.Call(id, tool.Str(), trace.Arguments(request.Get("arguments")))
	if tool.Is("ask_user") || tool.Is("exit_plan_mode") {
		source.Await(call)
	}
}

func (a *agent) shutdown(v jsontree.Value) {
	data := v.Get("data")
	used := a.session.shutdown(data)
	if len(a.Run.Events) == 0 {
		return
	}
	a.origin(v)
	// An ordinary shutdown says nothing of how the last turn ended.
	last := a.Run.Events[len(a.Run.Events)-1]
	cutOff := data.Get("shutdownType").Is("error") || (last.Type == trace.RunEnd && last.Detail.CutOff)
	a.End(trace.Detail{CutOff: cutOff}).Tokens = used
}
