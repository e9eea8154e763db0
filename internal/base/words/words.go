// Package words compares texts by their words, however they are cased or joined.
package words

import (
	"slices"
	"strings"
)

// Split returns the lower-case words of text, which may share its memory. It breaks camelCase and snake_case
// and drops apostrophes, so "RateLimitError" and "rate_limit error" are alike.
func Split(text string) []string {
	const usualWord = 5
	return AppendSplit(make([]string, 0, len(text)/usualWord+1), text)
}

// AppendSplit is Split into list, which a caller that keeps only the words can have on its stack.
func AppendSplit(list []string, text string) []string {
	var out strings.Builder
	start := 0
	gap := func() {
		if out.Len() > start {
			list, start = append(list, out.String()[start:]), out.Len()
		}
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case isLower(c) || isDigit(c):
			from := i
			for i+1 < len(text) && lowerOrDigit[text[i+1]] {
				i++
			}
			// A word that needs no change needs no copy.
			if out.Len() == start && (i+1 == len(text) || endsWord(text[i+1])) {
				list, i = append(list, text[from:i+1]), i+1
			} else {
				reserve(&out, len(text)-from)
				out.WriteString(text[from : i+1])
			}
		case isUpper(c):
			if i > 0 && (isLower(text[i-1]) || followsAcronym(text, i)) {
				gap()
			}
			reserve(&out, len(text)-i)
			out.WriteByte(c | 0x20)
		case c == '\'' && isBetweenLetters(text, i):
		case c < 0x80:
			gap()
		case strings.HasPrefix(text[i:], "’"):
			i += len("’") - 1
		case c == 0xe2 || c == 0xc2 || c == 0xf0:
			// These lead the punctuation, symbols and emoji.
			for i+1 < len(text) && text[i+1]&0xc0 == 0x80 {
				i++
			}
			gap()
		default:
			reserve(&out, len(text)-i)
			out.WriteByte(c)
		}
	}
	gap()
	return list
}

// followsAcronym reports whether the capital at text[i] starts a word, as in "HTTPError" but not in "URLs".
func followsAcronym(text string, i int) bool {
	return isUpper(text[i-1]) && i+2 < len(text) && isLower(text[i+1]) && isLower(text[i+2])
}

func isBetweenLetters(text string, i int) bool {
	return i > 0 && i+1 < len(text) && isLetter(text[i-1]) && isLetter(text[i+1])
}

// Occurs reports whether Split would find word in text, where it may be capitalised or all in capitals. It splits only around a hit.
func Occurs(word, text string) bool {
	// A word's ending is the same whether or not it is capitalised.
	ending := word[min(1, len(word)-1):]
	upper := strings.ToUpper(ending)
	return occursAs(word, ending, text) || (upper != ending && occursAs(word, upper, text))
}

func occursAs(word, ending, text string) bool {
	var space [8]string
	for {
		at := strings.Index(text, ending)
		if at < 0 {
			return false
		}
		from, to := at, at+len(ending)
		for from > 0 && !isGap(text[from-1]) {
			from--
		}
		for to < len(text) && !isGap(text[to]) {
			to++
		}
		if slices.Contains(AppendSplit(space[:0], text[from:to]), word) {
			return true
		}
		text = text[to:]
	}
}

// reserve makes the first write to out its only allocation.
func reserve(out *strings.Builder, most int) {
	if out.Cap() == 0 {
		out.Grow(most)
	}
}

// Bytes is a set that takes one step to ask.
type Bytes [256]bool

// BytesOf returns the set of the bytes in members.
func BytesOf(members string) (set Bytes) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

var lowerOrDigit = BytesOf("abcdefghijklmnopqrstuvwxyz0123456789")

// endsWord is for the byte after a run of lower-case letters and digits.
func endsWord(c byte) bool { return c < 0x80 && c != '\'' && !isUpper(c) }

func isGap(c byte) bool { return endsWord(c) && !lowerOrDigit[c] }

