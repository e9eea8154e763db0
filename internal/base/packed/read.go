//nolint:gosec // A pointer is only used as the type that its shape was made from.
package packed

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"unsafe"
)

// reader panics at the first flaw in its data.
type reader struct {
	data string
	at   int
}

// Read fills a zero value from what Append wrote. A slice in it may have spare room, if that is zero too.
// The value's texts are parts of data.
func (c Codec[T]) Read(data string, value *T) (err error) {
	defer func() {
		if flaw := recover(); flaw != nil {
			err = fmt.Errorf("a stored value is damaged: %v", flaw)
		}
	}()
	r := reader{data: data}
	r.value(c.shape, unsafe.Pointer(value))
	return nil
}

// value sets the common kinds directly, which takes half the time that reflection does.
func (r *reader) value(s *shape, to unsafe.Pointer) {
	switch {
	case s.kind == reflect.String:
		*(*string)(to) = r.text()
	case s.kind == reflect.Struct:
		r.record(s.fields, to)
	case s.kind == reflect.Bool:
		*(*bool)(to) = r.number() != 0
	case s.kind == reflect.Int && s.size == 8:
		*(*int64)(to) = r.signed()
	case s.wire == wide && s.size == 8:
		*(*uint64)(to) = r.wide()
	default:
		r.other(s, reflect.NewAt(s.goType, to).Elem())
	}
}

func (r *reader) other(s *shape, v reflect.Value) {
	switch s.kind {
	case reflect.Int:
		v.SetInt(r.signed())
	case reflect.Uint:
		v.SetUint(r.wide())
	case reflect.Float64:
		v.SetFloat(math.Float64frombits(r.wide()))
	case reflect.Interface:
		if err := v.Addr().Interface().(encoding.BinaryUnmarshaler).UnmarshalBinary([]byte(r.text())); err != nil {
			panic(err)
		}
	case reflect.Pointer:
		if r.count() > 0 {
			v.Set(r.newItem(s.elem))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(s.goType))
		for range r.count() / 2 {
			v.SetMapIndex(r.newItem(s.key).Elem(), r.newItem(s.elem).Elem())
		}
	default:
		n := r.count()
		// An empty slice stays different from a nil one.
		v.Grow(max(n, 1))
		v.SetLen(n)
		first := v.UnsafePointer()
		for i := range uintptr(n) {
			r.item(s.elem, unsafe.Add(first, i*s.elem.size))
		}
	}
}

// item passes over the wire, which the tag of the list has vouched for.
func (r *reader) item(s *shape, to unsafe.Pointer) {
	r.at++
	r.value(s, to)
}

func (r *reader) newItem(s *shape) (pointer reflect.Value) {
	pointer = reflect.New(s.goType)
	r.item(s, pointer.UnsafePointer())
	return pointer
}

func (r *reader) record(fields []field, to unsafe.Pointer) {
	next := 0
	for wire(r.data[r.at]) != end {
		tag := uint32(r.data[r.at]) | uint32(r.data[r.at+1])<<8 | uint32(r.data[r.at+2])<<16
		r.at += 3
		if at := find(fields, tag, next); at >= 0 {
			r.value(fields[at].shape, unsafe.Add(to, fields[at].offset))
			next = at + 1
		} else {
			r.skip(wire(tag & wireMask))
		}
	}
	r.at++
}

// find starts where the field is likely to be: they come in order, unless the type has changed.
func find(fields []field, tag uint32, likely int) int {
	for i := likely; i < len(fields); i++ {
		if fields[i].tag == tag {
			return i
		}
	}
	return slices.IndexFunc(fields, func(f field) bool { return f.tag == tag })
}

func (r *reader) skip(w wire) {
	switch w {
	case number:
		r.number()
	case wide:
		r.wide()
	case text:
		r.text()
	case record:
		r.record(nil, nil)
	case list:
		for range r.count() {
			r.at++
			r.skip(wire(r.data[r.at-1]))
		}
	default:
		panic("no such wire")
	}
}

func (r *reader) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.data[r.at]
		r.at++
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
}

func (r *reader) signed() int64 {
	zigzag := r.number()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (r *reader) count() int {
	n := r.number()
	if n > uint64(len(r.data)-r.at) {
		panic("more items than bytes")
	}
	return int(n)
}

func (r *reader) wide() uint64 {
	r.at += 8
	return binary.LittleEndian.Uint64([]byte(r.data[r.at-8 : r.at]))
}

func (r *reader) text() string {
	n, from := r.number(), r
	if isRepeat := n%2 == 1; isRepeat {
		from = &reader{r.data, int(n / 2)}
		n = from.number()
	}
	start := from.at
	from.at += int(n / 2)
	return r.data[start:from.at]
}
