// Package scripted plays a model provider from a script, for tests, examples and drills. It speaks
// OpenAI's Chat Completions and Responses, Anthropic's Messages and Gemini's API, and rejects what they reject.
package scripted

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Dialect is an API, named by the end of its path.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "/chat/completions"
	Responses Dialect = "/responses"
	Messages  Dialect = "/messages"
	// Gemini's path also names the model. For a stream it ends in :streamGenerateContent.
	Gemini Dialect = ":generateContent"
)

// Dialects lists those that have one path for every request.
var Dialects = []Dialect{Chat, Responses, Messages}

// dialectAt returns the dialect that a path speaks, or "".
func dialectAt(path string) Dialect {
	for _, d := range Dialects {
		if strings.HasSuffix(path, string(d)) {
			return d
		}
	}
	if strings.HasSuffix(path, string(Gemini)) || strings.HasSuffix(path, geminiStream) {
		return Gemini
	}
	return ""
}

// Script chooses the reply to a request that passed the provider's checks. It may be called concurrently.
type Script func(*Request) Reply

// DefaultText is the answer of a reply that sets no content.
const DefaultText = "The quick brown fox jumps over the lazy dog."

// Provider is an http.Handler. Set its fields before it serves.
type Provider struct {
	// Script, if nil, answers DefaultText.
	Script Script
	// Key, if set, is the only API key accepted.
	Key string
	// ContextLimit is the most input tokens, at four bytes of text each. ContextLimits overrides it by model.
	ContextLimit  int
	ContextLimits map[string]int
	// RejectPrefill refuses a conversation that ends with the assistant.
	RejectPrefill bool
	// BindThinking ties each thinking block to all that came before it, as newer Claude models do.
	BindThinking bool
	// Forget keeps only the count of requests, for long runs.
	Forget bool

	mu              sync.Mutex
	count, accepted int
	requests        []Request
	stored          map[string]bool
}

// Reply is what the model says, and what goes wrong on the way.
type Reply struct {
	Text  string
	Calls []Call
	// Thinking becomes a signed thinking block in Messages, and a reasoning item in Responses.
	Thinking string
	// Truncated ends the reply as the output limit would.
	Truncated bool

	Fault Fault
	// Status is an error status that no Fault stands for.
	Status int
	// CutAfter moves a stream's Cut or Short to after that many events, the preamble included.
	CutAfter int
	// Header is added to the reply's own.
	Header http.Header
	// RetryAfter is sent with an error status.
	RetryAfter time.Duration
	// Delay comes before the first content, and Interval between a stream's later events.
	Delay, Interval time.Duration
}

// Call is a tool call. In a Reply, ID may be left out.
type Call struct {
	ID, Name, Arguments string
	// Only Responses has these. The Arguments of a Freeform call are any text.
	Namespace string
	Freeform  bool
}

// Sequence plays the replies in turn, and then repeats the last.
func Sequence(replies ...Reply) Script {
	var mu sync.Mutex
	next := 0
	return func(*Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		next++
		return replies[min(next, len(replies))-1]
	}
}

// ByModel gives each model its own script. Any other model does not exist.
func ByModel(scripts map[string]Script) Script {
	return func(r *Request) Reply {
		if script := scripts[r.Model]; script != nil {
			return script(r)
		}
		return Reply{Fault: UnknownModel}
	}
}

// Count returns how many model requests have arrived, rejected ones included.
func (p *Provider) Count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.count
}

// Requests returns them, in order of arrival.
func (p *Provider) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dialect := dialectAt(r.URL.Path)
	if dialect == "" || r.Method != http.MethodPost {
		p.serveOther(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := &Request{Dialect: dialect, Path: r.URL.Path, Time: time.Now(), Header: r.Header.Clone(), Body: body}
	refusal := p.admit(request)
	w.Header().Set("Request-Id", fmt.Sprintf("req_%d", request.Number))
	if refusal != nil {
		refusal.write(w, request.Dialect)
		return
	}
	var reply Reply
	if p.Script != nil {
		reply = p.Script(request)
	}
	p.play(w, r, request, reply)
}

// admit records a request, and returns why it is refused, or nil.
func (p *Provider) admit(r *Request) *apiError {
	refusal := r.parse()
	if !p.authenticates(r.Header) {
		refusal = badKey(r.Header)
	}
	if refusal == nil {
		refusal = p.check(r)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if refusal == nil && r.PreviousResponse != "" && !p.stored[r.PreviousResponse] {
		refusal = invalid("Previous response with id '%s' not found.", r.PreviousResponse)
		refusal.code = "previous_response_not_found"
	}
	p.count++
	r.Number = p.count
	if refusal != nil {
		r.Rejected = refusal.message
	} else {
		r.Turn = p.accepted
		p.accepted++
	}
	if p.Forget {
		return refusal
	}
	if refusal == nil && r.Dialect == Responses {
		if p.stored == nil {
			p.stored = map[string]bool{}
		}
		p.stored[r.id("resp")] = true
	}
	p.requests = append(p.requests, *r)
	return refusal
}

func keyIn(h http.Header) string {
	return cmp.Or(h.Get("X-Api-Key"), h.Get("X-Goog-Api-Key"), strings.TrimPrefix(h.Get("Authorization"), "Bearer "))
}

func (p *Provider) authenticates(h http.Header) bool { return p.Key == "" || keyIn(h) == p.Key }

// serveOther answers the one route besides the models' own that clients commonly call.
func (p *Provider) serveOther(w http.ResponseWriter, r *http.Request) {
	switch {
	case !p.authenticates(r.Header):
		badKey(r.Header).write(w, Chat)
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models"):
		writeJSON(w, http.StatusOK, object{"object": "list", "has_more": false, "data": []object{{"id": "scripted", "object": "model", "type": "model"}}})
	default:
		(&apiError{status: http.StatusNotFound, openAI: "invalid_request_error", message: "Unknown request URL: " + r.Method + " " + r.URL.Path}).write(w, Chat)
	}
}
