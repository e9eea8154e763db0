package cause

import (
	"cmp"
	_ "embed"
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Wordings is the table of how the common causes are worded.
//
//go:embed wordings.txt
var Wordings string

// wording is a phrase, with a name in its gap if it has one.
type wording struct {
	kind          Kind
	class         failure.Class
	before, after string
	hasGap        bool
	// opening and ending are the sketches of the ends of the part that is looked for.
	opening, ending uint16
}

var wordings = sync.OnceValue(func() (list []wording) {
	words.Sections(Wordings, func(_ int, label, entry string) {
		kind, class, _ := strings.Cut(label, " ")
		w := wording{kind: Kind(kind), class: failure.Class(class)}
		w.before, w.after, w.hasGap = strings.Cut(entry, "{}")
		sought := cmp.Or(w.before, w.after)
		w.opening, w.ending = sketch(sought), sketch(sought[len(sought)-sketched:])
		list = append(list, w)
	})
	return list
})

// A sketch is a small hash of so many bytes. A message that lacks a wording's sketches is spared the search for it.
const sketched, sketches = 4, 1 << 11

func sketch(text string) uint16 {
	const oddMultiplier = 0x9e3779b1
	return uint16(binary.LittleEndian.Uint32([]byte(text[:sketched])) * oddMultiplier >> 16 % sketches)
}

const (
	quotationMarks = "'\"`‘’“”"
	punctuation    = "()[]{}<>,.:;!?" + quotationMarks
)

func withoutQuotes(text string) string {
	return strings.Map(func(r rune) rune {
		switch r {
		case '\'', '"', '`', '‘', '’', '“', '”':
			return -1
		}
		return r
	}, text)
}

// lowerASCII keeps every byte in its place.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if c >= 'A' && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

// bare takes the punctuation from around a word, but for the dots that start a path.
func bare(word string) string {
	if word != "" && isWordByte(word[0]) && isWordByte(word[len(word)-1]) {
		return word
	}
	return strings.TrimLeft(strings.TrimRight(word, punctuation), "([{<"+quotationMarks)
}

// find looks for the wording in lower, and takes the name from the same place in text.
func (w *wording) find(text, lower string) (name string, found bool) {
	at := strings.Index(lower, cmp.Or(w.before, w.after))
	switch {
	case at < 0 || !w.hasGap:
		return "", at >= 0
	case w.before == "":
		name = text[strings.LastIndexByte(text[:at], ' ')+1 : at]
	case w.after == "":
		name, _, _ = strings.Cut(text[at+len(w.before):], " ")
	default:
		start := at + len(w.before)
		name = text[start : start+max(strings.Index(lower[start:], w.after), 0)]
	}
	name = bare(name)
	return name, name != "" && !strings.Contains(name, " ")
}

// byWording returns a cause with no id if no wording fits. kinds, unless nil, are the only ones tried.
func (o *occurrence) byWording(message string, kinds []Kind) Cause {
	text := withoutQuotes(message)
	lower := lowerASCII(text)
	var has [sketches]bool
	for i := 0; i+sketched <= len(lower); i++ {
		has[sketch(lower[i:])] = true
	}
	all := wordings()
	for i := range all {
		w := &all[i]
		if !has[w.opening] || !has[w.ending] {
			continue
		}
		isWanted := kinds == nil || slices.Contains(kinds, w.kind)
		if !isWanted || (w.class != "" && w.class != o.Class) {
			continue
		}
		if name, found := w.find(text, lower); found {
			if c := o.named(w.kind, name, text); c.ID != "" {
				return c
			}
		}
	}
	return Cause{}
}

// beneathSummary looks through a command's output for what a test runner or a build tool has summed up as "1 error".
func (o *occurrence) beneathSummary() Cause {
	const window, mostLines, longestLine = 4 << 10, 8, 240
	if o.Command == nil || (o.Class != failure.CheckFailed && o.Class != failure.NotFound && o.Class != failure.MissingDependency) {
		return Cause{}
	}
	output, tried := o.Call.Call.Result.Text(), 0
	for line := range strings.Lines(output[max(len(output)-window, 0):]) {
		isError := strings.Contains(line, "rror") || strings.Contains(line, "not found")
		// A test may expect any error.
		if !isError || len(line) > longestLine || strings.Contains(line, "ssert") || strings.Contains(line, "xpect") {
			continue
		}
		kinds := []Kind{MissingProgram, MissingModule, Unreachable}
		if o.Class == failure.NotFound {
			kinds = []Kind{MissingFile}
		}
		tried++
		if c := o.byWording(redact.Excerpt(line, longestLine), kinds); c.ID != "" || tried == mostLines {
			return c
		}
	}
	return Cause{}
}

// named makes a cause of a wording's kind. It has no id unless the call bears the wording out.
func (o *occurrence) named(kind Kind, name, text string) Cause {
	c := Cause{Kind: kind}
	switch kind {
	case UnreadFile, StaleEdit:
		return c.identifiedIf(o.Kind == call.EditFile || o.Operation() == "apply_patch")
	case FolderAsFile:
		return c.identifiedIf(o.Kind == call.ReadFile)
	case UnquotedPattern:
		return c.identifiedIf(o.Command != nil)
	case MissingModule:
		return o.missingModule(name)
	case MissingProgram:
		c.Name = strings.TrimSuffix(o.inProject(name), ".exe")
	case UnknownOption:
		c.Name, c.Where = o.optionIn(text), o.program()
	case UnknownCommand:
		if g := o.Segment(); g != nil && slices.Contains(g.Words[1:], name) {
			c.Name, c.Where = name, o.program()
		}
	case MissingVariable:
		c.Name = o.variableIn(text)
	case MissingFile:
		c.Name = o.inProject(o.fileIn(text))
	case Unreachable:
		c.Name = cmp.Or(name, endpointIn(text))
	default:
	}
	return c.identifiedIf(c.Name != "")
}

func (c Cause) identifiedIf(holds bool) Cause {
	if !holds {
		return Cause{}
	}
	return c.identified(c.Where, c.Name)
}

func (o *occurrence) missingModule(name string) Cause {
	c := Cause{Kind: MissingModule, Name: name}
	switch g := o.Segment(); {
	// "python -m pytest" lacks what "pytest" lacks.
	case g != nil && g.Words[0] == name:
		c.Kind = MissingProgram
	case strings.HasPrefix(name, ".") || path.IsAbs(call.CleanPath(name)):
		c.Kind, c.Name = MissingFile, o.inProject(name)
	}
	return c.identifiedIf(true)
}

// inProject spells a path as from the project's folder, if it lies there.
func (o *occurrence) inProject(file string) string {
	if file == "" {
		return ""
	}
	file = call.CleanPath(file)
	if o.project == "" {
		return file
	}
	return strings.TrimPrefix(file, call.CleanPath(o.project)+"/")
}

// options returns the call's flags or arguments, and the values that it gives them.
func (o *occurrence) options() (names, values []string) {
	g := o.Segment()
	if g == nil {
		for name, value := range o.Input().Fields() {
			names, values = append(names, name), append(values, value.Str())
		}
		return names, values
	}
	for i, word := range g.Words[1:] {
		if flag, value, _ := strings.Cut(word, "="); strings.HasPrefix(flag, "-") {
			names, values = append(names, flag), append(values, value)
		} else if strings.HasPrefix(g.Words[i], "-") && !strings.Contains(g.Name, word) {
			values = append(values, word)
		}
	}
	return names, values
}

// optionIn returns the first flag or argument of the call that the text names, as the call spells it.
// It is "" if the text names a value first: the option is then known, and the value is not.
func (o *occurrence) optionIn(text string) string {
	names, values := o.options()
	for word := range strings.FieldsSeq(text) {
		word, _, _ = strings.Cut(bare(word), "=")
		at := slices.IndexFunc(names, func(name string) bool { return strings.TrimLeft(name, "-") == strings.TrimLeft(word, "-") })
		// An argument's name may also be a word of the sentence, as in "the item is no longer sold".
		isMeant := o.Command != nil || o.isQuoted(word) || (o.Class == failure.SchemaError && !isGeneric(word))
		switch {
		case strings.Trim(word, "-") == "":
		case at >= 0 && isMeant:
			return names[at]
		case slices.Contains(values, word) && !isGeneric(word):
			return ""
		}
	}
	return ""
}

func (o *occurrence) isQuoted(word string) bool {
	return slices.ContainsFunc([]string{`'`, `"`, "`"}, func(mark string) bool { return strings.Contains(o.message, mark+word+mark) })
}

var variableName = words.Pattern(`\b[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\b`)

// variableIn returns the one environment variable that the text names, or "".
func (o *occurrence) variableIn(text string) string {
	names := slices.Compact(variableName().FindAllString(text, -1))
	if len(names) != 1 || strings.HasPrefix(names[0], "ERR_") {
		return ""
	}
	// An error's code comes first, as in "INVALID_ARGUMENT: a title is required".
	isCode := strings.Contains(text, names[0]+": ") && !strings.Contains(text, "unbound")
	if isCode || (o.Command == nil && strings.Contains(o.Call.Call.Arguments, names[0])) {
		return ""
	}
	return names[0]
}

// fileIn returns the file that was not found: the tool's, an operand that the text repeats, or the last path in it.
func (o *occurrence) fileIn(text string) (file string) {
	if o.Kind == call.ReadFile || o.Kind == call.EditFile {
		return o.Target()
	}
	for word := range strings.FieldsSeq(text) {
		word = bare(word)
		if g := o.Segment(); g != nil && slices.Contains(g.Operands, word) {
			return word
		}
		if strings.ContainsAny(word, `/\`) || isFileName(word) {
			file = word
		}
	}
	return file
}
