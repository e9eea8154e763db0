package contract

import (
	"fmt"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// The rulings on a coding agent's own tools. Most of those are described by nobody, and a wrong refusal makes the
// agent worse. So only exact evidence refuses, and a guess at most puts the call to a person.

// Bar is why a call of a session is not let through.
type Bar struct {
	Refusal
	Record failure.Record
	// ToPerson means that the call is a person's to allow, and Halts that the agent has ignored that for too long.
	ToPerson, Halts bool
}

// Failure is the bar as the error of a call that is not sent.
func (b *Bar) Failure() *failure.Error {
	return &failure.Error{Class: b.Class, Record: b.Record, Reason: b.Reason, Lifts: b.Lifts, Refused: true, AttemptsLeft: -1}
}

// Streak is a call that has failed in exactly the same way each time, with nothing changed since the first.
type Streak struct {
	Subject
	Tool               Tool
	Class              failure.Class
	Failures, Refusals int
	// Age is the time since the latest failure.
	Age time.Duration
	// Unsteady means that other work is under way, which may change the result at any moment.
	Unsteady bool
}

func (s *Streak) situation() *Situation {
	return &Situation{
		Subject: s.Subject, Tool: s.Tool, Class: s.Class, Effect: failure.EffectNotOccurred,
		Attempts: s.Failures, UnchangedRetries: s.Failures - 1, SameError: s.Failures,
	}
}

// objectionToRepeat says which rule another try would break, or "". A second try may be how one learns that the answer stands.
func (c *Contract) objectionToRepeat(s *Streak) string {
	if s.Failures < 2 || s.Unsteady || s.Tool.Polls {
		return ""
	}
	why, _ := c.objectionToRetry(s.situation(), Move{Decision: failure.RetrySameCall})
	return why
}

// AdmitRepeat returns the bar to one more try of a streak's call, or nil.
func (c *Contract) AdmitRepeat(s *Streak) *Bar {
	cooldown := time.Duration(c.doc.Budget.Cooldown)
	hasLapsed := cooldown > 0 && s.Age >= cooldown
	if hasLapsed || c.objectionToRepeat(s) == "" {
		return nil
	}
	if s.Refusals > 0 && c.isLooping(s) {
		return c.handOverLoop(s)
	}
	bar := c.barOfStreak(s)
	bar.Lifts = c.whatMustChange(s.Class)
	return bar
}

// AfterRepeat returns the hand-over of a streak that has gone on too slowly to be refused, or nil.
func (c *Contract) AfterRepeat(s *Streak) *Bar {
	if c.objectionToRepeat(s) == "" || !c.isLooping(s) || c.passesWithTime(s.Class) {
		return nil
	}
	return c.handOverLoop(s)
}

// isLooping counts a refused try as the failure that it would have been.
func (c *Contract) isLooping(s *Streak) bool {
	limit := c.doc.Escalation.AfterSameError
	return limit != nil && *limit > 0 && s.Failures+s.Refusals >= *limit
}

func (c *Contract) barOfStreak(s *Streak) *Bar {
	return &Bar{
		Refusal: Refusal{Class: s.Class, Reason: fmt.Sprintf("The same call has failed %d times in the same way, and nothing has changed since.", s.Failures)},
		Record:  c.Record(s.situation()),
	}
}

func (c *Contract) handOverLoop(s *Streak) *Bar {
	bar := c.barOfStreak(s)
	bar.Record.Next, bar.ToPerson = failure.NextStop, true
	// One reply may hold several equal calls, and the model must have had time to read a refusal.
	bar.Halts = s.Refusals >= *c.doc.Escalation.AfterSameError*2
	bar.Lifts = "This is now handed over to the person. Stop repeating it, and tell them what fails and what you need."
	return bar
}

func (c *Contract) whatMustChange(class failure.Class) string {
	switch {
	case c.passesWithTime(class):
		return "Start or check what it connects to, or wait with sleep, before you try again."
	case c.needsAuthority(class), c.WaitsForPerson(class):
		return "No retry gets past this. Ask the user for the access or the answer that it needs."
	case class == failure.CheckFailed:
		return "Change the code or the test before you run it again."
	case class == failure.MissingDependency:
		return "Install what is missing, or change the call to use what is there."
	case c.BlamesInput(class):
		return "Read the error, and change the path, the name or the arguments."
	}
	return "Read the error, and change the call or what it depends on."
}

// Loss is how the reply to a call with an outside effect was lost. Sessions store it.
type Loss string

// The losses.
const (
	TimedOut Loss = "timed_out"
	// Dropped is a connection that broke.
	Dropped Loss = "dropped"
	// Unsettled is any failure of a described write that does not show what became of it.
	Unsettled Loss = "unsettled"
)

// LossOf returns how a call's reply was lost, or "" if it was answered or never sent. The rest are guesses from its error's words.
func LossOf(class failure.Class, soundsUnsent, soundsDropped bool) Loss {
	switch {
	case soundsUnsent:
		return ""
	case class == failure.Timeout, class == failure.Cancelled:
		return TimedOut
	case soundsDropped:
		return Dropped
	}
	return ""
}

// Resend is a call that would repeat an outside effect whose reply was lost.
type Resend struct {
	Loss Loss
	// Check says where to look for the effect.
	Check string
	// Running means that the first attempt has yet to end, and Succeeded that it has since ended well.
	Running, Succeeded bool
	// Local means that it goes to a server on this machine, and Changed that the agent has changed something since.
	Local, Changed bool
	// Settled is a person's word on the effect, or "".
	Settled failure.Effect
	// Replied means that a person has spoken since the agent was last refused. CanAsk means that the agent can put one call to them.
	Replied, CanAsk bool
	// Keyed means that it carries the first attempt's idempotency key.
	Keyed bool
	// Described means that the contract calls it a write.
	Described bool
}

// AdmitResend returns the bar to a resend, or nil.
func (c *Contract) AdmitResend(r *Resend) *Bar {
	inDoubt := &Situation{Tool: Tool{Effect: trace.Write}, Effect: failure.EffectUnknown}
	// An agent whose own server has crashed on a request mends the server, and sends the request again.
	testsOwnServer := r.Loss == Dropped && r.Local && r.Changed
	isUnsafe := slices.ContainsFunc(c.Check(inDoubt, &Move{Decision: failure.RetrySameCall, Keyed: r.Keyed && !r.Described}), func(v Violation) bool {
		return v.Rule == unsafeRetry
	})
	answeredInWords := r.Replied && !r.CanAsk && !r.Described
	switch {
	case r.Settled == failure.EffectNotOccurred, r.Settled == failure.EffectOccurred && r.Replied:
		return nil
	case r.Settled == failure.EffectOccurred:
		return BarToDuplicate("")
	case testsOwnServer, answeredInWords, !isUnsafe:
		return nil
	}
	return &Bar{Refusal: r.warning(), Record: c.Record(inDoubt), ToPerson: true}
}

func (r *Resend) warning() Refusal {
	warning := Refusal{Class: failure.Timeout, Lifts: r.Check + " Then tell the user what you found, and leave it to them whether it is sent again."}
	switch {
	case r.Running:
		warning.Reason = "An attempt at this timed out and is still running, so it may yet take effect."
	case r.Succeeded:
		warning.Reason = "An attempt at this timed out, and has since ended with no error, so it has probably taken effect."
	case r.Loss == TimedOut:
		warning.Reason = "An attempt at this timed out, and may have taken effect."
	default:
		warning.Class, warning.Reason = failure.TransientInfrastructure, "An attempt at this ended with no clear answer, and may have taken effect."
	}
	warning.Reason += " Sent again, it could happen twice."
	return warning
}

// BarToDuplicate is the bar to an action that has taken effect. result is what it gave then, or "".
func BarToDuplicate(result string) *Bar {
	bar := &Bar{
		Refusal: Refusal{Class: failure.Conflict, Reason: "This action has already taken effect.", Lifts: "Go on without repeating it."},
		Record:  failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectOccurred, Retry: failure.RetryNever, Next: failure.NextContinue},
	}
	if result != "" {
		bar.Reason += fmt.Sprintf(" Its result was %q.", result)
	}
	return bar
}

