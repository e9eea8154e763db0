package stepapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// The JSON of openapi.yaml, and its conversion to and from the engine's types.

const (
	maxName = 512
	// maxArguments holds for a step together with its parents, whose arguments are in its cursor.
	maxArguments = 8 << 20
)

type milliseconds uint64

func millisecondsOf(d time.Duration) milliseconds {
	return milliseconds((max(d, 0) + time.Millisecond - 1) / time.Millisecond)
}

func (m milliseconds) duration() time.Duration {
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(m, century)) * time.Millisecond
}

func checkName(field, name string) error {
	switch {
	case name == "":
		return invalid("%s is missing", field)
	case len(name) > maxName:
		return invalid("%s is over the limit of %d bytes", field, maxName)
	case strings.ContainsFunc(name, unicode.IsControl):
		return invalid("%s has a control character", field)
	}
	return nil
}

type runSpec struct {
	ID             string            `json:"id"`
	Unnamed        bool              `json:"unnamed,omitempty"`
	Execution      string            `json:"execution,omitempty"`
	Task           string            `json:"task,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	CustomerFacing bool              `json:"customer_facing,omitempty"`
	EstimatedCost  float64           `json:"estimated_cost_usd,omitempty"`
	Timeout        milliseconds      `json:"timeout_ms,omitempty"`
}

func (r *runSpec) scope() store.Scope {
	if r.Unnamed {
		return store.UnnamedScope(r.ID)
	}
	return store.RunScope(r.ID)
}

func (r *runSpec) check() error {
	if r.EstimatedCost < 0 || r.EstimatedCost > trace.MaxCount {
		return invalid("run.estimated_cost_usd must be between 0 and %g", trace.MaxCount)
	}
	if len(encode(r)) > trace.MaxText {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "run is over the limit of %d KiB", trace.MaxText>>10)
	}
	return checkName("run.id", r.ID)
}

type callSpec struct {
	Tool        string           `json:"tool"`
	Arguments   json.RawMessage  `json:"arguments,omitempty"`
	Step        string           `json:"step,omitempty"`
	Effect      trace.ToolEffect `json:"effect,omitempty"`
	Keep        bool             `json:"keep,omitempty"`
	ByModel     bool             `json:"by_model,omitempty"`
	Tools       []string         `json:"tools,omitempty"`
	MaxAttempts uint32           `json:"max_attempts,omitempty"`
}

func (c *callSpec) check() error {
	err := checkName("call.tool", c.Tool)
	if c.Step != "" {
		err = cmp.Or(err, checkName("call.step", c.Step))
	}
	for _, tool := range c.Tools {
		err = cmp.Or(err, checkName("a name in call.tools", tool))
	}
	switch {
	case err != nil:
		return err
	case c.Effect != "" && !slices.Contains(trace.ToolEffects(), c.Effect):
		return invalid("call.effect is %q; it must be one of %v", c.Effect, trace.ToolEffects())
	case len(c.Arguments) > 0 && jsontree.Parse(string(c.Arguments)).Kind() != jsontree.Object:
		return invalid("call.arguments must be an object, at most %d levels deep", jsontree.MaxDepth)
	}
	return nil
}

func (c *callSpec) call(run *runSpec) engine.StepSpec {
	return engine.StepSpec{
		Life: cmp.Or(run.Execution, store.LatestLife),
		ID:   c.Step, Tool: c.Tool, Arguments: cmp.Or(string(c.Arguments), "{}"), Effect: c.Effect, Keep: c.Keep, ByModel: c.ByModel,
		Tools: c.Tools, MaxAttempts: int(c.MaxAttempts), ByFunction: true, Remote: true, Undelivered: true,
	}
}

// Outcome is what a client reports of an attempt.
type Outcome struct {
	// Output is any JSON value.
	Output     json.RawMessage   `json:"output,omitempty"`
	Error      string            `json:"error,omitempty"`
	Class      failure.Class     `json:"error_class,omitempty"`
	Effect     failure.Effect    `json:"effect,omitempty"`
	HTTPStatus uint32            `json:"http_status,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	RetryAfter milliseconds      `json:"retry_after_ms,omitempty"`
	Final      bool              `json:"final,omitempty"`
	// Skipped means that the function was never called.
	Skipped   bool       `json:"skipped,omitempty"`
	Exception *Exception `json:"exception,omitempty"`
	// Nested is kept raw, so that a replica takes the failures of a newer one.
	Nested json.RawMessage `json:"nested,omitempty"`

	Cost         *float64 `json:"cost_usd,omitempty"`
	InputTokens  uint64   `json:"input_tokens,omitempty"`
	OutputTokens uint64   `json:"output_tokens,omitempty"`
}

// Exception is what a client knows of one that a function raised.
type Exception struct {
	// Types names its classes, and those of its causes.
	Types []string `json:"types,omitempty"`
	// Method is that of the HTTP request that failed. Redirected and Retried mean that a library had sent another before it.
	Method     string `json:"method,omitempty"`
	Redirected bool   `json:"redirected,omitempty"`
	Retried    bool   `json:"retried,omitempty"`
}

// Failed reports whether the outcome says that it is a failure.
func (o *Outcome) Failed() bool {
	return o.Error != "" || o.Class != "" || o.HTTPStatus >= http.StatusBadRequest || len(o.Nested) > 0
}

