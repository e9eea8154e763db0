package mcpproxy

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/httpoutcome"
)

// outcomeOf puts a tool's reply in the engine's terms.
func outcomeOf(tool string, got *reply) (outcome engine.Outcome) {
	m := got.message
	switch {
	case got.lost != nil:
		outcome = httpoutcome.FromError(got.lost, got.unsent)
		// Whatever lost a reply, over HTTP or a pipe, it was not the tool.
		outcome.Class = cmp.Or(outcome.Class, failure.TransientInfrastructure)
		return outcome
	case m == nil:
		outcome = engine.Outcome{Failed: true, Error: cmp.Or(strings.TrimSpace(got.body), http.StatusText(got.status))}
	case m.bulk != nil:
		outcome = engine.Outcome{Failed: m.bulk.outline.hasError, Output: "(a long reply, passed on unread)", Replay: tooLargeToKeep}
	case m.fault().IsSet():
		outcome = faultOutcome(m)
	case m.result().Get("isError").True():
		outcome = engine.Outcome{Failed: true, Error: cmp.Or(textOf(m.result()), raw(m.result().Get("structuredContent")))}
		if structured := m.result().Get("structuredContent"); structured.IsSet() {
			outcome.Output = raw(structured)
		}
		if rejectsCall(tool, outcome.Error) {
			outcome.Fate = contract.Rejected
		}
	default:
		return engine.Outcome{Output: outputOf(m.result()), Replay: raw(m.result())}
	}
	if outcome.Failed && blamesOutput(outcome.Error) {
		outcome.Class, outcome.Fate = failure.MalformedOutput, contract.Accepted
	}
	if got.status >= http.StatusMultipleChoices {
		return withStatus(outcome, got)
	}
	return outcome
}

// withStatus joins what the body of an HTTP error says to what its status and headers do.
func withStatus(body engine.Outcome, got *reply) engine.Outcome {
	out := httpoutcome.FromReply(got.status, got.header, got.body, time.Now())
	out.Failed = true
	out.Error, out.Output = body.Error, body.Output
	out.Class = cmp.Or(body.Class, out.Class)
	// Doubt that the headers raise outweighs a refusal in the body.
	out.Fate = cmp.Or(out.Fate, body.Fate)
	return out
}

// tooLargeToKeep is stored for a result that was not inspected. It is no tool's result, so it is not replayed as one.
const tooLargeToKeep = `"too large to keep"`

// faultOutcome reads a JSON-RPC error. Its code is put in words, so that the classifier can weigh it against the message.
func faultOutcome(m *message) engine.Outcome {
	text := m.fault().Get("message").Or(m.fault()).Text()
	if data := m.fault().Get("data"); !data.IsEmpty() {
		text += "\n" + data.Text()
	}
	switch m.code() {
	case codeInvalidParams, codeInvalidRequest, codeParse:
		return engine.Outcome{Failed: true, Fate: contract.Rejected, Error: text + "\n(invalid params)"}
	case codeNoMethod:
		return engine.Outcome{Failed: true, Fate: contract.Rejected, Error: text + "\n(unknown tool)"}
	}
	return engine.Outcome{Failed: true, Error: text}
}

// outputOf returns what a contract's conditions see of a result. SDKs wrap a plain text in
// an object of one member to make structured content of it, and then the text says more.
func outputOf(result jsontree.Value) string {
	structured := result.Get("structuredContent")
	if !structured.IsSet() {
		return textOf(result)
	}
	members := 0
	var only jsontree.Value
	for _, only = range structured.Fields() {
		members++
		if members > 1 {
			break
		}
	}
	if members == 1 && only.Kind() == jsontree.String {
		if text := textOf(result); only.Is(text) {
			return text
		}
	}
	return raw(structured)
}

// textOf joins a result's texts, and names its other blocks.
func textOf(result jsontree.Value) string {
	var texts []string
	for block := range result.Get("content").Items() {
		if text := block.Get("text").Or(block.Get("resource", "text")); text.IsSet() {
			texts = append(texts, text.Text())
		} else {
			texts = append(texts, "("+block.Get("type").Str()+")")
		}
	}
	return strings.Join(texts, "\n")
}

// isTurnedAway reports whether the protocol refused a request before it reached the
// tool, for a reason that the client mends by itself before it sends the same call again.
func (c *call) isTurnedAway(got *reply) bool {
	switch got.code() {
	case codeHeaderMismatch, codeMissingCapability, codeBadVersion, codeVisitURL:
		return true
	}
	if c.header == nil {
		return false
	}
	switch got.status {
	case http.StatusNotFound:
		return c.session.sessionID != ""
	case http.StatusBadRequest:
		return got.code() != codeInvalidParams
	case http.StatusUnauthorized, http.StatusForbidden:
		return c.p.options.ForwardAuthorization && got.header.Get("WWW-Authenticate") != ""
	}
	return got.status == http.StatusMethodNotAllowed || got.status == http.StatusNotAcceptable || got.status == http.StatusUnsupportedMediaType
}
