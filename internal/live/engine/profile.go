package engine

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// profile is what the contract says of a tool, whatever its arguments.
type profile struct {
	tool contract.Tool
	// simple means that no rule looks at the tool's arguments or its successes.
	simple bool
	// looksLikeWrite is a guess from the name, which only decides whether a person is told of the tool's calls.
	looksLikeWrite bool
	plainlyReads   bool
	// inOrder means that it must pass before some call, or some call before it.
	inOrder bool
	// checked means that CheckNames has seen the tool.
	checked atomic.Bool
	// sharesAction tests for the other tools by which its action can be done. It is nil if there are none.
	sharesAction func(tool string) bool
}

// profiles remembers the contract's word on each tool or model, so that a step matches no patterns.
type profiles struct {
	mu    sync.Mutex
	known atomic.Pointer[map[string]*profile]
}

// Enforced is the contract's, remembered. The result must not be changed.
func (g *Guard) Enforced(tool string) *contract.Tool { return &g.profile(tool, false).tool }

// TakesForRead reports whether the contract calls a tool a read or, if it is silent, the name plainly does.
func (g *Guard) TakesForRead(tool string) bool {
	p := g.profile(tool, false)
	return p.tool.Effect == trace.Read || (p.tool.Effect == "" && p.plainlyReads)
}

func (g *Guard) profile(name string, model bool) *profile {
	remembered := &g.tools
	if model {
		remembered = &g.models
	}
	if known := remembered.known.Load(); known != nil {
		if p := (*known)[name]; p != nil {
			return p
		}
	}
	p := &profile{tool: contract.Tool{Effect: trace.Read}}
	if !model {
		p.tool = g.contract.Enforced(name)
		p.sharesAction = g.contract.SharesAction(name)
		p.plainlyReads = contract.PlainlyReads(name)
		p.looksLikeWrite = call.Describe(g.contract, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: name}}).IsKnownWrite()
	}
	p.inOrder = call.InOrder(g.contract, name)
	mayBeCommand := !model && g.contract.NamesCommands()
	p.simple = !p.tool.MayNeedApproval() && !g.contract.Inspects(contract.Subject{Name: name, Model: model}) && !mayBeCommand
	remembered.remember(name, p)
	return p
}

// remember replaces the map, so that readers need no lock.
func (ps *profiles) remember(name string, p *profile) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	// Names can come from callers, so only so many are kept.
	const most = 512
	more := map[string]*profile{name: p}
	if known := ps.known.Load(); known != nil {
		if len(*known) >= most {
			return
		}
		maps.Copy(more, *known)
	}
	ps.known.Store(&more)
}
