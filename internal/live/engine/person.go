package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Asking for a person's approval, and acting on what a person has decided.

func (s *Step) needsApproval() bool {
	needs := func(tool *contract.Tool, name, arguments string) bool {
		return tool.MayNeedApproval() && (s.Flaw != nil || tool.NeedsApproval(name, jsontree.Parse(arguments)))
	}
	// A person has approved an undo already, with its arguments.
	if s.isCheck || s.spec.Undoes != "" {
		return false
	}
	return needs(&s.profile.tool, s.tool, s.sentArguments()) || (s.onFallback() && needs(&s.primary.tool, s.spec.Tool, s.arguments))
}

// approval names the topic even where none is needed, since the action may have been denied by way of another tool.
func (s *Step) approval() store.Approval {
	a := store.Approval{Needed: s.needsApproval(), Lifetime: s.run.guard.timing.ExpiresAfter}
	if a.Needed || s.primary.sharesAction != nil {
		a.Topic = s.topic(store.KindApproval)
	}
	return a
}

// requestApproval holds a call for a person. Its repeats join the same request.
func (s *Step) requestApproval(ctx context.Context) Next {
	if next, held := s.holdForApproval(ctx); held {
		return next
	}
	return s.claimAndSend(ctx, nil)
}

// holdForApproval returns the step's stop, unless a person has approved the call by now.
func (s *Step) holdForApproval(ctx context.Context) (stop Next, held bool) {
	f := s.refusal(failure.ApprovalRequired, "The contract requires a person's approval for this call.", "Call the step again, with the same arguments, once it has been approved.")
	f.Waiting, f.AttemptsLeft = true, -1
	f.Record = failure.Record{Location: failure.LocationAuthorization, Effect: f.Record.Effect, Retry: failure.RetryAfterChange, Next: failure.NextNeedsApproval}
	s.run.lookAtEffects(ctx)
	request := s.escalation(store.KindApproval, f)
	request.Routes = s.contract().Routes(contract.Subject{Name: s.tool}, f.Class, true)
	s.traceHeldCall(request)
	saved, err := s.openEntry(ctx, request)
	if err != nil {
		return s.refuse(s.ledgerRefusal(err)), true
	}
	if saved.Decision.Choice == store.Approve {
		return Next{}, false
	}
	f.Escalation = saved.ID
	if saved.State != store.Open {
		f = cmp.Or(s.applyDecision(&saved), f)
	}
	if f.Waiting && !s.isRecovering() {
		return Next{Action: Stop, Failure: f}, true
	}
	return s.refuse(f), true
}

// traceHeldCall shows the request in the trace, once for all its repeats.
func (s *Step) traceHeldCall(request *store.Escalation) {
	r := s.run
	if r.heldCalls[request.Topic] != "" {
		return
	}
	id := r.nextID()
	put(&r.heldCalls, request.Topic, id)
	r.emit(&trace.Event{Type: trace.Note, ID: id, Text: s.tool + " is held for approval: " + excerpt(s.arguments), Detail: &trace.Detail{}}, nil)
	s.traceEscalation(request, id)
}

// stoppedAnotherRun reports that a shared matter was answered by stopping the run that raised it, which says nothing to this one.
func (s *Step) stoppedAnotherRun(e *store.Escalation) bool {
	return e.Decision.Choice == store.Stop && e.Run != s.run.header.ID
}

// readDecision looks for an answer to the step's earlier handover. It returns a refusal if the answer is no.
func (s *Step) readDecision(ctx context.Context) *failure.Error {
	kind := store.KindFailure
	if s.contract().WaitsForPerson(s.episode.Situation().Class) {
		kind = store.KindQuestion
	}
	e, err := lookUp(ctx, s.run, s.run.guard.store.Current, s.topic(kind))
	switch {
	case err != nil, s.stoppedAnotherRun(&e):
		return nil
	case e.State == store.Open:
		s.closeOnRecovery(&e)
		return nil
	}
	return s.applyDecision(&e)
}

