// Package opencode reads OpenCode's database, and the output of opencode export, and of opencode run --format json.
package opencode

import (
	"iter"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "opencode"

// Format is an OpenCode export or stream.
var Format = source.Format{
	Name: name, Detect: func(v jsontree.Value) bool { return isExport(v) || isStreamed(v) },
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func isExport(v jsontree.Value) bool {
	return v.Get("info").Has("id") && v.Get("messages").First().Has("parts")
}

func isStreamed(v jsontree.Value) bool {
	return v.Has("sessionID", "type") && v.Any("part", "error").Kind() == jsontree.Object
}

// Sessions written to one stream may interleave; this many are kept open.
const maxOpenStreams = 16

type reader struct {
	file    *source.File
	streams []*stream
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	switch v := record.Value; {
	case isStreamed(v):
		s := r.stream(v.Get("sessionID"))
		s.read(v)
		return true, s.Err()
	case isExport(v):
		r.file.Done(export(v))
		return true, nil
	}
	return false, nil
}

func (r *reader) stream(id jsontree.Value) *stream {
	for _, s := range slices.Backward(r.streams) {
		if id.Is(s.Run.ID) {
			return s
		}
	}
	if len(r.streams) == maxOpenStreams {
		r.file.Done(r.streams[0].Builder)
		r.streams = slices.Delete(r.streams, 0, 1)
	}
	s := &stream{Builder: source.NewSession(name, id.Text())}
	s.Run.Lineage.Stream = true
	r.streams = append(r.streams, s)
	return s
}

func (r *reader) Close() error {
	for _, s := range r.streams {
		r.file.Done(s.Builder)
	}
	return nil
}

func export(v jsontree.Value) *source.Builder {
	info := v.Get("info")
	b := header{info.Get("id").Str(), info.Get("parentID").Str(), info.Get("title").Str(), info.Get("directory").Str()}.start()
	for m := range v.Get("messages").Items() {
		addMessage(b, m, m.Get("info"), m.Get("parts").Items())
	}
	return b
}

// header is what an export and the database say of a session as a whole.
type header struct{ id, parent, title, directory string }

func (h header) start() *source.Builder {
	b := source.NewSession(name, h.id)
	b.Run.Parent, b.Run.Project = h.parent, h.directory
	// A fork gives its messages new ids and keeps their times. Only its title says what it is.
	b.Run.Lineage.MayBeCopy = strings.Contains(h.title, "(fork #")
	return b
}

func addMessage(b *source.Builder, record, info jsontree.Value, parts iter.Seq[jsontree.Value]) {
	b.At(record, info.Get("time", "created"))
	if info.Get("role").IsFold("user") {
		prompt(b, parts)
	} else {
		reply(b, info, parts)
	}
}

func prompt(b *source.Builder, parts iter.Seq[jsontree.Value]) {
	for part := range parts {
		if part.Get("type").Is("text") && !part.Get("synthetic").True() {
			b.User(part.Get("text").Str())
		}
	}
}

func reply(b *source.Builder, info jsontree.Value, parts iter.Seq[jsontree.Value]) {
	model, problem := info.Get("modelID").Str(), info.Get("error")
	if created := info.Get("time", "created"); created.IsSet() {
		b.Origin(source.Identity(0).With(created).With(info.Get("time", "completed")).With(info.Get("tokens", "input")))
	}
	b.Reply()
	if used := tokens(info.Get("tokens")); !problem.IsSet() || (used != nil && used.Input > 0) {
		b.Model(model, used).Cost = source.Cost(info.Get("cost"))
	}
	// A summary is written for the model, not for the person.
	if !info.Get("summary").True() {
		for p := range parts {
			replyPart(b, p)
		}
	}
	if problem.IsSet() {
		stopped(b, model, problem)
	}
}

// stopped reads the error that ends a turn.
func stopped(b *source.Builder, model string, problem jsontree.Value) {
	if !problem.Get("name").Is("MessageAbortedError") {
		b.GivesUp(model, problem.Get("data", "message").Or(problem).Text(), problem.Get("data", "statusCode").Count())
	}
	b.End(trace.Detail{CutOff: true})
}

func tokens(v jsontree.Value) *trace.Tokens {
	if !v.Has("input") {
		return nil
	}
	read, written := v.Get("cache", "read").Count(), v.Get("cache", "write").Count()
	input := v.Get("input").Count() + read + written
	// Versions differ on whether output includes reasoning; the total settles it.
	return &trace.Tokens{Input: input, Output: max(v.Get("output").Count(), v.Get("total").Count()-input), Cached: read, CacheWrite: written}
}

// stream reads a headless run, which prints each part when it has ended.
type stream struct {
	*source.Builder
	// step is the position, from 1, of the model call whose usage is still to come.
	step int
}

func (s *stream) read(v jsontree.Value) {
	s.At(v, v.Get("timestamp"))
	part := v.Get("part")
	switch kind := part.Get("type"); {
	case !part.IsSet():
		stopped(s.Builder, "", v.Get("error"))
		s.step = 0
	case kind.Is("step-start"):
		s.startStep()
	case kind.Is("step-finish"):
		s.startStep()
		e := &s.Run.Events[s.step-1]
		e.Tokens, e.Cost = tokens(part.Get("tokens")), source.Cost(part.Get("cost"))
		s.step = 0
	default:
		replyPart(s.Builder, part)
	}
}

// startStep does nothing within a step: a reply that is retried starts twice.
func (s *stream) startStep() {
	if s.step == 0 {
		s.Reply()
		s.Model("", nil)
		s.step = len(s.Run.Events)
	}
}
