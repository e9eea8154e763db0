package session

import (
	"context"
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// After takes the result that the agent has had of a call. It returns the call as it ended, and what to add to the result.
// A result that is Running is of a call that was meant to go on in the background.
func (s *Session) After(ctx context.Context, c *Call, result *trace.Result) (*call.Call, Reply) {
	described := c.Describe(s.opts.Contract, result)
	isAwaited := find(s.memory.Out, func(p *pending) bool { return p.Pairing == c.ID }) != nil
	if c.ID != "" && c.ID == s.memory.LastReported && !isAwaited {
		return described, Reply{}
	}
	s.memory.LastReported = c.ID
	p := s.takePending(ctx, c)
	if described.Pending {
		s.leaveRunning(p, c.Task)
		return described, Reply{}
	}
	// The agent has now seen how it ended.
	s.dropDoubts(func(d *doubt) bool { return d.Pairing == p.Pairing && c.ID != "" })
	reply := s.conclude(ctx, p, described)
	if s.opts.Observe {
		reply = Reply{}
	}
	return described, reply
}

// Outlasted notes that the agent has stopped waiting for a call that is still running, and returns what to tell it.
func (s *Session) Outlasted(ctx context.Context, c *Call) Reply {
	p := s.takePending(ctx, c)
	s.leaveRunning(p, c.Task)
	if len(p.Outwards) == 0 {
		return Reply{}
	}
	s.addDoubts(p, contract.TimedOut, "", "")
	if s.opts.Observe {
		return Reply{}
	}
	return s.warnOfDoubt(p)
}

func (s *Session) leaveRunning(p *pending, task string) {
	p.Background, p.Task = true, task
	s.memory.Out = latest(append(s.memory.Out, *p), mostOut)
}

// Killed notes that the agent has ended a call that it had left running.
func (s *Session) Killed(ctx context.Context, task string) {
	if p := find(s.memory.Out, func(p *pending) bool { return p.Background && p.Task == task }); p != nil {
		s.Ended(ctx, p.Pairing, &trace.Result{Status: string(failure.Cancelled), Error: "the agent ended it"})
	}
}

// Ended takes the result of a call that is out, from somewhere other than the agent's report of it.
func (s *Session) Ended(ctx context.Context, id string, result *trace.Result) {
	p := take(&s.memory.Out, func(p *pending) bool { return p.Pairing == id && !p.Recorded })
	if p == nil {
		return
	}
	described := p.Describe(s.opts.Contract, result)
	s.conclude(ctx, p, described)
	if described.Class == failure.UserRejected {
		s.dropDoubts(func(d *doubt) bool { return d.Pairing == id })
	}
	if !p.Background {
		return
	}
	for i := range s.memory.Doubts {
		if d := &s.memory.Doubts[i]; d.Pairing == id {
			d.Succeeded = described.Succeeded()
		}
	}
	// A report may still come, if the agent looks.
	s.memory.Out = append(s.memory.Out, pending{Pairing: id, Began: p.Began, Recorded: true})
}

// Unreported notes that a call is over, though no report of it has come. It returns false if the call is not awaited.
func (s *Session) Unreported(ctx context.Context, id string, isKnownUnsent bool) bool {
	p := take(&s.memory.Out, func(p *pending) bool { return p.Pairing == id && p.isAwaited() })
	if p != nil {
		s.forget(ctx, p, isKnownUnsent)
	}
	return p != nil
}

// Awaited is a call that has been announced, and of which nothing has been heard since or, if it runs in the Background, of its end.
type Awaited struct {
	Call
	Began      time.Time
	Background bool
}

// Awaited lists those of one agent.
func (s *Session) Awaited(agent string) (list []Awaited) {
	for i := range s.memory.Out {
		if p := &s.memory.Out[i]; p.Agent == agent && !p.Recorded {
			list = append(list, Awaited{p.Call, p.Began, p.Background})
		}
	}
	return list
}

func (p *pending) isAwaited() bool { return !p.Background && !p.Recorded }

// takePending makes up the announcement if there was none. That a call has been made shows that the person agreed to it.
func (s *Session) takePending(ctx context.Context, c *Call) *pending {
	unmade := c.Describe(s.opts.Contract, nil)
	pairing := c.pairing(unmade)
	// Of equal calls with no id, an earlier one may be left over from a refusal by the person.
	slices.Reverse(s.memory.Out)
	p := take(&s.memory.Out, func(p *pending) bool { return p.Pairing == pairing })
	slices.Reverse(s.memory.Out)
	switch {
	case p == nil:
		p = s.announce(c, unmade)
		p.Arguments = abridged(unmade)
	case p.Asked != nil:
		s.takeConsent(ctx, p, c, unmade)
	}
	return p
}

// forget drops a call of which no report will come.
func (s *Session) forget(ctx context.Context, p *pending, isKnownUnsent bool) {
	switch {
	case p.Asked != nil:
		s.recordRefusal(&p.Call, p.Asked.Diagnosis)
	case p.Ticket != "":
		s.abandonStep(ctx, p, isKnownUnsent)
	case p.MayChange && !isKnownUnsent:
		s.noteChange("")
	}
}

func (s *Session) conclude(ctx context.Context, p *pending, described *call.Call) (reply Reply) {
	if p.Recorded {
		return reply
	}
	var event string
	var stop *failure.Error
	if p.Ticket != "" {
		stop = s.endStep(ctx, p, described)
	} else {
		event = s.recordCall(ctx, p, described)
	}
	if described.Command != nil && described.Command.Detaches {
		s.memory.Detached = s.opts.Now
	}
	if described.Kind == call.Handoff && described.Succeeded() {
		s.noteTurn()
	}
	s.noteCheck(described)
	reply = s.noteRepeat(ctx, p, described, event)
	switch loss := described.Loss(); {
	case stop != nil && stop.Record.Effect.Unsettled():
		s.addDoubts(p, contract.Unsettled, event, stop.Escalation)
		reply = Reply{ToModel: stop.Diagnosis() + inboxLine(stop), ToPerson: tellPerson(described, stop)}
	case loss != "" && p.Ticket == "" && len(p.Outwards) > 0:
		s.addDoubts(p, loss, event, "")
		reply = s.warnOfDoubt(p)
	}
	return reply
}