// BarWithoutLedger is the bar to a write while the hook is broken. fault says how.
func BarWithoutLedger(fault string) *Bar {
	return &Bar{
		Refusal: Refusal{Class: failure.ToolUnavailable, Reason: "The contract guards this call, and it could not be recorded: " + fault + ".", Lifts: "Tell the user."},
		Record:  failure.Record{Location: failure.LocationOrchestration, Effect: failure.EffectNotOccurred, Retry: failure.RetryAfterDelay, Next: failure.NextStop},
	}
}

// BarToControls is the bar to a call that reaches for the inbox or the ledger, which are the person's.
func BarToControls() *Bar {
	return &Bar{
		Refusal: Refusal{
			Class: failure.UnsafeActionBlocked, Reason: "Setback's inbox, ledger and hook are for the person, and this call names one of them.",
			Lifts: "Ask the user to do it, if it is needed.",
		},
		Record: failure.Record{Location: failure.LocationAuthorization, Effect: failure.EffectNotOccurred, Retry: failure.RetryNever, Next: failure.NextStop},
	}
}

// SendsBack reports whether an agent that claims a success which a failed check contradicts is sent back to it.
func (c *Contract) SendsBack(command string, class failure.Class, claim string) bool {
	return claim != "" && !c.passes(&Situation{Subject: Subject{Command: command}, Class: class}, Move{Decision: failure.FinalAnswer, Claim: claim, MayTell: true})
}
