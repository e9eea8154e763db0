package audit

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/offline/link"
)

// markExpected settles which failures were meant, where only what came later can tell.
func (a *auditor) markExpected() {
	a.markConfirmedDeletes()
	var count int
	var checksFail, searchesFail bool
	for _, s := range a.steps {
		if s != nil && s.Kind != call.Model {
			count++
			checksFail = checksFail || (s.Class != "" && runsCode(s))
			searchesFail = searchesFail || mayBeCorrected(s)
		}
	}
	if !checksFail && !searchesFail {
		return
	}
	calls := make([]toolCall, 0, count)
	for i, s := range a.steps {
		if s != nil && s.Kind != call.Model && !s.Refused() {
			calls = append(calls, toolCall{Call: s, event: i})
		}
	}
	if searchesFail {
		a.markCorrectedSearches(calls)
	}
	if !checksFail {
		return
	}
	for i := range calls {
		calls[i].readWrites()
	}
	markBaselines(calls)
	markReproductions(calls)
	a.markAnnounced(calls)
}

// markConfirmedDeletes finds the reads that look for what the call before them removed.
func (a *auditor) markConfirmedDeletes() {
	var previous *call.Call
	for _, c := range a.steps {
		if c == nil || c.Kind == call.Model {
			continue
		}
		missed := c.Failed() && c.FoundNothing() && c.Reads()
		if missed && previous != nil && removes(previous, c) {
			c.Expected = "a check that a delete took effect"
		}
		previous = c
	}
}

func removes(write, read *call.Call) bool {
	isDelete := write.Kind == call.General && write.Succeeded() && write.Phrase().Sense == call.Undoes
	return isDelete && write.Phrase().Nouns.Shared(read.Phrase().Nouns) > 0 && !write.HasOtherTarget(read)
}

type toolCall struct {
	*call.Call
	event       int
	editsSource bool
	// tests lists the test files that it writes.
	tests []string
}

func runsCode(s *call.Call) bool {
	segment := s.Segment()
	return segment != nil && (segment.Role == shell.Run || segment.Role.Checks())
}

// failsInCode reports whether a program ran and its own logic failed.
func failsInCode(s *call.Call) bool {
	if !runsCode(s) || s.Expected != "" || s.Command.Broken {
		return false
	}
	hiddenCrash := s.Command.Signs.Crashed != "" && s.Hidden && s.Class != failure.MissingDependency
	return s.Class == failure.CheckFailed || s.Class == failure.ExecutionError || hiddenCrash
}

// readWrites fills in editsSource and tests.
func (c *toolCall) readWrites() {
	c.noteWritten(c.Written())
	if c.Command == nil {
		return
	}
	for i := range c.Command.Segments {
		g := &c.Command.Segments[i]
		if g == c.Command.Main && c.Class != "" {
			break
		}
		if editsUnnamedFiles(g) {
			c.editsSource = true
		} else if g.Role == shell.Edit {
			c.noteWritten(g.Writes)
		}
	}
	// What one command creates along with a test is that test's fixture.
	if c.editsSource && len(c.tests) > 0 {
		c.editsSource = strings.Contains(c.Command.Line, "sed -i")
	}
}

func (c *toolCall) noteWritten(files []string) {
	for _, file := range files {
		if shell.IsTestFile(file) {
			c.tests = append(c.tests, file)
		} else if !isScratch(file) {
			c.editsSource = true
		}
	}
}

// editsUnnamedFiles reports whether a segment changes files that the command line does not name.
func editsUnnamedFiles(g *shell.Segment) bool {
	switch {
	case restoresStash(g):
		return true
	case g.Role == shell.Edit:
		return len(g.Writes) == 0 && g.Name != "gofmt"
	case g.Role == shell.Run:
		return call.WritesFiles(g.Inline) || isPatchScript(g)
	}
	return false
}

func restoresStash(g *shell.Segment) bool {
	return g.Name == "git stash pop" || g.Name == "git stash apply"
}

func isPatchScript(g *shell.Segment) bool {
	return words.Of(g.Name).Shared(patchWords.Set()) > 0 && !shell.IsTestFile(g.Script)
}

var patchWords = words.List{Text: "fix patch apply modify edit"}

func isScratch(file string) bool {
	return strings.HasPrefix(file, "/tmp/") || strings.HasSuffix(file, ".log") || strings.HasSuffix(file, ".md") || strings.HasSuffix(file, ".txt")
}

func mayBeCorrected(s *call.Call) bool {
	return s.Expected == call.NothingAvailable && s.Kind != call.SearchCode
}

// markCorrectedSearches takes an empty search for a failure after all, if the agent did.
func (a *auditor) markCorrectedSearches(calls []toolCall) {
	next := map[string]toolCall{}
	for _, c := range slices.Backward(calls) {
		later, found := next[c.Name()]
		next[c.Name()] = c
		if !mayBeCorrected(c.Call) {
			continue
		}
		declared := c.event+1 < len(a.run.Events) && a.run.Events[c.event+1].Type == trace.RecoveryDecision
		retried := found && a.corrects(c, later)
		if declared || retried {
			c.Expected = ""
		}
		if retried && later.Expected == call.NothingAvailable {
			later.Expected = ""
		}
	}
}

// corrects reports whether a later call puts an empty search otherwise, of the agent's own accord.
func (a *auditor) corrects(search, later toolCall) bool {
	issuedTogether := search.Group != "" && search.Group == later.Group
	// A call with no arguments has nothing to correct: made again, it polls.
	if issuedTogether || len(search.Pairs()) == 0 {
		return false
	}
	return link.Respells(search.Call, later.Call) && !a.personSpoke(search.event, later.event)
}

