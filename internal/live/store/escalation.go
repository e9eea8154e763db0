package store

import (
	"time"

	"github.com/setback-dev/setback/failure"
)

// Kind is what an escalation asks of a person.
type Kind string

// The kinds.
const (
	// KindApproval holds a call that has not been sent.
	KindApproval Kind = "approval"
	// KindQuestion is a tool's own request for information or approval.
	KindQuestion Kind = "question"
	// KindUnknownEffect is a write that may have taken effect.
	KindUnknownEffect Kind = "unknown_effect"
	// KindFailure is a step that stopped.
	KindFailure Kind = "failure"
	// KindNotice is a step that keeps failing, and is still being tried.
	KindNotice Kind = "notice"
	// KindContradiction is late evidence against how an effect was settled.
	KindContradiction Kind = "contradiction"
	// KindCleanup is a write that a half-done run has left behind. Approved, it stays open until it has been undone.
	KindCleanup Kind = "cleanup"
)

// Choice is what a person decides.
type Choice string

// The choices. Done and NotDone settle the effect, and Stop stops the run, in the same transaction.
const (
	Approve     Choice = "approve"
	Deny        Choice = "deny"
	Answer      Choice = "answer"
	Done        Choice = "done"
	NotDone     Choice = "not_done"
	VerifyAgain Choice = "verify"
	Retry       Choice = "retry"
	Stop        Choice = "stop"
	Dismiss     Choice = "dismiss"
)

// Choices lists what a person may decide.
func (e *Escalation) Choices() []Choice {
	hasNothingToApprove := e.Brief.Undo == nil || e.Decision.Choice == Approve
	if e.Kind == KindCleanup && hasNothingToApprove {
		return []Choice{Done, Dismiss}
	}
	return e.Kind.Choices()
}

// Choices lists all that an escalation of the kind can offer.
func (k Kind) Choices() []Choice {
	switch k {
	case KindCleanup:
		return []Choice{Approve, Done, Dismiss}
	case KindApproval:
		return []Choice{Approve, Deny, Stop}
	case KindQuestion:
		return []Choice{Answer, Approve, Deny, Stop}
	case KindUnknownEffect:
		return []Choice{Done, NotDone, VerifyAgain, Stop}
	case KindFailure:
		return []Choice{Retry, Dismiss, Stop}
	case KindNotice, KindContradiction:
	}
	return []Choice{Dismiss, Stop}
}

// State is where an escalation stands.
type State string

// The states. An open escalation reads as Expired once its deadline has passed.
const (
	Open    State = "open"
	Decided State = "decided"
	Expired State = "expired"
	// Moot means that it was closed while still open: the step recovered, or the effect was settled.
	Moot State = "moot"
)

// Escalation is a matter for a person. Its texts are masked, but are otherwise whatever tools and models wrote.
type Escalation struct {
	ID string
	// Topic is equal for requests about one matter, so that repeats join the first.
	Topic           string
	Kind            Kind
	Run, Step, Tool string
	// Effect is the ledger entry in question, or "".
	Effect string
	Class  failure.Class
	// Routes names who is notified.
	Routes []string
	Brief  Brief
	// Lifetime sets Deadline when it is opened. With 0 there is none.
	Lifetime time.Duration

	State    State
	Decision Decision
	// Closed means that it has been acted on, so its topic is free. Done, NotDone and Dismiss close it at once.
	// An approval that is not used within Lifetime of the decision lapses, and reads as closed.
	Closed bool
	// FailedAt is the first failure, as the engine saw it. Seen, Deadline and DecidedAt may be zero.
	FailedAt, Created, Seen, Deadline, DecidedAt time.Time
}

// Brief is all that a person needs in order to act. It is stored as this JSON.
type Brief struct {
	Summary string `json:"summary"`
	// Arguments is JSON.
	Arguments string          `json:"arguments,omitempty"`
	Message   string          `json:"message,omitempty"`
	Record    failure.Record  `json:"record"`
	Tried     []string        `json:"tried,omitempty"`
	Effects   []EffectSummary `json:"effects,omitempty"`
	Needs     string          `json:"needs"`
	// Check says where to look, and Silence what happens if nobody answers.
	Check   string `json:"check,omitempty"`
	Silence string `json:"silence"`
	// Undo is the call that a clean-up would make, or nil.
	Undo *UndoCall `json:"undo,omitempty"`
}

// UndoCall is a tool and its arguments, which are JSON.
type UndoCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

// EffectSummary is an effect of the run, as a person is told of it.
type EffectSummary struct {
	Step string `json:"step,omitempty"`
	Tool string `json:"tool"`
	// Arguments is an excerpt, by which a person can tell two calls to one tool apart.
	Arguments string         `json:"arguments,omitempty"`
	Effect    failure.Effect `json:"effect"`
	Cleanup   string         `json:"cleanup,omitempty"`
}

// Decision is a named person's choice.
type Decision struct {
	Choice Choice
	// Text is the answer to a question, or else a note.
	By, Text string
	// Result is the JSON that the step replays after Done. It is kept with the effect, and not with the escalation.
	Result string
}

// Filter selects escalations. Zero values select all.
type Filter struct {
	Run      string
	OnlyOpen bool
	// OnlyApproved, with OnlyOpen, selects the clean-ups that wait to be carried out.
	OnlyApproved bool
	Limit        int
}
