package dialect

import (
	"errors"
	"fmt"
	"sync"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Head is what must be known of a request before it is sent. Reading it decodes no message.
type Head struct {
	Model   string
	Streams bool
	// InArray means that the stream is asked for as a JSON array.
	InArray bool
	// Bound means that the request builds on something that only this provider holds.
	Bound bool
	// Stores means that the provider adds to a conversation or starts a job, so a resend would do it twice.
	Stores bool
	// Hosted lists the types of the tools that the provider itself runs, and a stored prompt as prompt:ID.
	Hosted []string
	// Opens means that it gives a model tools and a task, and that the model has not spoken yet.
	Opens bool
	// Varies means that a resend may have other bytes, so that only Essence tells it.
	Varies bool
}

var streamParsers = sync.Pool{New: func() any { return new(jsontree.Parser) }}

// borrowParser calls read with the parsed body, which is valid only until it returns.
func borrowParser(body []byte, read func(jsontree.Value)) error {
	p := streamParsers.Get().(*jsontree.Parser)
	root, err := p.Whole(body, 1)
	if err == nil && root.Kind() != jsontree.Object {
		err = errors.New("it is not an object")
	}
	if err == nil {
		read(root)
	}
	// A parser keeps its index, and a reference to the body.
	if len(body) <= 1<<20 {
		_, _ = p.Whole(emptyObject, 1)
		streamParsers.Put(p)
	}
	return err
}

var emptyObject = []byte("{}")

// ReadHead reads the head of a request from its body.
func ReadHead(d Dialect, body []byte) (h Head, _ error) {
	err := borrowParser(body, func(root jsontree.Value) {
		h.Model, h.Streams = root.Get("model").Str(), root.Get("stream").True()
		h.Stores = root.Get("conversation").IsSet() || root.Get("background").True()
		h.Bound = h.Stores || root.Get("previous_response_id").IsSet() || root.Get("container").IsSet() || root.Get("prompt").IsSet()
		for item := range root.Get("input").Items() {
			h.Bound = h.Bound || item.Get("type").Is("item_reference")
		}
		h.Bound = h.Bound || (d == Gemini && usesCache(root))
		h.Varies = root.Has("client_metadata")
		h.Hosted = hostedTools(d, root)
		h.Opens = !h.Bound && !root.Get("tools").IsEmpty() && !hasModelsTurn(root.Any("messages", "input", "contents"))
	})
	if err != nil {
		return h, fmt.Errorf("the request's body is not a JSON object: %w", err)
	}
	return h, nil
}

func hasModelsTurn(conversation jsontree.Value) bool {
	for item := range conversation.Items() {
		if role := item.Get("role"); role.Is("assistant") || role.Is("model") || item.Has("call_id") {
			return true
		}
	}
	return false
}

// Essence returns a request without what Codex varies when it resends one: the order of
// its client_metadata, and the model's own output from a cut stream at the end of its input.
func Essence(body []byte) []byte {
	out := body
	_ = borrowParser(body, func(root jsontree.Value) {
		request := objectOf(root).without("client_metadata")
		if input := elementsOf(root.Get("input")); input != nil {
			for len(input) > 0 && isModelsOutput(input[len(input)-1]) {
				input = input[:len(input)-1]
			}
			request = request.with("input", jsonArray(input...))
		}
		out = request.bytes()
	})
	return out
}

func isModelsOutput(element string) bool {
	it := readItem(Responses, jsontree.Parse(element))
	return it.role == Assistant && !it.opaque
}

// WithModel returns a request for another model. Every other value keeps its bytes.
func WithModel(d Dialect, body []byte, model string) []byte {
	out := body
	_ = borrowParser(body, func(root jsontree.Value) { out = d.withModel(objectOf(root), model).bytes() })
	return out
}

func (d Dialect) withModel(request object, model string) object {
	// The path names it, and the body may not contradict that.
	if d == Gemini {
		return request.without("model")
	}
	return request.with("model", jsontree.Quote(model))
}

// Ending is how a reply under a success status ended.
type Ending struct {
	// Problem is the error that the reply reports, as {"error": ...}, or "".
	Problem string
	// Filtered means that a content filter stopped it.
	Filtered bool
	// Usage is nil if the reply gives none.
	Usage *trace.Tokens
}

// ReadEnding reads how a whole reply in any dialect ended. It decodes none of the content.
func ReadEnding(body []byte) (e Ending, _ error) {
	err := borrowParser(body, func(root jsontree.Value) {
		e.read(root)
		e.readGemini(root)
	})
	return e, err
}

// read takes what a whole reply, or a chunk of Chat, says.
func (e *Ending) read(root jsontree.Value) {
	if usage := Usage(root.Get("usage")); usage != nil {
		e.Usage = usage
	}
	problem := root.Get("error")
	failed := root.Get("status").Is("failed")
	e.Filtered = e.Filtered || root.Get("stop_reason").Is("refusal") || root.Get("incomplete_details", "reason").Is("content_filter")
	for choice := range root.Get("choices").Items() {
		finish := choice.Get("finish_reason")
		e.Filtered = e.Filtered || finish.Is("content_filter")
		failed = failed || finish.Is("error")
		problem = problem.Or(choice.Get("error"))
	}
	switch {
	case !problem.IsEmpty() && !problem.False():
		e.Problem = jsonObject("error", string(problem.Raw()))
	case failed:
		e.Problem = `{"error":{"type":"server_error","message":"The provider reports that the reply failed."}}`
	}
}

// ErrorBody returns an error of our own in a dialect's form. Without a dialect, it is in a form that every client reads.
func ErrorBody(d Dialect, status int, code, message string) []byte {
	if d == Gemini {
		return geminiError(status, code, message)
	}
	kind := "api_error"
	switch {
	case status == 401:
		kind = "authentication_error"
	case status == 403:
		kind = "permission_error"
	case status == 413:
		kind = "request_too_large"
	case status == 429:
		kind = "rate_limit_error"
	case status < 500:
		kind = "invalid_request_error"
	case d == Chat || d == Responses:
		kind = "server_error"
	}
	inner := objectFrom("type", jsontree.Quote(kind), "message", jsontree.Quote(message), "code", jsontree.Quote(code))
	if d == Chat || d == Responses {
		return objectFrom("error", inner.with("param", "null").String()).bytes()
	}
	return objectFrom("type", `"error"`, "error", inner.String()).bytes()
}
