package call

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
)

// NothingAvailable is the reason given for an empty search that may simply be the answer.
const NothingAvailable = "finding nothing answers the question"

// whyExpected gives the reasons that need no hindsight.
func (c *Call) whyExpected() string {
	switch {
	case c.contract.Expects(c.Subject, c.Class, c.Variables):
		return "the contract lists it"
	case c.Class == failure.Cancelled && words.Of(c.Message).Shared(siblingWords.Set()) > 0:
		return "cancelled because a call issued with it failed"
	case c.Tool.Polls && (c.Class == failure.Timeout || c.Class == failure.EmptyRetrieval || words.Of(c.Message).Shared(runningWords.Set()) > 0):
		return "a poll of something that is still running"
	case c.Command != nil && c.Command.Main != nil:
		return c.whyCommandExpected()
	case c.Class == failure.EmptyRetrieval && c.emptyIsAnAnswer():
		return NothingAvailable
	}
	return ""
}

var (
	siblingWords = words.List{Text: "sibling parallel"}
	runningWords = words.List{Text: "running pending progress queued ready processing"}
	endlessWords = words.List{Text: "dev start serve server runserver watch"}
)

// emptyIsAnAnswer tells a search by filters, which may rightly find nothing, from one in words, which may be badly put.
func (c *Call) emptyIsAnAnswer() bool {
	calledAFailure := c.Ruled || c.Call.Result.Status == string(failure.EmptyRetrieval)
	return c.Kind == SearchCode || (c.Query() == "" && !calledAFailure)
}

func (c *Call) whyCommandExpected() string {
	cmd, main := c.Command, c.Command.Main
	// Anything else is a fault in the asking, not an answer.
	absent := c.Class == failure.NotFound || c.Class == failure.EmptyRetrieval || c.Class == failure.ExecutionError || c.Class == failure.CheckFailed
	switch {
	case c.Class == failure.Timeout && isTimedServer(main):
		return "a program that runs until stopped was given a set time"
	case cmd.Line == "C-c" || cmd.Line == "\x03":
		return "the agent interrupted its own program"
	case cmd.Garbled || c.Class == failure.UserRejected || c.Class == failure.SchemaError || c.Class == failure.Timeout:
		return ""
	case main.Asked:
		return "the command itself tests for this failure"
	case c.Class == failure.EmptyRetrieval:
		return "a search that matched nothing"
	case main.Role == shell.Probe && (absent || c.Class == failure.MissingDependency || c.Class == failure.AuthenticationFailed):
		return "the exit status answers the question asked"
	case !main.Role.Reads() || !absent:
		return ""
	case main.Quiet:
		return "a look with its errors silenced"
	// An unquoted pattern that the shell rejects stops the command from asking anything.
	case strings.Contains(c.Message, "no matches found") && main.Name != "ls":
		return ""
	case main.Role == shell.Lookup && c.Class == failure.NotFound:
		return "a check of whether something exists"
	case c.Class == failure.NotFound && c.missesOneOfMany(main):
		return "one of several paths was missing, and the others gave results"
	}
	return ""
}

func isTimedServer(s *shell.Segment) bool {
	return strings.Contains(s.Context, "timeout ") && !s.Role.Checks() && words.Of(s.Words...).Shared(endlessWords.Set()) > 0
}

func (c *Call) missesOneOfMany(s *shell.Segment) bool {
	return len(s.Operands) > 1 && strings.HasPrefix(c.Message, s.Program()+":") && printsResults(c.Call.Result.Text(), s.Program())
}

// printsResults reports whether output has a line that is not the program's complaint.
func printsResults(output, program string) bool {
	for line := range strings.Lines(output) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, program+":") {
			return true
		}
	}
	return false
}
