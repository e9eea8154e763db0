package llm

import (
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// Draft is the request that a rung changes, in any provider's API. No edit can part a call from
// its result, or lose a field. It is valid only during the call that receives it.
type Draft struct{ inner *strategy.Draft }

// Failure returns the latest failure.
func (d *Draft) Failure() *failure.Error { return d.inner.Failure }

// Problem says what was wrong with the latest attempt, in words for the model.
func (d *Draft) Problem() string { return d.inner.Problem }

// Ask puts a question to the helper model. The call is traced, and paid for from the step's budget.
func (d *Draft) Ask(ctx context.Context, instructions, text string) (string, error) {
	return d.inner.Ask(ctx, instructions, text)
}

// Advise adds words for the model after the conversation. They stay for the step's later attempts.
func (d *Draft) Advise(text string) { d.inner.Advice = append(d.inner.Advice, text) }

// System returns the system prompt.
func (d *Draft) System() string { return d.inner.Request.System() }

// SetSystem replaces it, unless text is blank.
func (d *Draft) SetSystem(text string) { d.inner.Request.SetSystem(text) }

// Task returns the user's latest words.
func (d *Draft) Task() string { return d.inner.Request.Task() }

// SetTask replaces them, unless text is blank.
func (d *Draft) SetTask(text string) { d.inner.Request.SetTask(text) }

// ToolResults returns the text of each tool result, oldest first.
func (d *Draft) ToolResults() []string { return d.inner.Request.ToolResults() }

// SetToolResult replaces the nth of them.
func (d *Draft) SetToolResult(n int, text string) { d.inner.Request.SetToolResult(n, text) }

// Turn is the least that can be removed from a conversation: a message, or tool calls with their results.
type Turn struct {
	// Transcript is the turn as plain text.
	Transcript string
	// Fixed marks a turn that RemoveTurns leaves: instructions, the task, the last turn, and what is tied to the provider's state.
	Fixed bool
}

// Turns divides the conversation.
func (d *Draft) Turns() (turns []Turn) {
	for _, turn := range d.inner.Request.Turns() {
		turns = append(turns, Turn{turn.Transcript, turn.Fixed})
	}
	return turns
}

// RemoveTurns removes the chosen turns. A note that is not "" takes their place.
func (d *Draft) RemoveTurns(chosen func(i int, turn Turn) bool, note string) {
	d.inner.Request.Remove(func(i int, turn dialect.Turn) bool { return chosen(i, Turn{turn.Transcript, turn.Fixed}) }, note)
}
