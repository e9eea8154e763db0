package strategy

import (
	"context"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
)

// strategy is one way to carry out a decision. The contract says whether and when the decision is taken.
type strategy struct {
	decision failure.Decision
	// suits, if set, reports whether it could help after the latest attempt, which failed with this class.
	suits func(*Step, failure.Class) bool
	// It has one of these: revise changes the request, and solve answers it by other requests. False means that nothing came of it.
	revise func(*Step, context.Context, *engine.Next) (engine.Revision, bool)
	solve  func(*Step, context.Context, *engine.Next) (engine.Outcome, bool)
}

// strategies lists them. Those of one decision are tried in this order.
func strategies() []strategy {
	return []strategy{
		contextReduction(),
		promptMutation(),
		thinkingRemoval(),
		modelEscalation(),
		decomposition(),
	}
}

// All returns every decision that some strategy carries out.
func All() (decisions []failure.Decision) {
	for _, candidate := range strategies() {
		if !slices.Contains(decisions, candidate.decision) {
			decisions = append(decisions, candidate.decision)
		}
	}
	return decisions
}

func (s *Step) suitable(d failure.Decision, class failure.Class) []strategy {
	return slices.DeleteFunc(strategies(), func(candidate strategy) bool {
		return candidate.decision != d || (candidate.suits != nil && !candidate.suits(s, class))
	})
}

// Change is the engine's Driver.Change.
func (s *Step) Change(ctx context.Context, next *engine.Next) (engine.Revision, bool) {
	if s.plan == nil {
		return engine.Revision{}, false
	}
	candidates := s.suitable(next.Decision, next.Failure.Class)
	for i, candidate := range candidates {
		if revision, changed := candidate.revise(s, ctx, next); changed {
			revision.Last = revision.Last && i == len(candidates)-1
			return revision, true
		}
	}
	return engine.Revision{}, false
}

// Solve is the engine's Driver.Solve.
func (s *Step) Solve(ctx context.Context, next *engine.Next) (engine.Outcome, bool) {
	if s.plan == nil {
		return engine.Outcome{}, false
	}
	for _, candidate := range s.suitable(next.Decision, next.Failure.Class) {
		if o, tried := candidate.solve(s, ctx, next); tried {
			return o, true
		}
	}
	return engine.Outcome{}, false
}
