package strategy

import (
	"context"
	"fmt"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
)

// modelEscalation sends the request to a stronger model, and tells that one what was wrong with the other's reply.
func modelEscalation() strategy {
	return strategy{decision: failure.EscalateModel, revise: (*Step).brief}
}

func (s *Step) brief(ctx context.Context, next *engine.Next) (engine.Revision, bool) {
	brief := s.plan.options.Brief
	if brief == nil {
		brief = tellWhatFailed
	}
	if s.answered(next.Failure.Class) {
		draft := s.open(next)
		if err := brief(ctx, draft); err == nil {
			return s.adopt(draft, next.Tool), true
		}
	}
	return engine.Revision{Hash: Hash(s.sent.Bytes()), Note: next.Tool}, true
}

func tellWhatFailed(_ context.Context, d *Draft) error {
	d.Correction = fmt.Sprintf("Another model (%s) tried this, and its last reply was rejected because %s. Take your own approach, and do not mention this.",
		d.Model(), strings.TrimSuffix(excerpt(d.Problem, 800), "."))
	return nil
}
