package link

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// candidates returns the segments of c that could be an attempt: the one that failed, or else all.
func candidates(c *call.Call) []shell.Segment {
	if c.Class != "" && c.Segment() != nil {
		return []shell.Segment{*c.Segment()}
	}
	return c.Command.Segments
}

func (l *Loose) commandScore(e *episode.Episode, c *call.Call) (best float64) {
	failed := e.Latest()
	// Where no one segment is to blame, the lines are compared whole.
	switch {
	case refusedWhole(failed):
		return atLeast(nearlyEqual, failed.Content().Likeness(c.Content()))
	case isUnparsed(failed) && isFresh(e):
		best = atLeast(reworded, failed.Content().Likeness(c.Content()))
	}
	if failed.Segment() == nil {
		return best
	}
	list := candidates(c)
	for i := range list {
		best = max(best, float64(l.grade(e, &list[i])))
	}
	return best
}

func atLeast(threshold, likeness float64) float64 {
	if likeness < threshold {
		return noLink
	}
	return likeness
}

func refusedWhole(c *call.Call) bool {
	return c.Class == failure.UserRejected && len(c.Command.Segments) > 1
}

func isUnparsed(c *call.Call) bool { return c.Command.Garbled || c.Command.Broken }

// grade says how a segment is linked to the one that failed.
func (l *Loose) grade(e *episode.Episode, g *shell.Segment) int {
	failed := e.Latest().Segment()
	onlySetsUp := g.Role == shell.Trivial || (g.Role == shell.Setting && failed.Role != shell.Setting)
	switch {
	case onlySetsUp || givesUp(failed, g):
	case call.IsTest(failed) && call.IsTest(g), failed.Role.Checks() || g.Role.Checks():
		if isSameCheck(e, g) {
			return sameOperation
		}
	case failed.Name == g.Name && l.hasSameOperands(e, g):
		return sameOperation
	case isFresh(e) && l.isOtherWay(e, g):
		return otherWay
	}
	return noLink
}

func isSameCheck(e *episode.Episode, g *shell.Segment) bool {
	failed := e.Latest().Segment()
	sameRunner := failed.Name == g.Name
	if call.IsTest(failed) && call.IsTest(g) {
		startsNow := neverStarted(e.Latest()) && isFresh(e) && sameRunner
		return covers(g, failed) || covers(failed, g) || startsNow
	}
	return coversCheck(g, failed) || (sameRunner && (covers(failed, g) || neverStarted(e.Latest())))
}

// givesUp reports whether g has the same name and does not do the thing.
func givesUp(failed, g *shell.Segment) bool {
	adds := func(flag string) bool { return slices.Contains(g.Words, flag) && !slices.Contains(failed.Words, flag) }
	// Among other arguments, -h is more often "human-readable" or a host.
	asksForHelp := adds("-h") && len(g.Operands) == 0
	return asksForHelp || slices.ContainsFunc([]string{"--abort", "--help", "--version", "--dry-run", "--collect-only"}, adds)
}

func neverStarted(c *call.Call) bool {
	return c.Class == failure.MissingDependency || c.Class == failure.SchemaError || c.Class == failure.NotFound
}

func operandLikeness(a, b *shell.Segment) float64 { return operandWords(a).Likeness(operandWords(b)) }

func operandWords(g *shell.Segment) words.Set {
	names := []string{g.Inline[:min(len(g.Inline), mostText)]}
	for _, operand := range g.Operands {
		// The folders on the way to a file are shared by unrelated commands.
		if !strings.ContainsAny(operand, " |") {
			operand = path.Base(operand)
		}
		names = append(names, operand[:min(len(operand), mostText)])
	}
	return words.Of(names...)
}

// ids returns the long numbers among a command's operands, which name records.
func ids(g *shell.Segment) (found words.Set) {
	for _, operand := range g.Operands {
		for part := range strings.SplitSeq(operand, "/") {
			if len(part) >= shortestID && strings.Trim(part, "0123456789") == "" {
				found = append(found, part)
			}
		}
	}
	return words.Exactly(found)
}

func (l *Loose) hasSameOperands(e *episode.Episode, g *shell.Segment) bool {
	failed := e.Latest().Segment()
	switch own, other := ids(failed), ids(g); {
	case failed.Script != "":
		return true
	case failed.Inline != "" && failed.Role == shell.Run:
		return operandLikeness(failed, g) >= reworded
	case len(own) > 0 && len(other) > 0:
		return own.Shared(other) > 0
	case failed.Role == shell.Search:
		return isFresh(e) && searchesAlike(failed, g)
	case len(failed.Operands) == 0 && len(g.Operands) == 0:
		return failed.Role == g.Role
	case failed.Role.Reads():
		wanted, _ := call.FilesOf(failed)
		got, _ := call.FilesOf(g)
		if len(wanted) > 0 && failed.Role == shell.Read {
			return anyPair(wanted, got, l.pathTest(e))
		}
		// A listing is not the one item that was asked for.
		dropsItem := slices.ContainsFunc(failed.Operands, words.HasDigit) && !slices.ContainsFunc(g.Operands, words.HasDigit)
		return isFresh(e) && !dropsItem && operandLikeness(failed, g) >= sameOperands
	case len(failed.Operands) == 0 || len(g.Operands) == 0:
		return true
	case e.Latest().Class == failure.SchemaError && isFresh(e):
		return true
	}
	return anyPair(failed.Operands, g.Operands, l.pathTest(e)) || operandLikeness(failed, g) >= sameOperands
}

func searchesAlike(a, b *shell.Segment) bool {
	if len(a.Operands) == 0 || len(b.Operands) == 0 {
		return false
	}
	return a.Operands[0] == b.Operands[0] || words.Of(a.Operands[0]).Likeness(words.Of(b.Operands[0])) >= sameOperands
}

