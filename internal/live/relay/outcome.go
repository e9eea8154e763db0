package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/httpoutcome"
)

// Reported is the error of a Transport that has had another process send the attempt, and knows how that failed.
type Reported struct{ Outcome engine.Outcome }

func (r *Reported) Error() string { return r.Outcome.Error }

// refused is the outcome of an error status.
func refused(got *reply) engine.Outcome {
	text := string(got.body)
	out := httpoutcome.FromReply(got.status, got.header, text, time.Now())
	out.Error = cmp.Or(text, http.StatusText(got.status))
	out.RetryAfter = cmp.Or(out.RetryAfter, httpoutcome.WaitInError(text))
	return out
}

// ended is the outcome of a reply that came to its end under a success status.
func ended(e dialect.Ending) engine.Outcome {
	out := engine.Outcome{Tokens: e.Usage}
	switch {
	case e.Problem != "":
		out.Failed, out.Error = true, e.Problem
		out.RetryAfter = httpoutcome.WaitInError(e.Problem)
	case e.Filtered:
		out.Failed, out.Final = true, true
		out.Class = failure.UnsafeActionBlocked
		out.Error = "the provider's content filter stopped the reply"
	}
	return out
}

// broken is the outcome of an attempt that ended without the provider's word on why. err may be nil.
func (a *attempt) broken(what string, err error) engine.Outcome {
	out := engine.Outcome{Failed: true, Fate: contract.Unanswered, Error: a.target + " " + what}
	switch cause := context.Cause(a.ctx); {
	case errors.Is(cause, errOverdue):
		out.Class, out.Cause = failure.Timeout, cause
		out.Error = a.target + " sent " + fmt.Sprintf(a.awaited, contract.Duration(a.limit))
		out.Stalled = true
	case cause != nil:
		out.Class, out.Cause = failure.Cancelled, cause
		out.Error = "the request was cancelled: " + cause.Error()
		out.Final = true
	case err != nil:
		out = httpoutcome.FromError(err, false)
		out.Error = a.target + " " + what + ": " + out.Error
	}
	out.Class = cmp.Or(out.Class, failure.TransientInfrastructure)
	return out
}

// failedToDial reports whether an error came from making a connection.
func failedToDial(err error) bool {
	op, found := errors.AsType[*net.OpError](err)
	dialling := found && (op.Op == "dial" || op.Op == "proxyconnect")
	return dialling || httpoutcome.IsUntrusted(err)
}

// describeFailedWrite completes an outcome that the engine will take for a tool's.
func describeFailedWrite(out *engine.Outcome) {
	if out.Class == "" {
		out.Class = classify.Result(classify.Input{Origin: classify.Model, Flagged: true, HTTPStatus: out.HTTPStatus, Headers: out.Headers, Text: out.Error}).Class
	}
	// An error with no status of its own came in a reply that the provider had begun.
	if out.Fate == 0 && out.HTTPStatus < http.StatusBadRequest {
		out.Fate = contract.Accepted
	}
}
