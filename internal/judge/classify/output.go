package classify

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/words"
)

// OutputMarks is the table of what test runners, compilers and crashes print.
//
//go:embed output.txt
var OutputMarks string

// Signs is what a program's output shows.
type Signs struct {
	// Each is the first line with a mark of that kind, or "".
	TestsFailed, CheckFailed, Passed, Crashed, Error string
	// FailedTests names the tests that failed, where the runner lists them.
	FailedTests words.Set
}

func (s *Signs) showFailure() bool {
	return s.TestsFailed != "" || s.CheckFailed != "" || s.Crashed != "" || s.Error != ""
}

// mark is a pattern split around its longest literal part.
type mark struct {
	kind                  string
	before, anchor, after string
}

type markTable struct {
	// These find marks by a hash of the first two bytes of their anchor: those that can only open a line, and the rest.
	opening, byPair [256][]*mark
	// places has, for each byte, a bit for each group of anchors and each of the first four
	// places at which the group has that byte. It rules out most text at one look-up a byte.
	places [256]uint64
}

const (
	placesKept = 4
	markGroups = 64 / placesKept
	firstPlace = 1<<markGroups - 1
)

func pairOf(text string) byte { return text[0]*29 + text[1] }

func (t *markTable) add(m *mark) {
	pair := pairOf(m.anchor)
	if m.before == "^" {
		t.opening[pair] = append(t.opening[pair], m)
		return
	}
	t.byPair[pair] = append(t.byPair[pair], m)
	group := int(pair) % markGroups
	for place := range placesKept {
		bit := uint64(1) << (place*markGroups + group)
		if place < len(m.anchor) {
			t.places[m.anchor[place]] |= bit
			continue
		}
		for c := range t.places {
			t.places[c] |= bit
		}
	}
}

var marks = sync.OnceValue(func() *markTable {
	table, kind := &markTable{}, ""
	for line := range strings.Lines(OutputMarks) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case line == "" || line[0] == ';':
		case line[0] == '[':
			kind = line[1 : len(line)-1]
		default:
			m := &mark{kind: kind}
			line = line[1 : len(line)-1]
			for _, part := range strings.FieldsFunc(line, func(r rune) bool { return r == '^' || r == '$' || r == '#' }) {
				if len(part) > len(m.anchor) {
					m.anchor = part
				}
			}
			m.before, m.after, _ = strings.Cut(line, m.anchor)
			table.add(m)
		}
	}
	return table
})

// next returns the first place in line, from the given one, at which an anchor may start.
// Inlined, its loop would run out of registers.
//
//go:noinline
func (t *markTable) next(line string, from int) int {
	const lastPlace = 1 << ((placesKept - 1) * markGroups)
	var alive uint64
	for i, c := range []byte(line[from:]) {
		alive = (alive<<markGroups + firstPlace) & t.places[c]
		if alive >= lastPlace {
			return from + i - (placesKept - 1)
		}
	}
	// A short anchor may end the line.
	return max(from, len(line)-(placesKept-1))
}

func (t *markTable) hasAnchorIn(line string) bool {
	for i := t.next(line, 0); i+1 < len(line); i = t.next(line, i+1) {
		for _, m := range t.byPair[pairOf(line[i:])] {
			if strings.HasPrefix(line[i:], m.anchor) {
				return true
			}
		}
	}
	return false
}

// Runners print their verdicts at the ends, so the middle of long output is not read.
const signsWindow = 12 << 10

// Scan reads the signs in a program's output.
func Scan(output string) (s Signs) {
	table := marks()
	var failed []string
	try := func(candidates []*mark, line string, at int) {
		for _, m := range candidates {
			after, found := strings.CutPrefix(line[at:], m.anchor)
			if !found || !endsLike(line[:at], m.before) || !startsLike(after, m.after) {
				continue
			}
			if m.kind == "failed test" {
				failed = append(failed, testName(after))
			} else if sign := s.field(m.kind); *sign == "" {
				*sign = line
			}
		}
	}
	for line := range strings.Lines(ends(output, signsWindow)) {
		for line != "" && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
			line = line[:len(line)-1]
		}
		line = strings.TrimLeft(line, " ")
		if len(line) < 2 {
			continue
		}
		try(table.opening[pairOf(line)], line, 0)
		for i := table.next(line, 0); i+1 < len(line); i = table.next(line, i+1) {
			try(table.byPair[pairOf(line[i:])], line, i)
		}
	}
	s.FailedTests = words.Exactly(failed).Without(words.Set{""})
	return s
}

func (s *Signs) field(kind string) *string {
	switch kind {
	case "tests failed":
		return &s.TestsFailed
	case "check failed":
		return &s.CheckFailed
	case "passed":
		return &s.Passed
	case "crashed":
		return &s.Crashed
	}
	return &s.Error
}

// testName drops the timing and the reason from a line that names a test.
func testName(text string) string {
	text = strings.Trim(text, "_- ")
	for _, separator := range []string{" - ", " (0", " [", " stdout"} {
		if name, _, _ := strings.Cut(text, separator); !isCount(name) {
			text = name
		}
	}
	if name, _, timed := strings.Cut(text, " ("); timed && strings.HasSuffix(text, "s)") && !strings.Contains(name, "test_") {
		return name
	}
	if strings.HasPrefix(text, "(") {
		return ""
	}
	return text
}

const digits = "0123456789"

func isCount(text string) bool { return text != "" && strings.Trim(text, digits) == "" }

func endsLike(text, pattern string) bool {
	for i := len(pattern) - 1; i >= 0; i-- {
		switch pattern[i] {
		case '^':
			return text == ""
		case '#':
			rest := strings.TrimRight(text, digits)
			if strings.Trim(text[len(rest):], "0") == "" {
				return false
			}
			text = rest
		default:
			if !strings.HasSuffix(text, pattern[i:i+1]) {
				return false
			}
			text = text[:len(text)-1]
		}
	}
	return true
}

func startsLike(text, pattern string) bool {
	for i := range len(pattern) {
		switch pattern[i] {
		case '$':
			return strings.TrimSpace(text) == ""
		case '#':
			rest := strings.TrimLeft(text, digits)
			if strings.Trim(text[:len(text)-len(rest)], "0") == "" {
				return false
			}
			text = rest
		default:
			if !strings.HasPrefix(text, pattern[i:i+1]) {
				return false
			}
			text = text[1:]
		}
	}
	return true
}

// ends returns text, or its first and last halves of size if it is longer.
func ends(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return text[:size/2] + "\n…" + text[len(text)-size/2:]
}
