// Package copilot reads GitHub Copilot's session events: the CLI's events.jsonl and the output of copilot --output-format json.
package copilot

import (
	"cmp"
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "copilot"

// Format is a Copilot session.
var Format = source.Format{
	Name: name, Detect: detect,
	Open: func(f *source.File) source.Reader { return &reader{file: f} },
}

func detect(v jsontree.Value) bool {
	if v.Get("data").Kind() != jsontree.Object {
		return false
	}
	kind := v.Get("type")
	if slices.ContainsFunc([]string{"session.start", "user.message", "assistant.message", "tool.execution_start"}, kind.Is) {
		return true
	}
	return v.Has("id", "parentId", "timestamp") && source.HasAnyPrefix(kind.Str(), "session.", "assistant.", "mcp.", "hook.")
}

type reader struct {
	file    *source.File
	session *session
}

// session is the main agent and its subagents, which share a file.
type session struct {
	id, project string
	agents      []*agent
	// byID has each subagent under its own id and under that of the call which started it.
	byID       map[string]*agent
	background source.Background
	// total is what the latest shutdown reported, and written the output tokens of the messages since.
	total   trace.Tokens
	written int64
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	v := record.Value
	kind, data := v.Get("type"), v.Get("data")
	switch {
	case kind.Is("result") && v.Has("sessionId", "exitCode") && r.session != nil:
		r.endStream(v)
		return true, nil
	case !data.Exists() || kind.Kind() != jsontree.String:
		return false, nil
	case v.Get("ephemeral").True() && !kind.Is("model.call_failure"):
		// A stream shows progress in these, and they are never stored.
		return true, nil
	case kind.Is("session.start") && r.session != nil && r.session.id != "" && !data.Get("sessionId").Is(r.session.id):
		_ = r.Close()
	}
	if r.session == nil {
		r.session = &session{byID: map[string]*agent{}}
		r.session.agent("")
	}
	a := r.session.owner(v)
	a.read(kind.Str(), v)
	return true, a.Err()
}

// endStream reads a headless run's last record, the only one that names its session.
func (r *reader) endStream(v jsontree.Value) {
	s := r.session
	s.id = v.Get("sessionId").Text()
	for _, a := range s.agents {
		a.Run.Lineage.Stream = true
	}
	s.agents[0].At(v, v.Get("timestamp"))
	s.agents[0].End(trace.Detail{CutOff: v.Get("exitCode").Count() != 0})
	_ = r.Close()
}

func (r *reader) Close() error {
	s := r.session
	if s == nil {
		return nil
	}
	r.session = nil
	id := cmp.Or(s.id, r.file.Stem())
	var builders []*source.Builder
	for _, a := range s.agents {
		a.NameAgent(id, a.id)
		a.Run.Session, a.Run.Project = s.id != "", s.project
		if a.HasContent() {
			builders = append(builders, a.Builder)
		}
	}
	r.file.Done(builders...)
	return nil
}

func (s *session) owner(v jsontree.Value) *agent {
	id, startedBy := v.Get("agentId").Str(), v.Get("data", "parentToolCallId").Str()
	if a := s.byID[startedBy]; a != nil && startedBy != "" {
		return a
	}
	a := s.agent(cmp.Or(id, startedBy))
	if startedBy != "" {
		s.byID[startedBy] = a
	}
	return a
}

func (s *session) agent(id string) *agent {
	if a := s.byID[id]; a != nil {
		return a
	}
	a := &agent{Builder: source.NewBuilder(name, ""), id: id, session: s, requested: map[string]bool{}}
	a.Run.Lineage.MayBeCopy = true
	s.byID[id], s.agents = a, append(s.agents, a)
	return a
}

// shutdown returns the usage that no message has reported: all of the input, and any other output.
// After a resume some versions count on and others start again. Only a count that went on covers both the last total and what was written since.
func (s *session) shutdown(data jsontree.Value) *trace.Tokens {
	var total trace.Tokens
	for _, model := range data.Get("modelMetrics").Fields() {
		total.Input += model.Get("usage", "inputTokens").Count()
		total.Output += model.Get("usage", "outputTokens").Count()
	}
	if total.Input == 0 {
		return nil
	}
	before := s.total
	if total.Input < before.Input || total.Output < before.Output+s.written {
		before = trace.Tokens{}
	}
	used := &trace.Tokens{Input: total.Input - before.Input, Output: max(total.Output-before.Output-s.written, 0)}
	s.total, s.written = total, 0
	return used
}