// applyDecision applies a decision or an expiry. It returns a refusal, or nil if the step may go on.
func (s *Step) applyDecision(e *store.Escalation) *failure.Error {
	r, d := s.run, e.Decision
	s.traceDecision(e)
	// A denial stays in the inbox, so that it meets every repeat.
	if d.Choice == store.Deny {
		reason := masked(d.By) + " has denied this call."
		if d.Text != "" {
			reason += " They said: " + masked(d.Text)
		}
		return s.rejection(e, reason, "Ask for something else. The denial stands for this call until it expires.")
	}
	answersModel := s.spec.ByModel && e.Kind == store.KindQuestion && (d.Choice == store.Answer || d.Choice == store.Approve)
	if answersModel {
		s.question = e
	}
	// Until the step recovers or the answer is old, each repeat of a model's call is given it.
	if answersModel && s.now().Sub(e.DecidedAt) < r.guard.timing.ExpiresAfter {
		s.closeOnRecovery(e)
	} else {
		r.closeEntry(e.ID)
	}
	r.saveWithin(shortFlushDelay)
	switch d.Choice {
	case store.Stop:
		r.stop(d.By)
		return s.stoppedRefusal(s.inDoubt())
	case "":
		return s.rejection(e, "Nobody answered before the request expired.", "Call the step again to ask once more.")
	default:
	}
	// A person's word is a new start, for the steps around this one too.
	*s.budget = budget{}
	if s.isRecovering() {
		s.failedAt = s.now()
	}
	if e.Kind == store.KindQuestion {
		s.answer = d.Text
	}
	if answersModel && d.Choice == store.Approve {
		s.answer = strings.TrimSpace("Approved. " + d.Text)
	}
	return nil
}

// unusedAnswer is the step's answer if the tool still asks the same, and otherwise "".
func (s *Step) unusedAnswer() string {
	if s.question == nil || !s.hasOpenEpisode() || !sameQuestion(masked(s.episode.Latest().Message), s.question.Brief.Message) {
		return ""
	}
	return s.answer
}

// sameQuestion leaves out numbers, since an error often has a new id or time.
func sameQuestion(a, b string) bool {
	withoutNumbers := func(text string) []string {
		return slices.DeleteFunc(strings.Fields(text), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	}
	return slices.Equal(withoutNumbers(a), withoutNumbers(b))
}

func (s *Step) rejection(e *store.Escalation, reason, lifts string) *failure.Error {
	f := s.refusal(failure.UserRejected, reason, lifts)
	f.Record.Location, f.Escalation = failure.LocationAuthorization, e.ID
	return f
}

// traceDecision puts a person's decision in the trace, once.
func (s *Step) traceDecision(e *store.Escalation) {
	r := s.run
	if answered := e.State == store.Decided || e.State == store.Expired; !answered || r.tracedDecisions[e.ID] {
		return
	}
	put(&r.tracedDecisions, e.ID, true)
	after := cmp.Or(r.heldCalls[e.Topic], e.ID)
	delete(r.heldCalls, e.Topic)
	if e.Kind != store.KindApproval && s.episode != nil {
		after = s.episode.Latest().ID
	}
	response := trace.Approve
	switch e.Decision.Choice {
	case store.Deny, store.Stop, "":
		response = trace.Deny
	case store.Answer, store.VerifyAgain:
		response = trace.Answer
	default:
	}
	text := strings.TrimSuffix(e.Decision.By+": "+string(e.Decision.Choice)+". "+e.Decision.Text, " ")
	if e.State == store.Expired {
		text = trace.Expiry
	}
	r.emit(&trace.Event{Type: trace.HumanResponse, Text: text, Detail: &trace.Detail{After: after, Response: response}}, nil)
}

func (r *Run) stop(by string) {
	r.stoppedBy = cmp.Or(by, "A person")
	r.updateChecks()
}
