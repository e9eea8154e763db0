package source

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

func FuzzClock(f *testing.F) {
	const minute = "2026-03-09T09:15:"
	for _, rest := range []string{"07Z", "59.999999999Z", "01.1234567891Z", "60Z", "07.Z", "07,5Z", "07+02:00", "7Z", ""} {
		f.Add(minute+"30.25Z", minute+rest)
		f.Add(minute+rest, minute+"30.25Z")
	}
	f.Add("2026-02-30T09:15:01Z", "2026-02-30T09:15:02Z")
	f.Add("2026-03-09T9:15:001Z", "2026-03-09T9:15:002Z")
	f.Fuzz(func(t *testing.T, first, second string) {
		var c clock
		for _, text := range []string{first, second, first} {
			v := jsontree.Parse(`"` + text + `"`)
			if got, want := c.read(v), trace.ParseTime(v); !got.Equal(want) || got.Location() != want.Location() {
				t.Errorf("%q: got %v, want %v", text, got, want)
			}
		}
	})
}
