package unwrap

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// An error is short, so a longer document is data, unless it is a wrapping around a long text.
const longestPayload = 16 << 10

// parse returns text as data, or a missing value if it is none.
func parse(text string) jsontree.Value {
	if !opensAsData(text) {
		return jsontree.Value{}
	}
	if len(text) > longestPayload {
		if !opensAsWrapping(text) {
			return jsontree.Value{}
		}
		text = withoutMiddle(text)
	}
	if v := jsontree.Parse(text); v.Exists() {
		return v
	}
	// A sentence that opens with a quotation mark is no string that was cut off, unless data follows the mark.
	if text[0] == '"' && !opensAsData(text[1:]) {
		return jsontree.Value{}
	}
	return jsontree.Parse(asJSON(text))
}

func opensAsData(text string) bool {
	if text == "" {
		return false
	}
	if text[0] == '{' || text[0] == '[' || text[0] == '"' {
		return true
	}
	// Python prints an object as "Name(field=…)" or as "field=… field=…".
	name := text[:nameLength(text)]
	rest := text[len(name):]
	if fields, isCall := strings.CutPrefix(rest, "("); isCall {
		name = fields[:nameLength(fields)]
		rest = fields[len(name):]
	}
	return strings.HasPrefix(rest, "=") && roleOf(name) != ownData
}

// OpensAsOwnData reports whether text opens as an object, or a list of them, whose first field is no wrapping's.
func OpensAsOwnData(text string) bool {
	fields, isObject := strings.CutPrefix(strings.TrimLeft(text, "[ \n"), "{")
	fields = strings.TrimLeft(fields, "\"' \n")
	return isObject && roleOf(fields[:nameLength(fields)]) == ownData
}

func opensAsWrapping(text string) bool {
	opening := strings.TrimLeft(text, "{\"' \n")
	switch roleOf(opening[:nameLength(opening)]) {
	case stdout, stderr, exitCode, errorFlag:
		return true
	default:
		return strings.HasPrefix(opening, "output")
	}
}

// withoutMiddle shortens a wrapping's long string. It cuts at spaces so as to split no escape.
func withoutMiddle(text string) string {
	head, tail := text[:longestPayload/2], text[len(text)-longestPayload/2:]
	return head[:strings.LastIndexByte(head, ' ')+1] + tail[strings.IndexByte(tail, ' ')+1:]
}

// Leading returns the JSON or the Python literal with which text opens, whatever follows it.
func Leading(text string) jsontree.Value {
	l := literal{rest: text[:min(len(text), longestPayload)]}
	l.value()
	if l.broken {
		return jsontree.Value{}
	}
	return jsontree.Parse(string(l.out))
}
