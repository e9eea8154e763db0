package setbackhttp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/httpoutcome"
)

// exchange is one request's step.
type exchange struct {
	*Transport
	request *http.Request
	body    []byte
	call    engine.StepSpec
	stream  bool

	attempts int
	// reply is that of the latest attempt, or nil.
	reply *http.Response
}

func (x *exchange) discard() {
	if x.reply != nil {
		x.reply.Body.Close()
		x.reply = nil
	}
}

func (x *exchange) send(ctx context.Context, next *engine.Next) engine.Outcome {
	check := next.Action == engine.Check
	if !check {
		x.discard()
		x.attempts++
	}
	req, body, err := x.prepare(ctx, next)
	if err != nil {
		return engine.Outcome{Failed: true, Class: failure.SchemaError, Fate: contract.Skipped, Error: err.Error(), Cause: err}
	}
	// A fallback that nobody described has no key, and may write all the same.
	fallbackWrites := next.Tool != x.call.Tool && methodEffect(req.Method) != trace.Read
	writes := !check && (next.Key != "" || fallbackWrites)
	reply, out := x.attempt(ctx, req, body, writes, x.stream && !check, next.Limit(x.options.AttemptTimeout))
	if reply == nil {
		return out
	}
	if writes && next.Keyed && x.keyIsBusy(&out) {
		out.Class, out.Fate = failure.TransientInfrastructure, contract.Unanswered
	}
	if check {
		reply.Body.Close()
		return out
	}
	x.reply = reply
	if !out.Failed && (writes || x.call.Keep) {
		out.Replay = encodeReply(reply, writes)
	}
	return out
}

// keyIsBusy reports whether a reply to a keyed write means that the key's first request is still running.
func (x *exchange) keyIsBusy(out *engine.Outcome) bool {
	if out.HTTPStatus != http.StatusConflict {
		return false
	}
	return x.attempts > 1 || strings.Contains(strings.ToLower(out.Output), "idempoten")
}

// prepare returns a request that the attempt may edit, and its body.
func (x *exchange) prepare(ctx context.Context, next *engine.Next) (req *http.Request, body []byte, err error) {
	req, body = x.request, x.body
	if next.Action == engine.Check || next.Tool != x.call.Tool {
		if req, body, err = x.build(ctx, next); err != nil {
			return nil, nil, err
		}
	}
	req = req.Clone(ctx)
	if req.Header == nil {
		req.Header = http.Header{}
	}
	if !next.Keyed || next.Action == engine.Check {
		return req, body, nil
	}
	if next.KeyArgument != "" && !strings.EqualFold(next.KeyArgument, x.options.KeyHeader) {
		body, err = withField(req.Header, body, next.KeyArgument, next.Key)
		return req, body, err
	}
	req.Header.Set(x.options.KeyHeader, next.Key)
	return req, body, nil
}

// build makes the request for a status check or a fallback.
func (x *exchange) build(ctx context.Context, next *engine.Next) (*http.Request, []byte, error) {
	tool := x.options.Tools[next.Tool]
	if tool == nil {
		return nil, nil, fmt.Errorf("Options.Tools has no %q", next.Tool)
	}
	req, err := tool(ctx, json.RawMessage(cmp.Or(next.Arguments, x.call.Arguments)))
	if err != nil {
		return nil, nil, err
	}
	if req == nil {
		return nil, nil, fmt.Errorf("Options.Tools[%q] returned no request", next.Tool)
	}
	body, err := readRequestBody(req)
	return req, body, err
}

// attempt sends a request once, and reads as much of the reply as is judged.
func (x *exchange) attempt(step context.Context, req *http.Request, body []byte, writes, stream bool, limit time.Duration) (*http.Response, engine.Outcome) {
	// The rest of a long reply is read after the step has ended, and lives as long as the caller's request.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(step))
	caller := x.request.Context()
	unlink := context.AfterFunc(caller, func() { cancel(context.Cause(caller)) })
	release := func() { unlink(); cancel(nil) }
	defer context.AfterFunc(step, func() { cancel(context.Cause(step)) })()
	if limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(fmt.Errorf("no reply within %s: %w", limit, context.DeadlineExceeded)) }).Stop()
	}
	reply, unsent, err := x.follow(ctx, req, body, writes)
	if err != nil {
		defer release()
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		return nil, brokenOutcome(err, unsent, cmp.Or(step.Err(), caller.Err()))
	}
	held := holdReply(reply, stream, release)
	if held.err != nil && !writes && reply.StatusCode < 400 {
		reply.Body.Close()
		return nil, brokenOutcome(held.err, false, cmp.Or(step.Err(), caller.Err()))
	}
	return reply, outcomeOf(reply, held.start)
}

