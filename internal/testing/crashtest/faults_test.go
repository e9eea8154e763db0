//go:build unix

package crashtest

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/setback-dev/setback/internal/testing/pgtest"
)

// fault is a signal to a replica or, with none, a crash of the database.
type fault struct {
	name   string
	signal syscall.Signal
	at     moment
}

var faultKinds = []fault{
	{"killed after its effect", syscall.SIGKILL, afterEffect},
	{"killed at random", syscall.SIGKILL, anyMoment},
	{"paused with an attempt out", syscall.SIGSTOP, beforeEffect},
	{"paused at random", syscall.SIGSTOP, anyMoment},
	{name: "database crashed"},
}

// underFaults drives the actions, with one fault after another at even intervals.
func (c *cluster) underFaults(actions []action) {
	const widestGap = 100
	gap := min(widestGap, max(len(actions)/(len(faultKinds)+1), 1))
	// A lane waits here until the last fault is over, so that none is skipped. The others wait behind it.
	due, turn, finished := make(chan struct{}), make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(finished)
		c.drive(actions, func(n int) {
			turn <- struct{}{}
			defer func() { <-turn }()
			if n > 0 && n%gap == 0 && n+gap <= len(actions) {
				select {
				case due <- struct{}{}:
				case <-c.t.Context().Done():
				}
			}
		})
	}()
	c.t.Cleanup(func() { <-finished })
	random := rand.New(rand.NewPCG(*seed, 3))
	for {
		for _, kind := range random.Perm(len(faultKinds)) {
			select {
			case <-due:
				c.inflict(faultKinds[kind], random)
			case <-finished:
				return
			}
		}
	}
}

func (c *cluster) inflict(f fault, random *rand.Rand) {
	c.faults[f.name]++
	if f.signal == 0 {
		crashUntilRefused(c.database, func() (n int) {
			c.locked(func() { n = c.refused })
			return n
		})
		return
	}
	r := c.replicas[random.IntN(len(c.replicas))]
	if f.at == anyMoment {
		time.Sleep(time.Duration(random.Int64N(int64(5 * time.Millisecond))))
		c.signal(r, f.signal)
	} else {
		// The first is a tool whose doubts only a person can settle.
		tool := []string{identified, verified, keyed}[(c.faults[f.name]-1)%3]
		set := &trap{f.at, tool, f.signal, make(chan *replica, 1)}
		c.trap.Store(set)
		select {
		case r = <-set.caught:
		case <-time.After(patience):
			c.t.Fatal("no write reaches the server")
		}
	}
	if f.signal == syscall.SIGKILL {
		<-r.exited
		c.start(slices.Index(c.replicas[:], r))()
		return
	}
	time.Sleep(2 * replicaLease)
	check(c.t, r.cmd.Process.Signal(syscall.SIGCONT))
	c.locked(func() { r.away = false })
}

// crashUntilRefused keeps the database down until a write has been refused for it.
func crashUntilRefused(database *pgtest.Server, refusals func() int) {
	before := refusals()
	database.Crash()
	for deadline := time.Now().Add(10 * time.Second); refusals() == before && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	database.Resume()
}

func (c *cluster) signal(r *replica, signal syscall.Signal) {
	if err := r.cmd.Process.Signal(signal); err != nil {
		c.t.Error(err)
	}
	c.leave(r)
}

// spring signals the replica whose request has reached the trap. The request goes on regardless.
func (c *cluster) spring(m moment, act action, from string) bool {
	set := c.trap.Load()
	if set == nil || set.at != m || set.tool != act.Tool {
		return true
	}
	var sender *replica
	c.locked(func() {
		if i := slices.IndexFunc(c.replicas[:], func(r *replica) bool { return r.name == from }); i >= 0 {
			sender = c.replicas[i]
		}
	})
	if sender != nil && c.trap.CompareAndSwap(set, nil) {
		c.signal(sender, set.signal)
		set.caught <- sender
	}
	return true
}
