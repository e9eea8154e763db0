package classify

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/unwrap"
)

// Outcome is what became of a command line.
type Outcome struct {
	Verdict
	// Culprit is the index of the segment that failed, or -1 if the line has none.
	Culprit int
	// Certain means that the output identifies the culprit, so the segments before it took effect.
	Certain bool
	// Syntax means that the shell could not make sense of the line.
	Syntax bool
	Signs  Signs
	// Output and ExitCode are the command's own, taken out of any wrapping. ExitCode is nil if it is not known.
	Output   string
	ExitCode *int
}

// Command classifies the result of a command line. It finds the failures that a
// pipe, an "|| true" or a missing exit code hides, but not errors quoted in a file that was read.
func Command(script *shell.Script, in Input) Outcome {
	in.unwrapOutput(script)
	out := Outcome{Culprit: -1, Output: in.Text, ExitCode: in.ExitCode}
	failed, masked := in.declaresFailure(), maskingIn(script, in.ExitCode != nil)
	if !failed && !masked.any {
		// With its exit status in plain sight, a command can hide only what the shell said before it ran.
		in.Text, _, _ = strings.Cut(in.Text, "\n")
	}
	if failed || masked.program {
		in.Text = redact.WithoutColour(in.Text)
		out.Signs = Scan(in.Text)
	}
	complaint, named := complaintIn(in.Text, script)
	if !failed {
		masked.dropQuoted(&out.Signs)
		if complaint == "" && !out.Signs.showFailure() {
			out.readSoleProgram(script)
			return out
		}
	}
	out.Verdict = commandVerdict(in, out.Signs, complaint)
	out.readCurlExit(script)
	out.Hidden, out.Syntax = !failed, isSyntaxError(complaint)
	out.blame(script.Segments, named, failed)
	if out.Culprit >= 0 {
		out.adjustTo(&script.Segments[out.Culprit], in)
	}
	return out
}

// commandWithoutLine classifies the output of some program whose command line is not known.
func commandWithoutLine(in Input) Verdict {
	script := shell.Parse("./program")
	return Command(&script, in).Verdict
}

// unwrapOutput reads the output and the exit code out of a terminal tool's report.
// Where the trace has the exit code, its reader has done so, and the text is what the command printed.
func (in *Input) unwrapOutput(script *shell.Script) {
	if in.ExitCode != nil {
		return
	}
	content := unwrap.Open(in.Text)
	switch {
	case content.Program && !slices.ContainsFunc(script.Segments, printsExitCode):
		in.Text, in.ExitCode = content.Text, content.ExitCode
	case content.Failed && !slices.ContainsFunc(script.Segments, readsOrFetches):
		in.Text = strings.TrimSpace(content.Text + "\n" + content.Error)
	case isToolsOwnError(content.Data, script):
		// The terminal tool could not run the line.
		in.Text, content.Failed = describeData(content.Data).message, true
	default:
		return
	}
	in.Flagged = in.Flagged || content.Failed
}

// isToolsOwnError reports whether data has nothing but an error, and the line prints no file or text that could be it.
func isToolsOwnError(data jsontree.Value, script *shell.Script) bool {
	if data.Get("error").Str() == "" || fieldCount(data) > 1 {
		return false
	}
	return !slices.ContainsFunc(script.Segments, func(s shell.Segment) bool {
		return s.Role == shell.Read || s.Role == shell.Search || s.Role == shell.Trivial
	})
}

func printsExitCode(s shell.Segment) bool {
	return slices.ContainsFunc(s.Words, func(word string) bool { return strings.Contains(word, "$?") })
}

func readsOrFetches(s shell.Segment) bool { return s.Role.Reads() }

// masking says which of a command line's parts could have failed without its exit code showing it.
type masking struct {
	any, check, program bool
	// readsFiles means that some of the output is a file's.
	readsFiles bool
}

func maskingIn(script *shell.Script, exitKnown bool) (m masking) {
	for i := range script.Segments {
		s := &script.Segments[i]
		if s.Masked || !exitKnown {
			m.any = true
			m.check = m.check || s.Role.Checks()
			m.program = m.program || runsProgram(s)
		}
		if (s.Role == shell.Read || s.Role == shell.Search) && len(s.Writes) == 0 {
			m.readsFiles = true
		}
	}
	return m
}

// dropQuoted clears the signs that the line may only have quoted, or that a passing runner logged.
func (m masking) dropQuoted(s *Signs) {
	isOwnOutput := m.program && !m.readsFiles
	if isOwnOutput && (s.Passed == "" || s.Passed == s.TestsFailed) {
		return
	}
	s.Crashed, s.Error = "", ""
	if !m.check {
		s.TestsFailed, s.CheckFailed = "", ""
	}
}

func runsProgram(s *shell.Segment) bool {
	return doesWork(s) && !s.Role.Reads() && s.Role != shell.Edit
}

// adjustTo uses what the failed program is for, where the output left the class open.
func (o *Outcome) adjustTo(s *shell.Segment, in Input) {
	exitedOne := strings.TrimSpace(in.Text) == ""
	if in.ExitCode != nil {
		exitedOne = *in.ExitCode == 1
	}
	endsInSearch := len(s.Filters) > 0 && isSearch(s.Filters[len(s.Filters)-1])
	searches := s.Role == shell.Search || (endsInSearch && o.Signs.Crashed == "")
	switch {
	case o.Syntax || o.Hidden:
	case searches && exitedOne && !o.Certain && o.Class != failure.PermissionDenied:
		o.Class, o.Message = failure.EmptyRetrieval, "no match"
	case s.Role.Checks() && o.Class == failure.ExecutionError && o.Signs.Crashed == "":
		o.Class = failure.CheckFailed
	}
}

func isSearch(filter string) bool {
	program, _, _ := strings.Cut(filter, " ")
	return program == "grep" || program == "rg" || program == "egrep"
}
