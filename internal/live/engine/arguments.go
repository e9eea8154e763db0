package engine

import (
	"encoding/json"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// request is a call's arguments and its name.
type request struct {
	arguments string
	contract.Name
}

func readRequest(arguments, hash string, tool *contract.Tool) request {
	r := request{arguments, tool.Name(arguments, hash)}
	if r.Flaw != nil && !json.Valid([]byte(arguments)) && arguments != "" {
		r.arguments = jsontree.Quote(arguments)
	}
	return r
}

// WithKey returns the arguments with the key under its name, or "" if they are not an object.
func WithKey(arguments, name, key string) string {
	v := jsontree.Parse(arguments)
	if v.Kind() != jsontree.Object && arguments != "" {
		return ""
	}
	out := []byte{'{'}
	for other, field := range v.Fields() {
		if other != name {
			out = append(append(append(jsontree.AppendQuoted(out, other), ':'), field.Raw()...), ',')
		}
	}
	return string(append(jsontree.AppendQuoted(append(jsontree.AppendQuoted(out, name), ':'), key), '}'))
}
