package contract

import (
	"slices"
	"time"

	"github.com/setback-dev/setback/failure"
)

// Who is told of a live failure, and when.

// DefaultRoute is who is notified where the contract names nobody.
const DefaultRoute = "default"

// Routes names who is notified of a failure. Where no route matches, that is the default for
// what only an operator can resolve: urgent matters, such as a spent budget, and credentials.
func (c *Contract) Routes(s Subject, class failure.Class, urgent bool) (names []string) {
	for _, r := range c.doc.Routes {
		forClass := r.Classes == nil || c.inList(r.Classes, class)
		forTool := r.Tool == "" || MatchesTool(r.Tool, s.Name)
		if forClass && forTool && !slices.Contains(names, r.Notify) {
			names = append(names, r.Notify)
		}
	}
	if names == nil && (urgent || needsOperator(class)) {
		return []string{DefaultRoute}
	}
	return names
}

func needsOperator(class failure.Class) bool {
	switch class {
	case failure.AuthenticationFailed, failure.PermissionDenied, failure.QuotaExhausted, failure.ApprovalRequired:
		return true
	default:
		return false
	}
}

// RouteNames lists the names that the contract's routes use.
func (c *Contract) RouteNames() (names []string) {
	for _, r := range c.doc.Routes {
		if !slices.Contains(names, r.Notify) {
			names = append(names, r.Notify)
		}
	}
	return names
}

// NoticeWhileTrying says who hears of a step that is still being tried.
func (c *Contract) NoticeWhileTrying(s *Situation, step *LiveStep) Notice {
	return Notice{ToInbox: step.mayReachInbox(), Routes: c.Routes(s.Subject, s.Class, true)}
}

// NoticeDueIn returns when a person must be told of a failure, so that they hear within the contract's limit. It is false if there is none.
func (c *Contract) NoticeDueIn(s *Situation) (time.Duration, bool) {
	within := time.Duration(c.doc.Escalation.Within)
	margin := min(within/10, time.Second)
	return within - margin - s.Spent.Time, within > 0
}

// OwesNotice reports whether a person is still to be told, once that is due.
func (c *Contract) OwesNotice(s *Situation) bool {
	return !s.Told && c.passes(s, Move{Decision: failure.EscalateToHuman})
}
