package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Stop is why a model stopped.
type Stop string

// The reasons. Any other is given in the provider's word.
const (
	StopEnd     Stop = "end"
	StopTools   Stop = "tool_calls"
	StopLength  Stop = "length"
	StopRefusal Stop = "refusal"
	// StopOverflow means that the context window filled up during the answer.
	StopOverflow Stop = "context_overflow"
	// StopPause means that the provider has not finished: its tools, or a background job, are still at work.
	StopPause Stop = "pause"
	// StopError means that the reply, whatever its HTTP status, reports an error.
	StopError Stop = "error"
)

var stops = map[string]Stop{
	"": StopEnd, "stop": StopEnd, "end_turn": StopEnd, "stop_sequence": StopEnd, "completed": StopEnd,
	"tool_calls": StopTools, "function_call": StopTools, "tool_use": StopTools,
	"length": StopLength, "max_tokens": StopLength, "max_output_tokens": StopLength,
	"content_filter": StopRefusal, "refusal": StopRefusal,
	"model_context_window_exceeded": StopOverflow,
	"pause_turn":                    StopPause, "compaction": StopPause, "queued": StopPause, "in_progress": StopPause,
	"error": StopError, "failed": StopError,
}

// Reply is what a whole reply says. Of several choices, it is the first.
type Reply struct {
	Dialect     Dialect
	Model, Text string
	// Calls are the calls of named tools that the caller is to run.
	Calls []ToolCall
	Stop  Stop
	// Usage is nil if the reply gives none.
	Usage *trace.Tokens
	// Own is the reply as the elements to add to the conversation, hidden reasoning included.
	Own []string
}

// ParseReply reads a whole reply.
func ParseReply(d Dialect, body []byte) (*Reply, error) {
	root, err := new(jsontree.Parser).Whole(body, 1)
	if err != nil {
		return nil, fmt.Errorf("the reply is not JSON: %w", err)
	}
	reply := &Reply{Dialect: d, Model: root.Get("model").Str(), Usage: Usage(root.Get("usage"))}
	if !root.Get("error").IsEmpty() {
		reply.Stop = StopError
		return reply, nil
	}
	var reason string
	switch d {
	case Chat:
		reason, err = reply.readChat(root.Get("choices").First())
	case Responses:
		reason, err = reply.readResponse(root)
	case Gemini:
		reason, err = reply.readGemini(root)
	default:
		reason, err = reply.readMessage(root)
	}
	if err != nil {
		return nil, err
	}
	reply.Stop = cmp.Or(stops[reason], Stop(reason))
	if reply.Stop == StopEnd && len(reply.Calls) > 0 {
		reply.Stop = StopTools
	}
	return reply, nil
}

func (r *Reply) readChat(choice jsontree.Value) (string, error) {
	message := choice.Get("message")
	if message.Kind() != jsontree.Object {
		return "", errors.New("the reply has no choices[0].message")
	}
	r.Text, r.Calls = joinedText(message.Get("content"), ""), chatCalls(message)
	r.Own = []string{objectOf(message).without("annotations").with("role", `"assistant"`).String()}
	if refusal := message.Get("refusal").Str(); refusal != "" {
		r.Text += refusal
		return "refusal", nil
	}
	return choice.Get("finish_reason").Str(), nil
}

func (r *Reply) readResponse(root jsontree.Value) (string, error) {
	if root.Get("output").Kind() != jsontree.Array {
		return "", errors.New("the reply has no list of output")
	}
	reason := root.Get("incomplete_details", "reason").Or(root.Get("status")).Str()
	r.Own = elementsOf(root.Get("output"))
	var text strings.Builder
	for v := range root.Get("output").Items() {
		switch kind := v.Get("type").Str(); {
		case kind == "function_call" || kind == "custom_tool_call":
			r.Calls = append(r.Calls, itemCall(v))
		case kind == "message" && !v.Get("phase").Is("commentary"):
			text.WriteString(joinedText(v.Get("content"), ""))
			if refusal := v.Get("content").First().Get("refusal").Str(); refusal != "" {
				text.WriteString(refusal)
				reason = "refusal"
			}
		}
	}
	// Built-in tools that the caller runs, and requests for approval, have no place in Calls.
	if last := root.Get("output").Last(); reason == "completed" && (last.Has("call_id") || last.Get("type").Is("mcp_approval_request")) {
		reason = "tool_calls"
	}
	r.Text = text.String()
	return reason, nil
}

