package session

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// The calls that are steps of the engine: Begin in one process, a ticket in the memory, and End in another.

func isStep(described *call.Call) bool {
	return described.Declared().Accumulates() || described.NeedsApproval()
}

// NeedsLedger reports whether a call may not go ahead unless the ledger has it.
func NeedsLedger(described *call.Call) bool {
	return isStep(described) || described.Declared() == trace.Idempotent
}

// stepArguments leaves out what differs between two tries at one command, and adds the folder, which makes it another.
func stepArguments(c *Call, described *call.Call) string {
	if described.Command == nil {
		return c.Arguments
	}
	fields := map[string]json.RawMessage{"cwd": json.RawMessage(jsontree.Quote(c.Folder))}
	for name, value := range described.Arguments().Fields() {
		if name != "description" && name != "timeout" && name != "run_in_background" {
			fields[name] = value.Raw()
		}
	}
	// Every field is JSON already.
	encoded, _ := json.Marshal(fields)
	return string(encoded)
}

// specOf has no patience, since nothing but the agent can make another attempt.
func specOf(c *Call) engine.StepSpec {
	return engine.StepSpec{Tool: c.Tool, Arguments: c.Arguments, ByModel: true, Remote: true, Verbatim: true, NoReplay: true, Patience: time.Nanosecond}
}

func (s *Session) beginStep(ctx context.Context, p *pending, described *call.Call) *hold {
	if s.opts.Observe {
		if !described.NeedsApproval() {
			return nil
		}
		return &hold{Error: &failure.Error{Reason: "It needs a person's approval."}}
	}
	s.bearing = lasting
	sent := p.Call
	sent.Arguments = stepArguments(&p.Call, described)
	step := s.engineRun().Step(ctx, specOf(&sent))
	switch next := step.Begin(ctx); next.Action {
	case engine.Send:
		p.Call, p.Ticket = sent, step.Ticket()
		return nil
	case engine.Stop:
		next.Failure.AttemptsLeft = -1
		return &hold{Error: next.Failure, toPerson: next.Failure.Waiting}
	default:
		return holdOf(contract.BarToDuplicate(redact.Excerpt(next.Result, longestMessage)))
	}
}

// endStep returns the step's stop, or nil if it has its result.
func (s *Session) endStep(ctx context.Context, p *pending, described *call.Call) *failure.Error {
	result := described.Call.Result
	outcome := engine.Outcome{Error: result.Error, Output: result.Output, ExitCode: result.ExitCode, NoRetry: true}
	outcome.Failed = described.Class != "" && !described.Hidden
	if s.opts.Contract.Knows(failure.Class(result.Status)) {
		outcome.Class = failure.Class(result.Status)
	}
	return s.end(ctx, p, outcome)
}

// abandonStep ends a step of which no report will come.
func (s *Session) abandonStep(ctx context.Context, p *pending, isKnownUnsent bool) {
	if isKnownUnsent {
		// Nothing is left to tell of a call that was never made.
		_ = s.end(ctx, p, engine.Outcome{Void: true, Error: "the agent did not make the call"})
		return
	}
	stop := s.end(ctx, p, engine.Outcome{Failed: true, Class: failure.Timeout, Fate: contract.Unanswered, Error: "the agent never reported the call", NoRetry: true})
	if stop != nil && stop.Record.Effect.Unsettled() {
		s.addDoubts(p, contract.Unsettled, "", stop.Escalation)
	}
}

func (s *Session) end(ctx context.Context, p *pending, outcome engine.Outcome) *failure.Error {
	s.bearing = lasting
	step, err := s.engineRun().Adopt(ctx, specOf(&p.Call), p.Ticket)
	if err != nil {
		s.fail(err)
		return nil
	}
	return step.End(ctx, outcome).Failure
}

// atPrompt is who decides a matter by letting the agent make the call.
const atPrompt = "The person at the agent"

// takeConsent records a yes at the agent's own prompt, once the call has been made.
func (s *Session) takeConsent(ctx context.Context, p *pending, c *Call, unmade *call.Call) {
	entry := p.Asked.Entry
	p.Asked = nil
	s.noteChange(p.Key)
	s.takeBackAll()
	s.dropDoubts(p.repeats)
	if !isStep(unmade) {
		s.recordConsent("")
		return
	}
	// One yes answers every matter that stands against the call: a doubt, and then its approval.
	p.Call = *c
	for range 3 {
		s.agreeTo(ctx, entry)
		held := s.beginStep(ctx, p, unmade)
		if held == nil {
			return
		}
		entry = held.Escalation
	}
	p.Arguments = abridged(unmade)
}

func (s *Session) agreeTo(ctx context.Context, entry string) {
	e, err := s.ledger.Escalation(ctx, entry)
	if err != nil || e.State != store.Open {
		return
	}
	choices := map[store.Kind]store.Choice{store.KindUnknownEffect: store.NotDone, store.KindFailure: store.Retry}
	_, err = s.ledger.Decide(ctx, entry, store.Decision{Choice: cmp.Or(choices[e.Kind], store.Approve), By: atPrompt, Text: "They let the agent send it."})
	s.fail(err)
}
