package sqlstore

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

// Both databases hold the same four kinds of value:
//
//	TEXT              any string type, whatever its bytes, and asJSON
//	BIGINT            any signed integer type, bool, and time.Time
//	DOUBLE PRECISION  float64
//	BYTEA             []byte
//
// An argument may also be a pointer to one, so one list of fields serves both to save a row and to read it.

// asJSON stores what it points to as JSON.
type asJSON struct{ value any }

// escaped starts the base64 of a text that PostgreSQL would refuse.
const escaped = "\x01"

func encodeText(s string) string {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 && !strings.HasPrefix(s, escaped) {
		return s
	}
	return escaped + base64.RawStdEncoding.EncodeToString([]byte(s))
}

func decodeText(s string) (string, error) {
	rest, ok := strings.CutPrefix(s, escaped)
	if !ok {
		return s, nil
	}
	raw, err := base64.RawStdEncoding.DecodeString(rest)
	return string(raw), err
}

var earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

func encodeTime(t time.Time) int64 {
	switch {
	case t.IsZero():
		return 0
	case t.Before(earliest):
		return math.MinInt64
	case t.After(latest):
		return math.MaxInt64
	}
	return t.UnixNano()
}

func encode(arg any) (any, error) {
	switch arg := arg.(type) {
	case nil:
		return nil, nil
	case time.Time:
		return encodeTime(arg), nil
	case *time.Time:
		return encodeTime(*arg), nil
	case asJSON:
		text, err := json.Marshal(arg.value)
		return string(text), err
	}
	switch v := reflect.Indirect(reflect.ValueOf(arg)); {
	case v.Kind() == reflect.String:
		return encodeText(v.String()), nil
	case v.Kind() == reflect.Bool && v.Bool():
		return int64(1), nil
	case v.Kind() == reflect.Bool:
		return int64(0), nil
	case v.CanInt():
		return v.Int(), nil
	case v.CanFloat():
		return v.Float(), nil
	case v.Type() == reflect.TypeFor[[]byte]() && v.IsNil():
		return []byte{}, nil
	case v.Type() == reflect.TypeFor[[]byte]():
		return v.Bytes(), nil
	}
	return nil, fmt.Errorf("cannot store a %T", arg)
}

// decode stores a database's value where into points. NULL is the zero value.
func decode(value, into any) error {
	switch into := into.(type) {
	case *any:
		*into = value
		return nil
	case asJSON:
		text, _ := value.(string)
		// Decoding into the last row's slices would change them.
		reflect.ValueOf(into.value).Elem().SetZero()
		if text == "null" {
			return nil
		}
		if err := json.Unmarshal([]byte(text), into.value); err != nil {
			return fmt.Errorf("a row is corrupt: %w", err)
		}
		return nil
	}
	v := reflect.ValueOf(into).Elem()
	switch value := value.(type) {
	case nil:
		v.SetZero()
		return nil
	case string:
		if text, err := decodeText(value); err == nil && v.Kind() == reflect.String {
			v.SetString(text)
			return nil
		}
	case int64:
		if decodeInt(value, v) {
			return nil
		}
	default:
		if reflect.TypeOf(value) == v.Type() {
			v.Set(reflect.ValueOf(value))
			return nil
		}
	}
	return fmt.Errorf("a row is corrupt: it has a %T where a %s belongs", value, v.Type())
}

func decodeInt(n int64, v reflect.Value) bool {
	t, isTime := v.Addr().Interface().(*time.Time)
	switch {
	case isTime && n == 0:
		*t = time.Time{}
	case isTime:
		*t = time.Unix(0, n).UTC()
	case v.Kind() == reflect.Bool:
		v.SetBool(n != 0)
	case v.CanInt():
		v.SetInt(n)
	case v.CanFloat():
		v.SetFloat(float64(n))
	default:
		return false
	}
	return true
}

// keyOf stands for texts in an index, which in PostgreSQL cannot hold long ones. Stored ledgers depend on it.
func keyOf(texts ...string) string {
	joined := make([]byte, 0, 256)
	for _, text := range texts {
		joined = append(binary.AppendUvarint(joined, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(joined)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}
