package relay

import (
	"net/http"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
)

// finalReply chooses what the caller gets for a step that has ended.
func (x *exchange) finalReply(next *engine.Next) (chosen *reply) {
	defer func() {
		if chosen == x.original {
			x.original = nil
		}
		if chosen != x.latest {
			x.latest.discard()
		}
	}()
	switch {
	case x.reachedCaller():
		if x.latest == nil {
			return &reply{header: http.Header{}}
		}
		return x.latest
	case next.Action == engine.Stop:
		return x.giveUp(next.Failure)
	case next.Replayed:
		x.report.Failure = &failure.Error{
			Run: x.report.Run, Step: x.call.ID, Tool: x.name, Class: failure.Conflict, Attempts: x.report.Attempts, Refused: true,
			Record: failure.Record{Location: failure.LocationModel, Effect: failure.EffectOccurred, Retry: failure.RetryNever, Next: failure.NextContinue},
			Reason: "This request has already taken effect, and its reply was not kept.", Lifts: "Send it in another run to have it done again.",
		}
		return ownError(x.dialect, http.StatusConflict, string(failure.Conflict), x.report.Failure.Error())
	case x.rewriter != nil && x.rewriter.Solution() != nil:
		x.report.Degraded = next.Degraded
		solved := &reply{status: http.StatusOK, header: http.Header{"Content-Type": {"application/json"}}, body: x.inAskedForm(x.rewriter.Solution(), x.head.Streams)}
		solved.streamed = x.head.Streams
		if x.head.Streams && !x.head.InArray {
			solved.header.Set("Content-Type", "text/event-stream")
		}
		return solved
	case x.latest == nil:
		// A classify rule has called an error a success.
		return x.giveUp(&failure.Error{Tool: x.name, Class: failure.Unknown, Reason: "The provider gave no usable reply."})
	}
	return x.latest
}

// giveUp prefers what the caller would have got without us: clients act on their own provider's wording.
func (x *exchange) giveUp(stopped *failure.Error) *reply {
	validationAskedFor := x.call.Plan != nil || !x.relay.checksUnasked
	switch {
	case x.latest != nil && stopped.Class == failure.UnsafeActionBlocked:
		return x.latest
	case x.original != nil && (!x.originalInvalid || !validationAskedFor):
		return x.original
	case x.latest != nil && !x.invalid && x.original == nil && x.passable(x.latest):
		return x.latest
	}
	status := http.StatusBadGateway
	switch {
	case x.invalid || x.originalInvalid:
		status = http.StatusUnprocessableEntity
	case stopped.Refused && x.writes:
		status = http.StatusConflict
	case stopped.Refused:
		status = http.StatusServiceUnavailable
	case stopped.Class == failure.Timeout:
		status = http.StatusGatewayTimeout
	}
	return ownError(x.dialect, status, string(stopped.Class), strings.TrimSpace(stopped.Error()))
}

// passable reports whether a stand-in's error makes sense to the caller. A refusal of our key would be taken for one of theirs.
func (x *exchange) passable(got *reply) bool {
	usedOurKey := x.relay.upstreams[x.report.Model] != nil
	refusesKey := got.status == http.StatusUnauthorized || got.status == http.StatusForbidden
	return !usedOurKey || !refusesKey
}

// adviseCaller chooses what the headers of a failure say of retries. A wait of ours could make a caller less patient than it is alone.
func (x *exchange) adviseCaller(stopped *failure.Error, status int) {
	x.report.wait = stopped.RetryAfter
	if x.leftToCaller(stopped) || x.mayPassAnyway(stopped, status) {
		x.report.callerDecides, x.report.wait = true, x.waitForConnection()
	}
}

// leftToCaller reports whether the contract lets the caller send a failed request again.
func (x *exchange) leftToCaller(stopped *failure.Error) bool {
	if !x.relay.callerRetries || stopped.Refused {
		return false
	}
	return stopped.Record.Next == failure.NextRetry && stopped.Record.Retry == failure.RetryAfterDelay
}

// mayPassAnyway reports whether an error that sounds lasting has a status after which agents often succeed: they renew their sign-in after a 401.
func (x *exchange) mayPassAnyway(stopped *failure.Error, status int) bool {
	soundsLasting := stopped.Record.Retry != failure.RetryAfterDelay && !stopped.Refused
	isRetried := status == http.StatusUnauthorized || status == http.StatusConflict || status >= http.StatusInternalServerError
	return x.relay.callerRetries && !x.writes && soundsLasting && isRetried
}
