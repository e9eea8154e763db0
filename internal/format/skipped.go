package format

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// noteUnknown counts a record that no reader took.
func (r *fileReader) noteUnknown(v jsontree.Value) {
	switch kind := v.Get("type").Str(); {
	case source.CouldHoldAction(kind, v):
		r.unknown = trace.AddUnread(r.unknown, trace.Unread{What: source.OfType("record", kind), Count: 1, Line: v.Line()})
	// Every harness adds record types of its own; a record without one was meant as data.
	case !v.Any("type", "_type").IsSet():
		r.untyped.Add(v.Line())
	}
	if len(r.readers) == 0 && source.CouldBeTrace(v) {
		r.traceLike.Add(v.Line())
	}
}

// noteStray counts a line that has a call, a result or a turn after a log's prefix, or is the tail of a torn record.
func (r *fileReader) noteStray(text []byte, line int) {
	if r.firstWideLine == 0 && bytes.IndexByte(text, 0) >= 0 {
		r.firstWideLine = line
	}
	if !bytes.Contains(text, []byte(`":`)) {
		return
	}
	opening := bytes.IndexByte(text, '{')
	torn := opening < 0 || bytes.Contains(text[:opening], []byte(`":`))
	if !torn {
		quoted, _, _ := new(jsontree.Parser).First(text[opening:], line)
		if !source.CouldHoldAction(quoted.Get("type").Str(), quoted) {
			return
		}
	}
	r.fragments.Add(line)
}

// inUnknownFormat reports whether a file in a folder seems to be a trace that no reader knows.
// Under --input-format, the files of other formats are meant to be left out.
func (r *fileReader) inUnknownFormat() bool {
	if r.input.named || len(r.readers) > 0 || len(r.formats) == 1 {
		return false
	}
	return r.traceLike.Lines > 0 && looksLikeTrace(r.input.path)
}

// unread lists what was skipped and could hold a call, a result or a turn.
func (r *fileReader) unread() []trace.Unread {
	var list []trace.Unread
	add := func(what string, skipped jsontree.Skipped) {
		if skipped.Lines > 0 {
			list = append(list, trace.Unread{What: what, Count: skipped.Lines, Line: skipped.First})
		}
	}
	if r.inUnknownFormat() {
		add("record in no known format", r.traceLike)
	}
	if len(r.readers) == 0 {
		return list
	}
	add("line of broken JSON", r.stream.Damaged)
	add("line with JSON amid other text", r.fragments)
	if r.stream.CutOff > 0 {
		add("cut-off last line", jsontree.Skipped{Lines: 1, First: r.stream.CutOff})
	}
	return slices.Concat(r.unknown, list)
}

// warnings tell of all that was skipped, harmless or not.
func (r *fileReader) warnings() (warnings []string) {
	if r.inUnknownFormat() {
		return []string{"it seems to be a trace, but is in no known format (setback audit --help lists them)"}
	}
	if len(r.readers) == 0 {
		return nil
	}
	note := func(skipped jsontree.Skipped, one, many string) {
		if skipped.Lines == 1 {
			warnings = append(warnings, fmt.Sprintf("line %d %s and was skipped", skipped.First, one))
		} else if skipped.Lines > 1 {
			warnings = append(warnings, fmt.Sprintf("%d %s and were skipped, the first at line %d", skipped.Lines, many, skipped.First))
		}
	}
	note(r.stream.Stray, "is not JSON", "lines are not JSON")
	note(r.stream.Damaged, "is broken JSON", "lines are broken JSON")
	note(r.untyped, "is a record in no known format", "records are in no known format")
	if len(r.unknown) > 0 {
		warnings = append(warnings, UnreadWarning(r.unknown))
	}
	if r.stream.CutOff > 0 {
		warnings = append(warnings, fmt.Sprintf("the last line (%d) is cut off and was skipped; is the trace still being written?", r.stream.CutOff))
	}
	return warnings
}

// UnreadWarning words what was not understood in one file.
func UnreadWarning(list []trace.Unread) string { return "not understood: " + trace.UnreadPhrase(list) }
