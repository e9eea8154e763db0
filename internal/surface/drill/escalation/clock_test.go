package escalation

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestSleepRunsTheTimersThatFallDue(t *testing.T) {
	for _, c := range []struct {
		name                     string
		timers                   []time.Duration
		stopsFirst, firstCancels bool
		wantFired                []time.Duration
		wantNow                  time.Duration
	}{
		{name: "in order of time", timers: []time.Duration{7, 3, 10, 11}, wantFired: []time.Duration{3, 7, 10}, wantNow: 10},
		{name: "one in the past", timers: []time.Duration{-5}, wantFired: []time.Duration{0}, wantNow: 10},
		{name: "one stopped", timers: []time.Duration{3, 7}, stopsFirst: true, wantFired: []time.Duration{7}, wantNow: 10},
		{name: "one that cancels the sleep", timers: []time.Duration{3, 7}, firstCancels: true, wantFired: []time.Duration{3}, wantNow: 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			start := time.Unix(0, 0)
			clock := &virtualClock{now: start}
			var fired []time.Duration
			for i, after := range c.timers {
				stop := clock.AfterFunc(after, func() {
					fired = append(fired, clock.Now().Sub(start))
					if c.firstCancels {
						cancel()
					}
				})
				if i == 0 && c.stopsFirst {
					stop()
				}
			}
			err := clock.Sleep(ctx, 10)
			if now := clock.Now().Sub(start); now != c.wantNow || !slices.Equal(fired, c.wantFired) || (err != nil) != c.firstCancels {
				t.Errorf("at %v, fired %v, error %v", now, fired, err)
			}
		})
	}
}
