package engine

import (
	"context"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

// A run's answer: whether it may be given, and what follows if it may not.

const theAnswer = "the answer"

// Answer records a program's answer, and returns an error if the contract bars it: a required step has not passed,
// or the answer rests on a fallback whose terms it does not meet.
func (r *Run) Answer(text string, sources []string) error {
	r.mu.Lock()
	defer r.unlock()
	if r.guard.bindsAnswers {
		r.briefly(context.Background(), r.catchUp)
	}
	if barred := r.answer(text, sources); barred != nil {
		return barred
	}
	return nil
}

func (r *Run) answer(text string, sources []string) (barred *failure.Error) {
	answer := &trace.Event{Type: trace.FinalAnswer, Text: trace.Clip(text), Detail: &trace.Detail{Sources: sources}}
	for _, taken := range r.track().Answering(answer) {
		if refusal := r.guard.contract.AdmitAnswer(&taken.Situation, taken.Move); refusal != nil && barred == nil {
			barred = r.barredBy(refusal)
		}
	}
	answer.Detail.Held = barred != nil
	r.emit(answer, nil)
	return barred
}

func (r *Run) barredBy(refusal *contract.Refusal) *failure.Error {
	return &failure.Error{
		Run: r.header.ID, Tool: theAnswer, Class: refusal.Class, Refused: true, Reason: refusal.Reason, Lifts: refusal.Lifts,
		Record: failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectNotOccurred, Retry: failure.RetryAfterChange, Next: failure.NextStop},
	}
}

// hasTerms reports whether some answers would be barred.
func (r *Run) hasTerms() bool { return r.tracker != nil && r.tracker.SetsTerms() }

func (r *Run) isKnownToHaveNoTerms() bool { return !r.hasTerms() && time.Since(r.readAt) < termsSpread }

// Watch is what a surface must do with a model's reply, if that turns out to be an answer.
type Watch uint8

// The watches.
const (
	// Ignore it: the run is only a conversation.
	Ignore Watch = iota
	// Record it with ModelAnswer, once it has been passed on.
	Record
	// Hold it until ModelAnswer has allowed it.
	Hold
)

// WatchOnReply is asked before a request goes to a model. It fails if an answer could be barred, and the ledger cannot say whether it is.
func (r *Run) WatchOnReply(ctx context.Context) (Watch, *failure.Error) {
	r.mu.Lock()
	defer r.unlock()
	if r.guard.bindsAnswers && !r.isKnownToHaveNoTerms() {
		if err := r.catchUp(ctx); err != nil {
			f := r.barredBy(&contract.Refusal{
				Class: failure.ToolUnavailable, Reason: "The ledger cannot say whether the run may answer: " + masked(err.Error()) + ".",
				Lifts: "Mend the ledger, and ask again.",
			})
			f.Record.Retry, f.Cause = failure.RetryAfterDelay, err
			return Ignore, f
		}
	}
	switch {
	case r.hasTerms():
		return Hold, nil
	case r.hasCalls, r.idWasGiven && r.guard.trace != nil:
		return Record, nil
	}
	return Ignore, nil
}

// ModelAnswer is Answer for a reply that calls no tool. A surface that stands beside a run sees no other sign of its end.
func (r *Run) ModelAnswer(ctx context.Context, text string, watch Watch) *failure.Error {
	r.mu.Lock()
	defer r.unlock()
	tracker := r.track()
	isMidRecovery := func(e *episode.Episode) bool { return e.Declared() != "" }
	switch {
	// A reply in the middle of a recovery is some helper's, and one that has been passed on can no longer be held.
	case watch == Record && (tracker.SetsTerms() || slices.ContainsFunc(tracker.Watched(), isMidRecovery)):
		return nil
	// The ledger gets no words of a run that has only talked.
	case watch == Record && !r.hasCalls:
		r.record(&trace.Event{Type: trace.FinalAnswer, Time: r.guard.clock.Now(), Text: trace.Clip(text), Detail: &trace.Detail{}}, false)
		return nil
	}
	if barred := r.answer(text, nil); barred != nil {
		r.saveNow(ctx)
		return barred
	}
	gaveUp := contract.DeclaresStop(text)
	if !gaveUp {
		r.liftHaltOfAnswer()
	}
	if tracker.HasOpenEpisode() {
		r.lookAtEffects(ctx)
		r.haltOnOpenFailures()
	}
	if len(r.saved.Halts) == 0 && !gaveUp {
		r.setStatus(failure.StatusSucceeded)
		r.noteIfRecovered()
	}
	r.saveNow(ctx)
	return nil
}

func (r *Run) liftHaltOfAnswer() {
	if held, halted := r.haltOf(store.HaltOfAnswer); halted {
		r.closeEntry(held.Escalation)
		r.lift(func(h store.Halt) bool { return h == held })
	}
}

// FailClosed ends a run whose model has given no answer that may be passed on, and tells a person.
func (r *Run) FailClosed(ctx context.Context, barred *failure.Error) {
	s := r.Step(ctx, StepSpec{Tool: theAnswer})
	r.mu.Lock()
	defer r.unlock()
	s.expand()
	s.label = theAnswer
	e := s.escalationOfRun(ctx, "answer:"+r.header.ID, barred)
	e.Brief.Summary = "The model's answer was held, and the run has failed closed. " + barred.Reason
	e.Brief.Needs, e.Brief.Silence = "Look at the run, and answer its user yourself.", "The user has had no answer."
	s.haltRun(ctx, store.HaltOfAnswer, e, barred)
	r.journal.Restarts = true
	r.saveNow(ctx)
}
