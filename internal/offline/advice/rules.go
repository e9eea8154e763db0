package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/cause"
	"github.com/setback-dev/setback/internal/offline/fix"
)

// Rules returns the contract's keys that hold agents to some advice, as YAML, or "". They forbid a repeat where only a
// change has helped, and name a reading tool that has stood in for another. They never describe a tool: traces cannot
// show that a resend is safe.
func Rules(c *contract.Contract, lines []Line) string {
	var recovery, fallback entries
	for _, l := range lines {
		p, f := l.Problem, l.Problem.Fix.Fix
		isOutage := cause.IsOutage(p.Class)
		for _, tool := range p.Tools {
			switch subject := (contract.Subject{Name: tool}); {
			case !isOperation(tool):
			case isOutage && f.Kind == fix.UseTool && f.From == tool && !c.IsFallback(subject, f.To):
				fallback.add(l, fmt.Sprintf("from: %q, to: %q", tool, f.To), fmt.Sprintf("allowed_when: [%s]", p.Class))
			// A rule for the tool would take the place of the contract's own.
			case !isOutage && p.Class.Family() != "" && !c.HasRecoveryRule(subject, p.Class):
				recovery.add(l, fmt.Sprintf("tool: %q, error_class: %s", tool, p.Class), "forbidden_decisions: [retry_same_call]")
			}
		}
	}
	return recovery.under("recovery_rules") + fallback.under("fallback_rules")
}

// entries is a list in a contract, with one entry for each selector.
type entries struct{ selectors, lines []string }

func (e *entries) add(reason Line, selector, terms string) {
	if slices.Contains(e.selectors, selector) {
		return
	}
	if comment := "  # " + reason.Text + "\n"; !slices.Contains(e.lines, comment) {
		e.lines = append(e.lines, comment)
	}
	e.selectors, e.lines = append(e.selectors, selector), append(e.lines, "  - {"+selector+", "+terms+"}\n")
}

func (e *entries) under(key string) string {
	if len(e.lines) == 0 {
		return ""
	}
	return key + ":\n" + strings.Join(e.lines, "")
}
