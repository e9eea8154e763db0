package mcpproxy

import "github.com/setback-dev/setback/internal/base/jsontree"

// outline finds the id and the kind of a message in text of any size, which may be damaged.
// It is written to in pieces, and keeps a few bytes.
type outline struct {
	hasMethod, hasResult, hasError bool
	// idStart and idEnd locate the id, once it has ended.
	idStart, idEnd int64
	size           int64

	depth             int
	inString, escaped bool
	// closed means that the object has ended, and foreign that the text does not start as one.
	closed, foreign bool
	inValue         bool
	name, idText    []byte
}

// longestID bounds what is kept of an id or a member's name.
const longestID = 1024

func skim(text string) *outline {
	o := &outline{}
	_, _ = o.Write(bytesOf(text))
	return o
}

func (o *outline) Write(p []byte) (int, error) {
	for i, c := range p {
		if o.depth == 0 && c > ' ' && c != '{' {
			o.foreign = true
		}
		if o.closed || o.foreign {
			break
		}
		if o.inString {
			o.inString = o.escaped || c != '"'
			o.escaped = !o.escaped && c == '\\'
		} else if o.punctuation(c, o.size+int64(i)) {
			continue
		}
		switch {
		case o.depth != 1:
		case !o.inValue && c > ' ' && len(o.name) < longestID:
			o.name = append(o.name, c)
		case o.inID() && len(o.idText) <= longestID:
			o.idText = append(o.idText, c)
		}
	}
	o.size += int64(len(p))
	return len(p), nil
}

func (o *outline) inID() bool { return o.inValue && o.idEnd == 0 && string(o.name) == `"id"` }

// punctuation follows a byte outside strings, and reports whether it is part of no name or scalar.
func (o *outline) punctuation(c byte, at int64) bool {
	switch {
	case c == '"':
		o.inString = true
		return false
	case c == '{' || c == '[':
		o.depth++
	case o.depth == 1 && (c == ',' || c == '}'):
		if o.inID() {
			o.idEnd = at
		}
		o.inValue, o.name = false, o.name[:0]
		o.closed = c == '}'
	case o.depth > 1 && (c == '}' || c == ']'):
		o.depth--
	case o.depth == 1 && c == ':':
		o.inValue = true
		if o.inID() {
			o.idStart = at + 1
		}
		o.hasMethod = o.hasMethod || string(o.name) == `"method"`
		o.hasResult = o.hasResult || string(o.name) == `"result"`
		o.hasError = o.hasError || string(o.name) == `"error"`
	default:
		return false
	}
	return true
}

// problem describes the text as one that cannot be relayed.
func (o *outline) problem(code int, reason string) *invalid {
	return &invalid{code: code, reason: reason, id: o.id(), isRequest: o.hasMethod, isReply: !o.hasMethod && (o.hasResult || o.hasError)}
}

// id is JSON, or "".
func (o *outline) id() string {
	if o.idEnd == 0 || len(o.idText) > longestID {
		return ""
	}
	if id := jsontree.Parse(string(o.idText)); id.Kind() == jsontree.String || id.Kind() == jsontree.Number {
		return raw(id)
	}
	return ""
}
