package spans

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/spool"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

// node is a span in its place in the trace.
type node struct {
	Span
	kind   kind
	parent *node
	// scope is the tool span within which this one ran: the call to a subagent.
	scope *node
	// inner is a span within this one that records the same tool call.
	inner *node
	usage *trace.Tokens
	// These keep what toolResult and toolArguments worked out.
	result    *message.Result
	arguments string

	wrapsModel, wrapsUsage, wrapsFailure bool
}

// Run maps the encoded spans of one run, which may be in any order, repeated and of
// several traces. It returns nothing for a trace in which no agent took part.
func Run(id string, records spool.Records) source.Output {
	var b *source.Builder
	paused := false
	for _, nodes := range traces(records) {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.kind != otherSpan }) {
			continue
		}
		if b == nil {
			// These outlive the run, and must not keep its spans in memory.
			b = source.NewBuilder(strings.Clone(nodes[0].format), id)
			b.Run.Source = strings.Clone(nodes[0].file)
		}
		from := len(b.Run.Events)
		addTrace(b, nodes)
		if paused {
			markResumption(b.Run, from)
		}
		paused = slices.ContainsFunc(nodes, (*node).waits)
	}
	if b == nil {
		return source.Output{}
	}
	if paused {
		b.End(trace.Detail{Status: failure.StatusWaiting})
	}
	run, err := b.Finish()
	if err != nil {
		return source.Output{Err: err}
	}
	return source.Output{Runs: []*trace.Run{run}}
}

// traces returns each trace's spans in order of start, and the traces likewise.
func traces(records spool.Records) [][]*node {
	type key struct{ trace, span string }
	count := 0
	for range records.All() {
		count++
	}
	byID, all := make(map[key]*node, count), make([]*node, 0, count)
	for _, data := range records.All() {
		s := decode(data)
		if earlier := byID[key{s.Trace, s.ID}]; earlier != nil && s.ID != "" {
			earlier.merge(&s)
			continue
		}
		all = append(all, &node{Span: s})
		byID[key{s.Trace, s.ID}] = all[len(all)-1]
	}
	slices.SortStableFunc(all, func(a, b *node) int { return cmp.Or(a.Start.Compare(b.Start), a.End.Compare(b.End)) })
	var grouped [][]*node
	position := map[string]int{}
	for _, n := range all {
		if n.Parent != "" {
			n.parent = byID[key{n.Trace, n.Parent}]
		}
		if _, seen := position[n.Trace]; !seen {
			position[n.Trace], grouped = len(grouped), append(grouped, nil)
		}
		grouped[position[n.Trace]] = append(grouped[position[n.Trace]], n)
	}
	for _, n := range all {
		n.kind, n.usage = n.findKind(), n.findUsage()
	}
	for _, n := range all {
		n.foldIntoCaller()
	}
	for _, n := range all {
		n.informAncestors()
	}
	return grouped
}

// merge takes in a repeat of the span, or the second half of one written in two parts.
func (s *Span) merge(later *Span) {
	s.Parent, s.Name = cmp.Or(s.Parent, later.Parent), cmp.Or(s.Name, later.Name)
	s.Start, s.End = cmp.Or(s.Start, later.Start), cmp.Or(later.End, s.End)
	s.Failed, s.Message = s.Failed || later.Failed, cmp.Or(later.Message, s.Message)
	s.attributes = append(s.attributes, later.attributes...)
}

// Parent links can form a cycle, so no walk goes further than this.
const maxAncestors = 256

// foldIntoCaller counts a call once, though the framework, the MCP client and the
// MCP server each give it a span, with those of the transport in between.
func (n *node) foldIntoCaller() {
	if n.kind != toolSpan {
		return
	}
	p := n.parent
	for hops := 0; p != nil && p.kind == otherSpan && hops < maxAncestors; hops++ {
		p = p.parent
	}
	if p != nil && p != n && p.kind == toolSpan && p.toolName() == n.toolName() {
		n.kind, p.inner = otherSpan, n
	}
}

func (n *node) informAncestors() {
	for a, hops := n.parent, 0; a != nil && hops < maxAncestors; a, hops = a.parent, hops+1 {
		if a.kind == toolSpan && n.scope == nil {
			n.scope = a
		}
		inSubagent := n.scope != nil
		if n.kind == modelSpan && !inSubagent {
			a.wrapsModel = true
		}
		if n.usage != nil && (!inSubagent || a.kind != modelSpan) {
			a.wrapsUsage = true
		}
		if !a.wrapsFailure && n.kind != otherSpan {
			a.wrapsFailure = n.failed()
		}
	}
}

type kind uint8

const (
	otherSpan kind = iota
	// agentSpan is an agent, a chain or a workflow.
	agentSpan
	modelSpan
	toolSpan
)

func (n *node) findKind() kind {
	operation := strings.ToLower(n.Get("gen_ai.operation.name"))
	declared := strings.ToLower(n.Get("openinference.span.kind", "traceloop.span.kind", "langsmith.span.kind"))
	vercel := n.Get("ai.operationId")
	if vercel == "" && strings.HasPrefix(n.Name, "ai.") {
		vercel = n.Name
	}
	switch {
	case strings.HasSuffix(n.Name, "(merged)") || strings.HasSuffix(n.Name, "(merged tools)"):
		return otherSpan
	case declared == "tool" || declared == "retriever" || operation == "execute_tool" || operation == "retrieval",
		vercel == "ai.toolCall", n.Get("mcp.method.name") == "tools/call":
		return toolSpan
	case declared == "llm", strings.HasSuffix(vercel, ".doGenerate"), strings.HasSuffix(vercel, ".doStream"),
		declared == "" && slices.Contains([]string{"chat", "generate_content", "text_completion", "call_llm"}, operation),
		n.Get("llm.request.type") == "chat", n.Get("llm.request.type") == "completion", n.Name == "call_llm":
		return modelSpan
	case declared != "" || operation != "" || vercel != "":
		return agentSpan
	case n.Get("gen_ai.tool.name") != "":
		return toolSpan
	case n.Get("gen_ai.request.model") != "":
		return modelSpan
	}
	return otherSpan
}
