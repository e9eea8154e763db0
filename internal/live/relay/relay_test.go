package relay

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

// The faults one by one are tested through the gateway.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answering(contentType string, body func() io.Reader) transport {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(body()), ContentLength: -1}, nil
	}
}

func newRelay(t testing.TB, contractText string, o Options) *Relay {
	c, err := contract.Parse("contract.yaml", []byte(contractText))
	if err != nil {
		t.Fatal(err)
	}
	guard := engine.New(engine.Options{Contract: c})
	t.Cleanup(func() { _ = guard.Close() })
	r, err := New(guard, o)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func request(ctx context.Context, d dialect.Dialect, stream bool, text string) *http.Request {
	body := fmt.Sprintf(`{"model":"main","max_tokens":9,"stream":%t,"input":%[2]q,"messages":[{"role":"user","content":%[2]q}]}`, stream, text)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://primary/v1"+d.Path(), strings.NewReader(body))
	return req
}

func fetch(t *testing.T, r *Relay, req *http.Request) (*http.Response, string) {
	t.Helper()
	response, err := r.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response, string(body)
}

// lastEvent returns the kind of a stream's last event, and whether every one could be read.
func lastEvent(d dialect.Dialect, stream string) (last dialect.StreamKind, readable bool) {
	s, splitter := dialect.Stream{Dialect: d}, dialect.StreamSplitter{}
	for rest := []byte(stream); len(rest) > 0; {
		n := splitter.Next(rest)
		if n == 0 {
			n = len(rest)
		}
		if last, rest = s.Read(rest[:n]), rest[n:]; last == dialect.StreamGarbage {
			return last, false
		} else if last == dialect.StreamEnd {
			break
		}
	}
	return last, true
}

var dialects = []dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages}

func TestWhateverHappensACallerGetsAWholeAnswerOrIsTold(t *testing.T) {
	faults := []scripted.Fault{
		"", scripted.RateLimit, scripted.QuotaSpent, scripted.ServerError, scripted.Forbidden, scripted.UnknownModel, scripted.Overflow, scripted.Reset, scripted.Hang,
		scripted.Cut, scripted.Short, scripted.Stall, scripted.Garbage, scripted.NoDone, scripted.NoDoneOpen, scripted.EarlyError, scripted.LateError,
	}
	reply := rapid.Custom(func(t *rapid.T) scripted.Reply {
		return scripted.Reply{Fault: rapid.SampledFrom(faults).Draw(t, "fault"), Interval: rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "interval")}
	})
	rapid.Check(t, func(rt *rapid.T) {
		d, stream := rapid.SampledFrom(dialects).Draw(rt, "dialect"), rapid.Bool().Draw(rt, "stream")
		replies, text := rapid.SliceOfN(reply, 1, 7).Draw(rt, "replies"), strings.Repeat("a", rapid.SampledFrom([]int{1, 9000}).Draw(rt, "size"))
		policy := fmt.Sprintf("models: {buffer_streams: %t, stall_timeout: 9s, reply_timeout: 9s}\n", rapid.Bool().Draw(rt, "buffered")) +
			rapid.SampledFrom([]string{"", "fallback_rules: [{from: main, to: spare}]"}).Draw(rt, "fallback")
		var problem string
		synctest.Test(t, func(t *testing.T) {
			var network scripted.Network
			defer network.Close()
			provider := &scripted.Provider{Script: scripted.Sequence(replies...)}
			network.Serve("primary", provider)
			r := newRelay(t, policy, Options{Transport: &network})
			response, body := fetch(t, r, request(t.Context(), d, stream, text))
			last, readable := dialect.StreamEnd, true
			whole := []byte(body)
			if stream && response.StatusCode == http.StatusOK {
				last, readable = lastEvent(d, body)
				whole = dialect.StreamToWhole(d, whole)
			}
			got, _ := dialect.ParseReply(d, whole)
			answered := last == dialect.StreamEnd && got != nil && got.Text == scripted.DefaultText
			switch report := ReportOf(response); {
			case !readable || !answered && last != dialect.StreamFailure && response.Header.Get("X-Should-Retry") != "false":
				problem = fmt.Sprintf("neither whole nor told: %s %v\n%s", response.Status, response.Header, body)
			case answered && report.Failure != nil, report.Attempts != provider.Count(), report.Attempts > 6:
				problem = fmt.Sprintf("%d requests, and the report %+v", provider.Count(), report)
			case r.memory.used.Load() != 0:
				problem = fmt.Sprintf("%d bytes are still on the meter", r.memory.used.Load())
			}
		})
		if problem != "" {
			rt.Fatal(problem)
		}
	})
}

