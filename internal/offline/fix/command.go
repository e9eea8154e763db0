package fix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/offline/cause"
)

// invocation is a command taken apart.
type invocation struct {
	// variables are NAME=value.
	variables []string
	// launcher is the program with its wrappers, such as "uv run pytest".
	launcher []string
	// words are the rest, with each --flag=value as two.
	words []string
}

func invocationOf(g *shell.Segment) (v invocation) {
	for word := range strings.FieldsSeq(strings.TrimSuffix(g.Context, g.Dir)) {
		if strings.Contains(word, "=") && !isFlag(word) {
			v.variables = append(v.variables, word)
		} else if word != "env" {
			v.launcher = append(v.launcher, word)
		}
	}
	v.launcher = append(v.launcher, g.Words[0])
	for _, word := range g.Words[1:] {
		if flag, value, joined := strings.Cut(word, "="); joined && isFlag(flag) {
			v.words = append(v.words, flag, value)
		} else {
			v.words = append(v.words, word)
		}
	}
	return v
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// without is the difference of two lists, with each word counted as often as it occurs.
func without(list, other []string) []string {
	rest := slices.Clone(list)
	for _, word := range other {
		if at := slices.Index(rest, word); at >= 0 {
			rest = slices.Delete(rest, at, at+1)
		}
	}
	return rest
}

// Commands longer than this are not compared word by word.
const mostWords = 64

// counterpart is the part of the next command line that does the failed part's work.
func (a *Attempt) counterpart() *shell.Segment {
	was := a.Failed.Segment().Words
	was = was[:min(len(was), mostWords)]
	best := a.Next.Segment()
	fewest := len(without(was, best.Words))
	for i := range a.Next.Command.Segments {
		g := &a.Next.Command.Segments[i]
		// An install names the program that it installs.
		if lost := len(without(was, g.Words)); lost < fewest || (lost == fewest && g.Words[0] == was[0]) {
			best, fewest = g, lost
		}
	}
	return best
}

func (a *Attempt) commandEdits() (edits []edit) {
	failed, next := a.Failed.Segment(), a.counterpart()
	if max(len(failed.Words), len(next.Words)) > mostWords {
		return []edit{{}}
	}
	was, is := invocationOf(failed), invocationOf(next)
	// A program may have become a subcommand, as docker-compose did.
	if len(is.words) > 0 && failed.Words[0] == next.Words[0]+"-"+is.words[0] {
		is.launcher, is.words = append(is.launcher, is.words[0]), is.words[1:]
	}
	if !slices.Equal(was.launcher, is.launcher) {
		edits = append(edits, a.launcherEdit(was.launcher, is.launcher))
	}
	for _, assignment := range without(is.variables, was.variables) {
		name, value, _ := strings.Cut(assignment, "=")
		edits = append(edits, edit{[]Fix{{Kind: SetVariable, Argument: name, To: withoutQuotes(value)}, {Kind: SetVariable, Argument: name}}, a.blames(name)})
	}
	if failed.Inline != next.Inline {
		return append(edits, edit{})
	}
	edits = append(edits, a.wordEdits(was.words, is.words)...)
	isBlamed := slices.ContainsFunc(edits, func(e edit) bool { return e.blamed })
	isOtherCommand := failed.Name != next.Name && failed.Script == "" && next.Script == ""
	if isOtherCommand && len(edits) > 1 && !isBlamed {
		return []edit{{fixes: []Fix{{Kind: UseProgram, From: failed.Name, To: next.Name}}}}
	}
	return edits
}

func withoutQuotes(value string) string { return strings.Trim(value, `"'`) }

func (a *Attempt) launcherEdit(was, is []string) edit {
	// A wrapper that both have, such as a time limit, is no part of the change.
	for len(was) > 1 && len(is) > 1 && was[0] == is[0] && was[0] != a.Cause.Name {
		was, is = was[1:], is[1:]
	}
	isMissing := a.Cause.Kind == cause.MissingProgram && slices.ContainsFunc(was, func(word string) bool { return strings.HasSuffix(word, a.Cause.Name) })
	if isWrapper := len(was) > len(is) && slices.Equal(was[len(was)-len(is):], is); isMissing && isWrapper {
		return edit{[]Fix{{Kind: Drop, From: was[0]}}, was[0] == a.Cause.Name}
	}
	if isMissing && was[0] == a.Cause.Name {
		// In "python -m pytest" to "python3 -m pytest", the rest is no part of it either.
		for len(was) > 1 && len(is) > 1 && was[len(was)-1] == is[len(is)-1] {
			was, is = was[:len(was)-1], is[:len(is)-1]
		}
	}
	return edit{[]Fix{{Kind: UseProgram, From: strings.Join(was, " "), To: strings.Join(is, " ")}}, isMissing}
}

// beside returns the word at an offset from another, or "".
func beside(list []string, word string, offset int) string {
	if at := slices.Index(list, word) + offset; at >= 0 && at < len(list) {
		return list[at]
	}
	return ""
}

// valueOf returns the word after a flag if that is among the changed words, or "".
func valueOf(flag string, list, changed []string) string {
	if value := beside(list, flag, 1); !isFlag(value) && slices.Contains(changed, value) {
		return value
	}
	return ""
}

// wordEdits pairs the words that went with those that came.
func (a *Attempt) wordEdits(was, is []string) (edits []edit) {
	gone, come := without(was, is), without(is, was)
	for len(gone) > 0 {
		word := gone[0]
		heir := successor(word, was, is, come)
		gone, come = gone[1:], without(come, []string{heir})
		switch {
		case heir != "":
			edits = append(edits, a.replacement(word, heir, beside(was, word, -1)))
		case isFlag(word):
			gone = without(gone, []string{valueOf(word, was, gone)})
			// One of several new flags may have taken its place.
			isPlain := !slices.ContainsFunc(come, isFlag)
			edits = append(edits, edit{[]Fix{{Kind: Drop, From: word}}, isPlain && a.blames(word)})
		default:
			edits = append(edits, edit{})
		}
	}
	for len(come) > 0 {
		word := come[0]
		come = come[1:]
		e := edit{[]Fix{{Kind: Add, To: cmp.Or(word, "''")}}, isFlag(word) && a.blames(word)}
		if value := valueOf(word, is, come); isFlag(word) && value != "" {
			come = without(come, []string{value})
			e.fixes = append(e.fixes, Fix{Kind: Set, Argument: word, To: value})
		}
		edits = append(edits, e)
	}
	return edits
}

// successor returns the new word that took an old one's place: the one with the same neighbour, or the only one of its sort. It may be "".
func successor(word string, was, is, come []string) string {
	alike := slices.DeleteFunc(slices.Clone(come), func(other string) bool { return isFlag(other) != isFlag(word) })
	offset := -1
	if isFlag(word) {
		offset = 1
	}
	for _, other := range alike {
		if beside(is, other, offset) == beside(was, word, offset) {
			return other
		}
	}
	if len(alike) == 1 {
		return alike[0]
	}
	return ""
}

func (a *Attempt) replacement(word, heir, previous string) edit {
	switch {
	case !isFlag(word) && a.isSomebodysData(word, heir):
		return edit{}
	case !isFlag(word) && strings.HasPrefix(previous, "--") && a.Cause.Kind != cause.MissingFile:
		return edit{setting(previous, word, heir), a.blames(word)}
	}
	return edit{[]Fix{{Kind: Replace, From: word, To: heir}}, a.blames(word)}
}
