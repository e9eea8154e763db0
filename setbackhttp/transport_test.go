package setbackhttp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/internal/testing/surfacetest"
)

// fixture is a run whose requests go to a server that plays its handlers in turn, and then repeats the last.
type fixture struct {
	*testing.T
	server  *httptest.Server
	url     string
	options Options
	guard   *engine.Guard
	run     *engine.Run
	trace   bytes.Buffer

	mu       sync.Mutex
	handlers []http.HandlerFunc
	seen     []seenRequest
}

type seenRequest struct {
	*http.Request
	body string
}

// skippingClock takes no time to sleep. These tests are about real connections, which synctest cannot wait for.
type skippingClock struct{ skipped atomic.Int64 }

func (c *skippingClock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *skippingClock) Sleep(ctx context.Context, d time.Duration) error {
	c.skipped.Add(int64(d))
	return ctx.Err()
}

func (*skippingClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

func newFixture(t *testing.T, yaml string, handlers ...http.HandlerFunc) *fixture {
	before := goleak.IgnoreCurrent()
	f := newRun(t, yaml, handlers)
	base := &http.Transport{}
	f.server = httptest.NewServer(f)
	f.url, f.options.Base = f.server.URL, base
	t.Cleanup(func() {
		base.CloseIdleConnections()
		f.server.Close()
		f.guard.Close()
		goleak.VerifyNone(t, before)
	})
	return f
}

func newRun(t *testing.T, yaml string, handlers []http.HandlerFunc) *fixture {
	c, err := contract.Parse("contract.yaml", []byte("version: 1\n"+yaml))
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, handlers: handlers}
	f.guard = engine.New(engine.Options{Contract: c, Trace: &f.trace, Clock: &skippingClock{}})
	f.run = f.guard.Run(t.Context(), engine.RunOptions{ID: "run"})
	return f
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path == "/warm" {
		return
	}
	f.mu.Lock()
	handler := f.handlers[min(len(f.seen), len(f.handlers)-1)]
	f.seen = append(f.seen, seenRequest{r, string(body)})
	f.mu.Unlock()
	handler(w, r)
}

func (f *fixture) requests() []seenRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.seen)
}

func says(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hangsUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func (f *fixture) request(step Step, method, path, body string, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(WithStep(setback.WithRun(f.Context(), (*setback.Run)(f.run)), step), method, f.url+path, strings.NewReader(body))
	if err != nil {
		f.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

type answer struct {
	Result
	status  int
	header  http.Header
	body    string
	err     error
	stopped *failure.Error
}

func (f *fixture) send(req *http.Request) (a answer) {
	reply, err := (&http.Client{Transport: NewTransport((*setback.Guard)(f.guard), f.options)}).Do(req)
	if a.err = err; err != nil {
		errors.As(err, &a.stopped)
		return a
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return answer{ResultOf(reply), reply.StatusCode, reply.Header, string(body), err, nil}
}

func (f *fixture) do(step Step, method, path, body string, headers ...string) answer {
	return f.send(f.request(step, method, path, body, headers...))
}

// expect checks the status, which is 0 for an error, and how many requests the server has had.
func (f *fixture) expect(a answer, status, requests int) {
	f.Helper()
	if a.status != status || len(f.requests()) != requests {
		f.Fatalf("got status %d after %d requests, want %d after %d: %+v", a.status, len(f.requests()), status, requests, a)
	}
}

func (f *fixture) expectStop(a answer, effect failure.Effect, requests int) {
	f.Helper()
	if f.expect(a, 0, requests); a.stopped == nil || a.stopped.Record.Effect != effect {
		f.Fatalf("got %v, want the effect %s", a.err, effect)
	}
}

// resume audits the run so far, and starts it again.
func (f *fixture) resume() {
	f.Helper()
	f.run.Finish(f.Context(), engine.Ending{})
	var run trace.Run
	for line := range strings.Lines(f.trace.String()) {
		run.Append(jsontree.Parse(line))
	}
	if result := audit.Audit(f.guard.Contract(), &run, audit.Options{}); len(result.Findings) > 0 || result.ToolCalls == 0 {
		f.Errorf("the audit found %+v in\n%s", result.Findings, &f.trace)
	}
	f.trace.Reset()
	f.run = f.guard.Run(f.Context(), engine.RunOptions{ID: "run"})
}

const keyedContract = "tools: [{match: pay, effect: irreversible, idempotency: {retention: 24h}}]"

func TestMethodsSayWhatMayBeResent(t *testing.T) {
	for method, requests := range map[string]int{"GET": 2, "PUT": 2, "DELETE": 2, "POST": 1, "PATCH": 1} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t, "", says(503, ""), says(200, "done"))
			a := f.do(Step{}, method, "/orders/7", `{"n":1}`)
			if requests == 1 {
				f.expectStop(a, failure.EffectUnknown, 1)
				f.resume()
				f.expectStop(f.do(Step{}, method, "/orders/7", `{"n":1}`), failure.EffectUnknown, 1)
			} else if f.expect(a, 200, 2); a.body != "done" || a.Attempts != 2 || f.requests()[1].body != `{"n":1}` {
				t.Errorf("got %+v", a)
			}
			if key := f.requests()[0].Header.Get("Idempotency-Key"); key != "" {
				t.Errorf("sent the key %q to a server that has not promised to honour it", key)
			}
		})
	}
}

