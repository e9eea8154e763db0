package setback

import (
	"context"
	"errors"
	"io"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// Contract is a recovery contract that has been loaded. It is safe for concurrent use.
type Contract struct{ loaded *contract.Contract }

// LoadContract reads a YAML file, or the built-in contract "default" or "strict".
func LoadContract(name string) (*Contract, error) { return wrapContract(contract.Load(name)) }

// ParseContract reads a contract from its text. A path in its extends is relative to the working directory.
func ParseContract(yaml []byte) (*Contract, error) {
	return wrapContract(contract.Parse("contract", yaml))
}

func wrapContract(c *contract.Contract, err error) (*Contract, error) {
	if err != nil {
		return nil, err
	}
	return &Contract{c}, nil
}

// Ledger is where writes and escalations are recorded. Packages ledger/sqlite and ledger/postgres open one.
type Ledger store.Handle

// Close closes the ledger. Close the guards that use it first.
func (l *Ledger) Close() error { return (*store.Handle)(l).Store().Close() }

// Options configures a guard. The zero value works.
type Options struct {
	// Contract is "default" if nil.
	Contract *Contract
	// Ledger makes writes and waits outlive the process. Without one, writes are refused, unless they are idempotent.
	Ledger *Ledger
	// InMemory allows writes with no Ledger. A restart then forgets them, and can repeat them.
	InMemory bool
	// Lease is how long a write may go without a sign of life from this process before its
	// outcome counts as unknown. It is renewed in the background. The default is 30 seconds.
	Lease time.Duration

	// Trace gets the native trace, one whole line a call, never two calls at once.
	Trace io.Writer
	// TracerProvider gets a span for each step and each attempt.
	TracerProvider trace.TracerProvider

	// OnProgress is told of each retry and fallback before it is made.
	OnProgress func(Progress)
	// OnEscalation is told of each matter that is put before a person.
	OnEscalation func(Escalation)
	// OnError gets the faults that cost no result, such as a trace that cannot be written. If nil, slog gets them.
	// All three may be called from several goroutines at once.
	OnError func(error)

	// Clock and Rand replace the time and the jitter, which is in [0, 1), for tests and simulations.
	Clock Clock
	Rand  func() float64
}

// Clock is a source of time. It must be safe for concurrent use.
type Clock interface {
	Now() time.Time
	// Sleep returns early, with the context's error, if that ends first.
	Sleep(ctx context.Context, d time.Duration) error
	// AfterFunc calls f after d, unless stop is called first. It must not call f before it returns.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

// Progress is a recovery that is under way.
type Progress struct {
	Run, Step, Tool string
	Class           failure.Class
	Decision        failure.Decision
	// Retry counts from 1, and Retries is the most that may be made: 0 if there is no limit. Both are 0 for a fallback.
	Retry, Retries int
	// Delay is the wait before the move.
	Delay time.Duration
	// Text says all that to a person, as in "retrying 2 / 3: get_order failed with timeout".
	Text string
}

// Guard enforces a contract. Its runs share its breakers. It is safe for concurrent use.
type Guard engine.Guard

func (g *Guard) engine() *engine.Guard { return (*engine.Guard)(g) }

// New returns a guard.
func New(opts Options) (*Guard, error) {
	if opts.Lease < 0 {
		return nil, errors.New("setback: Options.Lease is negative")
	}
	if opts.InMemory && opts.Ledger != nil {
		return nil, errors.New("setback: Options.InMemory and Options.Ledger contradict each other")
	}
	if opts.Contract == nil {
		var err error
		if opts.Contract, err = LoadContract(contract.Default); err != nil {
			return nil, err
		}
	}
	if opts.Contract.loaded == nil {
		return nil, errors.New("setback: Options.Contract did not come from LoadContract or ParseContract")
	}
	inner := engine.Options{
		Contract: opts.Contract.loaded, Lease: opts.Lease, Trace: opts.Trace, Tracer: opts.TracerProvider,
		OnError: opts.OnError, Clock: opts.Clock, Rand: opts.Rand, RefuseWrites: opts.Ledger == nil && !opts.InMemory,
	}
	if opts.Ledger != nil {
		inner.Store = (*store.Handle)(opts.Ledger).Store()
		if inner.Store == nil {
			return nil, errors.New("setback: Options.Ledger did not come from a ledger package's Open")
		}
	}
	if opts.OnProgress != nil {
		inner.OnProgress = func(p engine.Progress) { opts.OnProgress(Progress(p)) }
	}
	if opts.OnEscalation != nil {
		inner.OnEscalation = func(e store.Escalation) { opts.OnEscalation(publicEscalation(&e)) }
	}
	return (*Guard)(engine.New(inner)), nil
}

// Close saves what is still held in memory. It returns that failure, or the first one to write the trace.
// It closes neither the ledger nor the trace.
func (g *Guard) Close() error {
	if err := g.engine().Err(); err != nil {
		return err
	}
	return g.engine().Close()
}
