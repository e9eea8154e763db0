package mcpproxy

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// MCP has no notion of a task's end, and a run holds its history. So a client's run
// gives way to another after a long quiet or many calls. The ledger spans them.
const (
	runIdle    = 30 * time.Minute
	callsInRun = 10_000
	maxRuns    = 1024
)

// runs holds each client's current run.
type runs struct {
	p *Proxy

	mu      sync.Mutex
	current map[peer]*run
}

type run struct {
	*engine.Run
	peer peer
	// users counts the calls and receipts that keep it from being finished.
	users, calls int
	used         time.Time
	idle         *time.Timer
	retired      bool
}

// acquire returns the run for a client's next call. The caller releases it.
func (rs *runs) acquire(client peer) *run {
	var finished []*run
	defer func() { rs.finish(finished) }()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.current[client]
	if r != nil && r.calls >= rs.p.limits.callsInRun {
		finished, r = rs.drop(r, nil), nil
	}
	if r == nil {
		if len(rs.current) >= maxRuns {
			finished = rs.drop(rs.stalest(), finished)
		}
		r = rs.start(client)
	}
	r.users, r.calls = r.users+1, r.calls+1
	return r
}

func (rs *runs) start(client peer) *run {
	name, now := rs.p.options.Name, time.Now()
	r := &run{peer: client, used: now, Run: rs.p.guard.Run(context.Background(), engine.RunOptions{
		ID:    name + "-" + now.UTC().Format("20060102-150405") + "-" + strings.ToLower(rand.Text()[:8]),
		Scope: store.ServerScope(name, client.caller), Caller: client.caller, Labels: map[string]string{"mcp_server": name}, Fresh: true,
	})}
	r.idle = time.AfterFunc(runIdle, func() {
		rs.retire(func(other *run) bool {
			if other != r {
				return false
			}
			if left := runIdle - time.Since(r.used); left > 0 {
				r.idle.Reset(left)
			} else if r.users > 0 {
				r.idle.Reset(runIdle)
			} else {
				return true
			}
			return false
		})
	})
	if rs.current == nil {
		rs.current = map[peer]*run{}
	}
	rs.current[client] = r
	return r
}

func (rs *runs) stalest() (stalest *run) {
	for _, r := range rs.current {
		if stalest == nil || r.used.Before(stalest.used) {
			stalest = r
		}
	}
	return stalest
}

func (rs *runs) hold(r *run) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r.users++
}

func (rs *runs) release(r *run) {
	rs.mu.Lock()
	r.users, r.used = r.users-1, time.Now()
	done := r.retired && r.users == 0
	rs.mu.Unlock()
	if done {
		rs.finish([]*run{r})
	}
}

// retire finishes the chosen runs, each as soon as its calls have ended.
func (rs *runs) retire(chosen func(*run) bool) {
	var finished []*run
	rs.mu.Lock()
	for _, r := range rs.current {
		if chosen(r) {
			finished = rs.drop(r, finished)
		}
	}
	rs.mu.Unlock()
	rs.finish(finished)
}

// drop takes a run out of use, and adds it to finished if nothing holds it.
func (rs *runs) drop(r *run, finished []*run) []*run {
	delete(rs.current, r.peer)
	r.idle.Stop()
	if r.retired = true; r.users == 0 {
		return append(finished, r)
	}
	return finished
}

func (rs *runs) finish(finished []*run) {
	for _, r := range finished {
		r.Finish(context.Background(), engine.Ending{Unknown: true})
	}
}
