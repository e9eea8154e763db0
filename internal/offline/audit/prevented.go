package audit

import (
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Prevention is a kind of thing that Setback prevents.
type Prevention string

// The preventions.
const (
	// Repeat is a call that would have failed as before.
	Repeat Prevention = "repeat"
	// Resend is a write whose earlier attempt may have taken effect, and Duplicate one whose earlier attempt did.
	Resend    Prevention = "resend"
	Duplicate Prevention = "duplicate"
	// Approval is a call that was held for a person, and Blocked one that was refused for any other reason.
	Approval Prevention = "approval"
	Blocked  Prevention = "blocked"
	// Answer is an answer that was held back.
	Answer Prevention = "answer"
)

// Preventions lists them in the order in which reports do.
func Preventions() []Prevention {
	return []Prevention{Repeat, Resend, Duplicate, Approval, Blocked, Answer}
}

// Prevented is a call that Setback did not send, or an answer that it held back.
type Prevented struct {
	Cite
	Kind      Prevention    `json:"kind"`
	Operation string        `json:"operation"`
	Class     failure.Class `json:"class"`
	// Step shows the call, or the answer.
	Step string `json:"step"`
}

func isHeldAnswer(e *trace.Event) bool { return e.Type == trace.FinalAnswer && e.Detail.Held }

func (a *auditor) listPrevented() {
	for i, s := range a.steps {
		switch e := &a.run.Events[i]; {
		case s != nil && s.Held && a.inFocus(s):
			a.out.Prevented = append(a.out.Prevented, Prevented{a.cite(e, s.Number), a.preventionOf(s), label(s.Operation()), s.Class, describe(s)})
		case isHeldAnswer(e) && a.inFocus(nil):
			a.out.Prevented = append(a.out.Prevented, Prevented{Cite: a.cite(e, 0), Kind: Answer, Step: redact.Excerpt(e.Text, messageLength)})
		}
	}
}

func (a *auditor) preventionOf(held *call.Call) Prevention {
	switch effect := held.Diagnosis.Effect; {
	case effect == failure.EffectOccurred:
		return Duplicate
	case held.Class == failure.ApprovalRequired:
		return Approval
	case effect.Unsettled():
		return Resend
	}
	// A tool may itself have run out of quota, or been cancelled.
	if earlier := a.lastSent(held); earlier != nil && (earlier.Class == held.Class || !held.MeetsControl()) {
		return Repeat
	}
	return Blocked
}

// lastSent returns the latest of the recent calls that had the same operation or request, or nil.
func (a *auditor) lastSent(held *call.Call) *call.Call {
	const recent = 512
	for i := held.Index - 1; i >= max(held.Index-recent, 0); i-- {
		s := a.steps[i]
		sentToSameTool := s != nil && !s.Held && s.Name() == held.Name()
		if sentToSameTool && (s.Operation() == held.Operation() || s.Request() == held.Request()) {
			return s
		}
	}
	return nil
}
