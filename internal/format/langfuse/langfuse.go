// Package langfuse reads a Langfuse trace, downloaded from the UI or dumped from the SDK.
package langfuse

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/format/spans"
)

const name = "langfuse"

// Format is a Langfuse trace with its observations, or observations that each name their trace.
var Format = source.Format{Name: name, Detect: detect, Open: open}

func isObservation(v jsontree.Value) bool {
	return v.Has("traceId", "startTime", "type", "id") && (v.Has("level") || v.Has("parentObservationId"))
}

// observations returns the list of a download, or of a page of the API.
func observations(v jsontree.Value) jsontree.Value {
	if list := v.Get("observations"); list.First().Any("startTime", "start_time").IsSet() {
		return list
	}
	if page := v.Get("data"); isObservation(page.First()) {
		return page
	}
	return jsontree.Value{}
}

func detect(v jsontree.Value) bool { return observations(v).IsSet() || isObservation(v) }

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if list := observations(r.Value); list.IsSet() {
			emitTrace(f, r.Get("trace").Or(r.Value), list)
		} else if isObservation(r.Value) {
			observation(r.Value, &spans.Span{}, nil).Emit(f, name)
		}
		return detect(r.Value)
	})
}

// emitTrace makes a root span of head, if that describes the trace.
func emitTrace(f *source.File, head, list jsontree.Value) {
	root := &spans.Span{Trace: head.Get("id").Text(), Line: head.Line()}
	described := root.Trace != "" || head.Any("input", "output").IsSet()
	root.Trace = cmp.Or(root.Trace, traceID(list.First()), f.Path)
	if described {
		root.ID = "trace"
	}
	toolNodes := map[string]bool{}
	for v := range list.Items() {
		if v.Get("name").Is("tools") {
			toolNodes[v.Get("id").Text()] = true
		}
	}
	for v := range list.Items() {
		s := observation(v, root, toolNodes)
		if root.Start.IsZero() || s.Start.Before(root.Start) {
			root.Start = s.Start
		}
		if !s.End.Before(root.End) {
			root.End = s.End.Add(time.Nanosecond)
		}
		s.Emit(f, name)
	}
	if described {
		fill(root, head, "AGENT")
		root.Emit(f, name)
	}
}

func traceID(observation jsontree.Value) string { return observation.Any("traceId", "trace_id").Text() }

func observation(v jsontree.Value, root *spans.Span, toolNodes map[string]bool) *spans.Span {
	s := &spans.Span{
		Trace: root.Trace, ID: v.Get("id").Text(), Name: v.Get("name").Str(), Line: v.Line(),
		Parent: cmp.Or(v.Any("parentObservationId", "parent_observation_id").Text(), root.ID),
		Failed: v.Get("level").IsFold("ERROR"), Message: v.Any("statusMessage", "status_message").Str(),
	}
	if root.ID == "" {
		s.Trace = cmp.Or(traceID(v), root.Trace)
	}
	s.Start, s.End = s.Time(v, "startTime", "start_time"), s.Time(v, "endTime", "end_time")
	s.SetAll(v.Get("metadata").Unwrap().Get("attributes"))
	switch kind := strings.ToUpper(v.Get("type").Str()); {
	case kind == "GENERATION":
		fill(s, v, "LLM")
		s.Set("gen_ai.request.model", v.Any("model", "providedModelName").Str())
		usage(s, v.Any("usageDetails", "usage_details", "usage"))
	// Older traces have no TOOL type: in LangGraph a tool is a child of the "tools" node.
	case kind == "TOOL", kind == "SPAN" && (toolNodes[s.Parent] || s.Get("gen_ai.tool.name", "tool.name") != ""):
		fill(s, v, "TOOL")
	case kind == "RETRIEVER":
		fill(s, v, kind)
	default:
		fill(s, v, "CHAIN")
	}
	return s
}

func fill(s *spans.Span, v jsontree.Value, kind string) {
	s.Set("openinference.span.kind", kind)
	s.SetValue("input.value", v.Get("input"))
	s.SetValue("output.value", v.Get("output"))
	s.SetAll(v.Get("metadata").Unwrap())
	session := v.Any("sessionId", "session_id").Text()
	s.Set("session.id", session)
	s.Set("sessionId", session)
}

// usage adds the parts that Langfuse keeps apart, such as input_cache_read and output_reasoning.
func usage(s *spans.Span, details jsontree.Value) {
	for _, side := range []string{"input", "output"} {
		if !details.Has(side) || s.Get("gen_ai.usage."+side+"_tokens") != "" {
			continue
		}
		var sum int64
		for key, count := range details.Fields() {
			isPart := strings.HasPrefix(key, side+"_") && !strings.HasSuffix(key, "_cost")
			if key == side || isPart {
				sum += count.Count()
			}
		}
		s.Set("gen_ai.usage."+side+"_tokens", strconv.FormatInt(sum, 10))
	}
}
