package cond

import (
	"encoding/json"
	"fmt"
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// adapter gives decoded JSON to CEL. It is called with each number that no int or double can hold.
type adapter func(json.Number) ref.Val

// NativeToValue is types.Adapter.
func (read adapter) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case json.Number:
		return read(v)
	case map[string]any:
		return types.NewStringInterfaceMap(read, v)
	case []any:
		return types.NewDynamicList(read, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// asNearestDouble gives an infinity for a number past a double's range.
func asNearestDouble(n json.Number) ref.Val {
	f, _ := n.Float64()
	return types.Double(f)
}

func asError(n json.Number) ref.Val {
	return types.NewErr("the number %.40s is too long to work with", n)
}

func asLongNumber(n json.Number) ref.Val { return longNumber{n} }

// longNumber can be passed on with every digit, as it is or as text, and nothing else.
type longNumber struct{ digits json.Number }

func (n longNumber) Value() any   { return n.digits }
func (longNumber) Type() ref.Type { return types.DoubleType }

func (n longNumber) Equal(other ref.Val) ref.Val { return types.Bool(other == ref.Val(n)) }

func (n longNumber) ConvertToType(to ref.Type) ref.Val {
	if to == types.StringType {
		return types.String(n.digits)
	}
	return asError(n.digits)
}

func (n longNumber) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a long number cannot become a %s", to)
}
