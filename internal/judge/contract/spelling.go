package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

// A name that is spelt wrong matches no call, and so guards nothing. This file refuses those that can be seen to be.

// mayBeEmpty has the sections and lists whose entries may all be commented out, and the keys that guard nothing.
var mayBeEmpty = strings.Fields(`
	version classes tools classify expected_failures recovery_rules fallback_rules fail_closed_rules budget backoff breaker
	escalation require eligibility routes models rules prices upstreams escalation_path include exclude
	ignore_arguments forbidden_decisions polls cleanup severity model api buffer_streams`)

// MayBeEmpty is part of yamlform.Checker.
func (*document) MayBeEmpty(key string) bool { return slices.Contains(mayBeEmpty, key) }

// CheckText is part of yamlform.Checker.
func (*document) CheckText(key string, text yamlform.Text) error {
	switch key {
	case "match", "tool", "from", "to":
		return checkPattern(text)
	case "argument", "arguments", "ignore_arguments":
		return cmp.Or(checkName(text), refuseAny(text.Value, "*", "an argument is named in full"))
	case "escalation_path", "prices", "upstreams", "notify":
		return checkCharacters(text.Value)
	case "command", "required_step", "before":
		return cmp.Or(checkUncut(text), checkCommand(text.Value))
	case "cleanup":
		return checkUncut(text)
	}
	return nil
}

const (
	oneEach    = "give each name an entry or a list item of its own"
	quoteMarks = "\"'`‘’‚‛“”„‟«»‹›"
)

func refuseAny(name, characters, advice string) error {
	for _, r := range name {
		if strings.ContainsRune(characters, r) {
			return fmt.Errorf("%q has a %q, and would match nothing; %s", name, r, advice)
		}
	}
	return nil
}

var (
	// httpRequest is how the HTTP transport names a call. Its path may hold any punctuation.
	httpRequest = words.Pattern(`^([A-Z]+|\*) \S*[^\s,]$`)
	// title is a phrase, such as "Search the web", which cannot be taken for a list of names.
	title = words.Pattern(`^\p{Lu}\p{Ll}* [^_]*$`)
	// regularExpression spares the suffix of a model such as large[1m].
	regularExpression = words.Pattern(`^\^|\$$|\\|_\.\*|\.\+|_\[|\[.-.\]|^\[`)
)

func checkPattern(text yamlform.Text) error {
	name := text.Value
	if httpRequest().MatchString(name) {
		return cmp.Or(checkCharacters(name), checkLookalikes(name))
	}
	if strings.HasPrefix(name, "!") {
		return fmt.Errorf("%q would match nothing, since a pattern cannot be negated; put an entry for the exception first", name)
	}
	if regularExpression().MatchString(name) {
		return fmt.Errorf("%q reads as a regular expression, and the only wildcards are * and ?", name)
	}
	return checkName(text)
}

// checkName judges the name of one tool or argument. Some frameworks name a tool with a phrase.
func checkName(text yamlform.Text) error {
	name := text.Value
	if err := cmp.Or(checkCharacters(name), refuseAny(name, ",;|", oneEach), checkLookalikes(name)); err != nil {
		return err
	}
	if bare := strings.TrimRight(strings.TrimSuffix(name, "()"), " \"'`"); bare != name {
		return fmt.Errorf("%q would match nothing; write %s", name, bare)
	}
	if strings.Contains(name, " ") && !text.Quoted && !title().MatchString(name) {
		return fmt.Errorf("%q has a space; %s, or put it in quotes if it is one name", name, oneEach)
	}
	return nil
}

// checkCharacters finds what a word processor or a web page leaves in pasted text.
func checkCharacters(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty; give a name, or remove the key")
	}
	if err := checkVisible(text); err != nil {
		return err
	}
	if bare := strings.TrimLeft(text, quoteMarks+" "); bare != text {
		return fmt.Errorf("%q would match nothing, since its quotes or spaces are part of it; write %q", text, strings.TrimRight(bare, quoteMarks+" "))
	}
	return nil
}

func checkVisible(text string) error {
	var previous rune
	for _, r := range text {
		// Emoji and some scripts are spelt with joiners.
		joins := previous > unicode.MaxASCII && unicode.In(r, unicode.Join_Control, unicode.Variation_Selector)
		invisible := !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
		if invisible && !joins {
			return fmt.Errorf("%q has the invisible character %U; type it again", text, r)
		}
		previous = r
	}
	return nil
}

// checkLookalikes finds the dashes, quotes and letters that pass for those of a keyboard.
func checkLookalikes(name string) error {
	var previous rune
	for _, r := range name {
		typographic := r > unicode.MaxASCII && unicode.In(r, unicode.Punct, unicode.Sm)
		fullWidth := r >= '！' && r <= '～'
		if typographic || fullWidth || mixesAlphabets(previous, r) || mixesAlphabets(r, previous) {
			return fmt.Errorf("%+q has a character that only looks like a plain one; type it again, or put * in its place", name)
		}
		previous = r
	}
	return nil
}

func mixesAlphabets(a, b rune) bool {
	return unicode.Is(unicode.Latin, a) && unicode.In(b, unicode.Cyrillic, unicode.Greek)
}

func checkUncut(text yamlform.Text) error {
	if text.Cut == "" {
		return nil
	}
	return fmt.Errorf("YAML drops %q as a comment; put the whole value in quotes or, for a comment, a space after the #", text.Cut)
}

// checkCommand holds a pattern to what it is compared with: one simple command, without its wrappers.
func checkCommand(pattern string) error {
	if err := checkCharacters(pattern); err != nil {
		return err
	}
	fields := strings.Fields(pattern)
	for _, field := range fields {
		if slices.Contains([]string{"&&", "||", "|"}, field) || strings.HasSuffix(field, ",") {
			return fmt.Errorf("%q is more than one command; give each an entry of its own", pattern)
		}
		if strings.IndexAny(field, "–—−") == 0 {
			return fmt.Errorf("%q has a long dash; type - or --", pattern)
		}
	}
	if strings.Contains(pattern, "  ") {
		return fmt.Errorf("%q has two spaces in a row; write %q", pattern, strings.Join(fields, " "))
	}
	segments := shell.Parse(pattern).Segments
	if len(segments) == 1 && segments[0].Context != "" && !slices.Contains(segments[0].Words, fields[0]) {
		return fmt.Errorf("%q would match nothing, since a command is seen without wrappers and variables; write %q", pattern, strings.Join(segments[0].Words, " "))
	}
	return nil
}

// checkSource judges CEL before it is compiled. Inside its strings, the compiler would take any character.
func checkSource(source string) error {
	return checkVisible(strings.NewReplacer("\n", " ", "\t", " ").Replace(source))
}
