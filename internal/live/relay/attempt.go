package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
)

// attempt is one request to one upstream.
type attempt struct {
	*exchange
	// target is the model or upstream, and streams whether a stream was asked of it.
	target  string
	streams bool

	ctx     context.Context
	cancel  context.CancelCauseFunc
	started time.Time
	// timer cancels the attempt. limit is what it was last set to, and awaited completes "sent ...".
	timer   *time.Timer
	limit   time.Duration
	awaited string
	// connected means that the request may have left this process.
	connected atomic.Bool
}

var errOverdue = errors.New("the upstream took too long")

// try sends a body, or the caller's own if it is nil. The reply is nil if the provider gave none that can be passed on.
func (x *exchange) try(ctx context.Context, target string, changed []byte, streams bool) (*reply, engine.Outcome) {
	a := &attempt{exchange: x, target: target, streams: streams, started: time.Now()}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	cancel := a.cancel
	a.timer = time.AfterFunc(time.Hour, func() { cancel(errOverdue) })
	var got *reply
	defer func() {
		if got == nil || got.rest == nil {
			a.end()
		}
	}()
	if streams {
		a.awaitEvent(false)
	} else {
		a.await(x.relay.policy.Reply, x.relay.policy.Reply, "no reply within %s (models.reply_timeout)")
	}
	got, out := a.send(changed)
	if out.Failed {
		out.Error = conceal(conceal(out.Error, x.relay.secrets), x.credentials())
		if got != nil {
			got.conceal(x.relay.secrets)
		}
		if x.writes {
			describeFailedWrite(&out)
		}
	}
	if out.Tokens != nil {
		cost, priced := x.relay.contract.Price(target, *out.Tokens)
		if !priced {
			cost, priced = x.relay.contract.Price(x.modelAt(target), *out.Tokens)
		}
		if priced {
			out.Cost = &cost
		}
	}
	return got, out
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

func (a *attempt) end() {
	a.timer.Stop()
	a.cancel(nil)
}

func (a *attempt) await(wait, limit time.Duration, awaited string) {
	a.limit, a.awaited = limit, awaited
	a.timer.Reset(wait)
}

// awaitEvent sets the nearer of the limits on a stream.
func (a *attempt) awaitEvent(spoke bool) {
	p := &a.relay.policy
	if p.FirstToken > 0 && !spoke {
		if left := p.FirstToken - time.Since(a.started); left <= p.Stall {
			a.await(left, p.FirstToken, "no content within %s (models.first_token_timeout)")
			return
		}
	}
	a.await(p.Stall, p.Stall, "nothing for %s (models.stall_timeout)")
}

func (a *attempt) send(changed []byte) (*reply, engine.Outcome) {
	ctx := a.ctx
	if a.writes {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { a.connected.Store(true) }})
	}
	req := a.address(a.target).WithContext(ctx)
	a.attach(req, changed)
	response, err := a.relay.transport.RoundTrip(req)
	if err != nil {
		out := a.broken("could not be reached", err)
		// A transport that ignores httptrace reports no connection either, so only a failure to dial is proof.
		if a.writes && !a.connected.Load() && failedToDial(err) {
			out.Fate = contract.Unsent
		}
		return nil, out
	}
	if response.Header == nil {
		response.Header = http.Header{}
	}
	if a.relay.upstreams[a.target] != nil {
		// The caller would send it back to the primary.
		response.Header.Del("Set-Cookie")
	}
	decompress(response)
	got := &reply{status: response.StatusCode, header: response.Header}
	defer func() {
		if got.rest == nil {
			_ = response.Body.Close()
		}
	}()
	var out engine.Outcome
	usable := true
	switch kind := response.Header.Get("Content-Type"); {
	case response.StatusCode >= 400:
		got.body = readError(response.Body)
		out = refused(got)
	case response.StatusCode >= 300 && a.relay.upstreams[a.target] != nil:
		// The caller's client would follow it, and take the caller's key along.
		return nil, engine.Outcome{Failed: true, Class: failure.MissingDependency, Error: a.target + " answered with a redirect; correct its url in models.upstreams"}
	case response.StatusCode != http.StatusOK || response.Header.Get("Content-Encoding") != "" && response.Header.Get("Content-Encoding") != "identity":
		got.rest = a.uninspected(response.Body)
	case strings.HasPrefix(kind, "text/event-stream") || a.streams && !strings.HasPrefix(kind, "application/json"):
		out, usable = a.readStream(got, response.Body)
	default:
		out, usable = a.readWhole(got, response)
	}
	if !usable {
		got.discard()
		return nil, out
	}
	return got, out
}