const (
	word     = `data: {"choices":[{"index":0,"delta":{"content":"a"}}]}` + "\n\n"
	finished = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\n"
	done     = "data: [DONE]\n\n"
)

func TestTheStreamsOfLooserServersPassUnchanged(t *testing.T) {
	for _, c := range []struct{ contentType, stream, want string }{
		{"text/event-stream", strings.ReplaceAll(word+finished+done, "\n", "\r\n"), ""},
		{"text/event-stream", strings.ReplaceAll(word+finished+done, "\n", "\r"), ""},
		{"text/event-stream", word + finished + "data: [DONE]", ""},
		{"text/event-stream", word + done + ": and more\n\n", ""},
		{"", ": waiting\n\n" + word + finished + done, ""},
		{"application/json", `{"choices":[{"message":{"content":"It ignored stream."}}]}`, ""},
		{"text/event-stream", word + strings.TrimSpace(finished), word + finished + done},
		{"text/event-stream", word + finished + `data: {"usa`, word + finished + done},
	} {
		for _, reader := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader, iotest.HalfReader} {
			r := newRelay(t, "", Options{Transport: answering(c.contentType, func() io.Reader { return reader(strings.NewReader(c.stream)) })})
			if c.want == "" {
				c.want = c.stream
			}
			if response, body := fetch(t, r, request(t.Context(), dialect.Chat, true, "a")); body != c.want || ReportOf(response).Attempts != 1 {
				t.Errorf("%q became %q", c.stream, body)
			}
		}
	}
}

func FuzzAStreamEndsWholeOrWithAnError(f *testing.F) {
	for _, seed := range []string{word + finished + done, word + finished, word + "data: {", word + `{"error":"x"}`, `data: {"type":"content_block_delta"}` + "\r\r", `data: {"delta":"a"}` + "\n\n"} {
		for i := range dialects {
			f.Add(seed, uint8(i))
		}
	}
	r := newRelay(f, "budget: {max_retries: 0}\nbreaker: {failures: 0}", Options{})
	f.Fuzz(func(t *testing.T, stream string, which uint8) {
		d := dialects[which%3]
		r.transport = answering("text/event-stream", func() io.Reader { return iotest.OneByteReader(strings.NewReader(stream)) })
		response, body := fetch(t, r, request(t.Context(), d, true, "a"))
		if last, readable := lastEvent(d, body); response.StatusCode == http.StatusOK && (!readable || last != dialect.StreamEnd && last != dialect.StreamFailure) {
			t.Errorf("%q became %q", stream, body)
		}
		if r.memory.used.Load() != 0 || response.StatusCode == http.StatusServiceUnavailable {
			t.Errorf("%s, with %d bytes still on the meter", response.Status, r.memory.used.Load())
		}
	})
}

func TestAReplyCompressedUnaskedIsStillRead(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(`{"error":{"type":"insufficient_quota"}}`))
	_ = w.Close()
	r := newRelay(t, "", Options{Transport: transport(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Encoding": {"gzip"}}, Body: io.NopCloser(&packed)}, nil
	})})
	response, body := fetch(t, r, request(t.Context(), dialect.Chat, false, "a"))
	if f := ReportOf(response).Failure; f == nil || f.Class != failure.QuotaExhausted || !strings.Contains(body, "quota") || response.Header.Get("Content-Encoding") != "" {
		t.Errorf("%v: %q", f, body)
	}
}

func TestClosingAStreamEndsItsStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network scripted.Network
		defer network.Close()
		network.Serve("primary", &scripted.Provider{Script: scripted.Sequence(scripted.Reply{Fault: scripted.Stall})})
		r := newRelay(t, "", Options{Transport: &network})
		run, started := r.guard.Run(t.Context(), engine.RunOptions{ID: "run"}), time.Now()
		response, err := r.Do(request(t.Context(), dialect.Chat, true, "a"), Call{Run: run})
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if open := run.Finish(t.Context(), engine.Ending{}).Open; len(open) != 1 || open[0].Class != failure.Cancelled || time.Since(started) > 0 || r.memory.used.Load() != 0 {
			t.Errorf("after %s the run has %v open", time.Since(started), open)
		}
	})
}

