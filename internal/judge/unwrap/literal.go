package unwrap

import (
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
)

// asJSON rewrites a value as Python or JavaScript prints it, or JSON that was cut off. It closes
// whatever is open where the text ends. It returns "" for a text that is no such value.
func asJSON(text string) string {
	l := literal{rest: text, out: make([]byte, 0, len(text)+len(text)/8)}
	if l.atField() {
		l.members('{', 0)
	} else {
		l.value()
	}
	if l.broken || strings.TrimSpace(l.rest) != "" {
		return ""
	}
	return string(l.out)
}

type literal struct {
	rest   string
	out    []byte
	depth  int
	broken bool
}

const deepestLiteral = 64

var (
	nameBytes = words.BytesOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-")
	gapBytes  = words.BytesOf(" \t\r\n,")
)

func nameLength(text string) int {
	const longest = 64
	n := 0
	for n < min(len(text), longest) && nameBytes[text[n]] {
		n++
	}
	return n
}

func (l *literal) skipGap() {
	for l.rest != "" && gapBytes[l.rest[0]] {
		l.rest = l.rest[1:]
	}
}

// atField reports whether "name=" comes next.
func (l *literal) atField() bool {
	n := nameLength(l.rest)
	return n > 0 && strings.HasPrefix(l.rest[n:], "=")
}

func (l *literal) value() {
	l.skipGap()
	if l.rest == "" {
		l.out = append(l.out, "null"...)
		return
	}
	switch opening := l.rest[0]; opening {
	case '\'', '"':
		l.quoted()
	case '{':
		l.rest = l.rest[1:]
		l.members('{', '}')
	case '[':
		l.rest = l.rest[1:]
		l.members('[', ']')
	case '(':
		l.arguments()
	case '<':
		described, rest, _ := strings.Cut(l.rest, ">")
		l.out, l.rest = jsontree.AppendQuoted(l.out, described+">"), rest
	default:
		l.word()
	}
}

// arguments writes a call's named arguments as an object, and any others as a list.
func (l *literal) arguments() {
	l.rest = l.rest[1:]
	l.skipGap()
	if l.atField() {
		l.members('{', ')')
	} else {
		l.members('[', ')')
	}
}

// members writes an object or a list, as kind says, up to the closing byte or the end of the text.
func (l *literal) members(kind, closing byte) {
	l.depth++
	l.broken = l.broken || l.depth > deepestLiteral
	l.out = append(l.out, kind)
	for count := 0; !l.broken && !l.closes(closing); count++ {
		if count > 0 {
			l.out = append(l.out, ',')
		}
		if kind == '{' {
			l.key()
		}
		l.value()
	}
	if kind == '{' {
		l.out = append(l.out, '}')
	} else {
		l.out = append(l.out, ']')
	}
	l.depth--
}

func (l *literal) closes(closing byte) bool {
	l.skipGap()
	if l.rest != "" && l.rest[0] == closing {
		l.rest = l.rest[1:]
		return true
	}
	return l.rest == ""
}

func (l *literal) key() {
	if n := nameLength(l.rest); n > 0 {
		l.out, l.rest = jsontree.AppendQuoted(l.out, l.rest[:n]), l.rest[n:]
	} else if l.rest[0] == '\'' || l.rest[0] == '"' {
		l.quoted()
	} else {
		l.broken = true
	}
	l.out = append(l.out, ':')
	if l.rest != "" {
		l.broken = l.broken || (l.rest[0] != ':' && l.rest[0] != '=')
		l.rest = l.rest[1:]
	}
}

func (l *literal) word() {
	word := l.rest[:nameLength(l.rest)]
	l.rest = l.rest[len(word):]
	_, notNumber := strconv.ParseFloat(word, 64)
	switch {
	case word == "":
		l.broken = true
	case strings.HasPrefix(l.rest, "("):
		l.arguments()
	case word == "b" && strings.HasPrefix(l.rest, "'"):
		l.quoted()
	case word == "True" || word == "true" || word == "False" || word == "false":
		l.out = append(l.out, strings.ToLower(word)...)
	case word == "None" || word == "null" || word == "undefined" || word == "...":
		l.out = append(l.out, "null"...)
	case isCount(word):
		l.out = append(l.out, word...)
	case notNumber == nil || l.rest == "":
		l.out = jsontree.AppendQuoted(l.out, word)
	default:
		// Bare words are prose in brackets, such as "[INFO] started".
		l.broken = true
	}
}

func isCount(word string) bool {
	return strings.Trim(word, "0123456789") == "" && (word == "0" || word[0] != '0')
}

var endsPlainRun = words.BytesOf("\\'\"\x00\x01\x02\x03\x04\x05\x06\a\b\t\n\v\f\r\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f")

func (l *literal) quoted() {
	quote, text := l.rest[0], l.rest[1:]
	l.out = append(l.out, '"')
	for text != "" && text[0] != quote {
		plain := 0
		for plain < len(text) && !endsPlainRun[text[plain]] {
			plain++
		}
		switch {
		case plain > 0:
			l.out, text = append(l.out, text[:plain]...), text[plain:]
		case text[0] == '\\':
			text = l.escape(text)
		default:
			l.character(text[0])
			text = text[1:]
		}
	}
	l.out, l.rest = append(l.out, '"'), text[min(1, len(text)):]
}

func (l *literal) character(c byte) {
	const hex = "0123456789abcdef"
	l.out = append(l.out, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
}

// escape writes the escape that opens text, and returns the rest. One that is cut off or unknown is dropped.
func (l *literal) escape(text string) string {
	const short, byteEscape, runeEscape = len(`\n`), len(`\x00`), len(`\u0000`)
	switch {
	case len(text) < short:
		return ""
	case strings.IndexByte(`"\/bfnrt`, text[1]) >= 0:
		l.out = append(l.out, text[:short]...)
	case text[1] == '\'':
		l.out = append(l.out, '\'')
	case text[1] == 'x' && hasHex(text, byteEscape):
		l.out = append(append(l.out, `\u00`...), text[short:byteEscape]...)
		return text[byteEscape:]
	case text[1] == 'u' && hasHex(text, runeEscape):
		l.out = append(l.out, text[:runeEscape]...)
		return text[runeEscape:]
	}
	return text[short:]
}

// hasHex reports whether an escape of that length has all its digits.
func hasHex(escape string, length int) bool {
	return len(escape) >= length && strings.Trim(escape[2:length], "0123456789abcdefABCDEF") == ""
}
