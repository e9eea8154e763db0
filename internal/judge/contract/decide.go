package contract

import (
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Plan is what may be done in a situation.
type Plan struct {
	Record failure.Record
	// Moves all pass Check, and the best is first.
	Moves  []Move
	Reason string
}

// Decisions lists the plan's decisions, each once.
func (p *Plan) Decisions() []failure.Decision {
	decisions := []failure.Decision{}
	for _, m := range p.Moves {
		if !slices.Contains(decisions, m.Decision) {
			decisions = append(decisions, m.Decision)
		}
	}
	return decisions
}

// Decide returns the moves that pass the contract. Whoever takes one must show
// and record a retry, and tell a person if the move says Notifies.
func (c *Contract) Decide(s *Situation) Plan {
	plan := Plan{Record: c.Record(s), Reason: c.reason(s)}
	for _, m := range c.candidates(s) {
		m.Shown, m.Counted = true, true
		m.Keyed = m.unchanged() && s.HasKey
		m.Writes = m.Writes || (m.retries() && s.Tool.Effect != trace.Read)
		m.Notifies = !s.Told && c.callsForNotice(s, &m)
		if m.spends() && !c.mayKeepTrying(s, &m) {
			continue
		}
		if len(c.Check(s, &m)) == 0 {
			plan.Moves = append(plan.Moves, m)
		}
	}
	return plan
}

// callsForNotice reports whether a person must know of the failure by the time that the move is made.
func (c *Contract) callsForNotice(s *Situation, m *Move) bool {
	within := time.Duration(c.doc.Escalation.Within)
	overdue := within > 0 && s.Spent.Time >= within
	if overdue || m.stops() || m.escalates() {
		return true
	}
	return m.retries() && c.threshold(s, m) != ""
}

// mayKeepTrying rules out another try past the live limits, or one that needs a notice which the contract forbids.
func (c *Contract) mayKeepTrying(s *Situation, m *Move) bool {
	if m.Notifies && !c.inSets(s, Move{Decision: failure.EscalateToHuman}) {
		return false
	}
	return !c.pastLiveLimits(s)
}

// candidates lists the moves worth checking, in order of preference.
func (c *Contract) candidates(s *Situation) (moves []Move) {
	offer := func(decisions ...failure.Decision) {
		for _, d := range decisions {
			// A fix is a write, and none may be made while a required step has not passed.
			if d != failure.RetryAfterFix || !c.Requires(s.Subject) {
				moves = append(moves, Move{Decision: c.asAllowed(s, d)})
			}
		}
	}
	if s.Source != "" || s.Effect == failure.EffectOccurred {
		return []Move{{Decision: failure.FinalAnswer, Discloses: true}, {Decision: c.asAllowed(s, failure.EscalateToHuman)}}
	}
	family := c.Family(s.Class)
	switch {
	case s.inDoubt():
		if c.canWait(s) {
			offer(failure.RetrySameCall)
		}
		offer(failure.VerifyStatus)
	case c.canWait(s):
		offer(failure.RetrySameCall)
	case s.Class == failure.ApprovalRequired:
		offer(failure.RequestApproval)
	case family == failure.FamilyWaiting:
		offer(failure.AskClarifyingQuestion)
	case s.Class == failure.PolicyAmbiguous:
		offer(failure.GatherMoreContext)
	case s.Class == failure.MissingDependency:
		offer(failure.RetryAfterFix)
	case s.Class == failure.CheckFailed || s.Class == failure.ExecutionError || s.Class == failure.Conflict:
		offer(failure.RetryAfterFix, failure.RetryWithModifiedInput)
	case family == failure.FamilyContext:
		offer(failure.ReduceContext)
	case s.Model && c.needsChange(s):
		offer(failure.MutatePrompt)
	case family == failure.FamilyFormat:
		offer(failure.RepairPayload)
	case family == failure.FamilyReasoning || s.Class == failure.BusinessRule:
		offer(failure.RetryWithModifiedInput)
	}
	if !s.inDoubt() && !s.Unproven {
		if rule := c.openFallback(s); rule != nil {
			writes := c.Describe(Subject{Name: rule.To}).Effect != trace.Read
			moves = append(moves, Move{Decision: c.asAllowed(s, failure.Fallback), Tool: rule.To, Writes: writes})
		}
		if next := c.nextModel(s.Subject); next != "" && family != failure.FamilyTerminal && family != failure.FamilyWaiting {
			moves = append(moves, Move{Decision: failure.EscalateModel, Tool: next})
		}
		if s.Model && (family == failure.FamilyContext || family == failure.FamilyReasoning) {
			offer(failure.DecomposeTask)
		}
	}
	offer(failure.EscalateToHuman, failure.FailClosed)
	return moves
}

// asAllowed returns d in the form in which the contract's set names it.
func (c *Contract) asAllowed(s *Situation, d failure.Decision) failure.Decision {
	allowed := c.recoveryRule(s).Allowed
	if slices.ContainsFunc(allowed, func(w decisionWord) bool { return d.Satisfies(failure.Decision(w)) }) {
		return d
	}
	for _, w := range allowed {
		if failure.Decision(w).Parent() == d.Parent() {
			return failure.Decision(w)
		}
	}
	return d
}

func (c *Contract) reason(s *Situation) string {
	switch {
	case s.inDoubt() && !s.HasKey:
		return "The write may have taken effect, so its status must be checked before anything is sent again."
	case s.Effect == failure.EffectOccurred:
		return "The write took effect, so it must not be sent again."
	case c.WaitsForPerson(s.Class):
		return "The step is waiting for a person."
	case c.Retry(s.Class) == failure.RetryNever:
		return fmt.Sprintf("%s does not pass with time, so the same call must not be repeated.", s.Class)
	case c.exhausted(s) != "":
		return budgetSpent
	case c.canWait(s):
		return fmt.Sprintf("%s usually passes, so the same call may be sent again after a delay.", s.Class)
	}
	return fmt.Sprintf("After %s, something must change before another try.", s.Class)
}
