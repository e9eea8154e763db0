package server

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
)

const (
	export       = "POST /v1/traces"
	spansInATurn = 10
)

// turn is one trace of an agent, whose root is its last span. A look-up times out and is retried. In every fourth, a denied call is repeated.
func turn(conversation string, number int) ptrace.SpanSlice {
	spans, began := ptrace.NewSpanSlice(), time.Unix(1_800_000_000+int64(number)*60, 0)
	var id pcommon.TraceID
	binary.BigEndian.PutUint64(id[:], uint64(number)*0x9e3779b97f4a7c15)
	binary.BigEndian.PutUint64(id[8:], uint64(number)*0xc2b2ae3d27d4eb4f+1)
	add := func(operation, failure string, attributes ...string) ptrace.Span {
		span := spans.AppendEmpty()
		span.SetTraceID(id)
		span.SetSpanID(pcommon.SpanID{7: byte(spans.Len())})
		span.SetParentSpanID(pcommon.SpanID{7: spansInATurn})
		span.SetName(operation)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(began.Add(time.Duration(spans.Len()) * 2 * time.Second)))
		span.SetEndTimestamp(span.StartTimestamp() + 4e8)
		if span.Attributes().PutStr("gen_ai.operation.name", operation); failure != "" {
			span.Status().SetCode(ptrace.StatusCodeError)
			span.Status().SetMessage(failure)
		}
		for i := 0; i < len(attributes); i += 2 {
			span.Attributes().PutStr("gen_ai."+attributes[i], attributes[i+1])
		}
		return span
	}
	tool := func(name, failure string) {
		span := add("execute_tool", failure, "tool.name", name, "tool.call.arguments", fmt.Sprintf(`{"order_id":"A-%d"}`, number))
		if failure == "" {
			span.Attributes().PutStr("gen_ai.tool.call.result", `{"status":"shipped","carrier":"Northwind","items":[{"sku":"K-19","quantity":2}]}`)
		}
	}
	chat := func() {
		add("chat", "", "request.model", "medium", "usage.input_tokens", "1200", "usage.output_tokens", "80")
	}
	denial := map[bool]string{true: "403 Forbidden: the role may not read invoices"}[number%4 == 0]
	for _, call := range [][2]string{{"get_order", "timed out after 30s"}, {"get_order", ""}, {"get_invoice", denial}, {"get_invoice", denial}} {
		chat()
		tool(call[0], call[1])
	}
	chat()
	root := add("invoke_agent", "", "conversation.id", conversation,
		"input.messages", fmt.Sprintf(`[{"role":"user","parts":[{"type":"text","content":"Where is order A-%d, and can I have its invoice?"}]}]`, number),
		"output.messages", `[{"role":"assistant","parts":[{"type":"text","content":"It has shipped."}]}]`)
	root.SetParentSpanID(pcommon.SpanID{})
	root.SetStartTimestamp(pcommon.NewTimestampFromTime(began))
	return spans
}

func together(turns []ptrace.SpanSlice) ptrace.Traces {
	traces := ptrace.NewTraces()
	all := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for _, spans := range turns {
		spans.MoveAndAppendTo(all)
	}
	return traces
}

func otlpJSON(turns ...ptrace.SpanSlice) string {
	return string(must(new(ptrace.JSONMarshaler).MarshalTraces(together(turns))))
}

func otlpProtobuf(turns ...ptrace.SpanSlice) string {
	return string(must(new(ptrace.ProtoMarshaler).MarshalTraces(together(turns))))
}

func zipped(text string) string {
	var out bytes.Buffer
	w := must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return out.String()
}

type auditDetail struct {
	Summary store.Audit
	Audit   audit.Run
}

func (s *site) auditOf(run string, spans int) (found auditDetail) {
	s.Helper()
	eventually(s, fmt.Sprintf("%d spans of %s are audited", spans, run), func() bool {
		found = parse[auditDetail](s.send(onCallToken, "GET /v1/operator/audits/"+url.PathEscape(run), ""))
		return found.Summary.Spans >= spans
	})
	return found
}

