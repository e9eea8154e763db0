package contract

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Choose rules on a live failure. Of the moves that Decide lists, it takes the first that the caller can make.
func (c *Contract) Choose(s *Situation, step *LiveStep, can Abilities) Ruling {
	safeToSend := step.Write.HeldBy == "" && (!step.Write.InDoubt || s.HasKey)
	switch {
	case step.Latest.Final, step.awaitsInnerStep():
		return c.Stop(s, step, Cause{})
	case s.Renewed && safeToSend:
		return Ruling{Verdict: StartAgain, CheckNote: step.Write.CheckNote}
	case step.isAnsweredForModel(c, s):
		ruling := c.handBack(s, step, false)
		ruling.Record = c.recordOfAnswered(s)
		ruling.Reason, ruling.Lifts = wasAnswered, useTheAnswer
		return ruling
	}
	ch := chooser{Contract: c, situation: *s, step: *step, can: can, reason: c.reason(s), passesOn: step.passesResultOn(s.Class)}
	undescribedByModel := step.ByModel && step.Tool.Effect == "" && !step.Write.InDoubt
	ch.leftToModel = ch.passesOn || undescribedByModel

	if ruling, found := ch.firstListedMove(); found {
		return ruling
	}
	if ruling, found := ch.otherFallback(); found {
		return ruling
	}
	if ch.passesOn || (ch.leftToModel && ch.modelCanHelp()) {
		return c.handBack(s, &ch.step, ch.passesOn)
	}
	return c.Stop(s, &ch.step, ch.hindrance)
}

// chooser is one search for a move.
type chooser struct {
	*Contract
	situation Situation
	step      LiveStep
	can       Abilities
	reason    string
	// passesOn means that the failure is only our reading of a result, so that nothing but a fallback is tried.
	passesOn bool
	// leftToModel means that the model which made the call could do what the step cannot.
	leftToModel bool
	// hindrance is what stood in the way of the latest move that the contract offered.
	hindrance Cause
}

// arrangement is how a move would be made.
type arrangement struct {
	change failure.Decision
	delay  time.Duration
}

func (ch *chooser) firstListedMove() (Ruling, bool) {
	s := &ch.situation
	for _, m := range ch.Decide(s).Moves {
		if how, possible := ch.arrange(m); possible && (!ch.passesOn || m.Tool != "") {
			return ch.rule(m, how), true
		}
		takesJudgement := (m.retries() && !m.unchanged()) || m.Decision == failure.GatherMoreContext
		switch {
		case takesJudgement && ch.step.ByModel && !ch.step.Write.InDoubt:
			ch.leftToModel = true
		// The tool has had all the tries that it can get, which may make a fallback due.
		case m.retries() && !ch.leftToModel && s.DeclaredLimit != s.Attempts:
			ch.situation = s.withLimit(s.Attempts)
			return ch.firstListedMove()
		}
	}
	return Ruling{}, false
}

// otherFallback looks past the fallbacks that cannot be taken, and then to those of the step's earlier tools.
func (ch *chooser) otherFallback() (Ruling, bool) {
	latest := &ch.situation
	// A stand-in that asks for a person, or may have taken effect, does not let the step move on to the next.
	leavesBehind := !ch.WaitsForPerson(latest.Class) && !latest.Effect.Unsettled()
	for _, from := range append([]Situation{*latest}, ch.step.Siblings...) {
		if from.Name != latest.Name && !leavesBehind {
			continue
		}
		fallbacks, _ := ch.fallbacksInTurn(from)
		for _, m := range fallbacks {
			if !ch.passes(latest, m) {
				continue
			}
			if how, possible := ch.arrange(m); possible {
				return ch.rule(m, how), true
			}
		}
	}
	return Ruling{}, false
}

// fallbacksInTurn lists the fallbacks that Decide would offer if each before had been tried, and the moves that are then left.
func (c *Contract) fallbacksInTurn(s Situation) (fallbacks, rest []Move) {
	isUntried := func(m Move) bool { return m.Tool != "" && !slices.Contains(s.Tried, m.Tool) }
	for {
		moves := c.Decide(&s).Moves
		at := slices.IndexFunc(moves, isUntried)
		if at < 0 {
			return fallbacks, moves
		}
		fallbacks = append(fallbacks, moves[at])
		s.Tried = append(slices.Clip(s.Tried), moves[at].Tool)
	}
}

