//go:build unix

package crashtest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/testing/pgtest"
	"github.com/setback-dev/setback/internal/testing/wire"
)

func TestServedReplicas(t *testing.T) {
	t.Run("proxy", func(t *testing.T) { newPair(t, "proxy").test((*pair).callProxy) })
	t.Run("step API", func(t *testing.T) { newPair(t, "serve").test((*pair).callStepAPI) })
}

// pair is two replicas of one surface on one PostgreSQL, and the callers who use them in turn.
type pair struct {
	t        *testing.T
	database *pgtest.Server
	server   *server
	ledger   string
	replicas [2]*servedReplica
	// turns counts requests, and refusals those that failed for want of the database.
	turns, refusals atomic.Int64
	// trap, if set, kills the sender of the next request that reaches its moment.
	trap atomic.Pointer[servedTrap]

	mu   sync.Mutex
	done map[action]bool
}

type servedTrap struct {
	at     moment
	tool   string
	caught chan *servedReplica
}

// servedTools begins with one whose doubts only a person can settle.
var servedTools = []string{bare, keyed, verified, identified}

type caller func(*pair, action) wire.Answer

func newPair(t *testing.T, role string) *pair {
	p := &pair{t: t, database: pgtest.Start(t), server: newServer(rand.New(rand.NewPCG(*seed, 4))), done: map[action]bool{}}
	p.server.at, p.ledger = p.spring, p.database.URL(t)
	tools := httptest.NewServer(http.HandlerFunc(p.serveMCP))
	t.Cleanup(tools.Close)
	contract := filepath.Join(t.TempDir(), "contract.yaml")
	check(t, os.WriteFile(contract, []byte(servedContract), 0o600))
	for slot := range p.replicas {
		p.replicas[slot] = &servedReplica{t: t, orders: orders{Role: role, Name: fmt.Sprint(slot), Ledger: p.ledger, Server: tools.URL, Contract: contract}}
		p.replicas[slot].start()
	}
	return p
}

func (p *pair) test(call caller) {
	t := p.t
	actions, killed := p.underFaults(call)

	// Once the replicas are gone no request is on its way, so a person can tell what happened.
	for _, r := range p.replicas {
		r.kill()
	}
	time.Sleep(2 * replicaLease)
	ledger, err := openLedger(t.Context(), p.ledger)
	check(t, err)
	person := newOperator(t, p.server, ledger, storeOf(ledger))
	defer person.close()
	person.sweep()
	person.audit(actions, true)
	answered := person.answer()

	p.server.random = nil
	for _, r := range p.replicas {
		r.start()
	}
	for _, act := range actions {
		p.insist(call, act)
		if count := p.server.count(act); count != 1 || !p.done[act] {
			t.Errorf("%v took effect %d times; reported done: %t", act, count, p.done[act])
		}
	}
	person.audit(actions, true)
	t.Logf("%d actions, %d duplicates; kills: %v; %d calls refused while the database was down; %d doubts settled by a person",
		len(actions), p.server.duplicates(), killed, p.refusals.Load(), answered)
	if p.refusals.Load() == 0 || answered == 0 {
		t.Error("want refusals and doubts")
	}
}

// underFaults has new actions made for as long as the kills take, and crashes the database half way through them.
func (p *pair) underFaults(call caller) (actions []action, killed map[moment]int) {
	var callers sync.WaitGroup
	ctx, stop := context.WithCancel(p.t.Context())
	defer callers.Wait()
	defer stop()
	for range lanes {
		callers.Go(func() {
			for ctx.Err() == nil {
				p.mu.Lock()
				act := action{fmt.Sprint(len(actions)), servedTools[len(actions)%4]}
				actions = append(actions, act)
				p.mu.Unlock()
				p.insist(call, act)
			}
		})
	}
	random, killed := rand.New(rand.NewPCG(*seed, 5)), map[moment]int{}
	for n := range *kills / 2 {
		at := []moment{afterEffect, beforeEffect, afterEffect, anyMoment}[n%4]
		victim := p.replicas[random.IntN(len(p.replicas))]
		if at == anyMoment {
			time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
			victim.kill()
		} else {
			victim = p.catch(at, servedTools[n/4%4])
		}
		victim.start()
		killed[at]++
		if n == *kills/4 {
			crashUntilRefused(p.database, func() int { return int(p.refusals.Load()) })
		}
	}
	stop()
	callers.Wait()
	return actions, killed
}

// insist repeats an action until it is done or before a person. One that has an identity goes to both replicas at once.
func (p *pair) insist(call caller, act action) {
	var ended atomic.Bool
	p.mu.Lock()
	ended.Store(p.done[act])
	p.mu.Unlock()
	once := func() {
		answer := call(p, act)
		p.noteRefusal(answer.Text)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.done[act] = p.done[act] || answer.TookEffect()
		waiting := answer.Failure != nil && answer.Failure.Waiting
		if answer.TookEffect() || waiting {
			ended.Store(true)
		}
	}
	for deadline := time.Now().Add(patience); !ended.Load() && p.t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Errorf("%v gets nowhere: %s", act, call(p, act).Text)
			return
		}
		var rival sync.WaitGroup
		if act.Tool == identified {
			rival.Go(once)
		}
		once()
		rival.Wait()
	}
}

func (p *pair) catch(at moment, tool string) *servedReplica {
	set := &servedTrap{at, tool, make(chan *servedReplica, 1)}
	p.trap.Store(set)
	select {
	case victim := <-set.caught:
		return victim
	case <-time.After(patience):
		p.t.Fatal("no write reaches the server")
		return nil
	}
}

// spring kills a request's sender. The write goes on, but a reply that is due is lost with it.
func (p *pair) spring(m moment, act action, from string) bool {
	set := p.trap.Load()
	if set == nil || set.at != m || set.tool != act.Tool || !p.trap.CompareAndSwap(set, nil) {
		return true
	}
	slot, _ := strconv.Atoi(from)
	p.replicas[slot].kill()
	set.caught <- p.replicas[slot]
	return m != afterEffect
}

func (p *pair) noteRefusal(text string) {
	if strings.Contains(text, "the database cannot be reached") {
		p.refusals.Add(1)
	}
}
