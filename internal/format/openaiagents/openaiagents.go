// Package openaiagents reads the trace records of the OpenAI Agents SDK.
package openaiagents

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

const name = "openai-agents"

// Format is a stream of trace and span records, or the exporter's batches of them.
var Format = source.Format{Name: name, Detect: detect, Lists: []string{"data"}, Open: open}

func isRecord(v jsontree.Value) bool {
	return v.Get("object").Is("trace.span") || v.Get("object").Is("trace")
}

func detect(v jsontree.Value) bool { return isRecord(v) || isRecord(v.Get("data").First()) }

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if isRecord(r.Value) {
			decode(r.Value).Emit(f, name)
		}
		for v := range r.Get("data").Items() {
			if isRecord(v) {
				decode(v).Emit(f, name)
			}
		}
		return detect(r.Value)
	})
}

func decode(v jsontree.Value) *spans.Span {
	s := &spans.Span{Trace: v.Any("trace_id", "id").Text(), ID: v.Get("id").Text(), Parent: v.Get("parent_id").Text(), Line: v.Line()}
	s.Start, s.End = s.Time(v, "started_at"), s.Time(v, "ended_at")
	s.SetAll(v.Get("metadata"))
	s.SetValue("group_id", v.Get("group_id"))
	data, problem := v.Get("span_data"), v.Get("error")
	s.Name, s.Failed = data.Get("name").Str(), problem.IsSet()
	// By default the SDK withholds the cause, and then the class cannot be known.
	if cause := problem.Get("data", "error").Or(problem.Get("message")).Text(); !strings.Contains(cause, "details are redacted") {
		s.Message = cause
	}
	switch data.Get("type").Str() {
	case "":
	case "function":
		s.Set("openinference.span.kind", "TOOL")
	case "response", "generation":
		s.Set("openinference.span.kind", "LLM")
		s.Set("gen_ai.request.model", data.Get("model").Str())
	default:
		s.Set("openinference.span.kind", "CHAIN")
	}
	s.SetValue("input.value", data.Get("input"))
	s.SetValue("output.value", data.Get("output"))
	usage := data.Get("usage").Or(data.Get("data", "usage"))
	s.SetValue("gen_ai.usage.input_tokens", usage.Get("input_tokens"))
	s.SetValue("gen_ai.usage.output_tokens", usage.Get("output_tokens"))
	return s
}
