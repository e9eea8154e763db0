package report

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
)

// No escape stops GitHub from seeing a mention, a reference, a link or an emoji. A zero-width space does.
const zeroWidth = "&#8203;"

// escaped makes text inert in GitHub's Markdown, in a table cell or after the start of a line.
func escaped(text string) string {
	var out strings.Builder
	text = redact.Plain(text)
	for i, r := range text {
		before, after := text[:i], text[i+1:]
		switch {
		case r == '<':
			out.WriteString("&lt;")
		case r == '>':
			out.WriteString("&gt;")
		case r == '&':
			out.WriteString("&amp;")
		case r == '@', r == '#', r == ':' && (strings.HasPrefix(after, "//") || opensEmoji(after)):
			out.WriteString(string(r) + zeroWidth)
		case r == '.' && endsInFold(before, "www"), r == '-' && endsInFold(before, "gh"):
			out.WriteString(zeroWidth + string(r))
		case r == '_' && isInsideWord(before, after):
			out.WriteRune(r)
		case strings.ContainsRune("\\`*_[]|~$", r):
			out.WriteString(`\` + string(r))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isInsideWord(before, after string) bool {
	return before != "" && after != "" && isAlphanumeric(before[len(before)-1]) && isAlphanumeric(after[0])
}

func isAlphanumeric(c byte) bool {
	lower := c | 0x20
	return (lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9')
}

func endsInFold(text, ending string) bool {
	return strings.EqualFold(text[max(len(text)-len(ending), 0):], ending)
}

// opensEmoji reports whether the text after a colon goes on like "tada:".
func opensEmoji(after string) bool {
	rest := strings.TrimLeft(after, "abcdefghijklmnopqrstuvwxyz0123456789_+-")
	return len(rest) < len(after) && strings.HasPrefix(rest, ":")
}
