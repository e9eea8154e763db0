package relay

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/notes"
)

// A reply that calls no tool is the run's answer. It is recorded and, if the contract could bar it, checked before the caller has any of it.

// maxCopy bounds what is kept of a live stream in order to record its answer.
const maxCopy = 4 << 20

// watchForAnswer returns the reply that takes the place of a request which may not be sent, or nil.
func (x *exchange) watchForAnswer(ctx context.Context) *reply {
	run := x.call.Run
	if x.head.Opens && x.call.held == nil {
		run.NoteStart(ctx)
	}
	watch, stop := run.WatchOnReply(ctx)
	if stop == nil {
		x.watch = watch
		return nil
	}
	return (&refusal{http.StatusServiceUnavailable, string(stop.Class), stop.Reason}).reply(x.dialect)
}

// keepCopy is given each part of a live stream as it is passed on.
func (x *exchange) keepCopy(events []byte) {
	switch {
	case x.watch == engine.Ignore:
	case len(x.passed)+len(events) > maxCopy:
		x.watch, x.passed = engine.Ignore, nil
	default:
		x.passed = append(x.passed, events...)
	}
}

// answerIn returns the text of a reply if it is an answer. It is not readable if it could be one unseen.
func (x *exchange) answerIn(got *reply) (text string, readable bool) {
	if got.rest != nil && !got.rest.optional {
		return "", false
	}
	whole := got.body
	if got.streamed {
		whole = dialect.StreamToWhole(x.dialect, append(x.passed, got.body...))
	}
	said, err := dialect.ParseReply(x.dialect, whole)
	if err != nil || said.Stop == dialect.StopTools || said.Stop == dialect.StopPause || len(said.Calls) > 0 {
		return "", err == nil
	}
	return said.Text, true
}

// checkAnswer returns why a reply that is about to be passed on may not be, or nil.
func (x *exchange) checkAnswer(ctx context.Context, got *reply) *failure.Error {
	if x.watch == engine.Ignore || (got.status != http.StatusOK && !x.reachedCaller()) {
		return nil
	}
	text, readable := x.answerIn(got)
	if text == "" && (readable || x.watch != engine.Hold) {
		return nil
	}
	return x.call.Run.ModelAnswer(ctx, text, x.watch)
}

// heldAnswer is what a request that has been sent back knows of the one before.
type heldAnswer struct {
	attempts int
	reason   string
}

// statusOfBarredAnswer is one after which agents give up. Codex tries again after any but a 400, and Claude Code after a 400 or a 422.
func statusOfBarredAnswer(d dialect.Dialect) int {
	if d == dialect.Messages {
		return http.StatusForbidden
	}
	return http.StatusBadRequest
}

// sendBack asks the model once more, with the reason. After that, or if asking again could repeat a write, the run fails closed.
func (x *exchange) sendBack(ctx context.Context, barred *failure.Error) (*http.Response, error) {
	request, err := dialect.Parse(x.dialect, bytes.Clone(x.body()))
	if x.call.held != nil || x.writes || err != nil {
		x.call.Run.FailClosed(ctx, barred)
		x.report.Failure = barred
		message := "The model's answer was held. " + barred.Reason
		return ownError(x.dialect, statusOfBarredAnswer(x.dialect), string(barred.Class), message).response(x.request, &x.report), nil
	}
	request.Append(notes.HeldAnswer(barred))
	again, call := x.request.Clone(ctx), x.call
	again.Header.Del("Content-Encoding")
	again.Header.Del("Idempotency-Key")
	again.Body, again.ContentLength = io.NopCloser(bytes.NewReader(request.Bytes())), -1
	call.held = &heldAnswer{x.report.Attempts, barred.Reason}
	return x.relay.Do(again, call)
}
