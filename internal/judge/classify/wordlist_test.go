package classify

import (
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/base/words"
)

func TestAWordListHasTheStemsOfItsText(t *testing.T) {
	for _, text := range []string{"", "page", "updated updates", "the rate_limit of Pages"} {
		list := WordList{Text: text}
		for range 2 {
			if got, want := list.Set(), words.Of(text); !slices.Equal(got, want) {
				t.Errorf("%q: got %q, want %q", text, got, want)
			}
		}
	}
}
