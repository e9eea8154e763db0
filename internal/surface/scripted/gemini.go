package scripted

import (
	"cmp"
	"encoding/json"
	"net/http"
	"path"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

const geminiStream = ":streamGenerateContent"

func (r *Request) parseGemini() *apiError {
	body := jsontree.Parse(string(r.Body))
	r.Model, _, _ = strings.Cut(path.Base(r.Path), ":")
	r.Stream = strings.HasSuffix(r.Path, geminiStream)
	r.System = geminiMessage(body.Get("systemInstruction")).Text
	for tool := range body.Get("tools").Items() {
		for declared := range tool.Get("functionDeclarations").Items() {
			r.Tools = append(r.Tools, declared.Get("name").Text())
		}
	}
	for turn := range body.Get("contents").Items() {
		r.Messages = append(r.Messages, geminiMessage(turn))
		for part := range turn.Get("parts").Items() {
			if text := geminiText(part); text != "" && !turn.Get("role").Is("model") {
				r.Received = append(r.Received, text)
			}
		}
	}
	r.Tokens = tokens(r.Text())
	if len(r.Messages) == 0 {
		return invalid("GenerateContentRequest.contents: contents is not specified")
	}
	return nil
}

func geminiMessage(turn jsontree.Value) Message {
	m := Message{Role: "user"}
	if turn.Get("role").Is("model") {
		m.Role = "assistant"
	}
	var texts []string
	for part := range turn.Get("parts").Items() {
		switch call, result := part.Get("functionCall"), part.Get("functionResponse"); {
		case call.Exists():
			m.Calls = append(m.Calls, Call{ID: call.Get("id").Text(), Name: call.Get("name").Text(), Arguments: call.Get("args").JSON()})
		case result.Exists():
			m.Results = append(m.Results, Result{result.Get("id").Text(), geminiText(part)})
		default:
			texts = append(texts, geminiText(part))
		}
	}
	m.Text = strings.Join(texts, "\n")
	return m
}

// geminiText returns a part's text, or the values in its result, a line each.
func geminiText(part jsontree.Value) string {
	var lines []string
	for _, value := range part.Get("functionResponse", "response").Fields() {
		lines = append(lines, value.Text())
	}
	return cmp.Or(part.Get("text").Text(), strings.Join(lines, "\n"))
}

func renderGemini(r *Request, reply *Reply, output int) *rendering {
	response := func(candidate object, parts ...object) object {
		candidate = with(candidate, object{"index": 0, "content": object{"role": "model", "parts": parts}})
		usage := object{"promptTokenCount": r.Tokens, "candidatesTokenCount": output, "totalTokenCount": r.Tokens + output}
		return object{"responseId": r.id("resp"), "modelVersion": r.Model, "candidates": []object{candidate}, "usageMetadata": usage}
	}
	out := &rendering{failed: overloaded.body(Gemini)}
	emit := func(part object) {
		out.content = append(out.content, event{data: string(encode(response(object{}, part)))})
	}
	parts := []object{}
	for _, piece := range pieces(reply.Text) {
		parts = []object{{"text": reply.Text}}
		emit(object{"text": piece})
	}
	for _, call := range reply.Calls {
		part := object{"functionCall": object{"name": call.Name, "args": json.RawMessage(call.Arguments)}}
		parts = append(parts, part)
		emit(part)
	}
	finished := object{"finishReason": reply.stopReason("STOP", "STOP", "MAX_TOKENS", "SAFETY")}
	out.closing = []event{{data: string(encode(response(finished, object{"text": ""})))}}
	out.whole = response(finished, parts...)
	out.failure = event{data: string(encode(out.failed))}
	return out
}

func geminiError(e *apiError) object {
	status := "INTERNAL"
	switch e.status {
	case http.StatusBadRequest:
		status = "INVALID_ARGUMENT"
	case http.StatusUnauthorized:
		status = "UNAUTHENTICATED"
	case http.StatusForbidden:
		status = "PERMISSION_DENIED"
	case http.StatusNotFound:
		status = "NOT_FOUND"
	case http.StatusTooManyRequests:
		status = "RESOURCE_EXHAUSTED"
	case http.StatusServiceUnavailable:
		status = "UNAVAILABLE"
	}
	return object{"error": object{"code": e.status, "message": e.message, "status": status}}
}
