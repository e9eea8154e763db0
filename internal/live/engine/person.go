package engine

import (
	"cmp"
	"context"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Acting on what a person has decided. The functions without a context need the run's lock.

func (s *Step) needsApproval() bool {
	needs := func(tool *contract.Tool, name string) bool {
		return tool.MayNeedApproval() && (s.Flaw != nil || tool.NeedsApproval(name, jsontree.Parse(s.arguments)))
	}
	return !s.isCheck && (needs(&s.spec.tool, s.tool) || (s.tool != s.call.Tool && needs(&s.primary.tool, s.call.Tool)))
}

// approval names the topic even where none is needed, since the action may have been denied by way of another tool.
func (s *Step) approval() store.Approval {
	a := store.Approval{Needed: s.needsApproval(), Lifetime: s.run.guard.timing.ExpiresAfter}
	if a.Needed || s.primary.kin != nil {
		a.Topic = s.topic(store.KindApproval)
	}
	return a
}

// stoppedAnotherRun reports that a shared matter was answered by stopping the run that raised it, which says nothing to this one.
func (s *Step) stoppedAnotherRun(e *store.Escalation) bool {
	return e.Decision.Choice == store.Stop && e.Run != s.run.header.ID
}

// requestApproval holds a call for a person. Its repeats join the same request.
func (s *Step) requestApproval(ctx context.Context) Next {
	r := s.run
	f := s.refusal(failure.ApprovalRequired, "The contract requires a person's approval for this call.", "Call the step again, with the same arguments, once it has been approved.")
	f.Waiting, f.AttemptsLeft = true, -1
	f.Record = failure.Record{Location: failure.LocationAuthorization, Effect: f.Record.Effect, Retry: failure.RetryAfterChange, Next: failure.NextNeedsApproval}
	var request *store.Escalation
	s.locked(func() {
		request = s.escalation(store.KindApproval, f)
		request.Routes = r.guard.contract.Routes(contract.Subject{Name: s.tool}, f.Class, true)
		if r.held[request.Topic] == "" {
			if r.held == nil {
				r.held = map[string]string{}
			}
			r.held[request.Topic] = r.nextID()
			r.emit(&trace.Event{Type: trace.Note, ID: r.held[request.Topic], Text: s.tool + " is held for approval: " + excerpt(s.arguments), Detail: &trace.Detail{}}, nil)
			s.tell(request, r.held[request.Topic])
		}
	})
	saved, err := s.open(ctx, request)
	if err != nil {
		return s.refuse(ctx, s.ledgerRefusal(err))
	}
	if f.Escalation = saved.ID; saved.Decision.Choice == store.Approve {
		return s.send(ctx)
	}
	if saved.State != store.Open {
		s.locked(func() { f = cmp.Or(s.heed(&saved), f) })
	}
	if f.Waiting && s.failedAt.IsZero() {
		return s.carryOut(ctx, Next{Action: Stop, Failure: f})
	}
	return s.refuse(ctx, f)
}

// consult looks for an answer to the step's earlier handover. It returns a refusal if the answer is no.
func (s *Step) consult(ctx context.Context) (f *failure.Error) {
	g := s.run.guard
	var topic string
	s.locked(func() {
		if topic = s.topic(store.KindFailure); g.contract.Family(s.episode.Situation().Class) == failure.FamilyWaiting {
			topic = s.topic(store.KindQuestion)
		}
	})
	if e, err := g.store.Current(ctx, topic); err == nil && !s.stoppedAnotherRun(&e) {
		s.locked(func() {
			if s.follow(&e); e.State != store.Open {
				f = s.heed(&e)
			}
		})
	}
	return f
}

// heed applies a decision or an expiry. It returns a refusal, or nil if the step may go on.
func (s *Step) heed(e *store.Escalation) *failure.Error {
	r, d := s.run, e.Decision
	s.noteDecision(e)
	said := ""
	if d.Text != "" {
		said = " They said: " + masked(d.Text)
	}
	var f *failure.Error
	switch d.Choice {
	case store.Deny:
		f = s.refusal(failure.UserRejected, masked(d.By)+" has denied this call."+said, "Ask for something else. The denial stands for this call until it expires.")
		f.Record.Location, f.Escalation = failure.LocationAuthorization, e.ID
		return f
	case store.Stop:
		r.stop(d.By)
		f = s.stoppedRefusal(s.atRisk())
	case "":
		f = s.refusal(failure.UserRejected, "Nobody answered before the request expired.", "Call the step again to ask once more.")
		f.Record.Location, f.Escalation = failure.LocationAuthorization, e.ID
	default:
		// A person's word is a new start, for the steps around this one too.
		if *s.budget = (budget{}); !s.failedAt.IsZero() {
			s.failedAt = r.guard.clock.Now()
		}
		if e.Kind == store.KindQuestion {
			s.answer = d.Text
		}
	}
	r.journal.Closed = append(r.journal.Closed, e.ID)
	r.save(soon)
	return f
}

// noteDecision puts a person's decision in the trace, once.
func (s *Step) noteDecision(e *store.Escalation) {
	r := s.run
	if e.State != store.Decided && e.State != store.Expired || r.announced["decided:"+e.ID] {
		return
	}
	if r.announced == nil {
		r.announced = map[string]bool{}
	}
	r.announced["decided:"+e.ID] = true
	after := cmp.Or(r.held[e.Topic], e.ID)
	if delete(r.held, e.Topic); e.Kind != store.KindApproval && s.episode != nil {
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
		text = "Nobody answered in time, which counts as a denial."
	}
	r.emit(&trace.Event{Type: trace.HumanResponse, Text: text, Detail: &trace.Detail{After: after, Response: response}}, nil)
}

func (r *Run) stop(by string) {
	r.stoppedBy = cmp.Or(by, "A person")
	r.wary.Store(true)
}
