package spans

import (
	"slices"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// signal returns the status that a span's exception stands for, if a framework
// raised it to steer the run and nothing went wrong. Otherwise it returns "".
func (n *node) signal() string {
	if !n.raised() {
		return signals[n.Get(deferralName)]
	}
	for _, text := range [...]string{n.Get("exception.type", "error.type"), n.Message, n.Get("exception.message")} {
		if status := signals[exceptionName(text)]; status != "" {
			return status
		}
	}
	return ""
}

// deferralName has Pydantic AI's signal, on a span that it does not mark as failed.
const deferralName = "pydantic_ai.tool.deferral.name"

var signals = map[string]string{
	"GraphInterrupt":   string(failure.ApprovalRequired),
	"NodeInterrupt":    string(failure.ApprovalRequired),
	"Interrupt":        string(failure.ApprovalRequired),
	"ApprovalRequired": string(failure.ApprovalRequired),
	"CallDeferred":     string(failure.MissingInformation),
	// LangGraph hands over to another agent.
	"ParentCommand": trace.Success,
}

// exceptionName returns the class, without its module, with which a type or a printed exception starts.
func exceptionName(text string) string {
	text = strings.TrimPrefix(text, "(")
	if end := strings.IndexFunc(text, func(r rune) bool { return r != '.' && r != '_' && !unicode.IsLetter(r) }); end >= 0 {
		if text[end] != '(' && text[end] != ':' {
			return ""
		}
		text = text[:end]
	}
	return text[strings.LastIndexByte(text, '.')+1:]
}

// waits reports whether the span ended the turn to wait for a person.
func (n *node) waits() bool { return isWait(&trace.Result{Status: n.signal()}) || n.asksForApproval() }

// asksForApproval reports whether an agent of the AI SDK has ended on a request that it did not answer itself.
func (n *node) asksForApproval() bool {
	if n.kind != agentSpan {
		return false
	}
	said := n.Get("gen_ai.output.messages")
	return strings.Count(said, `"type":"tool_approval_request"`) > strings.Count(said, `"type":"tool_approval_response"`)
}

// holdUnmade marks the calls that a turn ended on as waiting. They were held before they began, and so have no span.
func (c *conversation) holdUnmade() {
	if len(c.turns) == 0 {
		return
	}
	for _, request := range c.turns[len(c.turns)-1].calls {
		if request.span == nil && request.reply == nil {
			request.reply = &trace.Result{Status: string(failure.ApprovalRequired)}
		}
	}
}

func isWait(r *trace.Result) bool {
	return r.Status == string(failure.ApprovalRequired) || r.Status == string(failure.MissingInformation)
}

// markResumption opens the trace that starts at from with the person's response to the pause before it.
// A framework runs a paused call again only once it may, so that is an approval; anything else is an answer.
func markResumption(run *trace.Run, from int) {
	before, after := run.Events[:from], run.Events[from:]
	if len(after) == 0 {
		return
	}
	response := trace.Event{Type: trace.HumanResponse, Time: after[0].Time, Line: after[0].Line, File: after[0].File, Detail: &trace.Detail{Response: trace.Answer}}
	next := slices.IndexFunc(after, func(e trace.Event) bool { return e.Type == trace.ToolCall })
	for _, e := range slices.Backward(before) {
		if e.Type != trace.ToolCall || e.Call.Result == nil || !isWait(e.Call.Result) {
			continue
		}
		if next >= 0 && after[next].Call.Name == e.Call.Name {
			response.Detail.Response = trace.Approve
		}
		break
	}
	run.Events = slices.Insert(run.Events, from, response)
}