// modelCanHelp keeps from the model what only a person can resolve, unless somebody has described the tool.
func (ch *chooser) modelCanHelp() bool {
	class := ch.situation.Class
	hopeless := ch.Family(class) == failure.FamilyTerminal || ch.WaitsForPerson(class) || ch.Retry(class) == failure.RetryNever
	return ch.step.Tool.Effect != "" || class == failure.BusinessRule || !hopeless
}

func (ch *chooser) rule(m Move, how arrangement) Ruling {
	s := &ch.situation
	ruling := Ruling{
		Verdict: MakeMove, Assessment: ch.Assess(s), Move: m, Change: how.change, Delay: how.delay,
		RetriesLeft: ch.RetriesLeft(s, m), Reason: ch.reason, CheckNote: ch.step.Write.CheckNote,
	}
	if !m.gathers() {
		ruling.Reason = cmp.Or(ch.hindrance.Reason, ch.reason)
	}
	return ruling
}

// arrange works out how the caller would make a move, if it can.
func (ch *chooser) arrange(m Move) (how arrangement, possible bool) {
	write := &ch.step.Write
	switch parent := m.Decision.Parent(); {
	// No budget may block a status check.
	case m.gathers():
		return how, write.InDoubt && ch.canCheck()
	case write.HeldBy != "":
	case parent == failure.RetrySameCall:
		how.delay = ch.delay(&ch.situation, ch.step.Latest.RetryAfter, ch.can.Jitter())
		possible = ch.canResend(how.delay)
	// Nothing else is tried until the write is settled.
	case write.Unsettled, write.InnerDoubt:
	case m.fallsBack():
		if m.Decision == failure.EscalateModel && ch.canChange(failure.EscalateModel) {
			how.change = failure.EscalateModel
		}
		possible = ch.canTurnTo(m, how) && ch.siblingsAllow(m)
	case parent == failure.RetryWithModifiedInput:
		how.change = ch.revision()
		// After a business rule another request is legitimate, but it is the caller's to make.
		possible = ch.canChange(how.change) && ch.Retry(ch.situation.Class) != failure.RetryNever
	case parent == failure.DecomposeTask:
		how.change = parent
		possible = ch.canChange(parent)
	}
	return how, possible && ch.canAfford(m, how.delay)
}

// revision is the kind of change that suits the failure.
func (ch *chooser) revision() failure.Decision {
	switch {
	case ch.Family(ch.situation.Class) == failure.FamilyContext:
		return failure.ReduceContext
	case ch.step.Model:
		return failure.MutatePrompt
	}
	return failure.RepairPayload
}

func (ch *chooser) canCheck() bool {
	write, verify := &ch.step.Write, ch.step.Tool.Verify
	switch {
	case write.Checks > 0:
		write.CheckNote = cmp.Or(write.CheckNote, "Its status check has settled nothing.")
	case verify == nil:
		write.CheckNote = "The contract has no status check for it."
	case !write.CanCheck:
		write.CheckNote = "Its status check, " + verify.Tool + ", was not given to the step."
	default:
		return true
	}
	return false
}

// canChange keeps changed arguments to reads: those of a write are what somebody asked for, and perhaps approved.
func (ch *chooser) canChange(d failure.Decision) bool {
	step := &ch.step
	plainRead := step.Tool.Effect == trace.Read && !step.Write.InLedger
	couldHelp := step.Latest.Inner == nil && !slices.Contains(step.Latest.Declines, d)
	return plainRead && couldHelp && slices.Contains(ch.can.Changes, d)
}

