package store

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Halt is something that a run's task cannot get past for now. It is stored as this JSON.
type Halt struct {
	// Key is equal for halts at one action, or is one of the keys below.
	Key string `json:"key"`
	// Status is waiting, or else partial or failed.
	Status failure.Status `json:"status"`
	// Reason is a masked sentence.
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Tool, Event and Escalation are those of the step and its failure. Any may be "".
	Tool       string `json:"tool,omitempty"`
	Event      string `json:"event,omitempty"`
	Escalation string `json:"escalation,omitempty"`
}

// The keys of halts that belong to no step.
const (
	HaltOfBudget = "budget"
	HaltOfAnswer = "answer"
	haltByPerson = "person"
)

// GivesUp reports whether the task has failed here, and is not only waiting.
func (h Halt) GivesUp() bool { return h.Status != failure.StatusWaiting }

// ApplyHalts returns the halts that stand after some changes, as Journal.Halts describes them.
func ApplyHalts(standing []Halt, changes ...Halt) []Halt {
	const most = 64
	for _, change := range changes {
		standing = slices.DeleteFunc(slices.Clone(standing), func(h Halt) bool { return h.Key == change.Key })
		if change.Status != "" {
			standing = append(standing[max(len(standing)-most+1, 0):], change)
		}
	}
	return standing
}

// whyHalfDone says why the run's writes may need undoing, or is "".
func (r *Run) whyHalfDone() string {
	if r.Finished && r.Status == failure.StatusSucceeded {
		return ""
	}
	for _, h := range slices.Backward(r.Halts) {
		if h.GivesUp() {
			return h.Reason
		}
	}
	if r.Finished && r.Status == failure.StatusPartial {
		return "Its program ended it as partly done."
	}
	return ""
}

// changeHalts keeps the run's status, and its clean-up, in step with its halts. The caller saves the run.
func (t *txn) changeHalts(run *RunRow, changes ...Halt) {
	wasHalfDone := run.whyHalfDone() != ""
	t.closeLifted(run.Halts, changes)
	run.Halts = ApplyHalts(run.Halts, changes...)
	if !run.Finished {
		run.Status = Running
		if len(run.Halts) > 0 {
			run.Status = run.Halts[len(run.Halts)-1].Status
		}
	}
	switch isHalfDone := run.whyHalfDone() != ""; {
	case isHalfDone && !wasHalfDone:
		t.reviewCleanup(run)
	case wasHalfDone && !isHalfDone:
		t.dropCleanup(run.ID)
	}
}

// closeLifted closes the entries of failures that a run has got past.
func (t *txn) closeLifted(standing, changes []Halt) {
	for _, h := range standing {
		if h.Escalation == "" || !slices.Contains(changes, Halt{Key: h.Key}) {
			continue
		}
		if e, found := t.Escalation(h.Escalation); found && e.Kind == KindFailure && t.isOpen(e) {
			t.close(e)
		}
	}
}

// haltByDecision ends a task on a person's word, which no process of the run may be there to hear.
func (t *txn) haltByDecision(run *RunRow, h Halt) {
	h.Status, h.At = failure.StatusFailed, t.now
	if slices.ContainsFunc(t.RunEffects(run.ID), func(e EffectRow) bool { return e.MayStand() }) {
		h.Status = failure.StatusPartial
	}
	t.changeHalts(run, h)
	t.note(run, h.Reason, trace.Detail{Status: h.Status, CutOff: h.Key == haltByPerson})
}

// haltByDenial turns the wait for a request into the end of its task.
func (t *txn) haltByDenial(e *EscalationRow) {
	run, _ := t.Run(e.Run)
	at := slices.IndexFunc(run.Halts, func(h Halt) bool { return h.Escalation == e.ID })
	if at < 0 {
		return
	}
	h := run.Halts[at]
	h.Reason = redact.Secrets(e.Decision.By + " has denied " + e.Tool + ".")
	t.haltByDecision(&run, h)
	t.PutRun(run)
}

// BudgetTopic is that of the escalation about a run that has reached a limit. To retry it gives the run a new budget.
func BudgetTopic(run string) string { return "budget:" + run }

func (t *txn) renewBudget(e *EscalationRow) {
	run := t.active(e.Run)
	run.Forgiven = run.Spent
	t.changeHalts(&run, Halt{Key: HaltOfBudget})
	t.note(&run, e.Decision.By+" has given the run a new budget.", trace.Detail{Renews: true, Status: StatusInTrace(run.Halts)})
	t.PutRun(run)
	t.close(*e)
}

// StatusInTrace is the status with which a note says where a run's halts leave it.
func StatusInTrace(halts []Halt) failure.Status {
	if len(halts) == 0 {
		return failure.StatusUnknown
	}
	return halts[len(halts)-1].Status
}

// note adds the ledger's own word to a run's timeline, if it has one. The caller saves the run.
func (t *txn) note(run *RunRow, text string, detail trace.Detail) {
	if run.Events == 0 {
		return
	}
	event := &trace.Event{Type: trace.Note, ID: newID("note_"), Time: t.now, Text: text, Detail: &detail}
	line := (&trace.Run{ID: run.ID}).AppendEvent(nil, event, redact.Field)
	t.AddEvents(run.ID, run.Events, []string{string(line[:len(line)-1])})
	run.Events++
}
