package setback

import (
	"context"
	"encoding/json"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

// Escalation is a matter for a person. Secrets in it are masked, but its texts are otherwise
// whatever tools and models wrote: escape them wherever they are shown.
type Escalation struct {
	ID string
	// Kind is approval, question, unknown_effect, failure, notice, contradiction or cleanup.
	Kind            string
	Run, Step, Tool string
	Arguments       json.RawMessage
	Class           failure.Class
	Record          failure.Record
	// Summary says what is stuck, and Message what the tool said.
	Summary, Message string
	// Needs says what is asked of the person, Check where to look, and Silence what happens if nobody answers.
	Needs, Check, Silence string
	// Tried lists the attempts, and Effects what the run has already done.
	Tried   []string
	Effects []Effect
	// Routes names who the contract wants notified.
	Routes  []string
	Choices []Choice
	// UndoTool and UndoArguments are the call that approving a cleanup allows, if there is one.
	UndoTool      string
	UndoArguments json.RawMessage
	// Deadline is the zero time if there is none.
	Deadline time.Time
}

// Choice is what a person decides.
type Choice string

// The choices. An escalation lists those that it takes.
const (
	Approve Choice = "approve"
	Deny    Choice = "deny"
	// Answer gives a tool the information that it asked for, as Attempt.Answer.
	Answer Choice = "answer"
	// Done and NotDone settle an unknown effect. Done also marks a cleanup as done by hand.
	Done    Choice = "done"
	NotDone Choice = "not_done"
	// VerifyAgain repeats the status check, and Retry gives a failed step a new budget.
	VerifyAgain Choice = "verify"
	Retry       Choice = "retry"
	// Stop refuses the run's further steps. It leaves an unknown effect in doubt.
	Stop    Choice = "stop"
	Dismiss Choice = "dismiss"
)

// Decision is a person's answer to an escalation.
type Decision struct {
	Choice Choice
	// By names the person, and is required.
	By string
	// Text is the answer to a question, or else a note.
	Text string
	// Result, only with Done, is the JSON that the step then returns.
	Result string
}

// ErrDecided is a decision on an escalation that is no longer open.
var ErrDecided = store.ErrDecided

func publicEscalation(e *store.Escalation) Escalation {
	b := &e.Brief
	out := Escalation{
		ID: e.ID, Kind: string(e.Kind), Run: e.Run, Step: e.Step, Tool: e.Tool, Class: e.Class, Record: b.Record, Summary: b.Summary, Message: b.Message,
		Needs: b.Needs, Check: b.Check, Silence: b.Silence, Tried: b.Tried, Effects: publicEffects(b.Effects), Routes: e.Routes, Deadline: e.Deadline,
	}
	if b.Arguments != "" {
		out.Arguments = json.RawMessage(b.Arguments)
	}
	if b.Undo != nil {
		out.UndoTool, out.UndoArguments = b.Undo.Tool, json.RawMessage(b.Undo.Arguments)
	}
	for _, choice := range e.Choices() {
		out.Choices = append(out.Choices, Choice(choice))
	}
	return out
}

// Escalations lists the open escalations in the ledger, newest first. They include
// the writes that a process left in doubt and has not come back for.
func (g *Guard) Escalations(ctx context.Context) ([]Escalation, error) {
	if err := g.engine().Err(); err != nil {
		return nil, err
	}
	if err := g.engine().Sweep(ctx); err != nil {
		return nil, err
	}
	open, err := g.engine().Store().Escalations(ctx, store.Filter{OnlyOpen: true})
	list := make([]Escalation, len(open))
	for i := range open {
		list[i] = publicEscalation(&open[i])
	}
	return list, err
}

// Decide records a person's decision, as the inbox does. The step acts on it when it is next called.
func (g *Guard) Decide(ctx context.Context, id string, d Decision) error {
	if err := g.engine().Err(); err != nil {
		return err
	}
	_, err := g.engine().Store().Decide(ctx, id, store.Decision{Choice: store.Choice(d.Choice), By: d.By, Text: d.Text, Result: d.Result})
	return err
}

// Wait returns once an escalation, such as [failure.Error.Escalation], has been decided, has expired
// or no longer matters. Call the step again to learn which.
func (g *Guard) Wait(ctx context.Context, id string) error {
	if err := g.engine().Err(); err != nil {
		return err
	}
	_, err := g.engine().Wait(ctx, id)
	return err
}
