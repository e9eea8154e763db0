package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

// MaxRecord is the most bytes that one record may take.
const MaxRecord = 256 << 20

const (
	startBuffer = 512 << 10
	// The buffer grows past this only for a record whose size is known.
	maxBuffer = 32 << 20
)

// Record is a top-level object, or an element of a top-level array.
// It is valid only during the call that receives it.
type Record struct {
	Value
	// Document counts top-level values. Records from one array or one split object share it.
	Document int
	InArray  bool
}

// Skipped counts lines of one kind that a stream passed over.
type Skipped struct{ Lines, First int }

// Add counts a line.
func (s *Skipped) Add(line int) {
	s.Lines++
	if s.Lines == 1 {
		s.First = line
	}
}

// Stream reads JSON as people save it: one document, JSON Lines or concatenated
// documents, with other lines between them. It holds one record at a time.
type Stream struct {
	// Splits reports whether a large object may be delivered as several, each with
	// the members before the named list and some of the list's elements.
	// It is shown such an object with the first element.
	Splits func(list string, sample Value) bool
	// OnStray, if set, is shown each line that is not JSON. The text is valid only during the call.
	OnStray func(text []byte, line int)

	// Stray lines are not JSON. Damaged lines start as JSON and break off.
	Stray, Damaged Skipped
	// CutOff is the number of an unfinished last line, or 0.
	CutOff int

	in       io.Reader
	buf      []byte
	at       int
	eof      bool
	line     int
	document int
	parser   *Parser
}

type scratch struct {
	buf    []byte
	parser Parser
}

var scratches = sync.Pool{New: func() any { return &scratch{make([]byte, 0, startBuffer), Parser{slab: &slab{}}} }}

// Read calls each for every record of in, and stops at its first error.
func (s *Stream) Read(in io.Reader, each func(Record) error) error {
	memory := scratches.Get().(*scratch)
	defer func() {
		// One large document is usually followed by more.
		if cap(s.buf) <= longRecord {
			memory.buf = s.buf
		}
		memory.parser.src = nil
		if cap(memory.parser.nodes) <= manyValues {
			scratches.Put(memory)
		}
	}()
	s.in, s.eof = in, false
	s.buf, s.at = memory.buf[:0], 0
	s.parser = &memory.parser
	s.line = 1
	for {
		c, err := s.peek()
		switch {
		case errors.Is(err, ErrTruncated):
			return nil
		case err != nil:
			return err
		case c == '{':
			err = s.object(each)
		case c == '[' && s.opensArray():
			s.document++
			s.at++
			err = s.elements(func(v Value) error { return each(Record{v, s.document, true}) })
		case c == byteOrderMark[0] && bytes.HasPrefix(s.ahead(3), []byte(byteOrderMark)):
			s.at += len(byteOrderMark)
		case c == ',' || c == recordSeparator:
			s.at++
		case c == escape && s.skipColour():
		default:
			err = s.skipLog()
		}
		if err != nil {
			return err
		}
	}
}

// Concatenated files each bring their mark; JSON text sequences have a separator.
const (
	byteOrderMark   = "\xef\xbb\xbf"
	recordSeparator = 0x1e
	escape          = 0x1b
)

// lookAhead is how far the stream looks to tell JSON from other text.
const lookAhead = 1024

// skipColour consumes a terminal's colour code, which a captured screen has before the JSON.
func (s *Stream) skipColour() bool {
	code, found := bytes.CutPrefix(s.ahead(lookAhead), []byte{escape, '['})
	rest := bytes.TrimLeft(code, "0123456789;?")
	if !found || len(rest) == 0 || rest[0] < '@' || rest[0] > '~' {
		return false
	}
	s.at += len("\x1b[m") + len(code) - len(rest)
	return true
}

