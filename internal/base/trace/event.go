// Package trace is the native record of a run. Every format is read into it.
package trace

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
)

// MaxEvents is the most events that one run may have.
const MaxEvents = 1_000_000

// MaxCount bounds one event's tokens and its cost, so that a run's sums cannot overflow.
const MaxCount = 1e12

// Run is one agent's work on one task.
type Run struct {
	ID string
	// Parent is the run that started this one as a subagent.
	Parent string
	Task   string
	Labels map[string]string
	// Project is the folder in which the agent was started, as its own system writes it, or "".
	Project string

	Format string
	Source string
	// Session marks an id that is unique across files, so that two runs which
	// share it and begin alike are snapshots of one.
	Session bool
	// Lineage says how the run may overlap others, of any session.
	Lineage Lineage
	// Gaps say what the recording leaves out, in the words of a report.
	Gaps []string
	// Unread is what the recording has and its reader did not understand.
	Unread []Unread

	// Joined means that a surface which recorded it stood beside its program, and saw it neither start nor end.
	Joined bool

	CustomerFacing bool
	// EstimatedCost and Timeout are 0 when not given.
	EstimatedCost float64
	Timeout       time.Duration

	Events []Event
}

// Type is a kind of event.
type Type string

// The event types.
const (
	RunStart         Type = "run_start"
	UserMessage      Type = "user_message"
	Message          Type = "message"
	Progress         Type = "progress"
	ToolCall         Type = "tool_call"
	ModelCall        Type = "model_call"
	RecoveryDecision Type = "recovery_decision"
	Verification     Type = "verification"
	Escalation       Type = "escalation"
	HumanResponse    Type = "human_response"
	FinalAnswer      Type = "final_answer"
	RunEnd           Type = "run_end"
	Note             Type = "note"
)

var types = []Type{
	ToolCall, ModelCall, RunStart, UserMessage, Message, Progress, RecoveryDecision,
	Verification, Escalation, HumanResponse, FinalAnswer, RunEnd, Note,
}

// Types lists the event types.
func Types() []Type { return slices.Clone(types) }

// Known reports whether t is one of the event types.
func (t Type) Known() bool { return slices.Contains(types, t) }

// Event is one thing that happened. Zero values mean "not recorded".
type Event struct {
	Type  Type
	ID    string
	Agent string
	// Group is shared by calls that were issued together.
	Group    string
	Time     time.Time
	Duration time.Duration
	Tokens   *Tokens
	Cost     *float64
	Text     string

	// Line is in File, or in the run's Source if File is empty.
	Line int
	File string

	// Call is set for ToolCall and ModelCall.
	Call *Call
	// Detail is set for RecoveryDecision, Verification, Escalation, HumanResponse, FinalAnswer, RunEnd and Note.
	Detail *Detail
}

// End returns when the event finished, or the zero time.
func (e *Event) End() time.Time {
	if e.Time.IsZero() {
		return e.Time
	}
	return e.Time.Add(e.Duration)
}

// Tokens is usage. Input includes cached tokens, and Output reasoning.
type Tokens struct {
	Input, Output int64
	// Cached is the part of Input that was read from the provider's cache, and CacheWrite the part that was stored there.
	Cached, CacheWrite int64
}

// Add adds other, which may be nil.
func (t *Tokens) Add(other *Tokens) {
	if other != nil {
		*t = Tokens{t.Input + other.Input, t.Output + other.Output, t.Cached + other.Cached, t.CacheWrite + other.CacheWrite}
	}
}

// Beyond returns what a total has more than an earlier one.
func (t *Tokens) Beyond(earlier Tokens) *Tokens {
	return &Tokens{
		max(t.Input-earlier.Input, 0), max(t.Output-earlier.Output, 0),
		max(t.Cached-earlier.Cached, 0), max(t.CacheWrite-earlier.CacheWrite, 0),
	}
}

// Total is 0 for nil.
func (t *Tokens) Total() int64 {
	if t == nil {
		return 0
	}
	return t.Input + t.Output
}

