// Package strategy changes a model's request after a failure that waiting cannot cure: it reduces context,
// mutates the prompt, briefs a stronger model, or solves the task in parts. The engine says which, and when.
package strategy

import (
	"context"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
)

// Rung is one way to change a request. It is skipped if Apply fails or changes nothing.
type Rung struct {
	// Note says what it did, for the trace and the reply's degradations.
	Note  string
	Apply func(context.Context, *Draft) error
}

// Options say how a Plan differs from the built-in one.
type Options struct {
	// Changes are the strategies that may be used: any of All.
	Changes []failure.Decision

	// Check holds replies to their request's own response format and tool schemas.
	// Schema, a JSON Schema for the text of an answer, and Validate imply it.
	Check    bool
	Schema   []byte
	Validate func(context.Context, *dialect.Reply) error

	// A nil ladder is the built-in one.
	Reductions, Mutations []Rung
	// Brief prepares the request for a stronger model.
	Brief func(context.Context, *Draft) error
	// Split returns the instructions for the parts of a task, and Synthesise prepares the request that joins their answers.
	Split      func(context.Context, *Draft) ([]string, error)
	Synthesise func(context.Context, *Draft, []Part) error
	// HelperModel writes summaries and restatements. Left "", the step's model does.
	HelperModel string
}

// Plan is a set of strategies, and is safe to share. A nil Plan changes and checks nothing.
type Plan struct {
	options Options
	schema  *schema
	schemas *schemaCache
}

// NewPlan checks the options and compiles the schema.
func NewPlan(o Options) (*Plan, error) {
	for _, d := range o.Changes {
		if !slices.Contains(All(), d) {
			return nil, fmt.Errorf("%q is not a model strategy: choose from %v", d, All())
		}
	}
	if o.Reductions == nil {
		o.Reductions = Reductions()
	}
	if o.Mutations == nil {
		o.Mutations = Mutations()
	}
	o.Changes = slices.Clone(o.Changes)
	o.Reductions, o.Mutations = slices.Clone(o.Reductions), slices.Clone(o.Mutations)
	for _, rung := range slices.Concat(o.Reductions, o.Mutations) {
		if rung.Apply == nil || rung.Note == "" {
			return nil, fmt.Errorf("a rung needs a note and a function, and %q lacks one", rung.Note)
		}
	}
	return (&Plan{options: o, schemas: new(schemaCache)}).With(o.Schema, nil)
}

// With returns the plan with another schema, if one is given, and a further validator.
func (p *Plan) With(source []byte, validate func(context.Context, *dialect.Reply) error) (*Plan, error) {
	plan := *p
	if len(source) > 0 {
		plan.schema = p.schemas.get(string(source))
		if plan.schema.err != nil {
			return nil, fmt.Errorf("the JSON Schema cannot be used: %w", plan.schema.err)
		}
	}
	if first := p.options.Validate; validate != nil {
		plan.options.Validate = func(ctx context.Context, reply *dialect.Reply) error {
			if first != nil {
				if err := first(ctx, reply); err != nil {
					return err
				}
			}
			return validate(ctx, reply)
		}
	}
	return &plan, nil
}

// Changes returns the decisions that the plan can carry out, for engine.StepSpec. The caller must not edit them.
func (p *Plan) Changes() []failure.Decision {
	if p == nil {
		return nil
	}
	return p.options.Changes
}

// Checks reports whether Step.Review judges replies.
func (p *Plan) Checks() bool {
	return p != nil && (p.options.Check || p.schema != nil || p.options.Validate != nil)
}

// only returns the plan with no strategy but the one named, if it has that.
func (p *Plan) only(d failure.Decision) *Plan {
	plan := *p
	plan.options.Changes = slices.DeleteFunc(slices.Clone(p.options.Changes), func(other failure.Decision) bool { return other != d })
	return &plan
}