// skipLog passes over a line that is not JSON. It keeps a last bracket that opens an
// indented document, as in "Result: {", whose inner objects would pass for records.
func (s *Stream) skipLog() error {
	line, next := s.lines()
	line = bytes.TrimRight(line, space)
	if last := len(line) - 1; last > 0 && opensIndented(line[last], next) {
		s.Stray.Add(s.line)
		s.at += last
		return nil
	}
	if s.OnStray != nil {
		s.OnStray(line, s.line)
	}
	return s.skipLine(&s.Stray)
}

// opensIndented reports whether a bracket that ends a line has its first member, indented, on the next.
func opensIndented(bracket byte, next []byte) bool {
	member := bytes.TrimLeft(next, " \t")
	if len(member) == 0 || len(member) == len(next) {
		return false
	}
	return (bracket == '{' && member[0] == '"') || (bracket == '[' && member[0] == '{')
}

// lines returns the rest of this line and the start of what follows, which is empty after a very long line.
func (s *Stream) lines() (line, next []byte) {
	for {
		rest := s.buf[s.at:]
		line, next, _ = bytes.Cut(rest, []byte{'\n'})
		if len(next) >= lookAhead || s.eof || len(rest) >= longRecord {
			return line, next
		}
		if s.fill() != nil {
			line, next, _ = bytes.Cut(s.buf[s.at:], []byte{'\n'})
			return line, next
		}
	}
}

const space = " \t\r\n"

// opensArray tells a list of records from a log line such as "[INFO] ready".
func (s *Stream) opensArray() bool {
	rest := bytes.TrimLeft(s.ahead(lookAhead)[1:], "["+space)
	return len(rest) == 0 || rest[0] == ']' || opensObject(rest)
}

// opensObject tells JSON from a log line such as "{main} ready" or "{'id': 1}".
func opensObject(text []byte) bool {
	rest, found := bytes.CutPrefix(text, []byte{'{'})
	rest = bytes.TrimLeft(rest, " \t")
	return found && (len(rest) == 0 || bytes.IndexByte([]byte("\"}\r\n"), rest[0]) >= 0)
}

// ahead returns the next n bytes, or fewer. A read error resurfaces at the next fill.
func (s *Stream) ahead(n int) []byte {
	if len(s.buf)-s.at < n && !s.eof {
		_ = s.fill()
	}
	return s.buf[s.at:min(len(s.buf), s.at+n)]
}

func (s *Stream) object(each func(Record) error) error {
	s.document++
	v, err := s.value(startBuffer / 2)
	if errors.Is(err, errLarge) {
		if done, err := s.split(each); done || err != nil {
			return err
		}
		v, err = s.longValue()
	}
	if err != nil {
		return s.skipBroken(err)
	}
	return each(Record{Value: v, Document: s.document})
}

// skipBroken passes over an object that failed with err, if it is confined to one line.
func (s *Stream) skipBroken(err error) error {
	var syntax *SyntaxError
	if !errors.As(err, &syntax) && !errors.Is(err, ErrTruncated) {
		return s.located(err)
	}
	line, next := s.lines()
	line = bytes.TrimRight(line, space)
	if !opensObject(line) {
		return s.skipLog()
	}
	if s.eof && len(bytes.TrimLeft(next, space)) == 0 {
		if _, _, err := s.parser.First(line, s.line); errors.Is(err, ErrTruncated) {
			s.CutOff, s.at = s.line, len(s.buf)
			return nil
		}
		return s.skipLine(&s.Damaged)
	}
	switch {
	case !standsAlone(line, next):
		return s.located(err)
	case len(line) == 1:
		return s.skipLine(&s.Stray)
	}
	return s.skipLine(&s.Damaged)
}

// standsAlone tells one bad line from the start of a bad indented document, inside
// which resuming at the next line would read fragments as records.
func standsAlone(line, next []byte) bool {
	next = bytes.TrimLeft(next, "\r\n")
	if len(line) == 1 {
		return len(next) > 0 && (next[0] == '{' || next[0] == '[')
	}
	return len(next) == 0 || bytes.IndexByte([]byte(" \t\"}]"), next[0]) < 0
}

