package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// The contract says which moves are open. This file picks the first that the caller can carry out.
// Everything up to proceed needs the run's lock.

// move is one that has been chosen.
type move struct {
	contract.Move
	// change is what the caller is asked to do first, or "".
	change failure.Decision
	delay  time.Duration
	text   string
}

// obstacle is a reason to stop that the contract does not know of.
type obstacle struct {
	reason, lifts string
	// urgent means that the dependency is down for longer than the step can wait.
	urgent bool
	// wanted means that the caller itself ended the step, which is no news to anyone.
	wanted     bool
	retryAfter time.Duration
}

func (s *Step) choose(ctx context.Context) Next {
	c, now := s.run.guard.contract, s.run.guard.clock.Now()
	if s.episode == nil || !s.episode.Open() {
		// Something else in the run has shown what became of the step, so the ledger is asked afresh.
		s.then = s.admit
		return Next{Action: Pause}
	}
	sit := s.situation(s.episode, now)
	s.obstacle = obstacle{}
	switch {
	case ctx.Err() != nil:
		s.obstacle = obstacle{reason: "The caller stopped waiting.", lifts: "Call the step again.", wanted: errors.Is(ctx.Err(), context.Canceled)}
		return s.stop(sit)
	case s.latest.Final, s.latest.nested != nil && s.latest.nested.Waiting:
		return s.stop(sit)
	case sit.Renewed && !s.foreign && (!s.atRisk() || sit.HasKey):
		s.then = s.send
		return Next{Action: Pause}
	}
	soft := s.soft(s.episode.Latest())
	leftToModel := soft || (s.call.ByModel && s.effect() == "" && !s.atRisk())
	plan := c.Decide(sit)
	reason := plan.Reason
	for i := 0; i < len(plan.Moves); i++ {
		offered := plan.Moves[i]
		if m := s.arrange(ctx, sit, offered); m != nil && (!soft || m.Tool != "") {
			return s.declare(sit, m, reason)
		}
		switch retries := offered.Decision.IsRetry(); {
		case s.call.ByModel && !s.atRisk() && (retries && offered.Decision != failure.RetrySameCall || offered.Decision == failure.GatherMoreContext):
			leftToModel = true
		case retries && !leftToModel && sit.DeclaredLimit != sit.Attempts:
			// The tool has had all the tries that it can get, which may make a fallback due.
			sit.DeclaredLimit = sit.Attempts
			plan, i = c.Decide(sit), -1
		}
	}
	if m := s.otherFallback(ctx, sit); m != nil {
		return s.declare(sit, m, reason)
	}
	if family := c.Family(sit.Class); soft || leftToModel && (s.effect() != "" || sit.Class == failure.BusinessRule ||
		family != failure.FamilyTerminal && family != failure.FamilyWaiting && c.Retry(sit.Class) != failure.RetryNever) {
		return s.handBack(sit, soft)
	}
	return s.stop(sit)
}

// arrange works out how a move would be made, or returns nil if it cannot be.
func (s *Step) arrange(ctx context.Context, sit *contract.Situation, offered contract.Move) *move {
	c, m := s.run.guard.contract, &move{Move: offered}
	switch parent := offered.Decision.Parent(); {
	case parent == failure.GatherMoreContext:
		if !s.atRisk() || !s.canCheck() {
			return nil
		}
		return m
	case s.foreign:
		return nil
	case parent == failure.RetrySameCall:
		if m.delay = c.Delay(sit, s.latest.RetryAfter, s.run.guard.random()); !s.canResend(m.delay) {
			return nil
		}
	case s.entry != nil && s.entryEffect().Unsettled(), s.inheritsDoubt():
		return nil
	case parent == failure.Fallback:
		if offered.Decision == failure.EscalateModel && s.canChange(failure.EscalateModel) {
			m.change = failure.EscalateModel
		}
		if !s.canTurnTo(m) || !s.kinAllow(offered) {
			return nil
		}
	case parent == failure.RetryWithModifiedInput:
		if m.change = failure.RepairPayload; c.Family(sit.Class) == failure.FamilyContext {
			m.change = failure.ReduceContext
		} else if s.call.Model {
			m.change = failure.MutatePrompt
		}
		// After a business rule another request is legitimate, but it is the caller's to make.
		if !s.canChange(m.change) || c.Retry(sit.Class) == failure.RetryNever {
			return nil
		}
	case parent == failure.DecomposeTask && s.canChange(parent):
		m.change = parent
	default:
		return nil
	}
	if !s.affords(ctx, sit, m) {
		return nil
	}
	return m
}

// canChange keeps changed arguments to reads: those of a write are what somebody asked for, and perhaps approved.
func (s *Step) canChange(d failure.Decision) bool {
	return s.effect() == trace.Read && s.entry == nil && s.latest.nested == nil && slices.Contains(s.call.Changes, d) &&
		!slices.Contains(s.declined, d) && !slices.Contains(s.latest.Declines, d)
}

