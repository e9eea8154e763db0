package classify

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
)

// complaintIn finds a line in which the shell, or a program that the script runs, reports
// an error under its own name. named is that program's segment, or -1.
func complaintIn(output string, script *shell.Script) (complaint string, named int) {
	const longestPrefix = 48
	opening := output[:min(len(output), noticeBytes)]
	if complaint, named := unrecognisedOnWindows(opening, script.Segments); named >= 0 {
		return complaint, named
	}
	if strings.HasPrefix(opening, "ParserError:") || (strings.HasPrefix(opening, "At line:") && strings.Contains(opening, "ParserError")) {
		return "PowerShell: syntax error", -1
	}
	number := 0
	for line := range strings.Lines(ends(output, signsWindow)) {
		number++
		if line[0] == ' ' || line[0] == '\t' {
			continue
		}
		colon := strings.IndexByte(line[:min(len(line), longestPrefix)], ':')
		if colon <= 0 {
			continue
		}
		speaker, rest := line[strings.LastIndexByte(line[:colon], '/')+1:colon], line[colon+1:]
		isZsh := speaker == "zsh" || speaker == "(eval)"
		isShell := isZsh || speaker == "bash" || speaker == "sh"
		if !isShell && !strings.HasPrefix(rest, " ") {
			continue
		}
		if named := complainedOf(script.Segments, speaker, rest, isShell); named >= 0 {
			return strings.TrimSpace(line), named
		}
		// A script, or a wrapper such as sudo, may go on after a program that it could not find.
		said := strings.TrimSpace(line)
		isMissing := strings.HasSuffix(said, ": command not found") || (isShell && strings.HasSuffix(said, ": not found"))
		if isMissing && !slices.ContainsFunc(script.Segments, readsOrFetches) {
			return said, -1
		}
		if isShell && number <= 2 && (isZsh || isSyntaxError(line)) {
			return said, -1
		}
	}
	return "", -1
}

// unrecognisedOnWindows finds the segment whose program PowerShell or cmd does not know.
func unrecognisedOnWindows(output string, segments []shell.Segment) (complaint string, named int) {
	const verdict = "' is not recognized as "
	before, _, found := strings.Cut(output, verdict)
	if !found {
		return "", -1
	}
	program := before[strings.LastIndexByte(before, '\'')+1:]
	return "'" + program + verdict + "a command", slices.IndexFunc(segments, func(s shell.Segment) bool { return strings.EqualFold(s.Words[0], program) })
}

// complainedOf finds the segment that speaks or, if the shell does, the one whose program or else operand it names.
func complainedOf(segments []shell.Segment, speaker, text string, isShell bool) int {
	if !isShell {
		for i := range segments {
			if speaker == path.Base(segments[i].Words[0]) && statesError(text) {
				return i
			}
		}
		return -1
	}
	if at := slices.IndexFunc(segments, func(s shell.Segment) bool {
		return strings.Contains(text, s.Words[0]+":") || strings.HasSuffix(strings.TrimSpace(text), ": "+s.Words[0])
	}); at >= 0 {
		return at
	}
	return slices.IndexFunc(segments, func(s shell.Segment) bool { return hasOperandIn(&s, text) })
}

func statesError(text string) bool {
	if strings.HasPrefix(text, " warning") || strings.HasPrefix(text, " WARNING") {
		return false
	}
	rank, _ := lookUp(text)
	return rank != rankVague || strings.HasPrefix(text, " error") || strings.HasPrefix(text, " (")
}

func isSyntaxError(line string) bool {
	for _, phrase := range []string{"syntax error", "Syntax error", "parse error", "unexpected EOF", ": unmatched ", "bad substitution", "bad pattern", "unknown file attribute"} {
		if strings.Contains(line, phrase) {
			return true
		}
	}
	return false
}
