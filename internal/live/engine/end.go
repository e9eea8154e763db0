package engine

import (
	"slices"

	"github.com/setback-dev/setback/failure"
)

// end completes the step's last instruction, and tells the run how the step went.
func (s *Step) end(next Next) Next {
	next.Tool, next.Attempt = s.tool, s.allAttempts()
	if next.Action == Done {
		next.Degraded, next.Stored = s.degradations(), s.entry != nil
		next.Answer = s.answer
	}
	if next.Action == Done && !s.spec.Undelivered {
		awaitsDecoding := s.spec.Decodes && next.Replayed
		if !awaitsDecoding {
			s.deliver(longFlushDelay)
		}
		s.tellParents()
	}
	if s.isRecovering() {
		s.endRecovery()
	}
	if !s.spec.Quiet {
		s.run.noteEnding(s.ending(next.Failure))
	}
	s.phase, s.final = ended, next
	return next
}

func (s *Step) ending(f *failure.Error) stepEnding {
	ending := stepEnding{path: s.path}
	if f == nil || f.Record.Next == failure.NextContinue {
		return ending
	}
	ending.failure, ending.handedBack = f, s.spec.ByModel && !f.Waiting
	if s.hasOpenEpisode() {
		ending.episode = s.episode
	}
	return ending
}

// degradations names the fallback that gave the result, however the step came to it, and none that failed.
func (s *Step) degradations() []failure.Degradation {
	isFallback := func(d failure.Degradation) bool { return d.Decision.Parent() == failure.Fallback }
	list := slices.DeleteFunc(slices.Clone(s.degraded), func(d failure.Degradation) bool {
		gaveResult := s.onFallback() && d.Detail == s.tool
		return isFallback(d) && !gaveResult
	})
	if s.onFallback() && !slices.ContainsFunc(list, isFallback) {
		list = append(list, failure.Degradation{Decision: failure.Fallback, Detail: s.tool})
	}
	return list
}
