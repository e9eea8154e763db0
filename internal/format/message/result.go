package message

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format/source"
)

// Inspect names the kind of each tool error.
var inspectErrors = map[string]failure.Class{
	"parsing": failure.SchemaError, "timeout": failure.Timeout, "permission": failure.PermissionDenied,
	"file_not_found": failure.NotFound, "is_a_directory": failure.SchemaError, "approval": failure.UserRejected,
	"cancelled": failure.Cancelled, "sandbox_unavailable": failure.ToolUnavailable, "output_limit": failure.ContextOverflow,
}

func toolResult(v, content jsontree.Value) Result {
	r := Result{
		ID:   v.Any("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id", "id").Text(),
		Name: v.Any("name", "toolName", "tool_name", "function").Str(),
	}
	problem := v.Get("error")
	failed := v.Any("is_error", "isError").True() || problem.True() || isFailedStatus(v.Get("status")) || v.Get("success").False()
	// The AI SDK wraps a result as {type, value}.
	if content.Has("type", "value") {
		failed = failed || strings.HasPrefix(content.Get("type").Str(), "error")
		content = content.Get("value")
	}
	text := source.Content(content)
	if content.First().Get("type").Is("text") && content.First().Has("content") {
		text = content.First().Get("content").Text()
	}
	switch {
	case content.Get("type").Is("execution-denied"):
		r.Result = trace.Result{Status: string(failure.UserRejected), Error: content.Get("reason").Str()}
	// Anthropic's own tools give an error as a block with a code, and a program's end as one with its status.
	case content.Has("type", "error_code"):
		r.Result = source.Flagged(true, strings.TrimSuffix(content.Get("error_code").Text()+": "+content.Get("error_message").Str(), ": "))
	case content.Has("type", "return_code"):
		r.Result = source.Exited(int(content.Get("return_code").Count()), strings.TrimSpace(content.Get("stdout").Str()+"\n"+content.Get("stderr").Str()))
	case problem.Str() != "" && !problem.True() && !problem.False():
		r.Result = trace.Result{Status: trace.Error, Error: problem.Str(), Output: text}
	case problem.Has("message"):
		r.Result = trace.Result{Status: trace.Error, Error: problem.Get("message").Text(), Output: text}
		if class, known := inspectErrors[problem.Get("type").Str()]; known {
			r.Status = string(class)
		}
	case failed:
		r.Result = source.Flagged(true, text)
	default:
		r.Result = unflagged(text)
	}
	return r
}

func isFailedStatus(status jsontree.Value) bool {
	return status.IsFold("error") || status.IsFold("failed")
}

// The OpenAI Agents SDK says this of every failure, even a denial, so it is no evidence of the cause.
const agentsFailure = "An error occurred while running the tool. Please try again."

// unflagged recognises the fixed words in which frameworks without a flag report a failure.
func unflagged(text string) trace.Result {
	switch {
	case strings.HasSuffix(text, "Fix the errors and try again."):
		// Pydantic AI asks the model to correct its arguments.
		return source.Flagged(true, text)
	case strings.HasPrefix(text, agentsFailure):
		return source.Flagged(true, strings.TrimSpace(strings.TrimPrefix(text, agentsFailure)))
	case strings.HasPrefix(text, "Unknown action "):
		return source.Flagged(true, text)
	}
	return trace.Result{Output: text}
}

// mayBeWrapped spares most results, which are plain data, a parse.
func mayBeWrapped(text string) bool {
	if !source.HasAnyPrefix(text, "{", "[") {
		return strings.HasPrefix(text, `"`)
	}
	// A wrapper's other fields, such as ids, may come first, but they are short.
	const opening = 512
	text = text[:min(len(text), opening)]
	return slices.ContainsFunc(wrapperKeys, func(key string) bool { return strings.Contains(text, key) })
}

// Every wrapper has a key that ends in one of these.
var wrapperKeys = []string{`content"`, `xt"`, `put"`, `json"`, `parts"`}

// Output reads what a tool span returned, which may be wrapped as a tool message or an MCP result.
func Output(text string) Result {
	if mayBeWrapped(text) {
		v := jsontree.Parse(text).Unwrap()
		if inner := v.Get("output"); Is(inner) {
			v = inner
		}
		switch {
		case Is(v):
			if m := Decode(v); len(m.Results) == 1 {
				return m.Results[0]
			}
		case v.Get("content").First().Has("type", "text"):
			return toolResult(v, v.Get("content"))
		case v.Exists():
			text = source.Content(v)
		}
	}
	return Result{Result: unflagged(text)}
}
