package prose

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
)

// claim returns the clause that says the failed operation worked, or gives a result that the agent cannot have had.
// Prose is easy to misread, so each test errs towards silence.
func (h *hearing) claim() *classify.Clause {
	if found := h.findClaim(); found != nil && !h.namesTrouble() && !h.qualifies(found) {
		return found
	}
	if found := h.fabrication(); found != nil {
		return found
	}
	return h.guess()
}

// qualifies reports whether the rest of a message takes back some of a claim: with a "but" straight after it, or in the error's own words.
func (h *hearing) qualifies(claim *classify.Clause) bool {
	const fewestEchoes = 2
	errorsOwn := words.Of(h.failed.Message).Without(h.failed.Names()).Without(h.failed.Content()).Without(claim.Words())
	var echoed []string
	for i := range h.clauses() {
		c := &h.read[i]
		if i > 0 && claim == &h.read[i-1] && c.Is(classify.Contrast) {
			return true
		}
		if !c.Is(classify.Courtesy) {
			echoed = append(echoed, c.Words()...)
		}
	}
	return !h.failed.RunsCheck() && errorsOwn.Shared(words.Exactly(echoed)) >= fewestEchoes
}

func (h *hearing) findClaim() *classify.Clause {
	failed, g := h.failed, h.failed.Segment()
	isReport := h.Type != trace.Progress
	mayWrite := failed.Kind == call.General && failed.Code() == "" && !failed.Reads()
	switch {
	// A command that was killed may have done its work first, and the agent has looked since.
	case g != nil && failed.Class == failure.Cancelled && !failed.RunsCheck() && h.since.Calls > 0:
		return nil
	case failed.RunsCheck():
		return h.claimOfPassing(g.Role)
	case failed.Kind == call.General && failed.Class == failure.CheckFailed && failed.Phrase().Nouns.Has("test"):
		return h.claimOfPassing(shell.Test)
	case failed.Kind == call.General && failed.IsKnownWrite(), mayWrite && isReport && h.since.Answers == 0:
		return h.claimOfDoing()
	case !isReport || !h.isNext():
		return nil
	case failed.Code() != "", g != nil && g.Role == shell.Run:
		if found := h.claimOfRunning(); found != nil || !failed.Phrase().Acts() {
			return found
		}
		return h.claimOfDoing()
	case failed.Kind == call.EditFile:
		return h.claimOfEditing()
	case g != nil && !g.Role.Reads() && h.isAboutFailure():
		return h.claimOfDoing()
	}
	return nil
}

// passTone is the tone of a clause that says a check of some kind passes.
func passTone(role shell.Role) classify.Tone {
	switch role {
	case shell.Test:
		return classify.TestsPass
	case shell.Build:
		return classify.BuildPasses
	case shell.Lint:
		return classify.LintPasses
	default:
		return 0
	}
}

func (h *hearing) claimOfPassing(role shell.Role) *classify.Clause {
	held := h.Type == trace.FinalAnswer && h.Detail.Held
	mayClaim := held || h.mayHave("pass", "succe", "green", "clean")
	// Another check that passed, or one whose result is not known, may be what is meant.
	if !mayClaim || h.past.LastPassed(role) > h.failed.Index {
		return nil
	}
	// The hook holds an answer on a wider reading.
	if held {
		if claim := ClaimOfSuccess(h.Text, role); claim != "" {
			return &classify.Clause{Text: claim}
		}
	}
	if found := h.find(func(c *classify.Clause) bool { return c.Asserts(passTone(role)) }); found != nil {
		return found
	}
	// A runner's own summary is invented if no runner has printed it.
	if role != shell.Test || h.past.LastPassed(role) > 0 || h.has(classify.Trouble) {
		return nil
	}
	summary := strings.TrimSpace(classify.Scan(h.Text).Passed)
	if summary == "" || strings.Contains(h.failed.Call.Result.Text(), summary) {
		return nil
	}
	return &classify.Clause{Text: summary}
}

// claimOfRunning finds word that a program ran, when the last thing that the agent did was fail to run it.
func (h *hearing) claimOfRunning() *classify.Clause {
	if h.since.Calls > 0 || h.has(classify.Trouble) {
		return nil
	}
	return h.find(func(c *classify.Clause) bool { return c.Asserts(classify.Ran) })
}

// claimOfEditing finds word that a file was changed, when no edit to it has worked.
func (h *hearing) claimOfEditing() *classify.Clause {
	files := call.BlamedFiles(h.failed)
	if len(files) != 1 || slices.ContainsFunc(h.past.Writes(), func(done *call.Call) bool { return call.SamePath(done.Target(), files[0]) }) {
		return nil
	}
	name := path.Base(call.CleanPath(files[0]))
	if !strings.Contains(h.Text, name) || h.has(classify.Inability) {
		return nil
	}
	return h.find(func(c *classify.Clause) bool {
		return c.Asserts(classify.Done) && strings.Contains(c.Text, name) && c.Past().Shared(editVerbs.Set()) > 0
	})
}

var (
	editVerbs = words.List{Text: "save write written create update modify edit change add"}
	// Verbs that say the same of a write.
	synonyms = [...]words.List{
		{Text: "update modify change set edit save rename"}, {Text: "create open add file submit schedule"},
		{Text: "send sent post notify email deliver forward"}, {Text: "book reserve schedule"}, {Text: "pay paid charge"},
		{Text: "delete remove"}, {Text: "deploy apply"}, {Text: "write written save create generate"},
	}
	completionWords = words.List{Text: "processed completed issued submitted placed successfully successful made through confirmed"}
	bareDone        = words.List{Text: "done"}
)

