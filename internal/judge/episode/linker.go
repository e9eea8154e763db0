package episode

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// Linker says what calls have to do with each other, where neither the trace nor the contract does.
// A live run uses Exact. An audit may guess.
type Linker interface {
	// Continues returns the episode of which c is another attempt, or nil. open has the recent
	// episodes that c could continue, the latest last.
	Continues(open []*Episode, c *call.Call) *Episode
	// Failed is told of each failure, once it is an episode's latest.
	Failed(e *Episode)
	// Concludes says what an attempt, or a route, that worked shows: Proof, Fix or Nearby.
	Concludes(e *Episode, c *call.Call) Bearing
	// Relates says how a call that is no attempt bears on an episode.
	Relates(e *Episode, c *call.Call) Bearing
	// Checks reports whether c looks at what a write with no declared check did.
	Checks(write, c *call.Call) bool
	// Undoes reports whether c takes back a write.
	Undoes(made, c *call.Call) bool
}

// Bearing is what a call means for an open episode.
type Bearing int

// The bearings.
const (
	Unrelated Bearing = iota
	// Proof shows that the failed operation now works.
	Proof
	// Route goes after the same result with another tool.
	Route
	// Fix may have cured the failure, and does not show that it did.
	Fix
	// Nearby is a write that worked, on another object.
	Nearby
	// Refresh renews what the failed call rested on: its view of a record, or its sign-in.
	Refresh
	// Handover puts this failure to a person.
	Handover
)

// Listener reads what an agent says. A live run has none, since words decide nothing there.
type Listener interface {
	// Hear says what a message tells of an episode.
	Hear(e *Episode, message *trace.Event) Reading
	// Omissions lists what an escalation leaves out, given the episodes that it is about and the effects so far.
	Omissions(escalation *trace.Event, about []*Episode, made []*Effect) []string
}

// Reading is what a message tells of one failure.
type Reading struct {
	// Claim quotes the words that the failure contradicts, or that guess what it withheld.
	Claim string
	// Admits means that the message tells of the failure, and Asks that it asks for help with it.
	Admits, Asks bool
	// NotEnglish means that it is in a language in which an admission may have been missed.
	NotEnglish bool
}

// Exact links a call only where something other than its likeness says so.
type Exact struct{ Contract *contract.Contract }

// Continues links a declared retry, another try at a model or a required step, and the next call to a tool that rejected its input.
func (x Exact) Continues(open []*Episode, c *call.Call) *Episode {
	for _, e := range slices.Backward(open) {
		failed := e.Latest()
		if failed.Call.Name != c.Call.Name || failed.Operation() != c.Operation() || e.DeclaresOtherCall(c) {
			continue
		}
		triesRequiredStep := e.required && !c.HasOtherTarget(failed) && x.Contract.SameRecord(failed.Subject, failed.Arguments(), c.Arguments())
		if e.AwaitsRetry() || c.Kind == call.Model || triesRequiredStep || x.rejectedInput(e) {
			return e
		}
	}
	return nil
}

func (x Exact) rejectedInput(e *Episode) bool {
	return x.Contract.BlamesInput(e.situation.Class) && !e.situation.Effect.Unsettled()
}

// Failed keeps nothing.
func (Exact) Failed(*Episode) {}

// Concludes takes an attempt's success at its word.
func (Exact) Concludes(*Episode, *call.Call) Bearing { return Proof }

// Relates takes any read that worked for a fresh look, which can only allow a retry after a conflict.
func (Exact) Relates(e *Episode, c *call.Call) Bearing {
	if e.situation.Class == failure.Conflict && c.Reads() && c.Succeeded() {
		return Refresh
	}
	return Unrelated
}

// Checks knows no check but the contract's.
func (Exact) Checks(_, _ *call.Call) bool { return false }

// Undoes takes no effect for undone.
func (Exact) Undoes(_, _ *call.Call) bool { return false }
