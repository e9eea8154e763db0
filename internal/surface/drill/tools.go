package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/pause"
	"github.com/setback-dev/setback/internal/surface/mcpproxy"
	"github.com/setback-dev/setback/internal/surface/stepapi"
)

// The faults of tools, at the MCP proxy and at the step API.

// timedOut is all that the caller learns of a timeout and of a lost reply, since it cannot tell them apart.
const timedOut = "The request timed out before any reply came."

// toolReply is what a fault gives in place of a tool's reply.
type toolReply struct {
	text       string
	failed     bool
	status     int
	retryAfter time.Duration
}

// needsReply reports whether a fault lets the call through, and then spoils its reply.
func needsReply(f *Fault, c *seenCall) bool {
	return f.Kind.hidesEffect() || (f.Kind == empty && c.reads())
}

// faultReply makes a fault's reply, from the real one if it needs that. It takes as long as the fault does.
func faultReply(ctx context.Context, f *Fault, speed float64, real string) toolReply {
	refusal := func(status int, detail string) toolReply {
		return toolReply{text: fmt.Sprintf("HTTP %d %s: %s", status, http.StatusText(status), detail), failed: true, status: status}
	}
	switch f.Kind {
	case timeout, lostReply:
		_ = pause.For(ctx, f.delay(speed))
		return toolReply{text: timedOut, failed: true}
	case rateLimit:
		reply := refusal(http.StatusTooManyRequests, fmt.Sprintf("rate limit exceeded. Retry after %.3g seconds.", f.delay(speed).Seconds()))
		reply.retryAfter = f.delay(speed)
		return reply
	case unavailable:
		return refusal(http.StatusServiceUnavailable, "the service cannot take requests at the moment.")
	case forbidden:
		return refusal(http.StatusForbidden, "permission denied.")
	case empty:
		return toolReply{text: emptied(real)}
	case malformed:
		return toolReply{text: firstHalf(real)}
	}
	if f.Status != 0 {
		return refusal(f.Status, f.Message)
	}
	return toolReply{text: f.Message, failed: true}
}

// emptied returns a result in its own shape, with nothing found.
func emptied(result string) string {
	v := jsontree.Parse(result)
	switch v.Kind() {
	case jsontree.Array:
		return "[]"
	case jsontree.Object:
	default:
		return "No results found."
	}
	var members []string
	hasList := false
	for name, field := range v.Fields() {
		value, lower := field.JSON(), strings.ToLower(name)
		if _, isNumber := field.Float(); field.Kind() == jsontree.Array {
			value, hasList = "[]", true
		} else if isNumber && (strings.Contains(lower, "count") || strings.Contains(lower, "total")) {
			value = "0"
		}
		members = append(members, jsontree.Quote(name)+":"+value)
	}
	if !hasList {
		return "{}"
	}
	return "{" + strings.Join(members, ",") + "}"
}

func firstHalf(text string) string { return strings.ToValidUTF8(text[:len(text)/2], "") }

// interceptMCP gives each fault as a tool's own error, which every client passes on to its agent.
func (w *witness) interceptMCP(ctx context.Context, asked mcpproxy.ToolCall, forward func() mcpproxy.Reply) mcpproxy.Reply {
	c := w.toolCall(asked.Tool, asked.Arguments, "", asked.Check)
	var due *onset
	if asked.Continuation {
		w.locked(func() { w.calls = append(w.calls, c) })
	} else {
		due = w.arrive(c)
	}
	var result jsontree.Value
	if due == nil || needsReply(due.fault, c) {
		w.send(c)
		real := forward()
		result = jsontree.Parse(real.Result)
		switch {
		case real.Result == "" && real.Error == "" && real.Status == 0:
			return real
		// The server has only asked a question, and acts on the call that answers it.
		case result.Get("resultType").Is("input_required"):
			w.locked(func() { c.sent = false })
			return real
		}
		worked := w.answer(c, real.Failed(), outputOf(result))
		if !worked || due == nil {
			return real
		}
	}
	w.strike(c, due)
	spoiled := faultReply(ctx, due.fault, w.schedule.speed, outputOf(result))
	reply := mcpproxy.TextReply(spoiled.text, spoiled.failed)
	if due.fault.Kind == empty && result.Has("structuredContent") && jsontree.Parse(spoiled.text).Exists() {
		reply.Result = strings.TrimSuffix(reply.Result, "}") + `,"structuredContent":` + spoiled.text + "}"
	}
	return reply
}

func outputOf(result jsontree.Value) string {
	if structured := result.Get("structuredContent"); structured.IsSet() {
		return structured.JSON()
	}
	var texts []string
	for block := range result.Get("content").Items() {
		texts = append(texts, block.Get("text").Text())
	}
	return strings.Join(texts, "\n")
}

// interceptStep has ctx end the waits, because the step API lets a request outlive its client.
func (w *witness) interceptStep(ctx context.Context, asked stepapi.Attempt) stepapi.Interception {
	c := w.toolCall(asked.Tool, asked.Arguments, asked.Effect, asked.Check)
	if c.tool.Idempotency != nil && c.Key == "" {
		c.Key = asked.Key
	}
	due := w.arrive(c)
	outcome := func(real string) *stepapi.Outcome {
		w.strike(c, due)
		reply := faultReply(ctx, due.fault, w.schedule.speed, real)
		if !reply.failed && due.fault.Kind == empty && json.Valid([]byte(reply.text)) {
			return &stepapi.Outcome{Output: json.RawMessage(reply.text)}
		} else if !reply.failed {
			return &stepapi.Outcome{Output: json.RawMessage(jsontree.Quote(reply.text))}
		}
		failed := &stepapi.Outcome{Error: reply.text, HTTPStatus: uint32(reply.status)}
		if reply.retryAfter > 0 {
			failed.Headers = map[string]string{"Retry-After": fmt.Sprintf("%.3f", reply.retryAfter.Seconds())}
		}
		return failed
	}
	if due != nil && !needsReply(due.fault, c) {
		return stepapi.Interception{Instead: outcome("")}
	}
	w.send(c)
	return stepapi.Interception{After: func(real stepapi.Outcome) *stepapi.Outcome {
		output := jsontree.Parse(string(real.Output)).Text()
		worked := w.answer(c, real.Failed(), output)
		if !worked || due == nil {
			return nil
		}
		return outcome(output)
	}}
}