func (s *Step) canResend(delay time.Duration) bool {
	g := s.run.guard
	at := g.clock.Now().Add(delay)
	down, isDown := g.breakers.open(s.dependency(s.tool), at, false)
	switch {
	case s.effect() == "":
		s.obstacle = obstacle{reason: "Nobody has said what " + s.tool + " does, so Setback does not retry it.", lifts: "Give the tool an effect in the contract."}
	case s.latest.nested != nil:
		s.obstacle = obstacle{reason: "A step inside it has already had its recovery.", lifts: s.latest.nested.Lifts}
	case isDown && !s.isCheck:
		wait := down.probeAt.Sub(g.clock.Now())
		s.obstacle = obstacle{
			reason: fmt.Sprintf("%s has failed %d times in a row, so it is being left alone.", s.tool, down.failures),
			lifts:  "Call the step again in " + roughly(wait) + ".", urgent: true, retryAfter: wait,
		}
	case s.latest.NoRetry, !s.canSend():
		s.obstacle = obstacle{reason: "The same call may not be sent again."}
	default:
		return !s.atRisk() || s.keyHolds(at)
	}
	return false
}

// canTurnTo keeps a step whose parts have taken effect from doing the same work again by another tool.
func (s *Step) canTurnTo(m *move) bool {
	if slices.Contains(s.latest.Declines, m.Decision) {
		return false
	}
	return (m.change != "" || s.canCall(m.Tool) && !strings.ContainsAny(m.Tool, "*?")) && !slices.Contains(s.used, m.Tool) && !s.inheritsEffect()
}

// kinAllow reports whether a fallback also passes as a move after the failures of the step's earlier tools.
func (s *Step) kinAllow(offered contract.Move) bool {
	g := s.run.guard
	offered.Decision, offered.Notifies = failure.Fallback, true
	for _, e := range s.episode.FallbackSiblings() {
		if sit := s.situation(e, g.clock.Now()); !sit.Renewed && len(g.contract.Check(sit, &offered)) > 0 {
			return false
		}
	}
	return true
}

// otherFallback looks past the fallbacks that cannot be taken, and then to those of the step's earlier tools.
func (s *Step) otherFallback(ctx context.Context, latest *contract.Situation) *move {
	g := s.run.guard
	situations := []contract.Situation{*latest}
	for _, e := range s.episode.FallbackSiblings() {
		situations = append(situations, *s.situation(e, g.clock.Now()))
	}
	for _, sit := range situations {
		for {
			moves := g.contract.Decide(&sit).Moves
			at := slices.IndexFunc(moves, func(m contract.Move) bool { return m.Tool != "" && !slices.Contains(sit.Tried, m.Tool) })
			if at < 0 {
				break
			}
			if offered := moves[at]; len(g.contract.Check(latest, &offered)) == 0 && (sit.Name == latest.Name || s.leavesBehind(latest)) {
				if m := s.arrange(ctx, latest, offered); m != nil {
					return m
				}
			}
			sit.Tried = append(slices.Clip(sit.Tried), moves[at].Tool)
		}
	}
	return nil
}

// leavesBehind reports whether a stand-in's failure lets the step move on to the next. One that asks for a person does not.
func (s *Step) leavesBehind(latest *contract.Situation) bool {
	return s.run.guard.contract.Family(latest.Class) != failure.FamilyWaiting && !latest.Effect.Unsettled()
}

// affords checks the budget and the caller's deadline before anything is spent.
func (s *Step) affords(ctx context.Context, sit *contract.Situation, m *move) bool {
	c := s.run.guard.contract
	over := c.Bars(s.project(*sit, cmp.Or(m.Tool, s.tool), m.delay), &m.Move)
	switch {
	case over == "" && s.canWait(ctx, m.delay):
		return true
	case m.delay > 0 && s.latest.RetryAfter > 0:
		wait := roughly(s.latest.RetryAfter)
		s.obstacle = obstacle{
			reason: s.tool + " asks for a wait of " + wait + ", which is longer than the step has left.",
			lifts:  "Call the step again in " + wait + ".", urgent: true, retryAfter: s.latest.RetryAfter,
		}
	case over == "":
		s.obstacle = obstacle{reason: "Another try would start after the caller's deadline.", lifts: "Call the step again.", urgent: true}
	default:
		s.obstacle = obstacle{reason: "Another try would pass the budget. " + strings.Replace(over, "had already", "would have", 1), urgent: true}
	}
	return false
}

