package audit

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
)

const valueLength = 120

// describe shows a call as its command line, or as tool(name=value).
func describe(s *call.Call) string {
	if s.Command != nil {
		return "$ " + redact.Excerpt(s.Command.Line, messageLength)
	}
	if s.Kind == call.Model {
		return strings.TrimSpace("model " + label(s.Call.Name))
	}
	if s.Kind == call.EditFile || s.Kind == call.ReadFile {
		return label(s.Call.Name) + "(" + redact.Excerpt(strings.Join(s.Targets(), ", "), messageLength) + ")"
	}
	arguments := jsontree.Parse(s.Call.Arguments)
	var parts []string
	for name, v := range arguments.Fields() {
		parts = append(parts, name+"="+show(name, v))
	}
	if arguments.Exists() && arguments.Kind() != jsontree.Object {
		parts = []string{show("", arguments)}
	}
	return label(s.Call.Name) + "(" + redact.Excerpt(strings.Join(parts, ", "), messageLength) + ")"
}

func show(name string, v jsontree.Value) string { return redact.Excerpt(masked(name, v), valueLength) }

func masked(name string, v jsontree.Value) string {
	if v.Kind() == jsontree.String {
		return jsontree.Quote(redact.Field(name, redact.WithoutColour(v.Str())))
	}
	if v.Kind() == jsontree.Number {
		return redact.Field(name, v.JSON())
	}
	return v.Rewrite(redact.Field)
}

// diff lists the arguments that differ between two calls.
func diff(before, after *call.Call) []Change {
	changes := []Change{}
	if before.Call.Arguments == after.Call.Arguments && before.Command == nil && after.Command == nil {
		return changes
	}
	was, is := inputs(before), inputs(after)
	names := maps.Clone(was)
	maps.Copy(names, is)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if was[name] != is[name] {
			x, y := fromDifference(was[name], is[name])
			changes = append(changes, Change{label(name), redact.Excerpt(x, valueLength), redact.Excerpt(y, valueLength)})
		}
	}
	return changes
}

// fromDifference cuts long values that begin alike, so that they are shown from where they part.
func fromDifference(x, y string) (string, string) {
	const lead = 24
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	skip := same - lead
	if max(len(x), len(y)) <= valueLength || skip <= 0 {
		return x, y
	}
	return "…" + strings.ToValidUTF8(x[skip:], ""), "…" + strings.ToValidUTF8(y[skip:], "")
}

func changedArguments(before, after *call.Call) (names []string) {
	was, is := jsontree.Parse(before.Call.Arguments), jsontree.Parse(after.Call.Arguments)
	for _, side := range []jsontree.Value{was, is} {
		for name := range side.Fields() {
			if !bytes.Equal(was.Get(name).Raw(), is.Get(name).Raw()) {
				names = append(names, name)
			}
		}
	}
	return words.Exactly(names)
}

func inputs(s *call.Call) map[string]string {
	if s.Command != nil {
		return map[string]string{"command": redact.Secrets(s.Command.Line)}
	}
	values, arguments := map[string]string{}, jsontree.Parse(s.Call.Arguments)
	for name, v := range arguments.Fields() {
		values[name] = masked(name, v)
	}
	if arguments.Exists() && arguments.Kind() != jsontree.Object {
		values["input"] = masked("", arguments)
	}
	return values
}

// pattern replaces the ids, numbers, paths and quotations in a message, so that its occurrences group.
func pattern(message string) string {
	const mostWords = 16
	out := make([]string, 0, mostWords)
	closing := ""
	for word := range strings.FieldsSeq(message) {
		bare := strings.Trim(word, "()[]{},.:;")
		switch {
		case closing != "":
			if strings.Contains(word, closing) {
				closing = ""
			}
			continue
		case words.OpensQuotation(bare):
			word = "…"
			if strings.Count(bare, bare[:1]) == 1 {
				closing = bare[:1]
			}
		case len(out) <= 2 && isFailingStatus(bare) && !slices.Contains(out, "…"):
			// An HTTP status at the start is the message's point.
		case words.HasDigit(word) || strings.ContainsAny(bare, `/\@`) || isFileName(bare) || isCode(bare):
			word = "…"
		}
		if word != "…" || len(out) == 0 || out[len(out)-1] != "…" {
			out = append(out, word)
		}
		if len(out) == mostWords {
			break
		}
	}
	return strings.Join(out, " ")
}

func isFailingStatus(word string) bool {
	return len(word) == 3 && (word[0] == '4' || word[0] == '5') && strings.Trim(word, "0123456789") == ""
}

func isFileName(word string) bool {
	dot := strings.LastIndexByte(word, '.')
	return dot > 0 && len(word)-dot <= 5 && word[dot+1:] == strings.ToLower(word[dot+1:])
}

// isCode recognises a booking reference that happens to have no digit.
func isCode(word string) bool {
	const length = 6
	return len(word) == length && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" && word[0] != 'E' && word != "FAILED"
}
