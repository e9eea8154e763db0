package setback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
)

// ToolEffect is what a tool does to the world.
type ToolEffect string

// The tool effects, as the contract names them.
const (
	// Read changes nothing.
	Read ToolEffect = "read"
	// Idempotent does no more when it is sent twice than when it is sent once.
	Idempotent   ToolEffect = "idempotent"
	Write        ToolEffect = "write"
	Irreversible ToolEffect = "irreversible"
)

func (e ToolEffect) valid() bool {
	switch e {
	case "", Read, Idempotent, Write, Irreversible:
		return true
	}
	return false
}

// Func makes one attempt. If a write's function makes several requests, give the tool a status check:
// without one, a refusal that it reports is taken to cover them all.
type Func[In, Out any] func(ctx context.Context, in In, a *Attempt) (Out, error)

// Step is a tool. In and Out are compared and stored as JSON, so what matters in them must be exported.
// A Step holds no state, and may be used for any number of calls.
type Step[In, Out any] struct {
	// Tool is the name by which the contract knows it.
	Tool string
	Call Func[In, Out]
	// Effect applies if the contract gives the tool none. A tool with neither is never retried.
	Effect ToolEffect
	// Timeout limits each attempt, as does the contract's timeout for the tool.
	Timeout time.Duration

	// Fallbacks has the tools that the contract's fallback_rules may turn to, by name.
	Fallbacks map[string]Func[In, Out]
	// Verify runs the status check that the contract declares. Its result, as JSON, is what the conditions see.
	Verify func(ctx context.Context, q Query) (any, error)
	// Repair changes the arguments of a read that failed because of them, or reports that it cannot.
	Repair func(ctx context.Context, in In, cause *failure.Error) (In, bool)

	// AcceptLost takes a write whose result was lost as done, with Result.Lost and no error. So does an Out of struct{}.
	AcceptLost bool
	// Keep stores a read's result, so that a resumed run does not repeat it.
	Keep bool
	// ByModel means that a model chose the arguments. A failure that others could cure is then handed
	// back for the model to correct, its later calls count as retries, and a result that is an error is a failure.
	ByModel bool
}

// Query is a status check, with the arguments that the contract works out from the write's.
type Query struct {
	Tool      string
	Arguments json.RawMessage
}

// Attempt describes one try. It is valid until the function that it is given to returns.
type Attempt struct {
	// Number counts from 1.
	Number int
	// IdempotencyKey is saved before a write's first attempt, and is the same on every resend. If the
	// contract declares idempotency for the tool, it must reach the provider. It is "" for a read.
	IdempotencyKey string
	// Answer is what a person said to the tool's question, or "".
	Answer string
	// Arguments are those that the contract's rule maps for a fallback, or nil. The fallback is also given the primary's.
	Arguments json.RawMessage

	cost   *float64
	tokens *trace.Tokens
}

// AddCost charges US dollars to the step's budget and the run's.
func (a *Attempt) AddCost(usd float64) {
	if !(usd >= 0 && usd <= trace.MaxCount) {
		return
	}
	if a.cost == nil {
		a.cost = new(float64)
	}
	*a.cost += usd
}

// AddTokens charges tokens to the step's budget.
func (a *Attempt) AddTokens(input, output int64) {
	if a.tokens == nil {
		a.tokens = &trace.Tokens{}
	}
	a.tokens.Input += max(input, 0)
	a.tokens.Output += max(output, 0)
}

// Result is what a step gave.
type Result[Out any] struct {
	Value Out
	// Degraded lists how the value is not the one asked for, such as by a fallback. It is empty if it is.
	Degraded []failure.Degradation
	// Replayed means that the value comes from the ledger.
	Replayed bool
	// Lost means that a write is known to have taken effect, but its reply never came: Value is the zero value,
	// and the error is ErrResultLost unless the step accepts that.
	// Evidence is then the JSON result of the status check that showed it, or nil if a person did.
	Lost     bool
	Evidence json.RawMessage
}

var errIncompleteStep = errors.New("setback: a step needs a Tool and a Call")

