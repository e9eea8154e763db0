package engine

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// StepSpec is a step, as its caller asks for it.
type StepSpec struct {
	// ID names the step within its parent. Without one, the step is known by its tool and arguments.
	ID string
	// Numbered means that the surface made ID from the arguments, so a rerun may give the same write another.
	Numbered bool
	// CallID is a model's id for the call. An equal write with the same one is a repeat, and another id makes no new action.
	CallID string
	// Tool is the tool or, if Model is set, the model.
	Tool  string
	Model bool
	// Hosted marks a request to a model that is a write, by the tools that its provider runs. No entry for a tool makes it less.
	Hosted bool
	// Arguments is JSON. If it is "", Input is encoded when first needed.
	Arguments string
	Input     any
	// Hash stands for arguments that are too large or too private to record, such as a prompt.
	Hash string

	// Effect is the caller's word on a tool of which the contract gives none.
	Effect trace.ToolEffect
	// Key is an idempotency key that the caller has chosen. A saved key takes its place on a resend.
	Key string
	// Keep stores a read's result, so that a resumed run does not repeat it.
	Keep bool
	// ByModel means that a model chose the call. A failure that other arguments could cure is handed
	// back to it, later calls may be its retries, and a result that is an error counts as a failure.
	ByModel bool
	// MayWrite is a server's hint that a tool which nobody described changes something, whatever its name says.
	MayWrite bool
	// AfterDesertion means that an earlier call to the tool has lost its client and is still out, so this one may be its repeat.
	AfterDesertion bool
	// Life, if not "", tells this execution of the run from others, in place of the Run's own.
	Life string
	// NoReplay means that the call has already been found to be no write of an earlier life.
	NoReplay bool
	// Proxied is nil unless the step is a proxied call in a named run.
	Proxied *Proxied
	// Undoes is the effect whose approved undo the step is, or "".
	Undoes string
	// ByFunction means that attempts are calls of a function, which may make several requests and report the error of any.
	ByFunction bool
	// Verbatim means that the call can only be sent as it was given, so that it carries no key of ours.
	Verbatim bool
	// CallerRetries means that the caller has a retry loop of its own, which a failure may be left to.
	CallerRetries bool
	// Quiet marks a helper step whose failure its parent deals with: nobody is notified.
	Quiet bool
	// Remote means that another process sends the attempts, and renews their leases through the ticket.
	Remote bool
	// Attached means that this process ends with that one, so the ledger can tell when the sender has died.
	Attached bool
	// Undelivered means that a result counts as delivered only once Step.Delivered is called.
	Undelivered bool
	// Decodes means the same of a replayed result only, which the caller may find that it cannot use.
	Decodes bool

	// Tools is for fallbacks and status checks.
	Tools contract.Toolbox
	// Checks means that the caller can make whatever status check the contract declares.
	Checks bool
	// Changes lists the decisions that the caller can carry out when told to Change: any of
	// ReduceContext, MutatePrompt, RepairPayload, EscalateModel and DecomposeTask.
	Changes []failure.Decision
	// Dependency names the breaker for a tool or a model. Left nil, that is its name.
	Dependency func(tool string) string

	// MaxAttempts, if not 0, tightens the contract's limit. Earlier counts attempts made before this process took over.
	MaxAttempts, Earlier int
	// Patience, if not 0, is the time from the first Begin within which any retry must start.
	Patience time.Duration
}

// Proxied is where a call comes from and goes, in a run that several servers and callers may share.
type Proxied struct {
	// Server keeps the step's place among equal writes apart from that at other servers.
	Server string
	Caller store.Caller
	// Since is when the caller's session began, if that is known. What failed before then did so in another try at the task.
	Since time.Time
	// InSession means that the run is an agent's whole session, and not one task.
	InSession bool
}

