package message

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// itemKind sorts the items of OpenAI's Responses API that are not messages.
type itemKind uint8

const (
	noItem itemKind = iota
	callItem
	outputItem
	// hostedItem is a call that the provider ran, with its outcome.
	hostedItem
	approvalRequest
	approvalResponse
)

func itemKindOf(v jsontree.Value) itemKind {
	switch v.Get("type").Str() {
	case "function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_search_call":
		return callItem
	case "function_call_output", "function_call_result", "custom_tool_call_output", "computer_call_output", "computer_call_result",
		"local_shell_call_output", "shell_call_output", "apply_patch_call_output", "tool_search_output":
		return outputItem
	case "mcp_call", "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "hosted_tool_call":
		return hostedItem
	case "mcp_approval_request":
		return approvalRequest
	case "mcp_approval_response":
		return approvalResponse
	}
	return noItem
}

// item reports whether v is an item, and reads it.
func (m *Message) item(v jsontree.Value) bool {
	id := v.Any("call_id", "callId").Str()
	switch kind := itemKindOf(v); kind {
	case noItem:
		return false
	case outputItem:
		m.Role, m.Results = Tool, []Result{{id, v.Get("name").Str(), itemOutput(v)}}
	case approvalResponse:
		m.Response = trace.Deny
		if v.Get("approve").True() {
			m.Response = trace.Approve
		}
	case callItem:
		m.Role, m.Calls = Assistant, []Call{itemCall(v, id)}
		m.Continues = true
	case hostedItem, approvalRequest:
		m.hosted(v, kind)
	}
	m.Dialect = OpenAIResponses
	return true
}

func itemCall(v jsontree.Value, id string) Call {
	name := cmp.Or(v.Get("name").Str(), strings.TrimSuffix(v.Get("type").Str(), "_call"))
	if code := v.Get("code"); code.IsSet() {
		return Call{id, name, `{"code":` + trace.ClipJSON(code) + "}"}
	}
	return Call{id, name, trace.Arguments(v.Any("arguments", "input", "action", "operation", "queries"))}
}

func itemOutput(v jsontree.Value) trace.Result {
	output := v.Any("output", "outputs", "results", "tools")
	if problem := v.Get("error"); !problem.IsEmpty() {
		return source.Flagged(true, source.Content(problem.Any("content", "message").Or(problem)))
	}
	if isFailedStatus(v.Get("status")) {
		return source.Flagged(true, source.Content(output))
	}
	// A hosted shell gives an entry for each command, and stops at one that fails.
	if last := output.Last(); last.Has("outcome") {
		text := strings.TrimSpace(last.Get("stdout").Str() + "\n" + last.Get("stderr").Str())
		if last.Get("outcome", "type").Is("timeout") {
			return trace.Result{Status: string(failure.Timeout), Output: text}
		}
		return source.Exited(int(last.Get("outcome").Any("exit_code", "exitCode").Count()), text)
	}
	return unflagged(source.Content(output))
}

func (m *Message) hosted(v jsontree.Value, kind itemKind) {
	call := itemCall(v, v.Get("id").Str())
	m.Role, m.Calls = Assistant, []Call{call}
	result := itemOutput(v)
	switch status := v.Get("status").Str(); {
	case kind == approvalRequest:
		result = trace.Result{Status: string(failure.ApprovalRequired)}
	case result.Status == "" && status != "" && status != "completed":
		result.Status = trace.Running
	case result.Status == "":
		result.Status = trace.Success
	}
	m.addResult(Result{call.ID, call.Name, result})
}
