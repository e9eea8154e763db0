package contract

import (
	"slices"

	"github.com/setback-dev/setback/failure"
)

// What one step's end means for the whole task.

// StoppedStep is a step that has ended without a result.
type StoppedStep struct {
	Subject
	// Writes means that it is a described write, and LeftToModel that the model which made the call has the next move.
	Writes, LeftToModel bool
}

// Halts reports whether a step's stop leaves its task unable to go on. If the stop is a wait, the task only waits too.
func (c *Contract) Halts(step StoppedStep, stop *failure.Error) bool {
	// A write that another rule has refused is held up by what that rule is about.
	notItsOwnFailure := stop.Refused && (stop.Class == failure.UnsafeActionBlocked || stop.Record.Retry != failure.RetryNever)
	switch {
	case stop.Waiting && stop.Class != failure.UnsafeActionBlocked:
		return true
	case notItsOwnFailure, stop.Record.Next == failure.NextContinue, stop.Class == failure.Cancelled:
		return false
	case step.LeftToModel && c.Retry(stop.Class) != failure.RetryNever:
		return false
	}
	return c.IsEssential(step)
}

// IsEssential reports whether a task that ends without this step is only half done.
func (c *Contract) IsEssential(step StoppedStep) bool { return step.Writes || c.Requires(step.Subject) }

// BindsRuns reports whether one step of a run can bar another's write, or its answer.
func (c *Contract) BindsRuns() bool { return c.CapsRuns() || c.BindsAnswers() }

// IsUndo reports whether the contract names a tool as the one that undoes a write.
func (c *Contract) IsUndo(tool string) bool {
	return slices.ContainsFunc(c.doc.Tools, func(t toolEntry) bool { return t.Undo != nil && MatchesTool(t.Undo.Tool, tool) })
}

// HowToUndo says that to a person, or is "".
func (t *Tool) HowToUndo() string {
	if t.Cleanup == "" && t.Undo != nil {
		return "call " + t.Undo.Tool
	}
	return t.Cleanup
}

// CleanupRoutes names who hears of a write that a half-done run has left behind.
func (c *Contract) CleanupRoutes(tool string) []string {
	return c.Routes(Subject{Name: tool}, "", true)
}
