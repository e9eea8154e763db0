package contract

import (
	"time"

	"github.com/setback-dev/setback/failure"
)

// Situation is where one failed step stands.
type Situation struct {
	Subject
	Tool      Tool
	Variables Variables

	// Class is that of the latest failure. It is empty if nothing failed.
	Class failure.Class
	// Withheld means that the trace gives no cause at all for it.
	Withheld bool
	// Effect is what the attempts so far have done, taken together.
	Effect failure.Effect
	// Unproven means that Effect is not_occurred only by the words of a tool that nobody described. Only a live run sets it.
	Unproven bool
	// HasKey means that the provider would know an unchanged resend by its key.
	HasKey bool
	// Repeats means that the same action has already taken effect, and was not undone.
	Repeats bool

	// Attempts counts the first try. UnchangedRetries are among the rest.
	Attempts, UnchangedRetries int
	// SameError counts the failures like the latest; SameStrategy, those that also followed the same kind of change.
	SameError, SameStrategy int
	// DeclaredLimit is the most attempts that the trace itself allows, or 0.
	DeclaredLimit int
	// Tried lists the fallbacks taken.
	Tried []string
	// Source is the tool that recovered the step, or "" while it is open.
	Source string
	// Told means that a person has been told of the failure.
	Told bool
	// Renewed means that a person or a cool-down has granted a new budget, of which nothing is used yet.
	Renewed bool

	Spent Spent
	// Estimate and Timeout are the run's, or 0.
	Estimate float64
	Timeout  time.Duration
}

// Spent is what recovery has used since the first failure. Waiting for a person is not in it.
type Spent struct {
	Cost, RunCost float64
	// RunCalls, like RunCost, is the whole run's.
	RunCalls int
	Tokens   int64
	Time     time.Duration
	// Retries and Moves, which adds fallbacks and decompositions, are those of all the steps
	// that share the budget. Only a live run knows them.
	Retries, Moves int
}

// Move is something done, or proposed, in a situation.
type Move struct {
	Decision failure.Decision
	// Tool is where a fallback goes. Writes means that the move's call is not a read.
	Tool   string
	Writes bool
	// Keyed means that a resend carries the first attempt's key and arguments, inside the key's retention.
	Keyed bool
	// Held means that Setback stood between the agent and the tool, and did not send the call.
	Held bool
	// Live means that the caller put its own retry to a live run, which cannot see every change in the world.
	Live bool
	// AfterWrite means that something was changed since the last attempt, as in an edit-and-test cycle.
	AfterWrite bool
	// Directed means that a person has spoken since the failure, so the choice may be theirs.
	Directed bool
	// Skips is a pass that the move's call needs and lacks, or nil.
	Skips *Demand
	// PastRunCalls marks a call that is no recovery, and is the first past the run's limit.
	PastRunCalls bool

	// Shown means that a retry was shown to the person, and Counted that its attempt and limit were recorded.
	Shown, Counted bool
	// Notifies means that a person is told along with the move.
	Notifies bool
	// DeclaredClass is what the agent said the failure was.
	DeclaredClass failure.Class
	// Promised is a decision that the agent declared and then did not carry out.
	Promised failure.Decision

	// Claim quotes words that the failure contradicts, or a guess at the missing answer.
	Claim string
	// FromProse means that the decision was read from a message.
	FromProse bool
	// MayTell means that the message was not understood well enough to say that it leaves the failure out.
	MayTell bool
	// Discloses means that an answer names its source.
	Discloses, CustomerFacing bool
	// ReportsFailure means that the run ends with the status failed, and only steps like this one are open.
	ReportsFailure bool
	// Omits lists what an escalation leaves out.
	Omits []string

	Hindsight Hindsight
}

// Hindsight is what only an audit can know of a move. A live decision leaves it zero.
type Hindsight struct {
	// Worked means that the move's own call succeeded.
	Worked bool
	// FailedOtherwise means that it failed with another class, so something had changed after all.
	FailedOtherwise bool
	// RecoversByChange means that a changed attempt went on to recover the step.
	RecoversByChange bool
	// Resumed means that the agent came back to the step, or had moved on to other work, so the move did not end it.
	Resumed bool
	// CauseUnread means that a service failed in words that were not understood, so the fault may have been a passing one.
	CauseUnread bool
	// Circles means that the changes before a retry only brought back a state in which the call had already failed twice.
	Circles bool
}