// Outcome is what came of an attempt or a status check.
type Outcome struct {
	// Failed is an error flag. Without it a status, a class or a classify rule can still make a failure.
	Failed bool
	// Class and Effect are set only if the tool says so, or the class is certain. A surface works neither out from words.
	Class  failure.Class
	Effect failure.Effect
	// Fate is what the surface saw become of a request that failed.
	Fate contract.Fate
	// Error and Output are what the classifier and conditions read. If Output is "", Value is encoded when first needed.
	Error, Output string
	Value         any
	HTTPStatus    int
	// ExitCode is nil unless the attempt was a command.
	ExitCode *int
	// Headers has lower-case names.
	Headers    map[string]string
	RetryAfter time.Duration
	// NoRetry means that the same call must not be sent to this tool again: the provider
	// said so, or part of its reply has already been passed on.
	NoRetry bool
	// Final means that nothing else may be tried either.
	Final bool
	// Stalled means that a model kept silent for as long as the contract waits.
	Stalled bool
	// Declines lists the changes that cannot help with this failure.
	Declines []failure.Decision
	// Void means that the protocol turned the attempt away before it reached the tool, and has the
	// caller send it again. The step stops, and nothing is held against it.
	Void bool
	// Suspended means that the function has handed the call back to its framework, which will make it again.
	// That is as good as Void, unless the tool is a write and does not state that nothing happened.
	Suspended bool
	// Replay, if set, is what a repeat of a write or a kept read gets, in place of Output.
	Replay string

	Tokens *trace.Tokens
	Cost   *float64
	// Cause is kept in the failure. If it wraps a nested step's *failure.Error, that step's recovery is not repeated.
	Cause error
}

// Action is what a caller must do next.
type Action uint8

// The actions.
const (
	// Send an attempt, and report it with End.
	Send Action = iota + 1
	// Check the status of a write by calling a read, and report that with End.
	Check
	// Pause for Delay, and call Begin again.
	Pause
	// Change the request as Decision says, and call Changed or Declined. For DecomposeTask,
	// solve the task in parts and call Solved or Declined.
	Change
	// Done ends the step with a result.
	Done
	// Stop ends the step with Failure, which may be a wait for a person.
	Stop
)

// Next is the engine's instruction.
type Next struct {
	Action Action
	// Tool is where to send. After a fallback it is not the step's own.
	Tool string
	// Arguments is JSON to send in place of the step's own, or "": a status check's, an undo's, a fallback's
	// if they are Mapped, or the step's. Any key has been put in the argument that the contract names.
	Arguments string
	Mapped    bool
	// Timeout is the contract's limit on the attempt, or 0.
	Timeout time.Duration
	// Key is set for every write. Keyed means that the contract says that the provider honours it.
	Key   string
	Keyed bool
	// KeyArgument is the argument that carries the key, or "".
	KeyArgument string
	// Attempt counts from 1, over all the step's tools.
	Attempt int
	// Answer is what a person said to the step's question, or "". Done has it too.
	Answer string

	// Decision led to this instruction, and Progress says so to a person: "retrying 2 / 3 ...".
	Decision failure.Decision
	Progress string
	Delay    time.Duration
	// Failure is the latest one, for Change and Stop.
	Failure *failure.Error

	// Replayed means that Done comes from the ledger or a status check, and not from the latest End.
	// Result is then what was stored, or "" if the write is known to have occurred but its reply was lost.
	Replayed bool
	Result   string
	// Stored means that the result is in the ledger, which replays it to an equal call until it is delivered.
	Stored bool
	// Evidence is the reply of the status check that showed a lost write to have occurred, or "".
	Evidence string
	// Degraded lists how a result falls short of what was asked for.
	Degraded []failure.Degradation
}

// Revision is a changed request.
type Revision struct {
	// Arguments or Hash stands for the new request.
	Arguments, Hash string
	// Note says what changed, such as "dropped old tool results".
	Note string
	// Last means that no further change of this kind is possible.
	Last bool
}
