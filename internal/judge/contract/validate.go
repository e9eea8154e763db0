package contract

import (
	"errors"
	"maps"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// noFailure is the class with which a classify rule says that a result is a success.
const noFailure failure.Class = "none"

// validate finds what no single word shows to be wrong.
func (c *Contract) validate() error {
	var problems []error
	demand := func(holds bool, at yamlform.Place, complaint string) {
		if !holds {
			problems = append(problems, at.Errorf("%s", complaint))
		}
	}
	// A variable that has no value yet would make a condition always give the same answer.
	without := func(e *cond.Expression, at yamlform.Place, key string, variables ...string) {
		for _, variable := range variables {
			demand(!e.Reads(variable), at, key+" cannot use "+variable+", which is not known there")
		}
	}
	overArguments := func(a Arguments, at yamlform.Place, key string) {
		for _, name := range a.names() {
			without(a[name].Expression, at, key+" "+name, "result", "error_class", "attempts")
		}
	}
	const noClass = "error_class: [] matches nothing; name a class, or remove the key"
	classes := failure.Classes()
	for _, own := range slices.Sorted(maps.Keys(c.doc.Classes)) {
		classes = append(classes, failure.Class(own))
	}
	known := func(w classWord, kind string, others ...failure.Class) {
		if valid := slices.Concat(classes, others); !slices.Contains(valid, w.class) {
			problems = append(problems, w.Errorf("%w", yamlform.Unknown(kind, w.given, valid)))
		}
	}
	var families []failure.Class
	for _, family := range failure.Families() {
		families = append(families, failure.Class(family))
	}
	lists := []classList{c.doc.Require.RetryAfter, c.doc.Eligibility.Exclude, c.doc.Eligibility.Include}
	for _, t := range c.doc.Tools {
		demand((t.Match == "") != (t.Command == ""), t.Place, "a tool needs either match or command")
		demand(t.MaxAttempts == nil || *t.MaxAttempts > 0, t.Place, "max_attempts counts the first try, so it must be at least 1")
		guardsWrite := t.Identity != nil || t.Verify != nil
		demand(trace.ToolEffect(t.Effect) != trace.Read || !guardsWrite, t.Place, "identity and verify are for writes, and this tool is a read")
		without(t.ApprovalWhen.Expression, t.Place, "approval_when", "result", "error_class", "attempts")
		if v := t.Verify; v != nil {
			demand(v.OccurredWhen.Expression != nil || v.NotOccurredWhen.Expression != nil, t.Place, "verify needs occurred_when or not_occurred_when")
			demand(!hasWildcard(v.Tool), t.Place, "verify calls one tool, so its name takes no wildcard")
			without(v.OccurredWhen.Expression, t.Place, "occurred_when", "attempts")
			without(v.NotOccurredWhen.Expression, t.Place, "not_occurred_when", "attempts")
			overArguments(v.Arguments, t.Place, "verify's argument")
		}
		if when := t.ReadWhen.Expression; when != nil {
			demand(trace.ToolEffect(t.Effect) != trace.Read, t.Place, "read_when is for writes, and this tool is always a read")
			demand(t.Command == "", t.Place, "read_when is for tools; for a command, put a narrower entry with effect: read first")
			demand(when.Reads("args"), t.Place, "read_when does not use args; if the tool is always a read, write effect: read")
			without(when, t.Place, "read_when", "result", "error_class", "attempts")
		}
		demand(t.Backoff.Max == 0 || t.Backoff.Initial <= t.Backoff.Max, t.Place, "backoff's initial is longer than its max")
		if u := t.Undo; u != nil {
			demand(trace.ToolEffect(t.Effect) != trace.Read, t.Place, "undo is for writes, and this tool is a read")
			demand(!hasWildcard(u.Tool), t.Place, "undo calls one tool, so its name takes no wildcard")
			demand(c.Describe(Subject{Name: u.Tool}).Effect != trace.Read, t.Place, "undo calls "+u.Tool+", which the contract says is a read; give it an entry as a write")
			for _, name := range u.Arguments.names() {
				without(u.Arguments[name].Expression, t.Place, "undo's argument "+name, "error_class", "attempts")
			}
		}
	}
	for _, entry := range c.doc.Classify {
		known(entry.Class, "error class", noFailure)
		without(entry.When.Expression, entry.Place, "when", "attempts")
	}
	for _, entry := range c.doc.ExpectedFailures {
		demand(entry.Tool+entry.Command != "" || entry.Classes != nil || entry.When.Expression != nil, entry.Place, "an expected failure needs tool, command, error_class or when")
		demand(!entry.Classes.isEmptied(), entry.Place, noClass)
		without(entry.When.Expression, entry.Place, "when", "attempts")
		lists = append(lists, entry.Classes)
	}
	for _, rule := range c.doc.RecoveryRules {
		demand(len(rule.Classes) > 0 || rule.Tool != "", rule.Place, "a recovery rule needs error_class or tool")
		demand(!rule.Classes.isEmptied(), rule.Place, noClass)
		lists = append(lists, rule.Classes)
	}
	for i := range c.doc.FallbackRules {
		rule := &c.doc.FallbackRules[i]
		if rule.Arguments != nil {
			overArguments(rule.Arguments, rule.Place, "the argument")
			problems = append(problems, c.checkMapping(rule))
		}
		demand(rule.From != rule.To, rule.Place, "a tool cannot be its own fallback")
		demand(rule.AfterFailures == nil || *rule.AfterFailures > 0, rule.Place, "after_failures must be at least 1")
		demand(rule.AllowedWhen == nil || len(rule.AllowedWhen) > 0, rule.Place, "allowed_when: [] could mean never or always; name an occasion, or remove the key or the rule")
		for _, o := range rule.AllowedWhen {
			if o.when.Expression == nil && !o.meansUnavailable() {
				known(o.name, "condition", append(families, budgetExhausted, failure.Class(rule.From+"_unavailable"))...)
			}
		}
	}
	for _, rule := range c.doc.FailClosedRules {
		demand(len(rule.Steps) > 0, rule.Place, "required_step: [] requires nothing; name a step, or remove the rule")
		demand(len(rule.Arguments) == 0 || len(rule.Before) > 0, rule.Place, "arguments are worked out from a later call, so they need before")
		overArguments(rule.Arguments, rule.Place, "the argument")
		for _, later := range rule.Before {
			demand(!anyCovers(rule.Steps, later), rule.Place, later+" cannot be required before itself")
		}
	}
	for _, entry := range c.doc.Eligibility.Tools {
		demand(entry.Tool+entry.Command != "", entry.Place, "an entry needs tool or command; for a class alone, use exclude or include")
		demand(!entry.Classes.isEmptied(), entry.Place, noClass)
		lists = append(lists, entry.Classes)
	}
	for _, r := range c.doc.Routes {
		lists = append(lists, r.Classes)
	}
	for _, w := range slices.Concat(lists...) {
		known(w, "error class", families...)
	}
	return errors.Join(problems...)
}

func (l classList) isEmptied() bool { return l != nil && len(l) == 0 }

// UncalledTools warns of each tool that the contract's rules name and no run called.
func (c *Contract) UncalledTools(seen []string) (warnings []string) {
	check := func(pattern string, at yamlform.Place) {
		if pattern != "" && !slices.ContainsFunc(seen, func(tool string) bool { return MatchesTool(pattern, tool) }) {
			warnings = append(warnings, at.Errorf("no run calls a tool named %q", pattern).Error())
		}
	}
	for _, entry := range c.doc.Classify {
		check(entry.Tool, entry.Place)
	}
	for _, entry := range c.doc.ExpectedFailures {
		check(entry.Tool, entry.Place)
	}
	for _, rule := range c.doc.RecoveryRules {
		check(rule.Tool, rule.Place)
	}
	for _, rule := range c.doc.FallbackRules {
		check(rule.From, rule.Place)
	}
	for _, rule := range c.doc.FailClosedRules {
		for _, pattern := range slices.Concat(rule.Steps, rule.Before) {
			check(pattern, rule.Place)
		}
	}
	for _, entry := range c.doc.Eligibility.Tools {
		check(entry.Tool, entry.Place)
	}
	for _, t := range c.doc.Tools {
		check(t.Match, t.Place)
	}
	return warnings
}
