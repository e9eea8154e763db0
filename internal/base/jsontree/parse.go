// Package jsontree indexes a JSON document in one pass, so that
// readers can look fields up in any order and decode only what they use.
//
// Trace formats put a record's type after its payload and change a field's type
// between records, which costs a callback decoder a second pass.
// BenchmarkParse compares this pass with the fastest such decoder.
package jsontree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"unsafe"
)

// Limits on one document.
const (
	MaxDepth = 512
	// MaxValues bounds the index, which takes 16 bytes a value.
	MaxValues = 8 << 20
)

// ErrTruncated means that the input ended inside a value.
var ErrTruncated = errors.New("the JSON ends in the middle of a value")

// SyntaxError is input that no continuation could make valid.
type SyntaxError struct {
	Offset int
	Found  byte
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON: unexpected %q", rune(e.Found))
}

// LimitError is input past one of the documented limits.
type LimitError struct{ Limit string }

func (e *LimitError) Error() string { return "past a limit: " + e.Limit }

var errTooManyValues = &LimitError{"more than 8,388,608 JSON values in one record"}

// node has four fields, the most that the compiler builds in registers.
type node struct {
	start, end uint32
	// next is the index of the first node after this one's descendants.
	next uint32
	form
}

type form struct {
	kind Kind
	// unchecked marks a string that may have escapes. Many long ones are never read, so nobody looks yet.
	unchecked bool
	// tag is set for a key. It spares a look-up the comparison of most names.
	// An object's has the tagBit of each of its keys, which spares most look-ups of a missing field.
	tag uint16
}

// tagOf takes the length of a name and the byte after its opening quote.
func tagOf(size int, first byte) uint16 { return uint16(size)<<8 | uint16(first) }

func tagBit(tag uint16) uint16 {
	const scatter = 0x9e3779b1
	return 1 << (uint32(tag) * scatter >> 28)
}

func nameTag(name string) uint16 {
	if name == "" {
		return tagOf(0, '"')
	}
	return tagOf(len(name), name[0])
}

// Parser holds one document at a time and reuses its memory for the next.
type Parser struct {
	src   []byte
	nodes []node
	open  []uint32
	// shared means that src is a string's memory, so its parts need no copying.
	shared bool
	// loose means that the document has spaces between tokens, or Python's literals.
	loose bool
	// slab, if set, takes the strings that are copied out.
	slab *slab

	// The line of cursorAt, kept so that lines asked for in order cost one pass.
	cursorAt, cursorLine int
}

// NewParser returns a parser for a long series of documents, which cuts their strings from shared allocations.
func NewParser() *Parser { return &Parser{slab: &slab{}} }

// Parse returns the whole of text as a value, or a missing value if it is not JSON.
func Parse(text string) Value {
	if text == "" {
		return Value{}
	}
	src := unsafe.Slice(unsafe.StringData(text), len(text)) //nolint:gosec // The parser never writes to its source.
	// One allocation serves a small document.
	const smallDocument = 64
	if len(src) <= smallDocument {
		small := &struct {
			Parser
			nodeSpace [8]node
			openSpace [4]uint32
		}{}
		small.nodes, small.open = small.nodeSpace[:0], small.openSpace[:0]
		small.shared = true
		v, _ := small.Whole(src, 1)
		return v
	}
	// Growing an index costs more than making it, so it is made in used memory and copied out.
	spare := spareParsers.Get().(*Parser)
	v, err := spare.Whole(src, 1)
	if len(spare.nodes) > manyValues {
		spare.shared = true
		return v
	}
	if err == nil {
		v = Value{p: &Parser{src: src, nodes: slices.Clone(spare.nodes), shared: true, loose: spare.loose, cursorLine: 1}}
	}
	spare.src = nil
	spareParsers.Put(spare)
	return v
}

var spareParsers = sync.Pool{New: func() any { return new(Parser) }}

// Whole parses src, which starts on the given line and holds exactly one value.
func (p *Parser) Whole(src []byte, line int) (Value, error) {
	v, n, err := p.First(src, line)
	if err != nil {
		return Value{}, err
	}
	n = skipSpace(src, n)
	if n < len(src) {
		return Value{}, &SyntaxError{n, src[n]}
	}
	return v, nil
}

// First parses the value at the start of src and returns where it ends.
// The value is valid until the parser is used again or src changes.
func (p *Parser) First(src []byte, line int) (Value, int, error) {
	p.src = src
	p.nodes, p.open = p.nodes[:0], p.open[:0]
	p.loose = false
	p.cursorAt, p.cursorLine = 0, line
	end, err := p.scan()
	if err != nil {
		return Value{}, 0, err
	}
	return Value{p, 0}, end, nil
}

