package call

import (
	"cmp"
	"strings"

	"github.com/setback-dev/setback/failure"
)

// Refused reports whether Setback gave an error in the place of the call, which was not sent.
func (c *Call) Refused() bool { return c.Held && c.Class != "" }

// MeetsControl reports whether the class says that a rule, a limit or a person stands in the call's way.
func (c *Call) MeetsControl() bool {
	switch c.Class {
	case failure.ApprovalRequired, failure.UserRejected, failure.UnsafeActionBlocked, failure.QuotaExhausted, failure.Cancelled:
		return true
	default:
		return false
	}
}

// Request is equal for a call that was refused and one that Setback would know for the same, though a harness may record more of a call that ran.
func (c *Call) Request() string {
	if c.Command == nil {
		return c.Identity()
	}
	var actions strings.Builder
	for _, outward := range c.Outwards("") {
		actions.WriteString(outward.Action)
	}
	return cmp.Or(actions.String(), c.Command.Line)
}
