// Package textio reads text in the encodings that editors and shells save it in.
package textio

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// UTF8 returns in as UTF-8 without a byte order mark. UTF-16 is known by its
// mark or, lacking one, by the zero bytes of its first two characters.
func UTF8(in *bufio.Reader) io.Reader {
	head, _ := in.Peek(4)
	var from encoding.Encoding
	switch {
	case bytes.HasPrefix(head, []byte{0xef, 0xbb, 0xbf}):
		_, _ = in.Discard(3)
		return in
	case string(head) == "\xff\xfe" || string(head) == "\xfe\xff":
		_, _ = in.Discard(2)
		return in
	case len(head) < 4:
		return in
	case string(head) == "\xff\xfe\x00\x00" || string(head) == "\x00\x00\xfe\xff":
		from = utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case head[0] == 0xff && head[1] == 0xfe, head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		from = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case head[0] == 0xfe && head[1] == 0xff, head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0:
		from = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	default:
		return in
	}
	return from.NewDecoder().Reader(in)
}

// ErrTooLarge is returned by ReadAll for text past its limit.
var ErrTooLarge = errors.New("too large")

// ReadAll returns all of in as UTF-8, up to limit bytes.
func ReadAll(in io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(UTF8(bufio.NewReader(in)), limit+1))
	if err == nil && int64(len(text)) > limit {
		return nil, ErrTooLarge
	}
	return text, err
}
