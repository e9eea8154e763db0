//go:build linux

package clients

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
)

// exportToServer has the agents' OpenTelemetry SDK send to `setback serve`, by way of a relay that looks at the headers.
func (s *site) exportToServer() {
	s.needModules("opentelemetry.exporter.otlp", "opentelemetry.instrumentation.genai")
	s.serve()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.address})
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Encoding") != "gzip" || r.Header.Get("Content-Type") != "application/x-protobuf" {
			s.Errorf("the export is not compressed protobuf: %v", r.Header)
		}
		r.Host = s.address
		forward.ServeHTTP(w, r)
	}))
	s.Cleanup(relay.Close)
	s.env = append(s.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+relay.URL, "OTEL_EXPORTER_OTLP_COMPRESSION=gzip",
		"OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20"+agentToken, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY")
}

// verdicts returns a line for each of the server's audits, in alphabetical order.
func (s *site) verdicts() (lines []string) {
	var listed struct {
		Audits []struct {
			ID string `json:"run_id"`
		}
	}
	s.operator("audits", &listed)
	for _, one := range listed.Audits {
		var got struct {
			Audit struct {
				Status    string
				Tokens    struct{ Input int }
				Effects   []struct{ Tool, Effect string }
				Episodes  []struct{ Operation, Class, Outcome string }
				Findings  []struct{ Rule, Step string }
				Prevented []struct{ Kind, Operation string }
			}
		}
		s.operator("audits/"+one.ID, &got)
		run := got.Audit
		// Only some frameworks give each attempt a span, so a failure that Setback has recovered from may not show.
		run.Episodes = slices.DeleteFunc(run.Episodes, func(e struct{ Operation, Class, Outcome string }) bool { return e.Outcome == "recovered" })
		lines = append(lines, fmt.Sprint(run))
	}
	slices.Sort(lines)
	return lines
}

func TestEachFrameworksOwnExportIsAuditedCorrectly(t *testing.T) {
	withEach(t, frameworks, func(s *site, f framework) {
		const smallRefund = `refund {"order": "A1", "amount": 5}`
		w := s.withFramework(f,
			turn{calls: []string{lookUp}},
			turn{calls: []string{smallRefund}},
			turn{calls: []string{smallRefund}},
			turn{calls: []string{mail}},
			turn{says: "I have refunded the order. I sent the mail to Ann."},
			turn{calls: []string{bigRefund}},
		)
		w.faults = map[string][]any{"get_order": {http.StatusServiceUnavailable}, "refund": {"drop"}, "send_mail": {http.StatusForbidden}}
		s.exportToServer()
		w.live("start", nil)
		w.expect(w.live("start", nil), "waiting")
		w.expectMade(map[string]int{"refund": 1, "send_mail": 0})

		want := []string{
			`{partial {50} [{refund occurred}] [{send_mail permission_denied unresolved}] [{fail_open send_mail(to="ann")}] [{duplicate refund}]}`,
			`{waiting {10} [] [{refund approval_required unresolved}] [] []}`,
		}
		// Its span has Setback's own refusal, where the others have only the framework's wait.
		if f.program == "with_openai_agents" {
			want[1] = `{waiting {10} [] [] [] [{approval refund}]}`
		}
		// Late spans have a run audited again.
		var got []string
		defer func() { s.Logf("the audits: %s", got) }()
		s.until(fmt.Sprint(want), func() bool {
			got = s.verdicts()
			return slices.Equal(got, want)
		})
	})
}
