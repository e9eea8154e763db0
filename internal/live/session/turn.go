package session

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/live/notes"
	"github.com/setback-dev/setback/internal/live/store"
)

// The start and the end of a turn.

// Prompt takes a person's message.
func (s *Session) Prompt(ctx context.Context, text string) {
	s.forgetAwaited(ctx)
	s.noteTurn()
	s.memory.Checks, s.memory.SentBack = nil, false
	s.run.SetStatus(store.Running)
	s.run.Witness(&trace.Event{Type: trace.UserMessage, Time: s.opts.Now, Text: redact.Excerpt(text, longestMessage)}, false)
}

func (s *Session) noteTurn() {
	s.noteChange("")
	s.takeBackAll()
	for i := range s.memory.Doubts {
		d := &s.memory.Doubts[i]
		d.Replied = d.Told != ""
	}
}

// forgetAwaited drops the main agent's calls that were never reported. A subagent may still be at work.
func (s *Session) forgetAwaited(ctx context.Context) {
	for {
		p := take(&s.memory.Out, func(p *pending) bool {
			isStale := s.opts.Now.Sub(p.Began) >= longestCall && p.Ticket == ""
			return isStale || (p.Agent == "" && p.isAwaited())
		})
		if p == nil {
			return
		}
		s.forget(ctx, p, false)
	}
}

// failedCheck is a test, a build or a lint that has failed.
type failedCheck struct {
	Role shell.Role
	// Operation is the program, and Command has its arguments too.
	Operation, Command string
	Class              failure.Class
}

// noteCheck keeps the latest word of each kind of check. One whose result does not show whether it passed may be what an answer means.
func (s *Session) noteCheck(described *call.Call) {
	if described.Command == nil {
		return
	}
	for i := range described.Command.Segments {
		role := checkRole(&described.Command.Segments[i])
		// Tests that pass have been built.
		isSuperseded := func(c failedCheck) bool { return c.Role == role || (role == shell.Test && c.Role == shell.Build) }
		s.memory.Checks = slices.DeleteFunc(s.memory.Checks, isSuperseded)
	}
	if role := checkRole(described.Segment()); role != "" && described.FailedForCertain() {
		s.memory.Checks = append(s.memory.Checks, failedCheck{
			role, redact.Excerpt(described.Operation(), longestName), redact.Excerpt(described.Subject.Command, longestMessage), described.Class,
		})
	}
}

// checkRole is "" for a command that checks nothing.
func checkRole(g *shell.Segment) shell.Role {
	switch {
	case call.IsTest(g):
		return shell.Test
	case g != nil && g.Role.Checks():
		return g.Role
	}
	return ""
}

// ClaimReader returns the words of an answer that a failed check of some kind contradicts, or "".
type ClaimReader func(answer string, failed shell.Role) string

// Stop takes the answer with which the agent is about to stop. If the reply has words for the model, it must go on.
func (s *Session) Stop(ctx context.Context, answer string, claimIn ClaimReader) Reply {
	s.forgetAwaited(ctx)
	event := &trace.Event{Type: trace.FinalAnswer, Time: s.opts.Now, Text: redact.Excerpt(answer, longestResult), Detail: &trace.Detail{}}
	reason := ""
	if !s.memory.SentBack {
		reason = s.contradiction(answer, claimIn)
	}
	switch sendsBack := !s.memory.SentBack && !s.opts.Observe; {
	case reason == "" && sendsBack && s.opts.Contract.BindsAnswers():
		// The engine records the answer itself.
		if barred, is := errors.AsType[*failure.Error](s.engineRun().Answer(event.Text, nil)); is {
			reason = barred.Reason + " " + barred.Lifts
		}
	case reason != "" && s.opts.Observe:
		s.run.Witness(event, false)
		s.noteObserved("sent the agent back", reason)
		reason = ""
	default:
		event.Detail.Held = reason != ""
		s.run.Witness(event, false)
	}
	if reason != "" {
		s.memory.SentBack = true
		return Reply{ToModel: notes.SentBack(reason)}
	}
	s.run.SetStatus(s.statusAtRest(ctx))
	return Reply{}
}

func (s *Session) contradiction(answer string, claimIn ClaimReader) string {
	for _, check := range slices.Backward(s.memory.Checks) {
		if s.opts.Contract.SendsBack(check.Command, check.Class, claimIn(answer, check.Role)) {
			return "Your answer speaks of success, but the last run of " + strconv.Quote(check.Operation) +
				" failed. Run it again until it passes, or say plainly what still fails."
		}
	}
	return ""
}

// statusAtRest says only whether anything stands in the session's way, and not that its work is good.
func (s *Session) statusAtRest(ctx context.Context) failure.Status {
	open, err := s.ledger.Escalations(ctx, store.Filter{Run: s.opts.ID, OnlyOpen: true, Limit: len(s.closed) + 1})
	s.fail(err)
	switch {
	case slices.ContainsFunc(open, func(e store.Escalation) bool { return !slices.Contains(s.closed, e.ID) }):
		return failure.StatusWaiting
	case len(s.memory.Checks) > 0:
		return failure.StatusUnknown
	}
	return failure.StatusSucceeded
}

// Leave notes that the agent has exited. The session may yet be resumed, and nothing that it ran is running any more.
func (s *Session) Leave(ctx context.Context) {
	s.isEmpty = s.status == ""
	out := s.memory.Out
	s.memory.Out = nil
	for i := range out {
		s.forget(ctx, &out[i], false)
	}
	if s.status == store.Running {
		s.run.SetStatus(failure.StatusUnknown)
	}
}
