package runpool_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

// clock is the time of a synctest bubble.
type clock struct{ engine.Clock }

func (clock) Now() time.Time { return time.Now() }

func (clock) AfterFunc(d time.Duration, f func()) func() bool { return time.AfterFunc(d, f).Stop }

var reasons = map[runpool.Reason]string{runpool.Expired: "expired", runpool.CrowdedOut: "crowded out", runpool.Retired: "retired"}

// play carries out a script, and returns the evictions. A run is named by its key and how often that has been opened.
func play(limits runpool.Limits, script string) string {
	var mu sync.Mutex
	var log []string
	note := func(line string) {
		mu.Lock()
		defer mu.Unlock()
		log = append(log, line)
	}
	limits.Idle = 10 * time.Minute
	pool := runpool.New[string](clock{}, limits, func(_ context.Context, run string, why runpool.Reason) { note(run + " " + reasons[why]) })
	held, opened := map[string][]*runpool.Entry[string, string]{}, map[string]int{}
	acquire := func(key string) *runpool.Entry[string, string] {
		return pool.Acquire(key, func() string { opened[key]++; return key + strconv.Itoa(opened[key]) })
	}
	for line := range strings.SplitSeq(script, ", ") {
		switch verb, key, _ := strings.Cut(line, " "); verb {
		case "use":
			acquire(key).Release()
		case "acquire":
			held[key] = append(held[key], acquire(key))
		case "hold":
			held[key][0].Hold()
			held[key] = append(held[key], held[key][0])
		case "charge":
			held[key][0].Charge(10)
		case "release":
			held[key][0].Release()
			held[key] = held[key][1:]
		case "retire":
			pool.Retire(func(other string) bool { return other == key })
		case "wait":
			d, _ := time.ParseDuration(key)
			time.Sleep(d)
			synctest.Wait()
		case "count":
			note(fmt.Sprint(pool.Len(), " left"))
		case "close":
			pool.Close()
		}
	}
	pool.Close()
	return strings.Join(log, ", ")
}

func TestWhatIsEvicted(t *testing.T) {
	type limits = runpool.Limits
	for _, c := range []struct {
		name         string
		limits       limits
		script, want string
	}{
		{"each in its time", limits{}, "use a, wait 5m, use b, wait 5m, count, wait 5m", "a1 expired, 1 left, b1 expired"},
		{"a key is opened again", limits{}, "use a, wait 10m, use a, wait 10m", "a1 expired, a2 expired"},
		{"nothing in use expires", limits{}, "use a, acquire a, wait 1h, release a, wait 9m, count, wait 1m", "1 left, a1 expired"},
		{"the longest idle makes room", limits{MaxIdleRuns: 2}, "use a, use b, use a, use c", "b1 crowded out"},
		{"those in use take no room", limits{MaxIdleRuns: 1}, "acquire a, acquire b, use c, count, release a", "3 left, c1 crowded out"},
		{"one in use again is passed over", limits{MaxIdleRuns: 1}, "use a, acquire a, use b, use c, release a", "b1 crowded out, c1 crowded out"},
		{"one retired in use frees no room", limits{MaxIdleRuns: 1}, "acquire a, retire a, use b, use c, release a", "b1 crowded out, a1 retired"},
		{"bytes add up", limits{MaxBytes: 25}, "acquire a, charge a, release a, acquire b, charge b, charge b, release b, use c", "a1 crowded out"},
		{"one that is too large alone", limits{MaxBytes: 5}, "acquire a, charge a, use b, count, release a", "b1 crowded out, 1 left, a1 crowded out"},
		{"a retired run costs nothing", limits{MaxBytes: 5}, "acquire a, charge a, retire a, charge a, use b, release a", "a1 retired"},
		{"worn out", limits{MaxUses: 2}, "use a, use a, count, use a, retire a", "1 left, a1 retired, a2 retired"},
		{"worn out in use", limits{MaxUses: 1}, "acquire a, use a, release a, wait 10m", "a1 retired, a2 expired"},
		{"retired after its last holder", limits{}, "use b, acquire a, hold a, retire a, release a, count, release a", "1 left, a1 retired"},
		{"closed", limits{}, "use a, close, use b, wait 1h, count", "2 left"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := play(c.limits, c.script); got != c.want {
				t.Errorf("%s: got %q, want %q", c.name, got, c.want)
			}
		})
	}
}

func TestIdleRunsExpire(t *testing.T) {
	for _, c := range surfacetest.Pauses {
		synctest.Test(t, func(t *testing.T) {
			pool := runpool.New[string](clock{}, runpool.Limits{Idle: time.Hour}, func(context.Context, int, runpool.Reason) {})
			defer pool.Close()
			opened := 0
			c.Play(time.Hour, func() { pool.Acquire("a", func() int { opened++; return opened }).Release() })
			c.Check(t, opened)
		})
	}
}

func TestASlowOpeningHoldsUpOnlyItsOwnKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := runpool.New[string](clock{}, runpool.Limits{Idle: time.Hour}, func(context.Context, int32, runpool.Reason) {})
		defer pool.Close()
		var opened atomic.Int32
		var users sync.WaitGroup
		started, proceed := make(chan struct{}), make(chan struct{})
		for range 8 {
			users.Go(func() {
				e := pool.Acquire("slow", func() int32 { close(started); <-proceed; return opened.Add(1) })
				defer e.Release()
				if e.Value != 1 {
					t.Errorf("got run %d", e.Value)
				}
			})
		}
		<-started
		pool.Acquire("other", func() int32 { return 0 }).Release()
		close(proceed)
		users.Wait()
	})
}

func TestCloseCutsAnExpiryShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended error
		pool := runpool.New[string](clock{}, runpool.Limits{Idle: time.Hour}, func(ctx context.Context, _ int, _ runpool.Reason) {
			<-ctx.Done()
			ended = ctx.Err()
		})
		pool.Acquire("a", func() int { return 0 }).Release()
		time.Sleep(time.Hour + time.Second)
		pool.Close()
		if !errors.Is(ended, context.Canceled) {
			t.Errorf("the eviction ended with %v", ended)
		}
	})
}
