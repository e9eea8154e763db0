package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/live/store"
)

// One run in several processes. Each saves what it does, and folds what the others have saved into its own tracker.

const (
	// trustedFor is how long a process goes by what it last read of a run, where nothing demands the latest.
	trustedFor = 50 * time.Millisecond
	// A step that sets terms for the run's answer, as a failed required step does, keeps its caller waiting this long once
	// they are saved. So a process that has read the run more recently knows all the terms that a caller can have heard of.
	termsSpread = 10 * time.Millisecond
	// A read waits no longer than briefWait for the ledger, and then not at all for awayFor.
	briefWait = 500 * time.Millisecond
	awayFor   = 5 * time.Second
	// eagerASecond is how often a guard goes to the ledger before it has to, so that a process which is not busy is never behind.
	eagerASecond = 200
	never        = math.MaxInt64
)

// sharing is what a process knows of the rest of its run.
type sharing struct {
	// saved is the ledger's row, with this process's unsaved spending and halts in it.
	saved store.Run
	// seen counts the ledger's events that have been folded in, and saves the journals that have been sent or have returned.
	seen, saves int64
	// nextLook is when the ledger is to be read again, as the time since the run began here.
	nextLook  atomic.Int64
	awayUntil time.Time
	// readAt is when the latest read that succeeded began, by the machine's own clock.
	readAt time.Time
	// outdated means that the execution has been finished elsewhere. pooled means that a server holds the run between requests.
	outdated, pooled atomic.Bool
	// unshared means that an episode has changed since the last journal.
	unshared bool
	// tentative keeps a run out of the ledger while all that it has had is one healthy request.
	tentative bool
	// othersWrote means that the run's effects must be read again before they are listed.
	othersWrote bool
	// rerunAt is when the task was last seen to start again. hasCalls means that it has called a tool, and movedSinceRerun that it has since done more than read.
	rerunAt                   time.Time
	hasCalls, movedSinceRerun bool
}

// restore takes the run up as the ledger has it, which gives every situation back. It returns the events so far.
func (r *Run) restore(ctx context.Context) ([]trace.Event, error) {
	r.saved.Execution = store.DueExecution
	history, err := r.read(ctx)
	if r.beside {
		r.status = ""
	}
	if err != nil || !r.stored {
		return nil, err
	}
	if r.resumed {
		r.track().Add(&trace.Event{Type: trace.RunStart, Time: r.began}, nil)
		for _, e := range r.tracker.Unreported() {
			r.watchDeadline(e)
		}
	}
	r.othersWrote = true
	return history, r.refreshEffects(ctx)
}

// CatchUp is for a server that holds a run between requests, at the start of each. If it reports that the run
// has been finished elsewhere, the server must start another under the id.
func (r *Run) CatchUp(ctx context.Context) (outdated bool) {
	wasPooled := r.pooled.Swap(true)
	now := r.guard.clock.Now()
	switch isSaving := len(r.turn) > 0; {
	// A run that has only now been opened is up to date, and one that is being saved is about to be.
	case !wasPooled:
	case r.isDueForLook(now), !isSaving && r.guard.eagerReads.AllowN(now, 1):
		r.look(ctx)
	}
	if r.beside {
		r.mu.Lock()
		defer r.unlock()
		r.tentative = r.tentative && !wasPooled
		if r.saved.Status != store.Running && len(r.saved.Halts) == 0 {
			r.setStatus(store.Running)
		}
	}
	return r.outdated.Load()
}

func (r *Run) setStatus(status failure.Status) { r.status, r.saved.Status = status, status }

func (r *Run) isDueForLook(now time.Time) bool { return int64(now.Sub(r.began)) >= r.nextLook.Load() }

// look catches up if the ledger answers soon. If it does not, the next write finds that out, and says so.
func (r *Run) look(ctx context.Context) {
	r.mu.Lock()
	defer r.unlock()
	r.briefly(ctx, r.catchUp)
}

func (r *Run) briefly(ctx context.Context, use func(context.Context) error) {
	clock := r.guard.clock
	if clock.Now().Before(r.awayUntil) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), briefWait)
	defer cancel()
	if use(ctx) != nil {
		r.awayUntil = clock.Now().Add(awayFor)
	}
}

// catchUp folds in all that was saved before it was called.
func (r *Run) catchUp(ctx context.Context) error {
	if r.fresh && !r.stored {
		return nil
	}
	events, err := r.read(ctx)
	r.relay(events)
	return err
}

