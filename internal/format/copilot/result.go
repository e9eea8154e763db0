package copilot

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

func (a *agent) toolResult(data jsontree.Value) {
	id := data.Get("toolCallId").Str()
	byAgent, known := a.requested[id]
	delete(a.requested, id)
	if (known && !byAgent) || data.Get("isUserRequested").True() {
		return
	}
	e := a.Answer(id, result(data))
	if e == nil {
		a.Unread(source.StrayResult)
		return
	}
	if e.Call.Result.Status != trace.Success {
		return
	}
	verb, shell, _ := strings.Cut(e.Call.Name, "_")
	switch {
	case isShell(e.Call.Name):
		var running string
		*e.Call.Result, running = commandResult(e.Call.Result.Output, data)
		a.session.background.Start(running, e.Call)
	case !isShell(shell):
	case verb == "stop":
		a.session.background.Stop(shellOf(e.Call))
	case verb == "read" || verb == "write":
		*e.Call.Result, _ = commandResult(e.Call.Result.Output, data)
		a.session.background.Poll(shellOf(e.Call), e.Call.Result)
	}
}

func isShell(tool string) bool { return tool == "bash" || tool == "powershell" }

func shellOf(call *trace.Call) string {
	return jsontree.Parse(call.Arguments).Any("shellId", "sessionId").Text()
}

func result(data jsontree.Value) trace.Result {
	content, problem := data.Get("result", "content"), data.Get("error")
	if !data.Get("success").False() {
		return source.Flagged(false, source.Content(content))
	}
	r := source.Flagged(true, problem.Get("message").Or(problem).Or(content).Text())
	if problem.Get("code").Is("rejected") {
		r.Status = string(failure.UserRejected)
	}
	return r
}

// commandResult reads the note that ends a command's output. A command that fails is a successful call.
// running is the id of a shell that has not finished.
func commandResult(text string, data jsontree.Value) (r trace.Result, running string) {
	output, note := source.CutLastLine(text)
	if !strings.HasPrefix(note, "<") || !strings.HasSuffix(note, ">") {
		output, note = text, ""
	}
	_, status, _ := strings.Cut(note, "with exit code")
	if code, _, exited := source.NumberAfter(status, " "); exited {
		return source.Exited(code, output), ""
	}
	for part := range data.Get("result", "contents").Items() {
		if code, exited := part.Get("exitCode").Int(); exited {
			return source.Exited(int(code), output), ""
		}
	}
	if !source.HasAnyPrefix(note, "<command ", "<detached command ") {
		return trace.Result{Output: text}, ""
	}
	_, running, _ = strings.Cut(note, "Id: ")
	running, _, _ = strings.Cut(strings.TrimSuffix(running, ">"), " ")
	return trace.Result{Status: trace.Running, Output: output}, running
}

// notification reads the notice that a command in the background has ended.
func (a *agent) notification(notice jsontree.Value) {
	if code, exited := notice.Get("exitCode").Int(); exited {
		a.session.background.End(notice.Get("shellId").Text(), int(code), "")
	}
}
