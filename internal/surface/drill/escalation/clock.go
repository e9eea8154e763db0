package escalation

import (
	"context"
	"slices"
	"sync"
	"time"
)

// virtualClock moves only when it is slept on, for a simulation that runs on one goroutine.
type virtualClock struct {
	mu     sync.Mutex
	now    time.Time
	timers []*virtualTimer
}

type virtualTimer struct {
	at time.Time
	f  func()
}

// Now returns the time.
func (c *virtualClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Sleep moves the time on, and calls the functions that fall due on the way.
func (c *virtualClock) Sleep(ctx context.Context, d time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	until := c.now.Add(d)
	for len(c.timers) > 0 && !c.timers[0].at.After(until) && ctx.Err() == nil {
		due := c.timers[0]
		c.timers = c.timers[1:]
		c.now = due.at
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
func (c *virtualClock) AfterFunc(d time.Duration, f func()) func() bool {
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
