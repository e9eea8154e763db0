// Package runpool keeps runs in memory between the requests that use them.
//
// A client may never come back, so a pool evicts what has been idle for too long, and what it has no
// room for. It never evicts a run that is in use. What then becomes of the run is up to the surface.
package runpool

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/setback-dev/setback/internal/live/engine"
)

// Limits bound a pool. Idle is required; any other is no limit if it is 0.
type Limits struct {
	// Idle is how long a run is kept after its last use.
	Idle time.Duration
	// MaxIdleRuns counts only the runs that are not in use. MaxBytes counts what has been charged to any.
	MaxIdleRuns, MaxBytes int
	// MaxUses is how often a run is acquired before another takes its place.
	MaxUses int
}

// Reason says why a run left its pool.
type Reason uint8

// The reasons.
const (
	// Expired: it had been idle for Limits.Idle.
	Expired Reason = iota + 1
	// CrowdedOut: it was the longest idle when the pool went over a limit.
	CrowdedOut
	// Retired: it reached Limits.MaxUses, or was chosen by Retire.
	Retired
)

// ledgerTimeout bounds the ledger's part in one eviction.
const ledgerTimeout = 10 * time.Second

// Pool holds a V for each key: a run, or what a surface keeps around one. It is safe for concurrent use.
type Pool[K comparable, V any] struct {
	clock   engine.Clock
	limits  Limits
	onEvict func(context.Context, V, Reason)

	mu      sync.Mutex
	entries map[K]*Entry[K, V]
	// released orders the entries by their latest release. One that is in use again
	// stays until longestIdle meets it, which spares a busy run an allocation a request.
	released     *simplelru.LRU[K, *Entry[K, V]]
	inUse, bytes int
	// stopSweep is nil unless a sweep is due.
	stopSweep func() bool

	// lifetime ends with Close.
	lifetime context.Context
	end      context.CancelFunc
	sweeping sync.WaitGroup
}

// Entry is one run's place in a pool.
type Entry[K comparable, V any] struct {
	// Value is what Acquire's open returned.
	Value V

	pool   *Pool[K, V]
	key    K
	opened sync.Once

	// The pool's lock guards the rest.
	holders, uses, bytes int
	idleSince            time.Time
	// left is 0 while the entry is in the pool.
	left Reason
}

// New returns an empty pool. onEvict must release or finish the run. It is called once for each
// that leaves, after its last Release and with no lock of the pool's held.
func New[K comparable, V any](clock engine.Clock, limits Limits, onEvict func(context.Context, V, Reason)) *Pool[K, V] {
	p := &Pool[K, V]{clock: clock, limits: limits, onEvict: onEvict, entries: map[K]*Entry[K, V]{}}
	// The list only keeps the order, since trim has several limits to apply. No size above 0 is an error.
	p.released, _ = simplelru.NewLRU[K, *Entry[K, V]](math.MaxInt, nil)
	p.lifetime, p.end = context.WithCancel(context.Background())
	return p
}

// Acquire returns the entry under a key, which the caller must Release. If there is none, open
// makes its value: only those who want the same key wait for that.
func (p *Pool[K, V]) Acquire(key K, open func() V) *Entry[K, V] {
	var evicted []*Entry[K, V]
	p.mu.Lock()
	e := p.entries[key]
	if e != nil && e.uses == p.limits.MaxUses {
		evicted = p.remove(e, Retired, evicted)
		e = nil
	}
	if e == nil {
		e = &Entry[K, V]{pool: p, key: key}
		p.entries[key] = e
	}
	e.uses++
	if e.holders == 0 {
		p.inUse++
	}
	e.holders++
	p.mu.Unlock()

	e.opened.Do(func() { e.Value = open() })
	p.evict(context.Background(), evicted)
	return e
}

// Hold keeps an entry that the caller holds in use until one more Release.
func (e *Entry[K, V]) Hold() {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	e.holders++
}

// Charge adds to what an entry that the caller holds counts against Limits.MaxBytes.
func (e *Entry[K, V]) Charge(bytes int) {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	if e.left == 0 {
		e.bytes += bytes
		e.pool.bytes += bytes
	}
}

