package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgressShowsOnlyForLongWork(t *testing.T) {
	for showFrom, want := range map[time.Time]bool{{}: true, time.Now().AddDate(1, 0, 0): false} {
		var out strings.Builder
		p := &progress{out: &out, showFrom: showFrom}
		p.add(500, 1000)
		p.finish()
		drawn := out.String()
		if strings.Contains(drawn, "50%") != want || !want && drawn != "" {
			t.Errorf("shown from %v, it drew %q", showFrom, drawn)
		}
		if p.add(500, 1000); out.String() != drawn {
			t.Errorf("it drew after finishing: %q", &out)
		}
	}
}
