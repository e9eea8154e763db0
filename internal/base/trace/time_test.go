package trace

import (
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

func TestParseTime(t *testing.T) {
	moment := time.Date(2026, 3, 2, 10, 0, 0, 250e6, time.UTC)
	for want, spellings := range map[time.Time][]string{
		moment: {
			`"2026-03-02T10:00:00.25Z"`, `"2026-03-02t11:00:00.25+01:00"`, `"2026-03-02 10:00:00.250000"`, `"2026-03-02 10:00:00,25"`,
			`"2026-03-02 05:00:00.25 -0500 EST"`, `"2026-03-02 10:00:00.25 UTC"`,
			`1772445600.25`, `1772445600250`, `1772445600250000`, `1772445600250000000`, `"1772445600250000000"`,
		},
		// A float64 would lose the last digit.
		moment.Add(1): {`1772445600250000001`},
		{}:            {`"03/02/2026 10:00:00"`, `"2026-13-02T10:00:00Z"`, `"soon"`, `-1`, `1e30`, `null`, `true`},
	} {
		for _, text := range spellings {
			if got := ParseTime(jsontree.Parse(text)); !got.Equal(want) {
				t.Errorf("%s is %v, want %v", text, got, want)
			}
		}
	}
}
