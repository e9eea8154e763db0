package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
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
	// watched means that every event is saved.
	watched bool

	// wary means that even a read must be checked before it is sent.
	wary        atomic.Bool
	saveFailing atomic.Bool
	// disowned means that the ledger has the id as another caller's.
	disowned atomic.Bool
	// turn is held during a ledger call.
	turn chan struct{}

	mu      sync.Mutex
	tracker *episode.Tracker
	count   int
	line    []byte
	// fault is reported when the lock is released.
	fault error

	journal store.Journal
	// opened means that the journal has had the run_start; stored, that the ledger may know the run.
	opened, stored bool
	stopSave       func() bool
	saveWithin     time.Duration

	status failure.Status
	// capped means that a step was refused because the run had cost too much.
	ended, capped       bool
	progress, stoppedBy string
	cost                float64
	effects             []store.Effect
	// unledgered has the undescribed tools that have succeeded out of the tracker's sight, and may be writes.
	unledgered []string
	// sampled counts the plain successes saved since sampledAt.
	sampled   int
	sampledAt time.Time
	effectAt  map[string]int
	// stops has the latest failure of each step that has not since succeeded.
	stops []stopped
	// asked has the inbox entries that an episode's recovery makes moot.
	asked map[*episode.Episode][]string
	// held has the event that shows each approval being asked for, and announced the entries that OnEscalation has had.
	held      map[string]string
	announced map[string]bool
	deadlines []func() bool
}

type stopped struct {
	key     string
	failure *failure.Error
	// episode is nil if nothing was sent. handedBack means that a model may yet deal with it.
	episode    *episode.Episode
	handedBack bool
}

