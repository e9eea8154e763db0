package engine

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/classify"
)

// The fast path, in front of the state machine: a read that succeeds at once needs no ledger, no tracker and no ruling.

// canSkipChecks reports whether the step needs no ledger, and nothing can object to it.
func (s *Step) canSkipChecks() bool {
	effect := s.effect()
	mayOnlyRead := effect == trace.Read || effect == ""
	unrecorded := mayOnlyRead && !s.spec.Keep && s.spec.Undoes == "" && !s.mayWriteUndescribed()
	untroubled := !s.run.checkEveryCall.Load() && s.run.guard.breakers.allClosed()
	// An order may name a step by its id, or by that of the step around it.
	inOrder := s.profile.inOrder || (s.contract().HasOrder() && (s.spec.ID != "" || s.parent != nil))
	unruled := s.profile.simple && !inOrder
	return unruled && unrecorded && untroubled && s.depth < maxDepth
}

func (s *Step) beginFast(now time.Time) {
	s.began, s.sent = now, now
	s.attempts = 1
	s.phase = sending
}

func (s *Step) onFastPath() bool { return s.phase == sending && s.attempts == 1 && s.canSkipChecks() }

// Interest is how much a step needs to hear of an attempt that succeeds, spends nothing and has no nested step.
type Interest string

// The interests.
const (
	InResult  Interest = ""
	InSuccess Interest = "success"
	InNothing Interest = "nothing"
)

// Interest is for the attempt that is out. It spares a caller in another process what would be thrown away.
func (s *Step) Interest() Interest {
	r := s.run
	r.mu.Lock()
	defer r.unlock()
	isRecorded := r.guard.trace != nil || r.guard.tracer != nil
	isShown := r.liveView != nil && r.liveView.TokensAt(s.sent) >= float64(s.weightInView())
	switch {
	case !s.onFastPath(), s.spec.ByModel, s.recovery != nil, len(r.stops) > 0, isRecorded:
		return InResult
	case isShown, s.effect() == "":
		return InSuccess
	}
	return InNothing
}

// weightInView counts a large call as several, since it costs as much to save.
func (s *Step) weightInView() int {
	return min(1+len(s.spec.Arguments)/trace.MaxText, s.run.liveView.Burst())
}

func (s *Step) plainlySucceeded(o *Outcome) bool {
	if o.reportsError() || o.Void || o.Class != "" {
		return false
	}
	// A model's call may fail in its result alone.
	if s.spec.ByModel {
		return o.Value == nil && classify.Result(classify.Input{Origin: classify.Tool, Text: o.Output}).Class == ""
	}
	return true
}

// endFast ends the step, unless nested steps or an earlier stop in the run have given it more to do.
func (s *Step) endFast(o *Outcome) (done bool) {
	r := s.run
	r.mu.Lock()
	defer r.unlock()
	if s.recovery != nil || len(r.stops) > 0 {
		return false
	}
	s.phase = ended
	if o.Tokens != nil || o.Cost != nil {
		s.spend(o)
	}
	if s.effect() == "" && s.profile.looksLikeWrite && !slices.Contains(r.unledgered, s.tool) {
		r.unledgered = append(r.unledgered, s.tool)
	}
	shown := r.liveView != nil && r.liveView.AllowN(s.sent, s.weightInView())
	if shown || r.guard.trace != nil {
		r.record(s.describe(o).Event, shown)
	}
	if span := s.takeSpan(o, "", ""); span != nil {
		r.unlocked(func() { span.End() })
	}
	return true
}
