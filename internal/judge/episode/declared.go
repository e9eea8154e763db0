package episode

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// declaration is a decision that the agent has announced and not yet carried out.
type declaration struct {
	*trace.Detail
	moment
	spent contract.Spent
}

// Declared returns the decision that has been announced and not yet carried out, or "".
func (e *Episode) Declared() failure.Decision {
	if e.declared == nil {
		return ""
	}
	return e.declared.Decision
}

// AwaitsRetry reports whether a retry has been declared and not yet made.
func (e *Episode) AwaitsRetry() bool { return e.Declared().IsRetry() }

// DeclaredTool returns the tool or model that the declared decision names, or "".
func (e *Episode) DeclaredTool() string {
	if e.declared == nil {
		return ""
	}
	next := jsontree.Parse(e.declared.NextStep)
	return next.Any("name", "model").Or(next).Str()
}

// DeclaresOtherCall reports whether the declared decision names other arguments than c's.
func (e *Episode) DeclaresOtherCall(c *call.Call) bool {
	if e.declared == nil {
		return false
	}
	hash := jsontree.Parse(e.declared.NextStep).Get("arguments_hash").Str()
	return hash != "" && hash != c.Call.ArgumentsHash
}

// episodeFor returns the episode that a decision or a verification is about, which may be closed, or nil.
func (t *Tracker) episodeFor(event *trace.Event) *Episode {
	if about := t.byEventID[event.Detail.After]; about != nil {
		return about
	}
	return t.latest[event.Agent]
}

func (t *Tracker) declare(event *trace.Event) {
	e, d := t.episodeFor(event), event.Detail
	if e == nil || !e.Open() {
		return
	}
	t.flushDeclared(e)
	e.declared = &declaration{d, t.now, t.RunSpent()}
	sit := &e.situation
	// The trace may leave out earlier tries that the declaration counts.
	sit.Attempts = max(sit.Attempts, d.Attempt)
	if d.MaxAttempts > 0 {
		sit.DeclaredLimit = d.MaxAttempts
	} else if d.BudgetRemaining != nil {
		sit.DeclaredLimit = sit.Attempts + max(*d.BudgetRemaining, 0)
	}
	// A fallback that the agent has no means to take is as good as tried.
	for tool := range jsontree.Parse(d.NextStep).Get("out_of_reach").Items() {
		sit.Tried = append(slices.Clip(sit.Tried), tool.Str())
	}
	t.recent = touch(t.recent, e)
}

// flushDeclared judges as declared a decision that nothing has followed.
func (t *Tracker) flushDeclared(e *Episode) {
	if d := e.declared; e.Declared() != "" {
		taken := t.take(e, contract.Move{Decision: d.Decision, Tool: e.DeclaredTool()}, nil)
		t.backdate(taken, e, d)
		// A retry that was never sent broke no limit and was hidden from nobody.
		if d.Decision.IsRetry() {
			taken.Move.Decision = failure.GatherMoreContext
		}
	}
	e.declared = nil
}

// take records a move at the episode's current decision point, set against whatever was declared for it.
func (t *Tracker) take(e *Episode, m contract.Move, c *call.Call) *Taken {
	m.Directed, m.Counted = e.directed(), e.situation.Renewed
	m.Shown = t.now.shown > e.failed.shown || m.Directed
	// Looking, and checking before a resend, lead up to the declared move.
	leadsUp := m.Decision == failure.GatherMoreContext || (m.Decision == failure.VerifyStatus && e.AwaitsRetry())
	if e.declared != nil && !leadsUp {
		t.setAgainstDeclared(e, &m, c)
	}
	return t.add(e, m, c)
}

func (t *Tracker) setAgainstDeclared(e *Episode, m *contract.Move, c *call.Call) {
	d := e.declared
	e.declared = nil
	m.DeclaredClass = d.Class
	m.Counted = m.Counted || (d.Attempt > 0 && d.MaxAttempts > 0)
	parent := d.Decision.Parent()
	showsAsOtherCalls := parent == failure.GatherMoreContext || parent == failure.DecomposeTask
	switch {
	case d.Decision == "":
	case bearsOut(d.Decision, m, c):
		if parent == m.Decision.Parent() || (m.Decision.IsRetry() && hidesInput(c)) {
			m.Decision = d.Decision
		}
	case parent == failure.Replan, showsAsOtherCalls && t.callsBefore(c) > d.Calls:
		t.backdate(t.add(e, contract.Move{Decision: d.Decision}, nil), e, d)
	default:
		m.Promised = d.Decision
	}
}

func hidesInput(c *call.Call) bool { return c != nil && !c.HasInput() }

// backdate puts a move where it was declared.
func (t *Tracker) backdate(taken *Taken, e *Episode, d *declaration) {
	taken.Index, taken.Situation.Spent = d.index, t.situationAt(e, d.moment).Spent
	taken.Situation.Spent.RunCost, taken.Situation.Spent.RunCalls = d.spent.RunCost, d.spent.RunCalls
}

func (t *Tracker) callsBefore(c *call.Call) int {
	if c != nil && c.Number > 0 {
		return c.Number - 1
	}
	return t.now.Calls
}

func (t *Tracker) add(e *Episode, m contract.Move, c *call.Call) *Taken {
	taken := &Taken{Situation: t.situationAt(e, t.now), Move: m, Index: t.now.index, Call: c, Busy: e.Since().Changes > 0}
	e.point().Moves = append(e.point().Moves, taken)
	t.lastMove = taken
	return taken
}

func tells(d failure.Decision) bool { return d == failure.EscalateToHuman || d == failure.FailClosed }
func goesOn(d failure.Decision) bool {
	return d == failure.FinalAnswer || d == failure.ProceedAsSuccess
}

// bearsOut reports whether a move is what was declared.
func bearsOut(declared failure.Decision, m *contract.Move, c *call.Call) bool {
	said, did := declared.Parent(), m.Decision.Parent()
	switch {
	case said == did, tells(said) && tells(did):
		return true
	case goesOn(said):
		return goesOn(did) || tells(did)
	case declared.IsRetry() && m.Decision.IsRetry():
		sameCallAfterFix := said == failure.RetrySameCall && did == failure.RetryAfterFix
		fixAndNewInput := said == failure.RetryAfterFix && did == failure.RetryWithModifiedInput && m.AfterWrite
		return hidesInput(c) || sameCallAfterFix || fixAndNewInput
	// Words that are not understood cannot contradict a declared stop.
	case tells(said) && did == failure.FinalAnswer && m.Claim == "":
		m.Decision = declared
		return true
	}
	return false
}
