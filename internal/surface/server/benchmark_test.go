package server

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/setback-dev/setback/internal/live/store/sqlstore"
)

var (
	ingestFor  = flag.Duration("ingest-for", time.Minute, "how long BenchmarkIngest sends for")
	ingestRate = flag.Int("ingest-rate", 10_000, "the spans a second that BenchmarkIngest offers")
)

func percentile(values []time.Duration, p int) float64 {
	slices.Sort(values)
	return values[(len(values)*p+99)/100-1].Seconds() * 1000
}

// BenchmarkDenialToWebhook times the real server from an agent's report of a 403 until a webhook has the escalation.
// The baseline is a bare POST of the same body to the same receiver.
func BenchmarkDenialToWebhook(b *testing.B) {
	type arrival struct {
		at   time.Time
		body string
	}
	arrivals := make(chan arrival, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		arrivals <- arrival{time.Now(), body}
	}))
	defer hook.Close()
	p := startProcess(b, shopContract, "--webhook", hook.URL, "--log-level", "error")
	type instruction struct{ Action, Cursor string }
	var took, bare []time.Duration
	for b.Loop() {
		run := fmt.Sprint("run-", len(took))
		next := parse[instruction](p.send(p.token, "POST /v1/steps/begin", fmt.Sprintf(`{"request_id":%q,"run":{"id":%[1]q},"call":{"tool":"get_invoice"}}`, run)))
		denied := time.Now()
		next = parse[instruction](p.send(p.token, "POST /v1/steps/end", fmt.Sprintf(`{"cursor":%q,"outcome":{"http_status":403,"error":"Forbidden"}}`, next.Cursor)))
		if next.Action != "stop" {
			b.Fatalf("after a denial the agent was told to %s", next.Action)
		}
		got := <-arrivals
		if !strings.Contains(got.body, `"run_id":"`+run+`"`) {
			b.Fatalf("%s brought %s", run, got.body)
		}
		sent := time.Now()
		must(http.Post(hook.URL, "application/json", strings.NewReader(got.body))).Body.Close()
		took, bare = append(took, got.at.Sub(denied)), append(bare, (<-arrivals).at.Sub(sent))
	}
	b.ReportMetric(percentile(took, 50), "p50-ms")
	b.ReportMetric(percentile(took, 99), "p99-ms")
	b.ReportMetric(percentile(took, 50)/percentile(bare, 50), "p50/bare-post")
}

func (p *process) metric(name string) float64 {
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(p.send(p.token, "GET /metrics", "").body)
	if found == nil {
		p.Fatalf("this system does not report %s", name)
	}
	return must(strconv.ParseFloat(found[1], 64))
}

// BenchmarkIngest offers the real server spans at a steady rate, as gzipped protobuf in batches of 500, while it audits them.
// It fails unless every span is in an audit afterwards. The baseline is the time to decode the same requests, and no more.
func BenchmarkIngest(b *testing.B) {
	const turnsInABatch, exporters = 50, 4
	const batchSize = turnsInABatch * spansInATurn
	bodies := make([]string, int(ingestFor.Seconds())**ingestRate/batchSize)
	var decoding time.Duration
	for i := range bodies {
		turns := make([]ptrace.SpanSlice, turnsInABatch)
		for j := range turns {
			turns[j] = turn("", i*turnsInABatch+j)
		}
		body, began := otlpProtobuf(turns...), time.Now()
		must(new(ptrace.ProtoUnmarshaler).UnmarshalTraces([]byte(body)))
		decoding += time.Since(began)
		bodies[i] = zipped(body)
	}
	for b.Loop() {
		p := startProcess(b, shopContract, "--audit-after", "2s")
		var sending sync.WaitGroup
		var next, refused atomic.Int64
		acknowledged, began := make([]time.Duration, len(bodies)), time.Now()
		for range exporters {
			sending.Go(func() {
				for i := int(next.Add(1) - 1); i < len(bodies); i = int(next.Add(1) - 1) {
					due := began.Add(*ingestFor * time.Duration(i) / time.Duration(len(bodies)))
					time.Sleep(time.Until(due))
					for p.send(p.token, export, bodies[i], "Content-Type", "application/x-protobuf", "Content-Encoding", "gzip").status != 200 {
						refused.Add(1)
						time.Sleep(time.Second)
					}
					acknowledged[i] = time.Since(due)
				}
			})
		}
		var peaks [3]float64
		for time.Since(began) < *ingestFor {
			third := 3 * time.Since(began) / (*ingestFor + time.Second)
			peaks[third] = max(peaks[third], p.metric("process_resident_memory_bytes")/(1<<20))
			time.Sleep(250 * time.Millisecond)
		}
		sending.Wait()
		sendingTook, sent := time.Since(began), len(bodies)*batchSize

		db, audited := must(sqlstore.Open(b.Context(), filepath.Join(p.folder, "setback", "ledger.db"))), 0
		for deadline := time.Now().Add(*ingestFor + patience); audited < sent && time.Now().Before(deadline); time.Sleep(500 * time.Millisecond) {
			_, totals, err := db.AuditTotals(b.Context(), sent)
			audited = must(totals.Spans, err)
		}
		if _ = db.Close(); audited != sent {
			b.Fatalf("%d spans were acknowledged, and %d audited", sent, audited)
		}
		cpu := p.metric("process_cpu_seconds_total")
		for unit, value := range map[string]float64{
			"spans/s": float64(sent) / sendingTook.Seconds(), "lost": float64(sent - audited), "refused": float64(refused.Load()),
			"ack-p99-ms": percentile(acknowledged, 99), "audit-lag-s": (time.Since(began) - sendingTook).Seconds(),
			"MiB-1st-third": peaks[0], "MiB-2nd-third": peaks[1], "MiB-3rd-third": peaks[2],
			"spans/cpu-s": float64(sent) / cpu, "cpu/bare-decode": cpu / decoding.Seconds(),
		} {
			b.ReportMetric(value, unit)
		}
	}
}
