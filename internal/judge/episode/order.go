package episode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Which required steps have passed, and for what. No result's output is read, since a ledger keeps none.

// standing is the call that gave a pass, and the failure that took it back, or nil.
type standing struct{ passed, failed *call.Call }

// part is a call, or one command of its line.
type part struct {
	contract.Subject
	// worked and failed are both false where the result shows neither.
	worked, failed bool
	// gates means that its failure is the call's, and stops the rest of the line.
	gates bool
}

func partsOf(c *call.Call) []part {
	if c.Command == nil || len(c.Command.Segments) == 0 {
		return []part{{Subject: c.Subject, worked: c.Succeeded(), failed: c.Class != "", gates: true}}
	}
	parts := make([]part, len(c.Command.Segments))
	for i := range parts {
		p, g := &parts[i], &c.Command.Segments[i]
		p.Subject, p.gates = c.Subject, !g.Masked
		p.Command = strings.Join(g.Words, " ")
		p.worked = (c.Succeeded() || i < len(c.Command.Ran())) && (!g.Masked || c.Command.Shows(g))
		p.failed = c.Class != "" && g == c.Command.Main
	}
	return parts
}

// AdmitOrder returns the refusal of a call for which a required step has yet to pass, or nil.
func (t *Tracker) AdmitOrder(c *call.Call) *contract.Refusal {
	for _, d := range t.unmet(c, func(p contract.Pass) bool { return t.passes[p].passed != nil && t.passes[p].failed == nil }) {
		if refusal := t.contract.AdmitSkip(c.Subject, d); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (t *Tracker) unmet(c *call.Call, holds func(contract.Pass) bool) (unmet []*contract.Demand) {
	if c.Kind == call.Model || !t.contract.HasOrder() {
		return nil
	}
	var inLine []contract.Pass
	for _, p := range partsOf(c) {
		for _, d := range t.contract.Demands(p.Subject, c.Arguments()) {
			if !holds(d.Pass) && !slices.Contains(inLine, d.Pass) {
				unmet = append(unmet, &d)
			}
		}
		if p.gates {
			inLine = append(inLine, t.contract.Passes(p.Subject, c.Arguments())...)
		}
	}
	return unmet
}

// judgeOrder records a call that was made without a pass. own is the episode that it continues, or nil.
func (t *Tracker) judgeOrder(c *call.Call, own *Episode) {
	unmet := t.unmet(c, func(p contract.Pass) bool {
		if c.Call.Arguments == "" {
			p = p.ForAnyRecord()
		}
		// The agent could not know what came of a call that went out with this one.
		s := t.passes[p]
		return s.passed != nil && !c.IssuedWith(s.passed) && (s.failed == nil || c.IssuedWith(s.failed))
	})
	unmet = slices.DeleteFunc(unmet, func(d *contract.Demand) bool { return t.contract.AdmitSkip(c.Subject, d) == nil })
	if len(unmet) == 0 {
		return
	}
	switch taken := t.lastMove; {
	// Its retries are the same mistake.
	case own != nil && own.Latest() == t.lastSkip:
	case taken != nil && taken.Call == c && taken.Move.Decision == failure.ProceedAsSuccess && t.contract.Requires(taken.Situation.Subject):
		taken.Move.Skips = unmet[0]
	default:
		t.addStart(c, contract.Move{Skips: unmet[0]})
	}
	t.lastSkip = c
}

// notePasses records what a call's result shows of the required steps in it.
func (t *Tracker) notePasses(c *call.Call) {
	if !t.contract.HasOrder() || c.Held || c.NotEvidence {
		return
	}
	for _, p := range partsOf(c) {
		if p.worked || p.failed {
			t.setPasses(p.Subject, c.Arguments(), c, p.worked)
		}
	}
}

// setPasses records that c shows a step to have passed, or failed.
func (t *Tracker) setPasses(step contract.Subject, arguments jsontree.Value, c *call.Call, passed bool) {
	for _, p := range t.contract.Passes(step, arguments) {
		s := t.passes[p]
		switch {
		case !passed:
			s.failed = cmp.Or(s.failed, c)
		case s.passed == nil || s.failed != nil:
			s = standing{passed: c}
		}
		if t.passes == nil {
			t.passes = map[contract.Pass]standing{}
		}
		t.passes[p] = s
	}
}

// noteRuling takes a person's word on a required step that failed.
func (t *Tracker) noteRuling(response *trace.Event) {
	if !t.contract.HasOrder() {
		return
	}
	for _, e := range t.concerned(response) {
		if failed := e.Latest(); e.required && e.Settled {
			t.setPasses(failed.Subject, failed.Arguments(), failed, response.Detail.Response != trace.Deny)
		}
	}
}

// noteRecovery passes a required step that a check shows to be done, or that a fallback did for the same record. by may be nil.
func (t *Tracker) noteRecovery(e *Episode, by *call.Call) {
	if !e.required || !t.contract.HasOrder() {
		return
	}
	failed := e.Latest()
	passes := by == nil || e.situation.Effect == failure.EffectOccurred
	if !passes && by.Call.Name != failed.Call.Name {
		_, agrees := t.contract.MapsTo(failed.Subject, by.Call.Name, failed.Variables, by.Arguments())
		passes = agrees || t.contract.SameRecord(failed.Subject, failed.Arguments(), by.Arguments())
	}
	if passes {
		t.setPasses(failed.Subject, failed.Arguments(), cmp.Or(by, failed), true)
	}
}

// Lifts reports whether c is another of the required steps of which any one will do, so that its success ends the episode.
func (t *Tracker) Lifts(e *Episode, c *call.Call) bool {
	failed := e.Latest()
	isAlternative := func(p part) bool { return p.gates && t.contract.IsAlternative(failed.Subject, p.Subject) }
	if !e.required || !slices.ContainsFunc(partsOf(c), isAlternative) {
		return false
	}
	plainlyOther := c.TargetArgument() == failed.TargetArgument() && c.HasOtherTarget(failed)
	return !plainlyOther && t.contract.SameRecord(failed.Subject, failed.Arguments(), c.Arguments())
}

// Replayed returns the detail of a note that c was answered from the ledger. If c is a required step, the note passes it.
func (t *Tracker) Replayed(c *call.Call) trace.Detail {
	if len(t.contract.Passes(c.Subject, c.Arguments())) == 0 {
		return trace.Detail{}
	}
	step := `{"name":` + jsontree.Quote(c.Call.Name) + `,"arguments":` + cmp.Or(c.Arguments().JSON(), "{}") + `}`
	return trace.Detail{Passed: new(true), Step: c.Call.Step, NextStep: step}
}

func (t *Tracker) noteReplay(d *trace.Detail) {
	if d.Passed == nil || !*d.Passed || !t.contract.HasOrder() {
		return
	}
	step := jsontree.Parse(d.NextStep)
	sent := &trace.Call{Name: step.Get("name").Str(), Arguments: step.Get("arguments").JSON(), Step: d.Step, Result: &trace.Result{Status: trace.Success}}
	c := call.Describe(t.contract, &trace.Event{Type: trace.ToolCall, Call: sent})
	for _, p := range partsOf(c) {
		t.setPasses(p.Subject, c.Arguments(), c, true)
	}
}
