package audit

import (
	"cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
)

// listUnread lists what the audit could not see.
func (a *auditor) listUnread() {
	note := func(u trace.Unread) {
		u.What, u.File = label(u.What), cmp.Or(u.File, a.run.Source)
		a.out.Unread = append(a.out.Unread, u)
		a.out.MarkIncomplete()
	}
	for _, u := range a.run.Unread {
		note(u)
	}
	if lost := a.run.Unanswered(); lost.Count > 0 {
		note(lost)
	}
}

// MarkIncomplete denies the run a clean bill: a failure may be in the part that was not understood.
func (r *Run) MarkIncomplete() {
	r.Incomplete = true
	if r.Status == failure.StatusSucceeded {
		r.Status = failure.StatusUnknown
	}
}
