package chat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/message"
	"github.com/setback-dev/setback/internal/format/source"
)

// transcript builds a run from messages, some of which make sense only after the one before.
type transcript struct {
	*source.Builder
	// replyID and replyUsage are those of the latest reply.
	replyID    string
	replyUsage *trace.Tokens
	// written is the text of the previous message, if that had no calls of the structured kind.
	written string
}

func newTranscript(id string) *transcript {
	return &transcript{Builder: source.NewBuilder(message.OpenAIChat, id)}
}

// ToolBench speaks as the user when it makes the agent start again.
const retryPrompt = "This is not the first time you try this task"

func (t *transcript) add(v jsontree.Value) {
	t.At(v, v.Any("timestamp", "created_at", "createdAt"))
	m := message.Decode(v)
	if m.Dialect != "" {
		t.Run.Format = m.Dialect
	}
	if t.written != "" {
		t.readWritten(&m)
	}
	switch {
	case m.Role == message.Assistant:
		t.joinReply(&m)
	case m.Role == message.User && strings.HasPrefix(m.Text, retryPrompt):
		return
	case m.Role == message.User && len(m.Results) == 0:
		message.CloseWithAnswer(t.Builder)
	}
	m.AddTo(t.Builder)
	t.written = ""
	if len(m.Calls)+len(m.Results) == 0 {
		t.written = m.Text
	}
}

// addAll adds the items of a list. One that is only text is the user's request.
func (t *transcript) addAll(list jsontree.Value) {
	t.Line = max(list.Line(), t.Line)
	items := unwrapList(list)
	t.User(items.Str())
	from := len(t.Run.Events)
	for item := range items.Items() {
		if inner := asMessage(item); inner.IsSet() {
			t.add(inner)
		} else {
			t.Line = item.Line()
			t.Unknown("item", item.Get("type").Str(), item)
		}
	}
	// A list inside a string is all on that string's line.
	if list.Kind() == jsontree.String {
		t.Line = list.Line()
		for i := from; i < len(t.Run.Events); i++ {
			t.Run.Events[i].Line = t.Line
		}
	}
}

// joinReply makes one reply of the records that repeat its id and its usage.
func (t *transcript) joinReply(m *message.Message) {
	if m.ID == "" || m.ID != t.replyID || m.Usage == nil || t.replyUsage == nil {
		t.replyID, t.replyUsage = m.ID, m.Usage
		return
	}
	// A stand-in for a model may give every reply the same id, but its prompts still grow.
	if m.Usage.Input != t.replyUsage.Input {
		t.replyUsage = m.Usage
		return
	}
	t.replyUsage.Output = max(t.replyUsage.Output, m.Usage.Output)
	m.Usage, m.Continues = nil, true
}

// readWritten adds the calls in the previous message's text, if m holds their results.
func (t *transcript) readWritten(m *message.Message) {
	results, text := m.Results, m.Text
	if len(results) == 1 {
		text = results[0].Output
	}
	if written := message.WrittenResults(text); len(written) > 0 && len(m.Calls) == 0 {
		results = written
	}
	if len(results) == 0 || t.Waiting("") != nil {
		return
	}
	calls := message.WrittenCalls(t.written, results[0].Name)
	if len(calls) == 0 {
		return
	}
	t.Reply()
	for _, call := range calls {
		t.Call(call.ID, call.Name, call.Arguments)
	}
	*m = message.Message{Role: message.Tool, Results: results}
}

// addCallsBeside reads the calls that a record lists apart from its messages, and puts them before the last
// words. If it holds results in some other shape, it must not pass as a run without calls.
func (t *transcript) addCallsBeside(record jsontree.Value, read ...jsontree.Value) {
	var unread jsontree.Field
	for name, field := range record.Fields() {
		if m, found := message.FinishedCalls(field); found {
			t.Line = field.Line()
			t.beforeLastWords(&m)
			// The messages may hold the same results, without their calls.
			t.Run.Unread = slices.DeleteFunc(t.Run.Unread, func(u trace.Unread) bool {
				return u.What == source.StrayResult && u.Count <= len(slices.Collect(field.Items()))
			})
			return
		}
		if !slices.Contains(read, field) && source.HoldsResult(field) && len(search(field, searchDepth)) == 0 {
			unread = jsontree.Field{Name: name, Value: field}
		}
	}
	if unread.Value.IsSet() && len(t.Run.Unread) == 0 {
		t.Line = unread.Value.Line()
		t.Unread(fmt.Sprintf("field %q with tools' results", unread.Name))
	}
}

func (t *transcript) beforeLastWords(m *message.Message) {
	var words []trace.Event
	if last := len(t.Run.Events) - 1; last >= 0 && t.Run.Events[last].Type == trace.Progress {
		words, t.Run.Events = []trace.Event{t.Run.Events[last]}, t.Run.Events[:last]
	}
	m.AddTo(t.Builder)
	t.Run.Events = append(t.Run.Events, words...)
}

func (t *transcript) close() *source.Builder {
	message.CloseWithAnswer(t.Builder)
	return t.Builder
}
