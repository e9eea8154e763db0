package engine

import (
	"context"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// Peek returns the wait for a person that would hold the step up, or nil. It asks for any approval that
// is needed, but spends none and grants no attempt. The step is of no further use.
func (s *Step) Peek(ctx context.Context) *failure.Error {
	r := s.run
	r.mu.Lock()
	defer r.unlock()
	r.track()
	s.expand()
	s.sent = s.now()
	s.began = s.sent
	if waiting := s.standingWait(ctx); waiting != nil {
		return waiting
	}
	if !s.wouldAskForApproval(ctx) {
		return nil
	}
	if stop, held := s.holdForApproval(ctx); held && stop.Failure.Waiting {
		return s.carryOut(ctx, stop).Failure
	}
	return nil
}

// standingWait returns the stop of an equal call, if a person has yet to decide on that.
func (s *Step) standingWait(ctx context.Context) *failure.Error {
	r := s.run
	at := slices.IndexFunc(r.stops, func(stop stepEnding) bool { return stop.path == s.path && stop.failure.Waiting })
	if at < 0 {
		return nil
	}
	waiting := r.stops[at].failure
	if e, err := lookUp(ctx, r, r.guard.store.Escalation, waiting.Escalation); err != nil || e.State != store.Open {
		return nil
	}
	return waiting
}

// wouldAskForApproval is false if the call would end otherwise, which its Begin is left to tell.
func (s *Step) wouldAskForApproval(ctx context.Context) bool {
	if !s.needsApproval() || s.unrecordable() != nil {
		return false
	}
	if s.needsLatest() {
		s.unread = s.run.catchUp(ctx)
	}
	if s.admitAttempt() != nil {
		return false
	}
	in := s.intent()
	asked, err := lookUp(ctx, s.run, s.run.guard.store.Current, in.Approval.Topic)
	if isDecided := err == nil && asked.State != store.Open; isDecided {
		return false
	}
	in.Peek, in.PeekAtApproval = true, true
	claim, err := s.run.claim(ctx, in)
	return err == nil && claim.Verdict == store.Unapproved
}
