package classify

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/unwrap"
)

// readSoleProgram judges a line of one program by the whole of its output, where the exit code cannot show a failure.
func (o *Outcome) readSoleProgram(script *shell.Script) {
	at := soleProgram(script.Segments)
	if at < 0 {
		return
	}
	s, text := &script.Segments[at], strings.TrimSpace(o.Output)
	exitSeen := o.ExitCode != nil && !s.Masked
	switch program := s.Words[0]; {
	case program == "curl" || program == "http":
		// These exit with 0 whatever the server answers.
		o.Verdict = fetchedVerdict(text)
	case exitSeen:
	case runsProgram(s):
		if o.ExitCode == nil && o.Signs.Passed == "" && !strings.Contains(text, "\n") {
			o.Verdict = sentenceVerdict(text)
		}
	case s.Name != program && !strings.Contains(s.Name, "log"):
		// A subcommand that reads, such as "git show", still complains in its own words. A log may hold anyone's.
		o.Verdict = openingVerdict(text)
	}
	if o.Class != "" {
		o.Hidden, o.Culprit = true, at
	}
}

// soleProgram returns the index of the only segment that can print anything, or -1.
func soleProgram(segments []shell.Segment) int {
	prints := func(s shell.Segment) bool { return s.Role != shell.Setting }
	at := slices.IndexFunc(segments, prints)
	if at < 0 || slices.ContainsFunc(segments[at+1:], prints) {
		return -1
	}
	return at
}

// fetchedVerdict reads a server's answer: its status line if that was printed, and otherwise a body that is data or a page.
func fetchedVerdict(text string) Verdict {
	if strings.HasPrefix(text, "HTTP/") {
		line := firstLine(text)
		_, reason, _ := strings.Cut(line, " ")
		if class := classOfStatus(statusIn(reason), Tool); class != "" {
			return Verdict{Class: class, Message: strings.TrimSpace(line)}
		}
		return Verdict{}
	}
	if isPlainRecord(text) {
		return Verdict{}
	}
	content := unwrap.Open(text)
	if !isPage(text) && !content.Data.Exists() {
		return Verdict{}
	}
	in := Input{Origin: Tool, Text: text}
	if v := in.verdictOnContent(&content); v.Class != failure.EmptyRetrieval {
		return v
	}
	return Verdict{}
}

func sentenceVerdict(text string) Verdict {
	switch isError, isEmpty := readSentence(text); {
	case isEmpty:
		return Verdict{Class: failure.EmptyRetrieval, Message: firstLine(text)}
	case isError:
		return commandVerdict(Input{Text: text}, Signs{}, "")
	}
	return Verdict{}
}

// openingVerdict takes a few lines that open with an error's mark, such as "fatal:", for that error.
func openingVerdict(text string) Verdict {
	if len(text) > noticeBytes || strings.Count(text, "\n") >= noticeLines {
		return Verdict{}
	}
	line, _, _ := strings.Cut(text, "\n")
	if signs := Scan(line); signs.Error != "" {
		return commandVerdict(Input{Text: text}, signs, "")
	}
	return Verdict{}
}
