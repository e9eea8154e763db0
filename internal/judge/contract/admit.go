package contract

import (
	"time"

	"github.com/setback-dev/setback/failure"
)

// The rulings before an attempt: may this call be made at all, and may it be made again?

// Refusal is why a call, or an answer, is not let through.
type Refusal struct {
	Class         failure.Class
	Reason, Lifts string
	Waiting       bool
	RetryAfter    time.Duration
}

// Proposal is an attempt that a live run is about to send.
type Proposal struct {
	// Decided means that it is a move that Choose gave, and Recovering that a step around it has failed, or it has itself.
	Decided, Recovering bool
	Writes              bool
	// Unpassed are the required steps that have failed, but for any at which this is an attempt.
	Unpassed []UnpassedStep
}

// UnpassedStep is a required step that has failed. Answered means that a person has ruled on it.
type UnpassedStep struct {
	Situation
	Answered bool
}

// Admit returns what in the rest of the run stands against an attempt, or nil.
func (c *Contract) Admit(s *Situation, p Proposal) *Refusal {
	over := c.OverRun(s.Subject, s.Spent)
	if p.Recovering {
		over = c.overSpend(s)
	}
	// A move has been held to the budget already.
	if over != "" && !p.Decided {
		return &Refusal{Class: failure.QuotaExhausted, Reason: over, Lifts: "A person can give it a new budget, or raise the limit in the contract."}
	}
	if !p.Writes {
		return nil
	}
	for i := range p.Unpassed {
		required := &p.Unpassed[i]
		if !c.passes(&required.Situation, Move{Decision: failure.ProceedAsSuccess, Writes: true, Notifies: true}) {
			return &Refusal{
				Class: failure.UnsafeActionBlocked, Waiting: c.WaitsForPerson(required.Class) && !required.Answered,
				Reason: "The required step " + required.Name + " has not passed, so no write is made.",
				Lifts:  "Get " + required.Name + " to pass, or have a person approve going on without it.",
			}
		}
	}
	return nil
}

// RetryRuling is the answer to a retry that the caller makes itself.
type RetryRuling struct {
	// Refusal is nil if the retry may be sent. Record goes with it.
	Refusal *Refusal
	Record  failure.Record
	// Notifies means that a person must be told first.
	Notifies bool
}

// AdmitRetry holds the caller's own retry to the contract.
func (c *Contract) AdmitRetry(s *Situation, m Move, step *LiveStep) RetryRuling {
	judged := *s
	// Whether a write is in doubt is for the ledger to say, when the attempt is claimed.
	if !step.Write.InLedger && step.Tool.Effect.Accumulates() {
		judged.Effect = failure.EffectNotOccurred
	}
	why, notifies := c.objectionToRetry(&judged, m)
	// That another call is a model's retry is only a guess, and its results are its own to read.
	leftToModel := step.ByModel && (!m.unchanged() || step.passesResultOn(s.Class))
	if why == "" || leftToModel {
		return RetryRuling{Notifies: notifies}
	}
	if step.isAnsweredForModel(c, s) {
		return RetryRuling{Record: c.recordOfAnswered(&judged), Refusal: &Refusal{Class: s.Class, Reason: wasAnswered, Lifts: useTheAnswer}}
	}
	return RetryRuling{Record: c.Record(&judged), Refusal: &Refusal{
		Class: s.Class, Reason: why, Lifts: c.lifts(s, step), Waiting: c.WaitsForPerson(s.Class), RetryAfter: c.cooldownLeft(step),
	}}
}

func (c *Contract) objectionToRetry(s *Situation, m Move) (why string, notifies bool) {
	m.Shown, m.Counted = true, true
	m.Live = true
	for _, v := range c.Check(s, &m) {
		switch v.Rule {
		case lateEscalation:
			notifies = true
		case strategyUnchanged:
		default:
			return v.Why, false
		}
	}
	return "", notifies
}

// RetriesLeft counts what a live run may still spend on moves like this one, or is -1 if there is no limit.
// For a fallback it is what the tool that is left behind had, since that may be why the fallback is due.
func (c *Contract) RetriesLeft(s *Situation, m Move) int {
	return c.retriesLeft(s, m.unchanged() || (m.Tool != "" && c.passesWithTime(s.Class)))
}

// Renewal says why a step that its caller has come back to gets a new budget, or "".
// A run cannot see the whole world, so a failure is not held against a step for long.
func (c *Contract) Renewal(s *Situation, step *LiveStep) string {
	resendsSpent := step.Write.InDoubt && c.retriesLeft(s, true) == 0
	switch {
	case s.Class == failure.Cancelled:
		return "the earlier call was cancelled"
	// It is left to the person who was told of it.
	case resendsSpent && s.Told:
		return ""
	case c.startsAfresh(s, step):
		return "the caller has come back to it"
	case step.ByModel && step.Latest.BeforeRerun:
		return "the task has been started again"
	case step.Latest.EndedByInnerStep:
		return "the steps inside answer for themselves"
	case c.doc.Budget.Cooldown > 0 && c.cooldownLeft(step) == 0:
		return "the cool-down has passed"
	}
	return ""
}

func (c *Contract) cooldownLeft(step *LiveStep) time.Duration {
	return max(time.Duration(c.doc.Budget.Cooldown)-step.Latest.Age, 0)
}
