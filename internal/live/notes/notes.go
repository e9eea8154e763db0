// Package notes words what a model is told of a call that worked, or of an answer that was held.
// An audit knows these notes by their openings, which packages unwrap and trace hold for their readers.
package notes

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/unwrap"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Replayed follows a result from the ledger.
const Replayed = notSent + " This is its result."

const notSent = unwrap.NoteReplayed + ", so it was not sent again."

// Lost stands in for the result of a write that has occurred.
func Lost(done *engine.Next) string {
	text := unwrap.NoteLost + ", but its reply was lost. Do not repeat it."
	// Without this, an audit would count the repeat as a second effect.
	if done.Attempt == 0 {
		text = notSent + "\n" + text
	}
	if done.Evidence != "" {
		text += "\nA status check shows: " + done.Evidence
	}
	return text
}

// Answered follows the result of a tool that had asked a question.
func Answered(answer string) string {
	return trace.NoteMark + "A person has answered what the tool asked: " + jsontree.Quote(answer)
}

// Degraded follows a result that is not the tool's own.
func Degraded(tool string, degraded []failure.Degradation) string {
	var sources []string
	for _, d := range degraded {
		sources = append(sources, d.Detail)
	}
	return unwrap.NoteDegraded + tool + " failed, and this result comes from " + strings.Join(sources, ", ") + ". Say so if you rely on it."
}

// HeldAnswer sends a model back.
func HeldAnswer(barred *failure.Error) string {
	return trace.NoteMark + "Your answer was held, and the user has not seen it. " + barred.Reason + " " + barred.Lifts
}

// SentBack keeps a coding agent from stopping.
func SentBack(reason string) string { return trace.SentBackOpening + reason }

// KnownFix follows a failure.
func KnownFix(advice string) string { return trace.AdviceOpening + advice }

// Warning follows a failure whose repeat would be held.
func Warning(reason, lifts string) string { return trace.NoteMark + reason + " " + lifts }
