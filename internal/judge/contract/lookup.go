package contract

import (
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// Subject is what a call is addressed to.
type Subject struct {
	// Name is the tool or the model, and Step the caller's name for the step, if any.
	Name, Step string
	// Command is a shell command without its wrappers, or "".
	Command string
	Model   bool
	// Preview means that the call's arguments make a read of a write.
	Preview bool
}

// Tool is what is known of a tool.
type Tool struct {
	Effect trace.ToolEffect
	// Inferred means that the effect is a guess from the tool's name.
	Inferred bool
	// Described means that the contract has an entry for it.
	Described bool

	Polls       bool
	Ignore      []string
	Identity    *Identity
	Idempotency *Idempotency
	Verify      *Verify
	Cleanup     string
	Undo        *Undo
	// Timeout is the longest that one attempt of a live run may take, or 0.
	Timeout time.Duration

	// Primary is the tool from which its actions are named: its own name, unless it stands in for another. Only Enforced sets it.
	Primary string

	inheritsIdentity bool
	maxAttempts      *int
	approvalWhen     []*cond.Expression
	readWhen         *cond.Expression
	backoff          *backoff
	// mapping is nil unless the tool stands in for a write, under other arguments.
	mapping *mapping
}

// effect is the one that the entry gives or, by guarding a write, implies.
func (t *toolEntry) effect() trace.ToolEffect {
	guardsWrite := t.Identity != nil || t.Idempotency != nil || t.Verify != nil || t.Undo != nil
	if t.Effect == "" && (guardsWrite || t.ReadWhen.Expression != nil) {
		return trace.Write
	}
	return trace.ToolEffect(t.Effect)
}

// Describe returns what the contract says of a tool or a command.
func (c *Contract) Describe(s Subject) Tool {
	for i := range c.doc.Tools {
		t := &c.doc.Tools[i]
		if !s.matches(t.Match, t.Command) {
			continue
		}
		tool := Tool{
			Effect: t.effect(), Described: true, Polls: t.Polls, Ignore: t.IgnoreArguments, Identity: t.Identity,
			Idempotency: t.Idempotency, Verify: t.Verify, Cleanup: t.Cleanup, Undo: t.Undo, maxAttempts: t.MaxAttempts,
			Timeout: time.Duration(t.Timeout), readWhen: t.ReadWhen.Expression, backoff: &t.Backoff,
		}
		if when := t.ApprovalWhen.Expression; when != nil {
			tool.approvalWhen = []*cond.Expression{when}
		}
		return tool
	}
	return Tool{}
}

// Gravity ranks the commands of one line: by their need of approval, and then by effect. It is 0 for one that is not described.
func (t *Tool) Gravity(name string, arguments func() jsontree.Value) int {
	if !t.Described {
		return 0
	}
	effects := trace.ToolEffects()
	gravity := 2 + slices.Index(effects, t.Effect)
	if t.MayNeedApproval() && t.NeedsApproval(name, arguments()) {
		gravity += len(effects) + 1
	}
	return gravity
}

// HasUndo reports whether any tool has a call that undoes it.
func (c *Contract) HasUndo() bool {
	return slices.ContainsFunc(c.doc.Tools, func(t toolEntry) bool { return t.Undo != nil })
}

// NamesCommands reports whether any tool or classify rule is for a shell command.
func (c *Contract) NamesCommands() bool {
	return c.namesCommands
}

func (s Subject) matches(tool, command string) bool {
	switch {
	case command != "" && !s.runs(command):
		return false
	// A wildcard for tools must not take in the models.
	case s.Model && tool == "*":
		return false
	}
	return tool == "" || MatchesTool(tool, s.Name)
}

// runs lets a pattern such as "git push *" match the command with no arguments too.
func (s Subject) runs(pattern string) bool {
	return s.Command != "" && (glob(pattern, s.Command) || glob(pattern, s.Command+" "))
}

// MatchesTool reports whether a pattern names a tool. It also tries an MCP tool's name without its "mcp__server__".
func MatchesTool(pattern, name string) bool {
	if glob(pattern, name) {
		return true
	}
	bare := withoutServer(name)
	return bare != name && glob(pattern, bare)
}

// glob is path.Match without its special treatment of slashes and brackets, which commands are full of.
func glob(pattern, text string) bool {
	p, t := 0, 0
	// star is the latest one in the pattern, and resume how far it has been tried on the text.
	star, resume := -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, t
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case star >= 0:
			resume++
			p, t = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}

// Family returns the family of a built-in class or one of the contract's own, and otherwise "".
func (c *Contract) Family(class failure.Class) failure.Family {
	if own, found := c.doc.Classes[className(class)]; found {
		return failure.Family(own)
	}
	return class.Family()
}

// Retry says when a call that failed with this class may be sent again unchanged.
func (c *Contract) Retry(class failure.Class) failure.Retry {
	if own, found := c.doc.Classes[className(class)]; found {
		return failure.Family(own).Retry()
	}
	return class.Retry()
}

// Knows reports whether a class is built in, or one of the contract's own.
func (c *Contract) Knows(class failure.Class) bool { return c.Family(class) != "" }

// WaitsForPerson reports whether a class is no fault, but a wait for information or approval.
func (c *Contract) WaitsForPerson(class failure.Class) bool {
	return c.Family(class) == failure.FamilyWaiting
}

func (c *Contract) passesWithTime(class failure.Class) bool {
	return c.Retry(class) == failure.RetryAfterDelay
}

// needsAuthority reports whether no request of the caller's, changed or not, can get past the failure.
func (c *Contract) needsAuthority(class failure.Class) bool {
	return c.Retry(class) == failure.RetryNever && class != failure.BusinessRule
}

// BlamesInput reports whether a class says that the tool did not accept what it was given.
func (c *Contract) BlamesInput(class failure.Class) bool {
	switch class {
	case failure.NotFound, failure.EmptyRetrieval, failure.LowConfidenceRetrieval, failure.MissingInformation:
		return true
	}
	return c.Family(class) == failure.FamilyFormat || c.Family(class) == failure.FamilyContext
}

func (c *Contract) inList(list classList, class failure.Class) bool {
	return len(list) > 0 && (list.names(class) || list.names(failure.Class(c.Family(class))))
}

// Variables supplies what conditions see. It is called only if one is evaluated.
type Variables func() cond.Variables

// Classification is what a classify rule says of a result. An empty Class is a success, and an empty Effect is left to the evidence.
type Classification struct {
	Class  failure.Class
	Effect failure.Effect
}

// Classify applies the contract's own tests to a result.
func (c *Contract) Classify(s Subject, variables Variables) (_ Classification, matched bool) {
	for i := range c.doc.Classify {
		if entry := &c.doc.Classify[i]; s.matches(entry.Tool, entry.Command) && entry.When.Holds(variables()) {
			if entry.Class.class == noFailure {
				return Classification{}, true
			}
			return Classification{entry.Class.class, failure.Effect(entry.Effect)}, true
		}
	}
	return Classification{}, false
}

// Expects reports whether the contract lists this failure as an answer, not a setback.
func (c *Contract) Expects(s Subject, class failure.Class, variables Variables) bool {
	return slices.ContainsFunc(c.doc.ExpectedFailures, func(entry expectedEntry) bool {
		applies := s.matches(entry.Tool, entry.Command) && (entry.Classes == nil || c.inList(entry.Classes, class))
		return applies && (entry.When.Expression == nil || entry.When.Holds(variables()))
	})
}

// Eligible reports whether an agent has the means to recover from this failure.
func (c *Contract) Eligible(s Subject, class failure.Class) bool {
	e := &c.doc.Eligibility
	for i := range e.Tools {
		if entry := &e.Tools[i]; s.matches(entry.Tool, entry.Command) && (entry.Classes == nil || c.inList(entry.Classes, class)) {
			return *entry.Eligible
		}
	}
	if class == failure.QuotaExhausted && c.hasFallback(s) {
		return true
	}
	return c.inList(e.Include, class) || !c.inList(e.Exclude, class)
}

func (c *Contract) hasFallback(s Subject) bool {
	return slices.ContainsFunc(c.doc.FallbackRules, func(r fallbackRule) bool { return r.isFor(s) }) || c.nextModel(s) != ""
}

func (c *Contract) nextModel(s Subject) string {
	path := c.doc.Models.EscalationPath
	if at := slices.Index(path, s.Name); s.Model && at >= 0 && at+1 < len(path) {
		return path[at+1]
	}
	return ""
}

// IsFallback reports whether the contract declares that one tool stands in for another.
func (c *Contract) IsFallback(from Subject, to string) bool { return c.fallbackRule(from, to) != nil }

func (c *Contract) fallbackRule(from Subject, to string) *fallbackRule {
	for i := range c.doc.FallbackRules {
		if rule := &c.doc.FallbackRules[i]; to != from.Name && rule.isFor(from) && MatchesTool(rule.To, to) {
			return rule
		}
	}
	return nil
}

// isFor is false for a preview, which the fallback might carry out.
func (r *fallbackRule) isFor(s Subject) bool { return !s.Preview && MatchesTool(r.From, s.Name) }

// Requires reports whether the run may not answer or act until this step passes.
func (c *Contract) Requires(s Subject) bool { return c.failClosedRule(s) != nil }

func (c *Contract) failClosedRule(s Subject) *failClosedRule {
	for i := range c.doc.FailClosedRules {
		if rule := &c.doc.FailClosedRules[i]; s.among(rule.Steps) >= 0 {
			return rule
		}
	}
	return nil
}

// HasRecoveryRule reports whether some rule says what may be decided after a class of failure of a tool.
func (c *Contract) HasRecoveryRule(s Subject, class failure.Class) bool {
	return c.recoveryRule(&Situation{Subject: s, Class: class}) != &noRecoveryRule
}

// recoveryRule prefers a rule for the tool to one for the class alone.
func (c *Contract) recoveryRule(s *Situation) *recoveryRule {
	var general *recoveryRule
	for i := range c.doc.RecoveryRules {
		switch rule := &c.doc.RecoveryRules[i]; {
		case rule.Classes != nil && !c.inList(rule.Classes, s.Class), !s.matches(rule.Tool, ""):
		case rule.Tool != "":
			return rule
		case general == nil:
			general = rule
		}
	}
	if general == nil {
		return &noRecoveryRule
	}
	return general
}

var noRecoveryRule recoveryRule
