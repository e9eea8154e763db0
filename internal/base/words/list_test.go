package words_test

import (
	"slices"
	"testing"

	"github.com/setback-dev/setback/internal/base/words"
)

func TestAListHasTheStemsOfItsText(t *testing.T) {
	for _, text := range []string{"", "page", "updated updates", "the rate_limit of Pages"} {
		list := words.List{Text: text}
		for range 2 {
			if got, want := list.Set(), words.Of(text); !slices.Equal(got, want) {
				t.Errorf("%q: got %q, want %q", text, got, want)
			}
		}
	}
}
