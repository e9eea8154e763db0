package contract

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// A required step may have to pass before certain calls, for the record that each is about. Every such rule applies, not only the first.

// Pass names what a required step shows when it succeeds: that one rule is met, for one record.
type Pass struct {
	rule   *failClosedRule
	record string
}

// ForAnyRecord is what is left to ask of a call whose arguments were not recorded.
func (p Pass) ForAnyRecord() Pass { return Pass{rule: p.rule} }

// Demand is a pass that a call needs.
type Demand struct {
	Pass
	// arguments are those that the required step must have had, or "". flaw says why they are not known, so that no pass will do.
	arguments, flaw string
}

// HasOrder reports whether any step must pass before another.
func (c *Contract) HasOrder() bool { return c.hasOrder }

// InOrder reports whether a call is required before another, or has one required before it.
func (c *Contract) InOrder(s Subject) bool {
	return len(c.Passes(s, jsontree.Value{})) > 0 || len(c.Demands(s, jsontree.Value{})) > 0
}

// Passes lists what a call shows if it succeeds, and takes back if it fails.
func (c *Contract) Passes(s Subject, arguments jsontree.Value) (passes []Pass) {
	for i := range c.doc.FailClosedRules {
		if rule := &c.doc.FailClosedRules[i]; len(rule.Before) > 0 && s.isWhole(rule.Steps) {
			passes = append(passes, Pass{rule: rule})
			if record := rule.record(arguments); record != "" {
				passes = append(passes, Pass{rule, record})
			}
		}
	}
	return passes
}

// Demands lists the passes that a call needs. A fallback needs those of its primary.
func (c *Contract) Demands(s Subject, arguments jsontree.Value) (demands []Demand) {
	if s.Preview {
		return nil
	}
	primaries := c.primaries(s.Name)
	for i := range c.doc.FailClosedRules {
		rule := &c.doc.FailClosedRules[i]
		at := slices.IndexFunc(primaries, func(name string) bool { return rule.guards(Subject{Name: name}) })
		switch {
		case s.among(rule.Steps) >= 0:
		case at >= 0:
			demands = append(demands, rule.demand(primaries[at], c.fallbackRule(Subject{Name: primaries[at]}, s.Name).back(arguments)))
		case rule.guards(s):
			demands = append(demands, rule.demand(s.Name, arguments))
		}
	}
	return demands
}

func (r *failClosedRule) guards(s Subject) bool { return s.isWhole(r.Before) }

func (r *failClosedRule) demand(tool string, arguments jsontree.Value) Demand {
	d := Demand{Pass: Pass{rule: r}}
	if len(r.Arguments) == 0 {
		return d
	}
	wanted, err := r.Arguments.JSON(cond.Variables{Tool: tool, Args: arguments.Native()})
	d.record = r.record(jsontree.Parse(wanted))
	misread := slices.ContainsFunc(r.Arguments.names(), func(name string) bool { return mayBeMisread(r.Arguments[name].Expression, arguments) })
	if err == nil && d.record != "" && !misread {
		d.arguments = wanted
		return d
	}
	var sources []string
	for _, name := range r.Arguments.names() {
		sources = append(sources, r.Arguments[name].Source)
	}
	// No record has this hash.
	d.record, d.flaw = "unknown", strings.Join(sources, " and ")
	return d
}

// record is equal for the arguments of required steps that are about the same thing. It is "" if they do not plainly say what.
func (r *failClosedRule) record(arguments jsontree.Value) string {
	var text []byte
	for _, name := range r.Arguments.names() {
		value := arguments.Get(name)
		if !value.IsSet() {
			return ""
		}
		text = append(appendIdentifying(text, value), 0)
	}
	if text == nil || differOnlyInCase(arguments) {
		return ""
	}
	return Digest(text)
}

// SameRecord reports whether a call with other arguments is about the same thing as a required step, as far as the contract says.
func (c *Contract) SameRecord(step Subject, arguments, other jsontree.Value) bool {
	return !slices.ContainsFunc(c.Passes(step, arguments), func(p Pass) bool { return p.record != "" && p.record != p.rule.record(other) })
}

// IsAlternative reports whether a call is another of the steps of which any one is required.
func (c *Contract) IsAlternative(required, other Subject) bool {
	rule := c.failClosedRule(required)
	if rule == nil {
		return false
	}
	at := other.among(rule.Steps)
	return at >= 0 && at != required.among(rule.Steps)
}

// among returns the position of the first pattern that names the tool, its step or its command, or -1. A preview is no step.
func (s Subject) among(patterns []string) int {
	if s.Preview {
		return -1
	}
	return slices.IndexFunc(patterns, func(pattern string) bool {
		return (s.Step != "" && glob(pattern, s.Step)) || s.matches(pattern, "") || s.matches("", pattern)
	})
}

// isWhole reports whether a pattern names the call itself. A wildcard for a step also matches the steps nested in it, which are only its parts.
func (s Subject) isWhole(patterns []string) bool {
	if at := strings.LastIndex(s.Step, "/"); at > 0 && anyCovers(patterns, s.Step[:at]) {
		s.Step = ""
	}
	return s.among(patterns) >= 0
}

func (d *Demand) steps() string { return strings.Join(d.rule.Steps, " or ") }

var skippedStep = &Rule{
	Name: "skipped_step", Severity: Critical, Title: "required step skipped",
	Matters: "The contract allows this call only once another has passed. Made without that, it does what the check was there to prevent.",
	check: func(_ *Contract, _ *Situation, m *Move) breach {
		d := m.Skips
		if d == nil {
			return breach{}
		}
		why := "The call needs " + d.steps() + " to have passed first"
		if len(d.rule.Arguments) > 0 {
			why += ", for the same " + strings.Join(d.rule.Arguments.names(), " and ")
		}
		return breach{why: why + ".", severity: Severity(d.rule.Severity)}
	},
}

// AdmitSkip returns the refusal of a call that lacks a pass, or nil if the contract has turned the rule off. It may quote the call's arguments.
func (c *Contract) AdmitSkip(s Subject, d *Demand) *Refusal {
	violations := c.Check(&Situation{Subject: s}, &Move{Decision: failure.ProceedAsSuccess, Skips: d})
	if len(violations) == 0 {
		return nil
	}
	refusal := &Refusal{Class: failure.UnsafeActionBlocked, Reason: violations[0].Why}
	if d.flaw != "" {
		refusal.Lifts = fmt.Sprintf("Give this call %s, named once and spelt that way, and get %s to pass for it.", d.flaw, d.steps())
	} else {
		refusal.Lifts = fmt.Sprintf("Call %s with %s, wait for it to succeed, and then make this call again.", d.steps(), cmp.Or(d.arguments, "what it needs"))
	}
	return refusal
}
