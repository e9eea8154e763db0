package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
)

// breakers has an entry for each dependency whose latest call failed.
type breakers struct {
	threshold int
	cooldown  time.Duration

	// count lets healthy traffic pass without the lock.
	count   atomic.Int64
	mu      sync.Mutex
	failing map[string]*outage
}

type outage struct {
	failures int
	class    failure.Class
	// probeAt is when the next call may go through.
	probeAt time.Time
}

func (b *breakers) calm() bool { return b.count.Load() == 0 }

// open returns the outage that bars a call at the given time. If probes is set, a call that is let through takes the turn.
func (b *breakers) open(name string, at time.Time, probes bool) (outage, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o := b.failing[name]
	switch {
	case o == nil || o.failures < b.threshold:
	case at.Before(o.probeAt):
		return *o, true
	case probes:
		o.probeAt = at.Add(b.cooldown)
	}
	return outage{}, false
}

func (b *breakers) failed(name string, class failure.Class, now time.Time) {
	if b.threshold == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	o := b.failing[name]
	if o == nil {
		// Names can come from callers, so old ones are forgotten.
		const most = 4096
		if b.failing == nil || len(b.failing) >= most {
			b.failing = map[string]*outage{}
		}
		o = &outage{}
		b.failing[name] = o
	}
	o.failures, o.class, o.probeAt = o.failures+1, class, now.Add(b.cooldown)
	b.count.Store(int64(len(b.failing)))
}

func (b *breakers) answered(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failing, name)
	b.count.Store(int64(len(b.failing)))
}
