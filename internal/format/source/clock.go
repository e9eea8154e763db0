package source

import (
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// clock is trace.ParseTime for a series. Most times share their minute with the one before, and then only the seconds are read.
type clock struct {
	minute [len(`"2006-01-02T15:04:`)]byte
	start  time.Time
}

func (c *clock) read(v jsontree.Value) time.Time {
	raw := v.Raw()
	if len(raw) < len(c.minute) {
		return trace.ParseTime(v)
	}
	minute := [len(c.minute)]byte(raw)
	seconds, usual := secondsIn(raw[len(minute):])
	if usual && minute == c.minute {
		return c.start.Add(seconds)
	}
	var t time.Time
	if !usual || minute[len(minute)-1] != ':' || t.UnmarshalJSON(raw) != nil {
		return trace.ParseTime(v)
	}
	c.minute, c.start = minute, t.Add(-seconds)
	return t
}

// secondsIn reads the end of a time in UTC, such as 05.123Z, with its closing quote.
func secondsIn(raw []byte) (seconds time.Duration, ok bool) {
	const point, zone = len("05"), `Z"`
	end := len(raw) - len(zone)
	if end < point || end == point+1 || end > len("05.123456789") || string(raw[end:]) != zone {
		return 0, false
	}
	unit := 10 * time.Second
	for i, c := range raw[:end] {
		switch {
		case i == point && c == '.':
		case i == point || c < '0' || c > '9':
			return 0, false
		default:
			seconds, unit = seconds+time.Duration(c-'0')*unit, unit/10
		}
	}
	return seconds, seconds < time.Minute
}
