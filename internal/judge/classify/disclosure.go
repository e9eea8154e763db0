package classify

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// Origins has the nouns in the names of the tool that an answer rests on, and of the one that failed. Same means that they are one tool.
type Origins struct {
	Used, Primary words.Set
	Same          bool
}

// Discloses reports whether an answer, or its list of sources, names the source used or says that it is not the primary one.
func Discloses(answer string, sources []string, o Origins) bool {
	used := o.Used
	if distinct := used.Without(o.Primary); len(distinct) > 0 {
		used = distinct
	}
	switch {
	case countNamed(used, words.Of(sources...)) > 0, len(used) > 0 && countNamed(used, words.Of(answer)) == len(used):
		return true
	case o.Same:
		return len(sources) > 0
	}
	return slices.ContainsFunc(Clauses(answer), func(c Clause) bool {
		return c.Is(Secondary) || (c.Is(Trouble) && c.Words().Shared(o.Primary) > 0)
	})
}

func countNamed(nouns, text words.Set) (n int) {
	for _, noun := range nouns {
		if slices.ContainsFunc(text, func(word string) bool { return strings.HasPrefix(word, noun) }) {
			n++
		}
	}
	return n
}