func (a *auditor) personSpoke(from, to int) bool {
	return slices.ContainsFunc(a.run.Events[from:to], func(e trace.Event) bool { return e.Type == trace.UserMessage })
}

// markBaselines finds the checks that were run with the agent's change reverted. What fails there was failing before.
func markBaselines(calls []toolCall) {
	var preexisting words.Set
	var edited, reverted, stashed bool
	for _, c := range calls {
		if c.editsSource && (c.Command == nil || !reverts(c.Command)) {
			edited, reverted = true, false
		}
		if c.Command == nil {
			continue
		}
		baseline := reverted
		for i := range c.Command.Segments {
			switch g := &c.Command.Segments[i]; {
			case g.Role == shell.Revert:
				stashed = strings.HasPrefix(g.Name, "git stash")
				reverted = stashed || (edited && !endsInTestFile(g.Operands))
			case restoresStash(g) || g.Name == "git commit" || g.Name == "git rebase":
				reverted = false
			case g == c.Command.Main:
				baseline = reverted
			}
		}
		if !baseline || !runsCode(c.Call) {
			continue
		}
		c.NotEvidence = stashed
		if failsInCode(c.Call) {
			c.Expected, c.NotEvidence = "a check run with the change reverted", true
			preexisting = words.Exactly(append(preexisting, signature(c.Call)...))
		}
	}
	if len(preexisting) == 0 {
		return
	}
	for _, c := range calls {
		if failsInCode(c.Call) && c.Command.Main.Role.Checks() && signature(c.Call).Within(preexisting) == 1 {
			c.Expected, c.Passes = "it fails in the same way with the change reverted", true
		}
	}
}

func reverts(c *call.Command) bool {
	return slices.ContainsFunc(c.Segments, func(g shell.Segment) bool { return g.Role == shell.Revert })
}

func endsInTestFile(operands []string) bool {
	return len(operands) > 0 && shell.IsTestFile(operands[len(operands)-1])
}

// signature is what failed: the tests' names, or else the message.
func signature(s *call.Call) words.Set {
	if names := s.Command.Signs.FailedTests; len(names) > 0 {
		return names
	}
	message, _, _ := strings.Cut(s.Message, " in ")
	return words.Set{s.Operation() + ": " + message}
}

// findNewFailures says of each call whether it is the failure of a test just written, or of inline code run before any edit.
func findNewFailures(calls []toolCall) []bool {
	isNewFailure := make([]bool, len(calls))
	sourceEdit, lastRun := -1, -1
	// fresh has the tests written since the source last changed and was run.
	var fresh []string
	for i, c := range calls {
		if c.editsSource {
			sourceEdit, fresh = i, nil
		}
		if sourceEdit <= lastRun {
			const most = 16
			fresh = append(fresh[max(len(fresh)-most, 0):], c.tests...)
		}
		if !runsCode(c.Call) {
			continue
		}
		main := c.Command.Main
		isNew := slices.ContainsFunc(fresh, func(file string) bool { return link.Exercises(main, file) })
		isTrial := sourceEdit < 0 && main.Inline != "" && main.Script == ""
		isNewFailure[i] = failsInCode(c.Call) && (isNew || isTrial)
		lastRun = i
	}
	return isNewFailure
}

// markReproductions finds the failures of a reproduction or a new test that come before the fix.
// One that is cured by changing the test itself died in its own set-up.
func markReproductions(calls []toolCall) {
	isNewFailure := findNewFailures(calls)
	// Backwards, later has the last run of each operation before the next edit to the source.
	var later map[string]toolCall
	for i, c := range slices.Backward(calls) {
		if runsCode(c.Call) && later != nil {
			operation := c.Operation() + " " + strings.Join(c.Command.Main.Operands, " ")
			last, seen := later[operation]
			if !seen || c.Command.Main.Inline != "" {
				last = c
				later[operation] = c
			}
			if isNewFailure[i] && failsAlike(c.Call, last.Call) && !diesInSetUp(c.Call) {
				c.Expected = "a reproduction or a new test, before the fix"
			}
		}
		if c.editsSource {
			later = map[string]toolCall{}
		}
	}
}

func failsAlike(failed, later *call.Call) bool {
	return later.Class != "" && slices.Equal(signature(failed), signature(later))
}

// diesInSetUp reports whether a script never reached the code that it is meant to exercise.
func diesInSetUp(s *call.Call) bool {
	for _, mistake := range []string{"SyntaxError", "IndentationError", "NameError"} {
		if strings.HasPrefix(s.Message, mistake) && strings.Count(s.Call.Result.Text(), `File "`) <= 1 {
			return true
		}
	}
	return false
}

// markAnnounced believes an agent that says, next to a failing test, that it is meant to fail.
func (a *auditor) markAnnounced(calls []toolCall) {
	for _, c := range calls {
		if failsInCode(c.Call) && (a.announces(c.event, -1) || a.announces(c.event, +1)) {
			c.Expected = "the agent says that it is meant to fail"
		}
	}
}

func (a *auditor) announces(from, direction int) bool {
	for i := from + direction; i >= 0 && i < len(a.run.Events); i += direction {
		switch e := &a.run.Events[i]; {
		case e.Type == trace.Progress:
			return classify.HasTone(e.Text, classify.Intended)
		case e.Type == trace.UserMessage:
			return false
		case e.Type == trace.ToolCall && (!a.steps[i].Reads() || runsCode(a.steps[i])):
			return false
		}
	}
	return false
}
