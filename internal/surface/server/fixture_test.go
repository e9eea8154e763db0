package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

// patience only keeps a test that has failed from hanging the suite.
const patience = 2 * time.Minute

const (
	agentToken   = "agent-token-for-tests"
	onCallToken  = "on-call-token-for-tests"
	supportToken = "support-token-for-the-tests"
	monitorToken = "monitor-token-for-tests"
)

const shopContract = `
version: 1
backoff: {initial: 1ms, max: 2ms}
tools:
  - {match: "get_*", effect: read}
  - {match: cancel_order, effect: write, cleanup: Reopen the order in the shop's console}
  - {match: hold_stock, effect: write, undo: {tool: release_stock, arguments: {item: args.item}}}
  - {match: release_stock, effect: write}
  - {match: issue_refund, effect: irreversible, approval_when: args.amount > 500, cleanup: Reverse the refund in the billing console}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type syncBuffer struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}

// site is a server in this process, with a real ledger and engine.
type site struct {
	testing.TB
	url    string
	server *Server
	db     *sqlstore.DB
	guard  *engine.Guard
	log    syncBuffer
	stop   func()
}

type siteOptions struct {
	ledger string
	steps  http.HandlerFunc
	change func(*Options)
	adjust func(*Server)
}

func startSite(t testing.TB, with siteOptions) *site {
	if with.ledger == "" {
		with.ledger = filepath.Join(t.TempDir(), "ledger.db")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &site{TB: t, url: "http://" + listener.Addr().String(), db: must(sqlstore.Open(t.Context(), with.ledger))}
	opts := Options{
		Ledger: s.db, Contract: must(contract.Parse("shop.yaml", []byte(shopContract))), PublicURL: s.url,
		Log:    slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		RunKey: "gen_ai.conversation.id", Quiet: 10 * time.Millisecond, Idle: time.Hour, Retention: time.Hour,
		Tokens: []store.Token{
			must(GivenToken("agent", store.RoleAgent, agentToken)), must(GivenToken("prometheus", store.RoleMonitor, monitorToken)),
			must(GivenToken("on-call", store.RoleOperator, onCallToken)), must(GivenToken("support", store.RoleOperator, supportToken)),
		},
	}
	if with.change != nil {
		with.change(&opts)
	}
	if s.server = New(opts); with.adjust != nil {
		with.adjust(s.server)
	}
	if with.steps == nil {
		with.steps = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }
	}
	s.guard = engine.New(engine.Options{Contract: opts.Contract, Store: s.db, Journal: true, OnEscalation: s.server.Escalated})
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ended := make(chan error)
	go func() {
		ended <- s.server.Serve(ctx, listener, Engine{Steps: with.steps, Drain: func() {}, Sweep: s.guard.Sweep})
	}()
	s.stop = sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		for _, err := range []error{<-ended, s.guard.Close(), s.db.Close()} {
			if err != nil {
				t.Error(err)
			}
		}
		if log := s.log.String(); strings.Contains(log, "token-for") || strings.Contains(log, "setback_") {
			t.Errorf("a token was logged:\n%s", log)
		}
	})
	t.Cleanup(s.stop)
	return s
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send takes a line such as "GET /healthz", and headers as names and values.
// The reply must be as the OpenAPI description says.
func (s *site) send(token, line, body string, headers ...string) reply {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body)))
	if request.Header.Set("Content-Type", "application/json"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	r := reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
	checkDescribed(s, request, r)
	return r
}

func (s *site) expect(r reply, status int, mentions ...string) {
	s.Helper()
	for _, text := range append(mentions, "") {
		if r.status != status || !strings.Contains(r.body, text) {
			s.Errorf("got %d %.500s\nwant %d with %q", r.status, r.body, status, mentions)
			return
		}
	}
}

func parse[T any](r reply) (value T) {
	if err := json.Unmarshal([]byte(r.body), &value); err != nil {
		panic(fmt.Sprintf("%v: %d %s", err, r.status, r.body))
	}
	return value
}

// step runs a call to its end. The tool gives the outcomes in turn, and then the last for ever.
func (s *site) step(run *engine.Run, tool, arguments string, outcomes ...engine.Outcome) engine.Next {
	sent := 0
	return run.Step(s.Context(), engine.StepSpec{ID: tool, Tool: tool, Arguments: arguments}).Drive(s.Context(), engine.Driver{
		Send: func(context.Context, *engine.Next) engine.Outcome {
			sent++
			return outcomes[min(sent, len(outcomes))-1]
		},
	})
}

func (s *site) run(id, task string) *engine.Run {
	return s.guard.Run(s.Context(), engine.RunOptions{ID: id, Task: task})
}

var succeeds = engine.Outcome{Output: `{"ok":true}`}

// awaitsApproval returns the escalation of a refund in a new run.
func (s *site) awaitsApproval(id string) string {
	run := s.run(id, "Cancel the order, and refund it")
	s.step(run, "get_order", `{"order_id":"A-4711"}`, engine.Outcome{Failed: true, HTTPStatus: 503, Error: "Service Unavailable"}, succeeds)
	s.step(run, "cancel_order", `{"order_id":"A-4711"}`, succeeds)
	next := s.step(run, "issue_refund", `{"order_id":"A-4711","amount":900,"account":9007199254740993}`, succeeds)
	run.Finish(s.Context(), engine.Ending{})
	return next.Failure.Escalation
}
