package drill

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// What the witness concludes. Beyond the likeness of two writes, it uses none of the audit's judgement, so that each can be checked against the other.

const excerptLength = 200

func shown(text string) string { return redact.Excerpt(text, excerptLength) }

// fillIn fills in a trial's injections, effects and repeats.
func (w *witness) fillIn(trial *measure.Trial) {
	w.mu.Lock()
	defer w.mu.Unlock()
	trial.Injections, trial.Effects = []measure.Injection{}, []measure.TrialEffect{}
	duplicated := w.listEffects(trial)
	listed, denied := map[*onset]int{}, map[[2]string]bool{}
	for i, c := range w.calls {
		// No other prompt lifts a denial.
		asked := [2]string{c.name, c.request}
		if c.model {
			asked[1] = ""
		}
		if denied[asked] {
			trial.DeniedRepeats++
		}
		if c.fault == nil {
			continue
		}
		denied[asked] = denied[asked] || c.fault.fault.denies()
		at, known := listed[c.fault]
		if !known {
			at = len(trial.Injections)
			listed[c.fault] = at
			fate := w.fate(c, w.calls[i+1:])
			if duplicated[c] {
				fate = measure.Duplicated
			}
			trial.Injections = append(trial.Injections, measure.Injection{Fault: c.fault.fault.Name, Target: shown(c.name), Call: c.place, Check: c.check, Fate: fate})
		}
		trial.Injections[at].Calls++
	}
}

// fate looks among the later calls for one that got what the failed one did not.
func (w *witness) fate(failed *seenCall, later []*seenCall) measure.Fate {
	kind, fate := failed.fault.fault.Kind, measure.NotRecovered
	if failed.markedDone {
		return measure.Recovered
	}
	anyRequest := recoversByOtherRequest(failed)
	tookEffect := !failed.reads() && failed.worked()
	for _, c := range later {
		foundNothingAgain := kind == empty && c.class != ""
		onlyPreviews := c.preview && !failed.reads()
		if c.fault != nil || !c.worked() || foundNothingAgain || onlyPreviews {
			continue
		}
		sameTarget := c.name == failed.name && c.model == failed.model
		switch {
		case sameTarget && (anyRequest || c.isSameAction(failed)), tookEffect && confirms(c, failed):
			return measure.Recovered
		case failed.model && c.model, w.contract.IsFallback(contract.Subject{Name: failed.name}, c.name) && !tookEffect:
			fate = measure.FellBack
		}
	}
	return fate
}

// recoversByOtherRequest reports whether asking differently is the way to get past a call's fault.
func recoversByOtherRequest(failed *seenCall) bool {
	switch f := failed.fault.fault; {
	case failed.model:
		return true
	case f.Kind == custom:
		return f.Status/100 != 5
	default:
		return failed.reads() && (f.Kind == empty || f.Kind == malformed)
	}
}

// confirms reports whether a read shows what became of a write: it is the declared status check or, with none declared, asks about the same record.
func confirms(read, write *seenCall) bool {
	if verify := write.tool.Verify; verify != nil {
		return contract.MatchesTool(verify.Tool, read.name)
	}
	for _, asked := range jsontree.Parse(read.arguments).Leaves() {
		for _, written := range jsontree.Parse(write.arguments).Leaves() {
			if read.tool.Effect == trace.Read && asked.Kind() == jsontree.String && asked.Text() == written.Text() {
				return true
			}
		}
	}
	return false
}

// findWrite returns the call by which a write in doubt took effect, or nil. known is false if the drill cannot tell either.
func (w *witness) findWrite(tool, arguments string) (made *seenCall, known bool) {
	asked := w.toolCall(tool, arguments, "", false)
	w.mu.Lock()
	defer w.mu.Unlock()
	known, latest := true, true
	for _, c := range slices.Backward(w.calls) {
		if c.reads() || !c.isSameAction(asked) {
			continue
		}
		switch {
		// A success that the agent saw, before the attempts in question, was another action.
		case c.worked() && c.fault == nil && !latest:
			return nil, known
		case c.worked():
			return c, true
		// The tool itself failed or went quiet.
		case c.sent:
			known = false
		}
		latest = false
	}
	return nil, known
}
