package setback

import (
	"errors"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/live/engine"
)

// ErrWaiting matches, with errors.Is, a step that is held for a person. Such a step has not failed.
var ErrWaiting = failure.ErrWaiting

// ErrResultLost matches, with errors.Is, a step that took effect but has no value to give. It has not failed, and
// an equal call gets the same answer. Step.AcceptLost lets a program go on from it.
var ErrResultLost = errors.New("the write took effect, but its result was lost; do not repeat it")

// Fault is an error with which a step's function says what it knows of a failure.
// A class that it leaves out is read from the error's text, which never allows a write to be sent again.
type Fault struct {
	// Class, if it names a refusal such as RateLimited, says that the write did not happen.
	Class failure.Class
	// Effect is what became of a write. Say EffectNotOccurred only if that is certain: it allows a resend.
	Effect     failure.Effect
	HTTPStatus int
	// RetryAfter is the wait that the dependency asked for.
	RetryAfter time.Duration
	Err        error
}

func (f *Fault) Error() string {
	switch {
	case f.Err != nil:
		return f.Err.Error()
	case f.Class != "":
		return string(f.Class)
	}
	return "the call failed"
}

// Unwrap returns Err.
func (f *Fault) Unwrap() error { return f.Err }

// ToolResult turns the error of a step into a tool result that a model can act on: what the tool said,
// whether the action took effect, and what may be done next. Secrets in it are masked.
func ToolResult(err error) string {
	f, stopped := errors.AsType[*failure.Error](err)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, ErrResultLost) && !stopped:
		return "[setback] " + err.Error()
	case !stopped:
		return "Error: " + redact.Secrets(err.Error())
	case f.Message == "" || f.Refused:
		return "Error: " + f.Diagnosis()
	case f.Cause != nil:
		return "Error: " + redact.Secrets(f.Cause.Error()) + "\n" + f.Diagnosis()
	}
	return "Error: " + f.Message + "\n" + f.Diagnosis()
}

func describeError(err error, o *engine.Outcome) {
	if fault, found := errors.AsType[*Fault](err); found {
		o.Class, o.Effect = fault.Class, fault.Effect
		o.HTTPStatus, o.RetryAfter = fault.HTTPStatus, fault.RetryAfter
	}
	engine.DescribeError(err, o)
}
