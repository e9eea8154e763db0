// Package server is setback serve: the step API and OTLP for agents, and the inbox and its page for people.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/notify"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/surface/server/ingest"
)

// Ledger is a store with the tables that a server adds.
type Ledger interface {
	store.Store
	store.Tokens
	store.Outbox
	store.Spans
	Backlog(context.Context) (store.Backlog, error)
}

// Options configures a Server.
type Options struct {
	Ledger   Ledger
	Contract *contract.Contract
	Log      *slog.Logger

	// PublicURL is where people reach the server, as BaseURL returns it. Hosts are its other names.
	PublicURL string
	Hosts     []string
	// Tokens are accepted besides the ledger's.
	Tokens []store.Token

	Destinations []notify.Destination
	Signer       notify.Signer

	// RunKey, Quiet and Idle are as in ingest.Options.
	RunKey      string
	Quiet, Idle time.Duration
	// Retention is how long finished runs and received spans are kept.
	Retention time.Duration
}

// Engine is what runs the agents' steps.
type Engine struct {
	Steps http.Handler
	// Drain ends the long polls of Steps.
	Drain func()
	// Sweep escalates abandoned writes.
	Sweep func(context.Context) error
}

// Server holds nothing that a restart would lose, so replicas need share only the ledger.
type Server struct {
	Options
	gate     httpkit.Gate
	keys     *keyring
	capacity map[store.Role]*capacity
	metrics  *metrics
	notifier *notify.Notifier
	receiver *ingest.Receiver
}

// BaseURL checks the address of a server, and returns it without a slash at its end.
func BaseURL(text string) (string, error) {
	u := httpkit.ParseWebURL(text)
	if u == nil || u.User != nil || strings.ContainsAny(text, "?#") {
		return "", errors.New("give an address such as https://setback.example.com, with no password, query or fragment")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// New returns a server that does nothing until Serve.
func New(opts Options) *Server {
	s := &Server{
		Options: opts, gate: newGate(opts.PublicURL, opts.Hosts), metrics: newMetrics(), keys: &keyring{ledger: opts.Ledger, given: opts.Tokens},
		capacity: map[store.Role]*capacity{store.RoleAgent: newCapacity(4096, 1<<30)},
	}
	for _, role := range []store.Role{store.RoleOperator, store.RoleMonitor, ""} {
		s.capacity[role] = newCapacity(256, 64<<20)
	}
	s.notifier = notify.New(notify.Options{
		Outbox: opts.Ledger, Contract: opts.Contract, Destinations: opts.Destinations, Signer: opts.Signer,
		PublicURL: opts.PublicURL, Log: opts.Log, OnAttempt: s.metrics.attempted,
	})
	s.receiver = ingest.New(ingest.Options{
		Store: opts.Ledger, Contract: opts.Contract, RunKey: opts.RunKey, Quiet: opts.Quiet, Idle: opts.Idle, Log: opts.Log,
		OnStored: func(spans int) { s.metrics.spans.Add(float64(spans)) }, OnAudit: s.metrics.audited,
	})
	return s
}

// Escalated is for the engine's OnEscalation: it has the notification sent at once.
func (s *Server) Escalated(e store.Escalation) {
	s.notifier.Wake()
	s.metrics.escalations.WithLabelValues(string(e.Kind)).Inc()
	s.Log.Info("escalated", "escalation", e.ID, "kind", e.Kind, "class", e.Class)
}

// Requests in flight at a shutdown get this long to finish.
const drainTime = 8 * time.Second

// Serve answers requests until the context ends, and then lets those in flight finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener, engine Engine) error {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer stop()
	s.startJobs(background, &jobs, engine)

	web := &http.Server{
		Handler: s.handler(engine.Steps), ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, WriteTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	web.RegisterOnShutdown(engine.Drain)
	closeSpareConnections(web)
	failed := make(chan error, 1)
	jobs.Go(func() { failed <- web.Serve(listener) })
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("the server stopped: %w", err), web.Close())
	case <-ctx.Done():
	}
	s.Log.Info("shutting down")
	drain, cancel := context.WithTimeout(background, drainTime)
	defer cancel()
	if web.Shutdown(drain) != nil {
		s.Log.Warn("requests were still in flight, and have been cut off")
		return web.Close()
	}
	return nil
}

// closeSpareConnections keeps a shutdown from waiting for the connections that browsers open in advance.
func closeSpareConnections(web *http.Server) {
	var spare sync.Map
	web.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			spare.Store(conn, nil)
		} else {
			spare.Delete(conn)
		}
	}
	web.RegisterOnShutdown(func() {
		for conn := range spare.Range {
			_ = conn.(net.Conn).Close()
		}
	})
}
