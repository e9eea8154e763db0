package jsontree

import (
	"bytes"
	"errors"
)

const batchSize = 256 << 10

// split delivers the large object at the read position in batches, if it has a
// list that Splits accepts. Otherwise it consumes nothing.
func (s *Stream) split(each func(Record) error) (bool, error) {
	if s.Splits == nil {
		return false, nil
	}
	header, listAt, err := s.findList()
	for errors.Is(err, ErrTruncated) && !s.eof && len(s.buf)-s.at < maxBuffer {
		if err := s.fill(); err != nil {
			return false, s.located(err)
		}
		header, listAt, err = s.findList()
	}
	if header == nil {
		return false, nil
	}
	start := s.line
	s.line += countLines(s.buf[s.at : s.at+listAt])
	s.at += listAt

	var parser Parser
	var firstLine, lastLine int
	batch := bytes.Clone(header)
	flush := func() error {
		if len(batch) == len(header) {
			return nil
		}
		v, err := parser.Whole(append(batch[:len(batch)-1], "]}"...), firstLine)
		batch = batch[:len(header)]
		if err != nil {
			return s.located(err)
		}
		return each(Record{Value: v, Document: s.document})
	}
	err = s.elements(func(v Value) error {
		if len(batch) == len(header) {
			firstLine, lastLine = v.Line(), v.Line()
		}
		// Padding keeps each element on its own line number.
		batch = append(batch, bytes.Repeat([]byte{'\n'}, v.Line()-lastLine)...)
		batch, lastLine = append(append(batch, v.Raw()...), ','), s.line
		if len(batch)-len(header) >= batchSize {
			return flush()
		}
		return nil
	})
	if flushErr := flush(); flushErr != nil {
		return true, flushErr
	}
	if err == nil {
		err = s.skipTrailer()
	}
	if err != nil && s.line == start {
		err = s.skipRest(err)
	}
	return true, err
}

// skipRest passes over what is left of a split object that failed with err, if it is one line among others.
func (s *Stream) skipRest(err error) error {
	var syntax *SyntaxError
	truncated := errors.Is(err, ErrTruncated)
	if !truncated && !errors.As(err, &syntax) {
		return err
	}
	_, next := s.lines()
	next = bytes.TrimLeft(next, "\r\n")
	switch {
	case len(next) == 0 && s.document == 1, len(next) > 0 && next[0] != '{':
		return err
	case len(next) == 0 && truncated:
		s.CutOff, s.at = s.line, len(s.buf)
		return nil
	}
	return s.skipLine(&s.Damaged)
}

// findList returns the object's opening, up to the bracket of the accepted list and
// without earlier lists, and the offset just past that bracket.
func (s *Stream) findList() (header []byte, listAt int, err error) {
	src := s.buf[s.at:]
	header = []byte{'{'}
	for at := 1; ; at++ {
		key, n, err := s.parser.First(src[at:], 0)
		if err != nil || key.Kind() != String {
			return nil, 0, err
		}
		name := key.Str()
		at = skipSpace(src, at+n)
		if at >= len(src) || src[at] != ':' {
			return nil, 0, truncatedAt(src, at)
		}
		at = skipSpace(src, at+1)
		member := append(AppendQuoted(nil, name), ':')
		if at < len(src) && src[at] == '[' {
			first, _, err := s.member(src[at+1:])
			if errors.Is(err, ErrTruncated) {
				return nil, 0, err
			}
			opening := string(header) + string(member) + "["
			if first.Kind() == Object && s.Splits(name, Parse(opening+first.JSON()+"]}")) {
				return []byte(opening), at + 1, nil
			}
		}
		value, n, err := s.member(src[at:])
		if err != nil {
			return nil, 0, err
		}
		if value.Kind() != Array {
			header = append(append(append(header, member...), value.JSON()...), ',')
		}
		at = skipSpace(src, at+n)
		if at >= len(src) || src[at] != ',' {
			return nil, 0, truncatedAt(src, at)
		}
	}
}

// member parses the start of src, but spends no index on a long value that is unfinished or past a limit.
func (s *Stream) member(src []byte) (Value, int, error) {
	if len(src) > longRecord || cap(s.parser.nodes) > manyValues {
		var e extent
		if !e.scan(src) {
			return Value{}, 0, ErrTruncated
		}
		if err := e.err(); err != nil {
			return Value{}, 0, err
		}
	}
	return s.parser.First(src, 0)
}

func truncatedAt(src []byte, at int) error {
	if at >= len(src) {
		return ErrTruncated
	}
	return nil
}

// skipTrailer validates and drops the members after the list.
func (s *Stream) skipTrailer() error {
	c, err := s.peek()
	switch {
	case err != nil:
	case c == '}':
		s.at++
	case c == ',':
		s.buf[s.at] = '{'
		_, err = s.anyValue()
	default:
		err = &SyntaxError{0, c}
	}
	if err != nil {
		return s.located(err)
	}
	return nil
}
