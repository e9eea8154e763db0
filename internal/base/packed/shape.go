// Package packed stores Go values as bytes. Like gob it follows exported fields by name, so that fields may be added and
// removed. Unlike gob, each value stands alone, repeats no text, and is read back several times as fast, with no text copied.
package packed

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// wire says how a value is laid out, which is enough to skip it. Stored data depends on these numbers.
type wire byte

const (
	// end closes a record.
	end wire = iota
	// number is a varint, and wide is eight bytes.
	number
	wide
	// text is twice its length and its bytes, or twice the offset of an earlier one, plus 1.
	text
	// record has a tag and a value for each field that is not zero.
	record
	// list is a count, and a wire and a value for each item. A map's keys and values alternate.
	list
)

// A tag is three bytes: a wire in the lowest bits, and a hash of the field's name and kind.
const tagMask, wireMask = 1<<24 - 1, 1<<3 - 1

// shape is how one type is stored.
type shape struct {
	goType reflect.Type
	// size is that of a Go value.
	size uintptr
	wire wire
	// kind is Int for every signed integer, and so on. It is Interface for a type that marshals itself.
	kind      reflect.Kind
	key, elem *shape
	fields    []field
}

type field struct {
	*shape
	tag    uint32
	index  int
	offset uintptr
}

// Codec stores values of one type. It is safe for concurrent use.
type Codec[T any] struct{ shape *shape }

// For panics if T has a part that cannot be stored, such as an interface, which is a fault in the program.
func For[T any]() Codec[T] { return Codec[T]{shapes{}.of(reflect.TypeFor[T]())} }

// shapes has the structs, so that one can contain itself.
type shapes map[reflect.Type]*shape

func (known shapes) of(t reflect.Type) *shape {
	if s := known[t]; s != nil {
		return s
	}
	s := &shape{goType: t, size: t.Size(), kind: t.Kind()}
	switch zero := reflect.Zero(t); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()):
		s.wire, s.kind = text, reflect.Interface
	case s.kind == reflect.Bool:
		s.wire = number
	case zero.CanInt():
		s.wire, s.kind = number, reflect.Int
	case zero.CanUint():
		s.wire, s.kind = wide, reflect.Uint
	case zero.CanFloat():
		s.wire, s.kind = wide, reflect.Float64
	case s.kind == reflect.String:
		s.wire = text
	case s.kind == reflect.Slice, s.kind == reflect.Pointer:
		s.wire, s.elem = list, known.of(t.Elem())
	case s.kind == reflect.Map:
		s.wire = list
		s.key, s.elem = known.of(t.Key()), known.of(t.Elem())
	case s.kind == reflect.Struct:
		s.wire, known[t] = record, s
		s.fields = known.fieldsOf(t)
	default:
		panic(fmt.Sprintf("packed: cannot store a %s", t))
	}
	return s
}

func (known shapes) fieldsOf(t reflect.Type) (fields []field) {
	for i := range t.NumField() {
		if !t.Field(i).IsExported() {
			continue
		}
		s := known.of(t.Field(i).Type)
		tag := uint32(xxhash.Sum64String(t.Field(i).Name+" "+s.signature()))&tagMask&^wireMask | uint32(s.wire)
		if slices.ContainsFunc(fields, func(f field) bool { return f.tag == tag }) {
			panic(fmt.Sprintf("packed: %s.%s has the tag of another field; rename it", t, t.Field(i).Name))
		}
		fields = append(fields, field{s, tag, i, t.Field(i).Offset})
	}
	return fields
}

// signature makes a field that changes its kind a new field.
func (s *shape) signature() string {
	if s == nil {
		return ""
	}
	return s.kind.String() + s.key.signature() + s.elem.signature()
}
