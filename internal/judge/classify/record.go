package classify

import (
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/judge/unwrap"
)

// An API states an outcome before or after its data, so it lies within this many bytes of an end.
const outcomeWindow = 160

// outcomeMarks has a part of each field's name by which data can be an error, a program's run or an empty search.
var outcomeMarks = sync.OnceValue(func() *markTable {
	table := &markTable{}
	parts := strings.Fields(`rror xception fail rejected 错误 ok": ok': succe essage msg detail" detail' reason outcome ` +
		`stdo stde std_ exit returnc returnC return_c command code": code': :[] []} [], [setback]`)
	failingStatuses := []string{`atus":4`, `atus":5`, `atus": 4`, `atus": 5`}
	for _, part := range slices.Concat(parts, failingStatuses, errorStatuses) {
		table.add(&mark{anchor: part})
	}
	return table
})

// isPlainRecord spares most of a tool's data the parse: it is long, it opens as no wrapping does, and neither end speaks of an outcome.
func isPlainRecord(text string) bool {
	if len(text) <= 2*outcomeWindow || !unwrap.OpensAsOwnData(text) {
		return false
	}
	marks := outcomeMarks()
	return !marks.hasAnchorIn(text[:outcomeWindow]) && !marks.hasAnchorIn(text[len(text)-outcomeWindow:])
}
