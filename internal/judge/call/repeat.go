package call

import (
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// What must be known exactly of a call before its repeat can be called useless.

// ExactKey is equal for two calls that differ at most in how the model explains them.
func (c *Call) ExactKey() string {
	var view contract.View
	if c.Kind == Shell || c.Kind == EditFile {
		view.Without = []string{"description", "instruction"}
	}
	return c.Call.Name + " " + view.Hash(c.Arguments())
}

// MayChange reports whether the call could alter another's result, were it only by letting time pass.
func (c *Call) MayChange() bool {
	if c.Command == nil || c.Tool.Polls {
		return !c.Reads() || c.Waits()
	}
	commands := c.Command.Commands()
	changes := func(g shell.Segment) bool { return g.Changes() && (g.Name != "cd" || len(commands) == 1) }
	return c.Waits() || slices.ContainsFunc(commands, changes)
}

// Waits reports whether the call waits for something, or for someone.
func (c *Call) Waits() bool {
	if c.Command == nil || c.Tool.Polls {
		return c.Tool.Polls || c.Kind == Handoff || strings.EqualFold(c.Call.Name, "sleep")
	}
	return slices.ContainsFunc(c.Command.Segments, func(g shell.Segment) bool { return g.Name == "sleep" || g.Name == "wait" || g.Name == "start-sleep" })
}

// FailedForCertain is false of a failure that is only read from a result's words, unless they are a check's own summary.
func (c *Call) FailedForCertain() bool {
	isStated := !c.Hidden || c.Ruled || (c.RunsCheck() && c.Class == failure.CheckFailed)
	return c.Failed() && isStated && c.Class != failure.Cancelled
}

// passingDetail is a clock's time, a duration or a memory address.
var passingDetail = words.Pattern(`\d\d[:_]\d\d[:_]\d\d[._\d]*|[\d.]+ ?(?:ns|µs|ms|m?sec(?:onds?)?|milliseconds|s)\b|duration_ms:? [\d.]+|0x[0-9a-f]{6,}`)

// ExactResult is equal for two results that differ at most in such details, and in the order of their lines,
// which two streams or parallel tests leave to chance.
func (c *Call) ExactResult() string {
	result := c.Call.Result
	lines := strings.Split(strings.TrimSpace(result.Text()), "\n")
	for i, line := range lines {
		if words.HasDigit(line) {
			lines[i] = passingDetail().ReplaceAllLiteralString(line, "")
		}
	}
	slices.Sort(lines)
	if result.ExitCode != nil {
		lines = append(lines, strconv.Itoa(*result.ExitCode))
	}
	return contract.Digest([]byte(strings.Join(lines, "\n")))
}

// IsNamed reports whether the contract describes the call, or requires or orders any part of it.
func (c *Call) IsNamed() bool {
	names := func(s contract.Subject) bool { return c.contract.Requires(s) || c.contract.InOrder(s) }
	if c.Tool.Described || names(c.Subject) {
		return true
	}
	return c.Command != nil && slices.ContainsFunc(c.Command.Segments, func(g shell.Segment) bool {
		return names(contract.Subject{Name: c.Subject.Name, Command: strings.Join(g.Words, " ")})
	})
}
