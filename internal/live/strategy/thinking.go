package strategy

import (
	"context"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
)

// thinkingRemoval drops thinking that does not fit the history that the caller kept, as that of a reply to a changed request does not.
func thinkingRemoval() strategy {
	return strategy{
		decision: failure.MutatePrompt,
		suits: func(s *Step, class failure.Class) bool {
			return !s.answered(class) && strings.Contains(s.refused, "bound to a different conversation")
		},
		revise: func(s *Step, _ context.Context, next *engine.Next) (engine.Revision, bool) {
			draft := s.open(next)
			if dropped := draft.Request.DropThinking(); !dropped {
				return engine.Revision{}, false
			}
			return s.adopt(draft, "dropped thinking that belongs to another history"), true
		},
	}
}
