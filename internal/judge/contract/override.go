package contract

import (
	"errors"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/yamlform"
)

// An entry replaces the inherited ones that it matches. It may change their guards, but not lose one by leaving it out.

func (d *document) checkOverrides(base *document) error {
	var problems []error
	refuse := func(own, inherited yamlform.Place, lost []string, remedy string) {
		if len(lost) > 0 {
			problems = append(problems, own.Errorf("this entry replaces the one at %s:%d, and would lose its %s; %s",
				inherited.File, inherited.Line, strings.Join(lost, ", "), remedy))
		}
	}
	inherited := slices.Clone(base.Tools)
	for i := range d.Tools {
		own := &d.Tools[i]
		for j := range inherited {
			refuse(own.Place, inherited[j].Place, own.loses(&inherited[j]), "say it again here, or narrow this entry (approval_when: false lifts an approval)")
			if inherited[j].hides(own) {
				break
			}
		}
		inherited = withoutHidden(inherited, d.Tools[i:i+1], (*toolEntry).hides)
	}
	for _, own := range d.RecoveryRules {
		for _, rule := range base.RecoveryRules {
			if own.replaces(&rule) && own.Allowed == nil && own.Forbidden == nil {
				refuse(own.Place, rule.Place, rule.keys(), "say it again here, or lift it with forbidden_decisions: []")
			}
		}
	}
	for _, own := range d.FallbackRules {
		for _, rule := range base.FallbackRules {
			if own.hides(&rule) && own.Constraints == nil && len(rule.Constraints) > 0 {
				refuse(own.Place, rule.Place, []string{"constraints"}, "say them again here, or lift them with constraints: []")
			}
			if own.hides(&rule) && own.Arguments == nil && rule.Arguments != nil {
				refuse(own.Place, rule.Place, []string{"arguments"}, "say them again here")
			}
		}
	}
	for i, own := range d.FailClosedRules {
		for _, rule := range base.FailClosedRules {
			if own.hides(&rule) {
				refuse(own.Place, rule.Place, rule.orderLostTo(d.FailClosedRules), "say it again here, or lift it with before: [] or arguments: {}")
			}
			takesStep := slices.ContainsFunc(rule.Steps, func(step string) bool { return anyCovers(own.Steps, step) })
			// Of a file's rules for one step, only the first says what may follow its failure.
			isFirst := !slices.ContainsFunc(d.FailClosedRules[:i], func(first failClosedRule) bool { return first.hides(&own) && len(own.Before) > 0 })
			if takesStep && isFirst && own.OnFailure.Allowed == nil && own.OnFailure.Forbidden == nil {
				refuse(own.Place, rule.Place, rule.OnFailure.keys(), "say it again under on_failure, or lift it with forbidden_decisions: []")
			}
		}
	}
	return errors.Join(problems...)
}

// loses lists the guards of an inherited entry that t takes from some tool without a word.
func (t *toolEntry) loses(inherited *toolEntry) (keys []string) {
	wider, narrower := t.hides(inherited), inherited.hides(t)
	effect := t.effect()
	harmless := effect != "" && !effect.Accumulates()
	// Patterns such as get_* and *_refund cross, but the reads are not what the other is for.
	crosses := !harmless && t.overlaps(inherited)
	if !wider && !narrower && !crosses {
		return nil
	}
	note := func(key string, inheritedHas, ownHas bool) {
		if inheritedHas && !ownHas {
			keys = append(keys, key)
		}
	}
	note("approval_when", inherited.needsSomeApproval(), t.ApprovalWhen.Expression != nil)
	// To call a tool harmless is to say that it needs no more. A wildcard that takes it in says no such thing.
	if harmless && narrower {
		return keys
	}
	note("effect", trace.ToolEffect(inherited.Effect).Accumulates(), effect.Accumulates())
	note("identity", inherited.Identity != nil, t.Identity != nil)
	note("idempotency", inherited.Idempotency != nil, t.Idempotency != nil)
	note("verify", inherited.Verify != nil, t.Verify != nil)
	note("undo", inherited.Undo != nil, t.Undo != nil)
	return keys
}

func (t *toolEntry) needsSomeApproval() bool {
	return t.ApprovalWhen.Expression != nil && t.ApprovalWhen.Source != "false"
}

func (t *toolEntry) overlaps(other *toolEntry) bool {
	if t.Command != "" {
		return other.Command != "" && overlap(t.Command, other.Command)
	}
	return other.Match != "" && overlap(t.Match, other.Match)
}

func (r *recoveryRule) replaces(inherited *recoveryRule) bool {
	sharesClass := slices.ContainsFunc(inherited.Classes, func(w classWord) bool { return r.Classes.names(w.class) })
	takesEveryClass := r.Tool != "" && r.Classes == nil
	return r.Tool == inherited.Tool && (sharesClass || takesEveryClass)
}

// orderLostTo lists the keys of an inherited order that the rules which replace it neither keep nor lift.
func (r *failClosedRule) orderLostTo(own []failClosedRule) (keys []string) {
	var before, withRecord []string
	for i := range own {
		switch rule := &own[i]; {
		case !rule.hides(r):
		case rule.Before != nil && len(rule.Before) == 0:
			return nil
		case rule.Arguments != nil:
			withRecord = append(withRecord, rule.Before...)
			fallthrough
		default:
			before = append(before, rule.Before...)
		}
	}
	if !coversEach(before, r.Before) {
		keys = append(keys, "before")
	}
	if len(r.Arguments) > 0 && !coversEach(withRecord, r.Before) {
		keys = append(keys, "arguments")
	}
	return keys
}

func (s decisionSets) keys() (keys []string) {
	if s.Allowed != nil {
		keys = append(keys, "allowed_decisions")
	}
	if len(s.Forbidden) > 0 {
		keys = append(keys, "forbidden_decisions")
	}
	return keys
}

// withoutHidden drops the inherited entries that are never reached, so that a printed contract has none.
func withoutHidden[T any](inherited, own []T, hides func(first, later *T) bool) []T {
	return slices.DeleteFunc(inherited, func(later T) bool {
		for i := range own {
			if hides(&own[i], &later) {
				return true
			}
		}
		return false
	})
}
