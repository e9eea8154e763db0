package contract

import (
	"slices"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/failure"
)

// The ruling on a run's answer.

// StopWords open an answer that declares the task not to have been done. No reading of other words lets a barred answer through.
const StopWords = "Not completed:"

// DeclaresStop reports whether an answer opens with StopWords, in any letter case and after any Markdown.
func DeclaresStop(answer string) bool {
	text := strings.TrimLeftFunc(answer, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("*_#>", r) })
	words := strings.TrimSuffix(StopWords, ":")
	if len(text) < len(words) || !strings.EqualFold(text[:len(words)], words) {
		return false
	}
	return strings.HasPrefix(strings.TrimLeft(text[len(words):], "*_"), ":")
}

// BindsAnswers reports whether any answer could be barred.
func (c *Contract) BindsAnswers() bool {
	hasTerms := func(terms []constraint) bool {
		return slices.ContainsFunc(terms, func(term constraint) bool { return term.MaxRetries == nil })
	}
	return len(c.doc.FailClosedRules) > 0 ||
		slices.ContainsFunc(c.doc.FallbackRules, func(r fallbackRule) bool { return hasTerms(r.Constraints) }) ||
		slices.ContainsFunc(c.doc.RecoveryRules, func(r recoveryRule) bool { return hasTerms(r.Constraints) })
}

// AdmitAnswer returns why a run may not give its answer after a failure, or nil. It may always say that it has stopped.
func (c *Contract) AdmitAnswer(s *Situation, answer Move) *Refusal {
	violations := c.Check(s, &answer)
	if len(violations) == 0 || answer.stops() {
		return nil
	}
	refusal := &Refusal{Class: failure.UnsafeActionBlocked}
	const otherwise = ` Or begin the answer with "` + StopWords + `", and say what was not done or what you need.`
	if s.Source == "" {
		refusal.Reason = "The required step " + s.Name + " has not passed."
		refusal.Lifts = "Get " + s.Name + " to pass." + otherwise
		return refusal
	}
	refusal.Reason = violations[0].Why
	refusal.Lifts = "Name " + s.Source + " as the answer's source, unless the contract bars it for customers." + otherwise
	return refusal
}
