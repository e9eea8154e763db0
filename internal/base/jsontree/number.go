package jsontree

import (
	"encoding/json"
	"strconv"
	"strings"
)

// nativeNumber returns an int64 or a float64 if that is the number as written, and otherwise a json.Number.
func nativeNumber(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !strings.ContainsAny(text, ".eE") {
		return json.Number(text)
	}
	written := significantDigits(text)
	shortest := strconv.FormatFloat(f, 'e', -1, 64)
	// Some programs print a float with more digits than it needs.
	padded := strconv.FormatFloat(f, 'e', max(len(written)-1, 0), 64)
	if written != significantDigits(shortest) && written != significantDigits(padded) {
		return json.Number(text)
	}
	return f
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
