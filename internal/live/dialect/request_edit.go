package dialect

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// edited notes a change at the item from, or in front of it.
//
// Anthropic binds a thinking block to all that precedes it, so the blocks from there on are removed.
// The provider can be asked to drop them itself, but models that do not bind reject that field.
func (r *Request) edited(from int) {
	r.source, r.listed = nil, true
	for i := from; i < len(r.items) && r.dialect == Messages; i++ {
		if !r.items[i].thinks {
			continue
		}
		var blocks []string
		for block := range r.content(i).Items() {
			if !isThinking(block) {
				blocks = append(blocks, string(block.Raw()))
			}
		}
		if len(blocks) == 0 {
			blocks = []string{r.textBlock("(no reply)")}
		}
		r.setField(i, "content", jsonArray(blocks...))
		if r.inOpenLoop(i) {
			r.stopThinking()
		}
	}
}

// inOpenLoop reports whether the model has called tools at item i and in every reply since.
func (r *Request) inOpenLoop(i int) bool {
	return !slices.ContainsFunc(r.items[i:], func(it item) bool { return it.role == Assistant && len(it.calls) == 0 })
}

// stopThinking turns budgeted thinking off, since that mode wants an open tool loop to show its thinking.
func (r *Request) stopThinking() {
	if !r.Field("thinking").Get("type").Is("enabled") {
		return
	}
	r.unset("thinking")
	if management := r.Field("context_management"); management.Get("edits").IsSet() {
		edits := slices.DeleteFunc(elementsOf(management.Get("edits")), func(edit string) bool {
			return strings.HasPrefix(jsontree.Parse(edit).Get("type").Str(), "clear_thinking")
		})
		r.set("context_management", objectOf(management).with("edits", jsonArray(edits...)).String())
	}
}

// DropThinking removes every thinking block, and reports whether there was one.
func (r *Request) DropThinking() bool {
	if r.dialect != Messages || !slices.ContainsFunc(r.items, func(it item) bool { return it.thinks }) {
		return false
	}
	r.edited(0)
	return true
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// Append adds the user's words at the end, where they leave the provider's cache and earlier thinking valid.
func (r *Request) Append(text string) {
	if blank(text) {
		return
	}
	at := len(r.items)
	if r.prefilled() {
		at--
	}
	if r.dialect == Messages {
		// Nothing may come between a paused turn, or a late system message, and the reply.
		for at > 0 && r.items[at-1].role != User {
			at--
		}
	}
	r.edited(r.insert(at, text))
}

// insert puts the user's words in front of the item at, and returns the item that holds them.
// It joins a neighbouring message of the user's, since some servers insist that roles alternate.
func (r *Request) insert(at int, text string) int {
	// Gemini wants the results of calls in a turn of their own.
	followsResults := r.dialect == Gemini && at > 0 && len(r.items[at-1].results) > 0
	switch {
	case at > 0 && r.items[at-1].role == User && !followsResults:
		r.addText(at-1, text, false)
		return at - 1
	case at < len(r.items) && r.items[at].role == User && len(r.items[at].results) == 0:
		r.addText(at, text, true)
	default:
		r.items = slices.Insert(r.items, at, r.message(User, text))
	}
	return at
}

// Remove takes out the chosen turns that are not Fixed, and returns how many. A note that is not "" takes the place of the last.
func (r *Request) Remove(chosen func(i int, turn Turn) bool, note string) (removed int) {
	var kept []item
	first, last := 0, 0
	for i, turn := range r.Turns() {
		if turn.Fixed || !chosen(i, turn) {
			kept = append(kept, r.items[turn.from:turn.to]...)
			continue
		}
		removed++
		if removed == 1 {
			first = len(kept)
		}
		last = len(kept)
	}
	if removed == 0 {
		return 0
	}
	r.items = kept
	if !blank(note) {
		first = min(first, r.insert(last, note))
	}
	start := r.opening()
	modelSpeaksFirst := start < len(r.items) && r.items[start].role == Assistant
	if modelSpeaksFirst && first <= start && !r.Stateful() {
		r.insert(start, "(Earlier messages were left out.)")
	}
	r.edited(first)
	return removed
}

// Restart replaces the whole conversation, but for its opening instructions, with one message of the user's.
func (r *Request) Restart(text string) {
	rest := []item{r.message(User, text)}
	if r.Prefill() != "" {
		rest = append(rest, r.items[len(r.items)-1])
	}
	r.items = append(r.items[:r.opening()], rest...)
	r.edited(0)
}

// SetTask replaces the text of the user's latest message. Its attachments and tool results stay.
func (r *Request) SetTask(text string) {
	if i := r.taskAt(); i >= 0 && !blank(text) {
		r.setField(i, r.contentName(), r.withText(r.content(i), text))
		r.edited(i)
	}
}

// SetToolResult replaces the nth of ToolResults with a text. The call keeps an answer.
func (r *Request) SetToolResult(n int, text string) {
	if blank(text) {
		text = "(empty)"
	}
	for i := range r.items {
		nth := 0
		for _, result := range r.items[i].results {
			if !result.editable {
				continue
			}
			if n == 0 {
				r.setResult(i, nth, jsontree.Quote(text))
				r.edited(i)
				return
			}
			n, nth = n-1, nth+1
		}
	}
}

func (r *Request) setResult(i, nth int, json string) {
	v := jsontree.Parse(r.items[i].json)
	switch {
	case r.dialect == Gemini:
		r.setField(i, "parts", withGeminiResult(v.Get("parts"), nth, json))
	case r.items[i].role != ToolRole:
		var blocks []string
		for block := range v.Get("content").Items() {
			source := string(block.Raw())
			if block.Get("type").Is("tool_result") {
				if nth == 0 {
					source = objectOf(block).with("content", json).String()
				}
				nth--
			}
			blocks = append(blocks, source)
		}
		r.setField(i, "content", jsonArray(blocks...))
	case strings.HasSuffix(v.Get("type").Str(), "_output"):
		r.setField(i, "output", json)
	default:
		r.setField(i, "content", json)
	}
}

// SetSystem replaces the instructions that open the request.
func (r *Request) SetSystem(text string) {
	if blank(text) || text == r.System() {
		return
	}
	name, opening := r.systemName(), r.opening()
	switch {
	case r.dialect == Gemini:
		r.set(name, jsonObject("parts", jsonArray(r.textBlock(text))))
	case opening > 0 && r.Field(name).IsEmpty():
		r.setField(0, "content", r.withText(r.content(0), text))
		r.items = slices.Delete(r.items, 1, opening)
	case name == "":
		r.items = slices.Insert(r.items, 0, r.message(System, text))
	default:
		r.set(name, r.withText(r.Field(name), text))
		r.items = r.items[opening:]
	}
	r.edited(0)
}