func isLower(c byte) bool  { return c >= 'a' && c <= 'z' }
func isUpper(c byte) bool  { return c >= 'A' && c <= 'Z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return isLower(c | 0x20) }

// HasDigit reports whether word has one.
func HasDigit(word string) bool {
	for i := range len(word) {
		if isDigit(word[i]) {
			return true
		}
	}
	return false
}

// OpensQuotation reports whether word starts with a plain quotation mark or a backtick.
func OpensQuotation(word string) bool {
	return word != "" && (word[0] == '"' || word[0] == '\'' || word[0] == '`')
}

// endings are listed under their last letter, the longest first.
var endings = [256][]string{
	'd': {"ied", "ed"}, 'e': {"e"}, 'g': {"ing"}, 'n': {"ation"}, 's': {"ations", "ings", "ies", "es", "s"}, 'y': {"y"},
}

// Stem strips common English endings, so that "updated" and "updates" meet.
func Stem(word string) string {
	const shortest = 3
	if len(word) <= shortest {
		return word
	}
	for _, ending := range endings[word[len(word)-1]] {
		// The y of "deploy" stays in "deployed", unlike that of "apply".
		if ending == "y" && strings.IndexByte("aeou", word[len(word)-2]) >= 0 {
			continue
		}
		if stem, found := strings.CutSuffix(word, ending); found && len(stem) >= shortest && !strings.HasSuffix(word, "ss") {
			word = stem
			break
		}
	}
	if n := len(word); n > shortest && word[n-1] == word[n-2] && isLower(word[n-1]) {
		return word[:n-1]
	}
	return word
}

func isFiller(word string) bool {
	switch word {
	case "the", "an", "of", "to", "in", "on", "for", "by", "and", "or", "is", "are", "was", "were", "be", "been", "it", "its",
		"this", "that", "with", "at", "as", "from", "not", "no", "has", "have", "do", "does", "you", "your", "we", "my", "but", "mcp":
		return true
	}
	return len(word) == 1 && !isDigit(word[0])
}

// Set is the distinct stems of a text's meaningful words.
type Set []string

// Of returns the set of the words in texts.
func Of(texts ...string) Set {
	var space [64]string
	list := space[:0]
	for _, text := range texts {
		list = AppendSplit(list, text)
	}
	return SetOf(list)
}

// SetOf returns the set of words that Split produced.
func SetOf(list []string) Set {
	set := make(Set, 0, len(list))
	for _, word := range list {
		if !isFiller(word) {
			set = append(set, Stem(word))
		}
	}
	return Exactly(set)
}

// Exactly returns the set of the items as they are. It reorders items.
func Exactly(items []string) Set {
	slices.Sort(items)
	return slices.Compact(items)
}

// Has reports whether stem is in the set.
func (s Set) Has(stem string) bool {
	_, found := slices.BinarySearch(s, stem)
	return found
}

// Shared counts the members that two sets have in common.
func (s Set) Shared(other Set) (n int) {
	for i, j := 0, 0; i < len(s) && j < len(other); {
		switch strings.Compare(s[i], other[j]) {
		case 0:
			n++
			i, j = i+1, j+1
		case -1:
			i++
		default:
			j++
		}
	}
	return n
}

// Without returns the members that other lacks.
func (s Set) Without(other Set) Set { return slices.DeleteFunc(slices.Clone(s), other.Has) }

// Within returns the share of s that other has too, or 0 if s is empty.
func (s Set) Within(other Set) float64 { return float64(s.Shared(other)) / float64(max(len(s), 1)) }

// Likeness is 1 for equal sets and 0 for disjoint ones.
func (s Set) Likeness(other Set) float64 {
	return 2 * float64(s.Shared(other)) / float64(max(len(s)+len(other), 1))
}

// Distance is the fewest insertions, deletions, replacements and swaps that turn a into b.
func Distance(a, b string) int {
	older := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		spare := older
		older, previous = previous, row
		row = spare
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(previous[j], row[j-1], previous[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = previous[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

// Nearest returns the valid word most like given.
func Nearest[T ~string](given string, valid []T) (nearest T) {
	const longest = 64
	given = strings.ToLower(given[:min(len(given), longest)])
	best := 0
	for i, candidate := range valid {
		cost := 2 * Distance(given, string(candidate))
		if strings.Contains(string(candidate), given) || strings.Contains(given, string(candidate)) {
			cost /= 3
		}
		if i == 0 || cost < best {
			nearest, best = candidate, cost
		}
	}
	return nearest
}