// scan takes what is usual, short plain strings and no space between tokens, without a call.
func (p *Parser) scan() (at int, err error) {
	src, inObject := p.src, false
	for {
		if inObject {
			at = p.skipSpace(at)
			if end := skipPlain(src, at+1) + 1; end < len(src) && src[at] == '"' && src[end-1] == '"' && src[end] == ':' {
				p.leaf(at, end, form{kind: String, tag: tagOf(end-at-2, src[at+1])})
				at = end + 1
			} else if at, err = p.key(at); err != nil {
				return 0, err
			}
			p.nodes[p.open[len(p.open)-1]].tag |= tagBit(p.nodes[len(p.nodes)-1].tag)
		}
		at = p.skipSpace(at)
		if at >= len(src) {
			return 0, ErrTruncated
		}
		if len(p.nodes) >= MaxValues {
			return 0, errTooManyValues
		}
		switch src[at] {
		case '"':
			if stop := skipPlain(src, at+1); stop < len(src) && src[stop] == '"' {
				p.leaf(at, stop+1, form{kind: String})
				at = stop + 1
			} else if at, err = p.longText(at, stop); err != nil {
				return 0, err
			}
		case '{', '[':
			if at, inObject, err = p.enter(at); err != nil || len(p.open) == 0 {
				return at, err
			}
			continue
		default:
			if at, err = p.scalar(at); err != nil {
				return 0, err
			}
		}
		if at < len(src) && src[at] == ',' && len(p.open) > 0 {
			at++
		} else if at, inObject, err = p.advance(at, false); err != nil || len(p.open) == 0 {
			return at, err
		}
	}
}

// advance closes finished containers and stops where the next member or element starts.
func (p *Parser) advance(at int, opened bool) (next int, inObject bool, err error) {
	src := p.src
	for ; len(p.open) > 0; opened = false {
		at = p.skipSpace(at)
		if at >= len(src) {
			return 0, false, ErrTruncated
		}
		parent := &p.nodes[p.open[len(p.open)-1]]
		switch c, inObject := src[at], parent.kind == Object; {
		case c == '}' && inObject, c == ']' && !inObject:
			at++
			parent.end, parent.next = uint32(at), uint32(len(p.nodes))
			p.open = p.open[:len(p.open)-1]
		case opened:
			return at, inObject, nil
		case c == ',':
			return at + 1, inObject, nil
		default:
			return 0, false, &SyntaxError{at, c}
		}
	}
	return at, false, nil
}

// enter opens a container and advances into it.
func (p *Parser) enter(at int) (next int, inObject bool, err error) {
	if len(p.open) >= MaxDepth {
		return 0, false, &LimitError{"JSON nested more than 512 deep"}
	}
	kind := Array
	if p.src[at] == '{' {
		kind = Object
	}
	p.open = append(p.open, uint32(len(p.nodes)))
	p.nodes = append(p.nodes, node{start: uint32(at), form: form{kind: kind}})
	at++
	if at < len(p.src) && p.src[at] == '"' {
		return at, kind == Object, nil
	}
	return p.advance(at, true)
}

func (p *Parser) leaf(start, end int, f form) {
	p.nodes = append(p.nodes, node{uint32(start), uint32(end), uint32(len(p.nodes) + 1), f})
}

// key scans any name and its colon.
func (p *Parser) key(at int) (int, error) {
	src := p.src
	if at >= len(src) || src[at] != '"' {
		return 0, p.unexpected(at)
	}
	at, err := p.longText(at, at+1)
	if err != nil {
		return 0, err
	}
	key := len(p.nodes) - 1
	p.nodes[key].tag = nameTag(Value{p, uint32(key)}.peek())
	at = p.skipSpace(at)
	if at >= len(src) || src[at] != ':' {
		return 0, p.unexpected(at)
	}
	return at + 1, nil
}

