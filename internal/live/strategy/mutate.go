package strategy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
)

// promptMutation climbs a ladder of ways to tell the model what was wrong with its reply.
func promptMutation() strategy {
	return strategy{
		decision: failure.MutatePrompt,
		suits:    (*Step).answered,
		revise: func(s *Step, ctx context.Context, next *engine.Next) (engine.Revision, bool) {
			differs := func(r *dialect.Request) bool { return !bytes.Equal(r.Bytes(), s.sent.Bytes()) }
			return s.climb(ctx, next, s.plan.options.Mutations, &s.mutations, differs)
		},
	}
}

// Mutations returns the built-in ladder of prompt mutation. Its rungs only add to the end of
// the conversation, so none loses the user's words or the provider's cache.
func Mutations() []Rung { return []Rung{StateConstraint(), ShowExample(), Simplify(), StepByStep()} }

var errNotApplicable = errors.New("the rung does not apply")

// correct says what was wrong with the latest reply, in place of what was said of an earlier one.
func (d *Draft) correct() {
	d.Correction = fmt.Sprintf("A reply to this was rejected because %s. Reply afresh without that fault, and do not mention it.",
		strings.TrimSuffix(excerpt(d.Problem, 800), "."))
}

// StateConstraint tells the model which constraint it broke.
func StateConstraint() Rung {
	return Rung{"stated the broken constraint", func(_ context.Context, d *Draft) error {
		d.correct()
		if _, json := d.step.format(); json && !d.step.faultInCall() {
			d.Advice = append(d.Advice, "The answer is one JSON value, with no code fence or other text around it.")
		}
		return nil
	}}
}

func (s *Step) faultInCall() bool { return s.fault != nil && s.fault.tool != "" }

// ShowExample shows JSON made up from the schema that was broken, or failing that the schema.
func ShowExample() Rung {
	return Rung{"added an example of the expected output", func(_ context.Context, d *Draft) error {
		found := d.step.fault
		if found == nil || found.schema == nil {
			return errNotApplicable
		}
		d.correct()
		subject := "The answer"
		if found.tool != "" {
			subject = "The JSON that " + found.tool + " takes"
		}
		if example := found.schema.example(); example != "" {
			d.Advice = append(d.Advice, subject+" looks like this example. Copy its shape, never its values:\n"+example)
		} else {
			d.Advice = append(d.Advice, subject+" must match this JSON Schema:\n"+excerpt(found.schema.source, 2000))
		}
		return nil
	}}
}

const simplifyInstructions = "Restate the request below as a short numbered list of plain instructions. Keep every requirement, " +
	"refer to its data instead of copying it, and make the list prevent the fault named at the end. Do not carry it out."

// Simplify has the helper model restate the task as a few plain instructions.
func Simplify() Rung {
	return Rung{"simplified the instructions", func(ctx context.Context, d *Draft) error {
		text := excerpt(d.Request.System(), 1000) + "\n\n" + excerpt(d.Request.Task(), 2000) + "\n\nThe fault: " + excerpt(d.Problem, 800)
		plain, err := d.Ask(ctx, simplifyInstructions, strings.TrimSpace(text))
		if err != nil {
			return err
		}
		d.correct()
		d.Advice = append(d.Advice, "Put simply, this is the task. Do not repeat what is already done.\n"+plain)
		return nil
	}}
}

// StepByStep asks for reasoning before the answer. Where the answer is JSON, Review takes the reasoning off again.
func StepByStep() Rung {
	return Rung{"asked for step-by-step reasoning", func(_ context.Context, d *Draft) error {
		d.correct()
		advice := "Work through this step by step, and check each step, before you answer."
		_, json := d.step.format()
		// A provider that enforces the format leaves no room in front of the JSON.
		if _, enforced := d.Request.Format(); json && !enforced && d.Request.Prefill() == "" {
			advice += " This time, write the steps first, and end with the JSON on a line of its own."
			d.reasons = true
		}
		d.Advice = append(d.Advice, advice)
		return nil
	}}
}
