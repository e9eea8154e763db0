package redact_test

import (
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
)

func BenchmarkTraceLine(b *testing.B) {
	const (
		order = `{"order_id":"A-4711","status":"shipped","total":4290,"placed":"2026-03-01T10:00:00Z","address":{"street":"12 Rue Neuve","city":"Lyon"},"items":[{"sku":"K-19","name":"Blue kettle, 2 litres","quantity":2}]}`
		log   = "2026-03-01 10:00:07 worker: the request for order 4711 failed with status 503, see internal/shop/orders.go:88\n"
	)
	for name, call := range map[string]trace.Call{
		"small":     {Arguments: `{"order_id":"A-4711","amount":900}`, Result: &trace.Result{Output: `{"ok":true}`}},
		"arguments": {Arguments: order},
		"json":      {Result: &trace.Result{Output: "[" + strings.Repeat(order+",", 20) + order + "]"}},
		"prose":     {Result: &trace.Result{Output: strings.Repeat(log, 40)}},
	} {
		b.Run(name, func(b *testing.B) {
			run, event, line := &trace.Run{ID: "run"}, &trace.Event{Type: trace.ToolCall, Call: &call}, []byte(nil)
			for b.Loop() {
				line = run.AppendEvent(line[:0], event, redact.Field)
			}
		})
	}
	b.Run("excerpt", func(b *testing.B) {
		for b.Loop() {
			redact.Excerpt(log+order, 500)
		}
	})
}
