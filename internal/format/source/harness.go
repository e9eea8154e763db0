package source

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// NewSession starts a run whose id, if it has one, is that of a coding agent's session.
func NewSession(format, id string) *Builder {
	b := NewBuilder(format, id)
	b.Run.Session = id != ""
	return b
}

// NameAgent names the run after its session, and after the subagent if it is not the main agent's.
func (b *Builder) NameAgent(session, subagent string) {
	b.Run.ID = session
	if subagent != "" {
		b.Run.ID, b.Run.Parent = session+"/"+subagent, session
	}
}

// HasContent reports whether there is anything to report of the run.
func (b *Builder) HasContent() bool {
	return b.Err() == nil && len(b.Run.Events)+len(b.Run.Unread) > 0
}

// Retries records that the harness itself repeats the model call that has just failed.
func (b *Builder) Retries(attempt, limit int64) {
	if limit > 0 {
		b.Add(trace.RecoveryDecision).Detail = &trace.Detail{Decision: failure.RetrySameCall, Attempt: int(attempt), MaxAttempts: int(limit) + 1}
	}
}

// GivesUp records a model failure that the harness shows to the person. Some
// harnesses report it twice in a row, and it counts once.
func (b *Builder) GivesUp(model, text string, httpStatus int64) {
	if n := len(b.Run.Events); n > 0 && b.Run.Events[n-1].Type == trace.Message {
		return
	}
	b.ModelFailure(model, trace.Error, text).Call.Result.HTTPStatus = int(httpStatus)
	b.Add(trace.Message).Text = trace.Clip(text)
}

// Await marks a call as waiting for a person, until Answer gives it a result.
func Await(call *trace.Call) { call.Result = &trace.Result{Status: trace.Running} }

// CutLastLine splits off the line with which a harness ends a command's output.
func CutLastLine(text string) (before, last string) {
	text = strings.TrimRight(text, "\r\n")
	at := strings.LastIndexByte(text, '\n')
	return text[:max(at, 0)], text[at+1:]
}
