package mcpproxy

import (
	"cmp"
	"encoding/json"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/notes"
)

// The proxy's keys in a result's _meta and, for a person's answer, in a request's.
const (
	metaAnswer    = "dev.setback/answer"
	metaDiagnosis = "dev.setback/diagnosis"
	metaDegraded  = "dev.setback/degraded"
	metaReplayed  = "dev.setback/replayed"
)

// success returns the answer for a step that has a result, or nil if nobody waits for one.
func (c *call) success(next *engine.Next) *reply {
	if c.ex == nil {
		return nil
	}
	if !next.Replayed {
		answer := c.p.asAnswer(c.latest, c.ex.id)
		hasNews := len(next.Degraded) > 0 || next.Answer != ""
		if result := answer.message.result(); hasNews && result.Kind() == jsontree.Object {
			answer.message = answer.message.with(c.disclosed(withAnswer(raw(result), next.Answer), next.Degraded), "result")
		}
		return answer
	}
	result := next.Result
	if stored := jsontree.Parse(result); stored.Any("content", "structuredContent").IsSet() && stored.Get("content").Kind() != jsontree.String {
		result = withText(stored.JSON(), notes.Replayed)
	} else {
		result = c.withoutReply(next)
	}
	return c.ownResult(c.disclosed(set(result, "true", "_meta", metaReplayed), next.Degraded))
}

// withoutReply returns the result of a write that is known to have occurred, though its reply is lost.
func (c *call) withoutReply(next *engine.Next) string {
	// A person who marks an effect as done may say what came of it.
	noted := jsontree.Parse(next.Result)
	text := notes.Lost(next)
	if next.Result != "" && next.Result != tooLargeToKeep {
		text += "\nIts result, as recorded: " + next.Result
	}
	result := withText("{}", text)
	switch {
	case !c.p.catalog.tool(c.spec.Tool).structured:
		return result
	case noted.Kind() == jsontree.Object:
		return set(result, noted.JSON(), "structuredContent")
	}
	// A client would throw away a success that lacks what the tool's schema promises, and the model would never read this.
	return set(result, "true", "isError")
}

func withAnswer(result, answer string) string {
	if answer == "" {
		return result
	}
	return withText(result, notes.Answered(answer))
}

func (c *call) disclosed(result string, degraded []failure.Degradation) string {
	if len(degraded) == 0 {
		return result
	}
	result = withText(result, notes.Degraded(c.spec.Tool, degraded))
	return set(result, encode(degraded), "_meta", metaDegraded)
}

// failure returns the answer for a step that stopped: the server's own error, if it gave one, with the diagnosis.
func (c *call) failure(stop *failure.Error) *reply {
	if c.ex == nil {
		return nil
	}
	got := c.latest
	hasOwnError := got != nil && (got.message != nil || c.isTurnedAway(got))
	if !hasOwnError {
		result := `{"content":[],"isError":true}`
		if got != nil {
			result = withText(result, c.p.trouble(got))
		} else if stop.Message != "" {
			result = withText(result, stop.Message)
		}
		return c.ownResult(c.diagnosed(result, stop))
	}
	answer := c.p.asAnswer(got, c.ex.id)
	m := answer.message
	switch data := m.fault().Get("data"); {
	case c.isTurnedAway(got) || m.bulk != nil:
		return answer
	case m.fault().Kind() == jsontree.Object && c.habits().relaysErrors:
		m = m.with(jsontree.Quote(m.fault().Get("message").Text()+"\n"+stop.Diagnosis()), "error", "message")
	case m.fault().Kind() == jsontree.Object && (!data.IsSet() || data.Kind() == jsontree.Object):
		m = m.with(diagnosis(stop), "error", "data", "_meta", metaDiagnosis)
	case m.result().Kind() == jsontree.Object:
		m = m.with(c.diagnosed(raw(m.result()), stop), "result")
	}
	return &reply{message: m}
}

// ownResult answers with a result that did not just come from the server.
func (c *call) ownResult(result string) *reply {
	// A legacy client that asked for a task can read only a task or an error.
	if c.request.params.Get("task").IsSet() && !c.request.isModern() {
		parsed := jsontree.Parse(result)
		return &reply{message: errorReply(c.ex.id, codeStopped, textOf(parsed)).with(`{"_meta":`+cmp.Or(raw(parsed.Get("_meta")), "{}")+`}`, "error", "data")}
	}
	return &reply{message: resultReply(c.ex.id, inEra(result, c.request))}
}

// inEra gives a result what the request's revision requires of it.
func inEra(result string, request *message) string {
	if parsed := jsontree.Parse(result); request.isModern() && parsed.Kind() == jsontree.Object && !parsed.Has("resultType") {
		return set(result, `"complete"`, "resultType")
	}
	return result
}

// diagnosed never touches structuredContent, which clients check against the tool's schema even in an error.
func (c *call) diagnosed(result string, stop *failure.Error) string {
	result = withText(result, stop.Diagnosis())
	if c.habits().relaysMeta {
		return result
	}
	return set(result, diagnosis(stop), "_meta", metaDiagnosis)
}

func diagnosis(stop *failure.Error) string {
	return encode(struct {
		*failure.Error
		RetryAfter int64 `json:"retry_after_ms,omitempty"`
	}{stop, stop.RetryAfter.Milliseconds()})
}

func encode(value any) string {
	text, _ := json.Marshal(value) // The proxy's values always encode.
	return string(text)
}

func textBlock(text string) string { return `{"type":"text","text":` + jsontree.Quote(text) + `}` }

// withText returns a result with one more block of content.
func withText(result, text string) string {
	content := jsontree.Parse(result).Get("content")
	if content.Kind() != jsontree.Array || content.IsEmpty() {
		return set(result, "["+textBlock(text)+"]", "content")
	}
	_, end := span(result, content)
	return result[:end-1] + "," + textBlock(text) + result[end-1:]
}
