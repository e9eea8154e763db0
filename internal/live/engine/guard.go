// Package engine runs steps under a contract: it checks, saves intent, classifies, decides and records.
// It sends nothing itself. Every surface is a loop over Begin and End.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	oteltrace "go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Options configures a guard. Only Contract is required.
type Options struct {
	Contract *contract.Contract
	// Store is the ledger, which the guard does not close. Without one, nothing outlives the process.
	Store store.Store
	// RefuseWrites is for a guard with no Store, which would repeat its writes after a restart.
	RefuseWrites bool
	// Trace gets one whole line of native trace a call.
	Trace  io.Writer
	Tracer oteltrace.TracerProvider
	// Journal saves every event to the store within moments, for live views. Otherwise
	// the store gets only what a resumed run needs.
	Journal bool
	// Lease is how long an attempt may go without a sign of life. The default is 30 seconds.
	Lease time.Duration

	Clock Clock
	// Rand returns a number in [0, 1), for jitter and event ids. Keys never come from it.
	Rand func() float64

	// These are called with no lock held, possibly from several goroutines at once.
	OnProgress   func(Progress)
	OnEscalation func(store.Escalation)
	// OnError gets the faults that cost no result, such as a trace that cannot be written. The default logs them.
	OnError func(error)
}

// Progress is a recovery that is under way.
type Progress struct {
	Run, Step, Tool string
	Class           failure.Class
	Decision        failure.Decision
	// Retry counts from 1, and Retries is the most that may be made: 0 if there is no limit. Both are 0 for a fallback.
	Retry, Retries int
	Delay          time.Duration
	Text           string
}

// Guard holds what runs share. It is safe for concurrent use.
type Guard struct {
	opts     Options
	contract *contract.Contract
	timing   contract.Timing
	hash     func() string
	store    store.Store
	clock    Clock
	tracer   oteltrace.Tracer
	breakers breakers
	profiles profiles

	randMu sync.Mutex

	traceMu  sync.Mutex
	traceErr error
	// torn means that the trace ends in part of a line.
	torn, traceFailing bool

	mu sync.Mutex
	// unsaved has the runs whose journals are waiting for a transaction.
	unsaved map[*Run]struct{}
	// backlog has the ledger writes that failed after their attempt was sent, in order.
	backlog   []func(context.Context) error
	stopRetry func() bool
	closed    bool
	draining  sync.Mutex
	timers    sync.WaitGroup
}

// New returns a guard. It starts no goroutine.
func New(opts Options) *Guard {
	const defaultLease = 30 * time.Second
	opts.Lease = cmp.Or(opts.Lease, defaultLease)
	g := &Guard{
		opts: opts, contract: opts.Contract, timing: opts.Contract.Timing(), hash: sync.OnceValue(opts.Contract.Hash),
		store: opts.Store, clock: opts.Clock, unsaved: map[*Run]struct{}{},
	}
	if g.clock == nil {
		g.clock = wallClock{}
	}
	if g.store == nil {
		g.store = store.NewMemory(g.clock.Now)
	}
	if opts.Tracer != nil {
		g.tracer = opts.Tracer.Tracer("github.com/setback-dev/setback")
	}
	g.breakers.threshold, g.breakers.cooldown = g.timing.BreakerFailures, g.timing.BreakerCooldown
	return g
}

// Contract returns the contract that the guard enforces.
func (g *Guard) Contract() *contract.Contract { return g.contract }

// Store returns the ledger.
func (g *Guard) Store() store.Store { return g.store }

// Clock returns the guard's clock.
func (g *Guard) Clock() Clock { return g.clock }

// Lease returns how long an attempt may go without a sign of life.
func (g *Guard) Lease() time.Duration { return g.opts.Lease }

func (g *Guard) random() float64 {
	if g.opts.Rand == nil {
		return rand.Float64()
	}
	g.randMu.Lock()
	defer g.randMu.Unlock()
	return g.opts.Rand()
}

func (g *Guard) report(err error) {
	switch {
	case err == nil:
	case g.opts.OnError != nil:
		g.opts.OnError(err)
	default:
		slog.Warn("setback: " + err.Error())
	}
}

// after is the clock's AfterFunc for work that Close cancels, or waits for if it has begun.
func (g *Guard) after(d time.Duration, f func()) (stop func() bool) {
	return g.clock.AfterFunc(d, func() {
		g.mu.Lock()
		if g.closed {
			g.mu.Unlock()
			return
		}
		g.timers.Add(1)
		g.mu.Unlock()
		defer g.timers.Done()
		f()
	})
}

// ledgerTimeout bounds a ledger call that must go ahead though its caller has given up.
const ledgerTimeout = 10 * time.Second

func detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), ledgerTimeout)
}

// later keeps a ledger write that failed, and tries it until it works.
func (g *Guard) later(write func(context.Context) error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	const most = 100_000
	if len(g.backlog) < most {
		g.backlog = append(g.backlog, write)
	}
	g.retryBacklog()
}

func (g *Guard) retryBacklog() {
	if g.stopRetry != nil || len(g.backlog) == 0 {
		return
	}
	g.stopRetry = g.after(time.Second, func() {
		ctx, cancel := detached(context.Background())
		defer cancel()
		_ = g.drain(ctx)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.stopRetry = nil
		g.retryBacklog()
	})
}

// drain works through the backlog, up to its first error. It leaves the work to whoever is already at it.
func (g *Guard) drain(ctx context.Context) error {
	if !g.draining.TryLock() {
		return nil
	}
	defer g.draining.Unlock()
	for {
		g.mu.Lock()
		backlog := g.backlog
		g.mu.Unlock()
		if len(backlog) == 0 {
			return nil
		}
		if err := backlog[0](ctx); err != nil && !errors.Is(err, store.ErrStale) && !errors.Is(err, store.ErrNotFound) {
			return fmt.Errorf("%d records could not be saved to the ledger: %w", len(backlog), err)
		}
		g.mu.Lock()
		g.backlog = g.backlog[1:]
		g.mu.Unlock()
	}
}

// Wait returns once an escalation has been decided, has expired or no longer matters.
func (g *Guard) Wait(ctx context.Context, id string) (store.Escalation, error) {
	const slowest = 500 * time.Millisecond
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, slowest) {
		e, err := g.store.Escalation(ctx, id)
		// Waiting outlasts a ledger that is away for a while.
		if err == nil && e.State != store.Open || errors.Is(err, store.ErrNotFound) {
			return e, err
		}
		if stopped := g.clock.Sleep(ctx, pause); stopped != nil {
			return e, stopped
		}
	}
}

// Close saves what is still held in memory, and returns that failure or the trace's first.
func (g *Guard) Close() error {
	g.mu.Lock()
	g.closed = true
	if g.stopRetry != nil {
		g.stopRetry()
	}
	g.mu.Unlock()
	g.timers.Wait()

	ctx, cancel := detached(context.Background())
	defer cancel()
	err := g.drain(ctx)
	g.mu.Lock()
	runs := slices.Collect(maps.Keys(g.unsaved))
	g.mu.Unlock()
	for _, r := range runs {
		err = cmp.Or(err, r.Flush(ctx))
	}
	g.traceMu.Lock()
	defer g.traceMu.Unlock()
	return errors.Join(err, g.traceErr)
}
