package contract

import (
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// canonicalWriter gives equal JSON values one spelling, and different ones different spellings.
type canonicalWriter struct {
	// repeated is a name that an object has twice. Readers disagree on which of the two counts.
	repeated string
}

func (w *canonicalWriter) append(out []byte, v jsontree.Value, skipped []string) []byte {
	switch v.Kind() {
	case jsontree.Object:
		fields := v.SortedFields(make([]jsontree.Field, 0, 8))
		out = append(out, '{')
		for i, f := range fields {
			if i > 0 && f.Name == fields[i-1].Name {
				w.repeated = f.Name
			}
			if !slices.Contains(skipped, f.Name) {
				out = append(w.append(append(jsontree.AppendQuoted(out, f.Name), ':'), f.Value, nil), ',')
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
