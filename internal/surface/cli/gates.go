package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

type gateFlags struct {
	failOn, baseline, writeBaseline string
	minRate                         rateFlag
}

// weighsNoise reports whether the baseline's own gate applies. An explicit severity is strict.
func (g *gateFlags) weighsNoise() bool {
	return g.baseline != "" && g.writeBaseline == "" && g.failOn == ""
}

// noise has the fingerprints of the new findings that the baseline's gate lets pass.
func (g *gateFlags) noise(set *measure.Set) map[string]bool {
	if !g.weighsNoise() {
		return nil
	}
	noise := map[string]bool{}
	for _, kind := range set.Standing().New {
		noise[kind.Fingerprint] = kind.Noise
	}
	return noise
}

func (g *gateFlags) check(set *measure.Set, s *measure.Summary) (gates []report.Gate) {
	if g.weighsNoise() {
		gates = append(gates, report.BaselineGate(set.Standing()))
	}
	if g.failOn != "" {
		found := s.Findings.AtLeast(contract.Severity(g.failOn))
		gate := report.Gate{Name: "fail-on", Tripped: found > 0, Detail: fmt.Sprintf("findings of severity %s or above: %d", g.failOn, found)}
		if g.baseline != "" {
			gate.Name, gate.Detail = "baseline", "new "+gate.Detail
		}
		gates = append(gates, gate)
	}
	if g.minRate.given != "" {
		gate := report.Gate{Name: "min-recovery-rate", Detail: "the recovery rate is not measurable: there are no eligible episodes"}
		if rate := s.RecoveryRate; rate.Known {
			const rounding = 1e-9
			gate.Tripped = rate.Value < g.minRate.value-rounding
			gate.Detail = fmt.Sprintf("the recovery rate is %.4g%%, and the minimum is %.4g%%", 100*rate.Value, 100*g.minRate.value)
		}
		gates = append(gates, gate)
	}
	return gates
}

// withhold trips the gates that would pass on a part of the input: the rest may hold what they look for.
func withhold(gates []report.Gate, reports ...*report.Report) []report.Gate {
	if !slices.ContainsFunc(reports, (*report.Report).Partial) {
		return gates
	}
	for i := range gates {
		if gate := &gates[i]; !gate.Tripped {
			gate.Tripped, gate.Detail = true, "some input was not understood; in the rest, "+gate.Detail
		}
	}
	return gates
}

// finish writes the baseline of the last set, and chooses the exit code. Input that was not
// read or understood outranks a gate, whose verdict it puts in doubt.
func (a *auditor) finish(ctx context.Context, gates []report.Gate, sets ...*measure.Set) (err error) {
	needsWhole := len(gates) > 0 || a.gates.writeBaseline != ""
	for _, set := range sets {
		if len(set.Errors) > 0 || (needsWhole && len(set.NotUnderstood()) > 0) {
			err = errUnreadable
		}
	}
	if path := a.gates.writeBaseline; path != "" && err != nil {
		a.say("%s was not written, because some input could not be read", path)
	} else if path != "" {
		err = a.output(ctx, path, sets[len(sets)-1].WriteBaseline)
	}
	for _, gate := range gates {
		if !gate.Tripped {
			continue
		}
		err = cmp.Or(err, errGate)
		if reportShowsIt := a.reportFormat == report.Text && a.outputPath == ""; !reportShowsIt {
			a.say("gate failed: %s", gate.Detail)
		}
	}
	return err
}
