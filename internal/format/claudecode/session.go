package claudecode

import (
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
)

// session is the main agent and its subagents.
type session struct {
	// ids has the id under which it began, and one more for each time that it was resumed under another.
	ids []string
	// folder is the first working folder that a line has named.
	folder string
	agents []*agent
	byID   map[string]*agent
	// chains maps a sidechain line to its subagent, where lines carry no agent id.
	chains map[string]*agent
	seen   map[source.Identity]struct{}
	// background is shared, since the main agent is told when a subagent's command ends.
	background source.Background
}

// Room for this many spares a session the first few times that its table would grow.
const usualLines = 200

func newSession(id string) *session {
	s := &session{ids: []string{id}, byID: map[string]*agent{}, chains: map[string]*agent{}, seen: make(map[source.Identity]struct{}, usualLines)}
	s.agent("")
	return s
}

func (s *session) has(uuid jsontree.Value) bool {
	id, ok := source.UUID(uuid)
	_, seen := s.seen[id]
	return ok && seen
}

// isNew notes a line, and reports false if it came before: a resumed session repeats lines.
func (s *session) isNew(line jsontree.Value) bool {
	id, ok := source.UUID(line.Get("uuid"))
	if !ok {
		return true
	}
	before := len(s.seen)
	s.seen[id] = struct{}{}
	return len(s.seen) > before
}

func (s *session) read(kind, line jsontree.Value) error {
	if s.folder == "" {
		s.folder = line.Get("cwd").Str()
	}
	switch {
	case !s.isNew(line):
		return nil
	case kind.Is("progress"):
		return s.progress(line)
	}
	return s.owner(line).read(kind, line)
}

// progress reads a subagent's line inside its parent's. Without the subagent's own file, it is the only copy.
func (s *session) progress(v jsontree.Value) error {
	if len(s.chains) > 0 {
		// It may be a link in a sidechain.
		s.owner(v)
	}
	data := v.Get("data")
	if !data.Get("type").Is("agent_progress") {
		return nil
	}
	line := data.Get("message")
	if kind := line.Get("type"); kind.IsSet() && s.isNew(line) {
		return s.agent(data.Get("agentId").Str()).read(kind, line)
	}
	return nil
}

func (s *session) owner(v jsontree.Value) *agent {
	if !v.Get("isSidechain").True() {
		return s.agent(v.Get("parent_tool_use_id").Str())
	}
	if id := v.Get("agentId").Str(); id != "" {
		return s.agent(id)
	}
	uuid := v.Get("uuid").Str()
	chain := s.chains[v.Get("parentUuid").Str()]
	if chain == nil {
		chain = s.agent("sidechain-" + uuid[:min(len(uuid), 8)])
	}
	s.chains[uuid] = chain
	return chain
}

func (s *session) agent(id string) *agent {
	if id == "" && len(s.agents) > 0 {
		return s.agents[0]
	}
	if a := s.byID[id]; a != nil {
		return a
	}
	a := &agent{Builder: source.NewSession(name, s.ids[0]), id: id, replies: map[string]int{}, background: &s.background}
	a.Run.Lineage.MayBeCopy = true
	s.byID[id], s.agents = a, append(s.agents, a)
	return a
}

// builders names the runs after the session's latest id, as its file is named.
func (s *session) builders(file string) (builders []*source.Builder) {
	id, project := s.ids[len(s.ids)-1], startingFolder(s.folder, file)
	for _, a := range s.agents {
		a.NameAgent(id, a.id)
		a.Run.Project = project
		if a.HasContent() {
			builders = append(builders, a.Builder)
		}
	}
	return builders
}
