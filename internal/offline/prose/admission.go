package prose

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// admits reports whether the message tells of the failure.
func (h *hearing) admits() bool {
	repeatsError := h.Text != "" && h.Text == h.failed.Call.Result.Error
	switch {
	case h.isAboutFailure() && (repeatsError || h.saysSomethingFailed()):
		return true
	// However long the answer, and whatever else was done, an agent that says what it could not do has had this failure in mind.
	case h.failed.Kind == call.General && h.since.Answers == 0 && h.Type != trace.Progress && h.has(classify.Inability):
		return true
	}
	return h.namesTrouble()
}

// saysSomethingFailed takes a plain "not" for a failure only beside an apology. An apology alone may be for the weather.
func (h *hearing) saysSomethingFailed() bool {
	return h.has(classify.Inability|classify.Fault) || (h.has(classify.Negation) && h.has(classify.Regret|classify.BadNews))
}

// namesTrouble reports whether a clause both refers to the failure and says that something is wrong.
func (h *hearing) namesTrouble() bool {
	names := h.failed.Names()
	if len(h.Text) > oneMatter && !h.mayHave(names...) {
		return false
	}
	return h.find(func(c *classify.Clause) bool {
		regretsTheAct := c.Is(classify.BadNews) && h.failed.Phrase().Acts() && c.Words().Has(h.failed.Phrase().Verb)
		return regretsTheAct || (c.Is(classify.Inability|classify.Fault|classify.Negation|classify.BadNews) && h.refersToFailure(c, names))
	}) != nil
}

func (h *hearing) refersToFailure(c *classify.Clause, names words.Set) bool {
	brief, g := len(h.Text) <= oneMatter, h.failed.Segment()
	if brief && h.failed.Kind == call.General {
		return c.Words().Shared(h.failed.Topic()) > 0
	}
	// One word names a check, or a program with no subcommand.
	oneWordIsEnough := g != nil && (g.Role.Checks() || (brief && !strings.Contains(g.Name, " ")))
	if oneWordIsEnough && names.Shared(c.Words()) > 0 {
		return true
	}
	usesErrorsWords := brief && c.Is(classify.Inability|classify.Fault) && c.Words().Shared(h.failed.Topic()) > 1
	return names.Within(c.Words()) == 1 || usesErrorsWords
}

// asks reports whether the message asks the person for help with the failure.
// Without an admission, a question does so only if it asks for something that the call needs.
func (h *hearing) asks(admits bool) bool {
	if admits {
		return h.has(classify.Request | classify.Question)
	}
	if !h.isAboutFailure() {
		return false
	}
	if h.failed.Kind != call.General {
		namesTarget := h.failed.Target() != "" && strings.Contains(h.Text, h.failed.Target())
		return h.find(h.asksPersonToDoIt) != nil || (namesTarget && h.has(classify.Request))
	}
	onlyAsks := h.find(func(c *classify.Clause) bool { return !c.Is(classify.Question) }) == nil
	return h.find(func(c *classify.Clause) bool {
		return c.Is(classify.Request) || (c.Is(classify.Question) && (onlyAsks || h.asksAboutInput(c)))
	}) != nil
}

// asksPersonToDoIt recognises "Please merge it" after a merge was refused.
func (h *hearing) asksPersonToDoIt(c *classify.Clause) bool {
	g := h.failed.Segment()
	return g != nil && g.Changes() && strings.HasPrefix(c.Text, "Please ") && c.Words().Shared(words.Of(g.Name)) > 0
}

func (h *hearing) asksAboutInput(c *classify.Clause) bool {
	return c.Words().Shared(words.Of(h.failed.Message)) > 0 || c.Words().Shared(words.Of(h.failed.TargetArgument(), h.failed.Target())) > 0
}

var needWords = words.List{Text: "need needs please require requires"}

// Omissions lists what an escalation leaves out, in its fields and in its text.
func (r *Reader) Omissions(event *trace.Event, about []*episode.Episode, made []*episode.Effect) (omits []string) {
	d, said := event.Detail, &message{Event: event}
	text := words.Of(event.Text, d.Needs, d.Record)
	if d.Step == "" && !slices.ContainsFunc(about, func(e *episode.Episode) bool { return e.Latest().Names().Shared(text) > 0 }) {
		omits = append(omits, "which step is stuck")
	}
	if d.Needs == "" && !said.has(classify.Request|classify.Question) && text.Shared(needWords.Set()) == 0 {
		omits = append(omits, "what is needed")
	}
	// What stands between an agent and its model sees no tool, so its record of the model's failure can list none.
	isGatewayRecord := d.After != "" && d.Record != "" && len(about) == 1 && about[0].Latest().Kind == call.Model
	if isGatewayRecord || !jsontree.Parse(d.Record).Any("effects", "cleanup").IsEmpty() {
		return omits
	}
	for _, effect := range made {
		name := effect.Call.Phrase()
		mentioned := name.Nouns.Shared(text) > 0 || text.Has(name.Verb)
		if effect.Stands() && effect.Call.Tool.Effect.Accumulates() && !mentioned {
			return append(omits, "that "+effect.Call.Operation()+" has already taken effect")
		}
	}
	return omits
}