func TestRefusalReachesTheCallerAsItWas(t *testing.T) {
	f := newFixture(t, "", says(404, `{"error":"no such order"}`))
	a := f.do(Step{}, "POST", "/orders/7/cancel", "")
	if f.expect(a, 404, 1); a.body != `{"error":"no such order"}` || a.Failure.Class != failure.NotFound || a.header.Get("X-Should-Retry") != "false" {
		t.Errorf("got %+v", a)
	}
	f.resume()
}

func TestSuccessIsWhatTheStatusSays(t *testing.T) {
	for _, body := range []string{"", "[]", `{"ok":false,"error":"ratelimited"}`, "\xff\x00", strings.Repeat("x", maxReply+10)} {
		f := newFixture(t, "", says(200, body))
		for i, method := range []string{"GET", "GET", "POST"} {
			a := f.do(Step{}, method, "/", "")
			if f.expect(a, 200, i+1); a.body != body {
				t.Errorf("got %d bytes of %d", len(a.body), len(body))
			}
		}
	}
	f := newFixture(t, `classify: [{when: "result.ok == false", error_class: rate_limited}]`, says(200, `{"ok":false}`), says(200, `{"ok":true}`))
	f.expect(f.do(Step{}, "POST", "/", ""), 200, 2)
	f.resume()
}

func TestResendCarriesTheSavedKey(t *testing.T) {
	for name, first := range map[string]http.HandlerFunc{"lost": hangsUp, "in use": says(409, `{"error":{"code":"idempotency_key_in_use"}}`)} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, keyedContract, first, says(201, "paid"))
			req := f.request(Step{Tool: "pay"}, "POST", "/pay", `{"amount":5}`)
			f.expect(f.send(req), 201, 2)
			if seen := f.requests(); seen[0].Header.Get("Idempotency-Key") == "" || seen[0].Header.Get("Idempotency-Key") != seen[1].Header.Get("Idempotency-Key") || len(req.Header) > 0 {
				t.Errorf("sent %v, then %v; the caller's request has %v", seen[0].Header, seen[1].Header, req.Header)
			}
			f.resume()
		})
	}
}

func TestCallersKeyIsTheSavedOne(t *testing.T) {
	f := newFixture(t, keyedContract, hangsUp, says(201, ""))
	f.options.KeyHeader = "Request-Id"
	f.expect(f.do(Step{Tool: "pay"}, "POST", "/pay", "", "Request-Id", "mine"), 201, 2)
	if h := f.requests()[1].Header; h.Get("Request-Id") != "mine" || h.Get("Idempotency-Key") != "" {
		t.Errorf("sent %v", h)
	}
}

