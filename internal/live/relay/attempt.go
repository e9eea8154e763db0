package relay

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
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
		out.Cost = x.price(target, *out.Tokens)
	}
	return got, out
}

// price returns nil if the contract has a price for neither an upstream nor its model.
func (x *exchange) price(target string, tokens trace.Tokens) *float64 {
	cost, priced := x.relay.contract.Price(target, tokens)
	if !priced {
		cost, priced = x.relay.contract.Price(x.modelAt(target), tokens)
	}
	if !priced {
		return nil
	}
	return &cost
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
	req := a.address().WithContext(ctx)
	a.attach(req, changed)
	response, err := a.relay.transport.RoundTrip(req)
	if a.relay.upstreams[a.target] == nil {
		a.relay.primary.note(err)
	}
	if reported, isReported := errors.AsType[*Reported](err); isReported {
		return nil, reported.Outcome
	}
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
	switch {
	case response.StatusCode >= 400:
		got.body = readError(response.Body)
		out = refused(got)
	case response.StatusCode >= 300 && a.relay.upstreams[a.target] != nil:
		// The caller's client would follow it, and take the caller's key along.
		return nil, engine.Outcome{Failed: true, Class: failure.MissingDependency, Error: a.target + " answered with a redirect; correct its url in models.upstreams"}
	case response.StatusCode != http.StatusOK || isEncoded(response.Header):
		got.rest = a.uninspected(response.Body)
	case a.isStream(response.Header):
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

func isEncoded(h http.Header) bool {
	encoding := h.Get("Content-Encoding")
	return encoding != "" && encoding != "identity"
}

// isStream reports whether a reply is read as events. If those were asked for, only the label of JSON says otherwise.
func (a *attempt) isStream(h http.Header) bool {
	if a.streams {
		return a.head.InArray || !isJSON(h)
	}
	return strings.HasPrefix(h.Get("Content-Type"), "text/event-stream")
}

func isJSON(h http.Header) bool { return strings.HasPrefix(h.Get("Content-Type"), "application/json") }

func (a *attempt) readWhole(got *reply, response *http.Response) (_ engine.Outcome, usable bool) {
	got.held = &sharedBuffer{buffer: buffer{meter: &a.relay.memory}}
	err := got.held.readAll(response.Body, response.ContentLength, a.relay.maxMessage)
	got.body = got.held.data
	switch {
	case pastLimit(err):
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
