// Package claudecode reads Claude Code's session files, subagent files and stream-json output.
package claudecode

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "claude-code"

// Format is a Claude Code transcript.
var Format = source.Format{
	Name: name, Detect: detect,
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func detect(v jsontree.Value) bool {
	// Other agents borrow the envelope but keep their content in parts.
	if v.Has("sessionId", "uuid", "parentUuid") {
		message := v.Get("message")
		return message.Has("content") || (v.Has("isSidechain") && !message.Exists())
	}
	if !v.Has("session_id", "type") {
		return v.Has("sessionId") && repeatsOtherRecords(v.Get("type"))
	}
	return v.Get("subtype").Is("init") || v.Get("message").Has("content") || v.Has("subtype", "hook_id")
}

// Sessions written to one stream may interleave; this many are kept open.
const maxOpenSessions = 16

type reader struct {
	file     *source.File
	sessions []*session
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	v := record.Value
	id, kind := v.Any("sessionId", "session_id"), v.Get("type")
	switch {
	case id.IsSet() && kind.IsSet() && v.Has("parentUuid"):
		// Most lines are of the conversation itself.
	case kind.Is("file-history-snapshot"), kind.Is("summary"):
		return true, nil
	case !id.IsSet() || kind.Kind() != jsontree.String || isOfAnotherAgent(v):
		return false, nil
	case repeatsOtherRecords(kind):
		return true, nil
	}
	return true, r.session(id, v).read(kind, v)
}

// isOfAnotherAgent knows how Gemini CLI's stream starts and Copilot's ends. Both name their sessions as Claude Code does.
func isOfAnotherAgent(v jsontree.Value) bool {
	kind := v.Get("type")
	return kind.Is("init") || (kind.Is("result") && v.Has("exitCode"))
}

// repeatsOtherRecords knows the bookkeeping that holds a copy of a call, a result or a turn.
func repeatsOtherRecords(kind jsontree.Value) bool {
	return slices.ContainsFunc(repeatingRecords, kind.Is)
}

var repeatingRecords = []string{
	"queue-operation", "last-prompt", "call-started", "declined-call", "tools-used", "content-replacement",
	"api-request", "api-request-blob", "api-request-route", "api-request-shape",
	"stream_event", "tool_progress", "tool_use_summary", "control_request", "control_response",
}

// session returns the session that a line belongs to. One that is resumed goes on under a new id.
func (r *reader) session(id, line jsontree.Value) *session {
	for i, s := range slices.Backward(r.sessions) {
		if !slices.ContainsFunc(s.ids, id.Is) {
			continue
		}
		if len(s.seen) > 0 || len(r.sessions) == 1 {
			return s
		}
		// It has had only bookkeeping, which shows no link to an earlier session.
		if r.continued(line) == nil {
			return s
		}
		r.sessions = slices.Delete(r.sessions, i, i+1)
		break
	}
	if s := r.continued(line); s != nil {
		s.ids = append(s.ids, id.Text())
		return s
	}
	if len(r.sessions) == maxOpenSessions {
		r.file.Done(r.sessions[0].builders(r.file.Path)...)
		r.sessions = slices.Delete(r.sessions, 0, 1)
	}
	s := newSession(id.Text())
	r.sessions = append(r.sessions, s)
	return s
}

// continued returns the open session that has the line's parent, or the line itself, or nil.
func (r *reader) continued(line jsontree.Value) *session {
	for _, s := range slices.Backward(r.sessions) {
		if s.has(line.Any("parentUuid", "logicalParentUuid")) || s.has(line.Get("uuid")) {
			return s
		}
	}
	return nil
}

func (r *reader) Close() error {
	for _, s := range r.sessions {
		r.file.Done(s.builders(r.file.Path)...)
	}
	return nil
}
