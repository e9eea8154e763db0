package trace

import (
	"fmt"
	"slices"
	"strings"
)

// Unread counts one kind of thing in a recording that was not understood, and
// that could hold a call, a result or a turn. A run with any gets no clean bill.
type Unread struct {
	// What names one of them, such as `record of type "tool_batch"`.
	What  string `json:"what"`
	Count int    `json:"count"`
	// File and Line place the first. File is empty for the run's own source.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Kinds are named after the input's own words, so their number and length are bounded.
const (
	maxUnreadKinds = 16
	maxUnreadName  = 120
	otherUnread    = "thing of another kind"
)

// AddUnread adds more to the entry of its kind, or as a new entry.
func AddUnread(list []Unread, more Unread) []Unread {
	if len(more.What) > maxUnreadName {
		more.What = strings.ToValidUTF8(more.What[:maxUnreadName], "") + "…"
	}
	at := slices.IndexFunc(list, func(u Unread) bool { return u.What == more.What })
	switch {
	case at >= 0:
		list[at].Count += more.Count
		return list
	case len(list) >= maxUnreadKinds && more.What != otherUnread:
		more.What = otherUnread
		return AddUnread(list, more)
	}
	return append(list, more)
}

// String gives the count, the kind and the line.
func (u Unread) String() string {
	switch {
	case u.Line == 0:
		return fmt.Sprintf("%d × %s", u.Count, u.What)
	case u.Count == 1:
		return fmt.Sprintf("1 × %s, at line %d", u.What, u.Line)
	}
	return fmt.Sprintf("%d × %s, the first at line %d", u.Count, u.What, u.Line)
}

// UnreadPhrase lists the entries on one line.
func UnreadPhrase(list []Unread) string {
	phrases := make([]string, len(list))
	for i, u := range list {
		phrases[i] = u.String()
	}
	return strings.Join(phrases, "; ")
}

// Unanswered counts the tool calls that have no result though their agent went on, so
// that the result must have been lost. The last calls of a trace may still be running.
func (r *Run) Unanswered() Unread {
	lost := Unread{What: "call without a result"}
	// waiting has each agent's latest calls that have no result, which were issued together.
	var waiting map[string][]*Event
	for i := range r.Events {
		e := &r.Events[i]
		if calls := waiting[e.Agent]; len(calls) > 0 && e.movesOnFrom(calls[0]) {
			if lost.Count == 0 {
				lost.File, lost.Line = calls[0].File, calls[0].Line
			}
			lost.Count += len(calls)
			delete(waiting, e.Agent)
		}
		if e.Type == ToolCall && e.Call.Result == nil {
			if waiting == nil {
				waiting = map[string][]*Event{}
			}
			waiting[e.Agent] = append(waiting[e.Agent], e)
		}
	}
	return lost
}

// movesOnFrom reports whether e would come only after the call had returned.
func (e *Event) movesOnFrom(call *Event) bool {
	if e.Type == ToolCall {
		return e.Group == "" || e.Group != call.Group
	}
	return e.Type == UserMessage || e.Type == FinalAnswer
}
