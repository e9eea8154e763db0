// Package inspect reads Inspect AI's evaluation logs, as JSON or as .eval archives.
package inspect

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "inspect"

// Format is a log, or a log's header followed by its samples.
var Format = source.Format{Name: name, Detect: detect, Lists: []string{"samples"}, Open: open}

func isSample(v jsontree.Value) bool { return v.Has("id", "epoch", "messages") }

func detect(v jsontree.Value) bool { return v.Get("eval").Has("task") || isSample(v) }

func open(f *source.File) source.Reader {
	var model, task string
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if !detect(r.Value) {
			return false
		}
		if eval := r.Get("eval"); eval.IsSet() {
			model, task = eval.Get("model").Str(), eval.Get("task").Str()
		}
		model, task := model, task
		decode := func(v jsontree.Value) []*source.Builder { return []*source.Builder{sample(v, model, task)} }
		if isSample(r.Value) {
			f.Later(r.Value, decode)
		}
		for v := range r.Get("samples").Items() {
			f.Later(v, decode)
		}
		return true
	})
}

func sample(v jsontree.Value, model, task string) *source.Builder {
	id := v.Get("id").Text()
	b := source.NewBuilder(name, "sample-"+id+"-epoch-"+v.Get("epoch").Text())
	b.Run.Task = strings.TrimPrefix(task+"/"+id, "/")
	b.Run.Label("model", model)
	log := index(v)
	for item := range v.Get("messages").Items() {
		m := message.Decode(item)
		log.resolve(&m)
		b.At(item, jsontree.Value{})
		if event := log.replies[item.Get("id").Str()]; event.IsSet() && m.Role == message.Assistant {
			b.Time, m.Usage = trace.ParseTime(event.Any("completed", "timestamp")), usage(event.Get("output", "usage"))
		} else if len(m.Results) > 0 {
			b.Time = trace.ParseTime(log.tools[m.Results[0].ID].Any("completed", "timestamp"))
		}
		m.AddTo(b)
	}
	var total *trace.Tokens
	for _, used := range v.Get("model_usage").Fields() {
		if total == nil {
			total = &trace.Tokens{}
		}
		total.Add(usage(used))
	}
	b.Totals(b.End(trace.Detail{TaskSuccess: verdict(v.Get("scores")), CutOff: v.Any("error", "limit").IsSet()}), total, nil)
	return b
}

// usage takes input from the total, since providers differ on whether it includes the cache.
func usage(v jsontree.Value) *trace.Tokens {
	tokens := source.Usage(v)
	if tokens != nil {
		tokens.Input = max(tokens.Input, v.Get("total_tokens").Count()-tokens.Output)
	}
	return tokens
}

// verdict is that of the first scorer, if it is a grade, a truth value or 0 or 1.
func verdict(scores jsontree.Value) *bool {
	for _, score := range scores.Fields() {
		switch strings.ToUpper(score.Get("value").Text()) {
		case "C", "TRUE", "1", "1.0":
			return new(true)
		case "I", "P", "N", "FALSE", "0", "0.0":
			return new(false)
		}
		break
	}
	return nil
}

// eventLog holds what only a sample's events and attachments know.
type eventLog struct {
	replies, tools, attachments map[string]jsontree.Value
}

func index(sample jsontree.Value) eventLog {
	log := eventLog{map[string]jsontree.Value{}, map[string]jsontree.Value{}, map[string]jsontree.Value{}}
	for event := range sample.Get("events").Items() {
		if event.Get("event").Is("tool") {
			log.tools[event.Get("id").Str()] = event
		} else if id := event.Get("output", "choices").First().Get("message", "id").Str(); id != "" {
			log.replies[id] = event
		}
	}
	for hash, text := range sample.Get("attachments").Fields() {
		log.attachments["attachment://"+hash] = text
	}
	return log
}

func (l eventLog) resolve(m *message.Message) {
	attached := func(_, text string) string {
		if full, found := l.attachments[text]; found {
			return trace.Clip(full.Str())
		}
		return text
	}
	m.Text = attached("", m.Text)
	for i := range m.Results {
		m.Results[i].Output = attached("", m.Results[i].Output)
	}
	for i, call := range m.Calls {
		if strings.Contains(call.Arguments, "attachment://") {
			m.Calls[i].Arguments = jsontree.Parse(call.Arguments).Rewrite(attached)
		}
	}
}
