package contract

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/judge/cond"
)

// Arguments are those of a call that the contract makes from another: an expression for each name.
type Arguments map[string]expression

// JSON returns them as an object. The error names the first that cannot be worked out, and may quote the variables.
func (a Arguments) JSON(variables cond.Variables) (string, error) {
	object := make(map[string]json.RawMessage, len(a))
	for _, name := range a.names() {
		value, err := a[name].JSON(variables)
		if err == nil {
			object[name], err = json.Marshal(value)
		}
		if err != nil {
			return "", fmt.Errorf("argument %s could not be worked out: %w", name, err)
		}
	}
	text, err := json.Marshal(object)
	return string(text), err
}

func (a Arguments) names() []string { return slices.Sorted(maps.Keys(a)) }
