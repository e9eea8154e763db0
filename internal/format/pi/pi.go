// Package pi reads the sessions of pi and of OpenClaw, which is built on it, and the output of pi --mode json.
package pi

import (
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "pi"

// Format is a pi session.
var Format = source.Format{
	Name: name, Detect: detect,
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func detect(v jsontree.Value) bool {
	if isHeader(v) {
		return true
	}
	kind, message := v.Get("type"), v.Get("message")
	isOwnMessage := message.Has("stopReason") || message.Get("role").Is("toolResult")
	return (kind.Is("message") || kind.Is("message_end")) && isOwnMessage
}

func isHeader(v jsontree.Value) bool {
	return v.Get("type").Is("session") && v.Has("id", "timestamp") && v.Any("cwd", "version").IsSet()
}

type reader struct {
	file    *source.File
	session *session
}

// session reads every entry in the order written. A branch that was left happened too.
type session struct {
	*source.Builder
	background source.Background
	// failure is the latest model call's error. pi shows it to the person unless it tries again.
	failure string
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	v := record.Value
	kind := v.Get("type")
	switch {
	case isHeader(v):
		r.start(v)
		return true, nil
	case kind.Kind() != jsontree.String:
		return false, nil
	case r.session == nil:
		r.start(jsontree.Value{})
	}
	s := r.session
	switch kind := kind.Str(); kind {
	case "message", "message_end":
		s.Run.Lineage.Stream = kind == "message_end"
		s.message(v)
	case "auto_retry_start":
		s.Retries(v.Get("attempt").Count(), v.Get("maxAttempts").Count())
	case "model_change", "thinking_level_change", "compaction", "branch_summary", "custom", "custom_message", "label", "session_info":
	case "message_start", "message_update", "turn_start", "turn_end", "agent_start", "agent_end", "entry_appended",
		"tool_execution_start", "tool_execution_update", "tool_execution_end":
		// A stream repeats each message in these.
	default:
		return false, nil
	}
	return true, s.Err()
}

// start begins a session, unless a resumed stream names the same one again.
func (r *reader) start(header jsontree.Value) {
	id := header.Get("id").Text()
	if r.session != nil && r.session.Run.ID == id {
		return
	}
	_ = r.Close()
	r.session = &session{Builder: source.NewSession(name, id)}
	r.session.Run.Project = header.Get("cwd").Str()
	r.session.Run.Lineage.MayBeCopy = header.Any("parentSession", "branchedFrom").IsSet()
}

func (r *reader) Close() error {
	if s := r.session; s != nil && s.HasContent() {
		s.showFailure()
		r.file.Done(s.Builder)
	}
	return nil
}

func (s *session) showFailure() {
	if s.failure != "" {
		s.Add(trace.Message).Text = trace.Clip(s.failure)
		s.failure = ""
	}
}

func (s *session) message(entry jsontree.Value) {
	m := entry.Get("message")
	role := m.Get("role")
	if role.Is("user") {
		s.showFailure()
	}
	s.At(entry, entry.Get("timestamp").Or(m.Get("timestamp")))
	switch {
	case role.Is("assistant"):
		s.reply(m)
	case role.Is("toolResult"):
		s.toolResult(m)
	case role.Is("user"):
		s.User(source.Content(m.Get("content")))
	case role.Is("bashExecution"), role.Is("custom"), role.Is("hookMessage"), role.Is("system"):
		// A command that the person ran, or context that an extension added.
	default:
		s.Unknown("message", role.Str(), m)
	}
}

func (s *session) reply(m jsontree.Value) {
	// OpenClaw notes in this way a message that a tool has delivered.
	if m.Get("model").Is("delivery-mirror") {
		return
	}
	usage, reason := m.Get("usage"), m.Get("stopReason")
	if when := m.Get("timestamp"); when.IsSet() {
		s.Origin(source.Identity(0).With(when).With(usage.Get("output")))
	}
	s.Reply()
	s.failure = ""
	interrupted := reason.Is("error") || reason.Is("aborted")
	var e *trace.Event
	if model := m.Get("model").Str(); reason.Is("error") {
		s.failure = m.Get("errorMessage").Text()
		e = s.ModelFailure(model, trace.Error, s.failure)
	} else {
		e = s.Model(model, nil)
	}
	e.Tokens, e.Cost = used(usage)
	content := m.Get("content")
	s.Say(content.Str())
	for block := range content.Items() {
		s.replyBlock(block, interrupted)
	}
	if reason.Is("aborted") {
		s.End(trace.Detail{CutOff: true})
	}
}

func (s *session) replyBlock(block jsontree.Value, interrupted bool) {
	switch kind := block.Get("type"); {
	case kind.Is("toolCall"):
		call := s.Call(block.Get("id").Str(), block.Get("name").Str(), trace.Arguments(block.Get("arguments")))
		if interrupted {
			call.Result = neverRan()
		}
	case kind.Is("text"):
		s.Say(block.Get("text").Str())
	case kind.Is("thinking"):
	default:
		s.Unknown("content part", kind.Str(), block)
	}
}

// used takes zeros for unknown: some providers report no usage, and some models have no price.
func used(usage jsontree.Value) (tokens *trace.Tokens, cost *float64) {
	read, written := usage.Get("cacheRead").Count(), usage.Get("cacheWrite").Count()
	input := usage.Get("input").Count() + read + written
	if output := usage.Get("output").Count(); input != 0 || output != 0 {
		tokens = &trace.Tokens{Input: input, Output: output, Cached: read, CacheWrite: written}
	}
	if total, _ := usage.Get("cost", "total").Float(); total != 0 {
		cost = &total
	}
	return tokens, cost
}
