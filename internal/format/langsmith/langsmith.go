// Package langsmith reads LangSmith runs: one a line, nested, or as the SDK's post and patch log.
package langsmith

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

const name = "langsmith"

// Format is a LangSmith export.
var Format = source.Format{Name: name, Detect: detect, Lists: []string{"runs"}, Open: open}

func isRun(v jsontree.Value) bool { return v.Has("dotted_order") || v.Has("run_type") }

func detect(v jsontree.Value) bool { return isRun(v) || isRun(v.Get("runs").First()) }

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if !detect(r.Value) {
			return false
		}
		emit(f, r.Value, &spans.Span{})
		return true
	})
}

func emit(f *source.File, v jsontree.Value, parent *spans.Span) {
	s := parent
	if isRun(v) {
		s = decode(v, parent)
		s.Emit(f, name)
	}
	for child := range v.Any("child_runs", "runs").Items() {
		emit(f, child, s)
	}
}

func decode(v jsontree.Value, parent *spans.Span) *spans.Span {
	id := v.Get("id").Text()
	// dotted_order starts with the root's start time and id.
	first, _, _ := strings.Cut(v.Get("dotted_order").Str(), ".")
	_, root, _ := strings.Cut(first, "Z")
	s := &spans.Span{
		Trace: cmp.Or(v.Get("trace_id").Text(), root, parent.Trace, id),
		ID:    id, Parent: cmp.Or(v.Get("parent_run_id").Text(), parent.ID), Name: v.Get("name").Str(),
		Failed: !v.Get("error").IsEmpty(), Message: v.Get("error").Text(), Line: v.Line(),
	}
	s.Start, s.End = s.Time(v, "_serialized_start_time", "start_time"), s.Time(v, "end_time")
	metadata, outputs := v.Get("extra", "metadata").Or(v.Get("metadata")), v.Get("outputs")
	s.SetAll(metadata)
	s.Set("langsmith.span.kind", v.Get("run_type").Str())
	s.Set("gen_ai.request.model", metadata.Get("ls_model_name").Str())
	s.SetValue("input.value", v.Get("inputs"))
	s.SetValue("output.value", outputs.Get("output").Or(outputs))
	usage := source.Usage(outputs.Any("usage_metadata", "usage"))
	if generations := message.List(outputs.Get("generations")); len(generations) > 0 {
		usage = cmp.Or(generations[0].Usage, usage)
	}
	usage = cmp.Or(usage, source.Usage(v))
	if usage != nil && *usage != (trace.Tokens{}) {
		s.Set("gen_ai.usage.input_tokens", strconv.FormatInt(usage.Input, 10))
		s.Set("gen_ai.usage.cache_read.input_tokens", strconv.FormatInt(usage.Cached, 10))
		s.Set("gen_ai.usage.output_tokens", strconv.FormatInt(usage.Output, 10))
	}
	return s
}
