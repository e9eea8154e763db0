package contract

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/cond"
)

// A fallback may take other arguments than its primary. They are mapped forward when Setback turns to it,
// and back when it is called directly, so that the primary's guards still know the action.

// FallbackArguments returns what to send to a fallback, given what its primary was given. Unless mapped, that is the same.
// After an error, which may quote the arguments, nothing may be sent.
func (c *Contract) FallbackArguments(primary, fallback, arguments string) (sent string, mapped bool, err error) {
	route := c.route(primary, fallback)
	if route == nil && primary != fallback && c.Enforced(primary).mapping != nil {
		return "", false, fmt.Errorf("the contract does not map the arguments of %s to those of %s", primary, fallback)
	}
	from := primary
	for _, rule := range route {
		if rule.Arguments != nil {
			mapped = true
			if arguments, err = rule.forward(cond.Variables{Tool: from, Args: jsontree.Parse(cmp.Or(arguments, "{}")).Native()}); err != nil {
				return "", false, fmt.Errorf("%s's %w", fallback, err)
			}
		}
		from = rule.To
	}
	standIn := c.Describe(Subject{Name: fallback})
	if standIn.Previews(fallback, jsontree.Parse(arguments)) && c.Describe(Subject{Name: primary}).Effect != trace.Read {
		return "", false, fmt.Errorf("with these arguments %s would only be a preview", fallback)
	}
	return arguments, mapped, nil
}

// route returns the fewest rules that lead from one tool to another, or nil.
func (c *Contract) route(from, to string) []*fallbackRule {
	routes := map[string][]*fallbackRule{from: nil}
	for queue := []string{from}; len(queue) > 0 && from != to; queue = queue[1:] {
		for i := range c.doc.FallbackRules {
			rule := &c.doc.FallbackRules[i]
			if _, seen := routes[rule.To]; seen || !MatchesTool(rule.From, queue[0]) {
				continue
			}
			routes[rule.To] = append(slices.Clip(routes[queue[0]]), rule)
			if MatchesTool(rule.To, to) {
				return routes[rule.To]
			}
			queue = append(queue, rule.To)
		}
	}
	return nil
}

// forward leaves out an argument that is only renamed, if the primary was not given it.
func (r *fallbackRule) forward(primary cond.Variables) (string, error) {
	given, _ := primary.Args.(map[string]any)
	wanted := maps.Clone(r.Arguments)
	maps.DeleteFunc(wanted, func(_ string, e expression) bool {
		_, found := given[e.Argument()]
		return e.Argument() != "" && !found
	})
	return wanted.JSON(primary)
}

// canMap is false if the fallback's arguments cannot be worked out from those of the call that failed.
func (r *fallbackRule) canMap(s *Situation) bool {
	if r.Arguments == nil || s.Variables == nil {
		return true
	}
	_, err := r.forward(s.Variables())
	return err == nil
}

