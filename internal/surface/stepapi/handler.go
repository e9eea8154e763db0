// Package stepapi lets a client in any language drive the engine's steps in JSON, over HTTP or a pipe.
//
// It is the wire format of package steps, as openapi.yaml describes it. It does not authenticate: whoever mounts it does.
package stepapi

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/steps"
)

// Options configures a handler. The zero value enforces the contract.
type Options struct {
	// Observe records each call and changes nothing: no retry, no ledger, no refusal.
	Observe bool
	// Intercept, if set, sees each attempt and status check before the client does.
	Intercept Interceptor
	// Attached means that there is one client, and that this process ends when that does.
	Attached bool
}

// Handler serves the routes under /v1/runs/ and /v1/steps/.
type Handler struct {
	guard *engine.Guard
	steps *steps.Service
	// draining ends the long polls.
	draining context.Context
	drain    context.CancelFunc
}

// New returns a handler. It starts no goroutine.
func New(guard *engine.Guard, opts Options) *Handler {
	h := &Handler{guard: guard}
	h.steps = steps.New(guard, steps.Options{Observe: opts.Observe, Intercept: h.adapt(opts.Intercept), Attached: opts.Attached})
	h.draining, h.drain = context.WithCancel(context.Background())
	return h
}

// Drain answers the long polls that are open, and any that come, so that a server can shut down.
func (h *Handler) Drain() { h.drain() }

// Close lets go of the runs in memory, which otherwise stay until they have been idle for steps.MaxIdle.
func (h *Handler) Close() { h.steps.Close() }

const descriptionPath = "/v1/steps/openapi.json"

// endpoint answers a request's body with a value that has a JSON form.
type endpoint func(h *Handler, ctx context.Context, body []byte) (any, error)

var routes = map[string]endpoint{
	"/v1/runs/open":      route((*Handler).open),
	"/v1/runs/terms":     route((*Handler).terms),
	"/v1/runs/answer":    route((*Handler).answer),
	"/v1/runs/finish":    route((*Handler).finish),
	"/v1/steps/peek":     route((*Handler).peek),
	"/v1/steps/ask":      route((*Handler).ask),
	"/v1/steps/continue": route((*Handler).continueAsking),
	"/v1/steps/begin":    route((*Handler).begin),
	"/v1/steps/end":      route((*Handler).end),
	"/v1/steps/renew":    route((*Handler).renew),
	"/v1/steps/ack":      route((*Handler).ack),
	"/v1/steps/undos":    route((*Handler).undos),
	"/v1/steps/wait":     route((*Handler).wait),
}

func route[Request any](serve func(*Handler, context.Context, *Request) (any, error)) endpoint {
	return func(h *Handler, ctx context.Context, body []byte) (any, error) {
		var request Request
		if err := decode(body, &request); err != nil {
			return nil, err
		}
		return serve(h, ctx, &request)
	}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, reply := encodeReply(h.serve(w, r))
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A client that misses the reply asks again.
	_, _ = w.Write(reply)
}

// encodeReply returns a status, and one line of JSON.
func encodeReply(reply any, err error) (status int, line []byte) {
	if err != nil {
		refused := refusalOf(err)
		return refused.status, steps.Encode(map[string]any{"error": refused})
	}
	return http.StatusOK, steps.Encode(reply)
}

func noSuchRoute() error {
	return refuse(http.StatusNotFound, "no_such_route", "there is no such route; %s lists them", descriptionPath)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) (any, error) {
	serve, allowed := routes[r.URL.Path], []string{http.MethodPost}
	if r.URL.Path == descriptionPath {
		allowed = []string{http.MethodGet, http.MethodHead}
	} else if serve == nil {
		return nil, noSuchRoute()
	}
	if !slices.Contains(allowed, r.Method) {
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return nil, refuse(http.StatusMethodNotAllowed, "wrong_method", "%s takes %s", r.URL.Path, allowed[0])
	}
	if serve == nil {
		return json.RawMessage(OpenAPI()), nil
	}
	body, err := readBody(w, r)
	if err != nil {
		return nil, err
	}
	return serve(h, r.Context(), body)
}