// isOtherWay reports whether another program, or another subcommand, is put to the same end.
func (l *Loose) isOtherWay(e *episode.Episode, g *shell.Segment) bool {
	failed, class := e.Latest().Segment(), e.Latest().Class
	if class == failure.MissingDependency && standsInForProgram(e, g) {
		return true
	}
	if isRenamedCommand(e.Latest(), g) {
		return true
	}
	mayDoEither := failed.Role == shell.Other || failed.Role == shell.Run
	switch {
	case failed.Role.Reads() != g.Role.Reads() && !mayDoEither:
		return false
	case failed.Program() == g.Program() && ids(failed).Shared(ids(g)) > 0:
		return true
	case class == failure.Conflict && syncsBranch(failed) && syncsBranch(g):
		return true
	case class == failure.MissingDependency:
		isBareTask := taskOf(g) != "" && len(failed.Operands) == 0
		return taskOf(failed) == taskOf(g) && (isBareTask || operandLikeness(failed, g) >= sameOperands)
	case !failed.Role.Reads():
		return false
	}
	got, _ := call.FilesOf(g)
	return anyPair(inputsOf(failed), got, l.pathTest(e)) || (failed.Role == g.Role && operandLikeness(failed, g) >= nearlyEqual)
}

// isRenamedCommand reports whether g is a command that was not known, under another name: its program as a subcommand, or
// another subcommand that has the same arguments or that the error suggests.
func isRenamedCommand(failed *call.Call, g *shell.Segment) bool {
	was, is := failed.Segment().Words, g.Words
	if failed.Class == failure.MissingDependency && len(is) > 1 && was[0] == is[0]+"-"+is[1] {
		return slices.Equal(was[1:], is[2:])
	}
	if !neverStarted(failed) || len(was) != len(is) || len(was) < 2 || was[0] != is[0] {
		return false
	}
	said := words.Of(failed.Message)
	namesSubcommand := (said.Has("command") || said.Has("subcommand") || said.Has(words.Stem("choice"))) && strings.Contains(failed.Message, was[1])
	output := failed.Call.Result.Text()
	isSuggested := strings.Contains(output, "you mean") && strings.Contains(output, is[1])
	isTied := len(was) > 2 || isSuggested
	return namesSubcommand && is[1] != "help" && slices.Equal(was[2:], is[2:]) && isTied
}

// standsInForProgram reports whether g works on the files that a program which is not installed was to look at.
func standsInForProgram(e *episode.Episode, g *shell.Segment) bool {
	failed := e.Latest().Segment()
	if !failed.Role.Reads() && failed.Role != shell.Other {
		return false
	}
	// Looking for the file, or at its size, is not yet the work.
	works := g.Role == shell.Run || g.Role == shell.Read || g.Role == shell.Search || g.Role == failed.Role
	files := slices.DeleteFunc(slices.Clone(inputsOf(failed)), func(operand string) bool { return !looksLikeFile(operand) })
	return works && mentionsFile(g.Inline+" "+strings.Join(g.Words, " "), files)
}

func looksLikeFile(operand string) bool {
	name := path.Base(operand)
	return len(path.Ext(name)) > 1 && name[0] != '.' && !strings.ContainsAny(operand, " |*")
}

// inputsOf lists what a segment that reads was pointed at.
func inputsOf(g *shell.Segment) []string {
	switch {
	case g.Role == shell.Search && len(g.Operands) > 1:
		return g.Operands[1:]
	case g.Role == shell.Other:
		return g.Operands
	}
	read, _ := call.FilesOf(g)
	return read
}

func syncsBranch(g *shell.Segment) bool {
	resets := g.Name == "git reset" && slices.Contains(g.Words, "--hard")
	return resets || g.Name == "git pull" || g.Name == "git rebase" || g.Name == "git merge"
}

// proves reports whether a successful command is evidence for the episode that it continues.
func (l *Loose) proves(e *episode.Episode, c *call.Call) bool {
	if c.Class != "" && !c.Passes {
		return c.Class == failure.EmptyRetrieval
	}
	failed := e.Latest()
	if failed.Segment() == nil || refusedWhole(failed) || (isUnparsed(failed) && len(l.unproven[e]) == 0) {
		return c.Command.HasResult()
	}
	return l.provenBy(e, c, candidates(c), otherWay)
}

// provesAlongTheWay finds evidence in a command that continues another episode, or fails in a later segment.
func (l *Loose) provesAlongTheWay(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	return c.Command != nil && failed.Segment() != nil && !refusedWhole(failed) && l.provenBy(e, c, c.Command.Ran(), sameOperation)
}

func (l *Loose) provenBy(e *episode.Episode, c *call.Call, passed []shell.Segment, leastGrade int) bool {
	for i := range passed {
		g := &passed[i]
		shown := c.Passes || c.Command.Shows(g)
		if shown && l.grade(e, g) >= leastGrade && l.coversFailure(e, g) {
			return true
		}
	}
	return false
}

// coversFailure reports whether a segment that passed leaves nothing of the episode unproven.
func (l *Loose) coversFailure(e *episode.Episode, g *shell.Segment) bool {
	if !call.IsTest(g) || len(l.unproven[e]) == 0 {
		return !g.Role.Checks() || coversCheck(g, e.Latest().Segment()) || neverStarted(e.Latest())
	}
	l.unproven[e] = slices.DeleteFunc(l.unproven[e], func(run *call.Call) bool { return covers(g, run.Segment()) || neverStarted(run) })
	return len(l.unproven[e]) == 0
}
