package steps

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// Cursors hold these types as JSON, and the step API takes the same JSON. A field can be added, but not renamed.

const (
	maxName = 512
	// MaxArguments is the most bytes of a step's arguments together with those of its parents, which are in its cursor.
	MaxArguments = 8 << 20
)

// Milliseconds is a length of time in JSON.
type Milliseconds uint64

// MillisecondsOf rounds up, so that a wait is never cut short.
func MillisecondsOf(d time.Duration) Milliseconds {
	return Milliseconds((max(d, 0) + time.Millisecond - 1) / time.Millisecond)
}

// Duration is at most a century.
func (m Milliseconds) Duration() time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(m, century)) * time.Millisecond
}

// JSON is kept as it is spelt. Unlike a json.RawMessage, it reaches the engine without another copy.
type JSON string

// MarshalJSON implements json.Marshaler.
func (j JSON) MarshalJSON() ([]byte, error) { return []byte(j), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (j *JSON) UnmarshalJSON(text []byte) error {
	*j = JSON(text)
	return nil
}

// CheckName refuses an id or a tool's name that is empty, too long or not printable.
func CheckName(field, name string) error {
	if len(name) > maxName {
		return refuse(Invalid, "%s is over the limit of %d bytes", field, maxName)
	}
	return checkPrintable(field, name)
}

func checkOptional(field, name string) error {
	if name == "" {
		return nil
	}
	return CheckName(field, name)
}

func checkPrintable(field, text string) error {
	switch {
	case text == "":
		return refuse(Invalid, "%s is missing", field)
	case strings.ContainsFunc(text, unicode.IsControl):
		return refuse(Invalid, "%s has a control character", field)
	}
	return nil
}

// Run describes the run that a request is part of. Only the first request to reach a service sets its details.
type Run struct {
	ID string `json:"id"`
	// Unnamed means that the client made the id up, so a write in doubt also holds up equal calls in other runs.
	Unnamed bool `json:"unnamed,omitempty"`
	// Execution is new each time that the program starts the run. If it is "", Open and Finish each begin another.
	Execution      string            `json:"execution,omitempty"`
	Task           string            `json:"task,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	CustomerFacing bool              `json:"customer_facing,omitempty"`
	EstimatedCost  float64           `json:"estimated_cost_usd,omitempty"`
	Timeout        Milliseconds      `json:"timeout_ms,omitempty"`
}

func (r *Run) check() error {
	costInRange := r.EstimatedCost >= 0 && r.EstimatedCost <= trace.MaxCount
	if !costInRange {
		return refuse(Invalid, "run.estimated_cost_usd must be between 0 and %g", trace.MaxCount)
	}
	if len(Encode(r)) > trace.MaxText {
		return refuse(TooLarge, "run is over the limit of %d KiB", trace.MaxText>>10)
	}
	if err := checkPrintable("run.id", r.ID); err != nil {
		return err
	}
	if err := engine.CheckRunID(r.ID); err != nil {
		return refuse(Invalid, "run.id cannot be used: %v", err)
	}
	return nil
}

func (r *Run) options(caller store.Caller) engine.RunOptions {
	scope := store.RunScope(r.ID)
	if r.Unnamed {
		scope = store.UnnamedScope(r.ID)
	}
	return engine.RunOptions{
		ID: r.ID, Scope: scope, Caller: caller, Task: r.Task, Labels: r.Labels, CustomerFacing: r.CustomerFacing,
		EstimatedCost: r.EstimatedCost, Timeout: r.Timeout.Duration(),
	}
}

// Call is a step, as its client asks for it. The fields are those of [engine.StepSpec], whose ID is Step.
type Call struct {
	Tool        string           `json:"tool"`
	Arguments   JSON             `json:"arguments,omitempty"`
	Step        string           `json:"step,omitempty"`
	CallID      string           `json:"call_id,omitempty"`
	Effect      trace.ToolEffect `json:"effect,omitempty"`
	Keep        bool             `json:"keep,omitempty"`
	ByModel     bool             `json:"by_model,omitempty"`
	Tools       []string         `json:"tools,omitempty"`
	MaxAttempts uint32           `json:"max_attempts,omitempty"`
	Undoes      string           `json:"undoes,omitempty"`
}

func (c *Call) check() error {
	err := CheckName("call.tool", c.Tool)
	err = cmp.Or(err, checkOptional("call.step", c.Step), checkOptional("call.call_id", c.CallID), checkOptional("call.undoes", c.Undoes))
	for _, tool := range c.Tools {
		err = cmp.Or(err, CheckName("a name in call.tools", tool))
	}
	switch {
	case err != nil:
		return err
	case c.Effect != "" && !slices.Contains(trace.ToolEffects(), c.Effect):
		return refuse(Invalid, "call.effect is %q; it must be one of %v", c.Effect, trace.ToolEffects())
	case c.Arguments != "" && jsontree.Parse(string(c.Arguments)).Kind() != jsontree.Object:
		return refuse(Invalid, "call.arguments must be an object, at most %d levels deep", jsontree.MaxDepth)
	}
	return nil
}

func (c *Call) arguments() string { return cmp.Or(string(c.Arguments), "{}") }

func (s *Service) spec(c *Call, run *Run) engine.StepSpec {
	return engine.StepSpec{
		ID: c.Step, CallID: c.CallID, Tool: c.Tool, Arguments: c.arguments(), Life: cmp.Or(run.Execution, store.LatestLife),
		Effect: c.Effect, Keep: c.Keep, ByModel: c.ByModel, Tools: c.Tools, MaxAttempts: int(c.MaxAttempts),
		ByFunction: true, Remote: true, Attached: s.opts.Attached, Undelivered: true, Undoes: c.Undoes,
	}
}