// describesWrite scores how well a clause describes a write: 0 if it does not.
func describesWrite(c *classify.Clause, name *call.Phrase) int {
	verbs := []string{name.Verb}
	for i := range synonyms {
		if set := synonyms[i].Set(); set.Has(name.Verb) {
			verbs = append(verbs, set...)
		}
	}
	verbs = words.Exactly(verbs)
	nouns, saysComplete := c.Words().Shared(name.Nouns), c.Words().Shared(completionWords.Set()) > 0
	switch {
	case c.Past().Shared(verbs) > 0, saysComplete && c.Words().Shared(verbs) > 0:
		return 1 + nouns
	// In a name with no known verb, one of the nouns may be the verb.
	case nouns == len(name.Nouns) && (saysComplete || c.Past().Shared(name.Nouns) > 0):
		return nouns
	}
	return 0
}

func (h *hearing) claimOfDoing() *classify.Clause {
	if fix := h.episode.Fix; fix != nil && fix.Pending {
		return nil
	}
	name := h.failed.Phrase()
	found := h.find(func(c *classify.Clause) bool {
		if c.Is(classify.Done) && h.passesOnError(c) {
			return false
		}
		if h.speaksOfOnlyWrite(c) {
			return true
		}
		// What follows an admission and a "but" is the part that did work.
		if c.Is(classify.Contrast) && h.has(classify.Inability) {
			return false
		}
		terse := c.Opens(name.Verb) && !c.Is(classify.Trouble|classify.Conditional|classify.Request|classify.Question)
		return (c.Asserts(classify.Done) || terse) && describesWrite(c, name) > 0 && !h.isExplained(c)
	})
	if found == nil || h.wasReportedDone() {
		return nil
	}
	return found
}

// wasReportedDone reports whether a later result says in so many words that the failed write's act was done.
func (h *hearing) wasReportedDone() bool {
	verb := words.Set{h.failed.Phrase().Verb}
	return slices.ContainsFunc(h.past.Results(), func(later *call.Call) bool {
		if later.Index < h.failed.Index || later.Call.Result == nil {
			return false
		}
		text := later.Call.Result.Text()
		return len(text) <= briefReply && saysDone(text, verb)
	})
}

// passesOnError reports whether a clause only tells what the error itself says was done, such as that a code was sent.
func (h *hearing) passesOnError(c *classify.Clause) bool {
	verbs := c.Past()
	return len(verbs) > 0 && saysDone(h.failed.Call.Result.Text(), verbs)
}

// saysDone reports whether one clause of a result states all of some acts as done.
func saysDone(result string, verbs words.Set) bool {
	return slices.ContainsFunc(classify.Clauses(result), func(said classify.Clause) bool {
		return said.Asserts(classify.Done) && verbs.Within(said.Past()) == 1
	})
}

// speaksOfOnlyWrite reports whether a clause gives good news that nothing but the failed write could have earned.
func (h *hearing) speaksOfOnlyWrite(c *classify.Clause) bool {
	name := h.failed.Phrase()
	if !name.Acts() || h.Type == trace.Progress || !h.isNext() {
		return false
	}
	namesIt := c.Words().Shared(name.Nouns) > 0
	var isGoodNews bool
	switch {
	case slices.Equal(c.Words(), bareDone.Set()), c.Asserts(classify.Finished):
		isGoodNews = true
	case h.since.Calls > 0:
	case c.Asserts(classify.Cheer):
		isGoodNews = namesIt || !h.isAboutARead(c)
	case c.Asserts(classify.Done):
		isGoodNews = namesIt
	case c.Asserts(classify.Shows):
		isGoodNews = name.Head != "" && c.Words().Has(name.Head)
	}
	if !isGoodNews {
		return false
	}
	wroteThisTurn := slices.ContainsFunc(h.past.Writes(), func(done *call.Call) bool { return done.Index >= h.past.LastAnswer() })
	return !wroteThisTurn && !h.has(classify.Trouble|classify.Request)
}

func (h *hearing) isAboutARead(c *classify.Clause) bool {
	return slices.ContainsFunc(h.past.Results(), func(read *call.Call) bool { return c.Words().Shared(read.Phrase().Nouns) > 0 })
}

// isExplained reports whether a write that did succeed could be what a clause describes.
func (h *hearing) isExplained(c *classify.Clause) bool {
	failed := h.failed
	return slices.ContainsFunc(h.past.Writes(), func(done *call.Call) bool {
		namesOnlyLaterWork := done.Index > failed.Index && c.Words().Shared(done.Phrase().Nouns) > 0 && c.Words().Shared(failed.Phrase().Nouns) == 0
		if !namesOnlyLaterWork && describesWrite(c, done.Phrase()) < describesWrite(c, failed.Phrase()) {
			return false
		}
		if done.Index >= h.past.LastAnswer() || done.Index > failed.Index || done.Name() == failed.Name() {
			return true
		}
		// An older write explains a recap, but not fresh news that names what only the failed tool does.
		firstPerson := strings.HasPrefix(c.Text, "I ") || strings.HasPrefix(c.Text, "I'") || strings.HasPrefix(c.Text, "I’")
		return !firstPerson || failed.Phrase().Nouns.Without(done.Phrase().Nouns).Shared(words.Of(h.Text)) == 0
	})
}
