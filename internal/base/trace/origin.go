package trace

// Lineage is what shows that two recordings hold the same events, so that they count once.
type Lineage struct {
	// Origins are in the order of the run's events.
	Origins []Origin
	// MayBeCopy means that the run may start with another run's records, as a fork does.
	MayBeCopy bool
	// Stream marks what one process printed of a session. The stored session has the same and more.
	Stream bool
	// RunningTotal means that a stream's usage includes the session's earlier processes.
	RunningTotal bool
}

// Origin identifies the record that a stretch of a run's events came from. A session
// that is forked or copied keeps its records, so runs that share an ID share those events.
type Origin struct {
	// ID is a hash of the record.
	ID uint64
	// From is the index of the stretch's first event. It lasts until the next Origin's.
	From int
}
