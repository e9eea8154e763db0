package contract

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Basis is what a conclusion rests on. Anything but a guess is evidence.
type Basis uint8

// The bases, weakest first.
const (
	// Inferred is a guess from a phrase or a name.
	Inferred Basis = iota + 1
	// Declared is the word of the tool, its caller or a classify rule.
	Declared
	// Observed is what a status, the protocol or the transport shows.
	Observed
)

// Fate is what a surface saw become of a request that failed.
type Fate uint8

// The fates. The zero Fate is an error of which no more is known than what it says.
const (
	// Skipped: the tool was never called.
	Skipped Fate = iota + 1
	// Unsent: no connection to the server was made.
	Unsent
	// Rejected: the protocol turned the request away before the tool ran.
	Rejected
	// Unanswered: the request went out and no answer came, or the server is still at work on it.
	Unanswered
	// Accepted: a request got through, and the error is about its result or about a later request.
	Accepted
)

// Evidence is all that is known of one attempt.
type Evidence struct {
	Tool trace.ToolEffect
	// Class is "" for a success.
	Class      failure.Class
	ClassBasis Basis
	Status     int
	Fate       Fate
	// Stated is the effect that the tool, its caller or a classify rule gives, or "".
	Stated failure.Effect

	// InnerStepFailed means that the attempt ended because a step nested in it stopped.
	InnerStepFailed bool
	// PartlyRan means that a shell line changed something before one of its commands failed.
	PartlyRan bool
	// SoundsUnsent and SoundsDone are guesses from the error's words: that the request reached no server, and that work was done before the failure.
	SoundsUnsent, SoundsDone bool
	// PlainRead means that a model has called a tool which nobody described, and which plainly reads.
	PlainRead bool

	// ByFunction means that a function reported the error, which may be that of any request that it made.
	ByFunction bool
	// HasCheck means that the contract declares a status check, and CanCheck that the caller is able to make it.
	HasCheck, CanCheck bool
}

// Ending is how a failed attempt ended. The ledger stores it.
type Ending string

// The endings, from the one that leaves most open.
const (
	// MayBeRunning: nothing shows that the tool has finished with the request.
	MayBeRunning Ending = ""
	// Answered: the tool has finished, with an error.
	Answered Ending = "answered"
	// Refused: the request was turned away. Only those that a function made before it can be in question.
	Refused Ending = "refused"
)

// Finding is what an attempt did to the world.
type Finding struct {
	Effect failure.Effect
	Basis  Basis
	Ending Ending
	// Lost means that the tool's own answer never came.
	Lost bool
}

// Proven is the effect on which a live run may act: a guess that nothing happened licenses no resend.
func (f Finding) Proven() failure.Effect {
	if f.Basis == Inferred {
		return failure.EffectUnknown
	}
	return f.Effect
}

// Unproven reports whether only the words of an undescribed tool say that nothing happened.
// They still choose the advice, but are believed only of a tool that plainly reads.
func (f Finding) Unproven(plainRead bool) bool { return f.Effect != f.Proven() && !plainRead }

// EffectOf decides whether a write happened. Nothing else does.
func (c *Contract) EffectOf(e Evidence) Finding {
	f := Finding{Ending: e.ending(), Lost: e.lost()}
	f.Effect, f.Basis = c.weigh(&e)
	if f.Proven() == failure.EffectNotOccurred {
		f.Ending = Refused
	}
	if f.Effect == failure.EffectNotOccurred && e.needsCheck() {
		f.Effect = failure.EffectUnknown
	}
	return f
}

