package session

import (
	"context"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// hold is why a call is not let through.
type hold struct {
	*failure.Error
	// toPerson means that the call is theirs to allow, and halts that the agent must stop.
	toPerson, halts bool
}

func holdOf(bar *contract.Bar) *hold { return &hold{bar.Failure(), bar.ToPerson, bar.Halts} }

// Before rules on a call that the agent is about to make. namesControls reports whether one names Setback's own inbox, ledger or hook.
func (s *Session) Before(ctx context.Context, c *Call, namesControls func(c *call.Call, folder string) bool) Reply {
	s.run.SetStatus(store.Running)
	described := c.Describe(s.opts.Contract, nil)
	// Hooks for both the user and the project hear of each call twice.
	if twin := find(s.memory.Out, func(p *pending) bool { return p.Pairing == c.ID }); twin != nil && twin.Ticket != "" {
		return Reply{}
	}
	take(&s.memory.Out, func(p *pending) bool { return p.Pairing == c.ID })
	p := s.announce(c, described)
	held := s.admit(ctx, p, described, namesControls(described, c.Folder))
	if held == nil {
		s.remember(p, described)
		return Reply{}
	}
	held.Refused = true
	if s.opts.Observe {
		s.noteObserved("held "+redact.Excerpt(described.Operation(), longestName), held.Reason)
		s.remember(p, described)
		return Reply{}
	}
	reply := Reply{ToModel: held.Diagnosis(), Halts: held.halts, Asks: held.toPerson && s.opts.CanAsk && !held.halts}
	if held.toPerson || held.halts {
		reply.ToPerson = tellPerson(described, held.Error)
		reply.ToModel += inboxLine(held.Error)
	}
	if reply.Asks {
		p.Asked = &question{reply.ToModel, held.Escalation}
		s.remember(p, described)
	} else {
		s.recordRefusal(c, reply.ToModel)
	}
	return reply
}

func (s *Session) announce(c *Call, described *call.Call) *pending {
	return &pending{
		Call: *c, Pairing: c.pairing(described), Key: c.key(described), Began: s.opts.Now, Events: s.events,
		MayChange: described.MayChange() && !c.Delegates, Outwards: latest(described.Outwards(c.Folder), mostDoubts/4),
	}
}

func (s *Session) remember(p *pending, described *call.Call) {
	if p.Ticket == "" {
		p.Arguments = abridged(described)
	}
	if p.Delegates {
		s.noteChange("")
	}
	s.memory.Out = latest(append(s.memory.Out, *p), mostOut)
}

// admit asks first what nobody may waive, since a person's yes at the agent's prompt lets the call go at once.
func (s *Session) admit(ctx context.Context, p *pending, described *call.Call, namesControls bool) *hold {
	if namesControls {
		return holdOf(contract.BarToControls())
	}
	if held := s.screen(ctx, p, described); held != nil {
		return held
	}
	if held := s.admitResend(ctx, p, described); held != nil {
		return held
	}
	if held := s.admitRepeat(ctx, p, described); held != nil {
		return held
	}
	if isStep(described) {
		return s.beginStep(ctx, p, described)
	}
	return nil
}

// screen applies a person's Stop, the run's limits and its required steps.
func (s *Session) screen(ctx context.Context, p *pending, described *call.Call) *hold {
	// Nothing on a call that the contract does not name may rest on a guess at its effect.
	spec := engine.StepSpec{Tool: p.Tool, Arguments: p.Arguments, Effect: trace.Read}
	run := s.run
	if described.IsNamed() {
		run = s.engineRun()
	}
	refusal := run.Step(ctx, spec).Screen(ctx, !s.opts.Observe)
	if refusal == nil {
		return nil
	}
	refusal.AttemptsLeft = -1
	return &hold{Error: refusal, halts: refusal.Class == failure.Cancelled}
}

const longestName = 80

func tellPerson(described *call.Call, f *failure.Error) string {
	text := "Setback has held " + redact.Excerpt(described.Operation(), longestName) + ". " + f.Reason
	if f.Escalation != "" {
		text += " To decide: setback inbox show " + f.Escalation
	}
	return text
}

func inboxLine(f *failure.Error) string {
	if f.Escalation == "" {
		return ""
	}
	return "\nThe user can decide it as " + f.Escalation + " in Setback's inbox. Only they may use that."
}

// noteObserved records what the hook would have done.
func (s *Session) noteObserved(act, reason string) {
	text := strings.TrimSpace("Setback only observes. It would have " + act + ". " + reason)
	s.run.Witness(&trace.Event{Type: trace.Note, Time: s.opts.Now, Text: text, Detail: &trace.Detail{}}, false)
}
