package engine

import (
	"cmp"
	"encoding/json"

	"github.com/setback-dev/setback/failure"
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

// outgoing returns the arguments as the step's tool of the moment takes them, which a fallback's rule may have mapped.
func (s *Step) outgoing() (arguments string, mapped bool, err error) {
	if !s.onFallback() || s.spec.Model || s.spec.Hosted {
		return s.arguments, false, nil
	}
	return s.contract().FallbackArguments(s.spec.Tool, s.tool, s.arguments)
}

// sentArguments is outgoing for what only describes a call.
func (s *Step) sentArguments() string {
	arguments, _, _ := s.outgoing()
	return cmp.Or(arguments, s.arguments)
}

// unmappable refuses a fallback whose arguments cannot be worked out, or returns nil.
func (s *Step) unmappable() *failure.Error {
	if _, _, err := s.outgoing(); err != nil {
		return s.refusal(failure.SchemaError, "The fallback was not called: "+masked(err.Error())+".", "Correct the arguments in its fallback rule.")
	}
	return nil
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
