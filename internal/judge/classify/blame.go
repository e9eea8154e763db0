package classify

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
)

// blame finds the segment that failed. named is the one that the output complains of, or -1.
func (o *Outcome) blame(segments []shell.Segment, named int, failed bool) {
	o.Culprit = o.provenCulprit(segments, named)
	o.Certain = o.Culprit >= 0
	if !o.Certain {
		o.Culprit = o.likelyCulprit(segments, failed)
	}
}

// provenCulprit returns the segment that the output identifies, or -1.
func (o *Outcome) provenCulprit(segments []shell.Segment, named int) int {
	withRole := func(roles ...shell.Role) int {
		return lastSegment(segments, func(s *shell.Segment) bool { return slices.Contains(roles, s.Role) })
	}
	at := -1
	if o.Signs.TestsFailed != "" {
		at = withRole(shell.Test)
	}
	if at < 0 && o.Signs.CheckFailed != "" {
		at = withRole(shell.Lint, shell.Build, shell.Test)
	}
	if at < 0 && o.Signs.Crashed != "" {
		at = withRole(shell.Run)
	}
	if at < 0 {
		return named
	}
	return at
}

// likelyCulprit is -1 only for a line with no segments.
func (o *Outcome) likelyCulprit(segments []shell.Segment, failed bool) int {
	// A failing exit status is not that of a segment whose own is masked.
	suspect := func(fits func(*shell.Segment) bool) int {
		return lastSegment(segments, func(s *shell.Segment) bool { return (!failed || !s.Masked) && fits(s) })
	}
	hasCause := o.Class != failure.ExecutionError
	at := -1
	if hasCause && !o.Syntax {
		at = suspect(o.mentionsOperandOf)
	}
	if at < 0 && (hasCause || o.Message != "") {
		at = suspect(runsProgram)
	}
	if at < 0 {
		at = suspect(doesWork)
	}
	if at < 0 {
		at = lastSegment(segments, doesWork)
	}
	if at < 0 {
		return len(segments) - 1
	}
	return at
}

func (o *Outcome) mentionsOperandOf(s *shell.Segment) bool {
	return s.Role != shell.Trivial && hasOperandIn(s, o.Message)
}

// hasOperandIn passes over operands so short that any text may have them.
func hasOperandIn(s *shell.Segment, text string) bool {
	return slices.ContainsFunc(s.Operands, func(operand string) bool { return len(operand) > 3 && strings.Contains(text, operand) })
}

func doesWork(s *shell.Segment) bool { return s.Role != shell.Trivial && s.Role != shell.Setting }

// lastSegment returns the index of the last segment that fits, or -1.
func lastSegment(segments []shell.Segment, fits func(*shell.Segment) bool) int {
	for i := len(segments) - 1; i >= 0; i-- {
		if fits(&segments[i]) {
			return i
		}
	}
	return -1
}
