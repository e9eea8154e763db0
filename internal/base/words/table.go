package words

import "strings"

// Table finds phrases in texts. Its source is sections of comma-separated phrases:
//
//	[label]
//	rate limit, too many * requests, quota .. exceeded, connection refus*
//
// "*" is any word, or any start or ending of one, and ".." is up to eight
// words. A phrase starts with a whole word. Earlier sections win.
//
// Phrases are indexed by first word and not compiled into an automaton, which
// takes longer to build than a small audit takes to run.
type Table struct {
	labels  []string
	byFirst map[string][]phrase
	// openings has a bit for the sketch of each phrase's first word. It spares most other words the look-up.
	openings [sketches / 64]uint64
}

const sketches = 1 << 13

func sketch(word string) uint {
	return (uint(word[0])*1031 + uint(word[len(word)/2])*157 + uint(word[len(word)-1])*29 + uint(len(word))) % sketches
}

type phrase struct {
	rest    string
	section int
	// initial is the letter that the second word must start with, or 0.
	initial byte
}

// follows is a quick test that most phrases with a common first word fail.
func (p *phrase) follows(text []string) bool {
	return p.initial == 0 || (len(text) > 0 && text[0][0] == p.initial)
}

const maxGap = 8

// Sections yields each comma-separated entry of a table's source with its label.
// Lines that start with "#" are comments.
func Sections(source string, each func(section int, label, entry string)) {
	section, label := -1, ""
	for line := range strings.Lines(source) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || strings.HasPrefix(line, "# "), line == "#":
		case line[0] == '[' && line[len(line)-1] == ']':
			section, label = section+1, line[1:len(line)-1]
		default:
			for entry := range strings.SplitSeq(line, ", ") {
				each(section, label, strings.TrimSuffix(entry, ","))
			}
		}
	}
}

// NewTable indexes a table's source.
func NewTable(source string) *Table {
	t := &Table{byFirst: make(map[string][]phrase, len(source)/32)}
	Sections(source, func(section int, label, entry string) {
		for len(t.labels) <= section {
			t.labels = append(t.labels, label)
		}
		first, rest, _ := strings.Cut(entry, " ")
		p := phrase{rest: rest, section: section}
		if rest != "" && isLower(rest[0]) {
			p.initial = rest[0]
		}
		t.byFirst[first] = append(t.byFirst[first], p)
		if first != "" {
			t.openings[sketch(first)/64] |= 1 << (sketch(first) % 64)
		}
	})
	return t
}

// Each calls found with the label of every phrase in text, which Split produced.
func (t *Table) Each(text []string, found func(label string, section int)) {
	for i, word := range text {
		if s := sketch(word); t.openings[s/64]>>(s%64)&1 == 0 {
			continue
		}
		for _, p := range t.byFirst[word] {
			if p.follows(text[i+1:]) && matches(p.rest, text[i+1:]) {
				found(t.labels[p.section], p.section)
			}
		}
	}
}

// First returns the label of the earliest section that has a phrase in text, or "".
func (t *Table) First(text []string) (first string) {
	best := len(t.labels)
	t.Each(text, func(label string, section int) {
		if section < best {
			first, best = label, section
		}
	})
	return first
}

func matches(pattern string, text []string) bool {
	for pattern != "" {
		end := 0
		for end < len(pattern) && pattern[end] != ' ' {
			end++
		}
		want := pattern[:end]
		pattern = pattern[min(end+1, len(pattern)):]
		if want == ".." {
			for skip := 0; skip <= min(maxGap, len(text)); skip++ {
				if matches(pattern, text[skip:]) {
					return true
				}
			}
			return false
		}
		if len(text) == 0 {
			return false
		}
		switch word := text[0]; {
		case want[0] == '*' && len(want) > 1 && strings.HasSuffix(word, want[1:]):
		case want[len(want)-1] == '*' && strings.HasPrefix(word, want[:len(want)-1]):
		case word != want:
			return false
		}
		text = text[1:]
	}
	return true
}
