package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// RunOptions describes a run.
type RunOptions struct {
	ID, Task string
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

	status failure.Status
	// costCapped means that a step was refused because the run had cost too much.
	ended, costCapped   bool
	progress, stoppedBy string
	cost                float64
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
	r := &Run{
		guard: g, scope: cmp.Or(opts.Scope, store.RunScope(opts.ID)), caller: opts.Caller, began: g.clock.Now(), turn: make(chan struct{}, 1),
		status: store.Running, durable: g.opts.Store != nil || !opts.Fresh,
		prefix: strconv.FormatUint(uint64(g.random()*(1<<30)), 36) + "-",
		header: trace.Run{
			ID: opts.ID, Task: opts.Task, Labels: opts.Labels, CustomerFacing: opts.CustomerFacing,
			EstimatedCost: opts.EstimatedCost, Timeout: opts.Timeout,
		},
	}
	if g.opts.Journal && !opts.Unwatched {
		const successesASecond = 20
		r.liveView = rate.NewLimiter(successesASecond, successesASecond)
	}
	r.mu.Lock()
	defer r.unlock()
	if !opts.Fresh {
		r.life = rand.Text()
		if err := r.restore(ctx); err != nil && !errors.Is(err, store.ErrNotFound) {
			r.report(fmt.Errorf("the history of run %s could not be read: %w", opts.ID, err))
		}
	}
	r.updateChecks()
	if g.trace != nil && !r.Disowned() {
		r.report(g.trace.write([]byte(r.opening() + "\n")))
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
	r.checkEveryCall.Store(troubled || over || r.guard.contract.CapsRuns())
}

// restore replays the run's events, which gives every situation back.
func (r *Run) restore(ctx context.Context) error {
	g := r.guard
	saved, err := g.store.Run(ctx, r.header.ID)
	if err != nil {
		return err
	}
	if !saved.Admits(r.caller) {
		r.disowned.Store(true)
		return nil
	}
	r.stored, r.stoppedBy = true, saved.StoppedBy
	effects, err := g.store.Effects(ctx, saved.ID)
	for i := range effects {
		r.noteEffect(&effects[i])
	}
	unfinished := saved.Status == store.Running || saved.Status == failure.StatusWaiting
	if err != nil || !unfinished {
		return err
	}
	lines, err := g.store.Events(ctx, saved.ID)
	if err != nil {
		return err
	}
	r.resumed, r.cost = true, saved.Cost
	r.replayEvents(lines)
	return nil
}

func (r *Run) replayEvents(lines []string) {
	var past trace.Run
	for _, line := range lines {
		event := jsontree.Parse(line)
		if trace.TypeOf(event) == trace.RunStart && !event.Get("resumed").True() {
			past = trace.Run{}
		}
		past.Append(event)
	}
	h := &r.header
	h.Task, h.CustomerFacing = cmp.Or(h.Task, past.Task), h.CustomerFacing || past.CustomerFacing
	h.EstimatedCost, h.Timeout = cmp.Or(h.EstimatedCost, past.EstimatedCost), cmp.Or(h.Timeout, past.Timeout)
	for i := range past.Events {
		var described *call.Call
		if past.Events[i].Call != nil {
			described = r.describe(&past.Events[i])
		}
		r.track().Add(&past.Events[i], described)
	}
	r.track().Add(&trace.Event{Type: trace.RunStart, Time: r.began}, nil)
	for _, e := range r.tracker.Unreported() {
		r.watchDeadline(e)
	}
}

// Answer records the run's answer, unless the contract bars it: a required step has not passed, or
// the answer rests on a fallback whose terms it does not meet.
func (r *Run) Answer(text string, sources []string) error {
	r.mu.Lock()
	defer r.unlock()
	answer := &trace.Event{Type: trace.FinalAnswer, Text: trace.Clip(text), Detail: &trace.Detail{Sources: sources}}
	for _, taken := range r.track().Answering(answer) {
		if refusal := r.guard.contract.AdmitAnswer(&taken.Situation, taken.Move); refusal != nil {
			return &failure.Error{
				Run: r.header.ID, Tool: "the answer", Class: refusal.Class, Refused: true, Reason: refusal.Reason, Lifts: refusal.Lifts,
				Record: failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectNotOccurred, Retry: failure.RetryAfterChange, Next: failure.NextStop},
			}
		}
	}
	r.emit(answer, nil)
	return nil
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
