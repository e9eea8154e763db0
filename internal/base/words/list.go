package words

import "sync"

// List is a fixed set of words that is stemmed on first use. As a package's variable it costs start-up nothing.
type List struct {
	Text string

	once sync.Once
	set  Set
}

// Set returns the stems. The result is shared, and must not be changed.
func (l *List) Set() Set {
	l.once.Do(func() { l.set = Of(l.Text) })
	return l.set
}