func TestPollingForAnExpectedFailure(t *testing.T) {
	f := newFixture(t, `expected_failures: [{tool: "GET */exports/*", error_class: not_found}]`, says(404, ""), says(404, ""), says(200, ""))
	for i, status := range []int{404, 404, 200} {
		f.expect(f.do(Step{}, "GET", "/exports/7", ""), status, i+1)
	}
	f.resume()
}

func TestKeyGoesWhereTheContractSays(t *testing.T) {
	const yaml = "tools: [{match: pay, idempotency: {argument: request_id, retention: 1h}}]"
	for body, want := range map[string]string{`{"amount":12345678901234567890}`: `{"amount":12345678901234567890,"request_id":"`, "amount=5": "amount=5&request_id="} {
		f := newFixture(t, yaml, hangsUp, says(200, ""))
		f.expect(f.do(Step{Tool: "pay"}, "POST", "/", body, "Content-Type", formType), 200, 2)
		if seen := f.requests(); !strings.HasPrefix(seen[0].body, want) || len(seen[0].body) < len(want)+16 || seen[1].body != seen[0].body {
			t.Errorf("sent %s, then %s", seen[0].body, seen[1].body)
		}
	}
	f := newFixture(t, yaml, says(200, ""))
	f.expectStop(f.do(Step{Tool: "pay"}, "POST", "/", "<xml/>"), failure.EffectNotOccurred, 0)
}

func TestResumedRunGetsTheStoredReply(t *testing.T) {
	for _, c := range []struct {
		step         Step
		method, body string
	}{{Step{ID: "pay"}, "POST", `{"id":"ré"}`}, {Step{ID: "pay"}, "POST", "\xff\x00"}, {Step{ID: "quote", Keep: true}, "GET", "12"}} {
		f := newFixture(t, "", says(201, c.body, "Location", "/payments/1"))
		f.expect(f.do(c.step, c.method, "/pay", ""), 201, 1)
		f.resume()
		a := f.do(c.step, c.method, "/pay", "")
		if f.expect(a, 201, 1); a.body != c.body || a.header.Get("Location") != "/payments/1" || !a.Replayed || a.Lost {
			t.Errorf("got %+v", a)
		}
		if a := f.do(c.step, c.method, "/pay?other=1", ""); c.method == "POST" && (a.stopped == nil || len(f.requests()) != 1) {
			t.Errorf("another request under the same id got %+v", a)
		}
	}
}

func TestReadThatCannotBeKeptIsMadeAgain(t *testing.T) {
	f := newFixture(t, "", says(200, "data: 1\n\n", "Content-Type", "text/event-stream"))
	for requests := 1; requests <= 2; requests++ {
		a := f.do(Step{ID: "feed", Keep: true}, "GET", "/", "")
		if f.expect(a, 200, requests); a.body != "data: 1\n\n" {
			t.Errorf("got %+v", a)
		}
		f.resume()
	}
}

func TestUpgradeStaysWritable(t *testing.T) {
	f := newFixture(t, "", func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, buffered, 2)
	})
	reply, err := NewTransport(nil, f.options).RoundTrip(f.request(Step{}, "GET", "/", "", "Connection", "Upgrade", "Upgrade", "echo"))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	_, _ = io.WriteString(reply.Body.(io.Writer), "hi")
	if echoed, _ := io.ReadAll(reply.Body); string(echoed) != "hi" {
		t.Errorf("got %q", echoed)
	}
}