func (a *attempt) readWhole(got *reply, response *http.Response) (_ engine.Outcome, usable bool) {
	got.held = &lent{buffer: buffer{meter: &a.relay.memory}}
	err := got.held.readAll(response.Body, response.ContentLength, a.relay.maxMessage)
	got.body = got.held.data
	switch {
	case errors.Is(err, errTooLarge) || errors.Is(err, errNoRoom):
		got.rest = a.uninspected(response.Body)
		return engine.Outcome{}, true
	case err != nil:
		return a.broken("broke off its reply", err), false
	}
	ending, err := dialect.ReadEnding(got.body)
	if err != nil {
		return a.broken("sent a reply that is not a JSON object", err), false
	}
	return ended(ending), true
}

// uninspected hands the rest of a body to the caller, under the limit on silence.
func (a *attempt) uninspected(rest io.ReadCloser) *remainder {
	a.timer.Stop()
	return &remainder{attempt: a, body: rest, patience: a.relay.policy.Stall}
}

// remainder is the part of a body that the caller reads after the step has ended.
type remainder struct {
	attempt  *attempt
	body     io.ReadCloser
	patience time.Duration
	// optional means that the reply is already complete, so no error matters.
	optional bool
}

func (r *remainder) Read(p []byte) (int, error) {
	if !r.optional {
		r.attempt.timer.Reset(r.patience)
		defer r.attempt.timer.Stop()
	}
	n, err := r.body.Read(p)
	if err != nil && r.optional {
		err = io.EOF
	}
	return n, err
}

func (r *remainder) Close() error {
	r.attempt.end()
	return r.body.Close()
}

// refused is the outcome of an error status.
func refused(got *reply) engine.Outcome {
	out := engine.Outcome{
		Failed: true, HTTPStatus: got.status, Error: string(got.body), Headers: map[string]string{},
		RetryAfter: httpkit.RetryAfter(got.header, time.Now()), NoRetry: got.header.Get("X-Should-Retry") == "false",
	}
	if len(got.body) == 0 {
		out.Error = http.StatusText(got.status)
	}
	for name, values := range got.header {
		if name = strings.ToLower(name); len(values) > 0 && (strings.Contains(name, "retry") || strings.Contains(name, "ratelimit") || name == "x-amzn-errortype") {
			out.Headers[name] = values[0]
		}
	}
	return out
}

// ended is the outcome of a reply that came to its end under a success status.
func ended(e dialect.Ending) engine.Outcome {
	out := engine.Outcome{Tokens: e.Usage}
	switch {
	case e.Problem != "":
		out.Failed, out.Error = true, e.Problem
	case e.Filtered:
		out.Failed, out.Class, out.Final, out.Error = true, failure.UnsafeActionBlocked, true, "the provider's content filter stopped the reply"
	}
	return out
}

// broken is the outcome of an attempt that ended without the provider's word on why.
func (a *attempt) broken(what string, err error) engine.Outcome {
	out := engine.Outcome{Failed: true, Class: failure.TransientInfrastructure, Fate: contract.Unanswered, Error: a.target + " " + what, Cause: err}
	switch cause := context.Cause(a.ctx); {
	case errors.Is(cause, errOverdue):
		out.Class, out.Cause = failure.Timeout, cause
		out.Error = a.target + " sent " + fmt.Sprintf(a.awaited, contract.Duration(a.limit))
		// Waiting as long again is the worse choice when another model is on offer.
		out.NoRetry = slices.ContainsFunc(a.standIns(), func(name string) bool { return a.relay.contract.StandsIn(a.target, name) })
	case cause != nil:
		out.Class, out.Final, out.Error, out.Cause = failure.Cancelled, true, "the request was cancelled: "+cause.Error(), cause
	case err != nil:
		out.Error += ": " + err.Error()
		if untrusted(err) {
			out.Class = failure.MissingDependency
		}
	}
	return out
}

// failedToDial reports whether an error came from making a connection.
func failedToDial(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect") || untrusted(err)
}

// untrusted reports whether the server's certificate was refused, which no wait cures.
func untrusted(err error) bool {
	var certificate *tls.CertificateVerificationError
	return errors.As(err, &certificate)
}
