package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// Turn is the least that can be removed from a conversation: a message, or tool calls
// with the reasoning that led to them and their results.
type Turn struct {
	Role Role
	// Transcript is the turn as plain text, without hidden reasoning.
	Transcript string
	Calls      []ToolCall
	// Messages counts a model's reply as one, and each message of the user or of a tool as one.
	Messages int
	// Task marks the turn with the user's latest words.
	Task bool
	// Fixed marks a turn that is never removed: the task, the last turn, instructions,
	// and what answers or stands for something that the provider holds.
	Fixed bool
	// Attached means that it has images or other content that Transcript only mentions.
	Attached bool

	from, to int
}

// Turns divides the conversation.
func (r *Request) Turns() (turns []Turn) {
	joined, orphan := r.ties()
	task := r.taskAt()
	for i := range r.items {
		it := &r.items[i]
		if !joined[i] {
			turns = append(turns, Turn{Role: it.role, from: i})
		}
		t := &turns[len(turns)-1]
		t.to = i + 1
		t.Calls = append(t.Calls, it.calls...)
		t.Task = t.Task || i == task
		t.Attached = t.Attached || it.attached
		inForce := i == task || i == len(r.items)-1 || it.role == System
		tiedToProvider := it.opaque || orphan[i]
		t.Fixed = t.Fixed || inForce || tiedToProvider
		if !joined[i] || it.role != Assistant {
			t.Messages++
		}
	}
	for i := range turns {
		turns[i].Transcript = transcript(r.items[turns[i].from:turns[i].to])
	}
	return turns
}

// ties says of each item whether it is joined to the one before it, and whether it answers a call that is not in the request.
func (r *Request) ties() (joined, orphan []bool) {
	joined, orphan = make([]bool, len(r.items)), make([]bool, len(r.items))
	callAt := map[string]int{}
	// lastResult[i] is the last item that answers a call of item i.
	lastResult := make([]int, len(r.items))
	for i := range r.items {
		it := &r.items[i]
		for _, call := range it.calls {
			callAt[call.ID] = i
		}
		for _, result := range it.results {
			if at, found := callAt[result.id]; found {
				lastResult[at] = i
			} else {
				orphan[i] = true
			}
		}
	}
	for i, until := 0, 0; i < len(r.items); i++ {
		joined[i] = i > 0 && (i <= until || r.follows(&r.items[i-1], &r.items[i]))
		until = max(until, lastResult[i])
	}
	return joined, orphan
}

// follows reports whether an item may not be parted from the one before it.
func (r *Request) follows(before, it *item) bool {
	oneReply := before.role == Assistant && it.role == Assistant
	besideSystem := r.dialect == Messages && (it.role == System || before.role == System)
	return before.reasoning || oneReply || besideSystem
}

func transcript(items []item) string {
	var lines []string
	for i := range items {
		it := &items[i]
		for _, result := range it.results {
			lines = append(lines, "tool result: "+result.text)
		}
		if it.text != "" {
			lines = append(lines, fmt.Sprintf("%s: %s", it.role, it.text))
		}
		if it.attached {
			lines = append(lines, fmt.Sprintf("%s: (an attachment)", it.role))
		}
		for _, call := range it.calls {
			lines = append(lines, fmt.Sprintf("tool call: %s %s", call.Name, call.Arguments))
		}
	}
	return strings.Join(lines, "\n")
}

func (r *Request) taskAt() int {
	for i := range slices.Backward(r.items) {
		if r.items[i].speaks() {
			return i
		}
	}
	return -1
}

// Task returns the user's latest words.
func (r *Request) Task() string {
	if i := r.taskAt(); i >= 0 {
		return r.items[i].text
	}
	return ""
}

// ToolResults returns the results that SetToolResult can replace, oldest first.
func (r *Request) ToolResults() (texts []string) {
	for i := range r.items {
		for _, result := range r.items[i].results {
			if result.editable {
				texts = append(texts, result.text)
			}
		}
	}
	return texts
}

// System returns the instructions that open the request.
func (r *Request) System() string {
	var texts []string
	if name := r.systemName(); name != "" {
		texts = append(texts, textOf(r.Field(name).Get("parts").Or(r.Field(name))))
	}
	for _, it := range r.items[:r.opening()] {
		texts = append(texts, it.text)
	}
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

func (r *Request) systemName() string {
	switch r.dialect {
	case Responses:
		return "instructions"
	case Messages:
		return "system"
	case Gemini:
		return r.fields.spelling("systemInstruction", "system_instruction")
	}
	return ""
}

// opening counts the system messages at the start of the list.
func (r *Request) opening() (n int) {
	for n < len(r.items) && r.items[n].role == System {
		n++
	}
	return n
}

// prefilled reports whether the conversation ends in the start of the model's answer.
func (r *Request) prefilled() bool {
	if r.dialect == Responses || len(r.items) < 2 {
		return false
	}
	last := &r.items[len(r.items)-1]
	return last.role == Assistant && len(last.calls) == 0
}

// Prefill returns the start of the answer, if the request supplies one for the model to continue.
func (r *Request) Prefill() string {
	if r.dialect != Messages || !r.prefilled() {
		return ""
	}
	return r.items[len(r.items)-1].text
}
