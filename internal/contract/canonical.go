package contract

import (
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/jsontree"
)

// canonicalWriter gives equal JSON values one spelling, and different ones different spellings.
type canonicalWriter struct {
	// repeated is a name that an object has twice. Readers disagree on which of the two counts.
	repeated string
}

func (w *canonicalWriter) append(out []byte, v jsontree.Value, skipped []string) []byte {
	switch v.Kind() {
	case jsontree.Object:
		type member struct {
			name  string
			value jsontree.Value
		}
		members := make([]member, 0, 8)
		for name, field := range v.Fields() {
			members = append(members, member{name, field})
		}
		slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.name, b.name) })
		out = append(out, '{')
		for i, m := range members {
			if i > 0 && m.name == members[i-1].name {
				w.repeated = m.name
			}
			if !slices.Contains(skipped, m.name) {
				out = append(w.append(append(jsontree.AppendQuoted(out, m.name), ':'), m.value, nil), ',')
			}
		}
		return append(out, '}')
	case jsontree.Array:
		out = append(out, '[')
		for item := range v.Items() {
			out = append(w.append(out, item, nil), ',')
		}
		return append(out, ']')
	case jsontree.String:
		return jsontree.AppendQuoted(out, v.Str())
	case jsontree.Number:
		return appendDecimal(out, string(v.Raw()))
	case jsontree.Missing:
		return append(out, "null"...)
	default:
		return append(out, v.Raw()...)
	}
}

// appendDecimal writes a number as its digits and a power of ten, so that 64, 64.0 and 6.4e1 are equal and no digit is lost.
func appendDecimal(out []byte, number string) []byte {
	mantissa, power, scaled := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if scaled && err != nil {
		return append(out, number...)
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return append(out, '0')
	}
	if negative {
		out = append(out, '-')
	}
	return strconv.AppendInt(append(append(out, significant...), 'e'), exponent+int64(len(digits)-len(significant)-len(fraction)), 10)
}
