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
	if line = strings.TrimSpace(line); strings.HasSuffix(line, ":") || strings.HasSuffix(line, "[") || len(line) <= 1 {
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
			if dot := strings.LastIndexByte(word, '.'); dot <= 0 || len(word)-dot > 5 || strings.Trim(word[dot+1:], "abcdefghijklmnopqrstuvwxyz") != "" || dot == len(word)-1 {
				out.WriteString(word + " ")
			} else {
				out.WriteString("file ")
			}
		}
		out.WriteString("\n")
	}
	return out.String()
}

func hasLineOpening(text, opening string) bool {
	return strings.HasPrefix(text, opening) || strings.Contains(text, "\n"+opening)
}
