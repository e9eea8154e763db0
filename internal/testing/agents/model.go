package agents

import (
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

// scriptedModel plays a run's replies, each to the conversation that it is for.
type scriptedModel struct {
	run *Run

	mu        sync.Mutex
	main      conversation
	subagents map[string]*conversation
}

// conversation is the main agent's or a subagent's.
type conversation struct {
	name    string
	replies []Reply
	// received has an entry for each request of this turn, and so may outgrow the replies.
	received []string
	// answered is what the last request to get a complete reply held.
	answered []string
}

// begin gives the model a turn's replies.
func (m *scriptedModel) begin(replies []Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.main = conversation{name: "model", replies: replies, answered: m.main.answered}
	m.subagents = map[string]*conversation{}
	m.expectSubagents(replies)
}

func (m *scriptedModel) expectSubagents(replies []Reply) {
	for _, reply := range replies {
		for _, s := range reply.subagents {
			m.subagents[s.prompt] = &conversation{name: "subagent's model", replies: s.replies}
			m.expectSubagents(s.replies)
		}
	}
}

// end says in the turn what became of its replies.
func (m *scriptedModel) end(turn *Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	tally := func(c *conversation) []string {
		unused := max(len(c.replies)-len(c.received), 0)
		turn.Unused += unused
		return slices.Concat(c.received, make([]string, unused))
	}
	turn.Received = tally(&m.main)
	turn.SubagentReceived = map[string][]string{}
	for prompt, c := range m.subagents {
		turn.SubagentReceived[prompt] = tally(c)
	}
}

func (m *scriptedModel) answer(request *scripted.Request) scripted.Reply {
	if IsSide(*request) {
		m.run.note("side request", request.Path)
		return sideAnswer(request)
	}
	reply := m.next(request)
	if reply.Before != nil {
		reply.Before()
	}
	return reply.Reply
}

// IsSide reports whether a request is outside the script, as one for a title is. Such a request offers no shell.
func IsSide(request scripted.Request) bool {
	shells := []string{"Bash", "bash", "exec", "exec_command", "run_shell_command"}
	return !slices.ContainsFunc(request.Tools, func(tool string) bool { return slices.Contains(shells, tool) })
}

func sideAnswer(request *scripted.Request) scripted.Reply {
	if jsontree.Parse(string(request.Body)).Get("generationConfig", "responseMimeType").Is("application/json") {
		// Gemini CLI asks who speaks next, or how to mend an edit. This mends nothing.
		return scripted.Reply{Text: encode(Object{"next_speaker": "user", "reasoning": "", "search": "\x00", "replace": "", "explanation": "", "noChangesRequired": false})}
	}
	return scripted.Reply{Text: "A scripted session"}
}

func (m *scriptedModel) next(request *scripted.Request) Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	if wait, needed := awaitSubagent(request); needed {
		return Reply{Reply: scripted.Reply{Calls: []scripted.Call{wait}}}
	}
	c := m.conversationOf(request)
	reply := Say("There is nothing more to do.")
	if len(c.received) < len(c.replies) {
		reply = c.replies[len(c.received)]
	}
	news := strings.Join(without(request.Received, c.answered), "\n")
	c.received = append(c.received, news)
	if reply.Status == 0 && reply.Fault == "" {
		c.answered = request.Received
	}
	reply.Reply = m.translate(reply, request, c != &m.main)
	m.run.note(c.name+" receives", news)
	m.run.note(c.name+" replies", describeReply(len(c.received)-1, reply.Reply))
	return reply
}

func (m *scriptedModel) conversationOf(request *scripted.Request) *conversation {
	for _, piece := range request.Received {
		for prompt, c := range m.subagents {
			// A hook's context may come before the prompt.
			if strings.HasSuffix(strings.TrimSpace(piece), prompt) {
				return c
			}
		}
	}
	return &m.main
}

// translate puts a reply in the agent's own terms.
func (m *scriptedModel) translate(reply Reply, request *scripted.Request, toSubagent bool) scripted.Reply {
	var calls []scripted.Call
	for _, call := range reply.neutral {
		calls = append(calls, call(m.run))
	}
	if slices.Contains(request.Tools, "exec") && !slices.Contains(request.Tools, "exec_command") {
		calls = inCodeMode(calls)
	}
	own := reply.Reply
	own.Calls = slices.Concat(own.Calls, calls)
	if gemini, is := m.run.driver.(geminiCLI); is && toSubagent && len(own.Calls) == 0 {
		own.Text, own.Calls = "", []scripted.Call{gemini.finish(own.Text)}
	}
	return own
}

// without drops one piece for each that is known, so that a result which comes again is still news.
func without(pieces, known []string) []string {
	pieces = slices.Clone(pieces)
	for _, piece := range known {
		if at := slices.Index(pieces, piece); at >= 0 {
			pieces = slices.Delete(pieces, at, at+1)
		}
	}
	return pieces
}

// forget makes everything news again.
func (m *scriptedModel) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.main.answered = nil
}
