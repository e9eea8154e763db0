package llm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// Strategies say how a model's request may change after a failure that waiting cannot cure. The contract still
// decides whether and when. They are safe to share, and serve a Client and setbackhttp's model transport alike.
type Strategies strategy.Plan

// StrategyOptions configure Strategies. The zero value is every strategy, with its built-in rungs.
type StrategyOptions struct {
	// Only, if not nil, lists the strategies to use: any of failure.ReduceContext, MutatePrompt, EscalateModel and DecomposeTask.
	Only []failure.Decision

	// Schema is a JSON Schema for the text of every answer. Left nil, a request's own response format is checked.
	Schema json.RawMessage
	// Validate judges a reply that has passed the schemas, tool calls included.
	// Its error is a reasoning_error, and the model is told its text.
	Validate func(context.Context, *Reply) error

	// Reductions and Mutations, if not nil, replace the ladders. Each rung is used at most once a step.
	Reductions, Mutations []Rung
	// Brief, if set, replaces the note that tells a stronger model what failed.
	Brief func(context.Context, *Draft) error
	// Split, if set, returns the instructions for at most 32 parts of a task. After an overflow each is sent
	// alone; otherwise it follows the conversation and the parts before it.
	Split func(context.Context, *Draft) ([]string, error)
	// Synthesise, if set, turns the draft into the request that joins the parts' answers.
	Synthesise func(context.Context, *Draft, []Part) error
	// HelperModel writes summaries and restatements. Left "", the step's own model does.
	HelperModel string
}

// Part is a finished part of a decomposed task.
type Part struct{ Instruction, Answer string }

// NewStrategies checks the options and compiles the schema, which may not refer to a file or a URL.
func NewStrategies(o StrategyOptions) (*Strategies, error) {
	options := strategy.Options{
		Changes: o.Only, Schema: o.Schema, Validate: validator(o.Validate), HelperModel: o.HelperModel,
		Reductions: ladder(o.Reductions), Mutations: ladder(o.Mutations), Brief: edit(o.Brief),
	}
	if o.Only == nil {
		options.Changes = strategy.All()
	}
	// Failing a reply that nothing can then improve would only take it from the caller.
	options.Check = slices.ContainsFunc(options.Changes, func(d failure.Decision) bool { return d != failure.ReduceContext })
	if o.Split != nil {
		options.Split = func(ctx context.Context, d *strategy.Draft) ([]string, error) { return o.Split(ctx, &Draft{d}) }
	}
	if o.Synthesise != nil {
		options.Synthesise = func(ctx context.Context, d *strategy.Draft, done []strategy.Part) error {
			parts := make([]Part, len(done))
			for i, part := range done {
				parts[i] = Part(part)
			}
			return o.Synthesise(ctx, &Draft{d}, parts)
		}
	}
	plan, err := strategy.NewPlan(options)
	if err != nil {
		return nil, fmt.Errorf("llm: %w", err)
	}
	return (*Strategies)(plan), nil
}

func validator(validate func(context.Context, *Reply) error) func(context.Context, *dialect.Reply) error {
	if validate == nil {
		return nil
	}
	return func(ctx context.Context, reply *dialect.Reply) error { return validate(ctx, replyOf(reply)) }
}

func edit(apply func(context.Context, *Draft) error) func(context.Context, *strategy.Draft) error {
	if apply == nil {
		return nil
	}
	return func(ctx context.Context, d *strategy.Draft) error { return apply(ctx, &Draft{d}) }
}

func ladder(rungs []Rung) []strategy.Rung {
	if rungs == nil {
		return nil
	}
	converted := make([]strategy.Rung, len(rungs))
	for i, rung := range rungs {
		converted[i] = strategy.Rung{Note: rung.Note, Apply: edit(rung.Apply)}
	}
	return converted
}

// Rung is one way to change a request. It is skipped, at no cost in attempts, if Apply returns an error
// or changes nothing. A rung of context reduction is also skipped unless it shrinks the request.
type Rung struct {
	// Note says what it did, in the trace and in Reply.Degraded.
	Note  string
	Apply func(context.Context, *Draft) error
}

func builtIn(rung strategy.Rung) Rung {
	return Rung{rung.Note, func(ctx context.Context, d *Draft) error { return rung.Apply(ctx, d.inner) }}
}

// SummariseOldMessages has a model summarise all but the latest keep messages. It is the first reduction, with 5.
func SummariseOldMessages(keep int) Rung { return builtIn(strategy.Summarise(keep)) }

// DropOldToolResults empties all but the latest keep results. It is the second reduction, with 3.
func DropOldToolResults(keep int) Rung { return builtIn(strategy.DropToolResults(keep)) }

// ShortenSystemPrompt has a model rewrite the system prompt within maxTokens. It is the third reduction, with 2000.
func ShortenSystemPrompt(maxTokens int) Rung { return builtIn(strategy.ShortenSystem(maxTokens)) }

// DropIrrelevant removes turns that share less than threshold of their words with the task. It is the last reduction, with 0.3.
func DropIrrelevant(threshold float64) Rung { return builtIn(strategy.DropIrrelevant(threshold)) }

// StateConstraint tells the model which constraint it broke. It is the first mutation.
func StateConstraint() Rung { return builtIn(strategy.StateConstraint()) }

// ShowExample shows JSON made up from the schema that was broken. It is the second mutation.
func ShowExample() Rung { return builtIn(strategy.ShowExample()) }

// Simplify has a model restate the task as a few plain instructions. It is the third mutation.
func Simplify() Rung { return builtIn(strategy.Simplify()) }

// StepByStep asks for reasoning before the answer. It is the last mutation.
func StepByStep() Rung { return builtIn(strategy.StepByStep()) }