// Run starts a run, or takes up one that was waiting or was cut off. A run that has been finished
// starts again with new budgets, and replays its writes. If the ledger cannot be read, reads still work.
func (g *Guard) Run(ctx context.Context, opts RunOptions) *Run {
	r := &Run{
		guard: g, scope: cmp.Or(opts.Scope, store.RunScope(opts.ID)), caller: opts.Caller, began: g.clock.Now(), turn: make(chan struct{}, 1),
		status: store.Running, durable: g.opts.Store != nil || !opts.Fresh, watched: g.opts.Journal && !opts.Unwatched,
		prefix: strconv.FormatUint(uint64(g.random()*(1<<30)), 36) + "-",
		header: trace.Run{
			ID: opts.ID, Task: opts.Task, Labels: opts.Labels, CustomerFacing: opts.CustomerFacing,
			EstimatedCost: opts.EstimatedCost, Timeout: opts.Timeout,
		},
	}
	r.mu.Lock()
	defer r.unlock()
	if !opts.Fresh {
		r.life = rand.Text()
		if err := r.restore(ctx); err != nil && !errors.Is(err, store.ErrNotFound) {
			r.fault = fmt.Errorf("the history of run %s could not be read: %w", opts.ID, err)
		}
	}
	r.wary.Store(r.tracker != nil && r.tracker.HasOpenEpisode() || r.stoppedBy != "" || g.contract.CapsRuns())
	if g.opts.Trace != nil && !r.Disowned() {
		r.writeTrace([]byte(r.opening() + "\n"))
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
	r.journal.Restarts = true
	r.unlock()
	return r.Flush(ctx)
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
	if err != nil || saved.Status != store.Running && saved.Status != failure.StatusWaiting {
		return err
	}
	lines, err := g.store.Events(ctx, saved.ID)
	if err != nil {
		return err
	}
	var past trace.Run
	for _, line := range lines {
		event := jsontree.Parse(line)
		if trace.TypeOf(event) == trace.RunStart && !event.Get("resumed").True() {
			past = trace.Run{}
		}
		past.Append(event)
	}
	r.resumed, r.cost = true, saved.Cost
	h := &r.header
	h.Task, h.CustomerFacing = cmp.Or(h.Task, past.Task), h.CustomerFacing || past.CustomerFacing
	h.EstimatedCost, h.Timeout = cmp.Or(h.EstimatedCost, past.EstimatedCost), cmp.Or(h.Timeout, past.Timeout)
	for i := range past.Events {
		var step *call.Call
		if past.Events[i].Call != nil {
			step = call.Describe(g.contract, &past.Events[i])
		}
		r.track().Add(&past.Events[i], step)
	}
	r.track().Add(&trace.Event{Type: trace.RunStart, Time: r.began}, nil)
	for _, e := range r.tracker.Unreported() {
		r.stepOf(e).watchDeadline()
	}
	return nil
}

// The methods from here to Answer need the run's lock.

func (r *Run) noteEffect(e *store.Effect) {
	brief := *e
	const enough = 120
	brief.Result, brief.Note, brief.Arguments = "", "", redact.Excerpt(maskedJSON(e.Arguments), enough)
	if at, known := r.effectAt[e.ID]; known {
		r.effects[at] = brief
		return
	}
	if r.effectAt == nil {
		r.effectAt = map[string]int{}
	}
	r.effectAt[e.ID], r.effects = len(r.effects), append(r.effects, brief)
}

// made lists what the run has done to the world, or may have.
func (r *Run) made() (list []store.EffectSummary) {
	for i := range r.effects {
		e := &r.effects[i]
		if e.State == failure.EffectNotOccurred || r.guard.profile(e.Via, false).tool.Effect == trace.Read {
			continue
		}
		state := e.State
		if state == store.Pending {
			state = failure.EffectUnknown
		}
		list = append(list, store.EffectSummary{Step: e.Step, Tool: e.Via, Arguments: e.Arguments, Effect: state, Cleanup: e.Cleanup})
	}
	// A tool that nobody described is not in the ledger, but a person should still hear of it.
	for _, tool := range r.unledgered {
		list = append(list, store.EffectSummary{Tool: tool, Effect: failure.EffectOccurred})
	}
	if r.tracker != nil {
		for _, e := range r.tracker.Effects {
			if s := e.Call; s.Call.Effect == "" && e.Effect != failure.EffectNotOccurred {
				list = append(list, store.EffectSummary{Step: s.Call.Step, Tool: s.Call.Name, Effect: e.Effect})
			}
		}
	}
	return list
}

func (r *Run) noteStop(stop stopped) {
	r.stops = slices.DeleteFunc(r.stops, func(other stopped) bool {
		return other.key == stop.key || other.episode != nil && (!other.episode.Open() || other.episode == stop.episode)
	})
	if stop.failure != nil {
		const most = 1000
		r.stops = append(r.stops[max(len(r.stops)-most+1, 0):], stop)
	}
}

// Answer records the run's answer, unless the contract bars it: a required step has not passed, or
// the answer rests on a fallback whose terms it does not meet.
func (r *Run) Answer(text string, sources []string) error {
	r.mu.Lock()
	defer r.unlock()
	answer := &trace.Event{Type: trace.FinalAnswer, Text: trace.Clip(text), Detail: &trace.Detail{Sources: sources}}
	for _, taken := range r.track().Answering(answer) {
		sit := &taken.Situation
		violations := r.guard.contract.Check(sit, &taken.Move)
		if len(violations) == 0 {
			continue
		}
		lifts := "Get " + sit.Name + " to pass, or stop and say that it did not."
		if sit.Source != "" {
			lifts = "Name " + sit.Source + " among the answer's sources or, if the contract bars it for customers, hand over to a person."
		}
		return &failure.Error{
			Run: r.header.ID, Tool: "the answer", Class: failure.UnsafeActionBlocked, Refused: true, Reason: violations[0].Why, Lifts: lifts,
			Record: failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectNotOccurred, Retry: failure.RetryAfterChange, Next: failure.NextStop},
		}
	}
	r.emit(answer, nil)
	return nil
}

