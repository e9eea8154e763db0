package words

import (
	"regexp"
	"sync"
)

// Pattern compiles a regular expression on first use, so that start-up does not pay for it.
func Pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}
