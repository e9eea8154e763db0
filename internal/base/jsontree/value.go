package jsontree

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a value.
type Kind uint8

// The kinds. Missing is that of a field or element that is not there.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Value is a place in a parsed document. The zero Value is missing, and every
// method gives a zero result for a value of the wrong kind, so lookups chain.
type Value struct {
	p *Parser
	i uint32
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v.p == nil {
		return Missing
	}
	return v.p.nodes[v.i].kind
}

// Exists reports whether v is present, even as null.
func (v Value) Exists() bool { return v.p != nil }

// IsSet reports whether v is present and not null.
func (v Value) IsSet() bool { return v.Kind() > Null }

// Raw returns the source of v. It shares the document's memory.
func (v Value) Raw() []byte {
	if v.p == nil {
		return nil
	}
	n := &v.p.nodes[v.i]
	return v.p.src[n.start:n.end]
}

// Line returns the line on which v starts.
func (v Value) Line() int {
	if v.p == nil {
		return 0
	}
	return v.p.lineAt(int(v.p.nodes[v.i].start))
}

// Get follows a path of field names.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		v = v.field(name)
	}
	return v
}

func (v Value) field(name string) Value {
	if v.p == nil {
		return Value{}
	}
	object, tag := &v.p.nodes[v.i], nameTag(name)
	if object.kind != Object || object.tag&tagBit(tag) == 0 {
		return Value{}
	}
	nodes := v.p.nodes[:object.next]
	for i := int(v.i) + 1; i+1 < len(nodes); i = int(nodes[i+1].next) {
		if nodes[i].tag == tag && (Value{v.p, uint32(i)}).Is(name) {
			return Value{v.p, uint32(i + 1)}
		}
	}
	return Value{}
}

// Has reports whether v has every one of the fields.
func (v Value) Has(names ...string) bool {
	for _, name := range names {
		if !v.field(name).Exists() {
			return false
		}
	}
	return true
}

// Any returns the first of the fields that is set.
func (v Value) Any(names ...string) Value {
	if v.Kind() != Object {
		return Value{}
	}
	keys := v.p.nodes[v.i].tag
	for _, name := range names {
		if keys&tagBit(nameTag(name)) == 0 {
			continue
		}
		if field := v.field(name); field.IsSet() {
			return field
		}
	}
	return Value{}
}

// Or returns v if it is set, and otherwise other.
func (v Value) Or(other Value) Value {
	if v.IsSet() {
		return v
	}
	return other
}

// Items yields the elements of an array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i := v.i + 1; i < v.p.nodes[v.i].next; i = v.p.nodes[i].next {
			if !yield(Value{v.p, i}) {
				return
			}
		}
	}
}

// Fields yields the members of an object, in order.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for i := v.i + 1; i < v.p.nodes[v.i].next; i = v.p.nodes[i+1].next {
			if !yield(Value{v.p, i}.Str(), Value{v.p, i + 1}) {
				return
			}
		}
	}
}

// Field is a member of an object.
type Field struct {
	Name  string
	Value Value
}

