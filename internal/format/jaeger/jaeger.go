// Package jaeger reads the JSON that Jaeger's UI and query API export.
package jaeger

import (
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

const name = "jaeger"

// Format is a Jaeger export, or one trace of it.
var Format = source.Format{Name: name, Detect: detect, Lists: []string{"data"}, Open: open}

func detect(v jsontree.Value) bool {
	return v.Get("data").First().Or(v).Get("spans").First().Has("operationName")
}

func open(f *source.File) source.Reader {
	emit := func(t jsontree.Value) {
		for v := range t.Get("spans").Items() {
			decode(v).Emit(f, name)
		}
	}
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if !detect(r.Value) {
			return false
		}
		emit(r.Value)
		for t := range r.Get("data").Items() {
			emit(t)
		}
		return true
	})
}

func decode(v jsontree.Value) *spans.Span {
	s := &spans.Span{
		Trace: spans.HexID(v.Get("traceID"), 16), ID: spans.HexID(v.Get("spanID"), 8),
		Name: v.Get("operationName").Str(), Line: v.Line(),
	}
	s.Start = s.Time(v, "startTime")
	s.End = s.Start.Add(time.Duration(v.Get("duration").Count()) * time.Microsecond)
	for reference := range v.Get("references").Items() {
		if reference.Get("refType").IsFold("CHILD_OF") {
			s.Parent = spans.HexID(reference.Get("spanID"), 8)
		}
	}
	for tag := range v.Get("tags").Items() {
		key, value := tag.Get("key").Str(), tag.Get("value")
		s.SetValue(key, value)
		switch key {
		case "error":
			s.Failed = s.Failed || value.True()
		case "otel.status_code":
			s.Failed = s.Failed || spans.ErrorStatus(value)
		}
	}
	s.Message = s.Get("otel.status_description")
	for log := range v.Get("logs").Items() {
		var event spans.Span
		for field := range log.Get("fields").Items() {
			event.SetValue(field.Get("key").Str(), field.Get("value"))
		}
		event.Name = event.Get("event")
		s.AddEvent(&event)
	}
	return s
}
