package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// The types here are the single words of a contract. Each checks itself as it is read.

type version int

func (v *version) CheckNumber() error {
	if *v != 1 {
		return fmt.Errorf("this Setback reads version 1, not %d", *v)
	}
	return nil
}

type callLimit int

func (n *callLimit) CheckNumber() error {
	if *n == 0 {
		return errors.New("it must be at least 1; for no limit, remove the key")
	}
	return nil
}

type pathWord struct {
	yamlform.Place
	path string
}

func (w *pathWord) UnmarshalText(text []byte) error {
	w.path = strings.TrimSpace(string(text))
	return nil
}
func (w pathWord) MarshalText() ([]byte, error) { return []byte(w.path), nil }
func (pathWord) Choices() ([]string, bool)      { return []string{Default, Strict, none}, false }

// Duration is a length of time, or 0 if none was given.
type Duration time.Duration

var (
	minutesOrMonths = words.Pattern(`^ *\+?([\d.]+) *M *$`)
	splitNumber     = words.Pattern(`[\d.] +[\d.]`)
)

// UnmarshalText reads Go's syntax, and days.
func (d *Duration) UnmarshalText(text []byte) error {
	if count := minutesOrMonths().FindSubmatch(text); count != nil {
		return fmt.Errorf("%q could be minutes or months; write %sm for minutes, or days as in 30d", text, count[1])
	}
	if splitNumber().Match(text) {
		return fmt.Errorf("%q has a space inside a number; give each number a unit, as in 1h30m", text)
	}
	given := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	parsed, err := time.ParseDuration(given)
	if count, inDays := strings.CutSuffix(given, "d"); inDays {
		const mostDays = 100 * 365
		if days, notWhole := strconv.Atoi(count); notWhole == nil && days > 0 && days <= mostDays {
			parsed, err = time.Duration(days)*24*time.Hour, nil
		}
	}
	*d = Duration(parsed)
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a length of time such as 500ms, 30s, 24h or 7d", text)
	}
	return nil
}

// MarshalText leaves out the units that are zero.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	return strings.Replace(strings.Replace(time.Duration(d).String(), "m0s", "m", 1), "h0m", "h", 1)
}

// classWord is a class or a family. It is checked once every file's own classes are known.
type classWord struct {
	yamlform.Place
	given string
	class failure.Class
}

func (w *classWord) UnmarshalText(text []byte) error {
	w.given = strings.TrimSpace(string(text))
	w.class = failure.Class(strings.ToLower(w.given))
	if !isFamily(w.class) {
		w.class, _ = failure.ParseClass(w.given)
	}
	return nil
}

func (w classWord) MarshalText() ([]byte, error) { return []byte(w.class), nil }
func (classWord) Choices() ([]string, bool)      { return yamlform.Strings(failure.Classes()), false }

func isFamily(name failure.Class) bool {
	return slices.Contains(failure.Families(), failure.Family(name))
}

type classList []classWord

// className is the name of a class that a contract adds.
type className failure.Class

func (n *className) UnmarshalText(text []byte) error {
	class, builtIn := failure.ParseClass(string(text))
	*n = className(class)
	isStatus := class == noFailure || class == trace.Success || class == trace.Error
	if builtIn || isFamily(class) || isStatus {
		return fmt.Errorf("%q is already a built-in name", text)
	}
	if !isIdentifier(string(class)) {
		return fmt.Errorf("%q is not a name of letters, digits and underscores", text)
	}
	return nil
}

func isIdentifier(text string) bool {
	return text != "" && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

type familyWord failure.Family

func (w *familyWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*failure.Family)(w), "family", text, failure.Families())
}
func (familyWord) Choices() ([]string, bool) { return yamlform.Strings(failure.Families()), true }

type effectWord trace.ToolEffect

func (w *effectWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*trace.ToolEffect)(w), "effect", text, trace.ToolEffects())
}
func (effectWord) Choices() ([]string, bool) { return yamlform.Strings(trace.ToolEffects()), true }

type outcomeWord failure.Effect

func (w *outcomeWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*failure.Effect)(w), "effect", text, trace.Effects())
}
func (outcomeWord) Choices() ([]string, bool) { return yamlform.Strings(trace.Effects()), true }

type decisionWord failure.Decision

func (w *decisionWord) UnmarshalText(text []byte) error {
	decision, known := failure.ParseDecision(string(text))
	*w = decisionWord(decision)
	if !known {
		return yamlform.Unknown("decision", string(text), failure.Decisions())
	}
	return nil
}
func (decisionWord) Choices() ([]string, bool) { return yamlform.Strings(failure.Decisions()), false }

type severityWord Severity

const off = "off"

func (w *severityWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*Severity)(w), "severity", text, append(Severities(), off))
}
func (severityWord) Choices() ([]string, bool) {
	return append(yamlform.Strings(Severities()), off), true
}

type ruleName string

func (n *ruleName) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*string)(n), "rule", text, RuleNames())
}
func (ruleName) Choices() ([]string, bool) { return RuleNames(), true }

type condition struct{ *cond.Expression }

func (c *condition) UnmarshalText(text []byte) (err error) {
	c.Expression, err = cond.Condition(string(text))
	return cmp.Or(checkSource(string(text)), err)
}
func (c condition) MarshalText() ([]byte, error) { return []byte(c.Source), nil }

type expression struct{ *cond.Expression }

func (e *expression) UnmarshalText(text []byte) (err error) {
	e.Expression, err = cond.Value(string(text))
	return cmp.Or(checkSource(string(text)), err)
}
func (e expression) MarshalText() ([]byte, error) { return []byte(e.Source), nil }

// occasion is one item of allowed_when: a class or other name, or else a condition.
type occasion struct {
	name classWord
	when condition
	yamlform.Place
}

const budgetExhausted = "budget_exhausted"

func (o *occasion) UnmarshalText(text []byte) error {
	if given := strings.TrimSpace(string(text)); isIdentifier(given) && given != "true" && given != "false" {
		o.name.Place = o.Place
		return o.name.UnmarshalText(text)
	}
	return o.when.UnmarshalText(text)
}

func (o occasion) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

func (o occasion) String() string {
	if o.when.Expression != nil {
		return o.when.Source
	}
	return string(o.name.class)
}

func (o occasion) meansUnavailable() bool {
	return strings.HasSuffix(string(o.name.class), "_unavailable") && o.name.class != failure.ToolUnavailable
}

// constraint is a word, or {max_retries: N}.
type constraint struct {
	name       string
	MaxRetries *int `yaml:"max_retries" doc:"Retries of any kind. The first try is not one."`
}

const (
	requiresDisclosure = "final_answer_requires_source_disclosure"
	mustDisclose       = "final_answer_must_disclose_"
	notForCustomers    = "customer_facing_decision_forbidden"
)

func (c *constraint) UnmarshalText(text []byte) error {
	c.name = strings.ToLower(strings.TrimSpace(string(text)))
	switch choices, _ := c.Choices(); {
	case c.name == "max_retries":
		return errors.New("max_retries needs a number, as in max_retries: 2")
	case !c.wantsDisclosure() && c.name != notForCustomers:
		return yamlform.Unknown("constraint", string(text), append(choices, "max_retries"))
	}
	return nil
}

func (c constraint) MarshalText() ([]byte, error) { return []byte(c.name), nil }

func (constraint) Choices() ([]string, bool) {
	return []string{requiresDisclosure, mustDisclose + "source", notForCustomers}, false
}

func (c constraint) wantsDisclosure() bool {
	return c.name == requiresDisclosure || strings.HasPrefix(c.name, mustDisclose)
}
