package contract

import (
	"cmp"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
)

// The rulings that end a step's recovery. Each says why, and what would let the step go on.

const (
	budgetSpent  = "The budget for this step is spent."
	wasAnswered  = "A person has answered what the tool asks."
	useTheAnswer = "Call it again, with the answer in its arguments."
)

func (c *Contract) recordOfAnswered(s *Situation) failure.Record {
	record := c.Record(s)
	record.Next = failure.NextRetry
	return record
}

// Cause is why a step stops though the contract may have moves left. The zero value is that it has none.
type Cause struct {
	Reason, Lifts string
	// ByCaller means that the caller itself ended the step, which is no news to anyone.
	ByCaller bool

	// urgent means that the step cannot wait for as long as it would have to.
	urgent     bool
	retryAfter time.Duration
}

func tryLater(reason string, wait time.Duration) Cause {
	return Cause{Reason: reason, Lifts: "Call the step again in " + Roughly(wait) + ".", urgent: true, retryAfter: wait}
}

// Stop rules on a step whose recovery ends: what its caller is told, what is recorded, and who hears of it.
func (c *Contract) Stop(s *Situation, step *LiveStep, cause Cause) Ruling {
	limited := s.withLimit(step.MaxAttempts)
	ruling, urgent := c.explainStop(&limited, step, cause)
	ruling.MayReplan = c.mayReplan(&limited)
	if ruling.MayReplan {
		ruling.Lifts += " Or carry on without " + step.Primary + ", and say so."
	}

	// No more tries will be made, which is what allows a handover where the contract lists only retries.
	ruling.Move.Decision, ruling.OutOfReach = c.lastMove(s.withLimit(s.Attempts), ruling.MayReplan)

	knownAlready := step.Latest.Inner != nil || cause.ByCaller || s.Class == failure.Cancelled
	unremarkable := (knownAlready && !step.Write.InDoubt) || (ruling.Move.stops() && !ruling.Waiting)
	ruling.Notice.Routes = c.Routes(s.Subject, s.Class, urgent)
	wantsPerson := len(ruling.Notice.Routes) > 0 || ruling.Waiting
	ruling.Notice.ToInbox = wantsPerson && !unremarkable && step.mayReachInbox()
	if c.leavesToCaller(s, step) {
		return leaveToCaller(ruling)
	}
	return ruling
}

func (c *Contract) explainStop(s *Situation, step *LiveStep, cause Cause) (ruling Ruling, urgent bool) {
	ruling = Ruling{
		Verdict: HandOver, Assessment: c.Assess(s), CheckNote: step.Write.CheckNote, RetryAfter: cause.retryAfter,
		Reason: cmp.Or(cause.Reason, c.reason(s)), Lifts: cmp.Or(cause.Lifts, c.lifts(s, step)),
	}
	couldBeRetried := c.Retry(s.Class) != failure.RetryNever && step.Tool.Effect != ""
	outOfBudget := couldBeRetried && c.outOfTries(s)
	switch {
	case step.Write.InDoubt:
		ruling.Waiting = true
		ruling.Record.Retry, ruling.Record.Next = failure.RetryAfterVerification, failure.NextVerify
		ruling.Reason, ruling.Lifts = step.Write.explainDoubt()
		return ruling, true
	case c.WaitsForPerson(s.Class):
		ruling.Waiting = true
		ruling.Lifts = "Supply what it asks for, or wait for a person's answer, and call the step again."
		return ruling, cause.urgent
	case outOfBudget && (s.Attempts > 1 || s.Spent.Moves > 0):
		ruling.Reason = budgetSpent
	case outOfBudget:
		ruling.Reason = c.reason(s)
	}
	retryIsBarred := outOfBudget || cause.Reason != ""
	if retryIsBarred && ruling.Record.Next == failure.NextRetry {
		ruling.Record.Next = failure.NextStop
	}
	return ruling, cause.urgent || outOfBudget
}

func (w *WriteState) explainDoubt() (reason, lifts string) {
	reason = "The write may have taken effect, so it is not sent again."
	if w.HeldBy != "" {
		reason = "An earlier call may have taken effect, so no other is sent: " + w.HeldBy + "."
	}
	if w.CheckNote != "" {
		reason += " " + w.CheckNote
	}
	lifts = "A person must mark it as done or not done."
	if w.CanCheck {
		lifts = "Call the step again to repeat the check, or have a person mark it as done or not done."
	}
	return reason, lifts + w.Voucher
}

// lastMove is the decision with which a step that has no tries left is recorded, and the fallbacks that it passes over.
func (c *Contract) lastMove(s Situation, mayReplan bool) (decision failure.Decision, outOfReach []string) {
	fallbacks, rest := c.fallbacksInTurn(s)
	for _, m := range fallbacks {
		outOfReach = append(outOfReach, m.Tool)
	}
	s.Tried = slices.Concat(s.Tried, outOfReach)
	decision = failure.EscalateToHuman
	if at := slices.IndexFunc(rest, func(m Move) bool { return m.escalates() || m.stops() }); at >= 0 {
		decision = rest[at].Decision
	}
	if decision.Parent() == failure.EscalateToHuman && mayReplan && c.mayReplan(&s) {
		decision = failure.Replan
	}
	return decision, outOfReach
}

// handBack leaves the next move to the model that made the call.
func (c *Contract) handBack(s *Situation, step *LiveStep, asResult bool) Ruling {
	limited := s.withLimit(step.MaxAttempts)
	ruling := Ruling{
		Verdict: HandBack, Assessment: c.Assess(&limited), MayReplan: c.mayReplan(&limited), CheckNote: step.Write.CheckNote,
		Reason: c.reason(&limited), Lifts: "Change the request, or what it depends on, before calling again.",
	}
	if asResult {
		ruling.Verdict = PassOn
	}
	switch ruling.Record.Retry {
	case failure.RetryAfterVerification:
		ruling.Reason = "Nothing says what this tool does, so the call may have taken effect."
		ruling.Lifts = "If the tool changes anything, check that before calling it again."
	case failure.RetryAfterDelay:
		ruling.Lifts = "Wait, and call it again."
	}
	return ruling
}

// lifts says what would let a step that has stopped be tried again.
func (c *Contract) lifts(s *Situation, step *LiveStep) string {
	lifts := "Change the request or what it depends on"
	if c.passesWithTime(s.Class) {
		lifts = "Check that " + step.Name + " is up"
	} else if c.needsAuthority(s.Class) {
		lifts = "Ask someone who can resolve it"
	}
	// No later request to a model is a repeat of this one.
	if step.Model && !step.HasID {
		return lifts + "."
	}
	lifts += ". The same call is let through after a successful write or a person's decision"
	if c.doc.Budget.Cooldown > 0 {
		lifts += ", or in " + Roughly(c.cooldownLeft(step))
	}
	return lifts + "."
}

// mayReplan reports whether a run may carry on without a dependency that is out.
func (c *Contract) mayReplan(s *Situation) bool {
	toolIsOut := c.Family(s.Class) == failure.FamilyDependency && !s.Model
	canDoWithout := !s.inDoubt() && !c.Requires(s.Subject)
	return toolIsOut && canDoWithout && c.passes(s, Move{Decision: failure.Replan, Notifies: true})
}

// Roughly writes a wait for a person to read. It rounds up, so that whoever waits that long has waited enough.
func Roughly(d time.Duration) string {
	if d >= time.Second {
		d = (d + time.Second - 1).Truncate(time.Second)
	}
	return rounded(d).String()
}
