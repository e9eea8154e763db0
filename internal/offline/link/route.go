package link

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// isRoute reports whether c, a call to another tool, goes after the same result.
func (l *Loose) isRoute(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	if !e.MayStandIn(c) || c.Kind == call.Model {
		return false
	}
	sameTarget := c.Target() != "" && c.Target() == failed.Target()
	switch {
	case isDeclaredFallback(e, c), sameTarget && e.HasTried(c.Call.Name):
		return true
	case failed.Class == failure.UnknownTool:
		return namesToolRightly(e, c)
	case readsSavedOutput(failed, c), fetchesSamePage(failed, c):
		return true
	case failed.Kind != call.General || c.Kind != call.General:
		return l.isFileRoute(e, c)
	case failed.IsKnownWrite() || c.IsKnownWrite():
		return !failed.Reads() && !c.Reads() && isSameChange(failed, c)
	case failed.Query() != "":
		asked := words.Of(failed.Query())
		return asked.Within(c.Content()) >= reworded && (c.Query() != "" || len(asked) >= shortestTopic)
	}
	return l.isSameLookup(failed, c)
}

// MakesNeedless reports whether an earlier look-up got what a failed one asks for or, if that one
// only found nothing, was another of a series of searches with the same tool.
func MakesNeedless(earlier, failed *call.Call) bool {
	switch {
	case earlier.Agent != failed.Agent || !earlier.Succeeded() || failed.IsKnownWrite():
		return false
	case failed.Query() == "" || earlier.Query() == "":
		likeNamed := earlier.Name() != failed.Name() && failed.Phrase().Nouns.Likeness(earlier.Phrase().Nouns) >= sameOperands
		return likeNamed && failed.Content().Within(earlier.Content()) >= sameOperands
	case failed.FoundNothing() && earlier.Name() == failed.Name():
		return true
	}
	return words.Of(earlier.Query()).Likeness(words.Of(failed.Query())) >= nearlyEqual
}

// isDisowned reports whether the agent goes on to say that it could not get what a search was for.
// Its own word proves no recovery, but it does disprove one.
func (l *Loose) isDisowned(failed *call.Call) bool {
	if failed.Query() == "" {
		return false
	}
	asked := words.Of(failed.Query())
	return slices.ContainsFunc(classify.Clauses(l.past.ComingAnswer()), func(c classify.Clause) bool {
		return c.Is(classify.Inability) && asked.Within(c.Words()) >= reworded
	})
}

// isDeclaredFallback reports whether c can be the fallback that was declared without a name.
func isDeclaredFallback(e *episode.Episode, c *call.Call) bool {
	if e.Declared().Parent() != failure.Fallback || e.DeclaredTool() != "" {
		return false
	}
	readsForWrite := c.Reads() && e.Latest().IsKnownWrite()
	return !readsForWrite && !isUnrelated(e.Latest(), c)
}

// namesToolRightly reports whether c is what a call to a tool that does not exist was meant to be.
func namesToolRightly(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	sameNature := failed.Tool.Effect == "" || c.Tool.Effect == "" || failed.Reads() == c.Reads()
	alike := failed.Phrase().Nouns.Shared(c.Phrase().Nouns) > 0 || failed.Content().Likeness(c.Content()) >= reworded
	return sameNature && alike && isFresh(e) && e.Since().Answers == 0
}

// releasesWrite reports whether c gives the code or the approval that a write waited for, and is told that the write went through.
func releasesWrite(failed, c *call.Call) bool {
	waited := failed.Class == failure.AuthenticationFailed || failed.Class == failure.ApprovalRequired
	if !waited || failed.Reads() || !c.Succeeded() || !offersProof(c) {
		return false
	}
	reply := c.Call.Result.Text()
	told := words.Of(reply[:min(len(reply), mostText)]).Without(words.Of(c.Name()))
	return told.Has(failed.Phrase().Verb) || told.Shared(failed.Phrase().Nouns) > 0 || slices.ContainsFunc(failed.Pairs(), func(pair string) bool {
		_, value, _ := strings.Cut(pair, "=")
		return len(value) >= shortestRespelt && words.Of(value).Within(told) == 1
	})
}

// signsInAgain reports whether c offers proof of who the caller is, after a call lacked it, and is not turned away.
func signsInAgain(failed, c *call.Call) bool {
	accepted := c.Succeeded() || (c.Failed() && c.Class != failure.AuthenticationFailed)
	return failed.Class == failure.AuthenticationFailed && accepted && c.Name() != failed.Name() && offersProof(c)
}

var releaseVerbs = words.List{Text: "verify confirm approve authorize"}

// offersProof reports whether a tool is named for giving a code or an approval.
func offersProof(c *call.Call) bool { return words.Of(c.Name()).Shared(releaseVerbs.Set()) > 0 }