func TestReceivedSpansGetTheVerdictOfTheirFile(t *testing.T) {
	for file, kind := range map[string]string{"request.json": "application/json; charset=utf-8", "request.pb": "application/x-protobuf"} {
		for _, encoding := range []string{"", "gzip"} {
			s := startSite(t, siteOptions{})
			path := "../../format/testdata/formats/otlp/" + file
			var want audit.Run
			must(format.Read(t.Context(), format.Options{Paths: []string{path}, RunKey: s.server.RunKey},
				func(run *trace.Run) *audit.Run {
					return audit.Audit(s.server.Contract, run, audit.Options{Detail: true})
				},
				func(run *audit.Run, _ format.Place) error { return json.Unmarshal(must(json.Marshal(run)), &want) }))
			body := string(must(os.ReadFile(path)))
			if encoding != "" {
				body = zipped(body)
			}
			r := s.send(agentToken, export, body, "Content-Type", kind, "Content-Encoding", encoding)
			if s.expect(r, 200); !strings.HasPrefix(kind, r.header.Get("Content-Type")) || len(want.Episodes) == 0 {
				t.Errorf("answered %s with %s; the file has %d episodes", kind, r.header.Get("Content-Type"), len(want.Episodes))
			}
			if diff := cmp.Diff(want, s.auditOf(want.ID, 1).Audit, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(audit.Run{}, "Source"), cmpopts.IgnoreFields(audit.Cite{}, "File", "Line")); diff != "" {
				t.Errorf("%s %s (-file +received):\n%s", file, encoding, diff)
			}
		}
	}
}

func TestAConversationIsOneRunAndLateSpansReplaceItsVerdict(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, ledger string) {
		a, b := startSite(t, siteOptions{ledger: ledger}), startSite(t, siteOptions{ledger: ledger})
		plain := ptrace.NewSpanSlice()
		plain.AppendEmpty().SetTraceID(pcommon.TraceID{1})
		first := otlpJSON(plain, turn("chat/1", 1))
		a.expect(a.send(agentToken, export, first), 200)
		b.expect(b.send(agentToken, export, first), 200)
		if got := b.auditOf("chat/1", 10).Summary; got.AuditCounts != (store.AuditCounts{Spans: 10, Calls: 4, Episodes: 1, Eligible: 1, Recovered: 1}) {
			t.Errorf("after one turn: %+v", got)
		}
		b.expect(b.send(agentToken, export, otlpJSON(turn("chat/1", 4), turn("", 5))), 200)
		if got := a.auditOf("chat/1", 20).Summary; got.Calls != 8 || got.Findings == 0 || got.Severity == "" || !strings.HasPrefix(got.Request, "Where is order A-1,") {
			t.Errorf("after two turns: %+v", got)
		}
		a.auditOf(turn("", 5).At(0).TraceID().String(), 10)
		type page struct {
			Audits []store.Audit
			Next   string `json:"next_cursor"`
			Totals auditTotals
		}
		one := parse[page](a.send(onCallToken, "GET /v1/operator/audits?limit=1", ""))
		two := parse[page](a.send(onCallToken, "GET /v1/operator/audits?limit=1&cursor="+url.QueryEscape(one.Next), ""))
		if one.Totals.Runs != 2 || one.Totals.Spans != 30 || two.Next != "" || one.Audits[0].Run == two.Audits[0].Run {
			t.Errorf("pages %+v and %+v", one, two)
		}
	})
}

func TestShuffledSpansFromManyExportersAllReachTheirRun(t *testing.T) {
	const conversations, turnsEach, exporters = 8, 5, 4
	onBothDatabases(t, func(t *testing.T, ledger string) {
		sites := []*site{startSite(t, siteOptions{ledger: ledger}), startSite(t, siteOptions{ledger: ledger})}
		random, requests := rand.New(rand.NewPCG(1, 2)), make([]ptrace.SpanSlice, 10*exporters)
		for i := range requests {
			requests[i] = ptrace.NewSpanSlice()
		}
		for n := range conversations * turnsEach {
			for _, span := range turn(fmt.Sprint("chat-", n%conversations), n).All() {
				span.MoveTo(requests[random.IntN(len(requests))].AppendEmpty())
			}
		}
		var sending sync.WaitGroup
		for share := range slices.Chunk(requests, len(requests)/exporters) {
			sending.Go(func() {
				for i, spans := range share {
					sites[i%2].expect(sites[i%2].send(agentToken, export, otlpJSON(spans)), 200)
				}
			})
		}
		sending.Wait()
		for n := range conversations {
			if got := sites[0].auditOf(fmt.Sprint("chat-", n), turnsEach*spansInATurn).Summary; got.Calls != 4*turnsEach || got.Recovered != turnsEach {
				t.Errorf("%+v", got)
			}
		}
		sites[1].expect(sites[1].send(onCallToken, "GET /v1/operator/audits", ""), 200, `"totals":{"runs":8,"spans":400,`)
	})
}

