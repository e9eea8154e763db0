package jsontree

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// block is how many bytes unescape searches, and copies, at once.
const block = 32

// unescape decodes the inside of a string, leaving an invalid escape as it is. Escapes come
// every few dozen bytes in tool output, too often for a search and a sized copy each. So it
// copies a whole block, and overwrites what follows the block's first escape.
//
// out is as long as raw, since no escape is shorter than what it stands for.
func unescape(out, raw []byte) string {
	from, to := 0, 0
	for from+block < len(raw) {
		in := (*[block]byte)(raw[from : from+block : from+block])
		copyBlock((*[block]byte)(out[to:to+block:to+block]), in)
		var plain int
		if found := slashIn(in[0:]); found != 0 {
			plain = bits.TrailingZeros64(found) / 8
		} else if found := slashIn(in[8:]); found != 0 {
			plain = 8 + bits.TrailingZeros64(found)/8
		} else if found := slashIn(in[16:]); found != 0 {
			plain = 16 + bits.TrailingZeros64(found)/8
		} else if found := slashIn(in[24:]); found != 0 {
			plain = 24 + bits.TrailingZeros64(found)/8
		} else {
			from, to = from+block, to+block
			continue
		}
		from, to = from+plain, to+plain
		if c := unescaped[raw[from+1]]; c != 0 {
			out[to] = c
			from, to = from+2, to+1
		} else {
			from, to = decodeEscape(raw, from, out, to)
		}
	}
	for from < len(raw) {
		if raw[from] == '\\' {
			from, to = decodeEscape(raw, from, out, to)
		} else {
			out[to] = raw[from]
			from, to = from+1, to+1
		}
	}
	return asString(out[:to])
}

// slashIn is 0 unless the first eight bytes have a backslash. Then its lowest set bit is in the first.
func slashIn(b []byte) uint64 {
	word := binary.LittleEndian.Uint64(b) ^ lowBits*'\\'
	return (word - lowBits) &^ word & highBits
}

// copyBlock moves sixteen bytes at a time, the most that the compiler does without a call.
func copyBlock(to, from *[block]byte) {
	type part = [16]byte
	*(*part)(to[0:]) = *(*part)(from[0:])
	*(*part)(to[16:]) = *(*part)(from[16:])
}

// decodeEscape writes the escape at raw[from] to out[to], and returns the positions after it.
func decodeEscape(raw []byte, from int, out []byte, to int) (int, int) {
	if c := unescaped[raw[from+1]]; c != 0 {
		out[to] = c
		return from + 2, to + 1
	}
	if r, size := escapedRune(raw[from:]); r >= 0 {
		return from + size, to + utf8.EncodeRune(out[to:], r)
	}
	out[to] = raw[from]
	return from + 1, to + 1
}

// escapedRune reads \uXXXX, or a surrogate pair of them. It is negative for anything else.
func escapedRune(raw []byte) (r rune, size int) {
	r = hexRune(raw)
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, hexRune(raw[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func hexRune(b []byte) rune {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	return hexDigit(b[2])<<12 | hexDigit(b[3])<<8 | hexDigit(b[4])<<4 | hexDigit(b[5])
}

func hexDigit(c byte) rune {
	switch {
	case isDigit(c):
		return rune(c - '0')
	case c|0x20 >= 'a' && c|0x20 <= 'f':
		return rune(c|0x20-'a') + 10
	}
	return -1
}

// Leading returns the first field of a compact object, without indexing the rest,
// if that field is a string with one of the names. Otherwise it returns "".
func Leading(object string, names ...string) string {
	object = strings.TrimPrefix(object, `{"`)
	for _, name := range names {
		rest, named := strings.CutPrefix(object, name)
		if text, found := strings.CutPrefix(rest, `":"`); named && found {
			end := strings.IndexByte(text, '"')
			if end < 0 || strings.IndexByte(text[:end], '\\') >= 0 {
				return ""
			}
			return text[:end]
		}
	}
	return ""
}

// Quote returns s as a JSON string.
func Quote(s string) string { return asString(AppendQuoted(make([]byte, 0, len(s)+len(s)/8+2), s)) }

var needsNoEscape = func() (set [256]bool) {
	for c := ' '; c <= '~'; c++ {
		set[c] = c != '"' && c != '\\'
	}
	return set
}()

// AppendQuoted appends s as a JSON string. It escapes every control character,
// so that the JSON is safe to print, and replaces invalid UTF-8.
func AppendQuoted(out []byte, s string) []byte {
	const hex = "0123456789abcdef"
	plain := 0
	for plain < len(s) && needsNoEscape[s[plain]] {
		plain++
	}
	out = append(append(out, '"'), s[:plain]...)
	for _, r := range s[plain:] {
		switch {
		case r >= ' ' && r < 0x7f && r != '"' && r != '\\':
			out = append(out, byte(r))
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case unicode.IsControl(r):
			out = append(out, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// JSON returns v without insignificant space, or "" if it is missing.
func (v Value) JSON() string {
	if !v.Exists() {
		return ""
	}
	if !v.p.loose {
		return v.p.own(v.Raw())
	}
	return asString(v.appendCompact(make([]byte, 0, len(v.Raw()))))
}

func (v Value) appendCompact(out []byte) []byte {
	switch kind := v.Kind(); {
	case kind == Null:
		return append(out, "null"...)
	case kind != Object && kind != Array:
		return append(out, v.Raw()...)
	}
	raw, nodes := v.Raw(), v.p.nodes
	out = append(out, raw[0])
	for i := v.i + 1; i < nodes[v.i].next; i = nodes[i].next {
		if i > v.i+1 {
			out = append(out, ',')
		}
		if raw[0] == '{' {
			out = append(append(out, Value{v.p, i}.Raw()...), ':')
			i++
		}
		out = Value{v.p, i}.appendCompact(out)
	}
	return append(out, raw[len(raw)-1])
}
