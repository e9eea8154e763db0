package contract

import (
	"errors"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

// The first entry that matches is the only one that applies. This file finds what a later entry, or an inherited one, loses by that.

// checkShadows refuses each entry of one file that says something and is never reached.
func (d *document) checkShadows() error {
	own := Contract{doc: *d}
	// A printed contract lists the rules that it inherited after the wider ones that replace them.
	printed := d.Extends != nil && strings.EqualFold(d.Extends.path, none)
	hidesRule := func(first, later *recoveryRule) bool {
		if printed {
			return first.hides(later)
		}
		sameRank := (first.Tool == "") == (later.Tool == "")
		return sameRank && covers(first.Tool, later.Tool) && first.Classes.coversAll(later.Classes, own.inList)
	}
	return errors.Join(
		refuseHidden(d.Tools, func(t *toolEntry) string { return t.Match + t.Command }, (*toolEntry).hides, "match", "command"),
		refuseHidden(d.Classify, func(e *classifyEntry) string { return e.Tool }, (*classifyEntry).hides, "tool", "command", "when"),
		refuseHidden(d.RecoveryRules, func(r *recoveryRule) string { return r.Tool }, hidesRule, "tool", "error_class"),
		refuseHidden(d.FallbackRules, func(r *fallbackRule) string { return r.From }, (*fallbackRule).hides, "from", "to"),
		// An order holds wherever its rule stands.
		refuseHidden(d.FailClosedRules, (*failClosedRule).pattern, (*failClosedRule).hides, "required_step", "before", "arguments"),
		refuseHidden(d.Eligibility.Tools, func(e *eligibilityEntry) string { return e.Tool }, (*eligibilityEntry).hides, "tool", "command", "error_class"),
	)
}

// refuseHidden compares an entry only with those whose pattern could cover its own, which keeps a long list quick.
func refuseHidden[T interface{ Where() yamlform.Place }](entries []T, patternOf func(*T) string, hides func(first, later *T) bool, selectors ...string) error {
	const wide = "*"
	var problems []error
	earlier := map[string][]int{}
	for i := range entries {
		later := &entries[i]
		pattern := patternOf(later)
		candidates := slices.Concat(earlier[wide], earlier[pattern], earlier[withoutServer(pattern)])
		slices.Sort(candidates)
		at := slices.IndexFunc(candidates, func(j int) bool { return hides(&entries[j], later) })
		if at < 0 {
			if pattern == "" || hasWildcard(pattern) {
				pattern = wide
			}
			earlier[pattern] = append(earlier[pattern], i)
			continue
		}
		first := entries[candidates[at]]
		lost := slices.DeleteFunc(yamlform.Differing(*later, first), func(key string) bool { return slices.Contains(selectors, key) })
		if len(lost) > 0 {
			problems = append(problems, (*later).Where().Errorf(
				"this entry is never reached, since the one on line %d matches first, so its %s would be lost; merge the two, or put the narrower first",
				first.Where().Line, strings.Join(lost, ", ")))
		}
	}
	return errors.Join(problems...)
}

func (t *toolEntry) hides(later *toolEntry) bool {
	if later.Command != "" {
		return t.Match == "*" || coversText(t.Command, later.Command)
	}
	return t.Match != "" && covers(t.Match, later.Match)
}

func (e *classifyEntry) hides(later *classifyEntry) bool {
	sameTest := e.When.Source == later.When.Source || e.When.Source == "true"
	return sameTest && covers(e.Tool, later.Tool) && (e.Command == "" || e.Command == later.Command)
}

func (r *recoveryRule) hides(later *recoveryRule) bool {
	return r.Tool == later.Tool && r.Classes.coversAll(later.Classes, classList.names)
}

func (r *fallbackRule) hides(later *fallbackRule) bool {
	return covers(r.From, later.From) && r.To == later.To
}

func (r *failClosedRule) hides(later *failClosedRule) bool { return coversEach(r.Steps, later.Steps) }

// pattern is "" for several steps, which refuseHidden then compares with every later entry.
func (r *failClosedRule) pattern() string {
	if len(r.Steps) != 1 {
		return ""
	}
	return r.Steps[0]
}

func (e *eligibilityEntry) hides(later *eligibilityEntry) bool {
	return covers(e.Tool, later.Tool) && (e.Command == "" || coversText(e.Command, later.Command)) && e.Classes.coversAll(later.Classes, classList.names)
}

// coversAll takes a list that was left out for every class.
func (l classList) coversAll(other classList, has func(classList, failure.Class) bool) bool {
	if l == nil || other == nil {
		return l == nil
	}
	return !slices.ContainsFunc(other, func(w classWord) bool { return !has(l, w.class) })
}
