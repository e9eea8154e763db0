package cause

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/words"
)

//go:embed generic.txt
var genericWords string

type vocabulary struct{ generic, naming map[string]bool }

var known = sync.OnceValue(func() vocabulary {
	v := vocabulary{make(map[string]bool, 320), map[string]bool{}}
	words.Sections(genericWords, func(_ int, label, word string) {
		if label == "naming" {
			v.naming[word] = true
		} else {
			v.generic[word] = true
		}
	})
	return v
})

// isGeneric takes a word in lower case. Wrappers rename exceptions, so their names are generic too.
func isGeneric(word string) bool {
	return known().generic[word] || strings.HasSuffix(word, "error") || strings.HasSuffix(word, "exception")
}

func isNaming(word string) bool { return known().naming[strings.ToLower(bare(word))] }

// reading is a message without the data that differs between its occurrences.
type reading struct {
	gist string
	// particular has the words that not every error has, in lower case.
	particular []string
}

func (r reading) key() string { return strings.Join(r.particular, " ") }

const gap = "…"

// exceptionCall undoes Python's way of showing an exception as the call that made it.
var exceptionCall = strings.NewReplacer(`Error('`, "Error: ", `Error("`, "Error: ", `')`, "'", `")`, `"`)

func (o *occurrence) readMessage() reading {
	list := strings.FieldsFunc(exceptionCall.Replace(o.withoutEchoes()), isBreak)
	own := o.ownNames()
	said := read(withoutQuotations(list, own), own)
	if len(said.particular) == 0 {
		// The quotation may be the message itself.
		const fewestWords = 4
		if whole := read(list, own); len(whole.particular) > 1 && len(list) >= fewestWords && !slices.ContainsFunc(list, isChoice) {
			return whole
		}
	}
	return said
}

// isBreak also knows the punctuation of scripts that have no spaces.
func isBreak(r rune) bool {
	return r == ' ' || (r >= utf8.RuneSelf && strings.ContainsRune("：，。（）", r))
}

// isChoice recognises one of several quoted values.
func isChoice(word string) bool {
	return words.OpensQuotation(word) && strings.Count(word, word[:1]) == 2
}

// ownNames are those by which a message may name the tool or program that gives it.
func (o *occurrence) ownNames() []string {
	return []string{o.Name(), o.Operation(), o.program(), strings.TrimPrefix(o.Name(), "mcp__"+serverOf(o.Name())+"__")}
}

// withoutEchoes takes out of the message the values that the call was given.
func (o *occurrence) withoutEchoes() string {
	message := o.message
	if g := o.Segment(); g != nil {
		for _, word := range g.Operands {
			message = withoutEcho(message, word)
		}
		// A flag's value.
		for _, word := range g.Words[1:] {
			if _, value, found := strings.Cut(word, "="); found {
				message = withoutEcho(message, value)
			}
		}
		return message
	}
	for _, leaf := range o.Input().Leaves() {
		if leaf.Kind() == jsontree.String && len(leaf.Raw()) <= len(message) {
			message = withoutEcho(message, leaf.Str())
		}
	}
	return message
}

func withoutEcho(message, value string) string {
	const shortest = 3
	before, after, found := strings.Cut(message, value)
	if !found || len(value) < shortest || isGeneric(strings.ToLower(value)) {
		return message
	}
	isInsideWord := endsInWord(before) || (after != "" && isWordByte(after[0]))
	lead := strings.TrimRight(before, " "+quotationMarks)
	if isInsideWord || isNaming(lead[strings.LastIndexByte(lead, ' ')+1:]) {
		return message
	}
	return before + gap + withoutEcho(after, value)
}

func endsInWord(text string) bool { return text != "" && isWordByte(text[len(text)-1]) }

