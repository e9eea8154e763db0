package relay

import (
	"strings"
	"sync/atomic"
	"time"
)

// Codex waits for as long as it cannot connect, but spends all its retries of an error status in under half a minute.
// Through us an upstream that cannot be reached is an error status, so Codex is asked to wait.

const longestConnectionWait = 2 * time.Minute

// reachability has the time since which no connection to the primary could be made, or nil.
type reachability struct{ lostAt atomic.Pointer[time.Time] }

// note takes the error of a request, or nil.
func (r *reachability) note(err error) {
	switch {
	case err == nil && r.lostAt.Load() != nil:
		r.lostAt.Store(nil)
	case err != nil && failedToDial(err):
		r.lostAt.CompareAndSwap(nil, new(time.Now()))
	}
}

// waitForConnection returns what to ask of a caller that has been left a failure, or 0. It grows with the outage.
func (x *exchange) waitForConnection() time.Duration {
	lostAt := x.relay.primary.lostAt.Load()
	if lostAt == nil || !strings.HasPrefix(x.request.Header.Get("Originator"), "codex") {
		return 0
	}
	return min(time.Since(*lostAt)/2, longestConnectionWait)
}
