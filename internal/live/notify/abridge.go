package notify

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/redact"
)

// cutNotice ends a text that is not whole, so that nobody takes the part for all of it.
const cutNotice = "… [cut short: the inbox has the rest]"

// cut returns at most limit characters, the notice among them.
func cut(text string, limit int) string {
	count, kept := 0, 0
	for at := range text {
		if count == limit-len(cutNotice) {
			kept = at
		}
		count++
		if count > limit {
			return text[:kept] + cutNotice
		}
	}
	return text
}

// abridged masks and bounds what leaves the ledger. The page has the rest.
func abridged(e Escalation) Escalation {
	const longest, mostItems = 2000, 20
	e.Tried = slices.Clone(e.Tried[max(len(e.Tried)-mostItems, 0):])
	e.Effects = slices.Clone(e.Effects[max(len(e.Effects)-mostItems, 0):])
	texts := []*string{&e.Step, &e.Tool, &e.Summary, &e.Arguments, &e.Message, &e.Needs, &e.Check}
	for i := range e.Tried {
		texts = append(texts, &e.Tried[i])
	}
	for i := range e.Effects {
		made := &e.Effects[i]
		texts = append(texts, &made.Step, &made.Tool, &made.Arguments, &made.Cleanup)
	}
	if e.Undo != nil {
		e.Undo = new(*e.Undo)
		texts = append(texts, &e.Undo.Tool, &e.Undo.Arguments)
	}
	if e.Decision != nil {
		texts = append(texts, &e.Decision.Text)
	}
	for _, text := range texts {
		*text = cut(redact.Field("", *text), longest)
	}
	return e
}
