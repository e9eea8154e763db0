package classify

import (
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/judge/unwrap"
)

// An API states an outcome before or after its data, so it lies within this many bytes of an end.
const outcomeWindow = 160

// outcomeMarks has the signs by which data can be an error, a program's run or an empty search.
var outcomeMarks = sync.OnceValue(func() *markTable {
	// A stem also finds the values and the longer names that have it. A common word needs its closing quote.
	stems := strings.Fields(`rror xception fail succe essage outcome ok": ok': detail" detail' code": code':`)
	programRuns := strings.Fields(`stdo stde std_ exit returnc returnC return_c command`)
	emptyLists := []string{":[]", "[]}", "[],"}
	failingStatuses := []string{`atus":4`, `atus":5`, `atus": 4`, `atus": 5`}
	table := &markTable{}
	for _, part := range slices.Concat(stems, programRuns, emptyLists, failingStatuses, errorStatuses, []string{"[setback]"}) {
		table.add(&mark{anchor: part})
	}
	for _, name := range outcomeFields() {
		if !table.hasAnchorIn(`"` + name + `":`) {
			table.add(&mark{anchor: name})
		}
	}
	return table
})

// outcomeFields leaves out typeField, which in a long text is no sign by itself.
func outcomeFields() []string {
	names := slices.Concat(successFlags, errorFlags, problemFields, failedTallies, noticeFields)
	return slices.DeleteFunc(names, func(name string) bool { return name == typeField })
}

// isPlainRecord spares most of a tool's data the parse: it is long, it opens as no wrapping does, and neither end speaks of an outcome.
func isPlainRecord(text string) bool {
	if len(text) <= 2*outcomeWindow || !unwrap.OpensAsOwnData(text) {
		return false
	}
	marks := outcomeMarks()
	return !marks.hasAnchorIn(text[:outcomeWindow]) && !marks.hasAnchorIn(text[len(text)-outcomeWindow:])
}
