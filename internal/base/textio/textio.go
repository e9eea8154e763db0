// Package textio turns bytes into text. It reads UTF-8, and UTF-16 with a byte order mark, and guesses at nothing else.
package textio

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns in as UTF-8 without a byte order mark. Bytes that are not text pass through: see Check.
func NewReader(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

// NotUTF8Error reports bytes that are not text.
type NotUTF8Error struct {
	// Line is 0 if it is not known.
	Line int
	// ZeroByte means that the fault is one, which saving a file as UTF-8 may not remove.
	ZeroByte bool
}

func (e *NotUTF8Error) Error() string {
	fault, cure := "not UTF-8", "save it as UTF-8"
	if e.Line > 0 {
		fault += " at line " + strconv.Itoa(e.Line)
	}
	if e.ZeroByte {
		cure += ", without zero bytes"
	}
	return fault + ": " + cure
}

// Check returns a *NotUTF8Error unless text, which starts on the given line, is UTF-8 without a zero
// byte. No text has one, and UTF-32 and unmarked UTF-16 would otherwise pass for UTF-8.
func Check(text []byte, line int) error {
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if invalid := r == utf8.RuneError && size == 1; invalid || r == 0 {
			return &NotUTF8Error{Line: line + lineBreaks(text[:at]), ZeroByte: r == 0}
		}
		at += size
	}
	return nil
}

// lineBreaks counts LF, CRLF or the lone CR of a Mac's spreadsheets.
func lineBreaks(text []byte) int {
	return max(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r")))
}

// ErrTooLarge is returned by ReadAll for text past its limit.
var ErrTooLarge = errors.New("too large")

// ReadAll returns all of in as UTF-8, up to limit bytes. It refuses what Check refuses.
func ReadAll(in io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(in), limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > limit {
		return nil, ErrTooLarge
	}
	if err := Check(text, 1); err != nil {
		return nil, err
	}
	return text, nil
}
