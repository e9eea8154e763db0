package textio_test

import (
	"errors"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/setback-dev/setback/internal/base/textio"
)

func TestEncodings(t *testing.T) {
	const text = "{\"note\": \"café 日本 😀 \ufffd\"}\r\n"
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8 with BOM":    unicode.UTF8BOM,
		"UTF-16LE with BOM": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE with BOM": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		saved, err := e.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := textio.ReadAll(iotest.OneByteReader(strings.NewReader(saved)), 100); string(got) != text || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOtherEncodingsNameTheLine(t *testing.T) {
	for _, c := range []struct {
		name, text, line string
		encoding         encoding.Encoding
	}{
		{"UTF-16LE", "a\nb", "1", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
		{"UTF-16BE", "a\nb", "1", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
		{"UTF-32LE with BOM", "a\nb", "1", utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)},
		{"UTF-32BE with BOM", "a\nb", "1", utf32.UTF32(utf32.BigEndian, utf32.UseBOM)},
		{"UTF-32LE", "a\nb", "1", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
		{"Windows-1252", "a\nb\ncafé\n", "3", charmap.Windows1252},
		{"Windows-1252 with CRLF", "a\r\nb\r\ncafé", "3", charmap.Windows1252},
		{"Mac Roman with CR", "a\rb\rcafé", "3", charmap.Macintosh},
	} {
		saved, err := c.encoding.NewEncoder().String(c.text)
		if err != nil {
			t.Fatal(err)
		}
		want := "not UTF-8 at line " + c.line + ": save it as UTF-8"
		if strings.HasPrefix(c.name, "UTF-") {
			want += ", without zero bytes"
		}
		if _, err := textio.ReadAll(strings.NewReader(saved), 100); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", c.name, err, want)
		}
	}
}

func TestShortTexts(t *testing.T) {
	for saved, want := range map[string]string{"": "", "{}": "{}", "\xef\xbb\xbf": "", "\xff\xfe": "", "\xfe\xff": ""} {
		if got, err := textio.ReadAll(strings.NewReader(saved), 100); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
	}
}

func TestLimit(t *testing.T) {
	for limit, want := range map[int64]error{5: nil, 4: textio.ErrTooLarge} {
		if _, err := textio.ReadAll(strings.NewReader("12345"), limit); !errors.Is(err, want) {
			t.Errorf("limit %d: got %v, want %v", limit, err, want)
		}
	}
}
