package store

import (
	"context"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Clean-up: the writes that a half-done run leaves behind, from the inbox entry for each to its undoing.

// UndoPlan is what the contract said, when a write was made, of taking it back. It is stored as this JSON.
type UndoPlan struct {
	Routes []string `json:"routes"`
	// Tool is "" if only a person can do it. Arguments is JSON, or "" while they cannot be worked out. Exact is their hash.
	Tool      string `json:"tool,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Exact     string `json:"exact,omitempty"`
}

// UndoState is how far the clean-up of an effect has come. It is "" until a person has decided.
type UndoState string

// The states.
const (
	// UndoApproved: the plan is to be carried out. Until it has been, the write is not replayed.
	UndoApproved UndoState = "approved"
	// Undone: the write has been taken back, so to ask for it again is a new action.
	Undone UndoState = "undone"
	// UndoDeclined: a person has let it stand.
	UndoDeclined UndoState = "kept"
)

// FailedUndo is why an approved undo did not happen.
type FailedUndo struct{ Effect, Message string }

// UndoStep is the id of the one step in the run that undoes an effect.
const UndoStep = "undo"

// UndoRun is the id of that run. It is apart from the effect's own, whose Stop and limits must not hold up its clean-up.
func UndoRun(effect string) string { return "undo-" + effect }

// MayStand reports whether the effect has changed the world, or may have, and neither was nor is an undo.
func (e *Effect) MayStand() bool {
	return e.State != failure.EffectNotOccurred && e.UndoState != Undone && e.Undoes == ""
}

func cleanupTopic(effect string) string { return string(KindCleanup) + ":" + effect }

// reviewCleanup opens an entry for each write of a half-done run that needs one, unless the run has undone it itself.
func (t *txn) reviewCleanup(run *RunRow) {
	type call struct{ tool, exact string }
	why := run.whyHalfDone()
	var standing []*EffectRow
	undoable := map[call][]*EffectRow{}
	for _, e := range t.RunEffects(run.ID) {
		if e.Run != run.ID || e.State != failure.EffectOccurred || !e.MayStand() {
			continue
		}
		made := call{e.Tool, e.Exact}
		if earlier := undoable[made]; len(earlier) > 0 {
			target := earlier[len(earlier)-1]
			undoable[made] = earlier[:len(earlier)-1]
			standing = slices.DeleteFunc(standing, func(other *EffectRow) bool { return other == target })
			t.takeAsUndo(target, &e)
			continue
		}
		repeatsIdempotent := e.Repeatable && slices.ContainsFunc(standing, func(other *EffectRow) bool { return made == call{other.Tool, other.Exact} })
		if e.Undo != nil && !repeatsIdempotent {
			standing = append(standing, &e)
			undoable[call{e.Undo.Tool, e.Undo.Exact}] = append(undoable[call{e.Undo.Tool, e.Undo.Exact}], &e)
		}
	}
	for _, e := range standing {
		t.openCleanup(e, why, "")
	}
}

// takeAsUndo lets a run's own call stand for a clean-up that was asked for. Before that, the pair is part of its task, and is replayed.
func (t *txn) takeAsUndo(target, undo *EffectRow) {
	if _, asked := t.OnTopic(cleanupTopic(target.ID)); asked {
		undo.Undoes = target.ID
		t.retire(undo)
		t.markUndone(target)
	}
}

// openCleanup asks a person about an effect, unless one has decided. problem is why an earlier undo failed, or "".
func (t *txn) openCleanup(e *EffectRow, why, problem string) {
	if why == "" || e.Undo == nil || e.UndoState != "" {
		return
	}
	how := strings.TrimSuffix(strings.TrimSpace(e.Cleanup), ".")
	brief := Brief{
		Summary:   redact.Secrets("Undo " + e.Via + ": " + how + ". The run stopped half done. " + why),
		Arguments: redact.Arguments(e.Arguments), Message: problem,
		Record:  failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectOccurred, Retry: failure.RetryNever, Next: failure.NextStop},
		Needs:   "Undo it by hand and mark it as done, or dismiss it to let it stand.",
		Silence: "Nothing is undone. If the run is resumed and gets past what stopped it, this entry closes.",
	}
	if e.Undo.Arguments != "" {
		brief.Undo = &UndoCall{redact.Secrets(e.Undo.Tool), redact.Arguments(e.Undo.Arguments)}
		brief.Needs = "Approve the call to " + brief.Undo.Tool + ", or undo it by hand and mark it as done, or dismiss it to let it stand."
	}
	t.open(&Escalation{
		Topic: cleanupTopic(e.ID), Kind: KindCleanup, Run: e.Run, Step: e.Step, Tool: e.Via, Effect: e.ID,
		Routes: e.Undo.Routes, Brief: brief, FailedAt: t.now,
	})
}

// noteOccurred follows a write that has just been found to have taken effect.
func (t *txn) noteOccurred(e *EffectRow) {
	switch {
	case e.Undoes != "":
		t.retire(e)
		t.markUndone(t.found(t.Effect(e.Undoes)))
	case e.Undo != nil:
		run, _ := t.Run(e.Run)
		t.openCleanup(e, run.whyHalfDone(), "")
	}
}

// retire keeps an effect on record, where no later call finds it.
func (t *txn) retire(e *EffectRow) {
	e.Delivered, e.Updated = true, t.now
	t.PutEffect(*e)
	t.Unfile(e.ID)
}

func (e *EffectRow) isRetired() bool {
	return e.UndoState == Undone || (e.Undoes != "" && e.State == failure.EffectOccurred)
}

func (t *txn) markUndone(e *EffectRow) {
	if e == nil || e.UndoState == Undone {
		return
	}
	e.UndoState = Undone
	t.retire(e)
	if entry, asked := t.OnTopic(cleanupTopic(e.ID)); asked {
		t.closeCleanup(entry)
	}
	if run, stored := t.Run(e.Run); stored {
		t.note(&run, e.Via+" has been undone: "+redact.Excerpt(redact.Arguments(e.Arguments), briefArguments), trace.Detail{Undoes: e.Via + ":" + e.Fingerprint})
		t.PutRun(run)
	}
}

const briefArguments = 120

// closeCleanup shows an entry that was approved as decided, and any other as moot.
func (t *txn) closeCleanup(entry EscalationRow) {
	if entry.Decision.Choice == Approve {
		entry.State = Decided
	}
	t.close(entry)
}

// dropCleanup closes the entries of a run that has gone on, but for those whose undo may have been sent.
func (t *txn) dropCleanup(run string) {
	for _, entry := range t.Escalations(Filter{Run: run, OnlyOpen: true}) {
		if entry.Kind != KindCleanup || t.undoUnderWay(entry.Effect) != nil {
			continue
		}
		if e := t.found(t.Effect(entry.Effect)); e != nil && e.UndoState == UndoApproved {
			t.setUndoState(e, "")
		}
		entry.Decision = Decision{}
		t.close(entry)
	}
}

func (t *txn) setUndoState(e *EffectRow, state UndoState) {
	e.UndoState, e.Updated = state, t.now
	t.PutEffect(*e)
}

// undoUnderWay returns the undo of an effect if it is out or in doubt, and otherwise nil.
func (t *txn) undoUnderWay(effect string) *EffectRow {
	if undo := t.found(t.Bound(UndoRun(effect), UndoStep)); undo != nil && undo.Unfinished() {
		return undo
	}
	return nil
}

// decideCleanup leaves an approved entry open, since it still needs an owner until it has been carried out.
func (t *txn) decideCleanup(entry *EscalationRow, d Decision) error {
	e, err := t.effect(entry.Effect)
	if err != nil {
		return err
	}
	if undo := t.undoUnderWay(e.ID); undo != nil && undo.State == Pending {
		return stale("its undo is out")
	}
	if d.Choice == Approve {
		t.setUndoState(e, UndoApproved)
		entry.Decision, entry.DecidedAt = d, t.now
		entry.Brief.Needs = "Nothing more: the next agent or process that has " + entry.Brief.Undo.Tool + " makes the call."
		entry.Brief.Silence = "It waits for that agent or process."
		t.save(entry)
		return nil
	}
	t.conclude(entry, d)
	if d.Choice == Done {
		t.markUndone(e)
	} else {
		t.setUndoState(e, UndoDeclined)
	}
	return nil
}

// askAgain puts a clean-up back before a person, since its approval has been spent.
func (t *txn) askAgain(failed *FailedUndo) {
	e := t.found(t.Effect(failed.Effect))
	entry, asked := t.OnTopic(cleanupTopic(failed.Effect))
	if e == nil || !asked || e.UndoState != UndoApproved {
		return
	}
	if undo := t.undoUnderWay(e.ID); undo != nil && !undo.Repeatable {
		return
	}
	t.closeCleanup(entry)
	t.setUndoState(e, "")
	t.openCleanup(e, "The approved call to "+entry.Brief.Undo.Tool+" has failed.", failed.Message)
}

func (l *ledger) Undos(ctx context.Context) ([]Effect, error) {
	return view(ctx, l, func(t *txn) (due []Effect, _ error) {
		var rows []EffectRow
		for _, entry := range t.Escalations(Filter{OnlyOpen: true, OnlyApproved: true}) {
			undo := t.undoUnderWay(entry.Effect)
			inOtherHands := undo != nil && (undo.State == Pending || t.hasOpenEscalation(undo))
			if e, found := t.Effect(entry.Effect); found && !inOtherHands {
				rows = append(rows, e)
			}
		}
		slices.SortFunc(rows, func(a, b EffectRow) int { return b.Compare(&a) })
		return t.presentAll(rows), nil
	})
}

// undoTarget returns the effect that an intent asks to undo, if that is its plan and its caller's to carry out. Otherwise it is nil.
func (t *txn) undoTarget(in *Intent) *EffectRow {
	e := t.found(t.Effect(in.Undoes))
	if e == nil || e.Undo == nil || e.Undo.Arguments == "" {
		return nil
	}
	isOwnStep := in.Run == UndoRun(e.ID) && in.Step == UndoStep
	isPlan := in.Tool == e.Undo.Tool && in.Exact == e.Undo.Exact
	if isOwnStep && isPlan && e.MayBeUndoneBy(in.Caller) {
		return e
	}
	return nil
}

// MayBeUndoneBy reports whether a caller may carry out the effect's plan. A program that holds the ledger itself may.
func (e *Effect) MayBeUndoneBy(caller Caller) bool { return caller == "" || e.Caller.Admits(caller) }
