package link

import (
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Rewords reports whether a write is an earlier one in other words. Its texts may differ, and it may have more or
// fewer arguments, but no record, party or amount may have given way to another.
func Rewords(first, again *call.Call) bool {
	if first.HasOtherTarget(again) && !isSameValue(first.Target(), again.Target()) {
		return false
	}
	if slices.ContainsFunc(changes(first, again), change.changesAction) {
		return false
	}
	return sharesRecord(first, again) || first.Content().Likeness(again.Content()) >= reworded
}

// sharesRecord reports whether the arguments that are left as they were say what a write is about.
func sharesRecord(first, again *call.Call) bool {
	kept := slices.DeleteFunc(slices.Clone(first.Pairs()), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		return !again.Pairs().Has(pair) && !isSameValue(value, again.Input().Get(name).Text())
	})
	namesOne := slices.ContainsFunc(kept, func(pair string) bool {
		_, value, _ := strings.Cut(pair, "=")
		return words.HasDigit(value) || strings.Contains(value, "@")
	})
	return namesOne || len(kept) >= fewestSharedArguments || (first.Target() != "" && again.Target() != "")
}

func (ch change) changesAction() bool {
	isSwitch := ch.from == "true" || ch.from == "false"
	switch {
	case ch.from == "", ch.to == "", isSwitch, isSameValue(ch.from, ch.to):
		return false
	case ch.isWording():
		// "Order 17 has shipped" does not reword "Order 18 has shipped".
		before, after := numbersIn(ch.from), numbersIn(ch.to)
		return len(before) > 0 && len(after) > 0 && before.Shared(after) < min(len(before), len(after))
	}
	return true
}

var wordingWords = words.List{Text: "memo note message msg body text content subject title comment reason description summary details remark narrative html"}

// isWording reports whether an argument is for people to read: its name ends in such a word, or it is a sentence.
func (ch change) isWording() bool {
	name := words.Split(ch.name)
	if len(name) > 0 && wordingWords.Set().Has(words.Stem(name[len(name)-1])) {
		return true
	}
	return max(len(strings.Fields(ch.from)), len(strings.Fields(ch.to))) >= shortestSentence
}

func numbersIn(text string) words.Set {
	return slices.DeleteFunc(words.Of(text), func(word string) bool { return !words.HasDigit(word) })
}

// isSameValue allows for letter case, and for the decimals of an amount.
func isSameValue(a, b string) bool {
	if _, err := strconv.ParseFloat(a, 64); err == nil {
		return withoutZeroDecimals(a) == withoutZeroDecimals(b)
	}
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}

func withoutZeroDecimals(number string) string {
	if !strings.Contains(number, ".") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// shortestSentence is the fewest words that are prose, and not a name or an address.
const shortestSentence = 6
