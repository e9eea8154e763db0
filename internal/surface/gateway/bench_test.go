//go:build linux

package gateway_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/surface/scripted"

	"github.com/setback-dev/setback/internal/testing/need"
)

// The gateway is the real command, with its ledger. It and the baseline each have a process of their own.

const bareProxyVariable = "SETBACK_TEST_BARE_PROXY"

func init() {
	upstream, err := url.Parse(os.Getenv(bareProxyVariable))
	if err != nil || upstream.Host == "" {
		return
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	// The default of two idle connections would make it an easy baseline.
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	// Otherwise the server may close a request's body under the proxy, once the reply has begun.
	panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})))
}

type process struct {
	url string
	pid int
}

func start(b *testing.B, cmd *exec.Cmd) process {
	out, err := cmd.StdoutPipe()
	if cmd.Stderr = os.Stderr; err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		b.Fatal(err)
	}
	return process{regexp.MustCompile(`http://[\d.:]+`).FindString(line), cmd.Process.Pid}
}

func startBoth(b *testing.B, binary, upstream string, flags ...string) (gateway, bare process) {
	baseline := exec.Command(os.Args[0])
	baseline.Env = append(os.Environ(), bareProxyVariable+"="+upstream)
	flags = append([]string{"gateway", "--listen", "127.0.0.1:0", "--upstream", upstream, "--ledger", filepath.Join(b.TempDir(), "ledger.db")}, flags...)
	return start(b, exec.Command(binary, flags...)), start(b, baseline)
}

// status reads a line of /proc/PID/status, in MiB.
func (p process) status(b *testing.B, name string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	if err != nil {
		b.Fatal(err)
	}
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(text)[1]), 64)
	return kib / 1024
}

// ticks returns the processor time used so far.
func (p process) ticks(b *testing.B) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid))
	if err != nil {
		b.Fatal(err)
	}
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')'):]))
	user, _ := strconv.ParseFloat(fields[12], 64)
	system, _ := strconv.ParseFloat(fields[13], 64)
	return user + system
}

// The text of a message of about 1 KB. Escaped quotes are what make a request slow to scan, and a tool's JSON has the most.
var (
	proseAndCode = strings.Repeat("The handler returns before the lock is released, so the next caller waits. Look at this:\n"+
		"\tif err := store.Save(ctx, order); err != nil {\n\t\treturn fmt.Errorf(\"saving the order: %w\", err)\n\t}\n", 5)
	toolJSON = strings.Repeat(`{"id": 4711, "state": "shipped", "note": "Left with a neighbour"}, `, 13)
)

func prompt(text string, size int, stream bool) []byte {
	var messages []map[string]string
	for i := range size / 1000 {
		messages = append(messages, map[string]string{"role": []string{"assistant", "user"}[i%2], "content": text})
	}
	body, _ := json.Marshal(map[string]any{"model": "main", "stream": stream, "messages": messages})
	return body
}

// canned returns the scripted provider's reply of 50 words, to be sent without the cost of making it.
func canned(stream bool) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	provider := &scripted.Provider{Script: scripted.Sequence(scripted.Reply{Text: strings.Repeat("word ", 49) + "end."})}
	provider.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", bytes.NewReader(prompt("Hello.", 2000, stream))))
	return w
}

func post(client *http.Client, base string, body []byte) (*http.Response, error) {
	req, _ := http.NewRequest(http.MethodPost, base+"/v1/chat/completions", bytes.NewReader(body))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + callerKey}}
	return client.Do(req)
}

