package engine

import (
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/store"
)

// What a run has done to the world, in brief.

func (r *Run) hasEffect(id string) bool {
	_, known := r.effectAt[id]
	return known
}

func (r *Run) noteEffect(e *store.Effect) {
	const enough = 120
	brief := *e
	brief.Result, brief.Note = "", ""
	brief.Undo = nil
	brief.Arguments = redact.Excerpt(redact.Arguments(e.Arguments), enough)
	if at, known := r.effectAt[e.ID]; known {
		r.effects[at] = brief
		return
	}
	put(&r.effectAt, e.ID, len(r.effects))
	r.effects = append(r.effects, brief)
}

// updateEffect is noteEffect for one that may be another run's.
func (r *Run) updateEffect(e *store.Effect) {
	if r.hasEffect(e.ID) {
		r.noteEffect(e)
	}
}

// effectSummaries lists the writes that took effect, or may have.
func (r *Run) effectSummaries() (list []store.EffectSummary) {
	for i := range r.effects {
		e := &r.effects[i]
		if !e.MayStand() || r.guard.Enforced(e.Via).Effect == trace.Read {
			continue
		}
		state := e.State
		if state == store.Pending {
			state = failure.EffectUnknown
		}
		list = append(list, store.EffectSummary{Step: e.Step, Tool: e.Via, Arguments: e.Arguments, Effect: state, Cleanup: e.Cleanup})
	}
	// A tool that nobody described is not in the ledger, but a person should still hear of it.
	for _, tool := range r.unledgered {
		list = append(list, store.EffectSummary{Tool: tool, Effect: failure.EffectOccurred})
	}
	if r.tracker == nil {
		return list
	}
	for _, e := range r.tracker.Effects {
		if sent := e.Call.Call; sent.Effect == "" && e.Effect != failure.EffectNotOccurred {
			list = append(list, store.EffectSummary{Step: sent.Step, Tool: sent.Name, Effect: e.Effect})
		}
	}
	return list
}
