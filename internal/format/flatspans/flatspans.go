// Package flatspans reads span dumps whose attributes are a plain map, as SDKs and evaluation tools write them.
package flatspans

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

const name = "otel-spans"

// Format is a span, a {"spans": [...]}, a {"data": [...]} or a {"traces": [{"spans": [...]}]}.
var Format = source.Format{Name: name, Detect: detect, Lists: []string{"spans", "traces", "data"}, Open: open}

func spanID(v jsontree.Value) jsontree.Value {
	return v.Any("span_id", "spanId", "context.span_id").Or(v.Get("context", "span_id"))
}

func attributes(v jsontree.Value) jsontree.Value { return v.Any("attributes", "span_attributes") }

func isSpan(v jsontree.Value) bool {
	return (attributes(v).Kind() == jsontree.Object || v.Has("span_kind")) && spanID(v).IsSet()
}

func detect(v jsontree.Value) bool {
	return isSpan(v) || isSpan(v.Get("traces").First().Or(v).Any("spans", "data").First())
}

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool { return emitAll(f, r.Value) })
}

func emitAll(f *source.File, v jsontree.Value) (found bool) {
	if (spanID(v).IsSet() && v.Has("name")) || isSpan(v) {
		decode(v, f.RunKey).Emit(f, name)
		found = true
	}
	for child := range v.Any("traces", "spans", "child_spans", "data").Items() {
		found = emitAll(f, child) || found
	}
	return found
}

func decode(v jsontree.Value, runKey string) *spans.Span {
	status := v.Any("status", "status_code")
	s := &spans.Span{
		Trace:   spans.HexID(v.Any("trace_id", "traceId", "context.trace_id").Or(v.Get("context", "trace_id")), 16),
		ID:      spans.HexID(spanID(v), 8),
		Parent:  spans.HexID(v.Any("parent_span_id", "parentSpanId", "parent_id").Or(v.Get("parent", "span_id")), 8),
		Name:    v.Any("name", "span_name").Str(),
		Failed:  spans.ErrorStatus(status.Any("code", "status_code").Or(status)),
		Message: status.Any("message", "description").Or(v.Get("status_message")).Str(),
		Line:    v.Line(),
	}
	s.Start, s.End = s.Time(v, "start_time", "startTime", "timestamp"), s.Time(v, "end_time", "endTime")
	s.Set(runKey, v.Get("resource", "attributes", runKey).Text())
	// Phoenix takes the kind out of the attributes. Other writers have OpenTelemetry's own kinds there.
	if kind := v.Any("span_kind", "spanKind").Str(); slices.Contains(openInferenceKinds, strings.ToUpper(kind)) {
		s.Set("openinference.span.kind", kind)
	}
	s.SetAll(attributes(v))
	if !attributes(v).IsSet() {
		setColumns(s, v)
	}
	for e := range v.Any("events", "span_events").Items() {
		event := spans.Span{Name: e.Any("name", "event_name").Str()}
		event.SetAll(e.Get("attributes"))
		s.AddEvent(&event)
	}
	return s
}

var openInferenceKinds = []string{"LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "RERANKER", "EMBEDDING", "GUARDRAIL", "EVALUATOR", "PROMPT"}

// setColumns reads a row of a data frame, which has a column for each attribute.
func setColumns(s *spans.Span, row jsontree.Value) {
	for column, v := range row.Fields() {
		if name, found := strings.CutPrefix(column, "attributes."); found {
			s.SetNested(name, v)
		}
	}
}
