// Package llm asks a language model as a step of a run, with no SDK. It also holds the
// strategies that change a failed request, for its own Client and for setbackhttp's model transport.
package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/relay"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// API is the protocol of an endpoint.
type API string

// The APIs. Many other providers and local servers speak the first.
const (
	OpenAIChat        API = "openai-chat"
	OpenAIResponses   API = "openai-responses"
	AnthropicMessages API = "anthropic-messages"
)

// Options configure a Client.
type Options struct {
	// API, left "", is OpenAIChat.
	API API
	// BaseURL is required, and ends in the version, as in https://api.openai.com/v1.
	BaseURL string
	// Key is sent in the API's usual header. Header is added to every request.
	Key    string
	Header http.Header
	// Model is asked unless a request names another.
	Model string
	// Strategies, left nil, are all of them.
	Strategies *Strategies
	// Transport sends each attempt. Left nil, it is http.DefaultTransport.
	Transport http.RoundTripper
}

// Client asks one endpoint, and the fallbacks and stronger models that the contract names. It is safe for concurrent use.
type Client struct {
	relay   *relay.Relay
	plan    *strategy.Plan
	dialect dialect.Dialect
	url     string
	header  http.Header
	model   string
}

// New checks the options. It fails if the key of one of the contract's upstreams is not in the environment.
func New(guard *setback.Guard, o Options) (*Client, error) {
	c := &Client{dialect: dialect.Dialect(cmp.Or(o.API, OpenAIChat)), header: http.Header{"Content-Type": {"application/json"}}, model: o.Model}
	base, err := contract.ParseUpstreamURL(o.BaseURL)
	key := strings.TrimSpace(o.Key)
	switch {
	case guard == nil:
		return nil, errors.New("llm: the guard is nil")
	case c.dialect.Path() == "":
		return nil, fmt.Errorf("llm: the API %q is none of %s, %s and %s", o.API, OpenAIChat, OpenAIResponses, AnthropicMessages)
	case err != nil:
		return nil, fmt.Errorf("llm: BaseURL: %w", err)
	case !httpkit.IsPrintable(key):
		return nil, errors.New("llm: the key holds a character that a header cannot carry")
	case c.dialect == dialect.Messages:
		c.header.Set("Anthropic-Version", "2023-06-01")
		if key != "" {
			c.header.Set("X-Api-Key", key)
		}
	case key != "":
		c.header.Set("Authorization", "Bearer "+key)
	}
	for name, values := range o.Header.Clone() {
		c.header[http.CanonicalHeaderKey(name)] = values
	}
	if o.Strategies == nil {
		if o.Strategies, err = NewStrategies(StrategyOptions{}); err != nil {
			return nil, err
		}
	}
	c.url = base.JoinPath(c.dialect.Path()).String()
	c.plan = (*strategy.Plan)(o.Strategies)
	if c.relay, err = relay.New((*engine.Guard)(guard), relay.Options{Transport: o.Transport, OptedIn: true}); err != nil {
		return nil, fmt.Errorf("llm: %w", err)
	}
	return c, nil
}

// Request is a question for a model.
type Request struct {
	// Model, left "", is the client's.
	Model    string
	System   string
	Messages []Message
	Tools    []Tool
	// Schema is a JSON Schema for the answer. It is sent as the response format, and the answer is checked against it.
	Schema json.RawMessage
	// Validate judges a reply that has passed the schemas, after the strategies' own validator.
	// Its error is a reasoning_error, and the model is told its text.
	Validate func(context.Context, *Reply) error
	// MaxTokens, left 0, is the provider's default, or 4096 for AnthropicMessages.
	MaxTokens int
	// Extra are further fields of the body, such as "temperature". They replace those of the same name.
	Extra map[string]any
}

// Ask sends a request as the step id of a run, and recovers as the contract says. With a nil run, it is a run of its own.
// If the step stops, the error is a *failure.Error.
func (c *Client) Ask(ctx context.Context, run *setback.Run, id string, r Request) (*Reply, error) {
	body, err := c.encode(&r)
	if err != nil {
		return nil, fmt.Errorf("llm: nothing was sent: %w", err)
	}
	plan, err := c.plan.With(r.Schema, validator(r.Validate))
	if err != nil {
		return nil, fmt.Errorf("llm: nothing was sent: %w", err)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("llm: nothing was sent: %w", err)
	}
	req.Header = c.header.Clone()
	body, report, err := c.relay.Ask(req, relay.Call{Run: (*engine.Run)(run), ID: id, Plan: plan})
	if err != nil {
		return nil, fmt.Errorf("llm: %w", err)
	}
	if report.Failure != nil {
		return nil, report.Failure
	}
	whole, err := dialect.ParseReply(c.dialect, body)
	if err != nil {
		return nil, fmt.Errorf("llm: %w", err)
	}
	reply := replyOf(whole)
	reply.Model, reply.Degraded = cmp.Or(reply.Model, report.Model), report.Degraded
	return reply, nil
}

func (c *Client) encode(r *Request) ([]byte, error) {
	prompt := dialect.Prompt{Model: cmp.Or(r.Model, c.model), System: r.System, Schema: string(r.Schema), MaxTokens: r.MaxTokens, Extra: map[string]string{}}
	switch {
	case prompt.Model == "":
		return nil, errors.New("neither the request nor the client names a model")
	case len(r.Messages) == 0:
		return nil, errors.New("the request has no messages")
	case r.MaxTokens < 0:
		return nil, fmt.Errorf("MaxTokens is %d", r.MaxTokens)
	case !isJSONOrEmpty(r.Schema):
		return nil, errors.New("the request's schema is not JSON")
	case r.Extra["stream"] == true:
		return nil, errors.New("Ask returns whole replies; to stream, use an SDK with setbackhttp's model transport")
	}
	for _, tool := range r.Tools {
		if tool.Name == "" || !isJSONOrEmpty(tool.Schema) {
			return nil, fmt.Errorf("the tool %q has no name, or its schema is not JSON", tool.Name)
		}
		prompt.Tools = append(prompt.Tools, dialect.Tool{Name: tool.Name, Description: tool.Description, Schema: string(tool.Schema)})
	}
	for name, value := range r.Extra {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("the extra field %q: %w", name, err)
		}
		prompt.Extra[name] = string(encoded)
	}
	for i, m := range r.Messages {
		message, err := inDialect(c.dialect, &m)
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		prompt.Messages = append(prompt.Messages, message)
	}
	request, err := dialect.Build(c.dialect, prompt)
	if err != nil {
		return nil, err
	}
	return request.Bytes(), nil
}

func isJSONOrEmpty(text []byte) bool { return len(text) == 0 || json.Valid(text) }
