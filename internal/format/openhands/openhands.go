// Package openhands reads the event stream of OpenHands 0.x, its evaluation output, and the conversations of 1.x.
package openhands

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "openhands"

// Format is a series of events, or a line of output.jsonl.
var Format = source.Format{
	Name: name, Detect: func(v jsontree.Value) bool { return isEvent(v) || isEvaluation(v) || opensConversation(v) },
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func isEvent(v jsontree.Value) bool {
	return v.Has("source") && (v.Has("action", "args") || v.Has("observation", "extras"))
}

func isEvaluation(v jsontree.Value) bool { return v.Has("instance_id", "history") }

type reader struct {
	file         *source.File
	loose        *stream
	document     int
	conversation *conversation
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	if isEvaluation(record.Value) {
		r.file.Later(record.Value, evaluation)
		return true, nil
	}
	if !isEvent(record.Value) {
		return r.readConversation(record.Value)
	}
	if record.InArray && record.Document != r.document {
		_ = r.Close()
	}
	r.document = record.Document
	if r.loose == nil {
		r.loose = newStream("")
	}
	r.loose.add(record.Value)
	return true, r.loose.Err()
}

func (r *reader) readConversation(v jsontree.Value) (bool, error) {
	if isState(v) || (r.conversation == nil && opensConversation(v)) {
		_ = r.Close()
		r.conversation = newConversation(v, r.file.Path)
	}
	if r.conversation == nil || !isConversationEvent(v) {
		return isState(v), nil
	}
	r.conversation.add(v)
	return true, r.conversation.Err()
}

func (r *reader) Close() error {
	if c := r.conversation; c != nil && c.HasContent() {
		r.file.Done(c.finish())
	}
	if r.loose != nil && r.loose.Err() == nil {
		r.file.Done(r.loose.Builder)
	}
	r.loose, r.conversation = nil, nil
	return nil
}

func evaluation(v jsontree.Value) []*source.Builder {
	s := newStream(v.Get("instance_id").Text())
	s.Run.Task = s.Run.ID
	for event := range v.Get("history").Items() {
		s.add(event)
		// Early versions pair each action with its observation.
		for half := range event.Items() {
			s.add(half)
		}
	}
	total := &trace.Tokens{}
	for used := range v.Get("metrics", "token_usages").Items() {
		total.Add(source.Usage(used))
	}
	end := trace.Detail{CutOff: !v.Get("error").IsEmpty()}
	if resolved := v.Get("report", "resolved"); resolved.IsSet() {
		end.TaskSuccess = new(resolved.True())
	}
	s.Totals(s.End(end), total, source.Cost(v.Get("metrics", "accumulated_cost")))
	return []*source.Builder{s.Builder}
}

type stream struct {
	*source.Builder
	counted map[string]bool
}

func newStream(id string) *stream { return &stream{source.NewBuilder(name, id), map[string]bool{}} }

func (s *stream) add(event jsontree.Value) {
	s.At(event, event.Get("timestamp"))
	if event.Has("observation") {
		s.observation(event)
		return
	}
	response := event.Get("tool_call_metadata", "model_response")
	if id := response.Get("id").Text(); !s.counted[id] {
		s.Reply()
		s.counted[id] = id != ""
		if response.IsSet() {
			s.Model(response.Get("model").Str(), source.Usage(response.Get("usage")))
		}
	}
	arguments, id := event.Get("args"), event.Get("id").Text()
	fromUser := event.Get("source").IsFold("user")
	switch action := event.Get("action").Str(); {
	case action == "message" && fromUser:
		s.User(arguments.Get("content").Str())
	case action == "message":
		s.Say(arguments.Get("content").Str())
	case action == "finish":
		s.Say(cmp.Or(arguments.Get("final_thought").Str(), event.Get("message").Str()))
	case !event.Get("source").IsFold("agent"), action == "", action == "system", action == "recall",
		action == "change_agent_state", strings.HasPrefix(action, "condensation"):
	case action == "run":
		s.Shell(id, "execute_bash", arguments.Get("command").Str())
	case action == "call_tool_mcp":
		s.Call(id, arguments.Get("name").Str(), trace.Arguments(arguments.Get("arguments")))
	default:
		s.Call(id, action, trace.Arguments(arguments))
	}
}

func (s *stream) observation(event jsontree.Value) {
	kind := event.Get("observation").Str()
	text := event.Get("content").Text()
	extras := event.Get("extras")
	if kind == "error" && !event.Get("cause").IsSet() {
		// The call was refused before it became an action.
		s.Reply()
		s.Call("", cmp.Or(event.Get("tool_call_metadata", "function_name").Str(), "invalid_call"), "")
		s.Answer("", source.Flagged(true, text))
		return
	}
	if kind == "browse" && extras.Get("error").True() {
		// The content is the page as it stood, which says nothing of the cause.
		text = extras.Get("last_browser_action_error").Str()
	}
	flagged := kind == "error" || kind == "user_rejected" || extras.Get("error").True()
	editorFailed := (kind == "edit" || kind == "read") && strings.HasPrefix(text, "ERROR:")
	result := withExitCode(source.Flagged(flagged || editorFailed, text), extras.Get("metadata", "exit_code").Or(extras.Get("exit_code")))
	if kind != "null" && event.Get("cause").IsSet() {
		s.Answer(event.Get("cause").Text(), result)
	}
}

// withExitCode lets a command's code decide. -1 means that the command is still running.
func withExitCode(result trace.Result, exitCode jsontree.Value) trace.Result {
	switch code, ok := exitCode.Int(); {
	case !ok:
		return result
	case code == -1:
		return trace.Result{Status: trace.Running, Output: result.Text()}
	default:
		return source.Exited(int(code), result.Text())
	}
}
