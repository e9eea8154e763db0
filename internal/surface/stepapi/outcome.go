package stepapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/httpoutcome"
	"github.com/setback-dev/setback/internal/live/steps"
)

// Outcome is what a client reports of an attempt.
type Outcome struct {
	// Output is any JSON value.
	Output     json.RawMessage    `json:"output,omitempty"`
	Error      string             `json:"error,omitempty"`
	Class      failure.Class      `json:"error_class,omitempty"`
	Effect     failure.Effect     `json:"effect,omitempty"`
	HTTPStatus uint32             `json:"http_status,omitempty"`
	Headers    map[string]string  `json:"headers,omitempty"`
	RetryAfter steps.Milliseconds `json:"retry_after_ms,omitempty"`
	Final      bool               `json:"final,omitempty"`
	// Skipped means that the function was never called.
	Skipped bool `json:"skipped,omitempty"`
	// Suspended means that the function has handed the call back to its framework, which will make it again.
	Suspended bool       `json:"suspended,omitempty"`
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
	// WritesSent counts the attempt's HTTP requests that left, other than GETs and HEADs.
	WritesSent uint32 `json:"writes_sent,omitempty"`
}

// Failed reports whether the outcome says that it is a failure.
func (o *Outcome) Failed() bool {
	return o.Error != "" || o.Class != "" || o.HTTPStatus >= http.StatusBadRequest || len(o.Nested) > 0
}

func (o *Outcome) check(c *contract.Contract) error {
	class, _ := failure.ParseClass(string(o.Class))
	switch {
	case o.Class != "" && !c.Knows(class):
		return invalid("outcome.error_class is %q, which is neither built in nor in the contract", o.Class)
	case o.Effect != "" && !slices.Contains(trace.Effects(), o.Effect):
		return invalid("outcome.effect is %q; it must be one of %v", o.Effect, trace.Effects())
	case o.Effect != "" && !o.Failed():
		return invalid("outcome.effect is for a failure, and outcome.error is missing")
	case (o.Skipped || o.Exception != nil) && !o.Failed():
		return invalid("outcome.skipped and outcome.exception are for a failure, and outcome.error is missing")
	case o.HTTPStatus > 599:
		return invalid("outcome.http_status is %d, which is no status", o.HTTPStatus)
	case o.Cost != nil && (*o.Cost < 0 || *o.Cost > trace.MaxCount):
		return invalid("outcome.cost_usd must be between 0 and %g", trace.MaxCount)
	case max(o.InputTokens, o.OutputTokens) > trace.MaxCount:
		return invalid("outcome.input_tokens and outcome.output_tokens must each be at most %g", trace.MaxCount)
	case len(o.Nested) > 0 && !c.Knows(o.nested().Class):
		return invalid("outcome.nested is not the failure of a step")
	}
	return nil
}

// nested returns a failure without a class if Nested cannot be read.
func (o *Outcome) nested() *failure.Error {
	var f failure.Error
	if err := json.Unmarshal(o.Nested, &f); err != nil {
		return &failure.Error{}
	}
	return &f
}

// read returns nil for nil.
func (h *Handler) read(o *Outcome) *steps.Outcome {
	if o == nil {
		return nil
	}
	return &steps.Outcome{Outcome: o.facts(h.guard.Clock().Now()), Reported: o}
}

// reported undoes read.
func reported(o *steps.Outcome) *Outcome {
	if o == nil {
		return nil
	}
	return o.Reported.(*Outcome)
}

// facts puts an outcome in the engine's terms. What the client states comes before what its reply or its exception shows.
func (o *Outcome) facts(now time.Time) engine.Outcome {
	replay := string(o.Output)
	output := outputText(replay)
	var out engine.Outcome
	if o.HTTPStatus != 0 || len(o.Headers) > 0 {
		out = httpoutcome.FromReply(int(o.HTTPStatus), o.header(), output, now)
	}
	out.Failed, out.Final = o.Failed(), o.Final
	out.Suspended = o.Suspended
	out.Error, out.Effect = o.Error, o.Effect
	out.Output, out.Replay = output, replay
	out.RetryAfter = cmp.Or(o.RetryAfter.Duration(), out.RetryAfter)
	out.Cost, out.Tokens = o.Cost, o.tokens()
	stated, _ := failure.ParseClass(string(o.Class))
	out.Class = cmp.Or(stated, out.Class)

	switch {
	case len(o.Nested) > 0:
		out.Cause = o.nested()
	case o.Skipped:
		out.Fate = contract.Skipped
	case o.Effect != "":
		out.Fate = 0
	case o.Exception != nil:
		class, fate := classify.Exception(*o.Exception).Read(out.HTTPStatus)
		out.Class, out.Fate = cmp.Or(out.Class, class), cmp.Or(out.Fate, fate)
	}
	return out
}

// outputText is the output as the classifier reads it: a string without its quotes, and any other value as JSON.
func outputText(output string) string {
	if strings.HasPrefix(output, `"`) {
		return jsontree.Parse(output).Str()
	}
	return output
}

func (o *Outcome) header() http.Header {
	header := make(http.Header, len(o.Headers))
	for name, value := range o.Headers {
		header.Set(name, value)
	}
	return header
}

func (o *Outcome) tokens() *trace.Tokens {
	if o.InputTokens == 0 && o.OutputTokens == 0 {
		return nil
	}
	return &trace.Tokens{Input: int64(o.InputTokens), Output: int64(o.OutputTokens)}
}