// Release ends one use. It may evict this entry or others before it returns.
func (e *Entry[K, V]) Release() {
	p := e.pool
	var evicted []*Entry[K, V]
	p.mu.Lock()
	e.holders--
	switch {
	case e.holders > 0:
	case e.left != 0:
		evicted = append(evicted, e)
	default:
		e.idleSince = p.clock.Now()
		p.inUse--
		p.released.Add(e.key, e)
	}
	evicted = p.trim(evicted)
	p.mu.Unlock()
	p.evict(context.Background(), evicted)
}

// Retire takes the chosen keys out of the pool. Each run is evicted as soon as it is not in use.
func (p *Pool[K, V]) Retire(chosen func(K) bool) {
	var evicted []*Entry[K, V]
	p.mu.Lock()
	for key, e := range p.entries {
		if chosen(key) {
			evicted = p.remove(e, Retired, evicted)
		}
	}
	p.mu.Unlock()
	p.evict(context.Background(), evicted)
}

// Retire takes an entry that the caller holds out of the pool.
func (e *Entry[K, V]) Retire() {
	e.pool.mu.Lock()
	defer e.pool.mu.Unlock()
	if e.left == 0 {
		e.pool.remove(e, Retired, nil)
	}
}

// Has reports whether a key is in the pool.
func (p *Pool[K, V]) Has(key K) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entries[key] != nil
}

// Len returns the number of keys in the pool.
func (p *Pool[K, V]) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.entries)
}

// Close stops runs from expiring, and waits for any that are doing so. It leaves the rest as they are.
func (p *Pool[K, V]) Close() {
	p.mu.Lock()
	p.end()
	if p.stopSweep != nil {
		p.stopSweep()
	}
	p.mu.Unlock()
	p.sweeping.Wait()
}

// sweep evicts the runs that have expired.
func (p *Pool[K, V]) sweep() {
	var evicted []*Entry[K, V]
	p.mu.Lock()
	if p.lifetime.Err() != nil {
		p.mu.Unlock()
		return
	}
	p.sweeping.Add(1)
	defer p.sweeping.Done()
	for e := p.longestIdle(); e != nil && p.timeLeft(e) <= 0; e = p.longestIdle() {
		evicted = p.remove(e, Expired, evicted)
	}
	p.stopSweep = nil
	p.scheduleSweep()
	p.mu.Unlock()
	p.evict(p.lifetime, evicted)
}

func (p *Pool[K, V]) evict(ctx context.Context, evicted []*Entry[K, V]) {
	for _, e := range evicted {
		ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
		p.onEvict(ctx, e.Value, e.left)
		cancel()
	}
}

// The methods from here on need the lock.

// remove takes an entry out of the pool, and adds it to evicted unless it is in use.
func (p *Pool[K, V]) remove(e *Entry[K, V], why Reason, evicted []*Entry[K, V]) []*Entry[K, V] {
	delete(p.entries, e.key)
	p.released.Remove(e.key)
	p.bytes -= e.bytes
	e.left = why
	if e.holders > 0 {
		p.inUse--
		return evicted
	}
	return append(evicted, e)
}

// trim removes idle entries until the pool is within its limits, and sees to it that the rest will expire.
func (p *Pool[K, V]) trim(evicted []*Entry[K, V]) []*Entry[K, V] {
	for p.idleCount() > 0 && p.overLimit() {
		evicted = p.remove(p.longestIdle(), CrowdedOut, evicted)
	}
	p.scheduleSweep()
	return evicted
}

func (p *Pool[K, V]) overLimit() bool {
	tooMany := p.limits.MaxIdleRuns > 0 && p.idleCount() > p.limits.MaxIdleRuns
	tooLarge := p.limits.MaxBytes > 0 && p.bytes > p.limits.MaxBytes
	return tooMany || tooLarge
}

func (p *Pool[K, V]) scheduleSweep() {
	if p.stopSweep != nil || p.lifetime.Err() != nil {
		return
	}
	if e := p.longestIdle(); e != nil {
		p.stopSweep = p.clock.AfterFunc(p.timeLeft(e), p.sweep)
	}
}

// longestIdle returns nil if every entry is in use.
func (p *Pool[K, V]) longestIdle() *Entry[K, V] {
	for {
		_, e, found := p.released.GetOldest()
		if !found || e.holders == 0 {
			return e
		}
		p.released.RemoveOldest()
	}
}

func (p *Pool[K, V]) idleCount() int { return len(p.entries) - p.inUse }

func (p *Pool[K, V]) timeLeft(e *Entry[K, V]) time.Duration {
	return p.limits.Idle - p.clock.Now().Sub(e.idleSince)
}
