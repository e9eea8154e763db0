package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Asking the contract what follows a failure, and declaring, showing and making the move that it gives.

// move is one that has been chosen.
type move struct {
	contract.Move
	// change is what the caller is asked to do first, or "".
	change   failure.Decision
	progress string
}

func (s *Step) decide(ctx context.Context) Next {
	s.run.lookAtEffects(ctx)
	if !s.hasOpenEpisode() {
		// Something else in the run has shown what became of the step, so the ledger is asked afresh.
		return s.continueAt(admitting)
	}
	sit := s.situation(s.episode, s.now())
	if err := ctx.Err(); err != nil {
		return s.stop(sit, contract.Cause{Reason: "The caller stopped waiting.", Lifts: "Call the step again.", ByCaller: errors.Is(err, context.Canceled)})
	}
	ruling := s.contract().Choose(sit, s.facts(), s.abilities(ctx))
	s.checkNote = ruling.CheckNote
	switch ruling.Verdict {
	case contract.StartAgain:
		return s.continueAt(claiming)
	case contract.MakeMove:
		return s.declare(sit, &ruling)
	case contract.HandBack, contract.PassOn:
		return s.handBack(sit, &ruling)
	default:
		return s.handOver(sit, &ruling)
	}
}

// declare records a move before it is made, and shows it.
func (s *Step) declare(sit *contract.Situation, ruling *contract.Ruling) Next {
	m := ruling.Move
	if m.Notifies {
		s.notify(sit, ruling.Assessment)
	}
	declared := declaration{Decision: m.Decision, Reason: ruling.Reason, RetriesLeft: ruling.RetriesLeft}
	if m.Decision.Parent() == failure.GatherMoreContext {
		declared.NextStep = `{"name":` + jsontree.Quote(s.profile.tool.Verify.Tool) + `}`
		s.recordDecision(sit, declared)
		return s.continueAt(checkDue)
	}
	tool := cmp.Or(m.Tool, s.tool)
	declared.NextStep = `{"name":` + jsontree.Quote(tool)
	if m.Decision == failure.RetrySameCall {
		declared.NextStep += `,"arguments_hash":` + jsontree.Quote(s.Fingerprint)
	}
	declared.NextStep += "}"
	s.recordDecision(sit, declared)
	s.budget.reserve(m.Decision)
	s.show(sit, m, ruling.RetriesLeft)
	s.pending.progress.Delay = ruling.Delay
	s.move = &move{Move: m, change: ruling.Change, progress: s.pending.progress.Text}
	s.takeover.undecided = false

	next := Next{Action: Pause, Tool: tool, Decision: m.Decision, Progress: s.move.progress, Delay: ruling.Delay, Failure: s.failure(sit, ruling.Assessment)}
	s.phase = pausing
	if ruling.Change != "" {
		s.phase = changing
		next.Action, next.Decision = Change, ruling.Change
	}
	return next
}

// announceCallersRetry declares and shows the caller's own retry, now that it is going out.
func (s *Step) announceCallersRetry() {
	retry := s.callersRetry
	s.callersRetry = nil
	if retry == nil || !s.hasOpenEpisode() {
		return
	}
	sit := s.situation(s.episode, s.sent)
	if retry.notifies && !sit.Told {
		s.notify(sit, s.contract().Assess(sit))
	}
	left := s.contract().RetriesLeft(sit, retry.move)
	// The limits of live runs bind the engine, and not a model that keeps working on the step.
	s.recordDecision(sit, declaration{Reason: "The caller tries again.", RetriesLeft: max(left, 1)})
	s.show(sit, retry.move, left)
}

// declaration is what a recovery_decision says. Without a Decision, it leaves the next move to the caller.
type declaration struct {
	Decision failure.Decision
	Reason   string
	// RetriesLeft is -1 if there is no limit.
	RetriesLeft int
	// NextStep is JSON, or "".
	NextStep string
}

func (s *Step) recordDecision(sit *contract.Situation, d declaration) {
	detail := &trace.Detail{
		After: s.episode.Latest().ID, Class: sit.Class, Decision: d.Decision, Reason: d.Reason,
		Attempt: sit.Attempts, MaxAttempts: sit.Attempts + 1, NextStep: d.NextStep,
	}
	if d.RetriesLeft >= 0 {
		detail.MaxAttempts, detail.BudgetRemaining = sit.Attempts+d.RetriesLeft, &d.RetriesLeft
	}
	s.run.emit(&trace.Event{Type: trace.RecoveryDecision, Detail: detail}, nil)
	s.run.saveWithin(shortFlushDelay)
}

// show tells whoever watches the run of a move.
func (s *Step) show(sit *contract.Situation, m contract.Move, retriesLeft int) {
	r := s.run
	p := &Progress{Run: r.header.ID, Step: s.path, Tool: s.tool, Class: sit.Class, Decision: m.Decision}
	var doing string
	switch {
	case m.Tool != "":
		doing = "falling back to " + m.Tool
	case m.Decision == failure.DecomposeTask:
		doing = "splitting the task"
	case retriesLeft < 0:
		p.Retry = sit.Attempts
		doing = fmt.Sprintf("retrying %d", p.Retry)
	default:
		p.Retry, p.Retries = sit.Attempts, sit.Attempts-1+max(retriesLeft, 1)
		doing = fmt.Sprintf("retrying %d / %d", p.Retry, p.Retries)
	}
	p.Text = redact.Plain(fmt.Sprintf("%s: %s failed with %s", doing, s.tool, sit.Class))
	s.pending.progress, r.progress = p, p.Text
	r.emit(&trace.Event{Type: trace.Progress, Text: p.Text}, nil)
}

// makeMove makes the declared move, if the budget still allows it after the wait.
func (s *Step) makeMove(ctx context.Context) Next {
	m := s.move
	// The move must not count against itself.
	s.dropMove()
	if s.episode.Open() && !s.contract().StillAffords(s.situation(s.episode, s.sent), s.facts(), m.Move) {
		return s.decide(ctx)
	}
	s.move = m
	s.budget.reserve(m.Decision)
	if m.Tool != "" {
		s.degraded = append(s.degraded, failure.Degradation{Decision: m.Decision, Detail: m.Tool})
		s.use(m.Tool)
		// What the tool before said of retries does not hold for this one.
		s.latest.NoRetry, s.latest.Stalled = false, false
		s.latest.RetryAfter = 0
	}
	return s.claimAndSend(ctx, nil)
}

// dropMove gives back what a declared move had reserved.
func (s *Step) dropMove() {
	if s.move != nil {
		s.budget.release(s.move.Decision)
		s.move = nil
	}
}
