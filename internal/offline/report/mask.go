package report

import (
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/format"
)

func shown(text string) string { return redact.Plain(redact.Secrets(text)) }

// shownNotes makes the notes on input fit to show: they quote the files that they are about.
func shownNotes(notes []format.Note) []format.Note {
	fit := make([]format.Note, len(notes))
	for i, note := range notes {
		fit[i] = format.Note{Path: redact.Plain(note.Path), Message: shown(note.Message)}
	}
	return fit
}
