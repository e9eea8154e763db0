package geminicli

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

const (
	shellTool = "run_shell_command"
	apiError  = "[API Error:"
)

// withoutContext removes what Gemini CLI and its hooks put around a prompt or a result.
func withoutContext(text string) string {
	for _, tag := range [][2]string{{"<session_context>", "</session_context>"}, {"<hook_context>", "</hook_context>"}} {
		open, closing := tag[0], tag[1]
		if strings.HasPrefix(text, open) {
			_, text, _ = strings.Cut(text, closing)
			text = strings.TrimSpace(text)
		}
		if strings.HasSuffix(text, closing) {
			text = strings.TrimSpace(text[:max(strings.LastIndex(text, open), 0)])
		}
	}
	// The tag may name a source.
	if tag, inside, _ := strings.Cut(text, ">\n"); strings.HasPrefix(tag, "<untrusted_context") {
		return strings.TrimSuffix(inside, "\n</untrusted_context>")
	}
	return text
}

// toolError takes an MCP server's own words out of the sentence that also repeats the call.
func toolError(text string) trace.Result {
	text = source.WithoutNote(text)
	if at := strings.Index(text, "} with response: ["); at >= 0 && strings.HasPrefix(text, "MCP tool '") {
		response := jsontree.Parse(text[at+len("} with response: "):]).First().Get("functionResponse", "response")
		if content := response.Get("error").Or(response).Any("content", "message"); !content.IsEmpty() {
			text = source.Content(content)
		}
	}
	return source.Flagged(true, text)
}

// unfinished reads what is said of a command that did not run to its end.
func unfinished(report string) (r trace.Result, found bool) {
	switch {
	case strings.HasPrefix(report, "Command was automatically cancelled because it exceeded the timeout"):
		return trace.Result{Status: string(failure.Timeout), Error: report}, true
	case source.HasAnyPrefix(report, "Command is running in background", "Command moved to background"):
		return trace.Result{Status: trace.Running, Output: report}, true
	}
	return r, false
}

// shellResult unpacks the report that wraps a command's output, failed or not. An exit code of 0 may be left out.
func shellResult(report string) trace.Result {
	if r, found := unfinished(report); found {
		return r
	}
	_, output, found := strings.Cut(report, "Output: ")
	if !found {
		_, output, found = strings.Cut(report, "Stdout: ")
	}
	if !found {
		// A model has summarised it.
		return trace.Result{Output: report}
	}
	output, _ = cutField(output, "Process Group PGID: ")
	output, _ = cutField(output, "Background PIDs: ")
	output, signal := cutField(output, "Signal: ")
	output, status := cutField(output, "Exit Code: ")
	output = strings.TrimPrefix(strings.TrimSuffix(output, "\nError: (none)"), "(empty)")
	if code, _, exited := source.NumberAfter(status, ""); exited {
		return source.Exited(code, output)
	}
	if status == "" && signal == "" {
		return source.Exited(0, output)
	}
	return trace.Result{Output: output}
}

// cutField removes the report's last line if it has this label.
func cutField(report, label string) (rest, value string) {
	rest, last := source.CutLastLine(report)
	if value, found := strings.CutPrefix(last, label); found {
		return rest, value
	}
	return report, ""
}

// Result reads what the model is given of a call that has ended.
func Result(tool, text string, failed bool) trace.Result {
	text = withoutContext(text)
	if failed {
		return toolError(text)
	}
	if tool == shellTool {
		return shellResult(text)
	}
	return source.Flagged(false, text)
}
