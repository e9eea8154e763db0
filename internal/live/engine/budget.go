package engine

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// Everything here needs the run's lock.

// budget is what a step and all those nested in it have spent on recovery.
type budget struct {
	retries, moves int
	cost           float64
	tokens         int64
	// time is that of the recoveries that have ended.
	time time.Duration
}

func (b *budget) reserve(d failure.Decision, count int) {
	if b.moves += count; d.IsRetry() {
		b.retries += count
	}
}

func (s *Step) cost(o *Outcome, model string) float64 {
	if o.Tokens != nil && s.call.Model && (o.Cost == nil || model != s.tool) {
		if cost, priced := s.run.guard.contract.Price(model, *o.Tokens); priced {
			return cost
		}
	}
	if o.Cost != nil {
		return *o.Cost
	}
	return 0
}

func tokens(t *trace.Tokens) int64 {
	if t == nil {
		return 0
	}
	return t.Input + t.Output
}

// spend charges an attempt to the run, and to the budget if it was made in order to recover.
func (s *Step) spend(o *Outcome) {
	cost := s.cost(o, s.tool)
	s.run.cost += cost
	if outer := s.recovering(); outer != nil {
		outer.budget.cost += cost
		outer.budget.tokens += tokens(o.Tokens)
	}
}

// recovering returns the outermost step, this one included, that has failed and is being recovered, or nil.
func (s *Step) recovering() (outer *Step) {
	for ; s != nil; s = s.parent {
		if s.recovery != nil && !s.failedAt.IsZero() {
			outer = s
		}
	}
	return outer
}

func (s *Step) beginRecovery() {
	if s.failedAt.IsZero() {
		s.failedAt = s.run.guard.clock.Now()
	}
	if e := s.episode; s.run.guard.timing.Within > 0 && e != nil && len(e.Points) == 1 {
		s.run.stepOf(e).watchDeadline()
	}
}

// ownTime is the time for which this step has been recovering, unless a step above it counts that time.
func (s *Step) ownTime(now time.Time) time.Duration {
	if s.recovering() != s {
		return 0
	}
	return now.Sub(s.failedAt)
}

// situation is the tracker's, with what only a live run knows: the ledger's word on the effect, and the shared budget.
func (s *Step) situation(e *episode.Episode, at time.Time) *contract.Situation {
	sit := s.run.tracker.SituationAt(e, at)
	if sit.Name == s.tool {
		// A limit in the trace is one that the engine declared itself.
		sit.DeclaredLimit, sit.Tool = 0, s.described()
		if sit.HasKey = s.keyHolds(at); s.entry != nil && s.entry.Via == s.tool {
			sit.Effect = s.entryEffect()
		} else if s.effect() == "" {
			sit.Effect, sit.Unproven = s.run.guard.contract.UndescribedEffect(s.tool, recorded(e.Latest()))
		}
	}
	if s.tool == s.call.Tool && sit.Name == s.tool {
		sit.DeclaredLimit = s.call.MaxAttempts
		if made := s.call.Earlier + s.attempts; s.call.Earlier > 0 && made > sit.Attempts && !sit.Renewed {
			sit.Attempts, sit.UnchangedRetries = made, max(sit.UnchangedRetries, made-1)
		}
	}
	s.share(&sit.Spent, at)
	return &sit
}

func (s *Step) described() contract.Tool {
	tool := s.spec.tool
	tool.Effect = s.effect()
	return tool
}

// recorded is the evidence in an attempt that the engine wrote down: only an effect that was proven is in the record.
func recorded(step *call.Call) contract.Evidence {
	if step.Pending {
		return contract.Evidence{Fate: contract.Unanswered}
	}
	e := step.Evidence()
	e.Tool, e.ClassBasis, e.Stated = "", contract.Inferred, step.Call.Result.Effect
	return e
}

func (s *Step) share(spent *contract.Spent, at time.Time) {
	b, elapsed := s.budget, time.Duration(0)
	if outer := s.recovering(); outer != nil {
		elapsed = at.Sub(outer.failedAt)
	}
	spent.Retries, spent.Moves, spent.RunCost = b.retries, b.moves, s.run.cost
	spent.Cost, spent.Tokens, spent.Time = max(spent.Cost, b.cost), max(spent.Tokens, b.tokens), max(spent.Time, b.time+elapsed)
}

// bareSituation stands in where the tracker has no episode.
func (s *Step) bareSituation() *contract.Situation {
	h := &s.run.header
	sit := &contract.Situation{
		Subject: contract.Subject{Name: s.tool, Step: s.label, Model: s.call.Model}, Tool: s.described(),
		Effect: failure.EffectNotOccurred, Attempts: s.attempts, Estimate: h.EstimatedCost, Timeout: h.Timeout,
	}
	if step := s.latest.step; step != nil {
		sit.Class, sit.Effect = step.Class, s.latest.Effect
	}
	if s.entry != nil {
		sit.Effect = s.entryEffect()
	}
	s.share(&sit.Spent, s.run.guard.clock.Now())
	return sit
}

// project returns the situation just short of the end of one more attempt, which is taken to cost what the latest did.
func (s *Step) project(sit contract.Situation, tool string, delay time.Duration) *contract.Situation {
	const allButRounding = 1 - 1e-6
	cost := s.cost(&s.latest.Outcome, tool) * allButRounding
	sit.Spent.Cost += cost
	sit.Spent.RunCost += cost
	sit.Spent.Tokens += max(tokens(s.latest.Tokens)-1, 0)
	sit.Spent.Time += delay
	return &sit
}
