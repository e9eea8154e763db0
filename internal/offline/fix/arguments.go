package fix

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/offline/cause"
)

func names(object jsontree.Value) (list []string) {
	for name, v := range object.Fields() {
		if v.IsSet() {
			list = append(list, name)
		}
	}
	return list
}

func (a *Attempt) argumentEdits(was, is jsontree.Value) (edits []edit) {
	had, has := names(was), names(is)
	if was.Kind() != jsontree.Object || is.Kind() != jsontree.Object || max(len(had), len(has)) > mostWords {
		return a.valueEdits("", was, is)
	}
	gone, come := without(had, has), without(has, had)
	for _, name := range without(had, gone) {
		if old, now := was.Get(name), is.Get(name); old.Kind() == jsontree.Object && now.Kind() == jsontree.Object {
			edits = append(edits, a.argumentEdits(old, now)...)
		} else {
			edits = append(edits, a.valueEdits(name, old, now)...)
		}
	}
	for _, name := range gone {
		at := slices.IndexFunc(come, func(other string) bool { return isSame(was.Get(name), is.Get(other)) })
		if len(gone) == 1 && len(come) == 1 {
			at = 0
		}
		if at < 0 {
			edits = append(edits, edit{[]Fix{{Kind: Drop, From: name}}, len(come) == 0 && a.blames(name)})
			continue
		}
		edits = append(edits, edit{[]Fix{{Kind: Replace, From: name, To: come[at]}}, a.blames(name) || a.blames(come[at])})
		come = slices.Delete(come, at, at+1)
	}
	for _, name := range come {
		e := edit{[]Fix{{Kind: Add, To: name}}, a.blames(name)}
		if value := is.Get(name); isScalar(value) && !a.isSomebodysData(value.Text()) {
			e.fixes = append(e.fixes, Fix{Kind: Set, Argument: name, To: value.Text()})
		}
		edits = append(edits, e)
	}
	return edits
}

// isSame relies on arguments being compact.
func isSame(a, b jsontree.Value) bool { return bytes.Equal(a.Raw(), b.Raw()) }

func isScalar(v jsontree.Value) bool {
	return v.Kind() != jsontree.Object && v.Kind() != jsontree.Array
}

func (a *Attempt) valueEdits(name string, was, is jsontree.Value) []edit {
	if isSame(was, is) {
		return nil
	}
	if isText := isScalar(was) && isScalar(is) && max(len(was.Raw()), len(is.Raw())) > 2*longest; isText {
		return []edit{{blamed: a.blames(name)}}
	}
	from, to := was.Text(), is.Text()
	e := edit{blamed: a.blames(name) || a.blames(from)}
	switch {
	case name == "":
	case typeOf(was) != typeOf(is):
		e.fixes = []Fix{{Kind: Convert, Argument: name, From: typeOf(was), To: typeOf(is)}}
	case !isScalar(was):
	case isRelaid(from, to):
		e.fixes = []Fix{{Kind: Convert, Argument: name, From: layoutOf(from), To: layoutOf(to)}}
	case a.Cause.Kind == cause.MissingFile:
		e.fixes = []Fix{{Kind: Replace, From: a.Cause.Name, To: strings.TrimPrefix(to, strings.TrimSuffix(from, a.Cause.Name))}}
	case !a.isSomebodysData(from, to):
		e.fixes = setting(name, from, to)
	}
	return []edit{e}
}

func setting(name, from, to string) []Fix {
	return []Fix{{Kind: Set, Argument: name, From: from, To: to}, {Kind: Set, Argument: name, To: to}}
}

// isSomebodysData reports whether values belong to one task, as a customer's address or a record's id does.
// Trials of that task repeat them, which proves nothing for any other.
func (a *Attempt) isSomebodysData(values ...string) bool {
	switch a.Failed.Class {
	// What cures a failed login is a credential, however it looks.
	case failure.AuthenticationFailed:
		return true
	case failure.NotFound, failure.BusinessRule, failure.EmptyRetrieval, failure.LowConfidenceRetrieval, failure.MissingInformation:
		// A command's operands are more often the project's own names, such as a branch.
		if a.Failed.Command == nil {
			return true
		}
	}
	return slices.ContainsFunc(values, func(value string) bool { return value == "" || strings.ContainsAny(value, "@\n") })
}

func typeOf(v jsontree.Value) string {
	switch v.Kind() {
	case jsontree.String:
		return "a string"
	case jsontree.Number:
		return "a number"
	case jsontree.Array:
		return "a list"
	case jsontree.Object:
		return "an object"
	default:
		return "true or false"
	}
}

func isMark(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// isRelaid reports whether two values have the same numbers in another layout, as a date or an id with its prefix may.
func isRelaid(from, to string) bool {
	numbers := func(text string) []string {
		return slices.Sorted(strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsDigit(r) }))
	}
	// A layout shows its letters, and more than a few are data.
	const mostLetters = 4
	letters := len(slices.DeleteFunc([]rune(from+to), func(r rune) bool { return !unicode.IsLetter(r) }))
	hasSameNumbers := len(numbers(from)) > 0 && slices.Equal(numbers(from), numbers(to))
	return hasSameNumbers && letters <= mostLetters && strings.ContainsFunc(from+to, isMark) && layoutOf(from) != layoutOf(to)
}

// layoutOf has N for each digit.
func layoutOf(value string) string {
	if _, err := time.Parse(time.DateOnly, value); err == nil {
		return "`YYYY-MM-DD`"
	}
	return "`" + strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return 'N'
		}
		return r
	}, value) + "`"
}
