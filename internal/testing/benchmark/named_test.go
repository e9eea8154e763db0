//go:build unix

package benchmark

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/testing/wire"

	"github.com/setback-dev/setback/internal/testing/need"
)

var before = flag.String("before", "", "a binary to set named runs beside, in place of this build's unnamed ones")

const tools = "tools: [{match: get_order, effect: read}, {match: refund, effect: write}]\n"

// healthyCall is a request to a surface. Each %d in it is a new number.
type healthyCall struct{ name, surface, contract, path, request string }

func healthyCalls() []healthyCall {
	const (
		call = `{"jsonrpc":"2.0","id":%[1]d,"method":"tools/call","params":{"name":"TOOL","arguments":{"order":%[1]d}}}`
		chat = `{"model":"main","messages":[{"role":"user","content":"Order %d"},{"role":"assistant","content":"Yes?"},{"role":"user","content":"Where is it?"}]}`
		step = "fail_closed_rules: [{required_step: get_order}]\n"
		caps = "budget: {max_run_cost_usd: 1e9}\nmodels: {prices: {main: {input: 1, output: 1}}}\n"
	)
	return []healthyCall{
		{"read", "proxy", tools, "/mcp", strings.Replace(call, "TOOL", "get_order", 1)},
		{"write", "proxy", tools, "/mcp", strings.Replace(call, "TOOL", "refund", 1)},
		{"model", "gateway", tools, "/v1/chat/completions", chat},
		{"model under a cost limit", "gateway", tools + caps, "/v1/chat/completions", chat},
		{"model under a required step", "gateway", tools + step, "/v1/chat/completions", chat},
		{"write under a required step", "proxy", tools + step, "/mcp", strings.Replace(call, "TOOL", "refund", 1)},
	}
}

func answerAnything(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if request, _ := wire.ReadRequest(r.Body); request.Params.Name != "" {
		_, _ = w.Write(request.Result("done", false))
		return
	}
	_, _ = io.WriteString(w, `{"choices":[{"message":{"role":"assistant","content":"It is done."},"finish_reason":"stop"}],"usage":{"prompt_tokens":30,"completion_tokens":4}}`)
}

// served is a real process of a surface, with a ledger of its own.
type served struct {
	healthyCall
	url    string
	client *http.Client
	calls  atomic.Int64
}

func (c healthyCall) serve(b *testing.B, binary string) *served {
	upstream, dir := httptest.NewServer(http.HandlerFunc(answerAnything)), b.TempDir()
	b.Cleanup(upstream.Close)
	cmd := exec.CommandContext(b.Context(), binary, c.surface, "--listen", "127.0.0.1:0", "--upstream", upstream.URL, "--ledger", "ledger.db", "--contract", "recovery.yaml")
	cmd.Dir = dir
	out, err := cmd.StdoutPipe()
	if err = cmp.Or(err, os.WriteFile(filepath.Join(dir, "recovery.yaml"), []byte(c.contract), 0o600), cmd.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	first, _ := bufio.NewReader(out).ReadString('\n')
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	return &served{healthyCall: c, url: regexp.MustCompile(`http://[\d.:]+`).FindString(first) + c.path, client: client}
}

// time returns the seconds that a number of calls take. run may be "".
func (s *served) time(b *testing.B, run string, callers, calls int) float64 {
	var all sync.WaitGroup
	start := time.Now()
	for range callers {
		all.Go(func() {
			for range calls / callers {
				r, _ := http.NewRequestWithContext(b.Context(), http.MethodPost, s.url, strings.NewReader(fmt.Sprintf(s.request, s.calls.Add(1))))
				r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Setback-Run": {run}}
				response, err := s.client.Do(r)
				if err != nil {
					b.Error(err)
					return
				}
				body, _ := io.ReadAll(response.Body)
				if _ = response.Body.Close(); !strings.Contains(string(body), "done") {
					b.Errorf("%s: %s", response.Status, body)
					return
				}
			}
		})
	}
	all.Wait()
	return time.Since(start).Seconds()
}

func reportRatio(b *testing.B, unit string, over, under func() float64) {
	m := medians{}
	for b.Loop() {
		m.add(unit, over()/under())
	}
	m.report(b)
}

func BenchmarkNamedRun(b *testing.B) {
	binary := need.Setback(b)
	for _, c := range healthyCalls() {
		for _, callers := range []int{1, 16} {
			b.Run(fmt.Sprintf("%s/%d at once", c.name, callers), func(b *testing.B) {
				ours, other, otherRun := c.serve(b, binary), c.serve(b, cmp.Or(*before, binary)), ""
				if *before != "" {
					otherRun = "task"
				}
				reportRatio(b, "time/other",
					func() float64 { return ours.time(b, "task", callers, 800) },
					func() float64 { return other.time(b, otherRun, callers, 800) })
			})
		}
	}
}

// BenchmarkLongRun sets 16 calls of a run that has had 10,000 beside 16 of one that has had 10.
func BenchmarkLongRun(b *testing.B) {
	binary := need.Setback(b)
	for _, c := range healthyCalls() {
		b.Run(c.name, func(b *testing.B) {
			long, short := c.serve(b, binary), c.serve(b, binary)
			long.time(b, "long", 1, 10_000)
			reportRatio(b, "time/short", func() float64 {
				long.time(b, "long", 1, 10)
				return long.time(b, "long", 1, 16)
			}, func() float64 {
				run := fmt.Sprint("short-", short.calls.Load())
				short.time(b, run, 1, 10)
				return short.time(b, run, 1, 16)
			})
		})
	}
}