// back returns a fallback's arguments under its primary's names. A rule that is nil, or maps nothing, changes none.
func (r *fallbackRule) back(own jsontree.Value) jsontree.Value {
	if r == nil || r.Arguments == nil || own.Kind() != jsontree.Object {
		return own
	}
	var members []string
	for name, field := range own.Fields() {
		switch e := r.Arguments.like(name); {
		case e == nil:
		case e.Argument() != "":
			name = e.Argument()
		case isConstant(e, field):
			continue
		// The value still tells calls apart, but must not pass for an argument of the primary's.
		default:
			name = r.To + "." + name
		}
		// One argument may be passed under two names.
		if member := jsontree.Quote(name) + ":" + string(field.Raw()); !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return jsontree.Parse("{" + strings.Join(members, ",") + "}")
}

// like returns the expression for a name in any letter case, since some tools ignore that, or nil.
func (a Arguments) like(name string) *cond.Expression {
	if e, found := a[name]; found {
		return e.Expression
	}
	for _, other := range a.names() {
		if strings.EqualFold(other, name) {
			return a[other].Expression
		}
	}
	return nil
}

func isConstant(e *cond.Expression, value jsontree.Value) bool {
	text, err := Arguments{"value": {e}}.JSON(cond.Variables{})
	return !e.Reads("args") && err == nil && sameValue(jsontree.Parse(text).Get("value"), value)
}

func sameValue(a, b jsontree.Value) bool {
	return string(appendIdentifying(nil, a)) == string(appendIdentifying(nil, b))
}

// carried lists the primary's arguments that reach the fallback unchanged.
func (r *fallbackRule) carried() (names []string) {
	for _, e := range r.Arguments {
		names = append(names, e.Argument())
	}
	return names
}

// MapsTo reports whether a rule maps arguments from one tool to another and, if so, whether a call to the other is for the same thing.
// What that call leaves out could be anything.
func (c *Contract) MapsTo(from Subject, to string, primary Variables, arguments jsontree.Value) (mapped, agrees bool) {
	rule := c.fallbackRule(from, to)
	if rule == nil || rule.Arguments == nil {
		return false, false
	}
	tool, variables := c.Describe(from), primary()
	for name, e := range rule.Arguments {
		counts := e.Reads("args") && !slices.Contains(tool.Ignore, e.Argument())
		if tool.Identity != nil {
			counts = slices.Contains(tool.Identity.roots(), e.Argument())
		}
		text, err := Arguments{name: e}.JSON(variables)
		if given := arguments.Get(name); counts && err == nil && given.Exists() && !sameValue(jsontree.Parse(text).Get(name), given) {
			return true, false
		}
	}
	return true, true
}

// roots lists the arguments that hold the identifying values.
func (i *Identity) roots() (names []string) {
	for _, path := range i.Arguments {
		name, _, _ := strings.Cut(path, ".")
		names = append(names, name)
	}
	return names
}

// mapsWrite reports whether the rule maps the arguments of what may be a write.
func (c *Contract) mapsWrite(r *fallbackRule) bool {
	if r.Arguments == nil {
		return false
	}
	from, to := c.Describe(Subject{Name: r.From}).Effect, c.Describe(Subject{Name: r.To}).Effect
	plainRead := from == "" && to == "" && PlainlyReads(r.From)
	return from != trace.Read && to != trace.Read && !plainRead
}

// checkMapping refuses a mapping by way of which a direct call to the fallback could get past a guard of the primary's.
func (c *Contract) checkMapping(r *fallbackRule) error {
	var problems []error
	demand := func(holds bool, complaint string) {
		if !holds {
			problems = append(problems, r.Errorf("%s", strings.NewReplacer("FROM", r.From, "TO", r.To).Replace(complaint)))
		}
	}
	carried := r.carried()
	demand(!hasWildcard(r.To), "arguments are those of one tool, so to takes no wildcard")
	for i := range c.doc.FailClosedRules {
		order := &c.doc.FailClosedRules[i]
		for _, name := range order.Arguments.names() {
			demand(!order.guards(Subject{Name: r.From}) || order.Arguments[name].ReadsOnly(carried),
				"a call to TO could not be held to the steps required before FROM; pass on "+order.Arguments[name].Source+" unchanged")
		}
	}
	if !c.mapsWrite(r) {
		return errors.Join(problems...)
	}
	demand(!hasWildcard(r.From), "the arguments of a write are mapped from one tool, so from takes no wildcard; if these are reads, give them effect: read")
	for i := range c.doc.FallbackRules {
		other := &c.doc.FallbackRules[i]
		linked := MatchesTool(other.To, r.To) || MatchesTool(other.From, r.To) || MatchesTool(other.To, r.From)
		demand(other == r || !linked, fmt.Sprintf("with the rule on line %d, a call to TO could be more than one action; "+
			"give a write whose arguments are mapped one rule to each fallback, and those no others", other.Line))
	}
	primary, standIn := c.Describe(Subject{Name: r.From}), c.Describe(Subject{Name: r.To})
	if primary.Identity != nil {
		for _, name := range primary.Identity.roots() {
			demand(slices.Contains(carried, name), "a call to TO could repeat one to FROM unnoticed; pass on args."+name+" unchanged, since it is in the identity")
		}
	} else if primary.Effect != trace.Idempotent || standIn.Effect != trace.Idempotent {
		computes := slices.ContainsFunc(r.Arguments.names(), func(name string) bool { return r.Arguments[name].Reads("args") && r.Arguments[name].Argument() == "" })
		demand(!computes, "a call to TO could repeat one to FROM unnoticed, since an argument is computed; give FROM an identity, or effect: read")
	}
	sharesIdentity := standIn.Identity == nil || (primary.Identity != nil && slices.Equal(standIn.Identity.Arguments, primary.Identity.Arguments))
	demand(sharesIdentity, "TO is the same action as FROM, so it has no identity of its own; give the identity to FROM alone")
	// One entry may match both tools, and its conditions are written for the primary's arguments.
	hasOwnApproval := standIn.MayNeedApproval() && !slices.Equal(standIn.approvalWhen, primary.approvalWhen)
	sameNames := slices.DeleteFunc(r.Arguments.names(), func(name string) bool { return r.Arguments[name].Argument() != name })
	demand(!standIn.MayPreview() || standIn.readWhen != primary.readWhen || standIn.readWhen.ReadsOnly(sameNames),
		"TO shares the read_when of FROM, but not the arguments that it reads; give TO an entry of its own")
	demand(hasOwnApproval || len(r.keptConditions(primary.approvalWhen)) == len(primary.approvalWhen),
		"the approval_when of FROM reads an argument that TO is not given unchanged; give TO an approval_when of its own")
	return errors.Join(problems...)
}

// keptConditions returns those of a primary's that can be asked of its fallback's arguments, once they are mapped back.
func (r *fallbackRule) keptConditions(conditions []*cond.Expression) []*cond.Expression {
	return slices.DeleteFunc(slices.Clone(conditions), func(when *cond.Expression) bool { return !when.ReadsOnly(r.carried()) })
}

// mapping is how a tool that stands in for a write is known as that write.
type mapping struct {
	rule *fallbackRule
	// approvalWhen has the primary's conditions, and key its argument for an idempotency key, or "".
	approvalWhen []*cond.Expression
	key          string
}

// inheritMapped is Enforced for the fallback of a rule that maps a write's arguments.
func (t *Tool) inheritMapped(rule *fallbackRule, primary *Tool) {
	t.mapping = &mapping{rule: rule, approvalWhen: rule.keptConditions(primary.approvalWhen)}
	if primary.Idempotency != nil {
		t.mapping.key = primary.Idempotency.Argument
	}
	t.Effect = StandInEffect(primary.Effect, t.Effect)
	t.Primary, t.Identity = rule.From, primary.Identity
	t.Ignore = slices.Concat(primary.Ignore, t.Ignore)
}

// AsPrimary returns a call's arguments as they would have been given to the write that its tool stands in for.
func (t *Tool) AsPrimary(arguments string) string {
	if t.mapping == nil {
		return arguments
	}
	return t.mapping.rule.back(jsontree.Parse(arguments)).JSON()
}