func (r *Reply) readMessage(root jsontree.Value) (string, error) {
	content := root.Get("content")
	if content.Kind() != jsontree.Array {
		return "", errors.New("the reply has no list of content")
	}
	r.Text = joinedText(content, "")
	if !content.IsEmpty() {
		r.Own = []string{jsonObject("role", `"assistant"`, "content", string(content.Raw()))}
	}
	for block := range content.Items() {
		if block.Get("type").Is("tool_use") {
			r.Calls = append(r.Calls, blockCall(block))
		}
	}
	return root.Get("stop_reason").Str(), nil
}

// Usage reads a usage object of any dialect. It returns nil if there is none.
func Usage(v jsontree.Value) *trace.Tokens {
	if v.Kind() != jsontree.Object {
		return nil
	}
	// Anthropic counts the cache beside the input, and OpenAI within it.
	read, written := tokensIn(v, "cache_read_input_tokens"), tokensIn(v, "cache_creation_input_tokens")
	return &trace.Tokens{
		Input:      tokensIn(v, "prompt_tokens", "input_tokens") + read + written,
		Output:     tokensIn(v, "completion_tokens", "output_tokens"),
		Cached:     cmp.Or(read, tokensIn(v.Any("prompt_tokens_details", "input_tokens_details"), "cached_tokens")),
		CacheWrite: written,
	}
}

func tokensIn(usage jsontree.Value, names ...string) int64 {
	return min(max(usage.Any(names...).Count(), 0), trace.MaxCount)
}

// TextReply returns a whole reply that says text and ends normally, in a dialect that has a Path.
func TextReply(d Dialect, id, model, text string, usage trace.Tokens, created time.Time) []byte {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	in, out := number(usage.Input), number(usage.Output)
	total := number(usage.Total())
	at := number(created.Unix())
	reply := objectFrom("id", jsontree.Quote(id), "model", jsontree.Quote(model))
	switch d {
	case Chat:
		reply = append(reply, objectFrom("object", `"chat.completion"`, "created", at,
			"choices", `[{"index":0,"message":{"role":"assistant","content":null,"refusal":null},"finish_reason":"stop"}]`,
			"usage", jsonObject("prompt_tokens", in, "completion_tokens", out, "total_tokens", total))...)
	case Responses:
		message := jsonObject("type", `"message"`, "id", jsontree.Quote("msg_"+id), "status", `"completed"`, "role", `"assistant"`)
		reply = append(reply, objectFrom("object", `"response"`, "created_at", at, "status", `"completed"`, "error", "null",
			"output", jsonArray(message), "usage", jsonObject("input_tokens", in, "output_tokens", out, "total_tokens", total))...)
	default:
		reply = append(reply, objectFrom("type", `"message"`, "role", `"assistant"`, "content", "[]", "stop_reason", `"end_turn"`,
			"stop_sequence", "null", "usage", jsonObject("input_tokens", in, "output_tokens", out))...)
	}
	return WithText(d, reply.bytes(), text)
}

// WithText returns a whole reply with text in place of all its text. Everything else stays.
func WithText(d Dialect, body []byte, text string) []byte {
	root, quoted := jsontree.Parse(string(body)), jsontree.Quote(text)
	replace := func(list jsontree.Value, isOld func(jsontree.Value) bool, fresh func(last jsontree.Value) string) string {
		var kept []string
		var last jsontree.Value
		for v := range list.Items() {
			if isOld(v) {
				last = v
			} else {
				kept = append(kept, string(v.Raw()))
			}
		}
		return jsonArray(append(kept, fresh(last))...)
	}
	switch d {
	case Chat:
		choice, choices := root.Get("choices").First(), elementsOf(root.Get("choices"))
		if len(choices) == 0 {
			return body
		}
		choices[0] = objectOf(choice).with("message", objectOf(choice.Get("message")).with("content", quoted).String()).String()
		return objectOf(root).with("choices", jsonArray(choices...)).bytes()
	case Gemini:
		candidate := root.Get("candidates").First()
		parts := replace(candidate.Get("content", "parts"), isText, func(jsontree.Value) string { return jsonObject("text", quoted) })
		return withGeminiParts(objectOf(root), objectOf(candidate), parts)
	case Responses:
		isMessage := func(v jsontree.Value) bool { return v.Get("type").Is("message") }
		return objectOf(root).without("output_text").with("output", replace(root.Get("output"), isMessage, func(last jsontree.Value) string {
			content := jsonArray(jsonObject("type", `"output_text"`, "text", quoted, "annotations", "[]"))
			return objectOf(last).without("phase").with("type", `"message"`).with("role", `"assistant"`).with("content", content).String()
		})).bytes()
	}
	return objectOf(root).with("content", replace(root.Get("content"), isText, func(jsontree.Value) string {
		return jsonObject("type", `"text"`, "text", quoted)
	})).bytes()
}
