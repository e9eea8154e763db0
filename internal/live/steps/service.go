// Package steps drives the engine's steps for a client that makes the attempts itself, in another process.
//
// Every instruction carries a cursor, from which any service on the same ledger can take the step up.
// What a service remembers only saves work, so one that lives for a single call will do.
package steps

import (
	"context"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
)

// Options configures a service. The zero value enforces the contract.
type Options struct {
	// Observe records each call and changes nothing: no retry, no ledger, no refusal.
	Observe bool
	// Intercept, if set, sees each attempt and status check before the client does.
	Intercept Interceptor
	// Attached means that there is one client, and that this process ends when that does.
	Attached bool
}

// Service is safe for concurrent use, and any call may be repeated.
//
// A caller reaches only the runs that it began: another's gives store.ErrNotYours. A cursor that no service
// on this ledger gave out gives engine.ErrBadTicket, and any other wrong request an *Error. The rest are the ledger's.
type Service struct {
	guard    *engine.Guard
	opts     Options
	runs     *runpool.Pool[runKey, *runState]
	families *runpool.Pool[familyKey, *family]

	conversations *runpool.Pool[conversationKey, *conversation]
	// models is made when a model is first asked, since it needs the keys of the contract's upstreams.
	models func() (*models, error)
	// lifetime bounds the work on questions.
	lifetime context.Context
	end      context.CancelFunc
	working  sync.WaitGroup
}

// MaxIdle is how long a service remembers a run or a step that nobody asks about.
const MaxIdle = 30 * time.Minute

// Estimates of memory, in bytes.
const (
	// poolBytes is for the runs, and as much again for the steps.
	poolBytes = 128 << 20
	// entryBytes is what a run or a family takes besides its texts. It bounds their number.
	entryBytes = 8 << 10
	turnBytes  = 1 << 10
)

// New returns a service, which the caller should Close before the guard.
func New(guard *engine.Guard, opts Options) *Service { return newService(guard, opts, poolBytes) }

func newService(guard *engine.Guard, opts Options, bytes int) *Service {
	limits := runpool.Limits{Idle: MaxIdle, MaxBytes: bytes}
	lifetime, end := context.WithCancel(context.Background())
	return &Service{
		guard: guard, opts: opts, lifetime: lifetime, end: end,
		runs:     runpool.New[runKey](guard.Clock(), limits, evictRun),
		families: runpool.New[familyKey](guard.Clock(), limits, func(context.Context, *family, runpool.Reason) {}),

		conversations: runpool.New[conversationKey](guard.Clock(), limits, func(context.Context, *conversation, runpool.Reason) {}),
		models:        sync.OnceValues(func() (*models, error) { return newModels(guard) }),
	}
}

// Close saves the runs without ending them, so that another process can go on with them.
// What cannot be saved stays with the guard, whose own Close reports it.
func (s *Service) Close() {
	s.end()
	s.working.Wait()
	s.conversations.Close()
	s.families.Close()
	s.runs.Close()
	s.runs.Retire(func(runKey) bool { return true })
}

// lock returns the entry under a key, which starts as the zero T, with its value locked.
func lock[K comparable, T any, V interface {
	*T
	sync.Locker
}](pool *runpool.Pool[K, V], key K) *runpool.Entry[K, V] {
	isNew := false
	entry := pool.Acquire(key, func() V {
		isNew = true
		return new(T)
	})
	if isNew {
		entry.Charge(entryBytes)
	}
	entry.Value.Lock()
	return entry
}

// unlock undoes lock.
func unlock[K comparable, V sync.Locker](entry *runpool.Entry[K, V]) {
	entry.Value.Unlock()
	entry.Release()
}

// detach lets a request that has begun go through, since its client will ask for the reply again.
// The engine would take a deadline for the step's own, so the time limit is not one.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	timer := time.AfterFunc(time.Minute, cancel)
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}
