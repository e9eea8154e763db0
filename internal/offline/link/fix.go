package link

import (
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// mayFix reports whether a write could have been meant to cure a failure.
func mayFix(e *episode.Episode, write *call.Call) bool {
	failed, g := e.Latest(), e.Latest().Segment()
	switch {
	case failed.Class == failure.CheckFailed, savesAsScript(failed, write):
		return true
	case g != nil && g.Script != "" && mentionsFile(g.Script, write.Written()):
		return true
	case !isFresh(e) || !mayHaveLocalCause(failed):
		return false
	// One service's call is not taken to mend another's.
	case failed.Kind == call.General && write.Kind == call.General:
		return shareOfCode(failed, write) > 0
	// Code fails for reasons that lie in any file.
	case failed.Class == failure.ExecutionError && g != nil && g.Role == shell.Run:
		return true
	case failed.Class == failure.MissingDependency && installs(write):
		return true
	}
	// A service's key or software is not mended by a write that merely shares a word with the request.
	lacksAccess := failed.Class == failure.AuthenticationFailed || failed.Class == failure.PermissionDenied || failed.Class == failure.MissingDependency
	if failed.Kind == call.General && lacksAccess {
		return mentionsFile(failed.Call.Result.Text(), write.Written())
	}
	// Sooner or later some write shares a word with any error, so only the first is taken that way.
	sharesWord := e.Since().Changes == 0 && write.Content().Shared(failed.Topic()) > 0
	return sharesWord || mentionsFile(failed.Call.Result.Text(), write.Written())
}

// savesAsScript reports whether a write puts into a file the code that failed on a command line.
func savesAsScript(failed, write *call.Call) bool {
	if failed.Command == nil || write == nil || write.Kind != call.EditFile {
		return false
	}
	isInline := isUnparsed(failed) || (failed.Segment() != nil && failed.Segment().Inline != "")
	return isInline && failed.Content().Within(write.Content()) >= reworded
}

// runsSavedScript reports whether c runs, with success, the file into which the failed code was put.
func runsSavedScript(e *episode.Episode, c *call.Call) bool {
	g := c.Segment()
	ranScript := g != nil && g.Script != "" && c.Succeeded() && c.Command.Shows(g)
	return ranScript && savesAsScript(e.Latest(), e.Fix) && mentionsFile(g.Script, e.Fix.Written())
}

// mayHaveLocalCause reports whether something that the agent can change, other than the call, may be behind a failure.
func mayHaveLocalCause(failed *call.Call) bool {
	switch failed.Class {
	case failure.MissingDependency:
		return true
	case failure.ExecutionError, failure.Conflict, failure.Unknown, failure.ToolUnavailable, failure.AuthenticationFailed, failure.PermissionDenied:
		if g := failed.Segment(); g != nil {
			return !g.Role.Reads() && !failed.Command.Garbled
		}
		return failed.Kind == call.General
	}
	return false
}

func installs(c *call.Call) bool {
	return c.Command != nil && slices.ContainsFunc(c.Command.Segments, func(g shell.Segment) bool {
		return slices.Contains([]string{"install", "add", "sync", "ci"}, taskOf(&g)) && g.Program() != "git"
	})
}
