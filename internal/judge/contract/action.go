package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// A fallback does the same action as the tool that it stands in for, whoever turns to it.

// Enforced is Describe for a live run: a tool that stands in for a write takes on what guards that write.
func (c *Contract) Enforced(name string) Tool {
	tool := c.Describe(Subject{Name: name})
	tool.Primary = name
	for i := range c.doc.FallbackRules {
		// No other rule leads to such a tool.
		if rule := &c.doc.FallbackRules[i]; MatchesTool(rule.To, name) && c.mapsWrite(rule) {
			tool.inheritMapped(rule, new(c.Describe(Subject{Name: rule.From})))
			return tool
		}
	}
	for _, other := range c.primaries(name) {
		primary := c.Describe(Subject{Name: other})
		if primary.Effect == trace.Read || tool.Effect == trace.Read {
			continue
		}
		tool.approvalWhen = slices.Concat(tool.approvalWhen, primary.approvalWhen)
		if primary.Effect != "" {
			tool.Effect = cmp.Or(tool.Effect, trace.Write)
		}
		if tool.Identity == nil && primary.Identity != nil {
			tool.Identity, tool.inheritsIdentity = primary.Identity, true
		}
		if tool.Ignore == nil {
			tool.Ignore = primary.Ignore
		}
		if !hasWildcard(other) {
			tool.Primary = other
		}
	}
	return tool
}

// primaries lists the tools and patterns for which a tool stands in, directly or through others, nearest first.
func (c *Contract) primaries(name string) []string {
	found := []string{name}
	add := func(name string) {
		if !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	for i := 0; i < len(found); i++ {
		for _, rule := range c.doc.FallbackRules {
			if !MatchesTool(rule.To, found[i]) {
				continue
			}
			add(rule.From)
			for _, entry := range c.doc.Tools {
				if entry.Match != "" && glob(rule.From, entry.Match) {
					add(entry.Match)
				}
			}
		}
	}
	return found[1:]
}

// SharesAction returns a test for the other tools by which a tool's action can be done, or nil if there are none.
func (c *Contract) SharesAction(name string) func(other string) bool {
	if !slices.ContainsFunc(c.doc.FallbackRules, func(r fallbackRule) bool { return MatchesTool(r.From, name) || MatchesTool(r.To, name) }) {
		return nil
	}
	own := c.primaries(name)
	return func(other string) bool {
		theirs := c.primaries(other)
		isPrimary := slices.ContainsFunc(own, func(pattern string) bool { return MatchesTool(pattern, other) })
		standsIn := slices.ContainsFunc(theirs, func(pattern string) bool { return MatchesTool(pattern, name) })
		sharesPrimary := slices.ContainsFunc(own, func(pattern string) bool { return slices.Contains(theirs, pattern) })
		return isPrimary || standsIn || sharesPrimary
	}
}

// MayNeedApproval reports whether any call to the tool can need a person's approval.
func (t *Tool) MayNeedApproval() bool {
	return len(t.approvalWhen) > 0 || (t.mapping != nil && len(t.mapping.approvalWhen) > 0)
}

// NeedsApproval reports whether this call does. So does one for which a condition cannot be evaluated.
func (t *Tool) NeedsApproval(name string, arguments jsontree.Value) bool {
	if m := t.mapping; m != nil && anyMayHold(m.approvalWhen, name, m.rule.back(arguments)) {
		return true
	}
	return anyMayHold(t.approvalWhen, name, arguments)
}

func anyMayHold(conditions []*cond.Expression, name string, arguments jsontree.Value) bool {
	return slices.ContainsFunc(conditions, func(when *cond.Expression) bool {
		// With names that differ only in case, the condition would see one of two values, and the tool perhaps the other.
		return when.MayHold(cond.Variables{Tool: name, Args: arguments.Native()}) || differOnlyInCase(arguments)
	})
}

// differOnlyInCase reports whether an object has two names that some readers take for one.
func differOnlyInCase(v jsontree.Value) bool {
	seen := map[string]bool{}
	for name, field := range v.Fields() {
		folded := strings.ToLower(strings.ToUpper(name))
		if seen[folded] || differOnlyInCase(field) {
			return true
		}
		seen[folded] = true
	}
	return false
}

// NearestTool returns the described tool whose name is most like this one, or "" if the contract describes none.
func (c *Contract) NearestTool(name string) string {
	var names []string
	for _, entry := range c.doc.Tools {
		if entry.Match != "" {
			names = append(names, entry.Match)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return words.Nearest(name, names)
}

// StandInEffect is what a fallback is taken to do. What stands in for a write is one, unless the contract says otherwise.
func StandInEffect(primary, standIn trace.ToolEffect) trace.ToolEffect {
	if standIn == "" && primary != "" && primary != trace.Read {
		return trace.Write
	}
	return standIn
}
