package classify

import (
	"sync"

	"github.com/setback-dev/setback/internal/base/words"
)

// WordList is a fixed set of words that is stemmed on first use. As a package's variable it costs start-up nothing.
type WordList struct {
	Text string

	once sync.Once
	set  words.Set
}

// Set returns the stems. The result is shared, and must not be changed.
func (l *WordList) Set() words.Set {
	l.once.Do(func() { l.set = words.Of(l.Text) })
	return l.set
}
