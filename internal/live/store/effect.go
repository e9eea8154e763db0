package store

import (
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Pending is the state of an effect while an attempt is out. The other states are the failure.Effect values.
const Pending failure.Effect = "pending"

// Effect is one action on the world, with all its attempts.
type Effect struct {
	ID string
	Action
	// State is never Pending once the owner has died or the lease has run out: it is then unknown.
	State failure.Effect
	// Fence rises with each attempt and each change of state.
	Fence    int64
	Attempts int
	// Adrift means that an attempt was never reported, and its sender is not known to be dead.
	// It may still arrive, so no status check can show that nothing happened.
	Adrift bool
	// Ending is that of the attempt in doubt which leaves most open.
	Ending contract.Ending
	// KeyAge is the time since the key was first saved. Quiet is the time since the latest
	// attempt was reported or, if it never was, since its lease ran out or a write found its owner dead.
	KeyAge, Quiet time.Duration

	// Result is what the caller gets on a replay, never masked.
	Result string
	// SettledBy is the source of the evidence that gave the state, and Note its words.
	SettledBy Source
	Note      string
	// Delivered means that a caller has had the result.
	Delivered bool
	// Undo is nil for a write that nobody is asked to clean up.
	Undo             *UndoPlan
	UndoState        UndoState
	Created, Updated time.Time
}

// Unfinished reports whether the effect is pending, unknown or partial.
func (e *Effect) Unfinished() bool { return e.State == Pending || e.State.Unsettled() }

// Action is what a write asks for.
type Action struct {
	// Run and Step made the latest attempt. Step is "" if the caller has no id for it.
	// Parent is then the step around it or, for a proxied call in a named run, its server. Otherwise it is "".
	Run, Step, Parent string
	Scope             Scope
	Caller            Caller
	// Tool is the tool that the step names. Via is the one that the latest attempt went to, which differs after a fallback.
	Tool, Via string
	// Arguments is JSON, or "" if only a hash may be stored. The hashes are those of its contract.Name.
	Arguments, Exact, Fingerprint, Identity string
	// Renamed is Arguments as the hashes see them, if that is under the names of the tool for which this one stands in.
	Renamed string
	// Window is how long the identity holds. 0 is for ever.
	Window time.Duration
	// Key is the idempotency key, and Retention how long the provider honours it: 0 if it does not.
	Key       string
	Retention time.Duration
	// Repeatable means that the tool is idempotent. Exclusive means that while the effect
	// is unsettled, no call to the tool may be made in the scope, whatever its arguments.
	Repeatable, Exclusive bool
	Cleanup               string
	// Undoes is the effect that this one takes back, or "".
	Undoes string
}

// Intent asks to send an attempt. The effect that it is about is the first of these that did or may have occurred:
//
//  1. the one named by Effect, or else the one that Run and Step made or replayed before;
//  2. for a step that has no id or is Numbered, the next equal write of the run that this Life has not had;
//  3. one with the same identity that is not settled, or is inside its window or the intent's;
//  4. one of an equal call that is not settled, or was not delivered, unless the action is Repeatable or the two are in differently named runs;
//  5. for an Exclusive tool, any of the caller's that is unknown or partial.
//
// Otherwise the attempt is added to one of them that did not occur, or to a new effect.
// Stored arguments are compared in the intent's views, and the effects of the tools that share its action count as its own.
type Intent struct {
	Action
	// Equal, Identifying and Vaguer are those of the call's contract.Name.
	Equal, Identifying contract.View
	Vaguer             []string
	// Undo is stored with the effect.
	Undo *UndoPlan
	// SharesAction is nil for a tool that has none.
	SharesAction func(tool string) bool
	// Life tells this execution of the run from earlier ones. It is "" for a run that cannot be started again.
	Life string

	// Effect continues an effect that an earlier claim returned.
	Effect string
	// NewCall means that the caller, and not a recovery, asks for the attempt.
	NewCall bool
	// Resend asks to send an unknown or partial effect again. It is granted only if the action is Repeatable,
	// or Via and Exact are unchanged and the saved key is inside its retention, by both the saved action
	// and this one. The doubt outlives the attempt.
	Resend   bool
	Approval Approval
	Lease    time.Duration
	// Cooldown is how long a caller is held off by news of an equal call that took effect elsewhere.
	Cooldown time.Duration
	// Remote means that another process sends the attempt, so only the lease shows whether it is still out.
	Remote bool
	// Distinct means that a program named the step, so the other named steps of its run are other actions.
	// Alongside means that so are the run's attempts which are still out. Neither passes over an effect in doubt.
	Distinct, Alongside bool
	// OwnTask means that a proxied call's run was given its id, so other named runs are other tasks. It passes over no effect in doubt either.
	OwnTask bool
	// InSession means that the run is an agent's session. That goes on from one task to the next, so it is rerun only while it is halted.
	InSession bool
	// Peek only finds the effect: the verdict is Free in place of Granted or Unapproved, and no intent is saved.
	Peek bool
	// PeekAtApproval has a peek answer Unapproved, even if a person has just said yes, unless the action already holds an approval.
	PeekAtApproval bool
}

// Numbered is the Parent of a step whose id a surface made from its arguments, which a rerun may word otherwise.
const Numbered = "%numbered"

// LatestLife is, or begins, the Life of a caller that cannot tell its own. It ends with each journal that Restarts the run.
const LatestLife = "\x00latest"

// Approval is what an attempt asks of a person's decision on its action.
type Approval struct {
	// Topic is that of the action's request for approval, or "". While a denial stands on it, no attempt is granted.
	Topic string
	// Needed means that the request must have been approved. The grant closes it, and it covers the effect's
	// later attempts, by any tool, while Exact stays the same and for Lifetime after the decision. 0 is for ever.
	Needed   bool
	Lifetime time.Duration
}

// Verdict is the answer to an intent.
type Verdict string

// The verdicts.
const (
	// Granted: the effect is pending, with the key to send. A later attempt keeps the saved key, unless Via
	// or Exact has changed or it is a NewCall after a refusal, which a provider would replay.
	Granted Verdict = "granted"
	// Finished: the effect has occurred. The step is bound to it from now on.
	Finished Verdict = "finished"
	// Busy: another attempt is out, perhaps with other arguments.
	Busy Verdict = "busy"
	// Unsettled: the effect is unknown or partial.
	Unsettled Verdict = "unsettled"
	// Elsewhere: the effect occurred or may have, for another caller, server or run.
	Elsewhere Verdict = "elsewhere"
	// Conflict: the step or the identity has the effect of another call, which occurred or may have.
	Conflict Verdict = "conflict"
	// Unapproved: the attempt needs an approval that has not been given.
	Unapproved Verdict = "unapproved"
	// Free: nothing but an approval stands in the way of an intent that only peeks.
	Free Verdict = "free"
	// Stopped: a person stopped the run. Only Finished comes before it.
	Stopped Verdict = "stopped"
	// BeingUndone: the effect has occurred, and a person has approved its undo.
	BeingUndone Verdict = "being_undone"
	// Withdrawn: the intent is an undo that is not, or is no longer, approved.
	Withdrawn Verdict = "withdrawn"
)

// Claim is a verdict and the effect that it is about, if there is one. Of an effect that
// the caller may not see, it has only the ID and the State. With Free, the effect may be an earlier equal call's.
type Claim struct {
	Verdict Verdict
	Effect  Effect
	// HeldByOtherCall means that another call holds the effect: it holds the intent up, but is not known to be the same action.
	HeldByOtherCall bool
}

// Source is where evidence comes from.
type Source string

// The sources.
const (
	FromAttempt Source = "attempt"
	FromCheck   Source = "check"
	FromPerson  Source = "person"
)

// Evidence says what became of an effect.
//
// An attempt's evidence carries the fence of its grant, and settles only that attempt: not_occurred
// leaves the effect unknown if an earlier attempt is in doubt. It may come late, and more than once.
// A late occurred always holds. If the effect had been settled as not occurred since that attempt began,
// it also opens Contradiction; so does a late not_occurred for the only attempt of an effect marked as done.
//
// A check's evidence carries the fence that was read before the check was sent. With another fence,
// or for not_occurred while the effect is pending or Adrift, it changes nothing and gives ErrStale.
type Evidence struct {
	Effect string
	Fence  int64
	Source Source
	Shows  failure.Effect
	Ending contract.Ending
	// Forget removes the effect, which was saved only in case the attempt's reply was lost.
	Forget bool
	// Result is stored if the evidence shows occurred, and so is Undo, unless it is nil.
	Result, Note  string
	Undo          *UndoPlan
	Contradiction *Escalation
}

// Kept is the result of a read that need not run again.
type Kept struct {
	Run, Step, Tool, Via, Fingerprint string
	Result                            string
	// Degraded lists, as JSON, how the result falls short of what was asked for, or is "".
	Degraded string
}
