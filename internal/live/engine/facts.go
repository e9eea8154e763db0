package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// What the contract is told of a step.

// situation is the tracker's, with what only a live run knows: the ledger's word on the effect, and the shared budget.
func (s *Step) situation(e *episode.Episode, at time.Time) *contract.Situation {
	sit := s.run.tracker.SituationAt(e, at)
	sit.Spent = s.withSharedBudget(sit.Spent, at)
	if sit.Name != s.tool {
		return &sit
	}
	sit.Tool = s.describedTool()
	sit.HasKey = s.keyLeft(at) > 0
	if s.entry != nil && s.entry.Via == s.tool {
		sit.Effect = s.entryEffect()
	} else if s.effect() == "" {
		evidence := recordedEvidence(e.Latest())
		evidence.PlainRead = s.spec.ByModel && s.plainlyReads()
		finding := s.contract().EffectOf(evidence)
		sit.Effect, sit.Unproven = finding.Effect, finding.Unproven(s.plainlyReads())
	}
	// A limit in the trace is one that the engine declared itself.
	sit.DeclaredLimit = 0
	if s.onFallback() {
		return &sit
	}
	sit.DeclaredLimit = s.spec.MaxAttempts
	missedAttempts := s.spec.Earlier > 0 && s.allAttempts() > sit.Attempts
	if missedAttempts && !sit.Renewed {
		sit.Attempts = s.allAttempts()
		sit.UnchangedRetries = max(sit.UnchangedRetries, sit.Attempts-1)
	}
	return &sit
}

// bareSituation stands in where the tracker has no episode.
func (s *Step) bareSituation() *contract.Situation {
	h := &s.run.header
	sit := &contract.Situation{
		Subject: contract.Subject{Name: s.tool, Step: s.label, Model: s.spec.Model, Preview: s.isPreview}, Tool: s.describedTool(),
		Effect: failure.EffectNotOccurred, Attempts: s.attempts, Estimate: h.EstimatedCost, Timeout: h.Timeout,
		Spent: s.withSharedBudget(contract.Spent{}, s.now()),
	}
	if s.latest.call != nil {
		sit.Class, sit.Effect = s.latest.call.Class, s.latest.Effect
	}
	if s.entry != nil {
		sit.Effect = s.entryEffect()
	}
	return sit
}

func (s *Step) describedTool() contract.Tool {
	tool := s.profile.tool
	tool.Effect = s.effect()
	return tool
}

// recordedEvidence is that of an attempt which the engine wrote down: only an effect that was proven is in the record.
func recordedEvidence(c *call.Call) contract.Evidence {
	if c.Pending {
		return contract.Evidence{Fate: contract.Unanswered}
	}
	e := c.Evidence()
	e.Tool = ""
	e.ClassBasis = contract.Inferred
	e.Stated = c.Call.Result.Effect
	return e
}

// facts describes a step that has an episode.
func (s *Step) facts() *contract.LiveStep {
	now, failed := s.now(), s.episode.Latest()
	step := &contract.LiveStep{
		Name: s.tool, Primary: s.spec.Tool, Tool: s.describedTool(), Model: s.spec.Model,
		HasID: s.spec.ID != "", ByModel: s.spec.ByModel, CallerRetries: s.spec.CallerRetries, Quiet: s.spec.Quiet || s.spec.Undoes != "",
		MaxAttempts: s.spec.MaxAttempts, Answered: s.unusedAnswer() != "",
		Latest: contract.LatestAttempt{
			Age: now.Sub(failed.End()), BeforeRerun: failed.End().Before(s.rerunAt()), Inferred: isInferredFailure(failed),
			Repeated:         failed.Call.ArgumentsHash == s.Fingerprint,
			EndedByInnerStep: failed.Call.Result != nil && failed.Call.Result.NestedFailure, Inner: s.latest.inner,
			NoRetry: s.latest.NoRetry, Final: s.latest.Final, Declines: s.latest.Declines, Stalled: s.latest.Stalled,
			RetryAfter: s.latest.RetryAfter, Cost: s.latest.Cost, Tokens: s.latest.Tokens,
		},
		Write: contract.WriteState{
			InLedger: s.entry != nil, Unsettled: s.unsettled(), InDoubt: s.inDoubt(), KeyLeft: s.keyLeft(now),
			InnerEffect: s.hasInnerEffect(), InnerDoubt: s.hasInnerDoubt(),
			CanCheck: s.canCheck(), Checks: s.checks, CheckNote: s.checkNote, Voucher: s.voucher(),
		},
	}
	if s.heldByOtherCall {
		step.Write.HeldBy = s.tool + "(" + excerpt(s.entry.Arguments) + ")"
	}
	for _, e := range s.episode.FallbackSiblings() {
		step.Siblings = append(step.Siblings, *s.situation(e, now))
	}
	return step
}

func (s *Step) abilities(ctx context.Context) contract.Abilities {
	g := s.run.guard
	isDeclined := func(d failure.Decision) bool { return slices.Contains(s.declined, d) }
	can := contract.Abilities{
		Tools: s.spec.Tools, CanResend: s.canSend(), Used: s.usedTools, Changes: slices.DeleteFunc(slices.Clone(s.spec.Changes), isDeclined),
		TimeLeft: s.timeLeft(ctx), Jitter: g.random,
	}
	if s.heedsBreaker() {
		can.Outage = g.breakers.outageAt(s.dependency(), s.now())
	}
	return can
}

// timeLeft is that within which the caller wants any further attempt to start.
func (s *Step) timeLeft(ctx context.Context) time.Duration {
	left := time.Duration(math.MaxInt64)
	// A context's deadline is on the wall clock, whichever one the guard has.
	if deadline, limited := ctx.Deadline(); limited {
		left = time.Until(deadline)
	}
	if s.spec.Patience != 0 {
		left = min(left, s.spec.Patience-s.now().Sub(s.began))
	}
	return left
}

// isInferredFailure reports whether a result is a failure only by our own reading of it.
func isInferredFailure(c *call.Call) bool { return c.Hidden && !c.Ruled }

// voucher tells how the contract could vouch for the latest error, if only its words say that the write was refused.
func (s *Step) voucher() string {
	latest, finding := s.latest.call, s.latest.finding
	if finding.Effect != failure.EffectNotOccurred || finding.Basis != contract.Inferred {
		return ""
	}
	field := "error"
	if latest.Call.Result.Error == "" {
		field = "output"
	}
	return " If this error always means that nothing happened, the contract's owner can add to classify: " +
		contract.Voucher(s.tool, latest.Class, field, masked(latest.Message))
}
