package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/setback-dev/setback/internal/live/engine"
)

func TestAnApproverSeesAllButTheSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, `tools: [{match: pay, effect: irreversible, approval_when: "true"}]`)
		padding := strings.Repeat(" ", 100_000)
		needed := `{"token":"USDC","sql":"select 1` + padding + `; delete from payees;` + padding + `",`
		b.do(engine.StepSpec{Tool: "pay", Arguments: needed + `"credentials":{"value":"madeUp"}}`}, engine.Outcome{})
		shown := b.open()[0].Brief.Arguments
		if !strings.HasPrefix(shown, needed) || strings.Contains(shown+b.trace.String(), "madeUp") {
			t.Errorf("shown %s", strings.Join(strings.Fields(shown), " "))
		}
	})
}

func TestEmittedSpansAreMasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const card = "5555555555554444"
		b, recorder := newBench(t, ""), tracetest.NewSpanRecorder()
		guard := engine.New(engine.Options{
			Contract: b.contract, Store: b.store, Tracer: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)),
		})
		b.run = guard.Run(ctx, engine.RunOptions{ID: "charge " + card})
		b.do(engine.StepSpec{ID: "check " + card, Tool: "GET /cards/" + card}, engine.Outcome{Failed: true, HTTPStatus: 403, Error: "no access to " + card})
		if len(recorder.Ended()) != 2 {
			t.Fatalf("%d spans", len(recorder.Ended()))
		}
		for _, span := range recorder.Ended() {
			text := fmt.Sprint(span.Name(), span.Status())
			for _, a := range span.Attributes() {
				text += " " + a.Value.AsString()
			}
			if strings.Contains(text, card) {
				t.Errorf("emitted %s", text)
			}
		}
	})
}
