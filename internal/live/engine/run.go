package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// RunOptions describes a run.
type RunOptions struct {
	ID, Task string
	// Project is the folder in which the agent works, or "".
	Project string
	// Scope is where an equal call counts as a repeat. The default is the run.
	Scope store.Scope
	// Caller is the credential that the run comes with, or "".
	Caller         store.Caller
	Labels         map[string]string
	CustomerFacing bool
	EstimatedCost  float64
	Timeout        time.Duration
	// Fresh means that the id has never been used, so the ledger need not be asked.
	Fresh bool
	// Unwatched leaves the run out of Options.Journal, so that it reaches the ledger only if it fails or writes.
	Unwatched bool
	// Beside means that the surface stands beside the run's program, and sees it neither start nor end.
	Beside bool
	// Inferred means that nobody gave the id as a run's, so it may well be that of a single request.
	Inferred bool
}

// Run is one task's steps. It is safe for concurrent use.
type Run struct {
	guard *Guard
	// header has no events.
	header trace.Run
	scope  store.Scope
	caller store.Caller
	// life tells this execution from earlier ones under the same id. prefix opens the ids of its events.
	life, prefix string
	began        time.Time
	// durable means that what a resumed run needs is worth saving.
	durable, resumed bool
	// named means that the id is that of one task, in which other processes may take part.
	named, beside, idWasGiven bool
	// fresh means that the id was made up for a run that need not be one task.
	fresh bool
	// liveView limits the plain successes that are saved of a run whose every other event is. It is nil for any other run.
	liveView *rate.Limiter

	// checkEveryCall means that even a read must be checked before it is sent.
	checkEveryCall atomic.Bool
	saveFailing    atomic.Bool
	// disowned means that the ledger has the id as another caller's.
	disowned atomic.Bool
	// turn is held during a ledger call.
	turn chan struct{}

	mu      sync.Mutex
	tracker *episode.Tracker
	count   int
	line    []byte
	// faults are reported when the lock is released.
	faults []error

	journal store.Journal
	// opened means that the journal has had the run_start; stored, that the ledger may know the run.
	opened, stored bool
	stopSave       func() bool
	saveDelay      time.Duration

	sharing

	// status is what the next journal says of the run, or "" if this process has no news of that.
	status              failure.Status
	ended               bool
	progress, stoppedBy string
	effects             []store.Effect
	effectAt            map[string]int
	// unledgered has the undescribed tools that have succeeded out of the tracker's sight, and may be writes.
	unledgered []string
	// stops has the latest failure of each step that has not since succeeded.
	stops []stepEnding

	// inboxEntries has those that an episode's recovery makes moot.
	inboxEntries map[*episode.Episode][]string
	// heldCalls has the event that shows each approval being asked for, by topic.
	heldCalls map[string]string
	// announced has the entries that OnEscalation has had, and tracedDecisions those whose decisions the trace has.
	announced, tracedDecisions map[string]bool
	deadlines                  []func() bool
}

// Run starts a run, or takes up one that was waiting or was cut off. A run that has been finished
// starts again with new budgets, and replays its writes. If the ledger cannot be read, reads still work.
func (g *Guard) Run(ctx context.Context, opts RunOptions) *Run {
	r := g.newRun(opts)
	r.mu.Lock()
	defer r.unlock()
	var history []trace.Event
	if !opts.Fresh {
		var err error
		if history, err = r.restore(ctx); err != nil {
			r.report(fmt.Errorf("the history of run %s could not be read: %w", opts.ID, err))
		}
	}
	r.updateChecks()
	if g.trace != nil && !r.Disowned() {
		r.report(g.trace.write([]byte(r.opening() + "\n")))
	}
	// A program's own trace has its earlier lives already.
	if r.beside {
		r.relay(history)
	}
	return r
}

func (g *Guard) newRun(opts RunOptions) *Run {
	r := &Run{
		guard: g, scope: cmp.Or(opts.Scope, store.RunScope(opts.ID)), caller: opts.Caller, began: g.clock.Now(), turn: make(chan struct{}, 1),
		status: store.Running, durable: g.opts.Store != nil || !opts.Fresh,
		prefix: g.newPrefix(), beside: opts.Beside, fresh: opts.Fresh, named: !opts.Fresh && opts.Scope != store.UnnamedScope(opts.ID),
		header: trace.Run{
			ID: opts.ID, Task: opts.Task, Project: opts.Project, Labels: opts.Labels, CustomerFacing: opts.CustomerFacing,
			EstimatedCost: opts.EstimatedCost, Timeout: opts.Timeout, Joined: opts.Beside,
		},
	}
	if g.opts.Journal && !opts.Unwatched {
		const successesASecond = 20
		r.liveView = rate.NewLimiter(successesASecond, successesASecond)
	}
	r.tentative, r.idWasGiven = opts.Inferred, r.named && !opts.Inferred
	r.nextLook.Store(never)
	if !opts.Fresh {
		r.life = rand.Text()
	}
	return r
}

// ID returns the run's id.
func (r *Run) ID() string { return r.header.ID }

// Guard returns the guard that started the run.
func (r *Run) Guard() *Guard { return r.guard }

// Disowned reports that the run's id has turned out to be another caller's. Nothing of it may then be passed on.
func (r *Run) Disowned() bool { return r.disowned.Load() }

// Restart tells the ledger that the run's program is starting again, for calls whose Life is store.LatestLife.
func (r *Run) Restart(ctx context.Context) error {
	r.mu.Lock()
	defer r.unlock()
	r.journal.Restarts = true
	return r.flush(ctx)
}

func (r *Run) watched() bool { return r.liveView != nil }

// updateChecks closes the fast path while anything in the run could stand against a read.
func (r *Run) updateChecks() {
	troubled := r.tracker != nil && r.tracker.HasOpenEpisode()
	over := r.ended || r.stoppedBy != ""
	r.checkEveryCall.Store(troubled || over || len(r.saved.Halts) > 0 || r.guard.contract.CapsRuns())
}

// Observe records a call that the engine had no say in.
func (r *Run) Observe(spec StepSpec, started time.Time, o Outcome) {
	s := r.Step(context.Background(), spec)
	s.sent = started
	r.mu.Lock()
	defer r.unlock()
	s.spend(&o)
	event := s.describe(&o).Event
	// No resend rests on this record, so a guess that nothing happened is left for the audit to make.
	if f := s.latest.finding; f.Effect != f.Proven() {
		event.Call.Result.Effect = ""
	}
	r.record(event, r.watched())
}

// put sets a key in a map that most runs never need, and so do not make.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
