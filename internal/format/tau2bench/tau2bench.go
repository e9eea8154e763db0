// Package tau2bench reads tau2-bench results: one file, or a simulation a file.
package tau2bench

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

const name = "tau2-bench"

// Format is a tau2-bench result.
var Format = source.Format{Name: name, Detect: detect, Lists: []string{"simulations"}, Open: open}

func detect(v jsontree.Value) bool {
	return v.Get("simulations").Kind() == jsontree.Array || v.Has("task_id", "termination_reason")
}

func open(f *source.File) source.Reader {
	return source.ReaderFunc(func(r jsontree.Record) bool {
		if !detect(r.Value) {
			return false
		}
		model := r.Get("info", "agent_info", "llm").Str()
		domain := r.Get("info", "environment_info", "domain_name").Str()
		decode := func(v jsontree.Value) []*source.Builder { return []*source.Builder{simulation(v, model, domain)} }
		if r.Has("task_id") {
			f.Later(r.Value, decode)
		}
		for v := range r.Get("simulations").Items() {
			f.Later(v, decode)
		}
		return true
	})
}

var stopMarkers = []string{"###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###"}

func simulation(v jsontree.Value, model, domain string) *source.Builder {
	b := source.NewBuilder(name, v.Get("id").Text())
	b.Run.Task = v.Get("task_id").Text()
	b.Run.Label("model", model)
	b.Run.Label("domain", domain)
	if v.Get("messages").IsEmpty() && !v.Get("ticks").IsEmpty() {
		b.Line = v.Line()
		b.Unread("simulation in voice ticks")
	}
	for item := range v.Get("messages").Items() {
		// The simulated user has tools too. Their failures are not the agent's.
		if item.Get("requestor").IsFold("user") {
			continue
		}
		b.At(item, item.Get("timestamp"))
		m := message.Decode(item)
		if m.Role == message.Assistant && m.Usage != nil {
			b.Model(model, m.Usage).Cost, m.Usage = source.Cost(item.Get("cost")), nil
			if problem := item.Get("errors").First(); problem.IsSet() && m.Text == "" && len(m.Calls) == 0 {
				b.Malformed(problem.Text())
			}
		}
		for _, marker := range stopMarkers {
			m.Text = strings.ReplaceAll(m.Text, marker, "")
		}
		m.AddTo(b)
	}
	reason := strings.ToLower(v.Get("termination_reason").Str())
	b.Time = trace.ParseTime(v.Get("end_time"))
	b.End(trace.Detail{TaskSuccess: source.Reward(v.Get("reward_info", "reward")), CutOff: reason != "user_stop" && reason != "agent_stop"})
	return b
}
