package jsontree

import (
	"errors"
	"testing"
)

// FuzzExtent holds the measuring pass to the parser: the same end and count of values, in pieces of any size.
func FuzzExtent(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{},[],"\\"],"b":"}\""} {}`, `["\\\"",[[2]]],`, `"x" `, "{\"a\":\"b\n", "{\"a\":1\n{}"} {
		f.Add([]byte(seed), uint8(0))
		f.Add([]byte(seed), uint8(2))
	}
	f.Fuzz(func(t *testing.T, text []byte, step uint8) {
		var e extent
		done := false
		for rest := text; len(rest) > 0 && !done; {
			n := min(len(rest), int(step)+1)
			done, rest = e.scan(rest[:n]), rest[n:]
		}
		var p Parser
		v, end, err := p.First(text, 1)
		switch {
		case done && errors.Is(err, ErrTruncated):
			t.Fatalf("stopped at %d, inside an unfinished value", e.size)
		case v.Kind() >= String && (!done || e.size != end || e.separators+1 != len(p.nodes)):
			t.Fatalf("measured %d bytes and %d values (done: %v), want %d and %d", e.size, e.separators+1, done, end, len(p.nodes))
		}
	})
}
