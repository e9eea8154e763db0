package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Where a task comes to a halt, and where it goes on. The ledger's status of a run, and its clean-up, follow from this.

// updateTask tells the run what the step's last instruction means for it.
func (s *Step) updateTask(ctx context.Context, next *Next) {
	r := s.run
	switch {
	case s.spec.Undoes != "":
		s.endUndo(next)
	case s.capped && next.Action == Stop:
		s.haltAtLimit(ctx, next.Failure)
	case !r.named || s.spec.Quiet:
	case next.Action == Done:
		s.liftHalts(next.Replayed)
	case s.parent == nil && s.contract().Halts(s.asStopped(), next.Failure):
		r.lookAtEffects(ctx)
		s.haltAt(next.Failure)
	}
	s.share(ctx)
}

func (s *Step) subject() contract.Subject {
	return contract.Subject{Name: s.spec.Tool, Step: s.label, Model: s.spec.Model, Preview: s.isPreview}
}

func (s *Step) isRequired() bool { return !s.spec.Model && s.contract().Requires(s.subject()) }

func (s *Step) asStopped() contract.StoppedStep {
	return contract.StoppedStep{Subject: s.subject(), Writes: s.isDeclaredWrite() && !s.spec.Hosted, LeftToModel: s.leftToModel}
}

// haltKey is equal for the calls that are one action.
func (s *Step) haltKey() string {
	return contract.Digest([]byte(s.primaryName() + "\x00" + cmp.Or(s.Identity, s.firstFingerprint)))
}

func (s *Step) haltAt(stop *failure.Error) {
	r := s.run
	// Where nobody says when the task is started again, any halt may be the end of this try at it.
	r.journal.Restarts = r.journal.Restarts || r.beside
	h := store.Halt{Key: s.haltKey(), Tool: s.primaryName(), Escalation: stop.Escalation, Reason: masked(s.spec.Tool + " failed with " + string(stop.Class) + ".")}
	if s.hasOpenEpisode() {
		h.Event = s.episode.Latest().ID
	}
	switch {
	case stop.Waiting:
		h.Status, h.Reason = failure.StatusWaiting, masked(s.spec.Tool+" waits for a person.")
	case stop.Class == failure.UserRejected:
		h.Reason = masked(s.spec.Tool + " was not approved.")
	}
	r.halt(h)
}

// halt gives one without a Status that of a task which has failed.
func (r *Run) halt(h store.Halt) {
	h.At = r.guard.clock.Now()
	if h.Status == "" {
		h.Status = r.statusOfFailure()
	}
	earlier, stands := r.haltOf(h.Key)
	r.changeHalts(h)
	if !stands || earlier.Status != h.Status {
		r.note(h.Reason, trace.Detail{Status: h.Status, CutOff: h.Key == store.HaltOfBudget})
	}
}

func (r *Run) statusOfFailure() failure.Status {
	if len(r.effectSummaries()) == 0 {
		return failure.StatusFailed
	}
	return failure.StatusPartial
}

func (r *Run) changeHalts(change store.Halt) {
	r.journal.Halts = append(r.journal.Halts, change)
	r.saved.Halts = store.ApplyHalts(r.saved.Halts, change)
	r.updateChecks()
}

func (r *Run) haltOf(key string) (store.Halt, bool) {
	if at := slices.IndexFunc(r.saved.Halts, func(h store.Halt) bool { return h.Key == key }); at >= 0 {
		return r.saved.Halts[at], true
	}
	return store.Halt{}, false
}

func (r *Run) lift(isPast func(store.Halt) bool) {
	before := len(r.saved.Halts)
	for _, h := range r.saved.Halts {
		if isPast(h) {
			r.changeHalts(store.Halt{Key: h.Key})
		}
	}
	if len(r.saved.Halts) < before {
		r.note("The run has got past what held it up.", trace.Detail{Status: store.StatusInTrace(r.saved.Halts)})
	}
}

// liftHalts follows a step that has its result.
func (s *Step) liftHalts(replayed bool) {
	r := s.run
	if replayed && r.beside && s.attempts == 0 {
		r.noteRerun()
	}
	if len(r.saved.Halts) == 0 {
		return
	}
	r.journal.MayHaveUndone = r.journal.MayHaveUndone || s.contract().IsUndo(s.tool)
	r.othersWrote = r.othersWrote || r.journal.MayHaveUndone
	key := s.haltKey()
	r.lift(func(h store.Halt) bool {
		if replayed && s.entry != nil && succeededBy(s.entry, h.At) {
			return false
		}
		// A model that starts over words its calls anew.
		madeSince := !replayed || (s.entry != nil && s.entry.Created.After(h.At))
		madeInRerun := madeSince && h.Tool == s.primaryName() && h.At.Before(s.rerunAt())
		return h.Key == key || madeInRerun || r.track().HasRecovered(h.Event)
	})
}

