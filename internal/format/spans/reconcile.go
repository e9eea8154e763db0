package spans

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
)

// turn is one model call and the tool calls that it asked for.
type turn struct {
	// model is nil for calls that no recorded model call precedes.
	model *node
	start time.Time
	text  string
	calls []*call
}

// call is a tool call, as the messages and the spans together show it.
type call struct {
	message.Call
	// reply is the result that the model was shown.
	reply *trace.Result
	span  *node
	// reusesID marks a call whose id an earlier one had.
	reusesID bool
}

// conversation reconciles one agent's spans with its messages: a call that was
// rejected before it ran has no span, and shows only in the messages.
type conversation struct {
	turns   []*turn
	byID    map[string]*call
	prompt  string
	history history
}

// JavaScript records start times in whole milliseconds.
const clockSlack = time.Millisecond

func reconcile(nodes []*node) *conversation {
	c := &conversation{byID: map[string]*call{}}
	for _, n := range nodes {
		if n.kind == modelSpan && !n.wrapsModel {
			c.addModel(n)
		}
	}
	c.addFromChains(nodes)
	var loose *turn
	for _, n := range nodes {
		if n.kind != toolSpan {
			continue
		}
		asked := c.before(n)
		if request := c.match(n, asked); request != nil {
			request.span = n
			continue
		}
		owner := loose
		if len(asked) > 0 && asked[len(asked)-1].model != nil {
			owner = asked[len(asked)-1]
		} else if loose == nil || !n.Start.Before(loose.calls[0].span.End) {
			// Without model spans, only overlap shows that calls were issued together.
			loose = &turn{start: n.Start}
			owner, c.turns = loose, slices.Insert(c.turns, len(asked), loose)
		}
		owner.calls = append(owner.calls, &call{span: n})
	}
	return c
}

// before returns the turns that can have asked for a tool span.
func (c *conversation) before(n *node) []*turn {
	end := sort.Search(len(c.turns), func(i int) bool { return c.turns[i].start.After(n.Start) })
	// A quick tool starts in the same clock tick as the model call that reads its result.
	if end > 1 {
		if m := c.turns[end-1].model; m != nil && m.Start.Equal(n.Start) && !n.End.IsZero() && m.End.After(n.End.Add(clockSlack)) {
			end--
		}
	}
	return c.turns[:end]
}

// fromWrappers reads a model span's messages or, if it has none, those of a model span around it.
func fromWrappers(n *node, read func(*node) []message.Message) []message.Message {
	for hops := 0; n != nil && n.kind == modelSpan && hops < maxAncestors; n, hops = n.parent, hops+1 {
		if list := read(n); len(list) > 0 {
			return list
		}
	}
	return nil
}

// sinceUser splits off what follows the person's last turn: all before it belongs to earlier traces.
func sinceUser(list []message.Message) (prompt string, rest []message.Message) {
	for i, m := range slices.Backward(list) {
		if m.Role == message.User && len(m.Results) == 0 {
			return m.Text, list[i+1:]
		}
	}
	return "", list
}

func (c *conversation) addModel(n *node) {
	prompt, recent := sinceUser(fromWrappers(n, func(n *node) []message.Message { return n.inputs(c.history.decode) }))
	if len(c.turns) == 0 {
		c.prompt = prompt
	} else {
		c.learn(recent, c.turns[len(c.turns)-1])
		c.answerInOrder(recent)
	}
	t := &turn{model: n, start: n.Start, text: n.Get("ai.response.text")}
	c.turns = append(c.turns, t)
	if n.failed() {
		return
	}
	replies := fromWrappers(n, (*node).outputs)
	if len(replies) == 0 {
		// any-agent records an answer bare, not as a message.
		t.text = cmp.Or(t.text, n.Get("gen_ai.output"))
	}
	for _, m := range replies {
		if m.Role == message.Assistant {
			t.text = cmp.Or(m.Text, t.text)
			for _, request := range m.Calls {
				c.add(t, request)
			}
		}
	}
	// A provider's own tools return within the reply.
	c.learn(replies, nil)
}

func (c *conversation) add(t *turn, request message.Call) {
	t.calls = append(t.calls, &call{Call: request, reusesID: c.byID[request.ID] != nil})
	if request.ID != "" {
		c.byID[request.ID] = t.calls[len(t.calls)-1]
	}
}