func isWordByte(c byte) bool {
	return c == '_' || c == '-' || (c < utf8.RuneSelf && isAlphanumeric(rune(c)))
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// withoutQuotations puts a gap for each quotation that is not the name of something.
func withoutQuotations(list, own []string) (out []string) {
	for i := 0; i < len(list); i++ {
		word := strings.TrimLeft(list[i], "([")
		if !words.OpensQuotation(word) {
			out = append(out, list[i])
			continue
		}
		start := i
		for rest := word[1:]; !strings.ContainsAny(rest, word[:1]+"'") && i+1 < len(list); rest = list[i] {
			i++
		}
		named := (start > 0 && isNaming(list[start-1])) || (i+1 < len(list) && isNaming(list[i+1]))
		switch isName := named || strings.HasPrefix(bare(word), "-") || slices.Contains(own, bare(word)); {
		case i == start && isName:
			out = append(out, list[i])
		case strings.HasSuffix(list[i], "."):
			out = append(out, gap+".")
		default:
			out = append(out, gap)
		}
	}
	return out
}

// read goes as far as the end of the first sentence that says something particular.
func read(list, own []string) (r reading) {
	const mostParticular, mostShown = 8, 18
	var shown []string
	wrapped := false
	for i, word := range list {
		lower := strings.ToLower(withoutQuotes(bare(word)))
		isAll := len(r.particular) == mostParticular || len(shown) == mostShown
		switch {
		case isAll, i == 0 && strings.HasSuffix(word, ":") && isOwnName(word, own):
		case isOwnName(word, own) || isGeneric(lower) || (isStatus(lower) && len(r.particular) == 0):
			shown = append(shown, word)
		case isData(bare(word)) && !isQuotedName(word):
			shown = appendGap(shown)
		default:
			shown, r.particular = append(shown, word), append(r.particular, lower)
		}
		wrapped = wrapped || lower == "failed" || lower == "error"
		if strings.HasSuffix(word, ":") {
			// In "Error: failed to draw the chart: the disk is full", the cause comes last.
			onlyLeadsIn := wrapped && (len(r.particular) == 0 || isSentence(list[i+1:]))
			if onlyLeadsIn && i+1 < len(list) && !isNaming(word) {
				shown, r.particular = nil, nil
			}
			wrapped = false
		}
		if endsSentence(word) && len(r.particular) > 0 {
			break
		}
	}
	r.gist = strings.TrimRight(strings.Join(shown, " "), ".:, ")
	if strings.Count(r.gist, "'") == 1 {
		r.gist = strings.TrimSuffix(r.gist, "'")
	}
	return r
}

// isOwnName does not take a plain word in a sentence for the name of a tool such as "read".
func isOwnName(word string, own []string) bool {
	return slices.Contains(own, bare(word)) && strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) })
}

var quotedName = words.Pattern("^['\"`][A-Za-z_]+\\d{0,2}[A-Za-z_]*['\"`]")

// isQuotedName allows a name such as 'float64' its digits.
func isQuotedName(word string) bool {
	return words.OpensQuotation(word) && quotedName().MatchString(word)
}

func appendGap(shown []string) []string {
	if len(shown) > 0 && shown[len(shown)-1] == gap {
		return shown
	}
	return append(shown, gap)
}

func endsSentence(word string) bool {
	return strings.HasSuffix(word, ".") || strings.HasSuffix(word, "!") || strings.HasSuffix(word, "?")
}

// isSentence reports whether words say something by themselves, and are not a value.
func isSentence(list []string) bool {
	const fewest = 3
	return len(list) >= fewest && !slices.ContainsFunc(list[:fewest], func(word string) bool { return isData(bare(word)) })
}

// isStatus recognises a failing HTTP status. It is shown, and the class tells statuses apart.
func isStatus(word string) bool {
	const statuses = "400 401 402 403 404 405 408 409 410 413 415 422 429 500 501 502 503 504 529"
	return len(word) == 3 && strings.Contains(statuses, word)
}

// isData recognises ids, numbers, paths, addresses and code.
func isData(word string) bool {
	isNoWord := len(word) == 1 || !strings.ContainsFunc(word, unicode.IsLetter) || words.HasDigit(word)
	return isNoWord || strings.ContainsAny(word, `/\@={}`+gap) || isFileName(word) || isReference(word)
}

func isFileName(word string) bool {
	const longestEnding = len(".jsonl")
	dot := strings.LastIndexByte(word, '.')
	return dot >= 0 && len(word)-dot <= longestEnding && word[dot+1:] == strings.ToLower(word[dot+1:])
}

// isReference recognises a booking code that happens to have no digit, and is no errno.
func isReference(word string) bool {
	const length = 6
	return len(word) == length && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" && word[0] != 'E'
}
