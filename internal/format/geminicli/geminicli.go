// Package geminicli reads Gemini CLI's sessions, as one document or as JSON Lines, and its stream-json output.
package geminicli

import (
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "gemini-cli"

// Format is a Gemini CLI session.
var Format = source.Format{
	Name: name, Detect: detect,
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func detect(v jsontree.Value) bool { return startsSession(v) || startsStream(v) || isStreamedCall(v) }

func startsSession(v jsontree.Value) bool { return v.Has("sessionId", "projectHash") }

func startsStream(v jsontree.Value) bool {
	return v.Get("type").Is("init") && v.Has("session_id", "timestamp")
}

func isStreamedCall(v jsontree.Value) bool {
	return v.Get("type").Is("tool_use") && v.Has("tool_id", "tool_name", "parameters")
}

// recording is one run in either form.
type recording interface {
	// read reports whether the record was of this form.
	read(jsontree.Value) (bool, error)
	finish() *source.Builder
}

type reader struct {
	file    *source.File
	current recording
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	v := record.Value
	s, streaming := r.current.(*stream)
	switch {
	case startsSession(v):
		_ = r.Close()
		r.current = newSession(v, r.file.Path)
		return true, nil
	case streaming && (!startsStream(v) || v.Get("session_id").Is(s.Run.ID)):
	case startsStream(v), isStreamedCall(v):
		_ = r.Close()
		r.current = newStream(v)
	case r.current == nil:
		return false, nil
	}
	return r.current.read(v)
}

func (r *reader) Close() error {
	if r.current != nil {
		r.file.Done(r.current.finish())
	}
	return nil
}
