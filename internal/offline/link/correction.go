package link

import (
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/classify"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// corrects reports whether c, a call to the same tool with other arguments, is the same request put right.
func (l *Loose) corrects(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	retry := l.contract.Retry(failed.Class)
	switch {
	// A spent quota is one trouble, whatever is asked of the tool.
	case failed.Class == failure.QuotaExhausted && c.Class == failure.QuotaExhausted:
		return true
	case asksOtherAction(failed, c), turnsPage(failed, c):
		return false
	// Each job is polled by its own id.
	case failed.Kind == call.Poll && failed.Class != failure.SchemaError:
		return !slices.ContainsFunc(changes(failed, c), change.replacesValue)
	case failed.Kind == call.ReadFile:
		return anyPair(failed.Targets(), c.Targets(), l.pathTest(e))
	case failed.Code() != "" && c.Code() != "":
		return redoesCode(failed, c)
	case failed.Target() != "" && failed.Target() == c.Target():
		return true
	case failed.Target() != "" && c.Target() != "":
		return (blamesTarget(failed) && !l.isAnotherRecord(e, c)) || namesWayOut(l.past.AskedTogether(failed.Target(), c.Target(), failed.Index))
	// Another code is another try, though it has nothing in common with the first.
	case failed.Class == failure.AuthenticationFailed && offersProof(failed):
		return true
	case l.takesWayOut(failed, c):
		return true
	case l.isAnotherItem(e, c):
		return false
	case failed.Query() != "" && c.Query() != "":
		return l.asksAgain(e, c)
	case retry == failure.RetryAfterDelay && !failed.IsKnownWrite():
		// An outage says nothing against the arguments, so other arguments are another question.
		return !slices.ContainsFunc(changes(failed, c), change.replacesSubject)
	case failed.Class == failure.EmptyRetrieval && failed.Hidden:
		return Respells(failed, c) || widens(failed, c)
	case failed.Tool.Effect.Accumulates() && !l.contract.BlamesInput(failed.Class) && namesOtherParty(failed, c):
		return false
	case failed.Kind == call.SearchCode || failed.Effect.Unsettled() || retry != failure.RetryAfterChange:
		return failed.Content().Likeness(c.Content()) >= reworded
	}
	// An error with no text or status finds no fault with the arguments, so the next call need be no answer to it.
	needsCommonWord := failed.Group != "" || (failed.Class == failure.Unknown && failed.Message == "")
	return isFresh(e) && (!needsCommonWord || failed.Content().Shared(c.Content()) > 0)
}

var (
	pageWords     = words.List{Text: "page offset cursor skip"}
	countingWords = words.List{Text: "next start number token"}
)

// movesPlace reports whether a place in a list changes. A page that has a name or an id is a record.
func (ch change) movesPlace() bool {
	name := words.Of(ch.name).Without(countingWords.Set())
	return len(name) > 0 && name.Within(pageWords.Set()) == 1 && words.HasDigit(ch.from) && ch.to != ""
}

// turnsPage reports whether c asks for another part of the same list, though the error found no fault with the part.
func turnsPage(failed, c *call.Call) bool {
	list := changes(failed, c)
	changesMore := slices.ContainsFunc(list, func(ch change) bool { return !ch.movesPlace() })
	return len(list) > 0 && !changesMore && failed.Class != failure.SchemaError && words.Of(failed.Message).Shared(pageWords.Set()) == 0
}

// widens reports whether c only leaves out, or blanks, some of what a search was narrowed by.
func widens(failed, c *call.Call) bool {
	list := changes(failed, c)
	return len(list) > 0 && len(c.Content().Without(failed.Content())) == 0 && !slices.ContainsFunc(list, func(ch change) bool { return ch.to != "" })
}

// asksOtherAction reports whether a tool with many actions is asked for another, though the error found no fault with the first.
func asksOtherAction(failed, c *call.Call) bool {
	before, after := failed.Input().Any("action", "operation").Str(), c.Input().Any("action", "operation").Str()
	namesAction := before != "" && after != "" && !strings.Contains(before, " ")
	return namesAction && before != after && words.Of(failed.Message).Shared(words.Of("action operation", before)) == 0
}

func (l *Loose) asksAgain(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	asked, again := words.Of(failed.Query()), words.Of(c.Query())
	// The words were not at fault, or the call was one of several that were all malformed alike.
	wordsWereFine := l.contract.Retry(failed.Class) != failure.RetryAfterChange || (failed.Class == failure.SchemaError && failed.Group != "")
	if wordsWereFine {
		return asked.Within(again) >= reworded
	}
	if l.isNextInSeries(failed, c) {
		return false
	}
	stillOnIt := e.Since().Answers == 0 || e.Told >= 0
	return asked.Shared(again) > 0 || (failed.Group == "" && stillOnIt)
}

// isNextInSeries reports whether two searches differ in names that one earlier result had listed together.
func (l *Loose) isNextInSeries(failed, c *call.Call) bool {
	asked, again := words.Exactly(words.Split(failed.Query())), words.Exactly(words.Split(c.Query()))
	dropped, hasDropped := l.past.FirstMention(strings.Join(asked.Without(again), " "))
	added, hasAdded := l.past.FirstMention(strings.Join(again.Without(asked), " "))
	listedTogether := hasDropped && hasAdded && dropped == added
	return listedTogether && added < failed.Index && l.past.IsResult(added)
}

// change is one argument that had a value and now has another, or none.
type change struct{ name, from, to string }

func changes(before, after *call.Call) (list []change) {
	added := after.Pairs().Without(before.Pairs())
	for _, pair := range before.Pairs().Without(after.Pairs()) {
		name, from, _ := strings.Cut(pair, "=")
		at := slices.IndexFunc(added, func(other string) bool { return strings.HasPrefix(other, name+"=") })
		ch := change{name: name, from: from}
		if at >= 0 {
			ch.to = added[at][len(name)+1:]
		}
		list = append(list, ch)
	}
	return list
}

var limitWords = words.List{Text: "limit count max min size top num timeout radius length"}

// replacesValue reports whether an argument that is no limit has another value.
func (ch change) replacesValue() bool {
	return ch.to != "" && words.Of(ch.name).Shared(limitWords.Set()) == 0
}

// replacesSubject reports whether the change asks about something else, and does not only reword the value.
func (ch change) replacesSubject() bool {
	return ch.replacesValue() && (words.HasDigit(ch.from) || words.Of(ch.from).Within(words.Of(ch.to)) < reworded)
}

// replacesName reports whether one name gives way to another that has nothing in common with it.
func (ch change) replacesName() bool {
	return isName(ch.from) && isName(ch.to) && !isRespelt(ch.from, ch.to)
}

// isName is true of one word that is no number, id or truth value.
func isName(value string) bool {
	if value == "" || value == "true" || value == "false" {
		return false
	}
	return len(value) <= longestName && !words.HasDigit(value) && !strings.Contains(value, " ")
}

// namesOtherParty reports whether a write names someone or something else, though the error found no fault with the first.
func namesOtherParty(failed, c *call.Call) bool {
	return slices.ContainsFunc(changes(failed, c), func(ch change) bool {
		return ch.replacesName() && words.Of(failed.Message).Shared(words.Of(ch.name, ch.from)) == 0
	})
}

// isAnotherItem reports whether c is about the next of several things that the person listed.
func (l *Loose) isAnotherItem(e *episode.Episode, c *call.Call) bool {
	failed := e.Latest()
	return slices.ContainsFunc(changes(failed, c), func(ch change) bool {
		before, after := words.Of(ch.from), words.Of(ch.to)
		isCount := len(ch.from) < shortestID && words.HasDigit(ch.from)
		if isCount || before.Within(after) == 1 || after.Within(before) == 1 {
			return false
		}
		asked := l.past.AskedTogether(ch.from, ch.to, failed.Index)
		return asked != nil && !namesWayOut(asked)
	})
}

// takesWayOut reports whether c has the value that the person offered in case the first one failed.
func (l *Loose) takesWayOut(failed, c *call.Call) bool {
	return slices.ContainsFunc(changes(failed, c), func(ch change) bool {
		return ch.to != "" && namesWayOut(l.past.AskedTogether(ch.from, ch.to, failed.Index))
	})
}

// namesWayOut reports whether a person's message, which may be nil, offers one thing in case another fails.
func namesWayOut(asked *trace.Event) bool {
	return asked != nil && classify.HasTone(asked.Text, classify.Secondary)
}

// Respells reports whether two calls differ in one value only, and there only in how it is written.
func Respells(a, b *call.Call) bool {
	before, after := a.Pairs().Without(b.Pairs()), b.Pairs().Without(a.Pairs())
	if len(before) != 1 || len(after) != 1 {
		return len(before)+len(after) == 0
	}
	_, x, _ := strings.Cut(before[0], "=")
	_, y, _ := strings.Cut(after[0], "=")
	return isRespelt(x, y)
}

func isRespelt(a, b string) bool { return sameLetters(a, b) || isTypo(a, b, shortestRespelt) }

// isTypo never holds for a value with a digit, since one digit makes another record.
func isTypo(a, b string, shortest int) bool {
	ofNameLength := min(len(a), len(b)) >= shortest && max(len(a), len(b)) <= longestName
	return ofNameLength && !words.HasDigit(a) && words.Distance(a, b) <= typoDistance
}

var inEveryMiss = words.List{Text: "error found id"}

// blamesTarget reports whether a failure may be due to a wrong id.
func blamesTarget(failed *call.Call) bool {
	if failed.Class != failure.SchemaError && !failed.FoundNothing() {
		return false
	}
	said := words.Of(failed.Message).Without(inEveryMiss.Set())
	if !failed.IsKnownWrite() || len(said) == 0 || strings.Contains(failed.Message, failed.Target()) {
		return true
	}
	if failed.TargetArgument() == "id" {
		return said.Shared(failed.Phrase().Nouns) > 0
	}
	return said.Shared(words.Of(failed.TargetArgument())) > 0
}

// isAnotherRecord reports whether c is about a record that the task had all along, beside the one that failed.
func (l *Loose) isAnotherRecord(e *episode.Episode, c *call.Call) bool {
	failed := e.First()
	if l.past.Served(c) {
		return true
	}
	if strings.Contains(failed.Target(), "://") {
		return !alikePath(failed.Target(), c.Target()) && failed.Content().Likeness(c.Content()) < nearlyEqual
	}
	meant := l.past.AsGiven(failed.Target(), typoDistance)
	named, found := l.past.FirstMention(meant)
	if !found || named >= failed.Index || sameLetters(c.Target(), meant) {
		return false
	}
	namedWith, found := l.past.FirstMention(c.Target())
	return found && named == namedWith
}

// inAnyProgram has the words that say nothing of what a piece of code is for.
var inAnyProgram = words.List{Text: "import print def return if else elif for while try except true false none const let var function console log"}

// redoesCode reports whether c runs most of what failed code was to do. Code that only looks around does not.
func redoesCode(failed, c *call.Call) bool { return shareOfCode(failed, c) >= reworded }

// shareOfCode returns how much of the code that failed is in c, or 0 unless both are calls to one code runner.
func shareOfCode(failed, c *call.Call) float64 {
	if failed.Name() != c.Name() || failed.Code() == "" || c.Code() == "" {
		return 0
	}
	return failed.Content().Without(inAnyProgram.Set()).Within(c.Content())
}
