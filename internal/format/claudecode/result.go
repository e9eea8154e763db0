package claudecode

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

func (a *agent) toolResult(block, line jsontree.Value) {
	text, failed := source.Content(block.Get("content")), block.Get("is_error").True()
	result := source.Flagged(failed, text)
	if failed {
		result = Failure(text)
		if line.Get("toolDenialKind").Is("user-rejected") {
			result.Status = string(failure.UserRejected)
		}
	}
	e := a.Answer(block.Get("tool_use_id").Str(), result)
	if e == nil {
		a.Unread(source.StrayResult)
		return
	}
	switch call, details := e.Call, line.Any("toolUseResult", "tool_use_result"); {
	case result.Status == string(failure.UserRejected):
		if _, feedback, found := strings.Cut(text, "the user said:\n"); found {
			a.User(feedback)
		}
	case failed && asksPerson(call.Name) && source.HasAnyPrefix(text, "Answer questions?", "Exit plan mode?"):
		// With nobody there to ask, the question itself comes back as the error.
		source.Await(call)
	case failed:
	case call.Name == "Bash" || call.Name == "PowerShell":
		a.commandReturned(call, details)
	case stopsTask(call.Name):
		a.background.Stop(StoppedTask(call.Name, jsontree.Parse(call.Arguments)))
	case call.Name == "TaskOutput" || call.Name == "BashOutput":
		a.polled(details)
	}
}

func stopsTask(tool string) bool {
	return tool == "TaskStop" || tool == "KillShell" || tool == "KillBash"
}

// StoppedTask returns the id of the background command that a call ends, or "".
func StoppedTask(tool string, arguments jsontree.Value) string {
	if !stopsTask(tool) {
		return ""
	}
	return arguments.Any("task_id", "shell_id").Str()
}

// commandReturned reads a result that is no error. A command that outlasts its time is moved to the background.
func (a *agent) commandReturned(call *trace.Call, details jsontree.Value) {
	task := details.Get("backgroundTaskId").Str()
	if rest, found := strings.CutPrefix(call.Result.Output, "Command running in background with ID: "); found {
		task, _, _ = strings.Cut(rest, ".")
	}
	switch {
	case task != "":
		*call.Result = trace.Result{Status: trace.Running}
		a.background.Start(task, call)
	default:
		call.Result.ExitCode = ExitCode(details)
	}
}

// ExitCode is that of a command whose result is no error. It is nil if Claude Code has excused one, as it does a search's.
func ExitCode(details jsontree.Value) *int {
	if details.Get("returnCodeInterpretation").IsSet() {
		return nil
	}
	return new(0)
}

// polled gives a background command its end, if the poll saw it.
func (a *agent) polled(details jsontree.Value) {
	task := details.Get("task").Or(details)
	id := task.Any("task_id", "shellId").Str()
	code, exited := task.Get("exitCode").Int()
	if !exited || task.Get("status").Is("killed") {
		return
	}
	output := task.Get("output").Str() + task.Get("stdout").Str() + task.Get("stderr").Str()
	a.background.End(id, int(code), output)
}

// taskEnded reads the notice that a background command has ended. Only its summary has the exit code.
func (a *agent) taskEnded(id, status, summary string) {
	if code, exited := noticedExit(status, summary); exited {
		a.background.End(id, code, "")
	}
}

func noticedExit(status, summary string) (code int, exited bool) {
	const mark = "exit code "
	code, _, found := source.NumberAfter(summary[max(strings.LastIndex(summary, mark), 0):], mark)
	if !found && status == "failed" {
		code = 1
	}
	return code, status == "completed" || status == "failed"
}

// Notices returns how the background calls ended that a prompt tells of, by their ids. It is nil for a person's prompt.
func Notices(prompt string) map[string]trace.Result {
	const tag = "<task-notification>"
	if !strings.HasPrefix(prompt, tag) {
		return nil
	}
	ended := map[string]trace.Result{}
	for _, notice := range strings.Split(prompt, tag)[1:] {
		result := trace.Result{Status: string(failure.Cancelled), Error: element(notice, "summary")}
		if code, exited := noticedExit(element(notice, "status"), result.Error); exited {
			result = source.Exited(code, "")
		}
		ended[element(notice, "tool-use-id")] = result
	}
	return ended
}

// Failure reads the text of a result that Claude Code flagged as an error.
func Failure(text string) trace.Result {
	if code, output, ok := source.NumberAfter(text, "Exit code "); ok {
		return source.Exited(code, strings.TrimLeft(output, "\r\n"))
	}
	if inner, ok := source.Between(text, "<tool_use_error>", "</tool_use_error>"); ok {
		text = inner
	}
	// Claude Code adds this advice to any error of a tool that it has not loaded.
	text, _, _ = strings.Cut(text, "\n\nThis tool's input schema was not in your prompt")
	if source.HasAnyPrefix(text, "The user doesn't want to ") {
		return trace.Result{Status: string(failure.UserRejected), Error: text}
	}
	return source.Flagged(true, text)
}

// IsDenial reports whether a result is Claude Code's own word that it did not make the call.
func IsDenial(text string) bool {
	return source.HasAnyPrefix(text, "The user doesn't want to ", "PreToolUse:", "Claude requested permissions to ", "Permission to use ",
		"This command requires approval", "This Bash command contains multiple operations")
}
