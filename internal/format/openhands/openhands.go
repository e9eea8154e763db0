// Package openhands reads the event stream of OpenHands 0.x, and its evaluation output.
package openhands

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "openhands"

// Format is an array of events, or a line of output.jsonl.
var Format = source.Format{
	Name: name, Detect: func(v jsontree.Value) bool { return isEvent(v) || isEvaluation(v) },
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func isEvent(v jsontree.Value) bool {
	return v.Has("source") && (v.Has("action", "args") || v.Has("observation", "extras"))
}

func isEvaluation(v jsontree.Value) bool { return v.Has("instance_id", "history") }

type reader struct {
	file     *source.File
	loose    *stream
	document int
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	if isEvaluation(record.Value) {
		r.file.Later(record.Value, evaluation)
		return true, nil
	}
	if !isEvent(record.Value) {
		return false, nil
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

func (r *reader) Close() error {
	if r.loose != nil && r.loose.Err() == nil {
		r.file.Done(r.loose.Builder)
	}
	r.loose = nil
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
	result := source.Flagged(flagged || editorFailed, text)
	if code, ok := extras.Get("metadata", "exit_code").Or(extras.Get("exit_code")).Int(); ok && code == -1 {
		result = trace.Result{Status: trace.Running, Output: text}
	} else if ok {
		result = source.Exited(int(code), text)
	}
	if kind != "null" && event.Get("cause").IsSet() {
		s.Answer(event.Get("cause").Text(), result)
	}
}
