// Package spans maps the spans of a trace to a run. A container format has only
// to fill in Span; the attribute conventions are all known here.
package spans

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Span is one span, whatever held it.
type Span struct {
	Trace, ID, Parent, Name string
	Start, End              time.Time
	Failed                  bool
	// Message is that of the span's status.
	Message string
	Line    int

	format, file string
	// attributes is a list, since a span has few but for its flattened messages, and those are read in one pass.
	attributes []attribute
}

// attribute has its text, or a value that is decoded only if it is used.
type attribute struct {
	name, text string
	value      jsontree.Value
}

// Time reads the first of v's fields that is set. A time that cannot be read would
// put the span out of order, so the run will say so.
func (s *Span) Time(v jsontree.Value, fields ...string) time.Time {
	for _, field := range fields {
		if value := v.Get(field); !value.IsEmpty() {
			t := trace.ParseTime(value)
			if t.IsZero() {
				s.Set(badTime, field)
			}
			return t
		}
	}
	return time.Time{}
}

// badTime is the attribute that names a field whose time could not be read.
const badTime = "error.unreadable_time"

// Set sets an attribute, unless the text is empty.
func (s *Span) Set(name, text string) {
	if text != "" {
		s.put(attribute{name: name, text: text})
	}
}

// SetValue is Set for a value that stays valid until the span is emitted.
func (s *Span) SetValue(name string, v jsontree.Value) {
	if v.Kind() >= jsontree.Array || !v.IsEmpty() {
		s.put(attribute{name: name, value: v})
	}
}

// usualAttributes is room for those of most spans. Emit and AddEvent give it back.
type usualAttributes [16]attribute

var spareAttributes = sync.Pool{New: func() any { return new(usualAttributes) }}

// put replaces an attribute among the first few. A later one is hidden instead, since Get starts from the end.
func (s *Span) put(a attribute) {
	const searched = 24
	for i := range min(len(s.attributes), searched) {
		if s.attributes[i].name == a.name {
			s.attributes[i] = a
			return
		}
	}
	if s.attributes == nil {
		s.attributes = spareAttributes.Get().(*usualAttributes)[:0]
	}
	s.attributes = append(s.attributes, a)
}

// SetAll sets each member of an object. A namespace written as nested objects is flattened.
func (s *Span) SetAll(attributes jsontree.Value) {
	for name, v := range attributes.Fields() {
		if strings.Contains(name, ".") {
			s.SetValue(name, v)
		} else {
			s.SetNested(name, v)
		}
	}
}

// SetNested sets an attribute, and one for each thing within it.
func (s *Span) SetNested(name string, v jsontree.Value) {
	const maxNameParts = 10
	s.SetValue(name, v)
	if v.Kind() < jsontree.Array || strings.Count(name, ".") >= maxNameParts {
		return
	}
	for key, field := range v.Fields() {
		s.SetNested(name+"."+key, field)
	}
	i := 0
	for item := range v.Items() {
		if item.Kind() == jsontree.Object {
			s.SetNested(name+"."+strconv.Itoa(i), item)
		}
		i++
	}
}

const redacted = "__REDACTED__"

// Get returns the first of the attributes that is set and not redacted.
func (s *Span) Get(names ...string) string {
	for _, name := range names {
		if text := s.find(name); text != "" && text != redacted {
			return text
		}
	}
	return ""
}

func (s *Span) find(name string) string {
	for i := len(s.attributes) - 1; i >= 0; i-- {
		if a := &s.attributes[i]; a.name == name {
			return cmp.Or(a.text, a.value.Text())
		}
	}
	return ""
}

// AddEvent folds a span event, given as a span with a name and attributes, into s.
func (s *Span) AddEvent(event *Span) {
	defer event.release()
	role, isMessage := strings.CutSuffix(strings.TrimPrefix(event.Name, "gen_ai."), ".message")
	switch {
	case event.Name == "gen_ai.choice":
		s.appendMessage(eventOutput, "assistant", event.Get("message"), "")
		s.Set(eventResult, event.Get("message"))
	case isMessage:
		s.appendMessage(eventInput, role, event.Get("content"), event.Get("id"))
		s.Set(eventArguments, event.Get("content"))
	default:
		for _, a := range event.attributes {
			if strings.HasPrefix(a.name, "exception.") || strings.HasPrefix(a.name, "gen_ai.") {
				s.put(a)
			}
		}
	}
}

// What message events said is kept under these names.
const (
	eventInput     = "gen_ai.events.input"
	eventOutput    = "gen_ai.events.output"
	eventArguments = "gen_ai.events.arguments"
	eventResult    = "gen_ai.events.result"
)

func (s *Span) appendMessage(list, role, content, id string) {
	if v := jsontree.Parse(content); v.Kind() != jsontree.Array {
		content = jsontree.Quote(content)
	}
	opening := "["
	if before := s.find(list); before != "" {
		opening = strings.TrimSuffix(before, "]") + ","
	}
	// Each message would otherwise leave a copy of those before it.
	s.attributes = slices.DeleteFunc(s.attributes, func(a attribute) bool { return a.name == list })
	s.Set(list, fmt.Sprintf(`%s{"role":%s,"id":%s,"content":%s}]`, opening, jsontree.Quote(role), jsontree.Quote(id), content))
}

// ErrorStatus reports whether a status code, in any of its spellings, is an error.
func ErrorStatus(code jsontree.Value) bool {
	return code.Count() == 2 || strings.HasSuffix(strings.ToLower(code.Str()), "error")
}

// HexID returns an OpenTelemetry id of size bytes in lower-case hex, given as hex, base64 or an integer.
func HexID(v jsontree.Value, size int) string {
	text := v.Text()
	if v.Kind() == jsontree.Number && len(text) <= 40 {
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return fmt.Sprintf("%0*x", 2*size, n)
		}
	}
	if len(text) == base64.StdEncoding.EncodedLen(size) {
		if raw, err := base64.StdEncoding.DecodeString(text); err == nil && len(raw) == size {
			return hex.EncodeToString(raw)
		}
	}
	return strings.TrimPrefix(strings.ToLower(text), "0x")
}