func (s *Step) canWait(ctx context.Context, delay time.Duration) bool {
	deadline, limited := ctx.Deadline()
	// A context's deadline is on the wall clock, whichever one the guard has.
	return (!limited || time.Until(deadline) > delay) && (s.call.Patience == 0 || s.run.guard.clock.Now().Add(delay).Sub(s.began) < s.call.Patience)
}

// declare records a move before it is made, and shows it.
func (s *Step) declare(sit *contract.Situation, m *move, reason string) Next {
	r := s.run
	if m.Notifies {
		s.notify(sit)
	}
	// A fallback declares what the tool that it leaves had left, since that may be why it is due.
	unchanged := m.Decision == failure.RetrySameCall || m.Tool != "" && r.guard.contract.Retry(sit.Class) == failure.RetryAfterDelay
	left := r.guard.contract.RetriesLeft(sit, unchanged)
	next := `{"name":` + jsontree.Quote(cmp.Or(m.Tool, s.tool))
	if m.Decision == failure.RetrySameCall {
		next += `,"arguments_hash":` + jsontree.Quote(s.Fingerprint)
	}
	if m.Decision.Parent() == failure.GatherMoreContext {
		s.decision(sit, m.Decision, reason, left, `{"name":`+jsontree.Quote(s.spec.tool.Verify.Tool)+`}`)
		s.then = s.startCheck
		return Next{Action: Pause}
	}
	s.decision(sit, m.Decision, cmp.Or(s.obstacle.reason, reason), left, next+"}")
	s.budget.reserve(m.Decision, 1)
	s.show(sit, m, left)
	s.move, s.undecided = m, false
	instruction := Next{Action: Pause, Tool: cmp.Or(m.Tool, s.tool), Decision: m.Decision, Progress: m.text, Delay: m.delay, Failure: s.failure(sit)}
	if m.change != "" {
		instruction.Action, instruction.Decision = Change, m.change
	} else {
		s.then = s.proceed
	}
	return instruction
}

// decision emits a recovery_decision. Without a decision, it leaves the next move to the caller.
func (s *Step) decision(sit *contract.Situation, d failure.Decision, reason string, left int, nextStep string) {
	detail := &trace.Detail{After: s.episode.Latest().ID, Class: sit.Class, Decision: d, Reason: reason, Attempt: sit.Attempts, NextStep: nextStep}
	if detail.MaxAttempts = sit.Attempts + 1; left >= 0 {
		detail.MaxAttempts, detail.BudgetRemaining = sit.Attempts+left, &left
	}
	s.run.emit(&trace.Event{Type: trace.RecoveryDecision, Detail: detail}, nil)
	s.run.save(soon)
}

func (s *Step) show(sit *contract.Situation, m *move, left int) {
	r := s.run
	p := &Progress{Run: r.header.ID, Step: s.path, Tool: s.tool, Class: sit.Class, Decision: m.Decision, Delay: m.delay}
	after := fmt.Sprintf("%s failed with %s", s.tool, sit.Class)
	switch {
	case m.Tool != "":
		m.text = fmt.Sprintf("falling back to %s: %s", m.Tool, after)
	case m.Decision == failure.DecomposeTask:
		m.text = "splitting the task: " + after
	case left < 0:
		p.Retry, m.text = sit.Attempts, fmt.Sprintf("retrying %d: %s", sit.Attempts, after)
	default:
		p.Retry, p.Retries = sit.Attempts, sit.Attempts-1+max(left, 1)
		m.text = fmt.Sprintf("retrying %d / %d: %s", p.Retry, p.Retries, after)
	}
	m.text = redact.Plain(m.text)
	p.Text, r.progress, s.progress = m.text, m.text, p
	r.emit(&trace.Event{Type: trace.Progress, Text: m.text}, nil)
}

// proceed makes the declared move, if the budget still allows it after the wait.
func (s *Step) proceed(ctx context.Context) Next {
	var instead Next
	s.locked(func() {
		m := s.move
		s.budget.reserve(m.Decision, -1)
		if s.episode.Open() && s.run.guard.contract.Bars(s.project(*s.situation(s.episode, s.sent), cmp.Or(m.Tool, s.tool), 0), &m.Move) != "" {
			s.move, instead = nil, s.choose(ctx)
			return
		}
		if s.budget.reserve(m.Decision, 1); m.Tool != "" {
			s.degraded = append(s.degraded, failure.Degradation{Decision: m.Decision, Detail: m.Tool})
			s.use(m.Tool)
			s.latest.NoRetry, s.latest.RetryAfter = false, 0
		}
	})
	if instead.Action != 0 {
		return s.carryOut(ctx, instead)
	}
	return s.send(ctx)
}

func roughly(d time.Duration) string {
	if d >= time.Second {
		d = (d + time.Second - 1).Truncate(time.Second)
	}
	return contract.Duration(d.Round(time.Millisecond)).String()
}
