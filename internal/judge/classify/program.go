package classify

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/classify/model"
)

// The exit codes that shells and the timeout program reserve.
const (
	exitTimedOut      = 124
	exitNotExecutable = 126
	exitNotFound      = 127
	exitInterrupted   = 130
	exitTerminated    = 143
)

// curlFailures are what curl's exit codes say of a request that it has sent. With -s it says nothing else.
var curlFailures = map[int]Verdict{
	28: {Class: failure.Timeout, Message: "timed out"},
	52: {Class: failure.TransientInfrastructure, Message: "empty reply from server"},
	56: {Class: failure.TransientInfrastructure, Message: "connection reset"},
}

// readCurlExit gives a class to a failure that has only its exit code.
func (out *Outcome) readCurlExit(script *shell.Script) {
	if out.Class != failure.ExecutionError || out.ExitCode == nil {
		return
	}
	v, known := curlFailures[*out.ExitCode]
	if known && slices.ContainsFunc(script.Commands(), func(s shell.Segment) bool { return s.Name == "curl" }) {
		out.Verdict = v
	}
}

// commandVerdict classifies output that is known to be a failure's.
func commandVerdict(in Input, signs Signs, complaint string) Verdict {
	code := 1
	if in.ExitCode != nil {
		code = *in.ExitCode
	}
	switch {
	case code == exitTimedOut:
		return Verdict{Class: failure.Timeout, Message: "timed out"}
	case isSyntaxError(complaint):
		return Verdict{Class: failure.ExecutionError, Message: complaint}
	case signs.TestsFailed != "":
		return Verdict{Class: failure.CheckFailed, Message: signs.TestsFailed}
	case signs.Crashed != "":
		return crash(in.Text, signs.Crashed)
	case strings.Contains(complaint, "no matches found") || (strings.Contains(complaint, ": No such file") && code != exitNotFound):
		return Verdict{Class: failure.NotFound, Message: complaint}
	case signs.CheckFailed != "" && complaint == "" && code != exitNotFound:
		return checkOrUsage(signs.CheckFailed, signs.CheckFailed+"\n"+errorLines(in.Text))
	}
	suspects := errorLines(in.Text)
	message := strings.TrimSpace(cmp.Or(complaint, signs.Error, firstLine(suspects), lastLine(in.Text)))
	if code == exitNotFound || strings.HasSuffix(complaint, ": not found") {
		return Verdict{Class: failure.MissingDependency, Message: message}
	}
	if class := cmp.Or(statedClass(complaint), statedClass(suspects)); class != "" {
		return Verdict{Class: class, Message: message}
	}
	// Among many lines of progress, the words of a business's rule are only chatter.
	isChatty := strings.Count(in.Text, "\n") >= noticeLines
	if class := statedClass(ends(in.Text, phraseWindow/2)); class != "" && (class != failure.BusinessRule || !isChatty) {
		return Verdict{Class: class, Message: message}
	}
	switch {
	case code == exitNotExecutable:
		return Verdict{Class: failure.PermissionDenied, Message: message}
	case code == exitInterrupted || code == exitTerminated:
		return Verdict{Class: failure.Cancelled, Message: message}
	case strings.Contains(in.Text, "usage: ") || strings.Contains(in.Text, "Usage:"):
		return Verdict{Class: failure.SchemaError, Message: message}
	}
	v := looseVerdict(strings.TrimSpace(in.Text), message)
	// "Cannot" and "must" are as common in a program's errors as in a business's rules.
	if v.Class == "" || v.Class == failure.BusinessRule {
		return Verdict{Class: failure.ExecutionError, Message: message}
	}
	return v
}

// looseVerdict goes by a vague phrase or by the model. Its class may be "".
func looseVerdict(output, message string) Verdict {
	// In output that is much longer than its message, that line may be any line.
	const longestAside = 80
	v := Verdict{Message: message}
	if len(output) < 2*len(message)+longestAside {
		_, v.Class = lookUp(message)
	}
	opening, _, hasMore := strings.Cut(output, "\n")
	if !hasMore {
		// A command that exits with an error may have printed only its ordinary output.
		if scores := model.Read(output); scores.ErrorChance() >= leastError {
			v.Class, v.Learned = guessFrom(output, scores).over(v.Class)
		}
		return v
	}
	// A shell in any language states its complaint first, and then where it arose.
	if isError, _ := readSentence(strings.TrimSpace(opening)); isError {
		if g := guessClass(opening); g.chance >= sureClass && v.Class == "" {
			return Verdict{Class: g.class, Message: strings.TrimSpace(opening), Learned: true}
		}
	}
	return v
}