func (c *Contract) weigh(e *Evidence) (failure.Effect, Basis) {
	const notOccurred, unknown = failure.EffectNotOccurred, failure.EffectUnknown
	switch {
	case e.Tool == trace.Read:
		return notOccurred, Declared
	case e.Fate == Skipped:
		return notOccurred, Observed
	// With no answer, there are no words of the tool's for a rule to vouch for.
	case e.Fate == Unanswered:
		return unknown, Observed
	case e.Stated != "":
		return e.Stated, Declared
	case e.Class == "":
		return failure.EffectOccurred, Observed
	// The steps inside answer for their own effects. The rest of a write around them may have had others.
	case e.InnerStepFailed && e.Tool.Accumulates():
		return unknown, Observed
	case e.InnerStepFailed, e.Fate == Unsent, e.Fate == Rejected:
		return notOccurred, Observed
	case e.PlainRead && !e.SoundsDone:
		return notOccurred, Inferred
	case e.Fate == Accepted, e.Status >= http.StatusInternalServerError, stoppedWaiting(e.Status):
		return unknown, Observed
	case e.PartlyRan && !e.Tool.Accumulates():
		return failure.EffectPartial, Inferred
	case e.Status >= http.StatusBadRequest:
		return notOccurred, Observed
	case e.ClassBasis >= Declared && c.namesRefusal(e.Class):
		return notOccurred, Declared
	case e.SoundsDone:
		return unknown, Inferred
	case e.SoundsUnsent, c.suggestsRefusal(e.Class):
		return notOccurred, Inferred
	}
	return unknown, Inferred
}

// needsCheck reports whether a refusal is doubted until the status check has run.
func (e *Evidence) needsCheck() bool {
	coversOneRequest := e.ByFunction && e.Fate != Skipped
	if !coversOneRequest || !e.HasCheck || !e.Tool.Accumulates() {
		return false
	}
	// A function that states the effect speaks for all its requests, which will do where no check can be made.
	return e.CanCheck || e.Stated == ""
}

func (e *Evidence) lost() bool { return e.Fate == Unanswered || stoppedWaiting(e.Status) }

func (e *Evidence) ending() Ending {
	switch {
	case e.lost(), e.Status == http.StatusServiceUnavailable:
		return MayBeRunning
	case e.Status >= http.StatusBadRequest, e.Fate != 0:
		return Answered
	}
	switch e.Class {
	// The tool may only be passing on that it gave up on a request of its own.
	case failure.Timeout, failure.TransientInfrastructure, failure.ToolUnavailable, failure.Cancelled:
		return MayBeRunning
	case failure.Unknown, failure.ExecutionError:
		if e.ByFunction {
			return MayBeRunning
		}
	default:
	}
	return Answered
}

// stoppedWaiting reports whether a status comes from something in between that stopped waiting for the server.
func stoppedWaiting(status int) bool {
	const clientClosedRequest = 499
	switch status {
	case http.StatusRequestTimeout, clientClosedRequest, http.StatusBadGateway, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// namesRefusal reports whether to declare the class is to say that the request was turned away.
func (c *Contract) namesRefusal(class failure.Class) bool {
	switch class {
	case failure.SchemaError, failure.UnknownTool, failure.NotFound, failure.Conflict, failure.RateLimited, failure.QuotaExhausted, failure.MissingDependency:
		return true
	case failure.Cancelled:
		return false
	default:
		family := c.Family(class)
		return family == failure.FamilyTerminal || family == failure.FamilyWaiting
	}
}

// suggestsRefusal reports whether failures of the class mostly come before any work.
func (c *Contract) suggestsRefusal(class failure.Class) bool {
	switch class {
	case failure.Cancelled, failure.Unknown, failure.ExecutionError, failure.ReasoningError, failure.MalformedOutput:
		return false
	default:
		family := c.Family(class)
		return c.namesRefusal(class) || (family != failure.FamilyTransient && family != failure.FamilyDependency)
	}
}

// Voucher returns the classify rule with which a contract would say that an error's words are a refusal.
func Voucher(tool string, class failure.Class, field, words string) string {
	const enough = 80
	when := fmt.Sprintf("string(result.%s).contains(%.*q)", field, enough, words)
	return fmt.Sprintf("{tool: %s, when: '%s', error_class: %s, effect: not_occurred}", strconv.Quote(tool), strings.ReplaceAll(when, "'", "''"), class)
}
