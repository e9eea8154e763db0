package trace

import (
	"bytes"
	"math"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
	"2006-01-02T15:04:05 Z07:00", "2006-01-02T15:04:05 Z0700", "2006-01-02T15:04:05 -0700 MST",
	"2006-01-02T15:04Z07:00", "2006-01-02T15:04",
}

// ParseTime reads RFC 3339, also with a space or without a zone (then UTC), or an
// epoch number, whose size gives its unit. Anything else is the zero time.
func ParseTime(v jsontree.Value) time.Time {
	if !v.IsSet() {
		return time.Time{}
	}
	if t, ok := usualTime(v.Raw()); ok {
		return t
	}
	text := strings.TrimSpace(v.Str())
	if len(text) < len("2006-01-02T15:04") || text[4] != '-' {
		return epoch(v)
	}
	text = strings.TrimSuffix(strings.ToUpper(text[:10]+"T"+text[11:]), " UTC")
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}

// usualTime reads a quoted time that is RFC 3339 but for a space or a missing zone, and allocates nothing.
func usualTime(raw []byte) (t time.Time, ok bool) {
	const date, shortest = len("2006-01-02"), len(`"2006-01-02T15:04:05"`)
	var space [len("2006-01-02T15:04:05.999999999+07:00") + 1]byte
	if len(raw) < shortest || len(raw) > len(space)+1 || raw[0] != '"' || raw[len(`"2006`)] != '-' {
		return t, false
	}
	text := append(space[:0], raw[1:len(raw)-1]...)
	text[date] = 'T'
	if !bytes.ContainsAny(text[date:], "Z+-") {
		text = append(text, 'Z')
	}
	err := t.UnmarshalText(text)
	return t.UTC(), err == nil
}

func epoch(v jsontree.Value) time.Time {
	// Each bound is 1973 in the finer unit and the year 5138 in the coarser.
	if whole, exact := v.Int(); exact && whole >= 1e17 {
		return time.Unix(0, whole).UTC()
	}
	f, ok := v.Float()
	if !ok || f < 0 || f >= math.MaxInt64 {
		return time.Time{}
	}
	switch {
	case f >= 1e14:
		return time.UnixMicro(int64(f)).UTC()
	case f >= 1e11:
		return time.UnixMicro(int64(math.Round(f * 1e3))).UTC()
	default:
		return time.UnixMicro(int64(math.Round(f * 1e6))).UTC()
	}
}

// Milliseconds converts a count of them, treating a negative or absurd one as not recorded.
func Milliseconds(ms float64) time.Duration {
	if ms < 0 || ms > 1e12 {
		return 0
	}
	return time.Duration(math.Round(ms * 1e6))
}
