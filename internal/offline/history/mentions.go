package history

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
)

// mentions knows what the person and the results have named.
type mentions struct {
	// searches has, for each word asked about, how far the search for it has got.
	searches map[string]search
	// asked has the latest of the person's messages, and askedUpTo is how far they were looked for.
	asked     []message
	askedUpTo int
}

type search struct {
	at    int
	found bool
}

type message struct {
	*trace.Event
	index int
	split []string
}

// searchedEvents is how far back a word is looked for among results, which keeps a long run linear.
const searchedEvents = 256

// FirstMention returns the event by which the person and the results had given every word of an id.
func (h *Run) FirstMention(id string) (index int, found bool) {
	parts := words.Split(id)
	for _, word := range parts {
		s := h.search(word)
		if !s.found {
			return 0, false
		}
		index = max(index, s.at)
	}
	return index, len(parts) > 0
}

func (h *Run) search(word string) search {
	m := &h.mentions
	if m.searches == nil {
		m.searches = map[string]search{}
	}
	s := m.searches[word]
	if from := h.now - searchedEvents; !s.found && s.at < from {
		s.at = from
		for _, asked := range h.messages() {
			if asked.index < from && slices.Contains(asked.split, word) {
				s = search{asked.index, true}
				break
			}
		}
	}
	for !s.found && s.at < h.now {
		s.found = words.Occurs(word, given(&h.events[s.at]))
		if !s.found {
			s.at++
		}
	}
	m.searches[word] = s
	return s
}

func (h *Run) messages() []message {
	m := &h.mentions
	for ; m.askedUpTo < h.now; m.askedUpTo++ {
		if e := &h.events[m.askedUpTo]; e.Type == trace.UserMessage {
			m.asked = append(m.asked[max(len(m.asked)-kept, 0):], message{e, m.askedUpTo, words.Split(e.Text)})
		}
	}
	return m.asked
}

// IsResult reports whether an event is a tool's call.
func (h *Run) IsResult(index int) bool { return h.events[index].Type == trace.ToolCall }

// AsGiven returns the id in the person's messages that is nearest to one, within some slips of the keyboard, or else that one.
func (h *Run) AsGiven(id string, slips int) string {
	// In a shorter id, two slips leave too little.
	const shortest = 6
	lower, given := strings.ToLower(id), id
	if len(id) < shortest {
		return id
	}
	for _, asked := range h.messages() {
		for _, word := range asked.split {
			if len(word) != len(lower) {
				continue
			}
			if distance := words.Distance(word, lower); distance <= slips {
				given, slips = word, distance-1
			}
		}
	}
	return given
}

// AskedTogether returns a message, before an event, in which the person named both of two values, or nil.
func (h *Run) AskedTogether(a, b string, before int) *trace.Event {
	first, second := words.Split(a), words.Split(b)
	for _, asked := range h.messages() {
		if asked.index < before && hasRun(asked.split, first) && hasRun(asked.split, second) {
			return asked.Event
		}
	}
	return nil
}

// hasRun reports whether text has the words of part, in a row.
func hasRun(text, part []string) bool {
	for i := 0; len(part) > 0 && i+len(part) <= len(text); i++ {
		if slices.Equal(text[i:i+len(part)], part) {
			return true
		}
	}
	return false
}

// given returns what an event told the agent.
func given(e *trace.Event) string {
	switch {
	case e.Type == trace.UserMessage || e.Type == trace.HumanResponse:
		return e.Text
	case e.Type != trace.ToolCall || e.Call.Result == nil:
		return ""
	case e.Call.Result.Fields == "":
		return e.Call.Result.Text()
	}
	return e.Call.Result.Text() + " " + e.Call.Result.Fields
}
