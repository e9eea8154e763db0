// Package codex reads Codex's rollout files and the output of codex exec --json.
package codex

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "codex"

// Format is a Codex transcript.
var Format = source.Format{
	Name: name, Detect: detect,
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func detect(v jsontree.Value) bool {
	switch kind := v.Get("type"); {
	case kind.Is("session_meta"), kind.Is("thread.started"):
		return true
	case kind.Is("response_item"):
		return v.Has("payload")
	}
	return v.Get("record_type").Is("state") || isLegacyHeader(v)
}

func isLegacyHeader(v jsontree.Value) bool {
	return v.Has("id", "timestamp", "instructions") && !v.Has("type")
}

type reader struct {
	file   *source.File
	thread *thread
	// legacy means that the file has bare items, with no payload around them.
	legacy bool
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	v := record.Value
	kind, payload := v.Get("type"), v.Get("payload")
	switch {
	case kind.Is("session_meta"):
		r.meta(v)
	case payload.Exists():
		r.current(v).rollout(kind, payload)
	case kind.Is("thread.started"):
		r.start(v.Get("thread_id").Str())
		r.thread.Run.Lineage.Stream, r.thread.Run.Lineage.RunningTotal = true, true
	case isLegacyHeader(v):
		r.start(v.Get("id").Str())
		r.legacy = true
	case v.Has("record_type"):
		r.legacy = true
	case source.HasAnyPrefix(kind.Str(), "item.", "turn."), kind.Is("error"):
		r.current(v).exec(kind.Str(), v)
	case r.legacy && kind.IsSet():
		r.current(v).legacyItem(v)
	default:
		return false, nil
	}
	if r.thread == nil {
		return true, nil
	}
	return true, r.thread.Err()
}

// meta starts a thread, unless it is an ancestor's record that a fork has copied.
func (r *reader) meta(record jsontree.Value) {
	v := record.Get("payload")
	id, forkedFrom := v.Get("id"), v.Get("forked_from_id")
	copied := r.thread != nil && r.thread.hasCopied(id.Str(), trace.ParseTime(record.Get("timestamp")))
	if !copied && r.start(id.Str()) {
		parent := v.Get("source", "subagent", "thread_spawn", "parent_thread_id").Or(v.Get("parent_thread_id"))
		r.thread.Run.Parent, r.thread.Run.Project = parent.Str(), v.Get("cwd").Str()
		r.thread.paginated = v.Get("history_mode").Is("paginated")
	}
	t := r.thread
	t.Run.Lineage.MayBeCopy = t.Run.Lineage.MayBeCopy || copied || forkedFrom.IsSet()
	// The ancestors' records come first, from the nearest to the earliest.
	if len(t.Run.Events) == 0 {
		t.ancestors = append(t.ancestors, forkedFrom.Str())
		t.family = source.Identity(0).With(forkedFrom.Or(id))
	}
}

// hasCopied tells a copy of an ancestor's record from the ancestor's own file, which may follow in one stream and is older.
func (t *thread) hasCopied(id string, written time.Time) bool {
	isAncestor := id == t.Run.Parent || slices.Contains(t.ancestors, id)
	return id != "" && isAncestor && !written.Before(t.Time)
}

func (r *reader) current(v jsontree.Value) *thread {
	if r.thread == nil {
		r.start("")
	}
	r.thread.At(v, v.Get("timestamp"))
	return r.thread
}

// start reports false if the thread is the one being read, which a resume names again.
func (r *reader) start(id string) bool {
	if r.thread != nil && r.thread.Run.ID == id {
		return false
	}
	_ = r.Close()
	r.thread, r.legacy = &thread{Builder: source.NewSession(name, id), open: map[string]bool{}}, false
	return true
}

func (r *reader) Close() error {
	if t := r.thread; t != nil && t.Err() == nil {
		t.abandonScripts(0)
		r.file.Done(t.Builder)
	}
	return nil
}
