package report

import (
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/offline/measure"
)

func TestAShortListOfFlipsShowsBothWays(t *testing.T) {
	flips := func(worse, better int) []measure.Flip {
		return slices.Concat(slices.Repeat([]measure.Flip{{Verdict: measure.Worse}}, worse), slices.Repeat([]measure.Flip{{Verdict: measure.Better}}, better))
	}
	for all, want := range map[[2]int][2]int{{2, 1}: {2, 1}, {9, 9}: {3, 2}, {9, 1}: {4, 1}, {1, 9}: {1, 4}, {0, 9}: {0, 5}} {
		if got := someFlips(flips(all[0], all[1]), 5); !slices.Equal(got, flips(want[0], want[1])) {
			t.Errorf("of %v, got %v", all, got)
		}
	}
}
