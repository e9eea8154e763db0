package engine

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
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
	s.run.charge(store.Spent{Cost: cost})
	if outer := s.outermostRecovering(); outer != nil {
		outer.budget.cost += cost
		outer.budget.tokens += o.Tokens.Total()
	}
}

// countAttempt counts one against the step and, if it is the task's own call of a tool, against the run.
func (s *Step) countAttempt() {
	s.attempts++
	if !s.spec.Model && !s.isCheck && s.spec.Undoes == "" {
		s.run.charge(store.Spent{Calls: 1})
	}
}

func (r *Run) charge(spent store.Spent) {
	r.saved.Spent = r.saved.Spent.Plus(spent)
	r.journal.Run.Spent = r.journal.Run.Spent.Plus(spent)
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
	run := s.run.saved.Spent.Minus(s.run.saved.Forgiven)
	return contract.Spent{
		Retries: b.retries, Moves: b.moves, RunCost: run.Cost, RunCalls: run.Calls,
		Cost: max(own.Cost, b.cost), Tokens: max(own.Tokens, b.tokens), Time: max(own.Time, b.time+elapsed),
	}
}
