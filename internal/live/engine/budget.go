package engine

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// budget is what a step and all those nested in it have spent on recovery.
type budget struct {
	retries, moves int
	cost           float64
	tokens         int64
	// time is that of the recoveries that have ended.
	time time.Duration
}

func (b *budget) reserve(d failure.Decision) { b.count(d, 1) }
func (b *budget) release(d failure.Decision) { b.count(d, -1) }

func (b *budget) count(d failure.Decision, n int) {
	b.moves += n
	if d.IsRetry() {
		b.retries += n
	}
}

// spend charges an attempt to the run, and to the budget if it was made in order to recover.
func (s *Step) spend(o *Outcome) {
	cost := s.contract().Cost(contract.Subject{Name: s.tool, Model: s.spec.Model}, o.Tokens, o.Cost)
	s.run.cost += cost
	if outer := s.outermostRecovering(); outer != nil {
		outer.budget.cost += cost
		outer.budget.tokens += o.Tokens.Total()
	}
}

// outermostRecovering returns the outermost step, this one included, that has failed and is being recovered, or nil.
func (s *Step) outermostRecovering() (outer *Step) {
	for ; s != nil; s = s.parent {
		if s.recovery != nil && s.isRecovering() {
			outer = s
		}
	}
	return outer
}

func (s *Step) isRecovering() bool { return !s.failedAt.IsZero() }

func (s *Step) beginRecovery() {
	if !s.isRecovering() {
		s.failedAt = s.now()
	}
	if e := s.episode; e != nil && len(e.Points) == 1 {
		s.run.watchDeadline(e)
	}
}

func (s *Step) endRecovery() {
	// A step above this one that is recovering counts the time itself.
	if s.outermostRecovering() == s {
		s.budget.time += s.now().Sub(s.failedAt)
	}
	s.failedAt = time.Time{}
	s.run.progress = ""
	if s.run.stored {
		s.run.saveWithin(shortFlushDelay)
	}
}

// withSharedBudget adds to what an episode has spent that which the steps around it have.
func (s *Step) withSharedBudget(own contract.Spent, at time.Time) contract.Spent {
	b, elapsed := s.budget, time.Duration(0)
	if outer := s.outermostRecovering(); outer != nil {
		elapsed = at.Sub(outer.failedAt)
	}
	return contract.Spent{
		Retries: b.retries, Moves: b.moves, RunCost: s.run.cost,
		Cost: max(own.Cost, b.cost), Tokens: max(own.Tokens, b.tokens), Time: max(own.Time, b.time+elapsed),
	}
}
