package openhands

import (
	"path/filepath"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Since 1.0 a conversation is a folder, with StateFile and a file for each event in EventsFolder.
const (
	StateFile    = "base_state.json"
	EventsFolder = "events"
)

// IsEventFile knows the name of a file in EventsFolder.
func IsEventFile(name string) bool {
	matches, _ := filepath.Match("event-[0-9][0-9][0-9][0-9][0-9]*-????????*.json", name)
	return matches
}

func isState(v jsontree.Value) bool { return v.Has("id", "agent", "workspace", "confirmation_policy") }

func isConversationEvent(v jsontree.Value) bool {
	return v.Has("kind", "id", "timestamp", "source")
}

// opensConversation is stricter, since other programs' events have a kind and a source too.
func opensConversation(v jsontree.Value) bool {
	return isState(v) || (isConversationEvent(v) && v.Any("system_prompt", "llm_message", "llm_response_id").IsSet())
}

// conversation reads the events of OpenHands 1.x, after its state if that is there.
type conversation struct {
	*source.Builder
	model string
	// usage has the state's counts by response. total and spent also cover summaries and titles.
	usage map[string]*trace.Tokens
	total trace.Tokens
	spent float64
	// response is the id of the latest reply.
	response string
	cutOff   bool
}

func newConversation(first jsontree.Value, path string) *conversation {
	c := &conversation{Builder: source.NewBuilder(name, ""), usage: map[string]*trace.Tokens{}}
	// Only its path names a subagent's parent: PARENT/subagents/ID/events.
	if above := filepath.Join(path, "..", ".."); filepath.Base(above) == "subagents" {
		c.Run.Parent = filepath.Base(filepath.Dir(above))
	}
	if !isState(first) {
		if filepath.Base(path) == EventsFolder {
			c.Run.ID = filepath.Base(filepath.Dir(path))
		}
		return c
	}
	// Folders spell an id without its dashes.
	c.Run.ID, c.Run.Session = strings.ReplaceAll(first.Get("id").Text(), "-", ""), true
	c.Run.Project, c.model = first.Get("workspace", "working_dir").Str(), first.Get("agent", "llm", "model").Str()
	for user, metrics := range first.Get("stats", "usage_to_metrics").Fields() {
		// A subagent's own conversation counts what it used.
		if source.HasAnyPrefix(user, "task:", "delegate:") {
			continue
		}
		cost, _ := metrics.Get("accumulated_cost").Float()
		c.spent += cost
		for used := range metrics.Get("token_usages").Items() {
			tokens := source.Usage(used)
			c.usage[used.Get("response_id").Str()] = tokens
			c.total.Add(tokens)
		}
	}
	return c
}

func (c *conversation) add(event jsontree.Value) {
	c.At(event, event.Get("timestamp"))
	id := event.Get("tool_call_id").Str()
	switch kind := event.Get("kind").Str(); kind {
	case "MessageEvent":
		c.message(event)
	case "ActionEvent":
		c.action(event)
	case "ObservationEvent":
		if !event.Get("tool_name").Is("finish") {
			c.answer(id, observed(event.Get("observation")))
		}
	case "AgentErrorEvent":
		c.answer(id, source.Flagged(true, event.Get("error").Text()))
	case "UserRejectObservation":
		result := trace.Result{Status: string(failure.UserRejected), Error: event.Get("rejection_reason").Text()}
		if event.Get("rejection_source").Is("hook") {
			result.Status = string(failure.UnsafeActionBlocked)
		}
		c.answer(id, result)
	case "ConversationErrorEvent":
		if strings.HasPrefix(event.Get("code").Str(), "LLM") {
			c.GivesUp(c.model, event.Get("detail").Text(), 0)
		}
		c.cutOff = true
	case "SystemPromptEvent", "ConversationStateUpdateEvent", "HookExecutionEvent", "LLMCompletionLogEvent", "Condensation":
	default:
		c.Unknown("event", strings.TrimSuffix(kind, "Event"), event)
	}
}

func (c *conversation) message(event jsontree.Value) {
	switch text := textOf(event.Get("llm_message", "content")); {
	case event.Get("source").Is("user"):
		c.User(text)
	case event.Get("source").Is("agent"):
		c.reply(event)
		c.Say(text)
	}
}

// reply counts a response once, though each of its calls is an event.
func (c *conversation) reply(event jsontree.Value) {
	if id := event.Get("llm_response_id").Str(); id == "" || id != c.response {
		c.response, c.cutOff = id, false
		c.Reply()
		c.Model(c.model, c.usage[id])
		delete(c.usage, id)
	}
}

func (c *conversation) action(event jsontree.Value) {
	c.reply(event)
	tool, action := event.Get("tool_name").Str(), event.Get("action")
	if tool == "finish" && action.IsSet() {
		c.Say(action.Get("message").Str())
		return
	}
	call := c.Call(event.Get("tool_call_id").Str(), tool, trace.Arguments(event.Get("tool_call", "arguments")))
	if action.Get("kind").Is("FileEditorAction") {
		call.Effect, call.Target = trace.Idempotent, action.Get("path").Str()
		if action.Get("command").Is("view") {
			call.Effect = trace.Read
		}
	}
}

func (c *conversation) answer(id string, result trace.Result) {
	if c.Answer(id, result) == nil {
		c.Unread(source.StrayResult)
	}
}

func observed(v jsontree.Value) trace.Result {
	text := textOf(v.Any("content", "output"))
	if v.Get("is_error").True() {
		return source.Flagged(true, text)
	}
	return withExitCode(source.Flagged(false, text), v.Get("exit_code"))
}

func textOf(content jsontree.Value) string {
	if content.IsEmpty() {
		return ""
	}
	return source.Content(content)
}

func (c *conversation) finish() *source.Builder {
	c.Totals(c.End(trace.Detail{CutOff: c.cutOff}), &c.total, &c.spent)
	return c.Builder
}
