package jsontree

import (
	"slices"
	"strconv"
	"strings"
)

// AppendCanonical gives equal values one spelling, and different ones different spellings. Ledgers store
// hashes of these bytes, so they must never change. They are not JSON: a comma follows every element.
//
// skipped names members of the outermost object to leave out. repeated is a name that some object
// has twice, or "": readers disagree on which of the two counts.
func AppendCanonical(out []byte, v Value, skipped ...string) (_ []byte, repeated string) {
	var w canonicalWriter
	out = w.append(out, v, skipped)
	return out, w.repeated
}

type canonicalWriter struct{ repeated string }

func (w *canonicalWriter) append(out []byte, v Value, skipped []string) []byte {
	switch v.Kind() {
	case Object:
		fields := v.SortedFields(make([]Field, 0, 8))
		out = append(out, '{')
		for i, f := range fields {
			if i > 0 && f.Name == fields[i-1].Name {
				w.repeated = f.Name
			}
			if !slices.Contains(skipped, f.Name) {
				out = append(AppendQuoted(out, f.Name), ':')
				out = append(w.append(out, f.Value, nil), ',')
			}
		}
		return append(out, '}')
	case Array:
		out = append(out, '[')
		for item := range v.Items() {
			out = append(w.append(out, item, nil), ',')
		}
		return append(out, ']')
	case String:
		return AppendQuoted(out, v.Str())
	case Number:
		return appendDecimal(out, string(v.Raw()))
	case Missing:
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
	exponent += int64(len(digits) - len(significant) - len(fraction))
	out = append(append(out, significant...), 'e')
	return strconv.AppendInt(out, exponent, 10)
}
