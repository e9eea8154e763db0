package engine

import (
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/cond"
	"github.com/setback-dev/setback/internal/live/store"
)

// Undoing the writes of a run that stopped half done. An undo is a write like any other, in a run of its own.

// undoPlan is what the ledger stores for the step's clean-up, or nil. done is the attempt that succeeded, or nil before it has.
func (s *Step) undoPlan(done *call.Call) *store.UndoPlan {
	tool := &s.profile.tool
	if tool.HowToUndo() == "" || s.run.fresh || s.spec.Undoes != "" {
		return nil
	}
	plan := &store.UndoPlan{Routes: s.contract().CleanupRoutes(s.tool)}
	if tool.Undo == nil {
		return plan
	}
	variables := cond.Variables{Tool: s.tool, Args: jsontree.Parse(s.sentArguments()).Native()}
	if done != nil {
		variables.Result = done.Variables().Result
	}
	plan.Tool = tool.Undo.Tool
	// Arguments that need a result which never came leave the undo to a person.
	if arguments, err := tool.Undo.Arguments.JSON(variables); err == nil {
		plan.Arguments, plan.Exact = arguments, s.run.guard.Enforced(plan.Tool).Name(arguments, "").Exact
	}
	return plan
}

// Undo is a clean-up that a person has approved. Its taker makes Step in Run, and then finishes that.
type Undo struct {
	// Write is the effect that it takes back.
	Write store.Effect
	Run   RunOptions
	Step  StepSpec
}

// Undos lists those that a caller may carry out, in the order in which to do so.
func (g *Guard) Undos(ctx context.Context, caller store.Caller) (undos []Undo, _ error) {
	due, err := g.store.Undos(ctx)
	for _, write := range due {
		if !write.MayBeUndoneBy(caller) {
			continue
		}
		id := store.UndoRun(write.ID)
		undos = append(undos, Undo{
			Write: write,
			Run:   RunOptions{ID: id, Scope: store.UnnamedScope(id), Caller: caller, Labels: map[string]string{"cleans_up": write.Run}},
			Step:  StepSpec{ID: store.UndoStep, Tool: write.Undo.Tool, Arguments: write.Undo.Arguments, Effect: trace.Write, Undoes: write.ID},
		})
	}
	return undos, err
}

// UndosIfDue is Undos for a surface that asks before every call. It lists none if the ledger has only just been asked, or is slow.
func (g *Guard) UndosIfDue(ctx context.Context, caller store.Caller) []Undo {
	if !g.hasUndo {
		return nil
	}
	now := g.clock.Now()
	if now.UnixNano() < g.undosAwayUntil.Load() || !g.undoReads.AllowN(now, 1) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	undos, err := g.Undos(ctx, caller)
	if err != nil {
		g.undosAwayUntil.Store(g.clock.Now().Add(awayFor).UnixNano())
	}
	return undos
}

// endUndo gives a failed undo back to a person. One that was only interrupted keeps its approval.
func (s *Step) endUndo(next *Next) {
	stop := next.Failure
	if next.Action != Stop {
		return
	}
	interrupted := stop.Class == failure.Cancelled && s.run.stoppedBy == ""
	notSentYet := stop.Refused && stop.Record.Retry == failure.RetryAfterDelay
	if !interrupted && !notSentYet {
		s.run.journal.NotUndone = &store.FailedUndo{Effect: s.spec.Undoes, Message: masked(stop.Error())}
	}
}