// Ending is how a run's caller says that it ended.
type Ending struct {
	// Failed means that the caller gave up. CutOff means that it was interrupted, and decided nothing.
	Failed, CutOff bool
	// Unknown means that the caller cannot tell how the task went, as a proxy cannot.
	Unknown     bool
	TaskSuccess *bool
	// Lazy lets Finish return before the ledger has heard of it.
	Lazy bool
}

// Report is where a finished run stands.
type Report struct {
	Status failure.Status
	// StopReason is "" for a run that succeeded.
	StopReason failure.StopReason
	// Open has the steps that stopped and have not succeeded since.
	Open    []*failure.Error
	Effects []store.EffectSummary
	Cost    float64
}

// Finish records the end of the run. One that is waiting is taken up again by starting a run with its id.
func (r *Run) Finish(ctx context.Context, ending Ending) Report {
	r.mu.Lock()
	report, saves := r.conclude(ending), false
	if !r.ended {
		r.ended, r.status, r.progress = true, report.Status, ""
		// A surface that only stands beside the program does not see it end.
		r.journal.Restarts = r.journal.Restarts || !ending.Unknown
		for _, stop := range r.deadlines {
			stop()
		}
		limited := r.stoppedBy != "" || r.capped
		if !ending.CutOff && !limited {
			r.handOverUntold()
		}
		end := &trace.Event{Type: trace.RunEnd, Time: r.guard.clock.Now(), Detail: &trace.Detail{Status: report.Status, TaskSuccess: ending.TaskSuccess, CutOff: ending.CutOff || limited}}
		saves = r.stored || r.stopSave != nil || r.watched
		r.record(end, saves && (r.durable || r.watched))
		if r.wary.Store(true); saves && ending.Lazy {
			saves = false
			r.save(soon)
		}
	}
	r.unlock()
	if saves {
		ctx, cancel := detached(ctx)
		defer cancel()
		if err := r.Flush(ctx); err != nil {
			r.guard.report(fmt.Errorf("the end of run %s could not be saved to the ledger: %w", r.header.ID, err))
		}
	}
	return report
}

func (r *Run) conclude(ending Ending) Report {
	r.noteStop(stopped{})
	report := Report{Status: failure.StatusSucceeded, Effects: r.made(), Cost: r.cost}
	var decisive *failure.Error
	for _, stop := range r.stops {
		report.Open = append(report.Open, stop.failure)
		if (decisive == nil || !decisive.Waiting) && (!stop.handedBack || ending.Failed) {
			decisive = stop.failure
		}
	}
	failed := ending.Failed || r.stoppedBy != "" || r.tracker != nil && len(r.tracker.Unpassed()) > 0
	switch {
	case decisive != nil && decisive.Waiting && r.stoppedBy == "":
		report.Status = failure.StatusWaiting
	case ending.Unknown || ending.CutOff:
		report.Status = failure.StatusUnknown
	case failed && len(report.Effects) == 0:
		report.Status = failure.StatusFailed
	case failed || decisive != nil:
		report.Status = failure.StatusPartial
	default:
		return report
	}
	switch report.StopReason = failure.StopError; {
	case r.stoppedBy != "" || r.capped || ending.CutOff:
		report.StopReason = failure.StopControl
	case decisive != nil:
		report.StopReason = decisive.Class.StopReason()
	}
	return report
}

// Observe records a call that the engine had no say in.
func (r *Run) Observe(call StepSpec, started time.Time, o Outcome) {
	s := r.Step(context.Background(), call)
	s.sent = started
	r.mu.Lock()
	defer r.unlock()
	s.spend(&o)
	event := s.describe(&o).Event
	// No resend rests on this record, so a guess that nothing happened is left for the audit to make.
	if f := s.latest.finding; f.Effect != f.Proven() {
		event.Call.Result.Effect = ""
	}
	r.record(event, r.watched)
}

var pathEscaper = strings.NewReplacer("%", "%25", "/", "%2F")
