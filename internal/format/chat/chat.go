// Package chat reads plain conversations: OpenAI chat and Responses, Anthropic
// Messages, and LangChain. They begin alike, so the dialect is named once it shows.
package chat

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

// Formats are the four dialects. They share one reader.
var Formats = []source.Format{
	format(message.OpenAIChat), format(message.OpenAIResponses), format(message.Anthropic), format(message.LangChain),
}

// runLists name lists of whole conversations, and never of messages.
var runLists = []string{"results", "runs", "samples", "trajectories", "episodes"}

func format(name string) source.Format {
	return source.Format{Name: name, Detect: detect, Lists: runLists, Open: func(f *source.File) source.Reader { return &reader{file: f} }}
}

func detect(v jsontree.Value) bool { return message.Is(v) || len(conversations(v)) > 0 }

// reader gathers bare messages into a run for each top-level array, or one for the whole file.
type reader struct {
	file     *source.File
	loose    *transcript
	document int
}

func (r *reader) Read(record jsontree.Record) (bool, error) {
	if message.Is(record.Value) {
		if record.InArray && record.Document != r.document {
			r.flush()
		}
		r.document = record.Document
		if r.loose == nil {
			r.loose = newTranscript("")
		}
		r.loose.add(record.Value)
		return true, r.loose.Err()
	}
	found := conversations(record.Value)
	for _, v := range found {
		r.flush()
		r.file.Later(v, conversation)
	}
	return len(found) > 0 || record.Get("type").Is("reasoning"), nil
}

func (r *reader) flush() {
	if r.loose != nil && r.loose.Err() == nil {
		r.file.Done(r.loose.close())
	}
	r.loose = nil
}

func (r *reader) Close() error {
	r.flush()
	return nil
}

func conversation(record jsontree.Value) []*source.Builder {
	v := holderOf(record)
	t := newTranscript(record.Any("run_id", "id").Or(v.Any("run_id", "id")).Text())
	t.Run.Task = record.Get("task_id").Text()
	response := v.Get("response").Or(v)
	t.Run.Label("model", response.Get("model").Or(v.Get("model")).Str())
	first, second := listsOf(v)
	t.addAll(first)
	t.addAll(second)
	if reply := response.Get("choices").First().Get("message"); message.Is(reply) {
		t.add(reply)
	} else if v.Has("response") && message.Is(response) {
		t.add(response)
	}
	if !slices.ContainsFunc(t.Run.Events, func(e trace.Event) bool { return e.Type == trace.ToolCall }) {
		t.addCallsBeside(record, v, first, second)
	}
	b := t.close()
	if usage, success := source.Usage(response.Get("usage")), source.Reward(record.Get("reward")); usage != nil || success != nil {
		b.Totals(b.End(trace.Detail{TaskSuccess: success}), usage, nil)
	}
	return []*source.Builder{b}
}
