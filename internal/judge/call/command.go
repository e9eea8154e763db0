package call

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/classify"
)

// Command is the shell side of a call.
type Command struct {
	Line string
	shell.Script
	// Main is the segment that failed or, after a success, the one that matters most.
	Main  *shell.Segment
	Signs classify.Signs

	// ran counts the leading segments that are known to have worked.
	ran int
	// Garbled means that the shell could not make sense of the line.
	Garbled bool
	// exitKnown and printed describe the result.
	exitKnown, printed bool
}

// IsTest reports whether a segment runs tests, through a runner or as a script. It may be nil.
func IsTest(g *shell.Segment) bool {
	return g != nil && (g.Role == shell.Test || (g.Role == shell.Run && shell.IsTestFile(g.Script)))
}

func weight(r shell.Role) int {
	switch {
	case r == shell.Trivial || r == shell.Setting:
		return 0
	case r.Reads():
		return 1
	case r == shell.Send:
		return 4
	case r.Checks():
		return 3
	}
	return 2
}

func (c *Command) chooseMain() {
	for i := range c.Segments {
		if c.Main == nil || weight(c.Segments[i].Role) > weight(c.Main.Role) {
			c.Main = &c.Segments[i]
		}
	}
}

// everySegment points to the line's own segments, and then to those that it substitutes.
func (c *Command) everySegment() (list []*shell.Segment) {
	for i := range c.Segments {
		list = append(list, &c.Segments[i])
	}
	for _, substituted := range c.Commands()[len(c.Segments):] {
		list = append(list, &substituted)
	}
	return list
}

// Ran returns the segments that are known to have run without failing.
func (c *Command) Ran() []shell.Segment { return c.Segments[:c.ran] }

func (c *Command) changedBeforeFailing() bool {
	return slices.ContainsFunc(c.Ran(), func(s shell.Segment) bool { return s.Changes() && s.Role != shell.Setting && !s.Role.Checks() })
}

// HasResult reports whether the trace has either an exit status or some output.
func (c *Command) HasResult() bool { return c.exitKnown || c.printed }

// Shows reports whether the result is evidence that a segment passed. A masked
// exit status is not, unless the output bears it out.
func (c *Command) Shows(s *shell.Segment) bool {
	exitSeen := c.exitKnown && !s.Masked
	// These say nothing unless they fail.
	complainsAloud := s.Role == shell.Edit || (s.Role == shell.Write && !s.Quiet)
	if exitSeen || complainsAloud {
		return true
	}
	if s.Quiet && !c.printed {
		return false
	}
	// Compilers and linters are silent when all is well, but a filter that selects lines can silence anything.
	selects := slices.ContainsFunc(s.Filters, func(f string) bool { return strings.HasPrefix(f, "grep") || strings.HasPrefix(f, "rg ") })
	if s.Role.Checks() {
		return c.Signs.Passed != "" || (s.Role != shell.Test && !selects && !s.Quiet)
	}
	return c.printed
}
