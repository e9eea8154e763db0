package classify

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
)

func firstLine(text string) string {
	line, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if rest == "" {
		return redact.WithoutColour(line)
	}
	// A heading such as "ERROR:" says nothing without the line under it.
	line = strings.TrimSpace(line)
	if strings.HasSuffix(line, ":") || strings.HasSuffix(line, "[") || len(line) <= 1 {
		const context = 300
		return line + " " + strings.Join(strings.Fields(rest[:min(len(rest), context)]), " ")
	}
	return redact.WithoutColour(line)
}

// withoutPaths drops file names, so that a listing with timeout.go in it is no timeout.
func withoutPaths(text string) string {
	var out strings.Builder
	for line := range strings.Lines(ends(text, signsWindow)) {
		for word := range strings.FieldsSeq(line) {
			if hasExtension(word) {
				out.WriteString("file ")
			} else {
				out.WriteString(word + " ")
			}
		}
		out.WriteString("\n")
	}
	return out.String()
}

func hasExtension(word string) bool {
	const longest = 4
	dot := strings.LastIndexByte(word, '.')
	extension := word[dot+1:]
	return dot > 0 && extension != "" && len(extension) <= longest && strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz") == ""
}

func hasLineOpening(text, opening string) bool {
	return strings.HasPrefix(text, opening) || strings.Contains(text, "\n"+opening)
}
