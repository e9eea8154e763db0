package engine

import "context"

// report passes a fault, or nil, to the guard's OnError once the lock is released.
func (r *Run) report(fault error) {
	if fault != nil {
		r.faults = append(r.faults, fault)
	}
}

func (r *Run) unlock() {
	faults := r.faults
	r.faults = nil
	r.mu.Unlock()
	for _, fault := range faults {
		r.guard.report(fault)
	}
}

// unlocked lets the run's other steps go on while f calls the ledger or the user's code.
func (r *Run) unlocked(f func()) {
	defer r.mu.Lock()
	r.unlock()
	f()
}

// lookUp reads one row of the ledger, unlocked.
func lookUp[Row any](ctx context.Context, r *Run, read func(context.Context, string) (Row, error), key string) (row Row, err error) {
	r.unlocked(func() { row, err = read(ctx, key) })
	return row, err
}

func (r *Run) drainBacklog(ctx context.Context) (err error) {
	r.unlocked(func() { err = r.guard.backlog.drain(ctx) })
	return err
}