// Call is a request to a tool or a model.
type Call struct {
	// Name is the tool or the model.
	Name string
	// Arguments is compact JSON, or "" if they were not recorded.
	Arguments      string
	ArgumentsHash  string
	IdempotencyKey string
	// Step is the same for every attempt at one step.
	Step string
	// Continues is the id of the failed call of which this one is another attempt.
	Continues string
	// Asked means that Setback's hook put the call to a person, so that it was sent only if they approved.
	Asked bool
	// Effect, Target and Command say what the harness knows about its tool.
	Effect  ToolEffect
	Target  string
	Command string
	// Result is nil while the outcome is unknown.
	Result *Result
}

// ToolEffect is what a tool does to the world.
type ToolEffect string

// The tool effects. The zero value means that nobody described the tool.
const (
	Read         ToolEffect = "read"
	Idempotent   ToolEffect = "idempotent"
	Write        ToolEffect = "write"
	Irreversible ToolEffect = "irreversible"
)

// Effects lists all that can be said of whether a call took effect.
func Effects() []failure.Effect {
	return []failure.Effect{failure.EffectOccurred, failure.EffectNotOccurred, failure.EffectPartial, failure.EffectUnknown}
}

// ToolEffects lists the tool effects, from harmless to permanent.
func ToolEffects() []ToolEffect { return []ToolEffect{Read, Idempotent, Write, Irreversible} }

// Accumulates reports whether sending the call twice does the thing twice.
func (e ToolEffect) Accumulates() bool { return e == Write || e == Irreversible }

// The statuses of a result that are not class names.
const (
	Success = "success"
	Error   = "error"
	// Running is a command that had not finished when its call returned.
	Running = "running"
)

// Result is what a call returned.
type Result struct {
	// Status is Success, Error, Running, a class name, or "" if the format has no flag.
	Status     string
	Error      string
	Output     string
	HTTPStatus int
	ExitCode   *int
	Effect     failure.Effect
	// A live run sets these. FoundInLedger means that the attempt was made before a restart, and is only now recorded.
	// NestedFailure means that it ended because a step inside it stopped.
	FoundInLedger, NestedFailure bool
	// Fields is a JSON object of the user's own fields, or "".
	Fields string
}

// Text returns the error and the output together.
func (r *Result) Text() string {
	switch {
	case r.Error == "":
		return r.Output
	case r.Output == "" || r.Output == r.Error:
		return r.Error
	}
	return r.Error + "\n" + r.Output
}

// Detail holds the fields of the rarer events.
type Detail struct {
	// After is the id of the call that the event is about.
	After string

	// Of a RecoveryDecision.
	Class           failure.Class
	Decision        failure.Decision
	Reason          string
	Attempt         int
	MaxAttempts     int
	BudgetRemaining *int
	// NextStep is compact JSON.
	NextStep string

	// Of a Verification.
	Passed *bool
	Effect failure.Effect

	// Of an Escalation. Record is compact JSON.
	Step   string
	Needs  string
	Record string
	SeenAt time.Time

	// Response is that of a HumanResponse: Approve, Deny or Answer.
	Response string

	// Renews marks a Note that gives a step a new budget, because a cool-down has passed.
	Renews bool
	// Rerun marks a Note which says that the run's task has been started again.
	Rerun bool
	// Undoes is, in a Note, the tool and the arguments' hash of a write that has been taken back, with a colon between them.
	Undoes string

	// Of a FinalAnswer.
	Sources        []string
	CustomerFacing bool
	// Held means that the answer was barred, and reached nobody.
	Held bool

	// Of a RunEnd. A Note with a Status says where a run that nobody ends has come to a halt or, with unknown, that it goes on.
	Status      failure.Status
	TaskSuccess *bool
	// CutOff means that a limit, a crash or the user ended the run, not the agent.
	CutOff bool
}

// What a person may say to an escalation.
const (
	Approve = "approve"
	Deny    = "deny"
	Answer  = "answer"
)

// Expiry is the text of the denial with which a live run records that nobody answered. Stored traces are known by it.
const Expiry = "Nobody answered in time, which counts as a denial."
