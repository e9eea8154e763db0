package gateway_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/surface/gateway"
	"github.com/setback-dev/setback/internal/surface/scripted"
	"github.com/setback-dev/setback/setbackhttp"
)

// The limit is two attempts, so that it cannot be mistaken for the clients' own three.
const recovery = `
budget: {max_unchanged_retries: 1}
backoff: {initial: 1ms}
fallback_rules: [{from: "backed-*", to: spare}]
`

type scenario struct {
	fault scripted.Fault
	// once means that only the first request meets the fault.
	once, streamsOnly bool
	requests          int
	want              result
}

// A model's name starts with its scenario's.
var scenarios = map[string]scenario{
	"healthy":      {requests: 1, want: result{Text: scripted.DefaultText}},
	"flaky":        {fault: scripted.ServerError, once: true, requests: 2, want: result{Text: scripted.DefaultText}},
	"down":         {fault: scripted.Unavailable, requests: 2, want: result{Status: 503, Error: "Service unavailable"}},
	"limited":      {fault: scripted.RateLimit, requests: 2, want: result{Status: 429, Error: "Rate limit reached"}},
	"resets":       {fault: scripted.Reset, requests: 2, want: result{Status: 502, Error: "could not be reached"}},
	"broke":        {fault: scripted.QuotaSpent, requests: 1, want: result{Status: 429, Error: "spend limit"}},
	"forbidden":    {fault: scripted.Forbidden, requests: 1, want: result{Status: 403, Error: "permission"}},
	"backed-down":  {fault: scripted.Unavailable, requests: 2, want: result{Text: "Spare here."}},
	"backed-early": {fault: scripted.EarlyError, requests: 2, want: result{Text: "Spare here."}},
	"unclosed":     {fault: scripted.NoDone, streamsOnly: true, requests: 1, want: result{Text: scripted.DefaultText}},
	// If the failure arrives together with the first content, the stream is retried and then refused whole.
	"cut":     {fault: scripted.Cut, streamsOnly: true, want: result{Error: "broke off its stream"}},
	"short":   {fault: scripted.Short, streamsOnly: true, want: result{Error: "before the reply was complete"}},
	"garbled": {fault: scripted.Garbage, streamsOnly: true, want: result{Error: "cannot be read"}},
}

// withstands plays every scenario in every API to the clients that send stands for.
func withstands(t *testing.T, send func(upstream string, calls []call) []result) {
	var mu sync.Mutex
	counts := map[string]int{}
	upstream := httptest.NewServer(&scripted.Provider{Key: apiKey, Script: func(r *scripted.Request) scripted.Reply {
		if r.Model == "spare" {
			return scripted.Reply{Text: "Spare here."}
		}
		mu.Lock()
		defer mu.Unlock()
		counts[r.Model]++
		name, _, _ := strings.Cut(r.Model, ".")
		if s := scenarios[name]; !s.once || counts[r.Model] == 1 {
			return scripted.Reply{Fault: s.fault, Interval: 10 * time.Millisecond}
		}
		return scripted.Reply{}
	}})
	defer upstream.Close()
	var calls []call
	for name, s := range scenarios {
		for _, api := range apis {
			for _, stream := range []bool{true, false} {
				if stream || !s.streamsOnly {
					calls = append(calls, call{api, fmt.Sprintf("%s.%s.%t", name, api, stream), stream})
				}
			}
		}
	}
	results := send(upstream.URL, calls)
	mu.Lock()
	defer mu.Unlock()
	for i, c := range calls {
		name, _, _ := strings.Cut(c.Model, ".")
		s, got := scenarios[name], results[i]
		if got.Text != s.want.Text || !strings.Contains(got.Error, s.want.Error) || s.requests > 0 && (got.Status != s.want.Status || counts[c.Model] != s.requests) {
			t.Errorf("%s: got %+v after %d requests, want %+v after %d", c.Model, got, counts[c.Model], s.want, s.requests)
		}
	}
}

func newGuard(t *testing.T, text string, options setback.Options) *setback.Guard {
	var err error
	if options.Contract, err = setback.ParseContract([]byte(text)); err != nil {
		t.Fatal(err)
	}
	guard, err := setback.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = guard.Close() })
	return guard
}

func startGateway(t *testing.T, upstream string) string {
	base, _ := url.Parse(upstream)
	g, err := gateway.New((*engine.Guard)(newGuard(t, recovery, setback.Options{})), gateway.Options{Upstream: base, Getenv: func(string) string { return "" }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	server := httptest.NewServer(g)
	t.Cleanup(server.Close)
	return server.URL
}

func newTransport(t *testing.T, guard *setback.Guard) http.RoundTripper {
	transport, err := setbackhttp.NewModelTransport(guard, setbackhttp.ModelOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return transport
}

func TestGoClientsThroughTheGateway(t *testing.T) {
	withstands(t, func(upstream string, calls []call) []result {
		return inGo(t.Context(), startGateway(t, upstream), nil, calls)
	})
}

func TestNodeClientsThroughTheGateway(t *testing.T) {
	withstands(t, func(upstream string, calls []call) []result { return inNode(t, startGateway(t, upstream), calls) })
}

func TestGoClientsWithTheRoundTripper(t *testing.T) {
	withstands(t, func(upstream string, calls []call) []result {
		return inGo(t.Context(), upstream, newTransport(t, newGuard(t, recovery, setback.Options{})), calls)
	})
}

// This is what the counts above would be, times the contract's, if the clients were not told to stop.
func TestLeftAloneTheClientsRetry(t *testing.T) {
	provider := &scripted.Provider{Script: scripted.Sequence(scripted.Reply{Fault: scripted.Unavailable, RetryAfter: time.Millisecond})}
	upstream := httptest.NewServer(provider)
	defer upstream.Close()
	inGo(t.Context(), upstream.URL, nil, []call{{API: "chat", Model: "m"}, {API: "messages", Model: "m"}})
	if provider.Count() != 6 {
		t.Errorf("two calls made %d requests", provider.Count())
	}
}
