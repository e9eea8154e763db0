package mcpproxy

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// set returns JSON with the value at a path replaced or added, and every other byte as it was.
// What is in the way and is not an object is replaced by one.
func set(text, value string, path ...string) string {
	return setIn(text, jsontree.Parse(text), value, path)
}

func setIn(text string, at jsontree.Value, value string, path []string) string {
	for len(path) > 0 && at.Get(path[0]).Exists() {
		at, path = at.Get(path[0]), path[1:]
	}
	for i := len(path) - 1; i >= 0; i-- {
		value = "{" + jsontree.Quote(path[i]) + ":" + value + "}"
	}
	start, end := span(text, at)
	if len(path) == 0 || at.Kind() != jsontree.Object || at.IsEmpty() {
		return text[:start] + value + text[end:]
	}
	return text[:end-1] + "," + value[1:] + text[end:]
}

// span locates a value in the text that it was parsed from.
func span(text string, v jsontree.Value) (start, end int) {
	if !v.Exists() {
		return 0, len(text)
	}
	source := v.Raw()
	start = len(text) - cap(source)
	return start, start + len(source)
}

// without returns an object less some members.
func without(object jsontree.Value, names ...string) string {
	var kept []string
members:
	for name, value := range object.Fields() {
		for _, dropped := range names {
			if name == dropped {
				continue members
			}
		}
		kept = append(kept, jsontree.Quote(name)+":"+raw(value))
	}
	return "{" + strings.Join(kept, ",") + "}"
}

// with returns the message with a value set. A message in bulk can change only its id.
func (m *message) with(value string, path ...string) *message {
	return read(setIn(m.text, m.root, value, path))
}

func (m *message) withID(id string) *message {
	switch {
	case sameID(m.id) == sameID(id):
		return m
	case m.bulk != nil:
		return &message{id: id, method: m.method, bulk: m.bulk}
	}
	return m.with(id, "id")
}

func resultReply(id, result string) *message {
	return read(`{"jsonrpc":"2.0","id":` + id + `,"result":` + result + `}`)
}

func errorReply(id string, code int, text string) *message {
	return read(`{"jsonrpc":"2.0","id":` + cmp.Or(id, "null") + `,"error":{"code":` + strconv.Itoa(code) + `,"message":` + jsontree.Quote("setback proxy: "+text) + `}}`)
}

func notification(method, params string) *message {
	return read(`{"jsonrpc":"2.0","method":"` + method + `","params":` + params + `}`)
}

func cancellation(id, reason string) *message {
	return notification(methodCancelled, `{"requestId":`+id+`,"reason":`+jsontree.Quote(reason)+`}`)
}

// reply answers text that is not a message. It bears the text's id only if that is a request's.
func (e *invalid) reply() *message {
	if !e.isRequest {
		return errorReply("", e.code, e.reason)
	}
	return errorReply(e.id, e.code, e.reason)
}