func TestConcurrentCallersGetOneExecution(t *testing.T) {
	f := newFixture(t, "tools: [{match: pay, identity: {arguments: [order]}}]", says(201, "paid"))
	// Callers that wait for one another need the real clock.
	f.guard = engine.New(engine.Options{Contract: f.guard.Contract()})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			req, _ := http.NewRequestWithContext(WithStep(t.Context(), Step{Tool: "pay"}), "POST", f.url, strings.NewReader(`{"order":7}`))
			if a := f.send(req); a.body != "paid" {
				t.Errorf("got %+v", a)
			}
		})
	}
	if callers.Wait(); len(f.requests()) != 1 {
		t.Errorf("the server had %d requests", len(f.requests()))
	}
}

func TestCutBody(t *testing.T) {
	cut := says(200, "half", "Content-Length", "100")
	f := newFixture(t, "", cut, says(200, "whole"), cut)
	if a := f.do(Step{}, "GET", "/", ""); a.body != "whole" {
		t.Errorf("a read got %+v", a)
	}
	a := f.do(Step{ID: "pay"}, "POST", "/", "")
	if f.expect(a, 200, 3); a.body != "half" || !errors.Is(a.err, io.ErrUnexpectedEOF) {
		t.Errorf("a write got %+v", a)
	}
	f.resume()
	a = f.do(Step{ID: "pay"}, "POST", "/", "")
	if f.expect(a, 200, 3); !a.Lost || a.body != "" || a.err != nil {
		t.Errorf("its replay got %+v", a)
	}
}

func TestStatusCheck(t *testing.T) {
	const yaml = `tools:
  - {match: get_refund, effect: read}
  - {match: refund, verify: {tool: get_refund, arguments: {order: args.order}, occurred_when: result.state == "paid", not_occurred_when: result.state == "none", settle_after: 1ns}}`
	start := func(state string) (*fixture, answer) {
		f := newFixture(t, yaml, hangsUp, says(200, `{"state":"`+state+`"}`))
		f.options.Tools = map[string]func(context.Context, json.RawMessage) (*http.Request, error){
			"get_refund": func(ctx context.Context, arguments json.RawMessage) (*http.Request, error) {
				return http.NewRequestWithContext(ctx, "GET", f.url+"/refunds/"+jsontree.Parse(string(arguments)).Get("order").Str(), nil)
			},
		}
		return f, f.do(Step{ID: "refund", Tool: "refund"}, "POST", "/refunds", `{"order":"A1"}`, "Authorization", "Bearer own")
	}
	writes := func(f *fixture) int {
		return len(slices.DeleteFunc(f.requests(), func(r seenRequest) bool { return r.Method != "POST" }))
	}
	f, a := start("paid")
	if f.expect(a, 204, 2); !a.Lost || string(a.Evidence) != `{"state":"paid"}` || f.requests()[1].URL.Path != "/refunds/A1" || f.requests()[1].Header.Get("Authorization") != "" {
		t.Errorf("got %+v", a)
	}
	f.resume()
	f, a = start("none")
	if a.status != 200 || writes(f) != 2 {
		t.Errorf("got %+v after %d writes, want it sent again", a, writes(f))
	}
	f.resume()
	f, a = start("pending")
	if !errors.Is(a.err, failure.ErrWaiting) || writes(f) != 1 {
		t.Errorf("got %+v after %d writes", a, writes(f))
	}
}

func TestFallback(t *testing.T) {
	f := newFixture(t, "tools: [{match: cached, effect: read}]\nfallback_rules: [{from: search, to: cached, after_failures: 1}]", says(503, ""), says(200, "old"))
	f.options.Describe = func(*http.Request) Step { return Step{Tool: "search"} }
	f.options.Tools = map[string]func(context.Context, json.RawMessage) (*http.Request, error){
		"cached": func(ctx context.Context, arguments json.RawMessage) (*http.Request, error) {
			return http.NewRequestWithContext(ctx, "GET", f.url+"/cache/"+jsontree.Parse(string(arguments)).Get("q").Str(), nil)
		},
	}
	// With no run in its context, it is a run of its own.
	req, _ := http.NewRequestWithContext(t.Context(), "GET", f.url+"/search?q=tea", nil)
	a := f.send(req)
	if f.expect(a, 200, 2); len(a.Degraded) != 1 || a.Degraded[0].Detail != "cached" || f.requests()[1].URL.Path != "/cache/tea" {
		t.Errorf("got %+v", a)
	}
}

