package message

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// AddTo adds the message's events to a run.
func (m *Message) AddTo(b *source.Builder) {
	for _, what := range m.Unread {
		b.Unread(what)
	}
	for _, r := range m.Results {
		if !r.answer(b) {
			b.Unread(source.StrayResult)
		}
		b.Reply()
	}
	switch {
	case m.Response != "":
		b.Add(trace.HumanResponse).Detail = &trace.Detail{Response: m.Response}
	case m.Role == User && len(m.Results) == 0:
		b.User(m.Text)
	case m.Role == Assistant:
		if !m.Continues {
			b.Reply()
		}
		if m.Usage != nil {
			b.Model(m.Model, m.Usage)
		}
		b.Say(m.Text)
		for _, c := range m.Calls {
			b.Call(c.ID, c.Name, c.Arguments)
		}
	}
	for i := range m.Then {
		m.Then[i].AddTo(b)
	}
}

// answer goes by id. Where the call or the result has none, it goes by name and order.
func (r *Result) answer(b *source.Builder) bool {
	if r.ID != "" && b.Answer(r.ID, r.Result) != nil {
		return true
	}
	if waiting := b.Waiting(r.Name); waiting != nil && r.ID == "" {
		return b.Answer(waiting.ID, r.Result) != nil
	}
	return b.Answer("", r.Result) != nil
}

// Some harnesses have the agent end its turn by calling one of these.
var answerTools = []string{"finish", "final_answer", "final_result", "attempt_completion", "submit_answer"}

// CloseWithAnswer turns the arguments of a closing call into the agent's answer,
// if the run's latest event is such a call and it has not failed. It reports whether it did.
func CloseWithAnswer(b *source.Builder) bool {
	if len(b.Run.Events) == 0 {
		return false
	}
	e := &b.Run.Events[len(b.Run.Events)-1]
	if e.Type != trace.ToolCall || !slices.Contains(answerTools, strings.ToLower(e.Call.Name)) {
		return false
	}
	if e.Call.Result == nil {
		b.Answer(e.ID, trace.Result{Status: trace.Success})
	}
	if r := e.Call.Result; r == nil || (r.Status != "" && r.Status != trace.Success) {
		return false
	}
	// What the answer mentions was not reached by this call.
	arguments := jsontree.Parse(e.Call.Arguments)
	e.Call.Arguments, e.Call.Effect = "{}", trace.Read
	if arguments.Get("return_type").Is("give_up_and_restart") {
		b.End(trace.Detail{Status: failure.StatusFailed})
	} else if !arguments.IsEmpty() {
		b.Say(arguments.Any("final_answer", "answer", "result", "message", "response").Or(arguments).Text())
	}
	return true
}
