package gateway

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

const (
	// A named run leaves memory when it has been idle this long, or when too many others are idle too.
	runIdle     = 10 * time.Minute
	maxIdleRuns = 4096
	// ledgerPatience bounds the ledger's part in letting go of one.
	ledgerPatience = 10 * time.Second
)

// runs holds the runs that callers have named.
type runs struct {
	guard *engine.Guard

	mu   sync.Mutex
	byID map[string]*namedRun
	// idle has the longest idle in front.
	idle list.List

	stop    context.CancelFunc
	sweeper sync.WaitGroup
}

type namedRun struct {
	id     string
	opened sync.Once
	run    *engine.Run

	requests int
	place    *list.Element
	since    time.Time
}

func newRuns(guard *engine.Guard) *runs {
	ctx, stop := context.WithCancel(context.Background())
	rs := &runs{guard: guard, byID: map[string]*namedRun{}, stop: stop}
	rs.sweeper.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Minute):
				for r := rs.takeIdle(); r != nil; r = rs.takeIdle() {
					rs.end(ctx, r)
				}
			}
		}
	})
	return rs
}

// close leaves the runs open, so that the next process takes them up. The guard saves what they hold.
func (rs *runs) close() {
	rs.stop()
	rs.sweeper.Wait()
}

func (rs *runs) acquire(ctx context.Context, id string) *namedRun {
	rs.mu.Lock()
	r := rs.byID[id]
	if r == nil {
		r = &namedRun{id: id}
		rs.byID[id] = r
	}
	if r.requests++; r.place != nil {
		rs.idle.Remove(r.place)
		r.place = nil
	}
	rs.mu.Unlock()
	r.opened.Do(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), ledgerPatience)
		defer cancel()
		// The agent may use the same run through the step API, under its token.
		r.run = rs.guard.Run(ctx, engine.RunOptions{ID: id, Caller: store.Anyone})
	})
	return r
}

func (rs *runs) release(r *namedRun) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r.requests--; r.requests == 0 {
		r.place, r.since = rs.idle.PushBack(r), time.Now()
	}
	if rs.idle.Len() > maxIdleRuns {
		delete(rs.byID, rs.idle.Remove(rs.idle.Front()).(*namedRun).id)
	}
}

// takeIdle forgets a run that has been idle for long enough and returns it, or nil.
func (rs *runs) takeIdle() *namedRun {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	first := rs.idle.Front()
	if first == nil || time.Since(first.Value.(*namedRun).since) < runIdle {
		return nil
	}
	r := rs.idle.Remove(first).(*namedRun)
	delete(rs.byID, r.id)
	return r
}

// end finishes an idle run, unless the ledger shows that another process, such as the agent's own, has a hand in it.
func (rs *runs) end(ctx context.Context, r *namedRun) {
	ctx, cancel := context.WithTimeout(ctx, ledgerPatience)
	defer cancel()
	saved, err := rs.guard.Store().Run(ctx, r.id)
	if err == nil && saved.Status == store.Running && time.Since(saved.Updated) >= runIdle-time.Minute {
		r.run.Finish(ctx, engine.Ending{Unknown: true})
	}
}