// read returns the events that were news.
func (r *Run) read(ctx context.Context) ([]trace.Event, error) {
	r.lookAgainSoon()
	var saved store.Run
	var lines []string
	var err error
	seen, saves := r.seen, r.saves
	began := time.Now()
	r.unlocked(func() { saved, lines, err = r.guard.store.CatchUp(ctx, r.header.ID, seen) })
	switch {
	case errors.Is(err, store.ErrNotFound):
		r.saved.Execution, r.readAt = max(r.saved.Execution, 0), began
		return nil, nil
	case err != nil:
		return nil, err
	case !saved.Admits(r.caller):
		r.disowned.Store(true)
		return nil, nil
	}
	r.stored, r.readAt = true, began
	// A journal on its way may or may not be in the row, and brings back a newer one.
	if crossed := r.saves != saves || len(r.turn) > 0; !crossed {
		r.learn(&saved)
	}
	if saved.StoppedBy != "" {
		r.stop(saved.StoppedBy)
	}
	news := lines[len(lines)-int(min(max(saved.Events-r.seen, 0), int64(len(lines)))):]
	r.seen = max(r.seen, saved.Events)
	if saved.Execution != r.saved.Execution {
		return nil, nil
	}
	return r.fold(news), nil
}

func (r *Run) lookAgainSoon() { r.nextLook.Store(int64(r.guard.clock.Now().Sub(r.began) + trustedFor)) }

// learn takes the ledger's row, which has all that this process has sent.
func (r *Run) learn(saved *store.Run) {
	if r.saved.Execution == store.DueExecution {
		r.saved.Execution, r.resumed = saved.Execution, !saved.Finished
		if saved.Finished {
			r.saved.Execution++
		}
	}
	switch {
	// The ledger has yet to hear that the run has been started again.
	case saved.Execution < r.saved.Execution:
	case saved.Execution > r.saved.Execution, saved.Finished:
		r.outdated.Store(true)
	default:
		r.saved = *saved
		r.saved.Status = cmp.Or(r.status, saved.Status)
		r.saved.Spent = saved.Spent.Plus(r.journal.Run.Spent)
		r.saved.Halts = store.ApplyHalts(saved.Halts, r.journal.Halts...)
		r.updateChecks()
	}
}

// fold gives the tracker the events of other processes, and returns them.
func (r *Run) fold(lines []string) []trace.Event {
	var others trace.Run
	for _, line := range lines {
		if event := jsontree.Parse(line); !strings.HasPrefix(event.Get("id").Str(), r.prefix) {
			others.Append(event)
		}
	}
	h := &r.header
	h.Task, h.CustomerFacing = cmp.Or(h.Task, others.Task), h.CustomerFacing || others.CustomerFacing
	h.EstimatedCost, h.Timeout = cmp.Or(h.EstimatedCost, others.EstimatedCost), cmp.Or(h.Timeout, others.Timeout)
	for i := range others.Events {
		e := &others.Events[i]
		var described *call.Call
		if e.Call != nil {
			described = r.describe(e)
		}
		r.othersWrote = r.othersWrote || e.Call == nil || !described.Reads()
		r.track().Add(e, described)
		r.noteTurn(e)
	}
	r.closeMootEntries()
	r.updateChecks()
	return others.Events
}

// relay copies other processes' events to this one's trace, so that an audit of it sees why each decision was made.
// Their costs are left to their own traces.
func (r *Run) relay(events []trace.Event) {
	g := r.guard
	if g.trace == nil {
		return
	}
	for _, e := range events {
		healthyModelCall := e.Type == trace.ModelCall && e.Call.Result != nil && e.Call.Result.Status == trace.Success && e.Call.Continues == ""
		if e.Type == trace.RunStart || e.ID == "" || g.madeID(e.ID) || healthyModelCall {
			continue
		}
		e.Cost, e.Tokens = nil, nil
		r.line = r.header.AppendEvent(r.line[:0], &e, redact.Field)
		r.line = append(r.line[:len(r.line)-len("}\n")], `,"relayed":true}`+"\n"...)
		r.report(g.trace.write(r.line))
	}
}

// lookAtEffects refreshes them if the ledger answers soon.
func (r *Run) lookAtEffects(ctx context.Context) {
	if r.othersWrote {
		r.briefly(ctx, r.refreshEffects)
	}
}

// refreshEffects reads the writes that other processes have made, for a person to be told of them.
func (r *Run) refreshEffects(ctx context.Context) error {
	if !r.othersWrote {
		return nil
	}
	r.othersWrote = false
	effects, err := lookUp(ctx, r, r.guard.store.Effects, r.header.ID)
	for i := range effects {
		r.noteEffect(&effects[i])
	}
	r.othersWrote = r.othersWrote || err != nil
	return err
}

// share saves, before a step's caller hears of its end, what another process would need at that caller's next request.
func (s *Step) share(ctx context.Context) {
	r := s.run
	j := &r.journal
	bindsOthers := r.guard.bindsRuns && (r.unshared || s.isRequired())
	switch spent := j.Run.Spent != (store.Spent{}) && s.contract().CapsRuns(); {
	case len(j.Halts) > 0, j.NotUndone != nil, j.MayHaveUndone, r.named && bindsOthers:
		r.saveNow(ctx)
		if r.named && r.guard.bindsAnswers && r.hasTerms() {
			r.unlocked(func() { time.Sleep(termsSpread) })
		}
	case !r.named:
	case r.pooled.Load() && (r.unshared || (spent && r.guard.eagerSaves.AllowN(s.now(), 1))):
		r.briefly(ctx, r.flush)
	case spent:
		r.saveWithin(shortFlushDelay)
	}
}
