package store

import (
	"cmp"
	"time"

	"github.com/setback-dev/setback/failure"
)

// Running is the status of a run that has neither been finished nor come to a halt. The others are the failure.Status values.
const Running failure.Status = "running"

// Run is a run as the ledger last heard of it, from all the processes that take part in it.
type Run struct {
	ID, Task string
	// Caller is whose run it is. The first journal says so, and no other credential's is taken.
	Caller Caller
	Status failure.Status
	// Progress is the latest "retrying n / N", or "".
	Progress string
	// Execution counts the times that the run has been started again after it was Finished.
	Execution int64
	Finished  bool
	// Events counts them all, and Start those of earlier executions.
	Events, Start int64
	// Spent is this execution's, and Forgiven the part of it from before a person gave the run a new budget.
	Spent, Forgiven Spent
	// Announced means that some surface is told whenever the task starts.
	Announced bool
	// Halts has what the task is stuck on, the latest last.
	Halts []Halt
	// StoppedBy is the person who stopped it, or "". A journal cannot change it.
	StoppedBy        string
	Created, Updated time.Time
}

// Spent is what counts against the limits on a whole run.
type Spent struct {
	Cost  float64
	Calls int
}

// Plus returns the sum.
func (s Spent) Plus(other Spent) Spent { return Spent{s.Cost + other.Cost, s.Calls + other.Calls} }

// Minus returns the difference.
func (s Spent) Minus(other Spent) Spent { return Spent{s.Cost - other.Cost, s.Calls - other.Calls} }

// DueExecution is the Execution of a journal whose process could not read the run. It is whichever is under way, or else the next.
const DueExecution = -1

// Journal is what has happened in a run since the ledger was last written to.
// It rides along with the next transaction, so that it costs no sync of its own.
type Journal struct {
	// Run may have no ID. An empty Task or Status leaves the stored one, Announced stays once it is set, and Spent is added.
	// The next Execution starts a finished run again. Of one that is over, only the events and a new ending are taken.
	Run Run
	// Events are masked lines of native trace, without their line ends.
	Events []string
	// Delivered lists effects whose results have reached a caller. It is applied before anything else.
	Delivered []string
	// Closed lists escalations that have been acted on, or no longer matter.
	Closed []string
	// Halts are applied in order. Each takes the place of one with its Key or, without a Status, lifts it.
	Halts []Halt
	// Recovered means that the task has succeeded and has left no failure open, so that the entries of its failures are moot.
	Recovered bool
	// MayHaveUndone means that the run has itself called a tool that undoes writes.
	MayHaveUndone bool
	// NotUndone, if set, is an approved undo that has failed.
	NotUndone *FailedUndo
	// Restarts means that the run's next writes are those of another life.
	Restarts bool

	// Saved is set by the store, to the run with this journal in it.
	Saved Run
}

// Then returns one journal that does what this one does, and then the later one.
func (j *Journal) Then(later *Journal) Journal {
	return Journal{
		Run:    Run{Spent: j.Run.Spent.Plus(later.Run.Spent), Announced: j.Run.Announced || later.Run.Announced},
		Events: append(j.Events, later.Events...), Delivered: append(j.Delivered, later.Delivered...),
		Closed: append(j.Closed, later.Closed...), Halts: append(j.Halts, later.Halts...),
		MayHaveUndone: j.MayHaveUndone || later.MayHaveUndone, NotUndone: cmp.Or(later.NotUndone, j.NotUndone),
		Restarts: j.Restarts || later.Restarts, Recovered: later.Recovered || (j.Recovered && len(later.Events) == 0),
	}
}
