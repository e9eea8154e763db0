package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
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

func (b *breakers) allClosed() bool { return b.count.Load() == 0 }

// outageAt describes a dependency's open breaker, or is the zero value.
func (b *breakers) outageAt(name string, now time.Time) contract.Outage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if o := b.failing[name]; o != nil && o.failures >= b.threshold {
		return contract.Outage{Failures: o.failures, Left: o.probeAt.Sub(now)}
	}
	return contract.Outage{}
}

// admit returns the outage that bars a call, or nil. The call that it lets through after a cool-down is the only one until the next.
func (b *breakers) admit(name string, now time.Time) *outage {
	b.mu.Lock()
	defer b.mu.Unlock()
	o := b.failing[name]
	switch {
	case o == nil || o.failures < b.threshold:
	case now.Before(o.probeAt):
		return new(*o)
	default:
		o.probeAt = now.Add(b.cooldown)
	}
	return nil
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
	o.failures++
	o.class, o.probeAt = class, now.Add(b.cooldown)
	b.count.Store(int64(len(b.failing)))
}

func (b *breakers) answered(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failing, name)
	b.count.Store(int64(len(b.failing)))
}