func (o *Outcome) read(g *engine.Guard) (engine.Outcome, error) {
	c := g.Contract()
	out := engine.Outcome{
		Failed: o.Failed(), Error: o.Error, Effect: o.Effect, HTTPStatus: int(o.HTTPStatus), Final: o.Final,
		Output: string(o.Output), Replay: string(o.Output), RetryAfter: o.RetryAfter.duration(),
	}
	if text := jsontree.Parse(out.Output); text.Kind() == jsontree.String {
		out.Output = text.Str()
	}
	if len(o.Headers) > 0 {
		header := http.Header{}
		out.Headers = map[string]string{}
		for name, value := range o.Headers {
			out.Headers[strings.ToLower(name)] = value
			header.Set(name, value)
		}
		out.RetryAfter, out.NoRetry = cmp.Or(out.RetryAfter, httpkit.RetryAfter(header, g.Clock().Now())), out.Headers["x-should-retry"] == "false"
	}
	out.Cost = o.Cost
	if o.InputTokens > 0 || o.OutputTokens > 0 {
		out.Tokens = &trace.Tokens{Input: int64(o.InputTokens), Output: int64(o.OutputTokens)}
	}
	effects := trace.Effects()
	switch out.Class, _ = failure.ParseClass(string(o.Class)); {
	case o.Class != "" && c.Family(out.Class) == "":
		return out, invalid("outcome.error_class is %q, which is neither built in nor in the contract", o.Class)
	case o.Effect != "" && !slices.Contains(effects, o.Effect):
		return out, invalid("outcome.effect is %q; it must be one of %v", o.Effect, effects)
	case o.Effect != "" && !out.Failed:
		return out, invalid("outcome.effect is for a failure, and outcome.error is missing")
	case (o.Skipped || o.Exception != nil) && !out.Failed:
		return out, invalid("outcome.skipped and outcome.exception are for a failure, and outcome.error is missing")
	case o.HTTPStatus > 599:
		return out, invalid("outcome.http_status is %d, which is no status", o.HTTPStatus)
	case o.Cost != nil && (*o.Cost < 0 || *o.Cost > trace.MaxCount):
		return out, invalid("outcome.cost_usd must be between 0 and %g", trace.MaxCount)
	case max(o.InputTokens, o.OutputTokens) > trace.MaxCount:
		return out, invalid("outcome.input_tokens and outcome.output_tokens must each be at most %g", trace.MaxCount)
	case len(o.Nested) > 0:
		nested := &failure.Error{}
		if json.Unmarshal(o.Nested, nested) != nil || c.Family(nested.Class) == "" {
			return out, invalid("outcome.nested is not the failure of a step")
		}
		out.Cause = nested
	case o.Skipped:
		out.Fate = contract.Skipped
	case o.Exception != nil && o.Effect == "":
		class, fate := classify.Exception(*o.Exception).Read(out.HTTPStatus)
		out.Class, out.Fate = cmp.Or(out.Class, class), fate
	}
	return out, nil
}

type instruction struct {
	Action    string                `json:"action"`
	Cursor    string                `json:"cursor,omitempty"`
	Tool      string                `json:"tool,omitempty"`
	Arguments json.RawMessage       `json:"arguments,omitempty"`
	Key       string                `json:"idempotency_key,omitempty"`
	Attempt   int                   `json:"attempt,omitempty"`
	Answer    string                `json:"answer,omitempty"`
	Lease     milliseconds          `json:"lease_ms,omitempty"`
	Delay     milliseconds          `json:"delay_ms,omitempty"`
	Progress  string                `json:"progress,omitempty"`
	Replayed  bool                  `json:"replayed,omitempty"`
	NeedsAck  bool                  `json:"needs_ack,omitempty"`
	Result    json.RawMessage       `json:"result,omitempty"`
	Evidence  json.RawMessage       `json:"evidence,omitempty"`
	Degraded  []failure.Degradation `json:"degraded,omitempty"`
	Failure   *stopped              `json:"failure,omitempty"`
	Injected  *Outcome              `json:"injected,omitempty"`
}

var actions = map[engine.Action]string{engine.Send: "send", engine.Check: "check", engine.Pause: "pause", engine.Done: "done", engine.Stop: "stop"}

func instructionOf(next *engine.Next, lease time.Duration) *instruction {
	told := &instruction{
		Action: actions[next.Action], Tool: next.Tool, Arguments: asJSON(next.Arguments), Key: next.Key, Attempt: next.Attempt, Answer: next.Answer,
		Delay: millisecondsOf(next.Delay), Progress: next.Progress, Degraded: next.Degraded,
		Replayed: next.Replayed, Result: asJSON(next.Result), Evidence: asJSON(next.Evidence),
	}
	if next.Key != "" {
		told.Lease = millisecondsOf(lease)
	}
	if next.Action == engine.Stop {
		told.Failure = stoppedOf(next.Failure)
	}
	return told
}

// asJSON passes JSON on, and quotes other text, such as a person's.
func asJSON(text string) json.RawMessage {
	if text = strings.ToValidUTF8(text, "\uFFFD"); text == "" || json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return encode(text)
}

type stopped struct {
	*failure.Error
	RetryAfter milliseconds `json:"retry_after_ms,omitempty"`
	Summary    string       `json:"summary"`
	Diagnosis  string       `json:"diagnosis"`
}

func stoppedOf(f *failure.Error) *stopped {
	return &stopped{f, millisecondsOf(f.RetryAfter), f.Error(), f.Diagnosis()}
}
