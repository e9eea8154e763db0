package relay

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/httpkit"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/dialect"
)

// upstream is a provider that the contract names.
type upstream struct {
	contract.Upstream
	base *url.URL
	key  string
}

func newUpstream(declared contract.Upstream, getenv func(string) string) (_ *upstream, err error) {
	u := &upstream{Upstream: declared}
	if variable := string(declared.KeyEnv); variable != "" {
		u.key, err = KeyFrom(getenv, variable)
		if err != nil {
			return nil, err
		}
		if u.key == "" {
			return nil, fmt.Errorf("the environment variable that api_key_env names, %s, is not set", variable)
		}
	}
	u.base, err = contract.ParseUpstreamURL(string(declared.URL))
	return u, err
}

// KeyFrom returns the key in an environment variable, or "".
func KeyFrom(getenv func(string) string, variable string) (string, error) {
	key := strings.TrimSpace(getenv(variable))
	if !httpkit.IsPrintable(key) {
		return "", fmt.Errorf("%s holds a character that a header cannot carry", variable)
	}
	return key, nil
}

var versioned = words.Pattern(`/v\d[^/]*(/|$)`)

// Join returns the URL of a path under a provider's base URL. Clients differ on which of the two holds the version.
func Join(base *url.URL, path, query string) *url.URL {
	joined := &url.URL{Scheme: base.Scheme, Host: base.Host, Path: path, RawQuery: strings.Trim(base.RawQuery+"&"+query, "&")}
	switch {
	case strings.HasPrefix(path, base.Path+"/"):
	case strings.HasPrefix(path, "/v1/") && versioned().MatchString(base.Path):
		joined.Path = base.Path + strings.TrimPrefix(path, "/v1")
	default:
		joined.Path = base.Path + path
	}
	return joined
}

// CredentialHeaders are where the providers' clients put a key.
var CredentialHeaders = []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

// portableHeaders are all that another upstream is shown of the caller's: any other could be a credential.
var portableHeaders = []string{"Accept", "Content-Type", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta", "Traceparent", "Tracestate"}

// address returns the request of one attempt, without its body.
func (a *attempt) address() *http.Request {
	x, name := a.exchange, a.target
	out := &http.Request{Method: http.MethodPost, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
	if u := x.relay.upstreams[name]; u != nil {
		out.URL, out.Header = a.endpointAt(u), u.header(x.dialect, x.request.Header)
	} else {
		out.URL, out.Host = a.endpointAtPrimary(), x.request.Host
		out.Header = x.request.Header.Clone()
	}
	if out.Header == nil {
		out.Header = http.Header{}
	}
	out.Header["Accept-Encoding"] = identity
	return out
}

var identity = []string{"identity"}

// endpointAtPrimary is the caller's own URL, but that Azure and Gemini take the model from the path.
func (a *attempt) endpointAtPrimary() *url.URL {
	if a.target == a.name && a.streams == a.head.Streams {
		return a.request.URL
	}
	moved := *a.request.URL
	if a.dialect == dialect.Gemini {
		moved.Path = dialect.GeminiPath(moved.Path, a.target, a.streams)
	} else {
		moved.Path = strings.Replace(moved.Path, "/deployments/"+a.name+"/", "/deployments/"+a.target+"/", 1)
	}
	return &moved
}

// endpointAt reads the base URL as the API's own clients do: Anthropic's and Google's add the version, and OpenAI's expect it there.
func (a *attempt) endpointAt(u *upstream) *url.URL {
	var query string
	path, version := a.dialect.Path(), "/v1"
	if a.dialect == dialect.Gemini {
		path, version = dialect.GeminiPath("/models/", a.modelAt(a.target), a.streams), "/v1beta"
		if a.streams && !a.head.InArray {
			query = "alt=sse"
		}
	}
	if a.dialect == dialect.Messages || u.base.Path == "" {
		path = version + path
	}
	return Join(u.base, path, query)
}

// KeyHeader is where a dialect's provider takes a key.
func KeyHeader(d dialect.Dialect) string {
	switch d {
	case dialect.Messages:
		return "X-Api-Key"
	case dialect.Gemini:
		return "X-Goog-Api-Key"
	default:
		return "Authorization"
	}
}

func (u *upstream) header(d dialect.Dialect, callers http.Header) http.Header {
	h := http.Header{}
	for _, name := range portableHeaders {
		if values := callers[name]; values != nil {
			h[name] = values
		}
	}
	switch name := cmp.Or(string(u.KeyHeader), KeyHeader(d)); {
	case u.key == "":
	case strings.EqualFold(name, "Authorization"):
		h.Set("Authorization", "Bearer "+u.key)
	default:
		h.Set(name, u.key)
	}
	return h
}

// modelAt returns what a model or an upstream is called in a request's body.
func (x *exchange) modelAt(name string) string {
	if u := x.relay.upstreams[name]; u != nil {
		return cmp.Or(u.Model, x.head.Model)
	}
	return name
}

// credentials returns the caller's keys.
func (x *exchange) credentials() (keys []string) {
	for _, name := range CredentialHeaders {
		for _, value := range x.request.Header[name] {
			keys = append(keys, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	if x.request.URL.RawQuery != "" {
		query := x.request.URL.Query()
		keys = slices.Concat(keys, query["key"], query["api-key"], query["access_token"])
	}
	return keys
}

// fingerprints is random, so that a breaker's name says nothing of its key outside this process.
var fingerprints = maphash.MakeSeed()

// breaker names a model's breaker. One caller's rate limit must not shut out another's key.
func (x *exchange) breaker(name string) string {
	if u := x.relay.upstreams[name]; u != nil {
		return name + "/" + x.modelAt(name) + " at " + u.base.Host
	}
	var fingerprint uint64
	for _, key := range x.credentials() {
		fingerprint = fingerprint*31 + maphash.String(fingerprints, key)
	}
	return name + " at " + x.request.URL.Host + " #" + strconv.FormatUint(fingerprint, 36)
}