func TestApprovalSeesTheBody(t *testing.T) {
	f := newFixture(t, `tools: [{match: "POST */orders/{id}/refunds", effect: irreversible, approval_when: args.amount > 500}]`, says(200, ""))
	f.expect(f.do(Step{}, "POST", "/orders/17/refunds", `{"amount":500}`), 200, 1)
	for _, body := range []string{`{"amount":501}`, `{"amount":1,"amount":900}`} {
		if a := f.do(Step{}, "POST", "/orders/18/refunds", body); !errors.Is(a.err, failure.ErrWaiting) || len(f.requests()) != 1 {
			t.Errorf("%s: got %+v", body, a)
		}
	}
}

func TestHeadersSteerRetries(t *testing.T) {
	f := newFixture(t, "", says(429, "", "Retry-After", "20"), says(200, ""))
	began := f.guard.Clock().Now()
	if f.expect(f.do(Step{}, "POST", "/", ""), 200, 2); f.guard.Clock().Now().Sub(began) < 20*time.Second {
		t.Error("the retry came before Retry-After")
	}
	f.resume()
	f = newFixture(t, "", says(429, "", "Retry-After", "3600"))
	f.expect(f.do(Step{}, "GET", "/", ""), 429, 1)
	f = newFixture(t, "", says(503, "", "X-Should-Retry", "false"))
	f.expect(f.do(Step{}, "GET", "/", ""), 503, 1)
	f = newFixture(t, "", says(400, "", "Stripe-Should-Retry", "true"), says(200, ""))
	f.expect(f.do(Step{}, "POST", "/", ""), 200, 2)
	f = newFixture(t, "", says(500, "rate limit exceeded", "X-Should-Retry", "true"))
	f.expectStop(f.do(Step{}, "POST", "/", ""), failure.EffectUnknown, 1)
}

func TestRedirects(t *testing.T) {
	f := newFixture(t, "", says(307, "", "Location", "/v2/pay"), says(303, "", "Location", "/receipt"), says(200, "receipt"))
	for _, requests := range []int{3, 4} {
		f.expect(f.do(Step{ID: "pay", Effect: "write"}, "POST", "/pay", "5"), 200, requests)
		f.resume()
	}
	if seen := f.requests(); seen[1].body != "5" || seen[2].Method != "GET" || seen[3].Method != "GET" {
		t.Errorf("got %+v", seen)
	}
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the write left its origin") }))
	defer other.Close()
	f = newFixture(t, "", says(308, "", "Location", other.URL))
	f.expectStop(f.do(Step{}, "POST", "/pay", "5"), failure.EffectNotOccurred, 1)
}

func TestTimeLimitsAndStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hangs := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		drips := func(w http.ResponseWriter, _ *http.Request) {
			for range 3 {
				_, _ = io.WriteString(w, "x")
				w.(http.Flusher).Flush()
				time.Sleep(time.Minute)
			}
		}
		f, network := newRun(t, "", []http.HandlerFunc{hangs, drips, hangs}), new(scripted.Network)
		defer network.Close()
		f.url, f.options = network.Serve("api", f), Options{Base: network, AttemptTimeout: time.Second}
		a := f.do(Step{Stream: true}, "GET", "/", "")
		if f.expect(a, 200, 2); a.body != "xxx" || a.err != nil {
			t.Errorf("got %+v", a)
		}
		a = f.do(Step{}, "POST", "/slow", "")
		if f.expectStop(a, failure.EffectUnknown, 3); a.stopped.Class != failure.Timeout {
			t.Errorf("got %v", a.err)
		}
		req := f.request(Step{}, "POST", "/cancelled", "")
		ctx, cancel := context.WithCancel(req.Context())
		time.AfterFunc(time.Millisecond, cancel)
		a = f.send(req.WithContext(ctx))
		if f.expectStop(a, failure.EffectUnknown, 4); !errors.Is(a.err, context.Canceled) {
			t.Errorf("got %v", a.err)
		}
	})
}

