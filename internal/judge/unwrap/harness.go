package unwrap

import (
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
)

// A harness's own words are short, so only this much of each end is searched for them.
const harnessWindow = 160

var (
	// stamps are times and counters in brackets, as in "[12:00:01] [Call #2 of 'x']".
	stamps = words.Pattern(`^(?:\[[^\[\]{}"\n]*(?:#\d|\d:\d\d)[^\[\]{}"\n]*\]\s*)+`)
	// counter is a closing sentence such as "Tool call #1 for 'x'."
	counter = words.Pattern(`\s[\[(]?(?:Tool call|Call|Attempt) #\d+[^\n]*$`)
)

// enclosures are the pairs of marks that harnesses put around a result.
var enclosures = []struct {
	opening, closing string
	failed           bool
}{
	{"<tool_use_error>", "</tool_use_error>", true},
	{"<tool_error>", "</tool_error>", true},
	{"<error>", "</error>", true},
	{"<tool_response>", "</tool_response>", false},
	{"<tool_result>", "</tool_result>", false},
	{"<result>", "</result>", false},
	{"```json", "```", false},
	{"Observation:", "", false},
	{"OBSERVATION:", "", false},
}

// dropHarnessWords takes off one prefix, suffix or enclosure, and reports whether there was one.
func (c *Content) dropHarnessWords() bool {
	for _, e := range enclosures {
		if inner, found := strings.CutPrefix(c.Text, e.opening); found {
			c.Text, c.Failed = strings.TrimSuffix(inner, e.closing), c.Failed || e.failed
			return true
		}
	}
	// Codex says which call failed, and then what its server said.
	if strings.HasPrefix(c.Text, "tool call error: ") {
		if _, cause, found := strings.Cut(c.Text, "\n\nCaused by:\n"); found {
			c.Text, c.Failed = cause, true
			return true
		}
	}
	length := len(c.Text)
	c.Text = withoutReminder(withoutCounter(withoutStamps(c.Text)))
	return len(c.Text) < length
}

func withoutStamps(text string) string {
	if !strings.HasPrefix(text, "[") || strings.HasPrefix(text, "[{") {
		return text
	}
	prefix := stamps().FindString(text[:min(len(text), harnessWindow)])
	rest := text[len(prefix):]
	// A time before plain words opens a log's line, which the tool has only fetched.
	if strings.Contains(prefix, "#") || strings.HasPrefix(rest, "{") {
		return rest
	}
	return text
}

func withoutCounter(text string) string {
	tail := text[max(0, len(text)-harnessWindow):]
	if !strings.Contains(tail, "#") {
		return text
	}
	return strings.TrimSuffix(text, counter().FindString(tail))
}

func withoutReminder(text string) string {
	if !strings.HasSuffix(text, "</system-reminder>") {
		return text
	}
	return text[:max(0, strings.LastIndex(text, "<system-reminder>"))]
}
