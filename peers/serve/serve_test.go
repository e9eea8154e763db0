// Package serve_test points the OpenTelemetry exporter and the Standard Webhooks library at setback serve.
package serve_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/setback-dev/setback/internal/surface/cli"
)

const (
	agentToken    = "agent-token-for-tests"
	operatorToken = "on-call-token-for-tests"
	patience      = 2 * time.Minute
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, args ...string) (address string) {
	t.Setenv("SETBACK_AGENT_TOKEN", agentToken)
	t.Setenv("SETBACK_OPERATOR_TOKENS", "on-call="+operatorToken)
	args = append([]string{"serve", "--listen", "127.0.0.1:0", "--no-sign-in", "--log-level", "warn", "--ledger", filepath.Join(t.TempDir(), "ledger.db")}, args...)
	greeting, out := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		defer out.Close()
		ended <- cli.Run(t.Context(), args, cli.Streams{Out: out, Err: t.Output()})
	}()
	t.Cleanup(func() {
		if code := <-ended; code != 0 {
			t.Errorf("exit code %d", code)
		}
	})
	line := must(bufio.NewReader(greeting).ReadString('\n'))
	return strings.TrimSpace(strings.TrimPrefix(line, "Setback is serving on "))
}

func call(t *testing.T, token, method, address, body string) string {
	request := must(http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

// converse records two turns of an agent that repeats a call which was denied.
func converse(ctx context.Context, tracer trace.Tracer, conversation string) {
	operation := attribute.Key("gen_ai.operation.name").String
	for range 2 {
		turn, agent := tracer.Start(ctx, "invoke_agent", trace.WithAttributes(operation("invoke_agent"), attribute.String("gen_ai.conversation.id", conversation)))
		for range 2 {
			_, tool := tracer.Start(turn, "execute_tool get_invoice", trace.WithAttributes(operation("execute_tool"),
				attribute.String("gen_ai.tool.name", "get_invoice"), attribute.String("gen_ai.tool.call.arguments", `{"id":7}`)))
			tool.RecordError(errors.New("403 Forbidden"))
			tool.SetStatus(codes.Error, "403 Forbidden")
			tool.End()
		}
		agent.End()
	}
}

func TestTheExportersSpansAreAudited(t *testing.T) {
	address := serve(t, "--audit-after", "20ms")
	// These are the settings that the manual gives.
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20"+agentToken)
	for _, compression := range []string{"none", "gzip"} {
		t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
		// Batches of two split each trace over requests.
		provider := sdk.NewTracerProvider(sdk.WithBatcher(must(otlptracehttp.New(t.Context())), sdk.WithMaxExportBatchSize(2)))
		converse(t.Context(), provider.Tracer("agent"), compression)
		must(0, provider.Shutdown(t.Context()))

		var got struct {
			Summary struct{ Spans int }
			Audit   struct{ Failures, Findings []struct{ Class string } }
		}
		for deadline := time.Now().Add(patience); got.Summary.Spans < 6 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			must(0, json.Unmarshal([]byte(call(t, operatorToken, "GET", address+"/v1/operator/audits/"+compression, "")), &got))
		}
		if got.Summary.Spans != 6 || len(got.Audit.Failures) != 4 || len(got.Audit.Findings) == 0 || got.Audit.Findings[0].Class != "permission_denied" {
			t.Errorf("%s: %+v", compression, got)
		}
	}
}

func TestTheExporterIsToldWhyItIsRefused(t *testing.T) {
	exporter := must(otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(serve(t)+"/v1/traces")))
	defer func() { must(0, exporter.Shutdown(t.Context())) }()
	err := exporter.ExportSpans(t.Context(), tracetest.SpanStubs{{Name: "span"}}.Snapshots())
	if text := fmt.Sprint(err); !strings.Contains(text, "401") || !strings.Contains(text, "needs a token") {
		t.Errorf("the exporter said: %v", err)
	}
}

func TestTheWebhookLibraryVerifiesWithEitherSecret(t *testing.T) {
	old, fresh, other := "whsec_"+strings.Repeat("old+", 8), "whsec_"+strings.Repeat("new/", 11), "whsec_"+strings.Repeat("else", 8)
	t.Setenv("SETBACK_WEBHOOK_SECRET", old+" "+fresh)
	verified := make(chan string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, results := must(io.ReadAll(r.Body)), []bool{}
		for _, secret := range []string{old, fresh, other} {
			results = append(results, must(webhooks.NewWebhook(secret)).Verify(body, r.Header) == nil)
		}
		verified <- fmt.Sprint(results)
	}))
	t.Cleanup(hook.Close)
	contract := "testdata/approval.yaml"
	reply := call(t, agentToken, "POST", serve(t, "--webhook", hook.URL, "--contract", contract)+"/v1/steps/begin",
		`{"request_id":"1","run":{"id":"café"},"call":{"tool":"issue_refund","arguments":{"amount":900}}}`)
	select {
	case got := <-verified:
		if got != "[true true false]" {
			t.Errorf("verified: %s", got)
		}
	case <-time.After(patience):
		t.Errorf("no webhook followed %s", reply)
	}
}
