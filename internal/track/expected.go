package track

import (
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/shell"
	"github.com/setback-dev/setback/internal/words"
)

// NothingAvailable is the reason given for an empty search that may simply be the answer.
const NothingAvailable = "finding nothing answers the question"

// whyExpected gives the reasons that need no hindsight.
func (s *Step) whyExpected() string {
	switch {
	case s.contract.Expects(s.Subject, s.Class, s.variables):
		return "the contract lists it"
	case s.Class == failure.Cancelled && words.Of(s.Message).Shared(siblingWords) > 0:
		return "cancelled because a call issued with it failed"
	case s.Tool.Polls && (s.Class == failure.Timeout || s.Class == failure.EmptyRetrieval || words.Of(s.Message).Shared(runningWords) > 0):
		return "a poll of something that is still running"
	case s.Command != nil && s.Command.Main != nil:
		return s.whyCommandExpected()
	case s.Class == failure.EmptyRetrieval && s.emptyIsAnAnswer():
		return NothingAvailable
	}
	return ""
}

var (
	siblingWords      = words.Of("sibling parallel")
	runningWords      = words.Of("running pending progress queued ready processing")
	endlessWords      = words.Of("dev start serve server runserver watch")
	availabilityWords = words.Of("flight hotel available availability seat slot room inventory stock")
)

// emptyIsAnAnswer tells a search by filters, which may rightly find nothing, from one in words, which may be badly put.
func (s *Step) emptyIsAnAnswer() bool {
	switch {
	case s.Kind == SearchCode:
		return true
	case s.Hidden && s.Call.Result.Status != string(failure.EmptyRetrieval) && s.query() == "":
		return !s.Ruled
	}
	return s.query() == "" && s.name().nouns.Shared(availabilityWords) > 0
}

func (s *Step) whyCommandExpected() string {
	c, main := s.Command, s.Command.Main
	// Anything else is a fault in the asking, not an answer.
	absent := s.Class == failure.NotFound || s.Class == failure.EmptyRetrieval || s.Class == failure.ExecutionError || s.Class == failure.CheckFailed
	switch {
	case s.Class == failure.Timeout && strings.Contains(main.Context, "timeout ") && words.Of(main.Words...).Shared(endlessWords) > 0 && !main.Role.Checks():
		return "a program that runs until stopped was given a set time"
	case c.garbled || s.Class == failure.UserRejected || s.Class == failure.SchemaError || s.Class == failure.Timeout:
		return ""
	case main.Asked:
		return "the command itself tests for this failure"
	case s.Class == failure.EmptyRetrieval:
		return "a search that matched nothing"
	case main.Role == shell.Probe && (absent || s.Class == failure.MissingDependency || s.Class == failure.AuthenticationFailed):
		return "the exit status answers the question asked"
	case !main.Role.Reads() || !absent:
		return ""
	case main.Quiet:
		return "a look with its errors silenced"
	// An unquoted pattern that the shell rejects stops the command from asking anything.
	case strings.Contains(s.Message, "no matches found") && main.Name != "ls":
		return ""
	case main.Role == shell.Lookup && s.Class == failure.NotFound:
		return "a check of whether something exists"
	case s.Class == failure.NotFound && len(main.Operands) > 1 && strings.HasPrefix(s.Message, main.Program()+":") && printsResults(s.Call.Result.Text(), main.Program()):
		return "one of several paths was missing, and the others gave results"
	}
	return ""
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
