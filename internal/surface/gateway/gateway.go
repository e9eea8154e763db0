// Package gateway serves the relay over HTTP, so that an agent gains the contract by changing its base URL.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/runpool"
)

// The environment variables that the gateway reads, besides those that the contract names.
const (
	// TokenVariable holds what every caller must present, if it is set.
	TokenVariable = "SETBACK_GATEWAY_TOKEN"
	// KeyVariable holds the primary upstream's key, for callers who bring none.
	KeyVariable = "SETBACK_UPSTREAM_KEY"
)

const (
	maxInFlight   = 4096
	shortestToken = 16
	// callerPatience is how long a caller may take to send a model request, or to accept the next part of a reply.
	callerPatience = 2 * time.Minute
)

// Options configure a Gateway.
type Options struct {
	// Upstream is the primary provider's base URL.
	Upstream *url.URL
	// Transport, if set, sends everything that goes upstream.
	Transport http.RoundTripper
	// Getenv, if nil, is os.Getenv.
	Getenv func(string) string
	// AnyHost accepts requests that are addressed to other names than loopback's.
	AnyHost bool
	// Run is the run of callers who name none. Left "", that is their trace or session, or else each request is its own.
	Run string
	// OnGiveUp, if set, is told of each request that ends without an answer before any of it was sent.
	OnGiveUp func(relay.Report)
	// The limits, if not 0.
	MaxInFlight, MaxMessage, MaxBuffered int
}

// Gateway is an http.Handler.
type Gateway struct {
	options Options
	guard   *engine.Guard
	gate    httpkit.Gate
	// key is the primary upstream's, or "".
	key   string
	relay *relay.Relay
	// others takes the routes that ask no model.
	others *httputil.ReverseProxy
	runs   *runpool.Named

	inFlight atomic.Int64
	// serving is read-locked by each request, so that Close can wait for them.
	serving sync.RWMutex
	// own is the transport, if the gateway made it.
	own *http.Transport
}

// New fails if a credential is missing, or if one is configured and nothing would authenticate callers.
func New(guard *engine.Guard, o Options) (*Gateway, error) {
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	o.MaxInFlight = cmp.Or(o.MaxInFlight, maxInFlight)
	token, err := relay.KeyFrom(o.Getenv, TokenVariable)
	if err != nil {
		return nil, err
	}
	g := &Gateway{options: o, guard: guard, gate: newGate(token, o.AnyHost)}
	g.key, err = relay.KeyFrom(o.Getenv, KeyVariable)
	if err != nil {
		return nil, err
	}
	if o.Transport == nil {
		g.own = newTransport()
		o.Transport = g.own
	}
	options := relay.Options{Transport: o.Transport, Getenv: o.Getenv, CallerRetries: true, MaxMessage: o.MaxMessage, MaxBuffered: o.MaxBuffered}
	if g.key != "" {
		options.Secrets = []string{g.key}
	}
	g.relay, err = relay.New(guard, options)
	switch {
	case err != nil:
		return nil, err
	case token == "" && g.relay.HoldsKeys():
		return nil, fmt.Errorf("anyone who can reach the gateway could spend its keys: set %s to a secret of at least %d characters, which callers must then present", TokenVariable, shortestToken)
	case token != "" && len(token) < shortestToken:
		return nil, fmt.Errorf("%s must have at least %d characters", TokenVariable, shortestToken)
	}
	g.others = g.newProxy()
	g.runs = runpool.NewNamed(guard)
	return g, nil
}

// Authenticates reports whether callers need the token.
func (g *Gateway) Authenticates() bool { return g.gate.Token != "" }

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		// Without pings, every retry would go down the same dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
}

var errShuttingDown = errors.New("the gateway is shutting down")

// Serve answers on a listener until ctx ends. Requests then have grace to finish, and the rest are told why they cannot.
func (g *Gateway) Serve(ctx context.Context, l net.Listener, grace time.Duration) error {
	requests, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	server := &http.Server{
		Handler: g, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	defer time.AfterFunc(grace, func() { cancel(errShuttingDown) }).Stop()
	deadline, stop := context.WithTimeout(context.WithoutCancel(ctx), grace+time.Second)
	defer stop()
	if server.Shutdown(deadline) != nil {
		_ = server.Close()
	}
	<-failed
	return nil
}

// Close waits for the requests in flight, whose contexts must have ended or be about to.
// It leaves the runs open, so that the next process takes them up.
func (g *Gateway) Close() {
	g.serving.Lock()
	defer g.serving.Unlock()
	g.runs.Close(false)
	g.relay.Close()
	if g.own != nil {
		g.own.CloseIdleConnections()
	}
}