func (s *Stream) located(err error) error {
	line := s.line
	var syntax *SyntaxError
	if errors.As(err, &syntax) {
		line += countLines(s.buf[s.at:min(len(s.buf), s.at+syntax.Offset)])
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// elements reads the rest of an array whose bracket has been consumed.
func (s *Stream) elements(each func(Value) error) error {
	for first := true; ; first = false {
		c, err := s.peek()
		if err == nil && !first && c != ']' {
			if c != ',' {
				return s.located(&SyntaxError{0, c})
			}
			s.at++
			c, err = s.peek()
		}
		if err != nil {
			return s.located(err)
		}
		if c == ']' {
			s.at++
			return nil
		}
		v, err := s.anyValue()
		if err != nil {
			return s.located(err)
		}
		if err := each(v); err != nil {
			return err
		}
	}
}

var errLarge = errors.New("large value")

func (s *Stream) anyValue() (Value, error) {
	v, err := s.value(longRecord)
	if errors.Is(err, errLarge) {
		return s.longValue()
	}
	return v, err
}

// value consumes the next value, or returns errLarge once it is known to be
// longer than patience or to have many parts.
func (s *Stream) value(patience int) (Value, error) {
	for {
		rest := s.buf[s.at:]
		v, n, err := s.parser.First(rest, s.line)
		switch {
		case err == nil && (n < len(rest) || s.eof || v.Kind() != Number):
			s.at += n
			// Line breaks stand only between tokens.
			if s.parser.loose {
				s.line += countLines(rest[:n])
			}
			return v, nil
		case err != nil && (s.eof || !errors.Is(err, ErrTruncated)):
			return Value{}, err
		case len(rest) >= patience || len(s.parser.nodes) > manyValues:
			return Value{}, errLarge
		}
		if err := s.fill(); err != nil {
			return Value{}, err
		}
	}
}

// peek skips space and returns the next byte, or ErrTruncated at the end.
func (s *Stream) peek() (byte, error) {
	for {
		next := skipSpace(s.buf, s.at)
		for _, c := range s.buf[s.at:next] {
			if c == '\n' {
				s.line++
			}
		}
		s.at = next
		if next < len(s.buf) {
			return s.buf[next], nil
		}
		if s.eof {
			return 0, ErrTruncated
		}
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
}

var errRecordSize = &LimitError{"a record larger than 256 MiB"}

func (s *Stream) skipLine(kind *Skipped) error {
	kind.Add(s.line)
	for skipped := 0; skipped <= MaxRecord; {
		if i := bytes.IndexByte(s.buf[s.at:], '\n'); i >= 0 {
			s.at += i
			return nil
		}
		skipped += len(s.buf) - s.at
		s.at = len(s.buf)
		if s.eof {
			return nil
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
	return s.located(errRecordSize)
}

// fill keeps the unread bytes and reads more, growing the buffer when they crowd it.
func (s *Stream) fill() error {
	rest := s.buf[s.at:]
	buf := s.buf[:0]
	if len(rest) > cap(buf)/2 && cap(buf) < maxBuffer {
		// Growing fourfold keeps the abandoned buffers small beside the last one.
		buf = make([]byte, 0, min(4*cap(buf), maxBuffer))
	} else if cap(buf) > maxBuffer {
		buf = make([]byte, 0, len(rest)+startBuffer)
	}
	buf = append(buf, rest...)
	s.buf, s.at = buf, 0
	// Reading a little at a time keeps the buffer in the processor's cache.
	const sip = 96 << 10
	for want := min(cap(s.buf), 4*len(rest)+sip); len(s.buf) < want; {
		n, err := s.in.Read(s.buf[len(s.buf):want])
		s.buf = s.buf[:len(s.buf)+n]
		s.eof = err == io.EOF
		if s.eof {
			break
		}
		if err != nil {
			s.in = failedReader{err}
			if len(s.buf) == len(rest) {
				return err
			}
			break
		}
	}
	return nil
}

// failedReader holds a read error back until the bytes before it have been used.
type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }
