package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/live/store"
)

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

// stepEnding is how a step ended. Its failure is nil if the run can go on from it.
type stepEnding struct {
	path    string
	failure *failure.Error
	// episode is nil if nothing was sent. handedBack means that a model may yet deal with it.
	episode    *episode.Episode
	handedBack bool
}

// noteEnding keeps the latest failure of each step that has not since succeeded.
func (r *Run) noteEnding(latest stepEnding) {
	r.stops = slices.DeleteFunc(r.stops, func(earlier stepEnding) bool {
		if earlier.path == latest.path {
			return true
		}
		return earlier.episode != nil && (!earlier.episode.Open() || earlier.episode == latest.episode)
	})
	if latest.failure != nil {
		const most = 1000
		r.stops = append(r.stops[max(len(r.stops)-most+1, 0):], latest)
	}
}

// Finish records the end of the run. One that is waiting is taken up again by starting a run with its id.
func (r *Run) Finish(ctx context.Context, ending Ending) Report {
	r.mu.Lock()
	defer r.unlock()
	if r.named && !r.ended {
		r.briefly(ctx, r.catchUp)
		r.lookAtEffects(ctx)
	}
	report := r.conclude(ending, r.waitsElsewhere(ctx))
	if r.ended {
		return report
	}
	r.ended = true
	r.updateChecks()
	r.status, r.progress = report.Status, ""
	// A surface that only stands beside the program does not see it end.
	r.journal.Restarts = r.journal.Restarts || !ending.Unknown
	r.noteIfRecovered()
	r.stopDeadlines()
	cutShort := r.wasCutShort(ending)
	if !cutShort {
		r.handOverUnreported()
	}
	inLedger := r.stored || r.stopSave != nil || r.watched()
	end := &trace.Detail{Status: report.Status, TaskSuccess: ending.TaskSuccess, CutOff: cutShort}
	r.record(&trace.Event{Type: trace.RunEnd, Time: r.guard.clock.Now(), Detail: end}, inLedger && r.savesEvents())
	switch {
	case inLedger && ending.Lazy:
		r.saveWithin(shortFlushDelay)
	case inLedger:
		ctx, cancel := detached(ctx)
		defer cancel()
		if err := r.flush(ctx); err != nil {
			r.report(fmt.Errorf("the end of run %s could not be saved to the ledger: %w", r.header.ID, err))
		}
	}
	return report
}

// noteIfRecovered closes the entries of failures that other processes, which may be gone, have opened.
func (r *Run) noteIfRecovered() {
	hadOtherLives := r.resumed || r.saved.Execution > 0
	leftOpen := r.tracker != nil && r.tracker.HasOpenEpisode()
	r.journal.Recovered = hadOtherLives && !leftOpen && r.status == failure.StatusSucceeded
}

// wasCutShort reports whether something other than the run's own failures ended it.
func (r *Run) wasCutShort(ending Ending) bool {
	_, capped := r.haltOf(store.HaltOfBudget)
	return ending.CutOff || r.stoppedBy != "" || capped
}

// waitsElsewhere reports whether a step that this process has not seen stop is still before a person.
func (r *Run) waitsElsewhere(ctx context.Context) bool {
	for _, h := range r.saved.Halts {
		seenHere := slices.ContainsFunc(r.stops, func(stop stepEnding) bool { return stop.failure.Escalation == h.Escalation })
		if h.GivesUp() || seenHere {
			continue
		}
		if e, err := lookUp(ctx, r, r.guard.store.Escalation, h.Escalation); err == nil && e.State == store.Open {
			return true
		}
	}
	return false
}

func (r *Run) conclude(ending Ending, waitsElsewhere bool) Report {
	// This drops the stops whose episodes have recovered.
	r.noteEnding(stepEnding{})
	report := Report{Status: failure.StatusSucceeded, Effects: r.effectSummaries(), Cost: r.saved.Spent.Cost}
	for _, stop := range r.stops {
		report.Open = append(report.Open, stop.failure)
	}
	decisive := r.decisiveFailure(ending)
	requiredStepFailed := r.tracker != nil && len(r.tracker.Unpassed()) > 0
	failed := ending.Failed || r.stoppedBy != "" || requiredStepFailed
	failed = failed || (decisive == nil && slices.ContainsFunc(r.saved.Halts, store.Halt.GivesUp))
	waits := waitsElsewhere || (decisive != nil && decisive.Waiting)
	switch {
	case waits && r.stoppedBy == "":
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
	switch {
	case r.wasCutShort(ending):
		report.StopReason = failure.StopControl
	case decisive != nil:
		report.StopReason = decisive.Class.StopReason()
	case waits:
		report.StopReason = failure.StopControl
	default:
		report.StopReason = failure.StopError
	}
	return report
}

// decisiveFailure is the first that waits for a person, or else the latest. One that a model got back counts only if the run failed.
func (r *Run) decisiveFailure(ending Ending) (decisive *failure.Error) {
	for _, stop := range r.stops {
		if stop.handedBack && !ending.Failed {
			continue
		}
		decisive = stop.failure
		if decisive.Waiting {
			break
		}
	}
	return decisive
}
