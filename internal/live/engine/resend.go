package engine

import (
	"slices"

	"github.com/setback-dev/setback/failure"
)

// takeUpOutage returns the label of the step that a request to a model resends, or "". That is an equal request which
// a passing fault has stopped or, since agents reword what they resend, the latest such request to the same model.
func (s *Step) takeUpOutage() (label string) {
	// One that is already out is no answer to a failure.
	if !s.spec.CallerRetries || s.attempts > 0 {
		return ""
	}
	r, at := s.run, -1
	for i, stop := range r.stops {
		isOpen := stop.episode != nil && stop.episode.Open() && stop.episode.Latest().Subject.Model
		if !isOpen || stop.failure.Tool != s.spec.Tool || stop.failure.Record.Retry != failure.RetryAfterDelay {
			continue
		}
		at = i
		if stop.path == s.path {
			break
		}
	}
	if at < 0 {
		return ""
	}
	label = r.stops[at].episode.Latest().Call.Step
	r.stops = slices.Delete(r.stops, at, at+1)
	return label
}