// load has 16 callers send requests for a while, and returns the requests a second and the ticks a request.
func load(b *testing.B, client *http.Client, p process, body []byte, replySize int) (rate, ticks float64) {
	var done atomic.Int64
	var callers sync.WaitGroup
	started, before := time.Now(), p.ticks(b)
	for range 16 {
		callers.Go(func() {
			for time.Since(started) < 400*time.Millisecond {
				response, err := post(client, p.url, body)
				if err != nil {
					b.Error(err)
					return
				}
				n, err := io.Copy(io.Discard, response.Body)
				if _ = response.Body.Close(); err != nil || n != int64(replySize) {
					b.Errorf("%s with %d bytes: %v", response.Status, n, err)
					return
				}
				done.Add(1)
			}
		})
	}
	callers.Wait()
	return float64(done.Load()) / time.Since(started).Seconds(), (p.ticks(b) - before) / float64(done.Load())
}

// BenchmarkThroughput reports medians over alternating rounds: the gateway's requests a second,
// their ratio to a bare httputil.ReverseProxy's, and the ratio of the two processes' time a request.
// "traced" is whole replies with --trace, and "quoted" is with a prompt that is all JSON.
func BenchmarkThroughput(b *testing.B) {
	binary := need.Setback(b)
	for _, mode := range []string{"whole", "streamed", "traced", "quoted"} {
		for _, size := range []int{2000, 200_000} {
			b.Run(fmt.Sprintf("%s/%dKB", mode, size/1000), func(b *testing.B) {
				reply, body := canned(mode == "streamed"), prompt(proseAndCode, size, mode == "streamed")
				if mode == "quoted" {
					body = prompt(toolJSON, size, false)
				}
				events := bytes.SplitAfter(reply.Body.Bytes(), []byte("\n\n"))
				upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
					for _, event := range events {
						if _, _ = w.Write(event); len(events) > 1 {
							w.(http.Flusher).Flush()
						}
					}
				}))
				defer upstream.Close()
				var flags []string
				if mode == "traced" {
					flags = []string{"--trace", filepath.Join(b.TempDir(), "trace.jsonl")}
				}
				gateway, bare := startBoth(b, binary, upstream.URL, flags...)
				client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
				defer client.CloseIdleConnections()
				var rates, ratios, costs []float64
				for b.Loop() {
					bareRate, bareTicks := load(b, client, bare, body, reply.Body.Len())
					rate, ticks := load(b, client, gateway, body, reply.Body.Len())
					rates, ratios, costs = append(rates, rate), append(ratios, rate/bareRate), append(costs, ticks/bareTicks)
				}
				median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(rates), "requests/s")
				b.ReportMetric(median(ratios), "rate/bare")
				b.ReportMetric(median(costs), "cpu/bare")
			})
		}
	}
}

// BenchmarkOpenStreams reports each process's peak resident memory with 1,000 streams open, begun 16 at a time.
func BenchmarkOpenStreams(b *testing.B) {
	binary, reply := need.Setback(b), canned(true).Body.Bytes()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(reply[:len(reply)/2])
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer upstream.Close()
	peak := func(b *testing.B, p process, body []byte) float64 {
		client := &http.Client{Transport: &http.Transport{}}
		open := make([]*http.Response, 1000)
		var callers sync.WaitGroup
		for first := range 16 {
			callers.Go(func() {
				for i := first; i < len(open); i += 16 {
					var err error
					if open[i], err = post(client, p.url, body); err != nil || open[i].StatusCode != http.StatusOK {
						b.Errorf("stream %d did not open: %v", i, err)
						return
					}
				}
			})
		}
		callers.Wait()
		mib := p.status(b, "VmHWM")
		for _, response := range open {
			if response != nil {
				_ = response.Body.Close()
			}
		}
		return mib
	}
	for _, size := range []int{2000, 200_000} {
		b.Run(fmt.Sprintf("%dKB", size/1000), func(b *testing.B) {
			for b.Loop() {
				gateway, bare := startBoth(b, binary, upstream.URL)
				b.ReportMetric(peak(b, gateway, prompt(proseAndCode, size, true)), "MiB")
				b.ReportMetric(peak(b, bare, prompt(proseAndCode, size, true)), "bare-MiB")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
