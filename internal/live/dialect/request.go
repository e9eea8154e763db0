package dialect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Request is an editable view of a request's body. No edit breaks the dialect's rules.
// Reading it is safe from several goroutines; edit a Clone.
type Request struct {
	dialect Dialect
	// source is the body as it came, until the first edit.
	source []byte
	fields object
	items  []item
	// listed means that the conversation has been edited, so its field must be written from items.
	listed bool
	hosted bool
}

// Parse reads a request's body, which must not change afterwards.
func Parse(d Dialect, body []byte) (*Request, error) {
	root, err := new(jsontree.Parser).Whole(body, 1)
	if err != nil {
		return nil, fmt.Errorf("the request is not JSON: %w", err)
	}
	if root.Kind() != jsontree.Object {
		return nil, errors.New("the request is not a JSON object")
	}
	r := &Request{dialect: d, source: body, fields: objectOf(root), hosted: len(hostedTools(d, root)) > 0}
	seen := make(map[string]bool, len(r.fields))
	for _, m := range r.fields {
		// Parsers differ on which of the two counts.
		if seen[m.name] {
			return nil, fmt.Errorf("the request has %q twice", m.name)
		}
		seen[m.name] = true
	}
	switch list := root.Get(r.listName()); {
	case list.Kind() == jsontree.Array:
		for v := range list.Items() {
			if v.Kind() != jsontree.Object {
				return nil, fmt.Errorf("%s[%d] is not an object", r.listName(), len(r.items))
			}
			if d == Gemini && v.Get("parts").Kind() != jsontree.Array {
				return nil, fmt.Errorf("contents[%d].parts is not a list", len(r.items))
			}
			r.items = append(r.items, readItem(d, v))
		}
	case d == Responses && list.Kind() == jsontree.String:
		r.items = []item{r.message(User, list.Str())}
	case d != Responses || list.IsSet():
		return nil, fmt.Errorf("the request's %q is not a list", r.listName())
	}
	return r, nil
}

func (r *Request) listName() string {
	switch r.dialect {
	case Responses:
		return "input"
	case Gemini:
		return "contents"
	}
	return "messages"
}

// Dialect returns the request's dialect.
func (r *Request) Dialect() Dialect { return r.dialect }

// Clone returns a copy that can be edited apart.
func (r *Request) Clone() *Request {
	clone := *r
	clone.items = slices.Clone(r.items)
	return &clone
}

// Bytes returns the body: byte for byte as it came, if nothing was edited.
func (r *Request) Bytes() []byte {
	if r.source != nil {
		return r.source
	}
	if !r.listed {
		return r.fields.bytes()
	}
	list := make([]string, len(r.items))
	for i := range r.items {
		list[i] = r.items[i].json
	}
	return r.fields.with(r.listName(), jsonArray(list...)).bytes()
}

// Tokens estimates the request's size.
func (r *Request) Tokens() int { return Tokens(string(r.Bytes())) }

func (r *Request) set(name, json string) { r.source, r.fields = nil, r.fields.with(name, json) }

func (r *Request) unset(names ...string) {
	if slices.ContainsFunc(names, func(name string) bool { return r.fields.index(name) >= 0 }) {
		r.source, r.fields = nil, r.fields.without(names...)
	}
}

// Field returns a top-level field other than the conversation.
func (r *Request) Field(name string) jsontree.Value { return r.fields.get(name) }

// Model returns the model that is asked.
func (r *Request) Model() string { return r.Field("model").Str() }

// SetModel asks another model.
func (r *Request) SetModel(model string) {
	if model != r.Model() {
		r.source, r.fields = nil, r.dialect.withModel(r.fields, model)
	}
}

// Streams reports whether the reply is asked for as a stream.
func (r *Request) Streams() bool { return r.Field("stream").True() }

// AskWhole asks for a whole reply, at once.
func (r *Request) AskWhole() { r.unset("stream", "stream_options", "background") }

// Stateful reports whether the request builds on something that only this provider holds.
func (r *Request) Stateful() bool {
	held := []string{"previous_response_id", "conversation", "container", "cachedContent", "cached_content"}
	return slices.ContainsFunc(held, func(name string) bool { return r.Field(name).IsSet() }) ||
		slices.ContainsFunc(r.items, func(it item) bool { return it.reference })
}

// Format reports whether the request asks for JSON, and returns the schema that it gives, or "".
func (r *Request) Format() (schema string, json bool) {
	var format jsontree.Value
	switch r.dialect {
	case Gemini:
		return r.geminiFormat()
	case Chat:
		format = r.Field("response_format")
	case Responses:
		format = r.Field("text").Get("format")
	case Messages:
		format = r.Field("output_config").Get("format").Or(r.Field("output_format"))
	}
	if kind := format.Get("type"); !kind.Is("json_schema") && !kind.Is("json_object") {
		return "", false
	}
	if v := format.Get("json_schema").Or(format).Get("schema"); v.IsSet() {
		schema = v.JSON()
	}
	return schema, true
}

// AskProse asks for free text: no response format, and no tool call. The tools stay, as the history may name them.
func (r *Request) AskProse() {
	if r.dialect == Gemini {
		r.askGeminiProse()
		return
	}
	r.unset("response_format", "output_format", "stop", "stop_sequences", "n")
	for _, name := range []string{"text", "output_config"} {
		if v := r.Field(name); v.Get("format").Exists() {
			r.set(name, objectOf(v).without("format").String())
		}
	}
	none := `"none"`
	if r.dialect == Messages {
		none = `{"type":"none"}`
	}
	if !r.Field("tools").IsEmpty() {
		r.set("tool_choice", none)
	}
	if !r.Field("functions").IsEmpty() {
		r.set("function_call", none)
	}
	if r.prefilled() {
		r.items = r.items[:len(r.items)-1]
		r.edited(len(r.items))
	}
	// A limit that suits a label or a short object would cut prose off.
	for _, name := range []string{"max_tokens", "max_completion_tokens", "max_output_tokens"} {
		if limit, set := r.Field(name).Int(); set && limit < proseTokens {
			r.set(name, strconv.Itoa(proseTokens))
		}
	}
}

const proseTokens = 1024

// inherited are the fields that say for whom, where and how privately a request is served.
var inherited = []string{"store", "user", "safety_identifier", "metadata", "service_tier", "inference_geo", "provider", "anthropic_version", "labels"}

// Plain returns a new request of one message to the same model, on the same terms of storage and billing.
// maxTokens is sent only where the dialect requires a limit: elsewhere one would count hidden reasoning too.
func (r *Request) Plain(system, text string, maxTokens int) *Request {
	plain := &Request{dialect: r.dialect}
	for _, m := range r.fields {
		if m.name == "model" || slices.Contains(inherited, m.name) {
			plain.fields = append(plain.fields, m)
		}
	}
	if r.dialect == Messages {
		plain.set("max_tokens", strconv.Itoa(maxTokens))
	}
	plain.SetSystem(system)
	plain.Append(text)
	return plain
}
