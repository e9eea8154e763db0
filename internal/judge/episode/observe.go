package episode

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// observe considers a call that is not an attempt at the episode's own operation.
func (t *Tracker) observe(e *Episode, c *call.Call) {
	lifts := e.required && t.Lifts(e, c)
	if (c.IssuedWith(e.Latest()) && !lifts) || c.Kind == call.Think {
		return
	}
	if e.isPreviewedBy(c) {
		if t.linker.Relates(e, c) == Refresh {
			e.lastRefresh = c.Index
		}
		return
	}
	if lifts || e.startsOverWith(c) {
		if c.Succeeded() {
			t.recover(e, c, true)
		}
		return
	}
	bearing := Route
	if !t.standsIn(e, c) {
		bearing = t.linker.Relates(e, c)
	}
	switch {
	case c.Kind == call.Handoff:
		t.handOff(e, c, bearing)
	case bearing == Proof:
		// What lets a held write through has changed something, though its name may be that of a read.
		if c.Kind == call.General && c.Reads() && !e.Latest().Reads() {
			t.now.Changes++
		}
		t.recover(e, c, true)
	case bearing == Route && e.directsTo(c):
	case bearing == Route:
		t.route(e, c)
	case bearing == Refresh:
		e.lastRefresh = c.Index
	case c.Reads(), c.Call.Result != nil && c.Call.Result.FoundInLedger:
	default:
		t.write(e, c, bearing)
	}
}

// startsOverWith reports whether a new budget begins again from the primary, which is no fallback for its own stand-ins.
func (e *Episode) startsOverWith(c *call.Call) bool {
	return e.situation.Renewed && !c.InOtherStep(e.Latest()) &&
		slices.ContainsFunc(e.siblings, func(sibling *Episode) bool { return sibling.situation.Name == c.Call.Name })
}

// MayStandIn reports whether nothing rules out that c is another tool's try at the episode's step.
func (e *Episode) MayStandIn(c *call.Call) bool {
	failed := e.Latest()
	sameSort := (failed.Kind == call.Model) == (c.Kind == call.Model)
	return sameSort && failed.Name() != c.Name() && c.Expected == "" && !c.InOtherStep(failed)
}

// standsIn reports whether the trace or the contract makes c a fallback for the episode's step.
func (t *Tracker) standsIn(e *Episode, c *call.Call) bool {
	failed := e.Latest()
	switch {
	case !e.MayStandIn(c):
		return false
	case e.Declared().Parent() == failure.Fallback && e.DeclaredTool() == c.Call.Name:
		return true
	case c.Kind == call.Model:
		return !c.Pending
	case c.Call.Step != "" && c.Call.Step == failed.Call.Step:
		return true
	}
	// A read may be put in other words than the contract would have used.
	if mapped, agrees := t.contract.MapsTo(failed.Subject, c.Call.Name, failed.Variables, c.Arguments()); mapped && (agrees || !failed.Reads()) {
		return agrees
	}
	return t.contract.IsFallback(failed.Subject, c.Call.Name) && !c.HasOtherTarget(failed)
}

func (t *Tracker) handOff(e *Episode, c *call.Call, bearing Bearing) {
	isNews := e.Told < 0 || e.declared != nil
	isAboutThis := bearing == Handover || e.Since().Changes == 0
	if !c.Failed() && isNews && isAboutThis {
		t.take(e, contract.Move{Decision: failure.EscalateToHuman}, c)
		e.tell()
	}
}

func (t *Tracker) route(e *Episode, c *call.Call) {
	t.fallBack(e, c)
	e.Fix = c
	if c.Succeeded() && t.linker.Concludes(e, c) == Proof {
		t.recover(e, c, true)
	} else if c.Failed() {
		e.Fix = nil
	}
}

// fallBack records the use of another tool for the same purpose.
func (t *Tracker) fallBack(e *Episode, c *call.Call) {
	if t.standsInFor == nil && c.Fingerprinted() {
		t.standsInFor = e
	}
	e.Last = c.Index
	if e.HasTried(c.Call.Name) && e.routed {
		return
	}
	m := contract.Move{Decision: failure.Fallback, Tool: c.Call.Name, Writes: !c.Reads(), Held: c.Held}
	// Naming a tool that exists mends the request; it is no second-best source.
	if e.situation.Class == failure.UnknownTool && c.Kind != call.Model {
		m.Decision = failure.RetryWithModifiedInput
		e.Retries++
	}
	t.take(e, m, c).Earlier = e.Latest()
	if !e.HasTried(c.Call.Name) {
		e.situation.Tried = append(slices.Clip(e.situation.Tried), c.Call.Name)
	}
	e.routed = true
	t.spend(e, c)
}

// write considers a write that may be a fix, or may be the run carrying on regardless.
func (t *Tracker) write(e *Episode, c *call.Call, bearing Bearing) {
	if bearing == Fix {
		e.Fix, e.Edited = c, e.Edited || c.Kind == call.EditFile
	}
	if !e.proceeded && c.IsKnownWrite() && e.isPassedOverBy(c) {
		e.proceeded = true
		t.take(e, contract.Move{Decision: failure.ProceedAsSuccess, Writes: true}, c)
	}
}

// isPassedOverBy reports whether a write goes on as if the episode's step had worked.
func (e *Episode) isPassedOverBy(c *call.Call) bool {
	// A step's own parts are its retry.
	if step := e.Latest().Call.Step; step != "" && strings.HasPrefix(c.Call.Step, step+"/") {
		return false
	}
	if e.required {
		return !e.wavedThrough()
	}
	// The engine tells someone before it leaves a step, so until then another step's write is only concurrent.
	concurrent := c.InOtherStep(e.Latest()) && c.Fingerprinted()
	declared := e.Declared().Parent()
	declaredOtherwise := e.declared != nil && declared != failure.ProceedAsSuccess && declared != failure.FailClosed
	return !concurrent && !declaredOtherwise && e.Fix != c && e.Told < 0
}
