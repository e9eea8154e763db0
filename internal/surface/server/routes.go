package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/ingest"
	"github.com/setback-dev/setback/internal/surface/server/problem"
	"github.com/setback-dev/setback/internal/surface/stepapi"
)

// A handler that returns an error has written nothing.
type handler func(w http.ResponseWriter, r *http.Request, who store.Token) error

type route struct {
	pattern string
	// roles may use the route. With none, it needs no token.
	roles  []store.Role
	handle handler
}

const (
	healthPath = "/healthz"
	tracesPath = "/v1/traces"
)

var everyRole = []store.Role{store.RoleAgent, store.RoleOperator, store.RoleMonitor}

func forAnyToken(h http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request, _ store.Token) error {
		h.ServeHTTP(w, r)
		return nil
	}
}

func (s *Server) routes(steps http.Handler) []route {
	agent, operator := []store.Role{store.RoleAgent}, []store.Role{store.RoleOperator}
	ownRuns := func(w http.ResponseWriter, r *http.Request, who store.Token) error {
		steps.ServeHTTP(w, r.WithContext(stepapi.WithCaller(r.Context(), who.Name)))
		return nil
	}
	return []route{
		{"GET " + healthPath, nil, s.health},
		// The page's own files hold no data: they are how an operator signs in.
		{"GET /{$}", nil, servePage},
		{"GET /assets/{name}", nil, servePage},
		{"POST /v1/operator/session", nil, s.signIn},

		{"GET /metrics", everyRole, forAnyToken(s.metrics.handler())},
		{"GET /openapi.json", everyRole, serveOpenAPI},

		{"POST " + tracesPath, agent, func(w http.ResponseWriter, r *http.Request, _ store.Token) error { return s.receiver.Receive(w, r) }},
		{"/v1/runs/", agent, ownRuns},
		{"/v1/steps/", agent, ownRuns},

		{"GET /v1/operator/session", operator, s.whoAmI},
		{"DELETE /v1/operator/session", operator, s.signOut},
		{"GET /v1/operator/escalations", operator, s.listEscalations},
		{"GET /v1/operator/escalations/{id}", operator, s.showEscalation},
		{"POST /v1/operator/escalations/{id}/view", operator, s.viewEscalation},
		{"POST /v1/operator/escalations/{id}/decision", operator, s.decide},
		{"GET /v1/operator/runs", operator, s.listRuns},
		{"GET /v1/operator/runs/{id}", operator, s.showRun},
		{"GET /v1/operator/runs/{id}/trace", operator, s.runTrace},
		{"POST /v1/operator/runs/{id}/stop", operator, s.stopRun},
		{"GET /v1/operator/audits", operator, s.listAudits},
		{"GET /v1/operator/audits/{id}", operator, s.showAudit},
	}
}

func (s *Server) handler(steps http.Handler) http.Handler {
	mux, known := http.NewServeMux(), http.NewServeMux()
	for _, route := range s.routes(steps) {
		mux.Handle(route.pattern, s.guarded(route))
		known.Handle(route.pattern, mux)
	}
	mux.Handle("/", s.guarded(route{"/", everyRole, noRoute(known)}))
	return mux
}

// noRoute tells a wrong method from a wrong path.
func noRoute(known *http.ServeMux) handler {
	return func(w http.ResponseWriter, r *http.Request, _ store.Token) error {
		allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, func(method string) bool {
			_, pattern := known.Handler(&http.Request{Method: method, URL: r.URL})
			return pattern == ""
		})
		if len(allowed) == 0 {
			return problem.New(http.StatusNotFound, "not_found", "there is no such route: /openapi.json lists them")
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", strings.Join(allowed, " or "))
	}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (s *Server) guarded(route route) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		began, w := time.Now(), &statusWriter{out, http.StatusOK}
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		if err := s.admit(w, r, route); err != nil {
			s.refuse(w, r, route, err)
		}
		s.metrics.requests.WithLabelValues(route.pattern, strconv.Itoa(w.status)).Inc()
		s.metrics.latency.WithLabelValues(route.pattern).Observe(time.Since(began).Seconds())
		// The pattern is logged, and not the path, in which a caller may have put anything.
		s.Log.Debug("request", "route", route.pattern, "status", w.status, "took", time.Since(began), "from", r.RemoteAddr)
	})
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, route route, err error) {
	var p *problem.Problem
	if !errors.As(err, &p) {
		if r.Context().Err() == nil {
			s.Log.Error("a request failed", "route", route.pattern, "error", err)
		}
		p = problem.New(http.StatusServiceUnavailable, "unavailable", "the ledger could not be used; the server's log has the cause")
	}
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="setback"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusForbidden:
		s.Log.Warn("a request was refused", "route", route.pattern, "code", p.Code, "from", r.RemoteAddr)
	}
	if r.URL.Path == tracesPath {
		ingest.Refuse(w, r, p)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": p})
}

func (s *Server) health(w http.ResponseWriter, r *http.Request, _ store.Token) error {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if _, err := s.Ledger.Token(ctx, ""); !errors.Is(err, store.ErrNotFound) {
		return errors.Join(errors.New("the ledger does not answer"), err)
	}
	return writeJSON(w, map[string]string{"status": "ok"})
}