const maxRedirects = 10

var errRedirect = fmt.Errorf("a write follows a redirect only within its own origin, and at most %d times", maxRedirects)

// follow takes a write through 307 and 308 replies, so that the ledger records the request that was acted on.
func (x *exchange) follow(ctx context.Context, req *http.Request, body []byte, writes bool) (reply *http.Response, unsent bool, err error) {
	for hops := 0; ; hops++ {
		if reply, unsent, err = x.once(ctx, req, body, writes); err != nil {
			return nil, unsent, err
		}
		if !writes || !httpkit.RedirectsUnchanged(reply.StatusCode) {
			return reply, false, nil
		}
		reply.Body.Close()
		location := reply.Header.Get("Location")
		target, err := req.URL.Parse(location)
		staysHere := err == nil && location != "" && httpkit.SameOrigin(target, req.URL)
		if !staysHere || hops == maxRedirects {
			return nil, true, fmt.Errorf("%w: got %d to %q", errRedirect, reply.StatusCode, location)
		}
		req = req.Clone(ctx)
		req.URL = target
	}
}

// once sends a request. If that fails, unsent reports whether the server provably did not act on it.
func (x *exchange) once(ctx context.Context, req *http.Request, body []byte, writes bool) (reply *http.Response, unsent bool, err error) {
	var sought, connections atomic.Int32
	req = req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { sought.Add(1) },
		GotConn: func(httptrace.GotConnInfo) { connections.Add(1) },
	}))
	req.ContentLength, req.TransferEncoding = int64(len(body)), nil
	req.GetBody = func() (io.ReadCloser, error) {
		if len(body) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(body)), nil
	}
	req.Body, _ = req.GetBody()
	if writes {
		forbidResend(req)
	}
	if reply, err = x.options.Base.RoundTrip(req); err == nil {
		if reply.Body == nil {
			reply.Body = http.NoBody
		}
		return reply, false, nil
	}
	// A dial error alone proves nothing: it may follow a first try on another connection.
	neverConnected := sought.Load() > 0 && connections.Load() == 0
	turnedAway := connections.Load() == 1 && streamWasRefused(err)
	return nil, neverConnected || turnedAway, err
}

// forbidResend stops net/http from sending a request again by itself, which it does only if it can rewind the body.
func forbidResend(req *http.Request) {
	req.GetBody = nil
	if req.ContentLength > 0 {
		return
	}
	// No body is always rewindable, so the request gets an empty one. Go takes that for a body of unknown length:
	// "identity" keeps it from being chunked, and the length goes under a spelling that Go leaves alone.
	req.Body, req.TransferEncoding = io.NopCloser(bytes.NewReader(nil)), []string{"identity"}
	if req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch {
		req.Header["content-length"] = []string{"0"}
	}
}

// streamWasRefused reports whether an HTTP/2 server has said that it did not process the stream (RFC 9113, section 8.7).
// net/http exports no type for that. If its wording changes, the outcome is unknown, which is safe.
func streamWasRefused(err error) bool {
	text := err.Error()
	return strings.Contains(text, "cannot retry err [") && (strings.Contains(text, "; REFUSED_STREAM") || strings.Contains(text, "graceful shutdown GOAWAY"))
}

// brokenOutcome is the outcome of an attempt with no reply. ended is the error of the caller's context, or nil.
func brokenOutcome(err error, unsent bool, ended error) engine.Outcome {
	out := httpoutcome.FromError(err, unsent)
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(ended, context.Canceled):
		out.Class = failure.Cancelled
	case ended != nil, isNetwork && network.Timeout():
		out.Class = failure.Timeout
	case errors.Is(err, errRedirect):
		out.Class, out.Final = failure.NotFound, true
	}
	return out
}
