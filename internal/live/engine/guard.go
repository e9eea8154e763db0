// Package engine runs steps under a contract: it checks, saves intent, classifies, decides and records.
// It sends nothing itself, and holds no policy. Every surface is a loop over Begin and End, which drive
// the state machine in machine.go.
//
// A run has one lock, for itself and all its steps. Their exported methods take it, and the others are called with it
// held. Run.unlocked lets go of it for the length of a ledger call or a callback.
package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	oteltrace "go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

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
	opts          Options
	contract      *contract.Contract
	timing        contract.Timing
	hash          func() string
	store         store.Store
	clock         Clock
	tracer        oteltrace.Tracer
	breakers      breakers
	tools, models profiles
	backlog       backlog
	// deliveries has the latest of each recent call, by its name.
	deliveries *lru.Cache[string, delivery]
	// trace is nil if none is written.
	trace *traceWriter

	// These limit the trips to the ledger that only keep the processes of a run in step.
	eagerReads, eagerSaves, undoReads *rate.Limiter
	undosAwayUntil                    atomic.Int64

	// These are the contract's answers, which steps ask for often.
	bindsAnswers, bindsRuns, hasUndo bool

	randMu sync.Mutex
	// mark opens the id of every event of this guard's.
	mark atomic.Pointer[string]

	mu sync.Mutex
	// unsaved has the runs whose journals are waiting for a transaction.
	unsaved map[*Run]struct{}
	closed  bool
	timers  sync.WaitGroup
}

// DefaultLease is that of Options.
const DefaultLease = 30 * time.Second

// New returns a guard. It starts no goroutine.
func New(opts Options) *Guard {
	opts.Lease = cmp.Or(opts.Lease, DefaultLease)
	g := &Guard{
		opts: opts, contract: opts.Contract, timing: opts.Contract.Timing(), hash: sync.OnceValue(opts.Contract.Hash),
		store: opts.Store, clock: opts.Clock, unsaved: map[*Run]struct{}{},
		bindsAnswers: opts.Contract.BindsAnswers(), bindsRuns: opts.Contract.BindsRuns(), hasUndo: opts.Contract.HasUndo(),
		eagerReads: rate.NewLimiter(eagerASecond, eagerASecond), undoReads: rate.NewLimiter(eagerASecond, eagerASecond),
		// A commit costs many times what a read does.
		eagerSaves: rate.NewLimiter(eagerASecond/40, eagerASecond),
	}
	g.deliveries, _ = lru.New[string, delivery](4096)
	if g.clock == nil {
		g.clock = wallClock{}
	}
	if g.store == nil {
		g.store = store.NewMemory(g.clock.Now)
	}
	if opts.Tracer != nil {
		g.tracer = opts.Tracer.Tracer("github.com/setback-dev/setback")
	}
	if opts.Trace != nil {
		g.trace = &traceWriter{out: opts.Trace}
	}
	g.backlog.after, g.backlog.report = g.after, g.report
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

// newPrefix opens the ids of one Run's events.
func (g *Guard) newPrefix() string {
	own := strconv.FormatUint(uint64(g.random()*(1<<30)), 36)
	if isFirst := g.mark.CompareAndSwap(nil, &own); isFirst {
		return own + "-"
	}
	return *g.mark.Load() + "." + own + "-"
}

func (g *Guard) madeID(event string) bool { return strings.HasPrefix(event, *g.mark.Load()) }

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

// Wait returns once an escalation has been decided, has expired or no longer matters.
func (g *Guard) Wait(ctx context.Context, id string) (store.Escalation, error) {
	const slowest = 500 * time.Millisecond
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, slowest) {
		e, err := g.store.Escalation(ctx, id)
		// Waiting outlasts a ledger that is away for a while.
		answered := err == nil && e.State != store.Open
		if answered || errors.Is(err, store.ErrNotFound) {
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
	g.mu.Unlock()
	g.backlog.stopRetrying()
	g.timers.Wait()

	ctx, cancel := detached(context.Background())
	defer cancel()
	err := g.backlog.drain(ctx)
	g.mu.Lock()
	runs := slices.Collect(maps.Keys(g.unsaved))
	g.mu.Unlock()
	for _, r := range runs {
		err = cmp.Or(err, r.Flush(ctx))
	}
	if g.trace != nil {
		return errors.Join(err, g.trace.firstFailure())
	}
	return err
}