func (ch *chooser) canResend(delay time.Duration) bool {
	step, outage := &ch.step, ch.can.Outage
	switch {
	case step.Tool.Effect == "":
		ch.hindrance = Cause{Reason: "Nobody has said what " + step.Name + " does, so Setback does not retry it.", Lifts: "Give the tool an effect in the contract."}
	case step.Latest.Inner != nil:
		ch.hindrance = Cause{Reason: "A step inside it has already had its recovery.", Lifts: step.Latest.Inner.Lifts}
	case delay < outage.Left && step.CallerRetries:
		ch.hindrance = Cause{Reason: fmt.Sprintf("%s has failed %d times in a row, so Setback adds no retries.", step.Name, outage.Failures), urgent: true}
	case delay < outage.Left:
		ch.hindrance = tryLater(fmt.Sprintf("%s has failed %d times in a row, so it is being left alone.", step.Name, outage.Failures), outage.Left)
	// After a stall, waiting as long again is the worse choice when another model is on offer.
	case step.Latest.NoRetry, !ch.can.CanResend, step.Latest.Stalled && ch.hasStandIn():
		ch.hindrance = Cause{Reason: "The same call may not be sent again."}
	default:
		return !step.Write.InDoubt || delay < step.Write.KeyLeft
	}
	return false
}

func (ch *chooser) hasStandIn() bool {
	return slices.ContainsFunc(ch.can.Tools, func(name string) bool { return ch.standsIn(ch.step.Name, name) })
}

// canTurnTo keeps a step whose parts have taken effect from doing the same work again by another tool.
func (ch *chooser) canTurnTo(m Move, how arrangement) bool {
	reachable := how.change != "" || (ch.can.Tools.Has(m.Tool) && !hasWildcard(m.Tool))
	couldHelp := !slices.Contains(ch.step.Latest.Declines, m.Decision) && !slices.Contains(ch.can.Used, m.Tool)
	return reachable && couldHelp && !ch.step.Write.InnerEffect
}

// siblingsAllow reports whether a fallback also passes as a move after the failures of the step's earlier tools.
func (ch *chooser) siblingsAllow(m Move) bool {
	m.Decision, m.Notifies = failure.Fallback, true
	return !slices.ContainsFunc(ch.step.Siblings, func(s Situation) bool { return !s.Renewed && !ch.passes(&s, m) })
}

// canAfford checks the budget and the caller's deadline before anything is spent.
func (ch *chooser) canAfford(m Move, delay time.Duration) bool {
	over, asked := ch.limitAgainst(&ch.situation, &ch.step, m, delay), ch.step.Latest.RetryAfter
	switch {
	case over == "" && delay < ch.can.TimeLeft:
		return true
	case delay > 0 && asked > 0:
		ch.hindrance = tryLater(ch.step.Name+" asks for a wait of "+Roughly(asked)+", which is longer than the step has left.", asked)
	case over == "":
		ch.hindrance = Cause{Reason: "Another try would start after the caller's deadline.", Lifts: "Call the step again.", urgent: true}
	default:
		ch.hindrance = Cause{Reason: "Another try would pass the budget. " + over, urgent: true}
	}
	return false
}

// StillAffords reports whether the budget allows a move that Choose gave, now that its wait is over.
func (c *Contract) StillAffords(s *Situation, step *LiveStep, m Move) bool {
	return c.limitAgainst(s, step, m, 0) == ""
}

// limitAgainst says which limit would be reached before the end of one more attempt, or "".
// That attempt is taken to cost what the latest did.
func (c *Contract) limitAgainst(s *Situation, step *LiveStep, m Move, delay time.Duration) string {
	tokens := step.Latest.Tokens
	cost := c.Cost(Subject{Name: cmp.Or(m.Tool, step.Name), Model: step.Model}, tokens, step.Latest.Cost)
	// What one model charged says less of another than that one's price does.
	if step.Model && m.Tool != "" && tokens != nil {
		if there, priced := c.Price(m.Tool, *tokens); priced {
			cost = there
		}
	}
	// An attempt may use the budget to its very end.
	const allButRounding = 1 - 1e-6
	then := *s
	then.Spent.Cost += cost * allButRounding
	then.Spent.RunCost += cost * allButRounding
	then.Spent.Tokens += max(tokens.Total()-1, 0)
	then.Spent.Time += delay
	over := c.overBudget(&then, &m, "would have")
	if over == "" && c.pastLiveLimits(&then) {
		return budgetSpent
	}
	return over
}
