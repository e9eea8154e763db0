package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain returns text as one line that cannot steer a terminal. Colour codes are
// dropped; other control and direction characters become U+FFFD.
func Plain(text string) string {
	if !strings.ContainsFunc(text, isUnsafe) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			return ' '
		case isUnsafe(r):
			return utf8.RuneError
		}
		return r
	}, WithoutColour(text))
}

func isUnsafe(r rune) bool {
	if r < 0x7f {
		return r < ' '
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// WithoutColour removes ANSI control sequences of the form that sets colours and moves the cursor.
func WithoutColour(text string) string {
	if !strings.Contains(text, "\x1b[") {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "\x1b[")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		text = strings.TrimLeft(after, "0123456789;:?")
		if text != "" && text[0] >= '@' && text[0] <= '~' {
			text = text[1:]
		}
	}
}

// Excerpt returns text masked, on one plain line, and cut to about limit characters.
func Excerpt(text string, limit int) string {
	// The margin keeps a secret that straddles the cut whole, so that it is recognised.
	const margin = 256
	text = strings.TrimSpace(text)
	cut := len(text) > 2*limit+margin
	if cut {
		text = strings.ToValidUTF8(text[:2*limit+margin], "")
	}
	if isTidy(text) {
		text = Secrets(text)
	} else {
		text = Plain(Secrets(WithoutColour(text)))
		if strings.Contains(text, "  ") {
			text = strings.Join(strings.Fields(text), " ")
		}
	}
	if len(text) > limit {
		count := 0
		for at := range text {
			count++
			if count > limit {
				return text[:at] + "…"
			}
		}
	}
	if cut {
		return text + "…"
	}
	// A copy lets the trace that text came from be freed.
	return strings.Clone(text)
}

// isTidy reports whether text is printable ASCII with single spaces.
func isTidy(text string) bool {
	for i := range len(text) {
		switch c := text[i]; {
		case c < ' ' || c > '~':
			return false
		case c == ' ' && i > 0 && text[i-1] == ' ':
			return false
		}
	}
	return true
}