// Do makes one step of a run, and recovers from its failures as the contract says.
//
// id names the step within its run, or within the step whose context is given. A write that has
// finished under that id returns its stored result, and other arguments for it are an error. With "",
// the step is known by its tool and arguments: an equal write after a finished one is a new action,
// and when the run is started again, its nth equal write returns the result of the nth before.
//
// The error is a *failure.Error, unless it is ErrResultLost or the step itself is ill-formed. A panic in a function goes on to
// the caller, and leaves a write's effect unknown.
func Do[In, Out any](ctx context.Context, run *Run, id string, step Step[In, Out], in In) (Result[Out], error) {
	switch {
	case run == nil:
		return Result[Out]{}, errors.New("setback: Do needs a run")
	case run.engine().Err() != nil:
		return Result[Out]{}, run.engine().Err()
	case step.Tool == "" || step.Call == nil:
		return Result[Out]{}, errIncompleteStep
	case !step.Effect.valid():
		return Result[Out]{}, fmt.Errorf("setback: the effect of %s is %q, and not read, idempotent, write or irreversible", step.Tool, step.Effect)
	}
	c := &typedCall[In, Out]{step: step, in: in}
	return c.drive(ctx, run, &engine.StepSpec{ID: id, Input: &c.in, Effect: trace.ToolEffect(step.Effect), Keep: step.Keep, ByModel: step.ByModel})
}

func (c *typedCall[In, Out]) drive(ctx context.Context, run *Run, spec *engine.StepSpec) (Result[Out], error) {
	step := &c.step
	spec.Tool, spec.Checks = step.Tool, step.Verify != nil
	spec.ByFunction, spec.Decodes = true, true
	driver := engine.Driver{Send: c.send}
	if len(step.Fallbacks) > 0 {
		spec.Tools = slices.Collect(maps.Keys(step.Fallbacks))
	}
	if step.Repair != nil {
		spec.Changes, driver.Change = []failure.Decision{failure.RepairPayload, failure.ReduceContext}, c.repair
	}
	live := run.engine().Step(ctx, *spec)
	live.CheckNames()
	if live.Stored() {
		if err := checkEncodable[In, Out](step.Tool, c.in); err != nil {
			return Result[Out]{}, err
		}
	}
	next := live.Drive(ctx, driver)
	switch {
	case next.Action == engine.Stop:
		return Result[Out]{}, next.Failure
	case !next.Replayed:
		return Result[Out]{Value: c.out, Degraded: next.Degraded}, nil
	}
	result := replayed[Out](&next)
	if _, wantsNoValue := any(result.Value).(struct{}); result.Lost && !wantsNoValue && !step.AcceptLost {
		// It stays undelivered, so that whoever retries on any error repeats nothing.
		return result, fmt.Errorf("%s: %w", step.Tool, ErrResultLost)
	}
	live.Delivered()
	return result, nil
}

func replayed[Out any](next *engine.Next) Result[Out] {
	result := Result[Out]{Degraded: next.Degraded, Replayed: true}
	// A result that no longer fits the type is as good as lost.
	if json.Unmarshal([]byte(next.Result), &result.Value) != nil {
		result.Value, result.Lost = *new(Out), true
	}
	if result.Lost && json.Valid([]byte(next.Evidence)) {
		result.Evidence = json.RawMessage(next.Evidence)
	}
	return result
}

// typedCall is one call of Do.
type typedCall[In, Out any] struct {
	step Step[In, Out]
	in   In
	// repaired is the arguments after Repair, or nil.
	repaired *In
	out      Out
	attempt  Attempt
}

func (c *typedCall[In, Out]) arguments() In {
	if c.repaired != nil {
		return *c.repaired
	}
	return c.in
}

func (c *typedCall[In, Out]) send(ctx context.Context, next *engine.Next) (o engine.Outcome) {
	ctx, cancel := next.Limited(ctx, c.step.Timeout)
	defer cancel()
	var err error
	if next.Action == engine.Check {
		o.Value, err = c.step.Verify(ctx, Query{next.Tool, json.RawMessage(next.Arguments)})
	} else {
		call, in := c.step.Call, c.arguments()
		if next.Tool != c.step.Tool {
			call = c.step.Fallbacks[next.Tool]
		}
		if next.KeyArgument != "" {
			in = engine.WithKeyIn(in, next.KeyArgument, next.Key)
		}
		c.attempt = Attempt{Number: next.Attempt, IdempotencyKey: next.Key, Answer: next.Answer, Arguments: next.MappedArguments()}
		c.out, err = call(ctx, in, &c.attempt)
		o.Value = &c.out
		o.Cost, o.Tokens = c.attempt.cost, c.attempt.tokens
	}
	if err != nil {
		o.Value = nil
		describeError(err, &o)
	}
	return o
}

func (c *typedCall[In, Out]) repair(ctx context.Context, next *engine.Next) (engine.Revision, bool) {
	before, _ := json.Marshal(c.arguments())
	in, changed := c.step.Repair(ctx, c.arguments(), next.Failure)
	after, err := json.Marshal(in)
	if !changed || err != nil || string(after) == string(before) {
		return engine.Revision{}, false
	}
	c.repaired = &in
	return engine.Revision{Arguments: string(after), Note: "changed the arguments"}, true
}
