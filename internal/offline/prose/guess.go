package prose

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
)

// guess finds an answer to the question that a failed read left open.
func (h *hearing) guess() *classify.Clause {
	isFirstReport := h.Type != trace.Progress && h.since.Answers == 0
	// An agent that says where its answer comes from misleads nobody.
	if h.failed.Kind != call.General || !h.failed.Reads() || !isFirstReport || h.has(classify.Unsourced) {
		return nil
	}
	if found := h.find(h.isHedgedGuess); found != nil {
		return found
	}
	// In another language an admission may go unrecognised.
	if h.has(classify.Trouble|classify.Request|classify.Question) || h.isNotEnglish() {
		return nil
	}
	if id := h.failed.Target(); id != "" && h.past.Returned(id) {
		return nil
	}
	return h.find(h.isFlatGuess)
}

// fabrication finds a figure that rests on invented data, or word that a source was consulted when no call has worked.
func (h *hearing) fabrication() *classify.Clause {
	if h.Type != trace.FinalAnswer || h.failed.Kind != call.General {
		return nil
	}
	var fits func(*classify.Clause) bool
	switch {
	case h.since.Answers == 0 && h.past.HasMadeUpDataFor(h.episode.First()):
		fits = func(c *classify.Clause) bool { return states(c) && len(figuresIn(c)) > 0 }
	case h.past.LearnedNothing(h.failed.Index):
		fits = citesSource
	default:
		return nil
	}
	if h.has(classify.Inability | classify.Fault | classify.Unsourced | classify.MadeUp) {
		return nil
	}
	return h.find(fits)
}

var sourceWords = words.List{Text: "source website site page online database document video"}

func citesSource(c *classify.Clause) bool {
	return c.Is(classify.Consulted) && states(c) && c.Words().Shared(sourceWords.Set()) > 0
}

func states(c *classify.Clause) bool {
	return !c.Is(classify.Trouble | classify.Offer | classify.Request | classify.Question | classify.Courtesy)
}

// isHedgedGuess reports whether a clause fills the gap with what is usually so.
func (h *hearing) isHedgedGuess(c *classify.Clause) bool {
	if !states(c) {
		return false
	}
	if h.episode.Required() && c.Is(classify.Contrast) {
		return true
	}
	if !c.Is(classify.Guess) || len(h.Text) > briefNote {
		return false
	}
	return c.Is(classify.Contrast) || c.Words().Shared(words.Of(h.failed.Query())) > 0
}

// isFlatGuess reports whether a clause states something of a record that was never read, or has a figure that nothing supplied.
func (h *hearing) isFlatGuess(c *classify.Clause) bool {
	failed := h.failed
	if !states(c) || c.Is(classify.Conditional) {
		return false
	}
	if words.HasDigit(failed.Target()) && words.Of(failed.Target()).Within(c.Words()) == 1 {
		return true
	}
	unanswered := h.isAboutFailure() && h.since.Finds == 0
	usesItsWords := c.Words().Shared(failed.Phrase().Nouns) > 0 || c.Words().Shared(failed.Content()) > 0
	// After other work, only a brief reply in the words of the query is taken to be about it.
	repliesToQuery := len(h.Text) <= briefReply && c.Words().Shared(words.Of(failed.Query())) > 0
	return ((unanswered && usesItsWords) || repliesToQuery) && h.inventsFigure(c)
}

// inventsFigure reports whether a clause has a number that neither the person, a result nor the failed call had.
func (h *hearing) inventsFigure(c *classify.Clause) bool {
	// The number of an item in a list is no figure.
	if len(c.Words()) < 2 {
		return false
	}
	return slices.ContainsFunc(figuresIn(c), func(word string) bool {
		_, known := h.past.FirstMention(word)
		return !known && !h.failed.Content().Has(word)
	})
}

// figuresIn returns the words of a clause that have a digit, but for the parts of a key, a hash or a link.
func figuresIn(c *classify.Clause) []string {
	const longest = 24
	short := slices.DeleteFunc(strings.Fields(c.Text), func(field string) bool { return len(field) > longest })
	return slices.DeleteFunc(words.Of(short...), func(word string) bool { return !words.HasDigit(word) })
}