func (p *Parser) unexpected(at int) error {
	if at >= len(p.src) {
		return ErrTruncated
	}
	return &SyntaxError{at, p.src[at]}
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// skipPlain passes over the start of a string, eight bytes at a time. In one that
// is short and plain, as most are, it stops at the closing quote.
func skipPlain(src []byte, at int) int {
	const short = 48
	for last := min(at+short, len(src)-9); at <= last; at += 8 {
		word := binary.LittleEndian.Uint64(src[at : at+8 : at+8])
		// Flipping bit 1 puts the quote next to the control characters, below 0x21.
		word = ((word ^ lowBits*2 - lowBits*0x21) | (word ^ lowBits*'\\' - lowBits)) &^ word & highBits
		if word != 0 {
			return at + bits.TrailingZeros64(word)>>3
		}
	}
	return at
}

// skipEscapedQuotes passes over JSON inside a string, where quotes are too close together for hopping to pay.
// at follows a quote. It stops before any quote that may close the string, or once quotes have become rare.
func skipEscapedQuotes(src []byte, at int) int {
	const rare = 8
	var before uint64
	for quiet := 0; at+8 <= len(src) && quiet < rare; at += 8 {
		word := binary.LittleEndian.Uint64(src[at : at+8 : at+8])
		quotes, slashes := zeroBytes(word^lowBits*'"'), zeroBytes(word^lowBits*'\\')
		// Only a quote after exactly one backslash is surely escaped.
		if doubtful := quotes &^ ((slashes<<8 | before>>56) &^ (slashes<<16 | before>>48)); doubtful != 0 {
			return at + bits.TrailingZeros64(doubtful)>>3
		}
		before = slashes
		quiet++
		if quotes != 0 {
			quiet = 0
		}
	}
	return at
}

// zeroBytes sets the high bit of exactly those bytes that are 0.
func zeroBytes(word uint64) uint64 { return ^(word&^highBits + lowBits*0x7f | word) & highBits }

// longText hops from quote to quote with the processor's vector search: most of a
// trace is long strings. It takes any escape, and any byte but a line break.
func (p *Parser) longText(start, from int) (int, error) {
	src, end := p.src, from
	for closed := false; !closed; end++ {
		hop := bytes.IndexByte(src[end:], '"')
		if hop < 0 {
			end = len(src) + 1
			break
		}
		end += hop
		slashes := 0
		for src[end-slashes-1] == '\\' {
			slashes++
		}
		const crowded = 24
		closed = slashes%2 == 0
		if !closed && hop < crowded {
			end = skipEscapedQuotes(src, end+1) - 1
		}
	}
	inside := src[from : end-1]
	if lineBreak := bytes.IndexByte(inside, '\n'); lineBreak >= 0 {
		return 0, &SyntaxError{from + lineBreak, '\n'}
	}
	if end > len(src) {
		return 0, ErrTruncated
	}
	p.leaf(start, end, form{kind: String, unchecked: true})
	return end, nil
}

func (p *Parser) scalar(start int) (int, error) {
	rest := p.src[start:]
	literal, kind := "", Null
	// Python's json module writes NaN and the infinities; they are read as null.
	switch c := rest[0]; {
	case isDigit(c), c == '-' && len(rest) > 1 && rest[1] != 'I':
		return p.number(start)
	case c == 'n':
		literal = "null"
	case c == 'f':
		literal, kind = "false", Bool
	case c == 't':
		literal, kind = "true", Bool
	case c == 'N':
		literal, p.loose = "NaN", true
	case c == 'I':
		literal, p.loose = "Infinity", true
	default:
		literal, p.loose = "-Infinity", true
	}
	if n := min(len(rest), len(literal)); string(rest[:n]) != literal[:n] {
		return 0, p.unexpected(start)
	} else if n < len(literal) {
		return 0, ErrTruncated
	}
	p.leaf(start, start+len(literal), form{kind: kind})
	return start + len(literal), nil
}

func (p *Parser) number(start int) (int, error) {
	src := p.src
	from := skipEither(src, start, '-', '-')
	at := skipEither(src, from, '0', '0')
	if at == from {
		at = skipDigits(src, from)
	}
	if fraction := skipEither(src, at, '.', '.'); at > from && fraction > at {
		from, at = fraction, skipDigits(src, fraction)
	}
	if exponent := skipEither(src, at, 'e', 'E'); at > from && exponent > at {
		from = skipEither(src, exponent, '+', '-')
		at = skipDigits(src, from)
	}
	if at == from {
		return 0, p.unexpected(at)
	}
	p.leaf(start, at, form{kind: Number})
	return at, nil
}

func skipEither(src []byte, at int, a, b byte) int {
	if at < len(src) && (src[at] == a || src[at] == b) {
		return at + 1
	}
	return at
}

func skipDigits(src []byte, at int) int {
	for at < len(src) && isDigit(src[at]) {
		at++
	}
	return at
}

func (p *Parser) lineAt(offset int) int {
	if offset >= p.cursorAt {
		p.cursorLine += countLines(p.src[p.cursorAt:offset])
	} else {
		p.cursorLine -= countLines(p.src[offset:p.cursorAt])
	}
	p.cursorAt = offset
	return p.cursorLine
}

func countLines(b []byte) int { return bytes.Count(b, []byte{'\n'}) }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (p *Parser) skipSpace(at int) int {
	if at < len(p.src) && p.src[at] > ' ' {
		return at
	}
	p.loose = true
	return skipSpace(p.src, at)
}

// own returns a part of the source as a string that outlives the document.
func (p *Parser) own(part []byte) string {
	if p.shared {
		return asString(part)
	}
	out := p.slab.take(len(part))
	copy(out, part)
	return asString(out)
}

// asString is for bytes that nothing will write to again.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) } //nolint:gosec // See above.

func skipSpace(src []byte, at int) int {
	for at < len(src) && src[at] <= ' ' && isSpace(src[at]) {
		at++
	}
	return at
}
