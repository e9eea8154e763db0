//go:build unix

package crashtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// anyMoment is a kill at a random time in a process's life, from before it opens the ledger to its end.
const anyMoment moment = "at a random time"

func TestKills(t *testing.T) {
	k := newKiller(t, true)
	for k.kills < *kills {
		k.finishTask()
	}
	t.Logf("%d kills in %d tasks of %d writes: %v; %d doubts settled by a person; %d duplicates",
		k.kills, k.tasks, taskWrites, k.moments, k.answered, k.server.duplicates())
	if k.server.duplicates() > 0 || k.moments[afterEffect] == 0 || k.answered == 0 {
		t.Error("want no duplicate, from kills that lose replies and leave doubts")
	}
}

// Without this control, TestKills might pass because it cannot see a duplicate.
func TestKillsWithoutALedger(t *testing.T) {
	k := newKiller(t, false)
	for k.kills < *kills/4 {
		k.finishTask()
	}
	if t.Logf("%d kills: %d duplicates", k.kills, k.server.duplicates()); k.server.duplicates() == 0 {
		t.Error("found no duplicate")
	}
}

const taskWrites = 8

type killer struct {
	t          *testing.T
	random     *rand.Rand
	server     *server
	withLedger bool
	dir        string
	// lifetime is how long the latest process that was not killed took.
	lifetime time.Duration

	tasks, lives, kills, answered int
	moments                       map[moment]int
}

func newKiller(t *testing.T, withLedger bool) *killer {
	k := &killer{t: t, random: rand.New(rand.NewPCG(*seed, 0)), withLedger: withLedger, dir: t.TempDir(), moments: map[moment]int{}}
	// The control's duplicates must come from the kills alone.
	if k.server = newServer(nil); withLedger {
		k.server.random = rand.New(rand.NewPCG(*seed, 1))
	}
	return k
}

// finishTask starts an agent on a new task again and again, until all of its writes are done.
func (k *killer) finishTask() {
	o := orders{Role: "task", Run: fmt.Sprint("task ", k.tasks), Contract: contractWith(false)}
	// The lease outlasts the test, so each death has to be noticed for what it is.
	if o.Lease = 24 * time.Hour; k.withLedger {
		// Some kills should meet a ledger that is being made, and some one that has a past.
		o.Ledger = filepath.Join(k.dir, fmt.Sprint(k.tasks/4, ".db"))
	}
	for _, n := range k.random.Perm(taskWrites) {
		o.Actions = append(o.Actions, action{fmt.Sprint(k.tasks, ".", n), []string{keyed, verified, identified, bare}[n%4]})
	}
	k.tasks++
	for lives := 0; lives < 100; lives++ {
		outcomes, killed := k.live(o, lives < 12 && k.lives > 0)
		done := 0
		for _, out := range outcomes {
			if out.Done {
				done++
			}
		}
		// After some kills nobody looks, so that the next agent finds the files as they were left.
		if k.withLedger && (!killed || k.random.IntN(2) == 0) {
			k.inspect(o, killed)
		}
		if done == taskWrites && !killed {
			for _, act := range o.Actions {
				if k.server.count(act) == 0 {
					k.t.Fatalf("%v was reported done, and never took effect", act)
				}
			}
			return
		}
	}
	k.t.Fatalf("%s never finished", o.Run)
}

func (k *killer) inspect(o orders, killed bool) {
	ledger, err := openLedger(k.t.Context(), o.Ledger)
	check(k.t, err)
	person := newOperator(k.t, k.server, ledger, storeOf(ledger))
	defer person.close()
	// An agent that ends by itself has escalated its own doubts. A dead one's are found by a sweep.
	person.audit(o.Actions, !killed)
	if !killed || k.random.IntN(3) == 0 {
		person.sweep()
		person.audit(o.Actions, true)
		k.answered += person.answer()
	}
}

// live runs one process and, if it is mortal, kills it at a random point that it may or may not reach.
func (k *killer) live(o orders, mortal bool) (outcomes []outcome, killed bool) {
	t := k.t
	when := []moment{beforeEffect, afterEffect, afterEffect, afterReply, duringCheck, anyMoment, anyMoment}[k.random.IntN(7)]
	var countdown atomic.Int64
	countdown.Store(int64(1 + k.random.IntN(map[bool]int{true: 1, false: 3}[when == duringCheck])))
	delay := time.Duration(k.random.Float64() * float64(map[bool]time.Duration{true: k.lifetime, false: time.Millisecond}[when == anyMoment]))

	// Each process has a listener of its own. Once that has closed, no request of the process can still arrive.
	listener := httptest.NewUnstartedServer(k.server)
	k.lives++
	o.Name, o.Server = fmt.Sprint("life ", k.lives), "http://"+listener.Listener.Addr().String()
	cmd, messages := child(t, o)
	var printed bytes.Buffer
	cmd.Stdout = &printed
	kill := sync.OnceFunc(func() { _ = cmd.Process.Kill() })
	k.server.at = func(m moment, _ action, _ string) bool {
		if !mortal || m != when || countdown.Add(-1) != 0 {
			return true
		}
		if m == afterReply {
			time.Sleep(delay)
		}
		kill()
		return false
	}
	start := time.Now()
	check(t, cmd.Start())
	listener.Start()
	if mortal && when == anyMoment {
		defer time.AfterFunc(delay, kill).Stop()
	}
	err := cmd.Wait()
	listener.Close()

	if killed = cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL; killed {
		k.kills++
		k.moments[when]++
	} else if k.lifetime = time.Since(start); err != nil {
		t.Fatalf("%s: %v\n%s", o.Name, err, messages)
	}
	for lines := json.NewDecoder(&printed); lines.More(); {
		var out outcome
		check(t, lines.Decode(&out))
		outcomes = append(outcomes, out)
	}
	return outcomes, killed
}
