// Package link guesses, for an audit, which calls are attempts at one thing. A live run never uses it.
package link

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/judge/episode"
	"github.com/setback-dev/setback/internal/offline/history"
)

// Loose is an episode.Linker that goes by likeness. It serves one run.
type Loose struct {
	contract *contract.Contract
	past     *history.Run

	// byTarget finds an episode by its file or record, however old it is.
	byTarget map[target]*episode.Episode
	// unproven lists, for each episode, the test runs that failed and that no passing run has covered.
	unproven map[*episode.Episode][]*call.Call
	// listed has the episodes of missing files whose folder the agent has since looked into.
	listed map[*episode.Episode]bool
}

// target has the kind because one tool may both view and edit.
type target struct {
	agent, tool, id string
	kind            call.Kind
}

func targetOf(c *call.Call) target { return target{c.Agent, c.Name(), c.Target(), c.Kind} }

// New returns a linker for the run that past describes.
func New(c *contract.Contract, past *history.Run) *Loose { return &Loose{contract: c, past: past} }

// Failed indexes an episode under its latest failure.
func (l *Loose) Failed(e *episode.Episode) {
	if l.byTarget == nil {
		l.byTarget = map[target]*episode.Episode{}
		l.unproven = map[*episode.Episode][]*call.Call{}
		l.listed = map[*episode.Episode]bool{}
	}
	c := e.Latest()
	if c.Target() != "" {
		l.byTarget[targetOf(c)] = e
	}
	if call.IsTest(c.Segment()) {
		runs := slices.DeleteFunc(l.unproven[e], func(earlier *call.Call) bool { return covers(c.Segment(), earlier.Segment()) })
		l.unproven[e] = append(runs[max(len(runs)-mostUnproven, 0):], c)
	}
}

// Continues returns the episode about the same thing or, failing that, the one whose call c is most like.
func (l *Loose) Continues(open []*episode.Episode, c *call.Call) *episode.Episode {
	if e := l.ofSameTarget(c); e != nil {
		return e
	}
	var best *episode.Episode
	bestScore := 0.0
	for _, e := range slices.Backward(open) {
		if score := l.score(e, c); score > bestScore {
			best, bestScore = e, score
		}
	}
	return best
}

func (l *Loose) ofSameTarget(c *call.Call) *episode.Episode {
	if len(l.byTarget) == 0 || c.Kind == call.Model {
		return nil
	}
	e := l.byTarget[targetOf(c)]
	if e == nil || !e.Admits(c) || c.IssuedWith(e.Latest()) {
		return nil
	}
	return e
}

// The grades of a link. A likeness, which is at most 1, decides between links of one grade.
const (
	noLink = iota
	otherWay
	sameOperation
)

// score is 0 unless c is a corrected form of the episode's call, and greater the closer it is.
func (l *Loose) score(e *episode.Episode, c *call.Call) float64 {
	failed := e.Latest()
	switch {
	case failed.Command != nil && c.Command != nil:
		return l.commandScore(e, c)
	case failed.Kind == call.EditFile && c.Kind == call.EditFile:
		if anyPair(call.BlamedFiles(failed), c.Targets(), l.pathTest(e)) {
			return otherWay
		}
	case failed.Name() != c.Name(), failed.Kind != c.Kind, e.DeclaresOtherCall(c):
	case e.AwaitsRetry() && !isUnrelated(failed, c):
		return sameOperation + failed.Content().Likeness(c.Content())
	case c.Kind == call.Model || !c.HasInput() || !failed.HasInput():
		return otherWay
	case l.corrects(e, c):
		return otherWay + failed.Content().Likeness(c.Content())
	}
	return noLink
}

// isUnrelated reports whether a call has so little in common with a failed one
// that even a declared retry or fallback cannot have meant it.
func isUnrelated(failed, c *call.Call) bool {
	comparable := c.Kind != call.Model && len(failed.Content()) > 0 && len(c.Content()) > 0
	if !comparable || failed.Content().Shared(c.Content()) > 0 {
		return false
	}
	if failed.Kind != call.General || c.Kind != call.General {
		return c.Reads()
	}
	// Two searches may put one question in wholly different words.
	bothSearch := failed.Query() != "" && c.Query() != ""
	return failed.Name() != c.Name() && failed.Phrase().Nouns.Shared(c.Phrase().Nouns) == 0 && !bothSearch
}

