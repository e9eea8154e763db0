package audit

import (
	"encoding/json"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/cause"
)

// Maybe is a figure that the trace may not give. In JSON a missing one is null, never 0.
type Maybe[T any] struct {
	Value T
	Known bool
}

// Some returns a known figure.
func Some[T any](value T) Maybe[T] { return Maybe[T]{value, true} }

// MarshalJSON writes the value, or null.
func (m Maybe[T]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (m *Maybe[T]) UnmarshalJSON(text []byte) error {
	*m = Maybe[T]{}
	if string(text) == "null" {
		return nil
	}
	m.Known = true
	return json.Unmarshal(text, &m.Value)
}

// Run is the audit of one run. Trace text in it is masked and plain.
type Run struct {
	ID     string            `json:"id"`
	Source string            `json:"source"`
	Format string            `json:"format"`
	Parent string            `json:"parent,omitempty"`
	Task   string            `json:"task,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Project is the folder in which the agent worked.
	Project string `json:"project,omitempty"`
	// Started and Ended are zero if the trace has no times.
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Deleted marks a run that only the index still has. JudgedBy then names the Setback or the contract that judged it, if it was another.
	Deleted  bool   `json:"deleted,omitempty"`
	JudgedBy string `json:"judged_by,omitempty"`

	Status      failure.Status            `json:"status"`
	StopReason  Maybe[failure.StopReason] `json:"stop_reason"`
	Record      Maybe[failure.Record]     `json:"record"`
	TaskSuccess Maybe[bool]               `json:"task_success"`

	ToolCalls int            `json:"tool_calls"`
	Tokens    Tokens         `json:"tokens"`
	Cost      Maybe[float64] `json:"cost_usd"`
	Seconds   Maybe[float64] `json:"seconds"`
	// Effort is that of all eligible episodes, with a call counted once where they overlap.
	Effort Effort `json:"effort"`

	Effects     []Effect    `json:"effects"`
	Failures    []Failure   `json:"failures"`
	Episodes    []Episode   `json:"episodes"`
	Findings    []Finding   `json:"findings"`
	Prevented   []Prevented `json:"prevented"`
	CannotJudge []string    `json:"cannot_judge"`
	// Unread is what the run's reader did not understand, and the calls whose results are missing.
	Unread []trace.Unread `json:"unread,omitempty"`
	// Incomplete means that a part of the run, here or between the runs of its file, may not have been read.
	Incomplete bool `json:"incomplete,omitempty"`

	// Blocker, Decisions and Timeline are filled in only on request.
	Blocker   *Blocker   `json:"blocker,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
	Timeline  []Entry    `json:"timeline,omitempty"`

	// Uses counts the calls of each operation, and Tools names the tools called.
	Uses  []Use    `json:"-"`
	Tools []string `json:"-"`
}

// Blocker is the failure that a run did not get past, and what may be done about it now.
type Blocker struct {
	Cite
	Step    string             `json:"step"`
	Class   failure.Class      `json:"class"`
	Message string             `json:"message"`
	Reason  string             `json:"reason"`
	Moves   []failure.Decision `json:"moves"`
}

// Use is how often a run called one operation.
type Use struct {
	Operation string
	// Interpreter is the program that runs the operation, if that is a script.
	Interpreter string
	Calls       int
}

// Tokens is a run's usage. Input includes cached tokens.
type Tokens struct {
	Input  Maybe[int64] `json:"input"`
	Output Maybe[int64] `json:"output"`
}

// Cite points to a call.
type Cite struct {
	// Call is the position among the run's tool calls, from 1. A model call has none.
	Call    Maybe[int] `json:"call"`
	EventID string     `json:"event_id"`
	File    string     `json:"file"`
	Line    int        `json:"line"`
}

// Effect is a write that took effect, or may have.
type Effect struct {
	Call   int            `json:"call"`
	Tool   string         `json:"tool"`
	Target string         `json:"target,omitempty"`
	Effect failure.Effect `json:"effect"`
	// NeedsCleanup marks what a run that stopped short leaves behind. Cleanup is the contract's advice.
	NeedsCleanup bool   `json:"needs_cleanup"`
	Cleanup      string `json:"cleanup,omitempty"`
}

// Failure is a failed call.
type Failure struct {
	Cite
	Tool      string        `json:"tool"`
	Operation string        `json:"operation"`
	Class     failure.Class `json:"class"`
	Message   string        `json:"message"`
	// Problem is the id of its Cause, and Activity names the uses that it counts against. An expected failure has neither.
	Problem  string      `json:"problem,omitempty"`
	Cause    cause.Cause `json:"-"`
	Activity string      `json:"-"`
	// Hidden means that no flag or status showed it.
	Hidden   bool           `json:"hidden"`
	Expected bool           `json:"expected"`
	Reason   string         `json:"expected_because,omitempty"`
	Record   failure.Record `json:"record"`
	// Answered says which of the record's questions the trace itself answers.
	Answered Answered `json:"-"`
}

// Pattern is the message without what differs from one occurrence to the next.
func (f *Failure) Pattern() string { return pattern(f.Message) }

// Answered has a flag for each of a failure record's questions.
type Answered struct{ Location, Effect, Retry, Next bool }

// Outcome is how an episode ended.
type Outcome string

// The outcomes.
const (
	Recovered  Outcome = "recovered"
	HandedOver Outcome = "handed_over"
	Unverified Outcome = "unverified"
	Unresolved Outcome = "unresolved"
)

// Episode is a first failure and the attempts that follow.
type Episode struct {
	// Calls are the failed tool calls.
	Calls []int `json:"calls"`
	// Failure is the position of the first in the run's failures, from 0.
	Failure   int           `json:"failure"`
	Operation string        `json:"operation"`
	Class     failure.Class `json:"class"`

	Outcome     Outcome    `json:"outcome"`
	Evidence    string     `json:"evidence"`
	RecoveredBy Maybe[int] `json:"recovered_by"`
	// FixedBy names the kind of change that led to the recovery.
	FixedBy string `json:"fixed_by,omitempty"`
	// Eligible means that it counts towards the recovery rate, and Assisted that a person helped.
	Eligible bool   `json:"eligible"`
	Assisted bool   `json:"assisted"`
	Effort   Effort `json:"effort"`

	UselessCalls    int            `json:"useless_calls"`
	SecondsToPerson Maybe[float64] `json:"seconds_to_person"`
	CallsToPerson   Maybe[int]     `json:"calls_to_person"`
	// EffectsBeforePerson counts the writes made between the failure and a person's learning of it.
	EffectsBeforePerson Maybe[int] `json:"effects_before_person"`
	// HistoryAtHandover counts the run's events up to then.
	HistoryAtHandover Maybe[int] `json:"history_at_handover"`
	// Unseen means that it was escalated, and that nobody is known to have seen it. Those four figures are then missing.
	Unseen bool `json:"unseen,omitempty"`

	Stretches []Stretch `json:"-"`
}

// Decision is a decision point, passing or not.
type Decision struct {
	Cite
	// Episode is the position of its episode, from 1, or 0 if it is in none.
	Episode int           `json:"episode"`
	Class   failure.Class `json:"class"`
	// Step shows the failed call, and Message its error.
	Step    string `json:"step"`
	Message string `json:"message"`
	// Observed is empty if the trace ends before any move.
	Observed failure.Decision   `json:"observed"`
	Expected []failure.Decision `json:"expected"`
	// Next is the call that carried the decision out, if one did.
	Next Maybe[int] `json:"next_call"`
	// Diff is null unless that call was compared with an earlier one. Empty, it means no change.
	Diff Maybe[[]Change] `json:"diff"`
	// Broken names the rules that the decision breaks.
	Broken []string `json:"broken,omitempty"`
}

// Change is an argument that differs between two attempts. A side that lacks it is "".
type Change struct {
	Argument string `json:"argument"`
	Before   string `json:"before"`
	After    string `json:"after"`
}

// The bases of a finding.
const (
	Structure = "structure"
	Inferred  = "inferred"
)

// Finding is a wrong decision. Count says how often the episode repeats it.
type Finding struct {
	Rule     string            `json:"rule"`
	Also     []string          `json:"also"`
	Severity contract.Severity `json:"severity"`
	Basis    string            `json:"basis"`
	Count    int               `json:"count"`
	Decision
	Operation string `json:"operation"`
	Why       string `json:"why"`
	// Fingerprint is the same for the same mistake in any run.
	Fingerprint string `json:"fingerprint"`
	// Problem is the id of its cause.
	Problem string `json:"problem"`
	// Baselined means that a baseline accepts it.
	Baselined bool `json:"baselined,omitempty"`
}

// Entry is one line of a run's timeline.
type Entry struct {
	// Kind is an event type, or "gap" for calls that were left out.
	Kind string `json:"kind"`
	Call int    `json:"call,omitempty"`
	Text string `json:"text"`
	// Result is a failure's message.
	Result string `json:"result,omitempty"`
	Role   Role   `json:"role,omitempty"`
	// Episode is the position of the episode in which the entry has its role, from 1.
	Episode int            `json:"episode,omitempty"`
	Seconds Maybe[float64] `json:"seconds"`
}

// Role is the part that an event plays in an episode.
type Role string

// The roles.
const (
	RoleFailure       Role = "failure"
	RoleExpected      Role = "expected"
	RoleInvestigation Role = "investigation"
	RoleCorrection    Role = "correction"
	RoleVerification  Role = "verification"
	RoleHandover      Role = "handover"
	RolePrevented     Role = "prevented"
)

// Weight estimates the bytes that the audit holds.
func (r *Run) Weight() int {
	return 600 + 100*len(r.Effects) + 650*len(r.Failures) + 750*len(r.Episodes) + 900*(len(r.Findings)+len(r.Decisions)) + 300*(len(r.Timeline)+len(r.Prevented)) + 40*len(r.Uses)
}
