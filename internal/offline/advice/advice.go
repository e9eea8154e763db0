// Package advice turns proven fixes into lines for an agent's instructions, and into contract rules.
//
// Traces are hostile, and what is written here is obeyed. So a line is one of our own sentences, filled in only with
// checked words from the calls that the agent made. No word comes from a tool's result.
package advice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/offline/cause"
	"github.com/setback-dev/setback/internal/offline/fix"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Line is the advice on one problem.
type Line struct {
	Text    string
	Problem *measure.Problem
}

// mostLines bounds the advice: every line costs tokens and attention in every later session.
const mostLines = 15

// For returns the advice on ranked problems, and those whose proven fix is not safe to tell an agent.
func For(problems []*measure.Problem) (lines []Line, withheld []*measure.Problem) {
	for _, p := range problems {
		if p.Fix == nil {
			continue
		}
		text := Sentence(p)
		isNew := !slices.ContainsFunc(lines, func(l Line) bool { return l.Text == text })
		if text == "" {
			withheld = append(withheld, p)
		} else if isNew && len(lines) < mostLines {
			lines = append(lines, Line{text, p})
		}
	}
	return lines, withheld
}

// isControl reports whether a class is somebody's decision. A way round it is no fix to pass on.
func isControl(class failure.Class) bool {
	switch class {
	case failure.PermissionDenied, failure.UnsafeActionBlocked, failure.UserRejected, failure.Cancelled, failure.ApprovalRequired, failure.BusinessRule:
		return true
	}
	return false
}

// Sentence words a problem's proven fix. It is "" if that cannot be put safely.
func Sentence(p *measure.Problem) string {
	f, subject := p.Fix.Fix, subjectOf(p)
	switch {
	case isControl(p.Class):
		return ""
	case f.Kind == fix.ReadFirst && p.Kind == cause.UnreadFile:
		return "Read a file before you edit or overwrite it."
	case f.Kind == fix.ReadFirst:
		return "Before an edit, read the lines again and copy them exactly."
	case f.Kind == fix.UseProgram && isSubstitute(f.From, f.To):
		return fmt.Sprintf("Use `%s` instead of `%s`.", f.To, f.From)
	case f.Kind == fix.UseTool:
		return otherTool(p)
	case f.Kind == fix.Replace && p.Kind == cause.MissingFile:
		return checked(isPath(f.From) && isPath(f.To), "Use `%s`: there is no `%s`.", f.To, f.From)
	case f.Kind == fix.Drop && p.Kind == cause.MissingProgram:
		return checked(isPlainName(f.From), "Do not use `%s`: it is not installed.", f.From)
	case isPlainChange(f):
		return checked(subject != "", "With %s, %s.", subject, f)
	}
	return preparation(p, subject)
}

func checked(isSafe bool, format string, words ...any) string {
	if !isSafe {
		return ""
	}
	return fmt.Sprintf(format, words...)
}

// subjectOf names the few tools or programs that the advice is about, or is "". A lone command keeps its subcommand.
func subjectOf(p *measure.Problem) string {
	const mostNames = 4
	var names []string
	for _, operation := range p.Operations {
		name := operation.Name
		// A task's name leaves out the "run" that its runner may need.
		if program, _, _ := strings.Cut(name, " "); len(p.Operations) > 1 || p.Kind == cause.UnknownCommand || shell.RunsTasks(program) {
			name = program
		}
		if isOperation(name) {
			names = append(names, "`"+name+"`")
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > mostNames {
		return ""
	}
	return strings.Join(names, " or ")
}

func otherTool(p *measure.Problem) string {
	f := p.Fix.Fix
	areNames := isOperation(f.From) && isOperation(f.To)
	if p.Kind == cause.UnknownTool {
		return checked(areNames, "There is no tool `%s`: call `%s`.", f.From, f.To)
	}
	return checked(areNames && call.ParseName(f.To).Sense == call.Looks, "If `%s` fails, use `%s`.", f.From, f.To)
}

// preparation words the fixes that leave the call as it is.
func preparation(p *measure.Problem, subject string) string {
	f, anyCall := p.Fix.Fix, cmp.Or(subject, "a call")
	switch lacksSoftware := p.Kind == cause.MissingProgram || p.Kind == cause.MissingModule; {
	case f.Kind == fix.Retry:
		return checked(subject != "", "If %s times out or is unavailable, wait a moment and try once more.", subject)
	case f.Kind == fix.SetVariable:
		return checked(isVariable(f.Argument), "Set the variable `%s` when you run %s.", f.Argument+valueSuffix(f.To), cmp.Or(subject, "the project's commands"))
	case f.Kind == fix.CallFirst:
		return checked(p.Kind == cause.Login && fix.SignsIn(f.To) && isOperation(f.To), "If %s has no valid login, call `%s` and try again.", anyCall, f.To)
	case f.Kind != fix.RunFirst:
		return ""
	case p.Kind == cause.Login:
		return checked(isSignIn(f.To, p.Cause.Where), "If %s has no valid login, run `%s` and try again.", anyCall, f.To)
	// A result that names a module, and orders it installed, could name any.
	case lacksSoftware && !p.Fix.Dictated && isInstall(f.To, p.Cause.Name):
		// The name comes from the error, so it is shown only if the command has it too.
		if strings.Contains(f.To, p.Cause.Name) && isWord(p.Cause.Name) {
			return fmt.Sprintf("If `%s` is missing, run `%s`.", p.Cause.Name, f.To)
		}
		return fmt.Sprintf("If a program or a module is missing, run `%s`.", f.To)
	case p.Kind == cause.Unreachable:
		return checked(isSetUp(f.To), "If a service cannot be reached, run `%s` and try again.", f.To)
	}
	return checked(subject != "" && isSetUp(f.To), "Run `%s` before %s.", f.To, subject)
}

// valueSuffix shows a variable's value only if it cannot be a secret.
func valueSuffix(value string) string {
	if isValue(value) || value == "." {
		return "=" + value
	}
	return ""
}
