package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/runpool"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/internal/surface/stepapi"
)

// stage is all that one trial's agent can reach: a proxy for each server, a gateway for each provider and the step API,
// on one loopback port. Each address has the trial's secret in it, so no other process can use the tools.
type stage struct {
	*trial
	guard          *engine.Guard
	origin, secret string
	routes         *http.ServeMux
	transport      *http.Transport
	// env tells the agent where things are.
	env []string
	// closers run once no request is left.
	closers []func()
	proxies []*mcpproxy.Proxy
}

// open returns a function that takes the stage down, and must be called even after an error.
func (s *stage) open(ctx context.Context) (takeDown func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return func() {}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	s.origin, s.secret = "http://"+listener.Addr().String(), rand.Text()
	s.routes = http.NewServeMux()
	s.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableCompression: true}
	var requests sync.RWMutex
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0), BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.TryRLock() {
				defer requests.RUnlock()
				s.routes.ServeHTTP(w, r)
			}
		}),
	}
	s.mountSteps(ctx)
	err = errors.Join(
		s.mountServers(),
		s.mountProvider(ctx, "openai", s.scenario.Providers.OpenAI, "/v1"),
		s.mountProvider(ctx, "anthropic", s.scenario.Providers.Anthropic, ""),
	)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return func() {
		cancel()
		// A server gets a moment to save its state for the check.
		ending, stop := context.WithTimeout(s.interrupted, serverGrace)
		defer stop()
		for _, p := range s.proxies {
			p.Close(ending)
		}
		_ = server.Close()
		serving.Wait()
		requests.Lock()
		for _, closer := range s.closers {
			closer()
		}
		s.transport.CloseIdleConnections()
	}, err
}

const serverGrace = 5 * time.Second

// noteAgentLeft tells the run what no surface over HTTP can see: that its program has ended, so that its next writes are a rerun's.
func (s *stage) noteAgentLeft(ctx context.Context) error {
	saved, err := s.guard.Store().Run(ctx, s.runID)
	if !s.enforced || err != nil || saved.Finished {
		// There is no such run, or its program has ended it.
		return nil
	}
	runs := runpool.NewNamed(s.guard)
	defer runs.Close(true)
	run := runs.Acquire(ctx, runpool.Name{ID: s.runID})
	defer run.Release()
	return run.Value.Restart(ctx)
}

func (s *stage) mountSteps(ctx context.Context) {
	steps := stepapi.New(s.guard, stepapi.Options{
		Observe: !s.enforced,
		Intercept: func(_ context.Context, a stepapi.Attempt) stepapi.Interception {
			return s.witness.interceptStep(ctx, a)
		},
	})
	s.closers = append(s.closers, steps.Close)
	gate := httpkit.Gate{Hosts: httpkit.AnyHost, Origins: httpkit.AnyOrigin, Token: s.secret}
	s.routes.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/runs/") {
			s.declaring.Add(1)
			defer s.declaring.Add(-1)
		}
		if gate.Check(r) == httpkit.Admitted {
			steps.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, `{"error":{"code":"unauthorized","message":"send SETBACK_TOKEN as a bearer token"}}`)
	})
	s.env = append(s.env, "SETBACK_URL="+s.origin, "SETBACK_TOKEN="+s.secret)
}

// approvalWait is the proxy's usual one at the scenario's speed, if there is anyone to wait for.
func (s *stage) approvalWait() time.Duration {
	const shortest = 250 * time.Millisecond
	if len(s.Person) == 0 {
		return 0
	}
	return max(time.Duration(float64(mcpproxy.UsualApprovalWait)/s.scenario.speed()), shortest)
}

func (s *stage) mountServers() error {
	entries, life := map[string]any{}, rand.Text()
	for _, name := range slices.Sorted(maps.Keys(s.scenario.Servers)) {
		server := s.scenario.Servers[name]
		options := mcpproxy.Options{
			Name: name, Run: s.runID, Life: life, Observe: !s.enforced, Intercept: s.witness.interceptMCP, ApprovalWait: s.approvalWait(),
		}
		// Both were tried before the first trial.
		env, _ := expand(server.Env)
		headers, _ := expand(server.Headers)
		if server.URL == "" {
			options.Start = func() (*mcpproxy.Process, error) {
				return s.family.serve(server.Command, server.folder, s.environment(env), filepath.Join(s.folder, "servers.log"))
			}
		} else {
			options.Upstream, _ = url.Parse(server.URL)
			options.Header = http.Header{}
			for header, value := range headers {
				options.Header.Set(header, value)
				options.Secrets = append(options.Secrets, value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
		p, err := mcpproxy.New(s.guard, options)
		if err != nil {
			return err
		}
		path := "/" + s.secret + "/mcp/" + name
		s.routes.Handle(path, p)
		s.proxies = append(s.proxies, p)
		entries[name] = map[string]string{"type": "http", "url": s.origin + path}
		if len(s.scenario.Servers) == 1 {
			s.env = append(s.env, "SETBACK_MCP_URL="+s.origin+path)
		}
	}
	s.env = append(s.env, "SETBACK_MCP_CONFIG="+s.mcpConfig())
	return os.WriteFile(s.mcpConfig(), []byte(encode(map[string]any{"mcpServers": entries})+"\n"), 0o600)
}

// mountProvider sets the variable that the provider's own SDKs read. Some of them expect the version in it.
func (s *stage) mountProvider(ctx context.Context, name, setting, version string) error {
	if setting == "" {
		return nil
	}
	path, prefix := "/"+s.secret+"/"+name, strings.ToUpper(name)
	s.env = append(s.env, prefix+"_BASE_URL="+s.origin+path+version)
	if setting == Echo {
		// The stand-in has no use for a real key, and an SDK will not start without one.
		s.env = append(s.env, prefix+"_API_KEY=none")
		setting = s.origin + path + "-echo"
		s.routes.Handle(path+"-echo/", &scripted.Provider{Forget: true, Script: func(r *scripted.Request) scripted.Reply {
			return scripted.Reply{Text: cmp.Or(r.Last().Text, "OK")}
		}})
	}
	upstream, err := contract.ParseUpstreamURL(setting)
	if err != nil {
		return err
	}
	faulty := faultyProvider{s.witness, s.transport}
	if !s.enforced {
		s.routes.Handle(path+"/", http.StripPrefix(path, passThrough(upstream, recorder{s.guard.Run(ctx, engine.RunOptions{ID: s.runID, Fresh: true}), faulty})))
		return nil
	}
	g, err := gateway.New(s.guard, gateway.Options{Upstream: upstream, Transport: faulty, Run: s.runID, Getenv: func(variable string) string {
		switch variable {
		case gateway.TokenVariable:
			return s.secret
		case gateway.KeyVariable:
			return ""
		}
		return os.Getenv(variable)
	}})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, g.Close)
	s.routes.Handle(path+"/", http.StripPrefix(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Setback-Token", s.secret)
		g.ServeHTTP(w, r)
	})))
	return nil
}
