package episode

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Episode is a first failure and the attempts at that operation which follow.
type Episode struct {
	// Points has one entry for each failed call.
	Points []*Point

	// Recovery is set once there is evidence of one.
	Recovery *Recovery
	// Nearby is a write that succeeded on an object that nobody had named.
	Nearby *call.Call
	// Fix is the latest correction, or other route, since the last failed attempt.
	Fix *call.Call
	// Edited means that an edit was among those corrections.
	Edited bool
	// Told is the event through which a person first learned of the failure, or -1.
	Told int
	// Mentioned means that the agent spoke of the latest failure in passing, while it worked.
	Mentioned bool
	// Claimed means that the agent spoke as if the step had worked.
	Claimed bool
	// Settled means that a person has approved or denied the step.
	Settled bool

	// Last is the event of the latest attempt or fallback.
	Last int
	// Retries counts the attempts after the first. Useless ones repeated a failure that waiting cannot cure.
	Retries, Useless int
	// Unjudged means that a retry could not be compared with the attempt before it.
	Unjudged bool

	situation contract.Situation
	// now is the tracker's. began and failed are the moments of the first failure and the latest.
	now           *moment
	began, failed moment
	// budgetFrom is where the time budget starts: at the first failure since it was last renewed.
	budgetFrom moment
	// siblings are the episodes of the tools that stood in for this one, or for which it stood in.
	siblings []*Episode
	// lastTold and lastRefresh are events.
	lastTold, lastRefresh int
	attempts              map[string]attempt
	// sameErrors and sameStrategies count failures by message, and by message and kind of change.
	sameErrors, sameStrategies map[string]int
	// firstUnknown is the attempt whose key protects a resend.
	firstUnknown *call.Call
	declared     *declaration

	required bool
	// denied means that the latest word of a person on the step was no.
	denied bool
	// excused means that a person's turn has already excused one repeat.
	excused bool
	aftermath
}

// aftermath is what has followed the latest failure.
type aftermath struct{ answered, proceeded, routed bool }

// Recovery is the evidence that an episode ended well.
type Recovery struct {
	// Index is the event that shows it, and By the call, if a call does.
	Index int
	By    *call.Call
	// Assisted means that a person who knew of the failure helped.
	Assisted bool
	// Changed means that it took something other than the same call again.
	Changed bool
}

// Point is a failure and what was done about it before the next one.
type Point struct {
	// Failure is the failed call. Outside an episode it is the call in question, or nil.
	Failure   *call.Call
	Situation contract.Situation
	Moves     []*Taken
}

// Taken is a move, with the situation in which it was made.
type Taken struct {
	Situation contract.Situation
	Move      contract.Move
	// Index is the move's event. Call is its call, if it is one, and Earlier the attempt that it is compared with.
	Index         int
	Call, Earlier *call.Call
	// Busy means that the agent had made writes between the failure and this move.
	Busy bool
}

// Counts is how many of each kind of thing happened.
type Counts struct {
	// Calls are tool calls. Actions are those that write or run a check.
	Calls, Actions int
	// Changes could alter another call's result. Finds are the other calls that worked.
	Changes, Finds int
	// Turns are a person's, and Answers the agent's.
	Turns, Answers int
}

type moment struct {
	Counts
	index int
	at    time.Time
	// waited is the time spent waiting for a person.
	waited           time.Duration
	approvals, shown int
}

type attempt struct {
	call *call.Call
	moment
}

// First returns the failure that opened the episode.
func (e *Episode) First() *call.Call { return e.Points[0].Failure }

// Latest returns its most recent failure.
func (e *Episode) Latest() *call.Call { return e.point().Failure }

func (e *Episode) point() *Point { return e.Points[len(e.Points)-1] }

// Situation returns where the episode stands after its latest event.
func (e *Episode) Situation() contract.Situation { return e.situation }

// Open reports whether the episode has yet to end.
func (e *Episode) Open() bool { return e.Recovery == nil && e.Nearby == nil }

// Required reports whether the contract says that its step must pass.
func (e *Episode) Required() bool { return e.required }

// Admits reports whether c could still be an attempt: the episode is open, and not both of them name a step.
func (e *Episode) Admits(c *call.Call) bool {
	return e.Open() && (c.Call.Step == "" || e.Latest().Call.Step == "") && !e.isPreviewedBy(c)
}

// isPreviewedBy reports whether c is only a preview, and so can do nothing that the failed call was to do.
func (e *Episode) isPreviewedBy(c *call.Call) bool {
	return c.Subject.Preview && !e.Latest().Subject.Preview
}

// HasTried reports whether a tool has been used in place of the one that failed.
func (e *Episode) HasTried(tool string) bool { return slices.Contains(e.situation.Tried, tool) }

// Since counts what has happened since the latest failure.
func (e *Episode) Since() Counts {
	now, then := e.now, &e.failed
	return Counts{
		Calls: now.Calls - then.Calls, Actions: now.Actions - then.Actions,
		Changes: now.Changes - then.Changes, Finds: now.Finds - then.Finds,
		Turns: now.Turns - then.Turns, Answers: now.Answers - then.Answers,
	}
}

// wavedThrough reports whether a person has approved going on since the latest failure.
func (e *Episode) wavedThrough() bool {
	return e.Settled && !e.denied && e.now.approvals > e.failed.approvals
}

// directed reports whether what the agent does next may be a person's choice.
func (e *Episode) directed() bool {
	answered := e.now.Turns > e.failed.Turns || e.now.approvals > e.failed.approvals
	return e.situation.Renewed || (e.Told >= 0 && answered)
}

func (e *Episode) tell() {
	e.situation.Told, e.lastTold = true, e.now.index
	if e.Told < 0 {
		e.Told = e.now.index
	}
}
