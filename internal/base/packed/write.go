package packed

import (
	"encoding"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"sync"
)

type writer struct {
	out []byte
	// offsets has the place of each text that has been written.
	offsets map[string]int
	err     error
}

var spareWriters = sync.Pool{New: func() any { return &writer{offsets: map[string]int{}} }}

// Append adds a value to some bytes.
func (c Codec[T]) Append(to []byte, value *T) ([]byte, error) {
	w := spareWriters.Get().(*writer)
	defer spareWriters.Put(w)
	defer clear(w.offsets)
	w.out, w.err = w.out[:0], nil
	w.value(c.shape, reflect.ValueOf(value).Elem())
	return append(to, w.out...), w.err
}

func (w *writer) value(s *shape, v reflect.Value) {
	switch s.kind {
	case reflect.Bool:
		w.count(oneIf(v.Bool()))
	case reflect.Int:
		w.out = binary.AppendVarint(w.out, v.Int())
	case reflect.Uint:
		w.out = binary.LittleEndian.AppendUint64(w.out, v.Uint())
	case reflect.Float64:
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(v.Float()))
	case reflect.String:
		w.text(v.String())
	case reflect.Interface:
		data, err := v.Interface().(encoding.BinaryMarshaler).MarshalBinary()
		w.text(string(data))
		w.err = errors.Join(w.err, err)
	case reflect.Struct:
		w.record(s, v)
	case reflect.Pointer:
		w.count(oneIf(!v.IsNil()))
		if !v.IsNil() {
			w.item(s.elem, v.Elem())
		}
	case reflect.Map:
		w.count(2 * v.Len())
		for key, value := range v.Seq2() {
			w.item(s.key, key)
			w.item(s.elem, value)
		}
	default:
		w.count(v.Len())
		for i := range v.Len() {
			w.item(s.elem, v.Index(i))
		}
	}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (w *writer) count(n int) { w.out = binary.AppendUvarint(w.out, uint64(n)) }

func (w *writer) item(s *shape, v reflect.Value) {
	w.out = append(w.out, byte(s.wire))
	w.value(s, v)
}

func (w *writer) text(s string) {
	if offset, written := w.offsets[s]; written {
		w.count(2*offset + 1)
		return
	}
	w.offsets[s] = len(w.out)
	w.count(2 * len(s))
	w.out = append(w.out, s...)
}

func (w *writer) record(s *shape, v reflect.Value) {
	for _, f := range s.fields {
		if value := v.Field(f.index); !value.IsZero() {
			w.out = append(w.out, byte(f.tag), byte(f.tag>>8), byte(f.tag>>16))
			w.value(f.shape, value)
		}
	}
	w.out = append(w.out, byte(end))
}
