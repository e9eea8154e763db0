package setbackhttp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Options configure a Transport.
type Options struct {
	// Base sends each attempt, and must not retry. Left nil, it is http.DefaultTransport.
	// Only one that honours net/http/httptrace can show that a write was never sent.
	Base http.RoundTripper
	// Describe, if set, describes the requests that WithStep did not, such as an SDK's. It must not read the body.
	Describe func(*http.Request) Step
	// Tools make the requests for the contract's status checks and fallbacks, by tool name, from JSON arguments.
	// They add their own credentials: no header of the failed request is copied.
	Tools map[string]func(ctx context.Context, arguments json.RawMessage) (*http.Request, error)
	// KeyHeader carries the idempotency key. Left "", it is Idempotency-Key.
	KeyHeader string
	// AttemptTimeout, if not 0, bounds one attempt, up to the end of the part of its reply that is read.
	AttemptTimeout time.Duration
}

// Step describes a request. Every field may be left out.
type Step struct {
	// ID names the step within its run, so that a resumed run finds it. Left "", its tool and arguments do.
	ID string
	// Tool is the name that the contract knows. Left "", it is like "POST api.example.com/v1/orders/{id}/refunds".
	Tool string
	// Effect holds where the contract gives none. Left "", safe methods read, PUT and DELETE are idempotent, and the rest write.
	Effect setback.ToolEffect
	// Arguments are what conditions, identities and people see, as JSON. Left nil, they are the fields
	// of the query and of a JSON or form body, with _method and _url.
	Arguments any
	// Keep stores a read's reply, so that a resumed run does not ask again. A stream, or a body over 4 MiB, is asked for again.
	Keep bool
	// Stream hands a successful reply on as soon as its headers arrive. Its body is then neither judged nor stored.
	Stream bool
}

type stepKey struct{}

// WithStep describes the one request that is made with the returned context.
func WithStep(ctx context.Context, step Step) context.Context {
	return context.WithValue(ctx, stepKey{}, step)
}

// Transport is an http.RoundTripper that makes each request a step. It is safe for concurrent use.
//
// When a step stops, RoundTrip returns the server's last reply, so that a 404 is still a 404. It returns
// a *failure.Error if there is no reply, if the step is waiting, or if a write may have taken effect.
type Transport struct {
	guard   *engine.Guard
	options Options
	tools   []string
}

// NewTransport returns a Transport. A request with no run in its context gets one of its own from guard.
func NewTransport(guard *setback.Guard, o Options) *Transport {
	if o.Base == nil {
		o.Base = http.DefaultTransport
	}
	o.KeyHeader = cmp.Or(o.KeyHeader, "Idempotency-Key")
	o.Tools = maps.Clone(o.Tools)
	return &Transport{(*engine.Guard)(guard), o, slices.Sorted(maps.Keys(o.Tools))}
}

// CloseIdleConnections closes Base's, if it has any.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.options.Base}).CloseIdleConnections()
}

// RoundTrip carries out the step.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := readRequestBody(req)
	if err != nil {
		return nil, err
	}
	ctx, step := req.Context(), t.describe(req)
	call, err := t.call(req, body, step)
	if err != nil {
		return nil, err
	}
	run := (*engine.Run)(setback.RunFrom(ctx))
	if run == nil {
		if t.guard.Err() != nil {
			return nil, errors.New("setbackhttp: the request has no run in its context, and the transport has no guard that came from setback.New")
		}
		run = t.guard.Run(ctx, engine.RunOptions{Fresh: true, Caller: callerOf(req)})
		defer run.Finish(context.WithoutCancel(ctx), engine.Ending{})
	} else if err := run.Err(); err != nil {
		return nil, err
	}
	x := &exchange{Transport: t, request: req, body: body, call: call, stream: step.Stream}
	// Drive passes a panic on, and the reply must not outlive it.
	defer x.discard()
	live := run.Step(ctx, call)
	if step.Tool != "" {
		live.CheckNames()
	}
	next := live.Drive(ctx, engine.Driver{Send: x.send})
	if next.Replayed && next.Result == notKept {
		x.call.Keep = false
		next = run.Step(ctx, x.call).Drive(ctx, engine.Driver{Send: x.send})
	}
	return x.respond(&next)
}

func (t *Transport) describe(req *http.Request) Step {
	// A request that follows a redirect inherits the context, but is not the request that was described.
	if step, described := req.Context().Value(stepKey{}).(Step); described && req.Response == nil {
		return step
	}
	if t.options.Describe != nil {
		return t.options.Describe(req)
	}
	return Step{}
}

func (t *Transport) call(req *http.Request, body []byte, step Step) (engine.StepSpec, error) {
	call := engine.StepSpec{
		ID: step.ID, Tool: cmp.Or(step.Tool, toolName(req)), Effect: cmp.Or(trace.ToolEffect(step.Effect), methodEffect(req.Method)),
		Key: req.Header.Get(t.options.KeyHeader), Keep: step.Keep, Tools: t.tools,
		Dependency: func(tool string) string { return req.URL.Host + " " + tool },
	}
	switch {
	case !slices.Contains(trace.ToolEffects(), call.Effect):
		return call, fmt.Errorf("setbackhttp: the effect %q is none of %v", call.Effect, trace.ToolEffects())
	case step.Arguments == nil:
		call.Arguments = argumentsOf(req, body)
		return call, nil
	}
	arguments, err := json.Marshal(step.Arguments)
	if err != nil {
		return call, fmt.Errorf("setbackhttp: the arguments of %s are not JSON: %w", call.Tool, err)
	}
	call.Arguments = string(arguments)
	return call, nil
}

// maxRequest bounds a body, which is held so that it can be sent again.
const maxRequest = 64 << 20

func readRequestBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	defer req.Body.Close()
	body, err := io.ReadAll(io.LimitReader(req.Body, maxRequest+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("setbackhttp: nothing was sent, because the request's body could not be read: %w", err)
	case len(body) > maxRequest:
		return nil, fmt.Errorf("setbackhttp: nothing was sent, because the request's body is over %d MiB; send it within setback.Do", maxRequest>>20)
	case req.ContentLength > 0 && req.ContentLength != int64(len(body)):
		return nil, fmt.Errorf("setbackhttp: nothing was sent, because the request's body has %d bytes and its ContentLength is %d", len(body), req.ContentLength)
	}
	return body, nil
}
