package source

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
)

// What Setback's hook leaves in a session.

// StopBlocked reads why the harness did not let the agent stop. If the hook was the cause, the answer was held.
func (b *Builder) StopBlocked(reason string) {
	if !strings.Contains(reason, trace.SentBackOpening) {
		return
	}
	for i, e := range slices.Backward(b.Run.Events) {
		if e.Type == trace.Progress {
			b.Run.Events[i].Type, b.Run.Events[i].Detail = trace.FinalAnswer, &trace.Detail{Held: true}
		}
		if e.Type != trace.ModelCall {
			return
		}
	}
}

// Asked reads the question with which some hook put a call to a person, before the call has its result.
func (b *Builder) Asked(id, question string) {
	if waiting := b.unanswered[id]; len(waiting) > 0 && strings.HasPrefix(question, trace.NoteMark) && !b.overflow {
		b.Run.Events[waiting[len(waiting)-1]].Call.Asked = true
	}
}

// WithoutNote takes off what the hook has added to the end of a tool's own words.
func WithoutNote(text string) string {
	if at := strings.LastIndex(text, "\n\n"+trace.NoteMark); at >= 0 {
		return text[:at]
	}
	return text
}
