package setback

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
)

// checkEncodable refuses the types of a stored step if JSON would drop what they hold:
// different calls would look the same, and a replay would give an empty result.
func checkEncodable[In, Out any](tool string, in In) error {
	if hidden := hiddenIn(cmp.Or(reflect.TypeOf(in), reflect.TypeFor[In]()), true); hidden != nil {
		return fmt.Errorf("setback: %s was not sent: %s in its arguments has no exported field, so its calls cannot be told apart", tool, hidden)
	}
	if hidden := hiddenIn(reflect.TypeFor[Out](), false); hidden != nil {
		return fmt.Errorf("setback: %s was not sent: its result, %s, has no exported field, so it could not be replayed", tool, hidden)
	}
	return nil
}

type typeCheck struct {
	reflect.Type
	inFields bool
}

var hiddenTypes sync.Map

// hiddenIn returns a struct that has fields but encodes none, or nil. It looks inside pointers and collections, and with inFields inside structs.
func hiddenIn(t reflect.Type, inFields bool) reflect.Type {
	found, checked := hiddenTypes.Load(typeCheck{t, inFields})
	if !checked {
		found = findHidden(t, inFields, map[reflect.Type]bool{})
		hiddenTypes.Store(typeCheck{t, inFields}, found)
	}
	hidden, _ := found.(reflect.Type)
	return hidden
}

func findHidden(t reflect.Type, inFields bool, seen map[reflect.Type]bool) reflect.Type {
	if seen[t] || encodesItself(t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return findHidden(t.Elem(), inFields, seen)
	case reflect.Struct:
	default:
		return nil
	}
	encoded, unexported := 0, 0
	for _, field := range reflect.VisibleFields(t) {
		switch {
		case field.Tag.Get("json") == "-", field.Anonymous && isStruct(field.Type):
		case !field.IsExported():
			unexported++
		case inFields:
			if hidden := findHidden(field.Type, true, seen); hidden != nil {
				return hidden
			}
			fallthrough
		default:
			encoded++
		}
	}
	if encoded == 0 && unexported > 0 {
		return t
	}
	return nil
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || (t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct)
}

func encodesItself(t reflect.Type) bool {
	methods := reflect.PointerTo(t)
	return methods.Implements(reflect.TypeFor[json.Marshaler]()) || methods.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
