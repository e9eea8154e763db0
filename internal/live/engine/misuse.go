package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// A program's mistakes that would otherwise pass in silence.

// Err is not nil for a guard that did not come from New.
func (g *Guard) Err() error {
	if g == nil || g.contract == nil {
		return errors.New("setback: the Guard did not come from New")
	}
	return nil
}

// Err is not nil for a run that did not come from a guard.
func (r *Run) Err() error {
	if r == nil || r.guard == nil {
		return errors.New("setback: the Run did not come from Guard.Run")
	}
	return nil
}

// Stored reports whether the step's arguments and result will be compared and replayed from the ledger.
func (s *Step) Stored() bool {
	return s.isDeclaredWrite() || s.spec.Keep || s.profile.tool.MayNeedApproval()
}

// CheckNames tells OnError, once for each tool, if a program's step and the contract seem to have missed each other.
func (s *Step) CheckNames() {
	g, p := s.run.guard, s.profile
	if p.checked.Load() || p.checked.Swap(true) {
		return
	}
	known := p.tool.Described || p.sharesAction != nil || p.inOrder || g.contract.Requires(contract.Subject{Name: s.spec.Tool})
	if nearest := g.contract.NearestTool(s.spec.Tool); !known && s.spec.Effect != trace.Read && nearest != "" {
		g.report(fmt.Errorf("the contract does not describe the tool %q, so none of its guards apply; the nearest that it has is %q", masked(s.spec.Tool), nearest))
	}
	hasVerify := func(tool string) bool { return g.Enforced(tool).Verify != nil }
	if s.spec.Checks && p.tool.Verify == nil && !slices.ContainsFunc(s.spec.Tools, hasVerify) {
		g.report(fmt.Errorf("the step for %q has a Verify function that will never run, since the contract gives the tool no verify", masked(s.spec.Tool)))
	}
}
