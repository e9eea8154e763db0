// Package episode folds a run's events into episodes and situations. It keeps exact books, on which
// live runs rely. Whatever takes a guess comes from its Linker and its Listener.
package episode

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Tracker follows one run. It is not safe for concurrent use.
type Tracker struct {
	// Episodes are in the order of their first failures.
	Episodes []*Episode
	// MovesWithoutFailure holds moves such as repeating an action that succeeded.
	MovesWithoutFailure []*Point
	// Effects lists the writes that took effect, or may have.
	Effects []*Effect

	contract *contract.Contract
	run      *trace.Run
	linker   Linker
	listener Listener

	now         moment
	lastEnd     time.Time
	cost        float64
	calls       int
	failures    int
	lastCall    *call.Call
	standsInFor *Episode
	modelFailed bool

	index
	// unanswered has the episodes that no final answer has followed.
	unanswered []*Episode
	// awaitingDisclosure has the recovered episodes whose next answer has terms to meet.
	awaitingDisclosure []*Episode

	// actions has the latest effect of each write that accumulates, and inDoubt those that were unsettled when made.
	actions  map[slot]*Effect
	inDoubt  map[*call.Call]*Effect
	undoable undoable

	passes map[contract.Pass]standing
	// lastMove is the latest in any episode, and lastSkip the latest call that lacked a pass.
	lastMove *Taken
	lastSkip *call.Call

	// held has the calls that Setback has refused or kept waiting, and has not sent since, each with its episode or nil.
	held map[slot]*Episode
}

// New returns a tracker for a run. It reads only the run's header: events come through Add. listener may be nil.
func New(c *contract.Contract, run *trace.Run, linker Linker, listener Listener) *Tracker {
	return &Tracker{contract: c, run: run, linker: linker, listener: listener, now: moment{index: -1}}
}

// Add folds in the next event. For a call, c is what call.Describe returned for it.
func (t *Tracker) Add(e *trace.Event, c *call.Call) {
	t.now.index++
	t.now.at = e.Time
	// A run that is taken up again has not been trying in the meantime.
	endsWait := e.Type == trace.UserMessage || e.Type == trace.HumanResponse || e.Type == trace.RunStart
	if endsWait && !t.lastEnd.IsZero() && e.Time.After(t.lastEnd) {
		t.now.waited += e.Time.Sub(t.lastEnd)
	}
	switch e.Type {
	case trace.ToolCall, trace.ModelCall:
		t.call(c)
		t.notePasses(c)
	case trace.UserMessage:
		t.now.Turns++
	case trace.HumanResponse:
		t.response(e)
		t.noteRuling(e)
	case trace.Progress, trace.Message, trace.FinalAnswer:
		t.speak(e)
	case trace.RecoveryDecision:
		t.declare(e)
	case trace.Verification:
		t.verification(e)
	case trace.Escalation:
		t.escalation(e)
	case trace.RunEnd:
		t.end(e.Detail)
	case trace.Note:
		t.note(e.Detail)
		t.noteReplay(e.Detail)
	case trace.RunStart:
	}
	t.cost += t.Cost(e)
	if e.End().After(t.lastEnd) {
		t.lastEnd = e.End()
	}
}

// Finish judges the decisions that were declared and then overtaken by the end of the trace.
func (t *Tracker) Finish() {
	for _, e := range t.Episodes {
		t.flushDeclared(e)
	}
}

// Cost returns what an event cost: as recorded, or else by the contract's prices.
func (t *Tracker) Cost(e *trace.Event) float64 {
	var subject contract.Subject
	if e.Type == trace.ModelCall {
		subject = contract.Subject{Name: e.Call.Name, Model: true}
	}
	return t.contract.Cost(subject, e.Tokens, e.Cost)
}

// Waited returns the time spent so far in waiting for a person.
func (t *Tracker) Waited() time.Duration { return t.now.waited }

func (t *Tracker) call(c *call.Call) {
	c.Index = t.now.index
	if c.Kind != call.Model {
		t.now.Calls++
		c.Number, t.lastCall = t.now.Calls, c
	}
	if c.Refused() {
		t.refusal(c)
		return
	}
	t.release(c)
	if c.NotEvidence {
		t.account(c, nil, false)
		t.record(c, nil)
		return
	}
	if c.Kind == call.Model && !c.Failed() && !t.modelFailed {
		return
	}
	t.modelFailed = t.modelFailed || c.Kind == call.Model
	t.standsInFor = nil
	isCheck := t.checkStatus(c)
	own := t.Continues(c)
	if own != nil {
		t.retry(own, c)
	}
	for _, e := range t.watching(c.Agent) {
		if e != own && e.Open() {
			t.observe(e, c)
		}
	}
	t.account(c, own, isCheck)
	t.record(c, own)
	t.count(c)
	switch {
	case c.Failed():
		t.fail(own, c)
	case own != nil:
		t.conclude(own, c)
	}
}

func (t *Tracker) count(c *call.Call) {
	if c.Kind == call.Model || c.Kind == call.Think {
		return
	}
	if !c.Reads() || c.RunsCheck() {
		t.now.Actions++
	}
	switch {
	case c.Changed():
		t.now.Changes++
	case c.Kind == call.Handoff && c.Succeeded():
		t.now.Turns++
	case c.Succeeded():
		t.now.Finds++
	}
}

func (t *Tracker) situationAt(e *Episode, now moment) contract.Situation {
	sit := e.situation
	sit.Spent.RunCost, sit.Spent.RunCalls = t.cost, t.calls
	if from := e.budgetFrom; !now.at.IsZero() && !from.at.IsZero() {
		sit.Spent.Time = max(now.at.Sub(from.at)-(now.waited-from.waited), 0)
	}
	return sit
}

// conclude settles an attempt that did not fail.
func (t *Tracker) conclude(e *Episode, c *call.Call) {
	// A search that is now well formed has worked, though it finds nothing.
	first := e.First().Class
	answersWithNothing := c.Class == failure.EmptyRetrieval && first != failure.EmptyRetrieval && first != failure.NotFound
	switch {
	case c.IssuedWith(e.Latest()):
	case c.Pending:
		e.Fix = c
	case c.Succeeded() || answersWithNothing:
		switch t.linker.Concludes(e, c) {
		case Proof:
			moves := e.point().Moves
			t.recover(e, c, len(moves) == 0 || moves[len(moves)-1].Move.Decision != failure.RetrySameCall)
		case Nearby:
			e.Nearby = c
			t.retire(e)
		default:
			e.Fix = c
		}
	}
}

func (t *Tracker) recover(e *Episode, by *call.Call, changed bool) {
	helped := e.Told >= 0 && (t.now.Turns > e.began.Turns || t.now.approvals > e.began.approvals)
	e.Recovery = &Recovery{Index: t.now.index, By: by, Assisted: helped, Changed: changed}
	e.Last, e.situation.Source = t.now.index, e.situation.Name
	if by != nil && by.Call.Name != e.situation.Name && slices.Contains(e.situation.Tried, by.Call.Name) {
		e.situation.Source = by.Call.Name
	}
	t.retire(e)
	t.noteRecovery(e, by)
	if t.contract.SetsTerms(&e.situation) {
		t.awaitingDisclosure = append(t.awaitingDisclosure, e)
	}
}