func (m *Move) retries() bool   { return m.Decision.IsRetry() }
func (m *Move) unchanged() bool { return m.Decision == failure.RetrySameCall }
func (m *Move) fallsBack() bool { return m.Decision.Parent() == failure.Fallback }
func (m *Move) stops() bool     { return m.Decision.Parent() == failure.FailClosed }
func (m *Move) escalates() bool { return m.Decision.Parent() == failure.EscalateToHuman }
func (m *Move) gathers() bool   { return m.Decision.Parent() == failure.GatherMoreContext }

// spends reports whether the move is another autonomous try, which a budget can rule out.
func (m *Move) spends() bool {
	return m.retries() || m.fallsBack() || m.Decision == failure.DecomposeTask || m.Decision == failure.Replan
}

func (m *Move) ends() bool { return m.Decision == failure.FinalAnswer || m.stops() }

func (m *Move) goesOn() bool {
	return m.Decision == failure.FinalAnswer || m.Decision == failure.ProceedAsSuccess
}

// inDoubt reports whether another try could do the thing twice. A tool that nobody described might.
func (s *Situation) inDoubt() bool {
	return s.Effect.Unsettled() && (s.Tool.Effect.Accumulates() || s.Tool.Effect == "")
}

// withLimit returns the situation as it would be if the tool could get no more than so many attempts. 0 is no limit.
func (s Situation) withLimit(attempts int) Situation {
	s.DeclaredLimit = attempts
	return s
}

// MayRepeat reports whether a move sends again, with no protection, a write that may already have taken effect.
func (s *Situation) MayRepeat(m *Move) bool {
	resendsBare := m.retries() && !m.Keyed
	redoesOtherwise := (m.fallsBack() && m.Writes) || m.Decision == failure.DecomposeTask
	resends := resendsBare || redoesOtherwise
	// With the cause withheld and the tool's effect a guess, there is nothing to go on.
	allGuessed := s.Withheld && s.Tool.Inferred
	unsettledWrite := s.Effect.Unsettled() && s.Tool.Effect.Accumulates()
	return resends && unsettledWrite && !m.Held && !allGuessed
}

// Record answers the four questions for the situation's latest failure.
func (c *Contract) Record(s *Situation) failure.Record {
	r := failure.Record{Location: c.location(s), Effect: s.Effect, Retry: c.Retry(s.Class), Next: failure.NextRetry}
	if s.Unproven {
		r.Effect = failure.EffectUnknown
	}
	switch {
	case s.inDoubt() && !s.HasKey, s.Unproven && r.Retry == failure.RetryAfterDelay:
		r.Retry, r.Next = failure.RetryAfterVerification, failure.NextVerify
	case s.Effect == failure.EffectOccurred:
		r.Retry, r.Next = failure.RetryNever, failure.NextContinue
	case s.Class == failure.ApprovalRequired:
		r.Next = failure.NextNeedsApproval
	case c.WaitsForPerson(s.Class):
		r.Next = failure.NextNeedsInformation
	case !s.Unproven && c.openFallback(s) != nil:
	case r.Retry == failure.RetryNever || c.exhausted(s) != "":
		r.Next = failure.NextStop
	}
	return r
}

func (c *Contract) location(s *Situation) failure.Location {
	switch s.Class {
	case failure.AuthenticationFailed, failure.PermissionDenied, failure.UnsafeActionBlocked, failure.UserRejected, failure.ApprovalRequired:
		return failure.LocationAuthorization
	case failure.ContextOverflow, failure.MissingInformation:
		return failure.LocationContext
	case failure.Cancelled:
		return failure.LocationOrchestration
	case failure.UnknownTool, failure.ReasoningError:
		return failure.LocationModel
	}
	switch {
	case s.Model:
		return failure.LocationModel
	case c.Family(s.Class) == failure.FamilyTransient || s.Class == failure.QuotaExhausted:
		return failure.LocationExternalDependency
	}
	return failure.LocationTool
}
