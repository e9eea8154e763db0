package dialect

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// Gemini's replies. Each chunk of a stream has the form of a whole one, and no event closes it.

func geminiUsage(root jsontree.Value) *trace.Tokens {
	v := root.Get("usageMetadata")
	if v.Kind() != jsontree.Object {
		return nil
	}
	return &trace.Tokens{
		Input:  tokensIn(v, "promptTokenCount") + tokensIn(v, "toolUsePromptTokenCount"),
		Output: tokensIn(v, "candidatesTokenCount") + tokensIn(v, "thoughtsTokenCount"),
		Cached: tokensIn(v, "cachedContentTokenCount"),
	}
}

// geminiStop returns why the first candidate stopped, in the words of the other dialects if they have one.
func geminiStop(root jsontree.Value) string {
	if root.Get("promptFeedback", "blockReason").IsSet() {
		return "content_filter"
	}
	switch reason := root.Get("candidates").First().Get("finishReason").Str(); reason {
	case "STOP":
		return "stop"
	case "MAX_TOKENS":
		return "length"
	case "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "MODEL_ARMOR":
		return "content_filter"
	default:
		return reason
	}
}

func (e *Ending) readGemini(root jsontree.Value) {
	e.Usage = cmp.Or(geminiUsage(root), e.Usage)
	e.Filtered = e.Filtered || geminiStop(root) == "content_filter"
}

func (r *Reply) readGemini(root jsontree.Value) (string, error) {
	content, reason := root.Get("candidates").First().Get("content"), geminiStop(root)
	if !content.IsSet() && reason == "" {
		return "", errors.New("the reply has no candidates[0].content")
	}
	r.Model, r.Usage = root.Get("modelVersion").Str(), geminiUsage(root)
	r.Text, r.Calls = joinedText(content.Get("parts"), ""), readGeminiItem(content).calls
	return reason, nil
}

func (s *Stream) readGemini(root jsontree.Value) (kind StreamKind) {
	s.read(root)
	s.Ending.readGemini(root)
	s.finished = s.finished || root.Get("promptFeedback", "blockReason").IsSet()
	for candidate := range root.Get("candidates").Items() {
		speaks := false
		for part := range candidate.Get("content", "parts").Items() {
			speaks = speaks || !part.Has("text") || !part.Get("text").IsEmpty()
		}
		s.noteChoice(candidate.Get("index"), speaks, !candidate.Get("finishReason").IsEmpty())
		if speaks {
			kind = StreamContent
		}
	}
	return kind
}

func wholeGemini(stream []byte) []byte {
	var reply, first object
	var parts []string
	for v := range streamData(stream) {
		reply = reply.merged(v)
		for candidate := range v.Get("candidates").Items() {
			if candidate.Get("index").Count() == 0 {
				first, parts = first.merged(candidate), append(parts, elementsOf(candidate.Get("content", "parts"))...)
			}
		}
	}
	return withGeminiParts(reply, first, jsonArray(parts...))
}

// withGeminiParts returns a reply of one candidate.
func withGeminiParts(reply, candidate object, parts string) []byte {
	content := jsonObject("role", `"model"`, "parts", parts)
	return reply.with("candidates", jsonArray(candidate.with("content", content).String())).bytes()
}

var googleStatuses = map[int]string{
	401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 409: "ABORTED", 429: "RESOURCE_EXHAUSTED",
	502: "UNAVAILABLE", 503: "UNAVAILABLE", 504: "DEADLINE_EXCEEDED",
}

func geminiError(status int, code, message string) []byte {
	name := "INVALID_ARGUMENT"
	if status >= 500 {
		name = "INTERNAL"
	}
	info := jsonObject("@type", `"type.googleapis.com/google.rpc.ErrorInfo"`, "reason", jsontree.Quote(code), "domain", `"setback"`)
	return objectFrom("error", jsonObject(
		"code", strconv.Itoa(status), "message", jsontree.Quote(message), "status", jsontree.Quote(cmp.Or(googleStatuses[status], name)), "details", jsonArray(info),
	)).bytes()
}
