package setbackhttp

import (
	"fmt"
	"net/http"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/strategy"
	"github.com/setback-dev/setback/llm"
)

// ModelOptions configure a ModelTransport.
type ModelOptions struct {
	// Base sends each attempt. Left nil, it is http.DefaultTransport.
	Base http.RoundTripper
	// Strategies, if nil, are the built-in ones. The contract's models.strategies, if it has that key, limits either.
	Strategies *llm.Strategies
}

// ModelTransport is an http.RoundTripper for the clients of OpenAI's Chat Completions and Responses, Anthropic's
// Messages and Google's Gemini. Each request to a model is a step, in the run that setback.WithRun put in its
// context or else in one of its own. Other requests pass untouched. It is safe for concurrent use.
//
// When recovery ends without an answer, the client gets the provider's own error with the header
// x-should-retry: false, so that the official SDKs do not add their retries to the contract's.
type ModelTransport struct {
	relay *relay.Relay
	plan  *strategy.Plan
}

// NewModelTransport fails if the environment lacks the key of an upstream in the guard's contract.
func NewModelTransport(guard *setback.Guard, o ModelOptions) (*ModelTransport, error) {
	r, err := relay.New((*engine.Guard)(guard), relay.Options{Transport: o.Base, OptedIn: true})
	if err != nil {
		return nil, fmt.Errorf("setbackhttp: %w", err)
	}
	return &ModelTransport{r, (*strategy.Plan)(o.Strategies)}, nil
}

// RoundTrip implements http.RoundTripper.
func (t *ModelTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.relay.Do(req, relay.Call{Run: (*engine.Run)(setback.RunFrom(req.Context())), Plan: t.plan})
}

// ModelReport is how a request to a model went.
type ModelReport struct {
	// Model is the model or upstream that was asked last, and Attempts counts the tries at all of them.
	Model    string
	Attempts int
	// Degraded lists how the answer is not the one that was asked for.
	Degraded []failure.Degradation
	// Failure is why recovery ended without an answer, or nil.
	Failure *failure.Error
}

// ReportOf returns the report of a response from a ModelTransport, and the zero value for any other.
// A stream's report is from when its first content arrived; a later failure is an event in the stream.
func ReportOf(response *http.Response) ModelReport {
	r := relay.ReportOf(response)
	return ModelReport{r.Model, r.Attempts, r.Degraded, r.Failure}
}
