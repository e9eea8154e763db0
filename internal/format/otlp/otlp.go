// Package otlp reads OpenTelemetry's own trace encoding, as JSON or protobuf.
package otlp

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

const name = "otlp"

// Grafana Tempo writes "batches".
var lists = []string{"resourceSpans", "resource_spans", "batches"}

// Format is OTLP JSON. Protobuf reads the binary encoding into it.
var Format = source.Format{Name: name, Detect: detect, Lists: lists, Open: open}

func resources(v jsontree.Value) jsontree.Value { return v.Get("trace").Or(v).Any(lists...) }

func scopes(resource jsontree.Value) jsontree.Value {
	return resource.Any("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
}

func detect(v jsontree.Value) bool {
	return v.Has("resourceSpans") || scopes(resources(v).First()).IsSet()
}

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if !detect(r.Value) {
			return false
		}
		for resource := range resources(r.Value).Items() {
			var shared spans.Span
			if f.RunKey != "" {
				setAttributes(&shared, resource.Get("resource"))
			}
			for scope := range scopes(resource).Items() {
				for v := range scope.Get("spans").Items() {
					s := decode(v)
					if s.Get(f.RunKey) == "" {
						s.Set(f.RunKey, shared.Get(f.RunKey))
					}
					s.Emit(f, name)
				}
			}
		}
		return true
	})
}

func decode(v jsontree.Value) *spans.Span {
	s := &spans.Span{
		Trace:   spans.HexID(v.Any("traceId", "trace_id"), 16),
		ID:      spans.HexID(v.Any("spanId", "span_id"), 8),
		Parent:  spans.HexID(v.Any("parentSpanId", "parent_span_id"), 8),
		Name:    v.Get("name").Str(),
		Failed:  spans.ErrorStatus(v.Get("status", "code")),
		Message: v.Get("status", "message").Str(),
		Line:    v.Line(),
	}
	s.Start, s.End = s.Time(v, "startTimeUnixNano", "start_time_unix_nano"), s.Time(v, "endTimeUnixNano", "end_time_unix_nano")
	setAttributes(s, v)
	for e := range v.Get("events").Items() {
		event := spans.Span{Name: e.Get("name").Str()}
		setAttributes(&event, e)
		s.AddEvent(&event)
	}
	return s
}

func setAttributes(s *spans.Span, owner jsontree.Value) {
	for attribute := range owner.Get("attributes").Items() {
		value := attribute.Get("value")
		if text := value.Any("stringValue", "string_value"); text.IsSet() {
			s.SetValue(attribute.Get("key").Str(), text)
		} else {
			s.Set(attribute.Get("key").Str(), plainJSON(value))
		}
	}
}

// plainJSON rewrites an AnyValue as the JSON that it stands for.
func plainJSON(value jsontree.Value) string {
	for kind, v := range value.Fields() {
		var parts []string
		switch kind {
		case "arrayValue", "array_value":
			for item := range v.Get("values").Items() {
				parts = append(parts, plainJSON(item))
			}
			return "[" + strings.Join(parts, ",") + "]"
		case "kvlistValue", "kvlist_value":
			for item := range v.Get("values").Items() {
				parts = append(parts, jsontree.Quote(item.Get("key").Str())+":"+plainJSON(item.Get("value")))
			}
			return "{" + strings.Join(parts, ",") + "}"
		case "intValue", "int_value":
			return v.Text()
		default:
			return v.JSON()
		}
	}
	return "null"
}
