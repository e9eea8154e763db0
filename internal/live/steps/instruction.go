package steps

import (
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/notes"
)

// Action is what a client must do next. Cursors hold these words.
type Action string

// The actions.
const (
	// Send an attempt, and report it with End.
	Send Action = "send"
	// Check the status of a write by calling a read, and report that with End.
	Check Action = "check"
	// Pause for the delay, and call Resume.
	Pause Action = "pause"
	// Done ends the step with a result.
	Done Action = "done"
	// Stop ends the step with a failure, which may be a wait for a person.
	Stop Action = "stop"
	// Pass ends a step that is only observed, with whatever its attempt gave.
	Pass Action = "pass"
	// Validate a model's reply, and report the verdict with Continue.
	Validate Action = "validate"
)

var actions = map[engine.Action]Action{engine.Send: Send, engine.Check: Check, engine.Pause: Pause, engine.Done: Done, engine.Stop: Stop}

// isCall reports whether the client is to call a tool.
func (a Action) isCall() bool { return a == Send || a == Check }

// Instruction answers Begin, Resume and End. A repeat of the request gets the same one, so nobody may change it.
type Instruction struct {
	Action Action
	// Next has the engine's details: the tool, the key, the delay, the result or the failure.
	Next engine.Next
	// Cursor is for the next request about the step, or "" if there is to be none.
	Cursor string
	// Lease, if not 0, is how long the attempt may be out without a Renew.
	Lease time.Duration
	// Interest says how much of a plain success the client need report.
	Interest engine.Interest
	// NeedsAck means that an equal write counts as a repeat of this one until Acknowledge.
	NeedsAck bool
	// Note is what a model that chose the call should be told with its result, or "".
	Note string
	// Injected is the outcome that an interceptor put in place of the latest attempt's, or nil.
	Injected *Outcome
}

func instructionOf(next engine.Next, lease time.Duration) *Instruction {
	next.Failure, next.Degraded = snapshot(next.Failure), slices.Clone(next.Degraded)
	told := &Instruction{Action: actions[next.Action], Next: next}
	if next.Key != "" {
		told.Lease = lease
	}
	return told
}

func noteOn(call *Call, done *engine.Next) string {
	if !call.ByModel {
		return ""
	}
	var lines []string
	switch {
	case done.Replayed && done.Result == "":
		lines = append(lines, notes.Lost(done))
	case done.Replayed:
		lines = append(lines, notes.Replayed)
	case done.Answer != "":
		lines = append(lines, notes.Answered(done.Answer))
	}
	if len(done.Degraded) > 0 {
		lines = append(lines, notes.Degraded(call.Tool, done.Degraded))
	}
	return strings.Join(lines, "\n")
}

// snapshot copies a failure, which its run keeps and may change.
func snapshot(f *failure.Error) *failure.Error {
	if f == nil {
		return nil
	}
	return new(*f)
}

// expectsRequest reports whether the client is to come back about the step.
func (in *Instruction) expectsRequest() bool {
	return in.Action.isCall() || in.Action == Pause || in.NeedsAck
}

func (in *Instruction) textBytes() int {
	return len(in.Cursor) + len(in.Next.Arguments) + len(in.Next.Result) + len(in.Next.Evidence)
}

// Outcome is what came of an attempt or a status check.
type Outcome struct {
	engine.Outcome
	// Reported is the same in the surface's own form. A service only hands it on, to an interceptor or in Injected.
	Reported any
}

func (o *Outcome) textBytes() int {
	if o == nil {
		return 0
	}
	size := max(len(o.Output), len(o.Replay)) + len(o.Error)
	if o.Cause != nil {
		size += len(o.Cause.Error())
	}
	return size
}