func TestAPanicReachesTheCallersGoroutine(t *testing.T) {
	for _, stream := range []bool{false, true} {
		r := newRelay(t, "", Options{Transport: transport(func(*http.Request) (*http.Response, error) { panic("broken") })})
		func() {
			defer func() {
				if got := recover(); got != "broken" || r.memory.used.Load() != 0 {
					t.Errorf("recovered %v", got)
				}
			}()
			_, _ = r.RoundTrip(request(t.Context(), dialect.Chat, stream, "a"))
		}()
	}
}

// Go's transport resends a keyed request by itself when a reused connection drops.
func TestTheTransportCannotResendAWrite(t *testing.T) {
	provider := &scripted.Provider{Script: scripted.Sequence(scripted.Reply{}, scripted.Reply{Fault: scripted.Reset}, scripted.Reply{})}
	server := httptest.NewServer(provider)
	defer server.Close()
	r := newRelay(t, "", Options{Transport: server.Client().Transport})
	for _, want := range []int{http.StatusOK, http.StatusBadGateway} {
		req, _ := http.NewRequest(http.MethodPost, server.URL+"/v1/responses", strings.NewReader(`{"model":"m","input":"a","tools":[{"type":"mcp"}]}`))
		req.Header.Set("Idempotency-Key", "k")
		if response, body := fetch(t, r, req); response.StatusCode != want {
			t.Errorf("got %s: %s", response.Status, body)
		}
	}
	if provider.Count() != 2 {
		t.Errorf("two writes made %d requests", provider.Count())
	}
}

func TestWhereAFallbackIsSent(t *testing.T) {
	const policy = `
fallback_rules: [{from: main, to: claude}, {from: main, to: azure}, {from: main, to: spare}]
models:
  upstreams:
    claude: {url: "http://claude", api: anthropic}
    azure: {url: "http://azure/openai/deployments/d?api-version=1", api_key_env: KEY, api_key_header: api-key}
`
	var sent []string
	r := newRelay(t, policy, Options{Getenv: func(string) string { return "azures-key" }, Transport: transport(func(req *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(req.Body)
		head, _ := dialect.ReadHead(dialect.Responses, body)
		sent = append(sent, fmt.Sprint(req.URL, " ", head.Model, " ", req.Header.Get("Api-Key")))
		return &http.Response{StatusCode: http.StatusTooManyRequests, Body: io.NopCloser(strings.NewReader(`{"error":{"type":"insufficient_quota"}}`))}, nil
	})})
	req := request(t.Context(), dialect.Chat, false, "a")
	req.URL.Path = "/openai/deployments/main/chat/completions"
	req.Header.Set("Api-Key", "callers-key")
	fetch(t, r, req)
	want := `http://primary/openai/deployments/main/chat/completions main callers-key
http://azure/openai/deployments/d/chat/completions?api-version=1 main azures-key
http://primary/openai/deployments/spare/chat/completions spare callers-key`
	if got := strings.Join(sent, "\n"); got != want {
		t.Errorf("sent:\n%s", got)
	}
}

func TestJoin(t *testing.T) {
	for _, c := range [][3]string{
		{"http://a", "/v1/messages", "http://a/v1/messages"},
		{"http://a/v1", "/v1/messages", "http://a/v1/messages"},
		{"http://a/v1", "/chat/completions", "http://a/v1/chat/completions"},
		{"http://a/api/v1", "/v1/responses", "http://a/api/v1/responses"},
		{"http://a/v1beta/openai", "/v1/chat/completions", "http://a/v1beta/openai/chat/completions"},
		{"http://a/anthropic", "/v1/messages", "http://a/anthropic/v1/messages"},
		{"http://a", "//b/v1/messages", "http://a//b/v1/messages"},
	} {
		base, _ := url.Parse(c[0])
		if got := Join(base, c[1], "").String(); got != c[2] {
			t.Errorf("%s and %s give %s", c[0], c[1], got)
		}
	}
}
