package classify

import (
	_ "embed"
	"strings"
	"sync"
	"unicode"
)

//go:embed trouble.txt
var troubleSource string

var troubleWords = sync.OnceValue(func() *markTable {
	table := &markTable{}
	for line := range strings.Lines(troubleSource) {
		line, _, _ = strings.Cut(line, "#")
		for part := range strings.FieldsSeq(line) {
			table.add(&mark{anchor: part})
		}
	}
	return table
})

// hasTroubleWord spares most healthy sentences the model, which may take any unfamiliar one for an error.
func hasTroubleWord(text string) bool {
	return troubleWords().hasAnchorIn("_" + strings.Map(lowerOrEdge, text) + "_")
}

func lowerOrEdge(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
		return unicode.ToLower(r)
	}
	return '_'
}
