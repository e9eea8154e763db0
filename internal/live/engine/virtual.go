package engine

import (
	"context"
	"slices"
	"sync"
	"time"
)

// VirtualClock moves only when it is slept on, for a simulation that runs on one goroutine.
type VirtualClock struct {
	mu     sync.Mutex
	now    time.Time
	timers []*virtualTimer
}

type virtualTimer struct {
	at time.Time
	f  func()
}

// NewVirtualClock returns a clock that stands at the given time.
func NewVirtualClock(now time.Time) *VirtualClock { return &VirtualClock{now: now} }

// Now returns the time.
func (c *VirtualClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Sleep moves the time on, and calls the functions that fall due on the way.
func (c *VirtualClock) Sleep(ctx context.Context, d time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	until := c.now.Add(d)
	for len(c.timers) > 0 && !c.timers[0].at.After(until) && ctx.Err() == nil {
		due := c.timers[0]
		c.timers, c.now = c.timers[1:], due.at
		c.mu.Unlock()
		due.f()
		c.mu.Lock()
	}
	if ctx.Err() == nil && until.After(c.now) {
		c.now = until
	}
	return ctx.Err()
}

// AfterFunc calls f from the Sleep that passes its time.
func (c *VirtualClock) AfterFunc(d time.Duration, f func()) func() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := &virtualTimer{c.now.Add(max(d, 0)), f}
	c.timers = append(c.timers, timer)
	slices.SortStableFunc(c.timers, func(a, b *virtualTimer) int { return a.at.Compare(b.at) })
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		before := len(c.timers)
		c.timers = slices.DeleteFunc(c.timers, func(other *virtualTimer) bool { return other == timer })
		return len(c.timers) < before
	}
}
