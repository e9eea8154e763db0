package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/setback-dev/setback/internal/base/spool"
)

// A value with more bytes or more parts than this is measured before it is parsed.
const (
	longRecord = 8 << 20
	manyValues = 512 << 10
)

// longValue consumes a value of any size. It finds the end before it holds the value,
// so that a refusal takes little memory and an accepted value no more than its size.
func (s *Stream) longValue() (Value, error) {
	if len(s.buf)-s.at < longRecord {
		if v, err := s.value(longRecord); !errors.Is(err, errLarge) {
			return v, err
		}
	}
	var e extent
	var overflow spool.File
	defer overflow.Close()
	spilled := 0
	for !e.scan(s.buf[s.at+e.size-spilled:]) && !s.eof {
		if rest := s.buf[s.at:]; spilled > 0 || len(rest) >= maxBuffer {
			if _, err := overflow.Write(rest); err != nil {
				return Value{}, err
			}
			spilled, s.at = spilled+len(rest), len(s.buf)
		}
		if err := s.fill(); err != nil {
			return Value{}, err
		}
	}
	if err := e.err(); err != nil {
		return Value{}, err
	}
	// A record is held by the stream, by its reader and once more decoded.
	const copies, indexEntry = 3, 16
	if need := copies * (e.size + indexEntry*e.separators); !memoryFor(need) {
		return Value{}, &LimitError{fmt.Sprintf("a record that needs %d MiB of memory, more than this process may take", need>>20)}
	}
	if rest := s.buf[s.at:]; spilled > 0 {
		whole := make([]byte, spilled+len(rest))
		if _, err := io.ReadFull(io.NewSectionReader(&overflow, 0, int64(spilled)), whole[:spilled]); err != nil {
			return Value{}, err
		}
		copy(whole[spilled:], rest)
		s.buf, s.at = whole, 0
	}
	if cap(s.parser.nodes) <= e.separators {
		s.parser.nodes = make([]node, 0, e.separators+1)
	}
	// The end is in the buffer, so there is nothing to wait for.
	return s.value(0)
}

// extent follows the brackets and quotes of one value, piece by piece, without an index.
type extent struct {
	size, depth int
	// separators counts commas, colons and brackets that hold something: each comes before one value or key.
	separators        int
	inString, escaped bool
	// last is the latest byte outside strings that is not space.
	last byte
}

// scan reports whether the value ends in piece, is seen to be broken, or passes a limit.
func (e *extent) scan(piece []byte) bool {
	at, done := 0, false
	for at < len(piece) && !done {
		if e.inString {
			var n int
			n, done = e.text(piece[at:])
			at += n
			continue
		}
		c := piece[at]
		at++
		if c <= ' ' {
			continue
		}
		opened := e.last == '{' || e.last == '['
		switch c {
		case '"':
			e.inString = true
		case '{', '[':
			// Without this a broken line would swallow all the lines after it.
			misplaced := e.depth > 0 && e.last != ':' && e.last != ',' && e.last != '['
			e.depth++
			done = misplaced || e.depth > MaxDepth
		case '}', ']':
			e.depth--
			done, opened = e.depth <= 0, false
		case ',', ':':
			e.separators++
			done = e.depth == 0 || e.separators >= MaxValues
		}
		e.last = c
		if opened {
			e.separators++
		}
	}
	e.size += at
	return done || e.size > MaxRecord
}

// text scans inside a string, up to its next quote.
func (e *extent) text(piece []byte) (n int, done bool) {
	if e.escaped {
		e.escaped = false
		return 1, piece[0] == '\n'
	}
	inside, _, quoted := bytes.Cut(piece, []byte{'"'})
	if lineBreak := bytes.IndexByte(inside, '\n'); lineBreak >= 0 {
		return lineBreak + 1, true
	}
	e.escaped = (len(inside)-len(bytes.TrimRight(inside, `\`)))%2 == 1
	if !quoted || e.escaped {
		return len(inside), false
	}
	e.inString = false
	return len(inside) + 1, e.depth == 0
}

func (e *extent) err() error {
	switch {
	case e.size > MaxRecord:
		return errRecordSize
	case e.separators >= MaxValues:
		return errTooManyValues
	}
	return nil
}
