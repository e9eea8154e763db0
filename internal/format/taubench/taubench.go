// Package taubench reads tau-bench results, with tool calls or in ReAct's text form.
package taubench

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

// Format is a tau-bench result.
var Format = source.Documents("tau-bench", func(v jsontree.Value) bool { return v.Has("traj", "task_id") }, decode)

// The simulated user ends the conversation with this.
const stopMarker = "###STOP###"

func decode(b *source.Builder, v jsontree.Value) {
	b.Run.Task = v.Get("task_id").Text()
	b.Run.ID = "task-" + b.Run.Task
	if trial := v.Get("trial").Text(); trial != "" {
		b.Run.ID += "-trial-" + trial
	}
	finished := false
	for item := range v.Get("traj").Items() {
		b.Line = item.Line()
		m := message.Decode(item)
		m.Text = withoutThinking(m.Text)
		if output, ok := strings.CutPrefix(m.Text, "API output:"); ok && m.Role == message.User {
			m = message.Message{Role: message.Tool, Results: []message.Result{message.Output(strings.TrimSpace(output))}}
		} else if m.Role == message.Assistant && len(m.Calls) == 0 {
			readAction(&m)
		}
		switch {
		case m.Role == message.User:
			finished = strings.Contains(m.Text, stopMarker)
			m.Text = strings.ReplaceAll(m.Text, stopMarker, "")
		case len(m.Calls) > 0:
			finished = m.Calls[0].Name == "transfer_to_human_agents"
		}
		m.AddTo(b)
	}
	b.End(trace.Detail{TaskSuccess: source.Reward(v.Get("reward")), CutOff: !finished})
}

func withoutThinking(text string) string {
	if _, after, found := strings.Cut(text, "</think>"); found {
		return strings.TrimSpace(after)
	}
	return text
}

// readAction turns ReAct's "Action: {...}" into a call, or into speech if it responds.
func readAction(m *message.Message) {
	const mark = "Action:"
	if !strings.Contains(m.Text, mark) {
		return
	}
	m.Text = strings.TrimSpace(m.Text[strings.LastIndex(m.Text, mark)+len(mark):])
	action := jsontree.Parse(m.Text)
	switch name := action.Get("name").Str(); name {
	case "":
	case "respond":
		m.Text = action.Get("arguments", "content").Text()
	default:
		m.Text, m.Calls = "", []message.Call{{Name: name, Arguments: trace.Arguments(action.Get("arguments"))}}
	}
}
