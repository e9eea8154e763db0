package session

import (
	"context"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// What a session puts in the run's timeline and in the inbox. The agent keeps the whole transcript, so these are short.

// The most bytes that are kept of a text.
const (
	longestMessage = 240
	longestResult  = 2 << 10
	longestCommand = 4 << 10
)

// abridge masks a text, and keeps the ends of a long one. The mark between them tells two such texts apart.
func abridge(path, text string, most int) string {
	text = redact.Field(path, trace.Clip(text))
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most/2]+"\n[…"+contract.Digest([]byte(text))[:8]+"…]\n"+text[len(text)-most/2:], "")
}

// abridged is a call's arguments without the files and other long texts in them.
func abridged(described *call.Call) string {
	most := longestMessage
	if described.Command != nil || described.IsNamed() {
		most = longestCommand
	}
	arguments := described.Arguments().Rewrite(func(path, text string) string { return abridge(path, text, most) })
	if len(arguments) > 2*longestCommand {
		return `{"left_out":"` + contract.Digest([]byte(arguments)) + `"}`
	}
	return arguments
}

// recordCall returns the event's id, or "" if a proxy in the same run has recorded the call.
func (s *Session) recordCall(ctx context.Context, p *pending, described *call.Call) string {
	if s.wasProxied(ctx, p) {
		return ""
	}
	whole := described.Call.Result
	result := &trace.Result{Status: whole.Status, ExitCode: whole.ExitCode}
	if described.Class != "" {
		result.Error, result.Output = abridge("", whole.Error, longestResult), abridge("", whole.Output, longestResult)
	} else if described.Command != nil {
		result.Output = abridge("", described.Command.Signs.Passed, longestMessage)
	}
	event := &trace.Event{
		Type: trace.ToolCall, Agent: p.Agent, Time: p.Began, Duration: max(s.opts.Now.Sub(p.Began), 0),
		Call: &trace.Call{Name: p.Tool, Arguments: p.Arguments, Result: result},
	}
	if described.IsNamed() {
		s.bearing = lasting
	}
	return s.run.Witness(event, true)
}

func (s *Session) wasProxied(ctx context.Context, p *pending) bool {
	bare := call.BareName(p.Tool)
	return bare != p.Tool && slices.ContainsFunc(s.eventsSince(ctx, p.Events), func(line string) bool {
		event := jsontree.Parse(line)
		return event.Get("type").Is(string(trace.ToolCall)) && event.Get("name").Is(bare)
	})
}

// recordRefusal writes it as the agent's own transcript has it, so that an audit reads the two alike.
func (s *Session) recordRefusal(c *Call, diagnosis string) {
	refused := &trace.Call{Name: c.Tool, Arguments: abridged(c.Describe(s.opts.Contract, nil)), Result: &trace.Result{Status: trace.Error, Error: diagnosis}}
	s.refusals = append(s.refusals, s.run.Witness(&trace.Event{Type: trace.ToolCall, Agent: c.Agent, Time: s.opts.Now, Call: refused}, false))
}

func (s *Session) recordConsent(after string) {
	s.run.Witness(&trace.Event{Type: trace.HumanResponse, Time: s.opts.Now, Detail: &trace.Detail{After: after, Response: trace.Approve}}, false)
}

// escalate completes an entry whose summary lacks its subject, puts it in the inbox, and returns its id. after is the failure's event.
func (s *Session) escalate(ctx context.Context, described *call.Call, e *store.Escalation, after string) string {
	operation := redact.Excerpt(described.Operation(), longestName)
	e.Run, e.Tool = s.opts.ID, described.Call.Name
	e.Routes = s.opts.Contract.Routes(described.Subject, e.Class, true)
	e.Brief.Summary, e.Brief.Arguments = operation+" "+e.Brief.Summary, abridged(described)
	s.run.Witness(&trace.Event{
		Type: trace.Escalation, Time: s.opts.Now, Text: e.Brief.Summary, Detail: &trace.Detail{After: after, Step: operation, Needs: e.Brief.Needs},
	}, false)
	saved, err := s.ledger.Escalate(ctx, e, nil)
	s.fail(err)
	return saved.ID
}

// decisionOn returns what a person chose for an inbox entry, or "". The entry may be "", or pruned.
func (s *Session) decisionOn(ctx context.Context, entry string) store.Choice {
	if entry == "" {
		return ""
	}
	e, _ := s.ledger.Escalation(ctx, entry)
	return e.Decision.Choice
}