// learn takes results from a list of messages, and gives t the last reply's calls if it has none.
func (c *conversation) learn(list []message.Message, t *turn) {
	for _, m := range slices.Backward(list) {
		if len(m.Calls) == 0 {
			continue
		}
		if t != nil && len(t.calls) == 0 && !t.model.failed() && c.isNew(m.Calls[0], t) {
			for _, request := range m.Calls {
				c.add(t, request)
			}
		}
		break
	}
	// Some providers number the calls afresh in each reply, so only an id's last result is its latest call's.
	latest := map[*call]*trace.Result{}
	for _, m := range list {
		for i, r := range m.Results {
			if request := c.byID[r.ID]; request != nil {
				latest[request] = &m.Results[i].Result
			}
		}
	}
	for request, result := range latest {
		if request.reply == nil || (result.Status == trace.Error && !request.reusesID) {
			request.reply = result
		}
	}
}

// isNew reports whether a call in a prompt is one that no turn has yet. Some libraries
// give it another id there, so a turn that ended in words does not take a copy of an earlier call.
func (c *conversation) isNew(request message.Call, t *turn) bool {
	if request.ID == "" || c.byID[request.ID] != nil {
		return false
	}
	same := func(earlier *call) bool {
		return earlier.Name == request.Name && earlier.Arguments == request.Arguments
	}
	const recent = 32
	return t.text == "" || !slices.ContainsFunc(c.turns[max(len(c.turns)-recent, 0):], func(other *turn) bool { return slices.ContainsFunc(other.calls, same) })
}

// answerInOrder pairs the results that end a prompt with the previous turn's calls, where ids were not recorded.
func (c *conversation) answerInOrder(list []message.Message) {
	var results []message.Result
	for i := len(list) - 1; i >= 0 && len(list[i].Results) > 0; i-- {
		results = append(slices.Clone(list[i].Results), results...)
	}
	if calls := c.turns[len(c.turns)-1].calls; len(calls) == len(results) {
		for i, request := range calls {
			if request.reply == nil && (request.ID == "" || results[i].ID == "") {
				request.reply = &results[i].Result
			}
		}
	}
}

// addFromChains reads the messages that chains and graphs pass on, where the model spans left calls out.
func (c *conversation) addFromChains(nodes []*node) {
	if !c.hasGaps() {
		return
	}
	chains := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n.kind != agentSpan })
	slices.SortStableFunc(chains, func(a, b *node) int { return a.End.Compare(b.End) })
	for _, n := range chains {
		var latest *turn
		if i := sort.Search(len(c.turns), func(i int) bool { return c.turns[i].model.End.After(n.End.Add(clockSlack)) }); i > 0 {
			latest = c.turns[i-1]
		}
		_, recent := sinceUser(n.outputs())
		c.learn(recent, latest)
	}
}

// hasGaps reports whether a call lacks its result, or the agent went on after a reply that shows no calls.
func (c *conversation) hasGaps() bool {
	for i, t := range c.turns {
		lacksCalls := len(t.calls) == 0 && i < len(c.turns)-1 && !t.model.failed()
		if lacksCalls || slices.ContainsFunc(t.calls, func(request *call) bool { return request.reply == nil }) {
			return true
		}
	}
	return false
}

// match finds the request that a tool span served: by id, or else the likest of the latest turn's.
func (c *conversation) match(n *node, asked []*turn) *call {
	if request := c.byID[n.toolResult().ID]; request != nil && request.span == nil && !request.reusesID {
		return request
	}
	name, arguments := n.toolName(), n.toolArguments()
	var likeliest *call
	// Start times tie, so the turn before the latest is looked at too.
	for _, t := range slices.Backward(asked[max(len(asked)-2, 0):]) {
		for _, request := range t.calls {
			if request.span != nil || (request.Name != name && !isPlaceholder(name)) {
				continue
			}
			if arguments != "" && strings.Contains(request.Arguments, arguments) && !t.model.End.After(n.End.Add(clockSlack)) {
				return request
			}
			likeliest = cmp.Or(likeliest, request)
		}
	}
	return likeliest
}
