package store

import (
	"time"

	"github.com/setback-dev/setback/failure"
)

// Running is the status of a run that has not been finished. The others are the failure.Status values.
const Running failure.Status = "running"

// Run is a run as the ledger last heard of it.
type Run struct {
	ID, Task string
	// Caller is whose run it is. The first journal says so, and no other credential's is taken.
	Caller Caller
	Status failure.Status
	// Progress is the latest "retrying n / N", or "".
	Progress string
	Cost     float64
	// StoppedBy is the person who stopped it, or "". A journal cannot change it.
	StoppedBy        string
	Created, Updated time.Time
}

// Journal is what has happened in a run since the ledger was last written to.
// It rides along with the next transaction, so that it costs no sync of its own.
type Journal struct {
	// Run may have no ID. An empty Task or Status leaves the stored one, and Cost only rises.
	Run Run
	// Events are masked lines of native trace, without their line ends.
	Events []string
	// Delivered lists effects whose results have reached a caller. It is applied before anything else.
	Delivered []string
	// Closed lists escalations that have been acted on, or no longer matter.
	Closed []string
	// Restarts means that the run's next writes are those of another life.
	Restarts bool
}