// statedClass is the class that a text's phrases or a quoted HTTP status give for certain, or "".
func statedClass(text string) failure.Class {
	if text == "" {
		return ""
	}
	if rank, class := lookUp(text); rank != rankVague {
		return class
	}
	return classOfStatus(statusIn(text), Tool)
}

// checkOrUsage tells a compiler's "file:1: error:" from an argument parser's "tool: error:".
func checkOrUsage(line, output string) Verdict {
	before, _, _ := strings.Cut(line, ": error")
	rank, class := lookUp(line)
	if _, cause := lookUp(output); cause == failure.MissingDependency && !strings.Contains(line, "error TS") {
		return Verdict{Class: cause, Message: line}
	}
	namesPlace := strings.ContainsAny(before, digits+".")
	if rank != rankVague && before != line && !namesPlace {
		return Verdict{Class: class, Message: line}
	}
	return Verdict{Class: failure.CheckFailed, Message: line}
}

// programBugs are the exceptions whose type settles the class, whatever words their message has.
var programBugs = []string{"SyntaxError", "IndentationError", "NameError", "AttributeError", "IndexError", "ReferenceError"}

var pathWords = words.List{Text: "file directory enoent 404 path"}

// crash classifies a stack trace by its exception. The source lines that it quotes are not read.
func crash(output, mark string) Verdict {
	message := exceptionLine(output, mark)
	if name, _, _ := strings.Cut(message, ":"); slices.Contains(programBugs, name) {
		return Verdict{Class: failure.ExecutionError, Message: message}
	}
	class := statedClass(message)
	switch class {
	case "", failure.SchemaError, failure.MalformedOutput, failure.BusinessRule, failure.UnknownTool, failure.EmptyRetrieval:
		class = failure.ExecutionError
	case failure.Conflict:
		if strings.HasPrefix(message, "ValueError") || strings.HasPrefix(message, "RuntimeError") {
			class = failure.ExecutionError
		}
	case failure.NotFound:
		// A missing key, column or export is the program's own mistake.
		if words.Of(message).Shared(pathWords.Set()) == 0 {
			class = failure.ExecutionError
		}
	default:
	}
	return Verdict{Class: class, Message: message}
}

// errorLines keeps the lines that speak of an error, so that a build log's chatter is not classified.
func errorLines(output string) string {
	const most = 12
	var kept []string
	for line := range strings.Lines(ends(output, 2*phraseWindow)) {
		if speaksOfError(strings.TrimSpace(line[:min(len(line), 240)])) {
			kept = append(kept, line)
		}
		if len(kept) == most {
			break
		}
	}
	return strings.Join(kept, "")
}

var errorWords = sync.OnceValue(func() *markTable {
	table := &markTable{}
	for _, word := range []string{"error", "err!", "fatal", "fail", "denied", "not found", "cannot", "no such", "conflict", "rejected"} {
		table.add(&mark{anchor: word})
	}
	return table
})

func speaksOfError(line string) bool {
	lower := strings.ToLower(line)
	return errorWords().hasAnchorIn(lower) && !strings.HasPrefix(lower, "warn") && !strings.HasPrefix(lower, "hint:") && !strings.HasPrefix(lower, "npm warn")
}

func lastLine(text string) string {
	const short = 400
	text = strings.TrimSpace(text)
	if len(text) <= short {
		return strings.TrimSpace(firstLine(text))
	}
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}

// exceptionLine returns the last line of output that names an exception, or otherwise.
func exceptionLine(output, otherwise string) string {
	found := ""
	for line := range strings.Lines(ends(output, signsWindow)) {
		name, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		name, _, _ = strings.Cut(name, " [")
		if line[0] == ' ' || strings.ContainsAny(name, " /") {
			continue
		}
		isError := strings.HasSuffix(name, "Error") || strings.HasSuffix(name, "Exception") || name == "KeyboardInterrupt"
		isQualified := strings.Contains(name, ".") && strings.HasPrefix(line, name+": ")
		isOnlyWarning := strings.HasSuffix(name, "Warning") && found == ""
		if isError || isQualified || isOnlyWarning {
			found = strings.TrimSpace(line)
		}
	}
	return cmp.Or(found, otherwise)
}
