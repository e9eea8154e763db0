package contract

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

type models struct {
	EscalationPath []string            `yaml:"escalation_path" doc:"Models from the weakest to the strongest."`
	Prices         map[string]Rates    `yaml:"prices" doc:"Prices by model, for calls that record tokens but no cost."`
	Upstreams      map[string]Upstream `yaml:"upstreams" doc:"Models at other providers, by the names that fallback_rules and escalation_path give them."`
	Strategies     []strategyWord      `yaml:"strategies" doc:"The ways in which a failed model request may be rewritten. The gateway uses only those listed."`

	FirstTokenTimeout Duration `yaml:"first_token_timeout" doc:"The longest wait for a stream's first content. Left out, there is no limit."`
	StallTimeout      Duration `yaml:"stall_timeout" doc:"The longest silence before or in a stream. Left out, it is 5m."`
	ReplyTimeout      Duration `yaml:"reply_timeout" doc:"The longest wait for a reply that is not streamed. Left out, it is 10m."`
	BufferStreams     *bool    `yaml:"buffer_streams" doc:"Hold each stream until it is whole, so that any failure in it can be recovered."`
}

// Upstream is a model at a provider other than the one that a request is addressed to.
type Upstream struct {
	yamlform.Place
	URL       baseURL      `yaml:"url,required" doc:"The base URL, up to and including the version, as in https://api.openai.com/v1."`
	Model     string       `yaml:"model" doc:"The model's name there. Left out, the request's own."`
	API       apiWord      `yaml:"api" doc:"Only requests in this API go there. Left out, any."`
	KeyEnv    variableName `yaml:"api_key_env" doc:"The environment variable that holds the key."`
	KeyHeader headerName   `yaml:"api_key_header" doc:"The header that carries the key. Left out, the API's usual one."`
}

// Speaks reports whether requests in a dialect, such as openai-chat, may go to the upstream.
func (u *Upstream) Speaks(dialect string) bool { return strings.HasPrefix(dialect, string(u.API)) }

type baseURL string

// UnmarshalText never quotes the URL, which may hold a key.
func (b *baseURL) UnmarshalText(text []byte) error {
	*b = baseURL(strings.TrimSpace(string(text)))
	_, err := ParseUpstreamURL(string(*b))
	return err
}

// ParseUpstreamURL checks the base URL of a model provider.
func ParseUpstreamURL(text string) (*url.URL, error) {
	u := httpkit.ParseWebURL(text)
	switch {
	case u == nil:
		return nil, errors.New("not an http:// or https:// URL")
	case u.User != nil:
		return nil, errors.New("the URL holds a credential; keys come from the environment")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	u.Fragment = ""
	return u, nil
}

type apiWord string

var apis = []string{"openai", "openai-chat", "openai-responses", "anthropic", "gemini"}

func (w *apiWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*string)(w), "api", text, apis)
}
func (apiWord) Choices() ([]string, bool) { return apis, true }

type variableName string

// UnmarshalText never quotes the text, which may be the key itself.
func (n *variableName) UnmarshalText(text []byte) error {
	*n = variableName(strings.TrimSpace(string(text)))
	if !isIdentifier(string(*n)) {
		return errors.New("this takes the name of an environment variable, not a key")
	}
	return nil
}

type headerName string

func (n *headerName) UnmarshalText(text []byte) error {
	*n = headerName(strings.TrimSpace(string(text)))
	if !isIdentifier(strings.ReplaceAll(string(*n), "-", "_")) {
		return errors.New("this takes a header's name, such as api-key")
	}
	return nil
}

type strategyWord failure.Decision

var strategies = []failure.Decision{failure.ReduceContext, failure.MutatePrompt, failure.DecomposeTask}

func (w *strategyWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*failure.Decision)(w), "strategy", text, strategies)
}
func (strategyWord) Choices() ([]string, bool) { return yamlform.Strings(strategies), true }

// ModelPolicy is how model requests are sent.
type ModelPolicy struct {
	Upstreams map[string]Upstream
	// StandIns lists every name that a fallback or an escalation can lead to.
	StandIns []string
	// Strategies lists the rewrites allowed.
	Strategies []failure.Decision
	// FirstToken is 0 if there is no limit.
	FirstToken, Stall, Reply time.Duration
	BufferStreams            bool
}

// The default limits are those at which the common clients give up themselves.
const (
	defaultStall = Duration(5 * time.Minute)
	defaultReply = Duration(10 * time.Minute)
)

// ModelPolicy returns the policy for model requests. optedIn means that the caller has
// asked for the strategies, so that they all apply unless the contract lists some.
func (c *Contract) ModelPolicy(optedIn bool) ModelPolicy {
	m := &c.doc.Models
	p := ModelPolicy{
		Upstreams: maps.Clone(m.Upstreams), StandIns: slices.Clone(m.EscalationPath), BufferStreams: m.BufferStreams != nil && *m.BufferStreams,
		FirstToken: time.Duration(m.FirstTokenTimeout), Stall: time.Duration(cmp.Or(m.StallTimeout, defaultStall)), Reply: time.Duration(cmp.Or(m.ReplyTimeout, defaultReply)),
	}
	for _, rule := range c.doc.FallbackRules {
		if !slices.Contains(p.StandIns, rule.To) && !hasWildcard(rule.To) {
			p.StandIns = append(p.StandIns, rule.To)
		}
	}
	if m.Strategies == nil && optedIn {
		p.Strategies = slices.Clone(strategies)
	}
	for _, w := range m.Strategies {
		p.Strategies = append(p.Strategies, failure.Decision(w))
	}
	return p
}

// hostedReads start the names that providers give to the tools of theirs that only look something up.
var hostedReads = []string{
	"web_search", "web_fetch", "file_search", "tool_search", "x_search", "advisor",
	"google_search", "google_maps", "enterprise_web_search", "url_context", "retrieval",
}

// HostedToolReads reports whether a tool that a model's provider runs changes nothing.
func (c *Contract) HostedToolReads(name string) bool {
	if effect := c.Describe(Subject{Name: name}).Effect; effect != "" {
		return effect == trace.Read
	}
	return slices.ContainsFunc(hostedReads, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// standsIn reports whether name is a declared fallback for a model, or the next on the escalation path.
func (c *Contract) standsIn(model, name string) bool {
	s := Subject{Name: model, Model: true}
	return c.IsFallback(s, name) || c.nextModel(s) == name
}
