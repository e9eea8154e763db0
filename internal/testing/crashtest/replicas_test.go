//go:build unix

package crashtest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/history"
	"github.com/setback-dev/setback/internal/testing/pgtest"
)

const (
	replicaLease = 400 * time.Millisecond
	// lanes is how many actions are under way at once. Every running replica is given each of them.
	lanes = 4
	// patience ends a test that hangs.
	patience = 3 * time.Minute
)

func TestReplicas(t *testing.T) {
	c := newCluster(t)
	actions := make([]action, *writes)
	for n := range actions {
		actions[n] = action{fmt.Sprint(n), []string{keyed, verified, identified}[n%3]}
	}
	c.underFaults(actions)

	// A replica that has been told to stop has no request on its way, so a person can tell what happened.
	c.stopAll()
	time.Sleep(replicaLease)
	ledger, err := openLedger(t.Context(), c.ledger)
	check(t, err)
	db := storeOf(ledger)
	ledger, err = recorded(ledger, filepath.Join(c.dir, "operator"))
	check(t, err)
	person := newOperator(t, c.server, ledger, db)
	defer person.close()
	person.sweep()
	person.audit(actions, true)
	for id, act := range c.escalations {
		if e, err := db.Escalation(t.Context(), id); err != nil || !strings.Contains(e.Brief.Arguments, `"`+act.ID+`"`) {
			t.Errorf("a replica was given escalation %s for %v, and the ledger has %+v: %v", id, act, e, err)
		}
	}
	answered := person.answer()

	c.server.random = nil
	c.startAll()
	c.drive(slices.DeleteFunc(slices.Clone(actions), func(act action) bool { return c.done[act] }), func(int) {})
	c.stopAll()
	person.audit(actions, true)
	for _, act := range actions {
		if count := c.server.count(act); count != 1 || !c.done[act] {
			t.Errorf("%v took effect %d times; reported done: %t", act, count, c.done[act])
		}
	}

	calls, busy := c.history()
	checked, err := history.Verify(calls)
	check(t, err)
	t.Logf("%d actions, %d steps, %d duplicates; faults: %v; %d steps refused for want of the ledger; %d claims met an attempt under way; "+
		"%d escalations told to callers, %d settled by a person; %d ledger calls linearizable",
		len(actions), c.steps, c.server.duplicates(), c.faults, c.refused, busy, len(c.escalations), answered, checked)
	if len(c.faults) < len(faultKinds) || c.refused == 0 || busy == 0 || answered == 0 {
		t.Error("want every kind of fault, refusals, contention and escalations")
	}
}

type cluster struct {
	t           *testing.T
	database    *pgtest.Server
	ledger, dir string
	server      *server
	url         string
	// trap, if set, springs on the next request to its tool that reaches its moment.
	trap atomic.Pointer[trap]

	mu             sync.Mutex
	replicas       [3]*replica
	lives          int
	done           map[action]bool
	escalations    map[string]action
	faults         map[string]int
	steps, refused int
}

type trap struct {
	at     moment
	tool   string
	signal syscall.Signal
	caught chan *replica
}

// replica is one process. The cluster's lock guards waiters and away.
type replica struct {
	name   string
	cmd    *exec.Cmd
	in     io.WriteCloser
	exited chan struct{}
	// waiters have been promised an outcome. They get an empty one if the replica goes away.
	waiters map[action]chan outcome
	away    bool
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		t: t, database: pgtest.Start(t), dir: t.TempDir(), server: newServer(rand.New(rand.NewPCG(*seed, 2))),
		done: map[action]bool{}, escalations: map[string]action{}, faults: map[string]int{},
	}
	c.server.at = c.spring
	listener := httptest.NewServer(c.server)
	c.ledger, c.url = c.database.URL(t), listener.URL
	t.Cleanup(func() {
		for _, r := range c.replicas {
			if r != nil {
				<-r.exited
			}
		}
		listener.Close()
	})
	c.startAll()
	return c
}

// startAll starts the replicas at one moment, so the first time they all meet an empty database.
func (c *cluster) startAll() {
	var ready [len(c.replicas)]func()
	for i := range ready {
		ready[i] = c.start(i)
	}
	for _, wait := range ready {
		wait()
	}
}

