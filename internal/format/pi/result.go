package pi

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// neverRan is the result of a call in a reply that was cut off, which pi does not send.
func neverRan() *trace.Result {
	return &trace.Result{Status: trace.Running, Effect: failure.EffectNotOccurred}
}

func (s *session) toolResult(m jsontree.Value) {
	tool, details := m.Get("toolName"), m.Get("details")
	e := s.Answer(m.Get("toolCallId").Str(), result(m))
	switch {
	case e == nil:
		s.Unread(source.StrayResult)
	case tool.Is("process"):
		s.polled(e.Call)
	case details.Get("status").Is("running"):
		s.background.Start(details.Get("sessionId").Text(), e.Call)
	}
}

// result looks past the flag, which OpenClaw leaves false: its tools report failure in their details.
func result(m jsontree.Value) trace.Result {
	text := source.Content(m.Get("content"))
	failed := m.Get("isError").True()
	details := m.Get("details")
	status := details.Get("status")
	if status.Is("error") {
		return source.Flagged(true, withoutWarning(cmp.Or(details.Get("error").Text(), text)))
	}
	if status.Is("approval-pending") {
		return trace.Result{Status: trace.Running, Output: text}
	}
	switch tool := m.Get("toolName"); {
	case tool.Is("bash"), tool.Is("exec"), tool.Is("process"), tool.Is("powershell"):
	default:
		return source.Flagged(failed, text)
	}
	output, code, exited := cutExitCode(text)
	if given, ok := details.Get("exitCode").Int(); ok && !exited {
		code, exited = int(given), true
	}
	switch {
	case exited && (code != 0 || status.Is("completed")):
		return source.Exited(code, output)
	case status.Is("failed") && details.Has("sessionId"):
		// The poll worked. The status is that of a process, which a signal has ended.
		return source.Flagged(false, output)
	case failed, status.Is("failed"):
		return source.Flagged(true, text)
	case status.Is("running") && strings.HasPrefix(text, "Command still running"):
		return trace.Result{Status: trace.Running}
	case status.Is("running"):
		return trace.Result{Status: trace.Running, Output: strings.TrimSuffix(text, "Process still running.")}
	case exited, m.Get("toolName").Is("bash"):
		return source.Exited(0, output)
	}
	return trace.Result{Output: output}
}

// cutExitCode removes the line that reports an exit, and the words that stand for no output.
func cutExitCode(text string) (output string, code int, found bool) {
	output = text
	before, last := source.CutLastLine(text)
	for _, prefix := range []string{"Command exited with code ", "(Command exited with code ", "Process exited with code "} {
		if n, _, ok := source.NumberAfter(last, prefix); ok {
			code, found = n, true
		}
	}
	if signal, ended := strings.CutPrefix(last, "Process exited with signal "); ended {
		code, found = signalCode(signal), true
	}
	if found {
		output = strings.TrimSuffix(before, "\n")
	}
	if output == "(no output)" || output == "(no new output)" {
		output = ""
	}
	return output, code, found
}

// signalCode returns the exit code that a shell would give.
func signalCode(signal string) int {
	const signalled = 128
	return signalled + map[string]int{"SIGINT.": 2, "SIGKILL.": 9, "SIGSEGV.": 11, "SIGTERM.": 15}[signal]
}

// withoutWarning removes the lecture on untrusted content that OpenClaw puts before a page, even an error page.
func withoutWarning(text string) string {
	before, rest, warned := strings.Cut(text, "SECURITY NOTICE: ")
	_, page, found := strings.Cut(rest, ">>>\n")
	if !warned || !found {
		return text
	}
	page, _, _ = strings.Cut(page, "\n<<<END_EXTERNAL_UNTRUSTED_CONTENT")
	return before + page
}

// polled reads a call to OpenClaw's tool for commands in the background.
func (s *session) polled(call *trace.Call) {
	arguments := jsontree.Parse(call.Arguments)
	id := arguments.Get("sessionId").Text()
	switch arguments.Get("action").Str() {
	case "kill", "remove":
		s.background.Stop(id)
		// The status is that of the process, which has failed by being killed.
		if source.HasAnyPrefix(call.Result.Error, "Killed session", "Removed session", "Termination requested") {
			*call.Result = source.Flagged(false, call.Result.Error)
		}
	case "poll", "log":
		call.Name += ".poll"
		s.background.Poll(id, call.Result)
	}
}
