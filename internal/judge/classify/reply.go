package classify

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// readReply reads what a model's provider returned. What the model wrote in it is not read.
func readReply(text string, failed bool) body {
	text = strings.TrimSpace(text)
	var data jsontree.Value
	if strings.HasPrefix(text, "{") || (strings.HasPrefix(text, "[") && failed) {
		data = jsontree.Parse(text)
	}
	if stop := badStop(data); stop != "" {
		return body{isError: true, prose: stop, message: stop}
	}
	isError := opensAsError(text)
	if data.Exists() {
		isError = hasErrorFields(data)
	}
	if !isError && !failed {
		return body{}
	}
	b := describe(text, data)
	b.isError = isError
	return b
}

// badStop returns why a model's reply, delivered as a success, is unusable.
func badStop(v jsontree.Value) string {
	choice := v.Any("choices", "candidates").First()
	if reason := v.Get("promptFeedback", "blockReason").Str(); reason != "" {
		return "block reason " + reason
	}
	if !choice.Get("message", "refusal").IsEmpty() {
		return "content policy refusal"
	}
	reason := choice.Any("finish_reason", "finishReason").Or(v.Any("stop_reason", "stopReason")).Or(v.Get("incomplete_details", "reason")).Str()
	switch strings.ToLower(reason) {
	case "length", "max_tokens", "max_output_tokens", "malformed_function_call", "malformed_tool_use", "malformed_model_output", "unexpected_tool_call":
		return "malformed output: the reply stopped for " + reason
	case "content_filter", "content_filtered", "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii", "guardrail_intervened", "image_safety":
		return "content filter: the reply stopped for " + reason
	case "model_context_window_exceeded":
		return reason
	case "error":
		return cmp.Or(choice.Get("error").Or(v.Get("error")).JSON(), "server error")
	}
	return ""
}