// start returns a function that waits until the replica is ready.
func (c *cluster) start(slot int) func() {
	c.lives++
	r := &replica{name: fmt.Sprint("replica ", c.lives), exited: make(chan struct{}), waiters: map[action]chan outcome{}, away: true}
	cmd, messages := child(c.t, orders{
		Role: "replica", Name: r.name, Ledger: c.ledger, Server: c.url, Contract: contractWith(true),
		Lease: replicaLease, History: filepath.Join(c.dir, r.name),
	})
	out, err := cmd.StdoutPipe()
	check(c.t, err)
	r.cmd = cmd
	r.in, err = cmd.StdinPipe()
	check(c.t, err)
	check(c.t, cmd.Start())
	c.locked(func() { c.replicas[slot] = r })
	ready := make(chan struct{})
	go func() {
		defer close(r.exited)
		lines := bufio.NewScanner(out)
		if lines.Scan() {
			close(ready)
		}
		for lines.Scan() {
			var o outcome
			if json.Unmarshal(lines.Bytes(), &o) == nil {
				c.hear(r, o)
			}
		}
		if err := cmd.Wait(); err != nil && cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			c.t.Errorf("%s: %v\n%s", r.name, err, messages)
		}
		c.leave(r)
	}()
	return func() {
		select {
		case <-ready:
			c.locked(func() { r.away = false })
		case <-r.exited:
			c.t.FailNow()
		}
	}
}

func (c *cluster) stopAll() {
	for _, r := range c.replicas {
		check(c.t, r.in.Close())
		select {
		case <-r.exited:
		case <-time.After(patience):
			c.t.Fatalf("%s does not finish its steps", r.name)
		}
	}
}

func (c *cluster) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *cluster) hear(r *replica, o outcome) {
	c.locked(func() {
		c.steps++
		c.done[o.Action] = c.done[o.Action] || o.Done
		if o.Escalation != "" {
			c.escalations[o.Escalation] = o.Action
		}
		if strings.Contains(o.Error, "the database cannot be reached") {
			c.refused++
		}
		if waiter := r.waiters[o.Action]; waiter != nil {
			delete(r.waiters, o.Action)
			waiter <- o
		}
	})
}

func (c *cluster) leave(r *replica) {
	c.locked(func() {
		r.away = true
		for _, waiter := range r.waiters {
			waiter <- outcome{}
		}
		clear(r.waiters)
	})
}

// contend gives an action to every running replica, again and again until one has done it or put it before a person.
func (c *cluster) contend(act action) {
	var last outcome
	for deadline := time.Now().Add(patience); c.t.Context().Err() == nil && !c.t.Failed(); time.Sleep(50 * time.Millisecond) {
		outcomes, asked, ended := make(chan outcome, len(c.replicas)), 0, false
		c.locked(func() {
			for _, r := range c.replicas {
				if !r.away && json.NewEncoder(r.in).Encode(act) == nil {
					r.waiters[act] = outcomes
					asked++
				}
			}
		})
		for range asked {
			select {
			case last = <-outcomes:
				ended = ended || last.Done || last.Escalation != ""
			case <-time.After(patience):
			}
		}
		if ended {
			return
		}
		if time.Now().After(deadline) {
			c.t.Errorf("%v gets nowhere: %s", act, last.Error)
		}
	}
}

// drive works through the actions, and calls before ahead of each.
func (c *cluster) drive(actions []action, before func(n int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range lanes {
		group.Go(func() {
			for n := int(next.Add(1) - 1); n < len(actions); n = int(next.Add(1) - 1) {
				before(n)
				c.contend(actions[n])
			}
		})
	}
	group.Wait()
}

// history reads what every process logged, and counts the claims that met another caller's attempt.
func (c *cluster) history() (calls []history.Call, busy int) {
	files, err := os.ReadDir(c.dir)
	check(c.t, err)
	for _, file := range files {
		log, err := os.ReadFile(filepath.Join(c.dir, file.Name()))
		check(c.t, err)
		for line := range bytes.Lines(log) {
			var call history.Call
			// A kill can cut the last line short.
			if bytes.HasSuffix(line, []byte("\n")) {
				check(c.t, json.Unmarshal(line, &call))
				calls = append(calls, call)
			}
			if call.Verdict == store.Busy {
				busy++
			}
		}
	}
	return calls, busy
}