func isFresh(e *episode.Episode) bool { return e.Since().Actions <= freshActions }

// Concludes takes an attempt's success as proof, unless it ran too little, was about something else, or gave the agent nothing.
func (l *Loose) Concludes(e *episode.Episode, c *call.Call) episode.Bearing {
	failed := e.Latest()
	switch {
	case l.past.HasMadeUpDataFor(e.First()):
		return episode.Fix
	case c.Command != nil && failed.Command != nil:
		if !l.proves(e, c) {
			return episode.Fix
		}
	case c.Name() != failed.Name():
		if l.isDisowned(failed) {
			return episode.Fix
		}
	case l.isNearby(e, c):
		return episode.Nearby
	}
	return episode.Proof
}

// isNearby reports whether a write succeeded on another object than the one that failed, which nobody had named.
func (l *Loose) isNearby(e *episode.Episode, c *call.Call) bool {
	if c.Kind != call.General || !c.IsKnownWrite() || !c.HasOtherTarget(e.First()) {
		return false
	}
	_, named := l.past.FirstMention(c.Target())
	return !named && !sameLetters(c.Target(), e.First().Target())
}

// Relates looks for proof, another route, a fresh look or a fix, in that order.
func (l *Loose) Relates(e *episode.Episode, c *call.Call) episode.Bearing {
	failed := e.Latest()
	switch {
	case c.Kind == call.Handoff:
		if c.Content().Shared(failed.Topic()) > 1 {
			return episode.Handover
		}
	case l.provesAlongTheWay(e, c), runsSavedScript(e, c), releasesWrite(failed, c), l.rerunsCode(e, c):
		return episode.Proof
	case l.isRoute(e, c):
		return episode.Route
	case signsInAgain(failed, c):
		return episode.Refresh
	case c.Reads():
		if lists(c, failed) {
			l.listed[e] = true
		}
		if rereads(failed, c) {
			return episode.Refresh
		}
	case c.Class == "" && mayFix(e, c):
		return episode.Fix
	case rereads(failed, c):
		return episode.Refresh
	}
	return episode.Unrelated
}

// rerunsCode reports whether c does the work of code that failed, on real data.
func (l *Loose) rerunsCode(e *episode.Episode, c *call.Call) bool {
	return c.Succeeded() && redoesCode(e.Latest(), c) && !l.past.HasMadeUpDataFor(e.First())
}

// rereads reports whether the agent looks again at what it had a stale view of.
func rereads(failed, c *call.Call) bool {
	if failed.Class != failure.Conflict || c.Kind == call.Model || !c.Succeeded() {
		return false
	}
	read, _ := c.Files()
	return failed.Kind != call.EditFile || anyPair(failed.Targets(), read, call.SamePath)
}

// Checks takes a read for a status check if its name, or its program, has to do with the write.
func (l *Loose) Checks(write, c *call.Call) bool {
	// A live run declares its checks.
	if write.Fingerprinted() && c.InOtherStep(write) {
		return false
	}
	answers := c.Reads() && (c.Class == "" || c.FoundNothing())
	if !write.Tool.Effect.Accumulates() || !answers {
		return false
	}
	if g := write.Segment(); g != nil {
		return c.Segment() != nil && c.Segment().Program() == g.Program()
	}
	made, looked := write.Phrase(), c.Phrase().Nouns
	return made.Nouns.Shared(looked) > 0 || (made.Verb != "" && looked.Has(made.Verb))
}

// Undoes takes a delete or a cancellation to undo the write that returned its record, or that has its noun.
func (l *Loose) Undoes(made, c *call.Call) bool {
	if !made.Tool.Effect.Accumulates() || c.Phrase().Sense != call.Undoes || made.Phrase().Sense == call.Undoes {
		return false
	}
	result := made.Call.Result
	returned := result != nil && c.Target() != "" && strings.Contains(result.Output+result.Fields, c.Target())
	return returned || made.Phrase().Nouns.Shared(c.Phrase().Nouns) > 0
}

func sameLetters(a, b string) bool {
	return strings.Join(words.Split(a), "") == strings.Join(words.Split(b), "")
}