// haltOnOpenFailures ends the task at the essential steps that were left to a model, which has now left them.
func (r *Run) haltOnOpenFailures() {
	for _, e := range r.track().Watched() {
		s := r.stepOf(e)
		_, halted := r.haltOf(s.haltKey())
		class := e.Situation().Class
		if !halted && r.guard.contract.IsEssential(s.asStopped()) {
			s.haltAt(&failure.Error{Class: class, Waiting: r.guard.contract.WaitsForPerson(class) || e.Situation().Effect.Unsettled()})
		}
	}
}

// haltAtLimit tells a person, once, that the run has spent what it may.
func (s *Step) haltAtLimit(ctx context.Context, stop *failure.Error) {
	if h, halted := s.run.haltOf(store.HaltOfBudget); halted {
		stop.Escalation = h.Escalation
		return
	}
	e := s.escalationOfRun(ctx, store.BudgetTopic(s.run.header.ID), stop)
	e.Brief.Summary = "The run has reached its limit. " + stop.Reason
	e.Brief.Needs, e.Brief.Silence = "Retry to give the run a new budget, or stop it.", "Its further calls are refused."
	s.haltRun(ctx, store.HaltOfBudget, e, stop)
}

func (s *Step) escalationOfRun(ctx context.Context, topic string, stop *failure.Error) *store.Escalation {
	s.run.lookAtEffects(ctx)
	e := s.escalation(store.KindFailure, stop)
	e.Topic, e.Routes = topic, s.contract().Routes(s.subject(), stop.Class, true)
	return e
}

// haltRun ends the task for a cause that is no one step's, and tells a person.
func (s *Step) haltRun(ctx context.Context, key string, e *store.Escalation, stop *failure.Error) {
	r := s.run
	s.traceEscalation(e, r.nextID())
	if saved, err := r.saveEscalation(ctx, e); err == nil {
		stop.Escalation = saved.ID
		r.announce(&saved)
	}
	r.halt(store.Halt{Key: key, Reason: masked(stop.Reason), Escalation: stop.Escalation})
}

// NoteStart says that the run's task is being started from the top, for the first time or again.
func (r *Run) NoteStart(ctx context.Context) {
	r.mu.Lock()
	defer r.unlock()
	isNews := r.idWasGiven && !r.saved.Announced
	r.journal.Run.Announced = r.idWasGiven
	switch {
	case r.hasCalls:
		r.noteRerun()
		r.journal.Restarts = true
		r.saveNow(ctx)
	case isNews && r.guard.eagerSaves.AllowN(r.guard.clock.Now(), 1):
		r.briefly(ctx, r.flush)
	case isNews:
		r.saveWithin(shortFlushDelay)
	}
}

func (r *Run) noteRerun() {
	if r.movedSinceRerun {
		r.note("The task has been started again.", trace.Detail{Rerun: true})
		r.unshared = true
	}
}

// noteTurn follows the shape of the task in an event of any process.
func (r *Run) noteTurn(e *trace.Event) {
	switch {
	case e.Type == trace.ToolCall && e.Call.Effect == trace.Read && r.isUneventful(e):
		r.hasCalls = true
	case e.Type == trace.ToolCall, e.Type == trace.Escalation:
		r.hasCalls, r.movedSinceRerun = true, true
	case e.Type == trace.Note && e.Detail.Rerun:
		r.rerunAt, r.movedSinceRerun = e.Time, false
	}
}

func (r *Run) isUneventful(e *trace.Event) bool {
	succeeded := e.Call.Result != nil && e.Call.Result.Status == trace.Success
	return succeeded && (r.tracker == nil || r.tracker.EpisodeOf(e.ID) == nil)
}

// rerunAt is the latest time at which the task is known to have been started again, or the zero time.
func (s *Step) rerunAt() time.Time {
	if p := s.spec.Proxied; p != nil && p.Since.After(s.run.rerunAt) {
		return p.Since
	}
	return s.run.rerunAt
}

// NoteLeft says that the client of a run which nobody ends has gone. It may yet come back.
func (r *Run) NoteLeft(ctx context.Context) {
	r.mu.Lock()
	defer r.unlock()
	if r.tentative || r.catchUp(ctx) != nil || r.outdated.Load() {
		return
	}
	r.report(r.refreshEffects(ctx))
	r.haltOnOpenFailures()
	if r.saved.Status == store.Running && len(r.saved.Halts) == 0 {
		r.setStatus(failure.StatusUnknown)
		r.saveWithin(shortFlushDelay)
	}
}