func TestARunWithoutItsRootIsUnknownUntilTheRootComes(t *testing.T) {
	s := startSite(t, siteOptions{change: func(o *Options) { o.Idle = 20 * time.Millisecond }})
	calls, root := turn("", 1), turn("", 1)
	id := calls.At(0).TraceID().String()
	calls.RemoveIf(func(span ptrace.Span) bool { return span.ParentSpanID().IsEmpty() })
	root.RemoveIf(func(span ptrace.Span) bool { return !span.ParentSpanID().IsEmpty() })
	s.expect(s.send(agentToken, export, otlpJSON(calls)), 200)
	if got := s.auditOf(id, 9).Audit; got.Status != "unknown" || !strings.Contains(fmt.Sprint(got.CannotJudge), "root span has not arrived") {
		t.Errorf("without its root: %s, %q", got.Status, got.CannotJudge)
	}
	s.expect(s.send(agentToken, export, otlpJSON(root)), 200)
	if got := s.auditOf(id, 10).Audit; got.Status != "succeeded" {
		t.Errorf("with its root: %s", got.Status)
	}
}

func TestRetentionRemovesReceivedRuns(t *testing.T) {
	t.Parallel()
	s := startSite(t, siteOptions{change: func(o *Options) { o.Retention = time.Millisecond }})
	s.expect(s.send(agentToken, export, otlpJSON(turn("chat", 1))), 200)
	eventually(t, "it is audited", func() bool {
		return strings.Contains(s.send(monitorToken, "GET /metrics", "").body, "setback_audits_total")
	})
	eventually(t, "it is pruned", func() bool { return s.send(onCallToken, "GET /v1/operator/audits/chat", "").status == 404 })
}

func TestBadExportsNameTheirCause(t *testing.T) {
	s := startSite(t, siteOptions{})
	const asJSON, asProtobuf = "application/json", "application/x-protobuf"
	nest := func(tag byte, inner string) string {
		return string(binary.AppendUvarint([]byte{tag}, uint64(len(inner)))) + inner
	}
	deep := ""
	for range 300 {
		deep = nest(0x2a, nest(0x0a, deep))
	}
	whole, mebibyte := otlpProtobuf(turn("", 1)), zipped(strings.Repeat(" ", 1<<20))
	for _, c := range []struct {
		kind, encoding, body string
		status               int
		cause                string
	}{
		{asJSON, "", "{}", 200, "{}"},
		{asProtobuf, "", "", 200, ""},
		{asJSON, "", `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"zz"},7]}]}]}`, 200, `"rejectedSpans":"2"`},
		{asProtobuf, "", nest(0x0a, nest(0x12, "\x12\x00")), 200, "needs a trace id"},
		{"text/plain", "", "{}", 415, "Content-Type"},
		{asJSON, "br", "{}", 415, "Content-Encoding"},
		{asJSON, "gzip", "{}", 400, "not gzip"},
		{asProtobuf, "gzip", zipped(whole)[:100], 400, "could not be read"},
		{asJSON, "", `{"resourceSpans":[`, 400, "ends in the middle"},
		{asJSON, "", `[]`, 400, "expected an object"},
		{asJSON, "", `{"resourceLogs":[]}`, 400, "no resourceSpans"},
		{asJSON, "", `{"resourceSpans":[{"scopeSpans":{}}]}`, 400, "scopeSpans is a list"},
		{asJSON, "", strings.Repeat("[", 1000), 400, "deep"},
		{asProtobuf, "", whole[:len(whole)-1], 400, "not an OTLP trace export"},
		{asProtobuf, "", nest(0x0a, nest(0x0a, nest(0x0a, nest(0x12, deep)))), 400, "nested too deeply"},
		{asProtobuf, "", nest(0x0a, nest(0x12, strings.Repeat("\x12\x00", 100_001))), 413, "smaller batches"},
		{asJSON, "gzip", strings.Repeat(mebibyte, 65), 413, "64 MiB"},
	} {
		r := s.send(agentToken, export, c.body, "Content-Type", c.kind, "Content-Encoding", c.encoding)
		if s.expect(r, c.status, c.cause); (r.header.Get("Content-Type") == asProtobuf) != (c.kind == asProtobuf) {
			t.Errorf("answered %s with %s", c.kind, r.header.Get("Content-Type"))
		}
	}
	s.expect(s.send(monitorToken, "GET /metrics", ""), 200, "setback_spans_total 0")
}