// SortedFields returns the members of an object in order of name, in space if they fit. Those of one name keep their order.
func (v Value) SortedFields(space []Field) []Field {
	fields := space[:0]
	for name, value := range v.Fields() {
		fields = append(fields, Field{name, value})
	}
	slices.SortStableFunc(fields, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// First returns the first element of an array.
func (v Value) First() Value {
	for item := range v.Items() {
		return item
	}
	return Value{}
}

// Last returns the last element of an array.
func (v Value) Last() (last Value) {
	for item := range v.Items() {
		last = item
	}
	return last
}

// IsEmpty reports whether v is missing, null, "", [] or {}.
func (v Value) IsEmpty() bool {
	switch v.Kind() {
	case Array, Object:
		return v.p.nodes[v.i].next == v.i+1
	case String:
		return len(v.Raw()) == 2
	default:
		return !v.IsSet()
	}
}

// Is reports whether v is the string s, without allocating.
func (v Value) Is(s string) bool {
	if v.Kind() != String {
		return false
	}
	n := &v.p.nodes[v.i]
	if n.unchecked {
		return v.peek() == s
	}
	return string(v.p.src[n.start+1:n.end-1]) == s
}

// IsFold is Is in any letter case.
func (v Value) IsFold(s string) bool { return v.Kind() == String && strings.EqualFold(v.peek(), s) }

// peek returns a string that may share the document's memory, so it must not be kept.
func (v Value) peek() string {
	raw, escaped := v.inside()
	if escaped {
		return unescape(v.p.slab.take(len(raw)), raw)
	}
	return asString(raw)
}

// inside returns what is between a string's quotes.
func (v Value) inside() (raw []byte, escaped bool) {
	n := &v.p.nodes[v.i]
	raw = v.p.src[n.start+1 : n.end-1]
	return raw, n.unchecked && bytes.IndexByte(raw, '\\') >= 0
}

// Str returns a string. It stays valid when the parser moves on.
func (v Value) Str() string {
	if v.Kind() != String {
		return ""
	}
	raw, escaped := v.inside()
	if escaped {
		return unescape(v.p.slab.take(len(raw)), raw)
	}
	return v.p.own(raw)
}

// Text returns a string as it is, null as "", and anything else as JSON.
func (v Value) Text() string {
	if v.Kind() <= Null || v.Kind() == String {
		return v.Str()
	}
	return v.JSON()
}

// AppendText appends what Text returns.
func (v Value) AppendText(out []byte) []byte {
	switch {
	case v.Kind() <= Null:
		return out
	case v.Kind() != String && v.p.loose:
		return v.appendCompact(out)
	case v.Kind() != String:
		return append(out, v.Raw()...)
	}
	raw, escaped := v.inside()
	if !escaped {
		return append(out, raw...)
	}
	out = slices.Grow(out, len(raw))
	return out[:len(out)+len(unescape(out[len(out):len(out)+len(raw)], raw))]
}

// Unwrap returns the object or array that a string holds as JSON, however often
// it was encoded, and otherwise v itself.
func (v Value) Unwrap() Value {
	for inner := v; inner.Kind() == String; {
		// Most strings start with a letter or a digit, and need no decoding to be ruled out.
		if first := inner.Raw()[1]; first != '{' && first != '[' && first != '\\' && first != ' ' {
			break
		}
		text := strings.TrimSpace(inner.Str())
		if text == "" || !strings.ContainsAny(text[:1], `{["`) {
			break
		}
		inner = Parse(text)
		if inner.Kind() >= Array {
			return inner
		}
	}
	return v
}

// True reports whether v is true, or a string that says so.
func (v Value) True() bool {
	return (v.Kind() == Bool && v.Raw()[0] == 't') || v.IsFold("true")
}

// False reports whether v is false, or a string that says so.
func (v Value) False() bool {
	return (v.Kind() == Bool && v.Raw()[0] == 'f') || v.IsFold("false")
}

func (v Value) digits() []byte {
	switch raw := v.Raw(); v.Kind() {
	case Number:
		return raw
	case String:
		// Most strings are no number, and strconv allocates to say so.
		if text := bytes.TrimSpace(raw[1 : len(raw)-1]); len(text) > 0 && text[0] <= '9' {
			return text
		}
	default:
	}
	return nil
}

// Float returns a finite number, which may be written as a string.
func (v Value) Float() (float64, bool) {
	digits := v.digits()
	if len(digits) == 0 {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(digits), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, false
	}
	return f, true
}

// Int returns a whole number, which may be written as a string or as 3.0.
func (v Value) Int() (int64, bool) {
	digits := v.digits()
	if len(digits) == 0 {
		return 0, false
	}
	// Atoi is the quicker, and may have only 32 bits.
	if n, err := strconv.Atoi(string(digits)); err == nil {
		return int64(n), true
	}
	if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil {
		return n, true
	}
	if f, ok := v.Float(); ok && f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return int64(f), true
	}
	return 0, false
}

// Count returns a whole number, or 0.
func (v Value) Count() int64 {
	n, _ := v.Int()
	return n
}

// Native returns v as maps, slices, strings, bools, int64s and float64s. A number that neither holds is a json.Number.
func (v Value) Native() any {
	switch v.Kind() {
	case Bool:
		return v.True()
	case Number:
		return nativeNumber(string(v.Raw()))
	case String:
		return v.Str()
	case Array:
		items := []any{}
		for item := range v.Items() {
			items = append(items, item.Native())
		}
		return items
	case Object:
		fields := map[string]any{}
		for name, field := range v.Fields() {
			fields[name] = field.Native()
		}
		return fields
	default:
		return nil
	}
}

// Leaves yields every scalar under v with the name of its nearest enclosing field.
func (v Value) Leaves() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) { v.walk("", yield) }
}

func (v Value) walk(key string, yield func(string, Value) bool) bool {
	for name, field := range v.Fields() {
		if !field.walk(name, yield) {
			return false
		}
	}
	for item := range v.Items() {
		if !item.walk(key, yield) {
			return false
		}
	}
	return !v.IsSet() || v.Kind() >= Array || yield(key, v)
}