// readsSavedOutput reports whether c reads the file to which a result that was too long had been moved.
func readsSavedOutput(failed, c *call.Call) bool {
	if failed.Class != failure.ContextOverflow {
		return false
	}
	read, _ := c.Files()
	return slices.ContainsFunc(slices.Concat(read, searched(c)), func(file string) bool {
		return strings.ContainsAny(file, `/\`) && path.Ext(file) != "" && strings.Contains(failed.Call.Result.Text(), file)
	})
}

// fetchesSamePage reports whether c gets the URL that a read could not.
func fetchesSamePage(failed, c *call.Call) bool {
	// A tool that is given more than an address may be filling in a form.
	onlyFetches := failed.Reads() || (!failed.Tool.Effect.Accumulates() && len(failed.Pairs()) == 1)
	if !onlyFetches || c.Tool.Effect.Accumulates() || c.Phrase().Sense == call.Undoes {
		return false
	}
	// A fetch that prints nothing behind a pipe may have failed as well.
	if g := c.Segment(); g != nil && c.Succeeded() && !c.Command.Shows(g) {
		return false
	}
	return anyPair(urls(failed), urls(c), func(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") })
}

func urls(c *call.Call) []string {
	list := c.Targets()
	if g := c.Segment(); g != nil && g.Role.Reads() {
		list = g.Operands
	}
	isURL := func(text string) bool { return strings.Contains(text, "://") }
	if !slices.ContainsFunc(list, isURL) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list), func(text string) bool { return !isURL(text) })
}

// isSameLookup reports whether two tools that may only read are asked for one thing.
func (l *Loose) isSameLookup(failed, c *call.Call) bool {
	from, to := call.BareName(failed.Name()), call.BareName(c.Name())
	if stem, _, found := strings.Cut(from, "_by_"); found && strings.HasPrefix(to, stem) {
		return true
	}
	sameTarget := failed.Target() != "" && failed.Target() == c.Target()
	sameValues := !c.HasOtherTarget(failed) && failed.Content().Within(c.Content()) >= nearlyEqual
	isFile := sameTarget && strings.ContainsAny(failed.Target(), "/.")
	switch {
	case !sameTarget && !sameValues:
		return false
	case failed.Phrase().Nouns.Within(c.Phrase().Nouns) == 1, isFile && failed.Reads() && c.Reads():
		return true
	}
	return l.isOtherProvider(failed, c)
}

// isOtherProvider reports whether a tool with a like name is tried after a failure that was not the request's fault.
func (l *Loose) isOtherProvider(failed, c *call.Call) bool {
	toolAtFault := l.contract.Retry(failed.Class) == failure.RetryAfterDelay || failed.Class == failure.QuotaExhausted || failed.Class == failure.EmptyRetrieval
	wanted, offered := failed.Phrase(), c.Phrase()
	alike := (wanted.Head != "" && wanted.Head == offered.Head) || wanted.Nouns.Likeness(offered.Nouns) >= sameOperands
	return toolAtFault && alike && failed.Reads() == c.Reads()
}

// isSameChange reports whether two different writes were given much the same arguments.
func isSameChange(failed, c *call.Call) bool {
	if c.Phrase().Sense == call.Undoes && failed.Phrase().Sense != call.Undoes {
		return false
	}
	asked, given := failed.Pairs(), c.Pairs()
	if asked.Shared(given) < fewestSharedArguments {
		return false
	}
	// A tool that takes fewer arguments has the ones that matter, if it has most of them.
	return asked.Within(given) >= nearlyEqual || (given.Within(asked) >= sameOperands && asked.Shared(given) > fewestSharedArguments+1)
}

// isFileRoute reports whether one of a file tool and a shell did what the other could not.
func (l *Loose) isFileRoute(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	read, written := failed.Files()
	if g := failed.Segment(); g != nil {
		read, written = call.FilesOf(g)
	}
	nowRead, nowWritten := c.Files()
	switch {
	case failed.Kind == call.EditFile && writesWithCode(c, written):
		return true
	case failed.Kind == call.ReadFile && failed.Class != failure.NotFound && readsWithCode(c, read):
		return true
	// A file that is too large to read is searched instead.
	case failed.Class == failure.ContextOverflow && anyPair(read, searched(c), call.SamePath):
		return true
	// The harness's own search does what a missing program was to.
	case failed.Class == failure.MissingDependency && c.Kind == call.SearchCode && anyPair(searched(failed), searched(c), call.SamePath):
		return true
	// Creating a file that was not there is what the failed read was for.
	case failed.Class == failure.NotFound && anyPair(read, nowWritten, call.SamePath):
		return true
	}
	return anyPair(read, nowRead, l.pathTest(e)) || anyPair(written, nowWritten, call.SamePath)
}

// writesWithCode reports whether a command runs inline code that writes one of some files.
func writesWithCode(c *call.Call, files []string) bool {
	return c.Command != nil && slices.ContainsFunc(c.Command.Segments, func(g shell.Segment) bool {
		return g.Role == shell.Run && call.WritesFiles(g.Inline) && mentionsFile(g.Inline, files)
	})
}

// readsWithCode reports whether a command gives one of some files to inline code or to another program.
func readsWithCode(c *call.Call, files []string) bool {
	return c.Command != nil && slices.ContainsFunc(c.Command.Segments, func(g shell.Segment) bool {
		return (g.Role == shell.Run || g.Role == shell.Other) && mentionsFile(g.Inline+" "+strings.Join(g.Operands, " "), files)
	})
}

func mentionsFile(text string, files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return strings.Contains(text, path.Base(call.CleanPath(file))) })
}

// searched lists the paths, among other words, that a search was given.
func searched(c *call.Call) (paths []string) {
	if c.Kind == call.SearchCode {
		return []string{c.Input().Any("path", "paths").Str()}
	}
	if c.Command != nil {
		for _, g := range c.Command.Segments {
			if g.Role == shell.Search {
				paths = append(paths, g.Operands...)
			}
		}
	}
	return paths
}