func TestBadInputSendsNothing(t *testing.T) {
	f := newFixture(t, "", says(200, ""))
	unreadable, short := f.request(Step{}, "POST", "/", ""), f.request(Step{}, "POST", "/", "abc")
	unreadable.Body, short.ContentLength = io.NopCloser(iotest.ErrReader(errors.New("disk gone"))), 9
	for want, req := range map[string]*http.Request{
		"disk gone": unreadable, "ContentLength is 9": short,
		`"raed" is none of`: f.request(Step{Effect: "raed"}, "POST", "/", ""),
		"not JSON":          f.request(Step{Arguments: func() {}}, "POST", "/", ""),
	} {
		if a := f.send(req); a.err == nil || !strings.Contains(a.err.Error(), want) || len(f.requests()) > 0 {
			t.Errorf("want %q, got %+v", want, a)
		}
	}
}

func TestDefaultDescription(t *testing.T) {
	req := httptest.NewRequest("POST", "https://user:hunter2@api.example.com/v1beta2/oauth2/orders/ch_3Nx/A1/77?api_key=k1&tag=a&tag=b", nil)
	if got := toolName(req); got != "POST api.example.com/v1beta2/oauth2/orders/{id}/{id}/{id}" {
		t.Errorf("got %s", got)
	}
	got := argumentsOf(req, []byte(`{"amount": 1.50}`))
	if v := jsontree.Parse(got); strings.Contains(got, "hunter2") || strings.Contains(got, "k1") || v.Get("amount").JSON() != "1.50" || v.Get("tag").JSON() != `["a","b"]` {
		t.Errorf("got %s", got)
	}
	seen := map[string]string{}
	for _, c := range [][2]string{
		{"/?token=1", ""}, {"/?token=2", ""}, {"/?a=1", `{"a":3}`}, {"/?a=2", `{"a":3}`}, {"/", `{"_url":1}`}, {"/", `{"_url":2}`},
		{"/", "{\"a\":\"\xff\"}"}, {"/", "{\"a\":\"\xfe\"}"}, {"/", `[1]`}, {"/", `[2]`}, {"/", ""},
	} {
		arguments := argumentsOf(httptest.NewRequest("POST", c[0], nil), []byte(c[1]))
		if other, equal := seen[arguments]; equal {
			t.Errorf("%q and %s are both %s", c, other, arguments)
		}
		seen[arguments] = fmt.Sprintf("%q", c)
	}
	upload := func() string {
		var body bytes.Buffer
		form, req := multipart.NewWriter(&body), httptest.NewRequest("POST", "/", nil)
		_ = form.WriteField("a", "1")
		form.Close()
		req.Header.Set("Content-Type", form.FormDataContentType())
		return argumentsOf(req, body.Bytes())
	}
	if first, second := upload(), upload(); first != second {
		t.Errorf("one upload is both %s and %s", first, second)
	}
}

func TestRepliesAreReadAsOnEverySurface(t *testing.T) {
	for _, c := range surfacetest.Replies {
		c.Check(t, outcomeOf(&http.Response{StatusCode: c.Status, Header: c.Header}, []byte(c.Body)))
	}
}

func TestACallerKeepsItsStoredForm(t *testing.T) {
	req := &http.Request{Header: http.Header{"Authorization": {"abc"}}}
	if got := callerOf(req); got != "sha256:ba7816bf8f01cfea414140de5dae2223" {
		t.Errorf("got %s", got)
	}
}
