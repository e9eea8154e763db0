package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

// auditor holds the flags and the steps that audit, compare, explain and drill share.
type auditor struct {
	Streams
	inputFlags
	indexFlags
	contractName, reportFormat, outputPath string
	focus, by, pathPattern                 string
	outcomePaths                           []string
	gates                                  gateFlags
	open                                   bool

	contract *contract.Contract
	outcomes []*measure.Outcomes
	pattern  *measure.PathPattern
	baseline *measure.Baseline
}

func (a *auditor) bindCommon(cmd *cobra.Command, formats []string) {
	a.inputFlags.bind(cmd)
	a.bindReport(cmd, formats)
}

func (a *auditor) bindReport(cmd *cobra.Command, formats []string) {
	a.reportFormat = report.Text
	cmd.Flags().StringVar(&a.contractName, "contract", contract.Default, "the recovery contract: a `FILE`, default or strict")
	choiceFlag(cmd, &a.reportFormat, "format", "format", formats, "the report's format: "+strings.Join(formats, ", "))
	cmd.Flags().StringVarP(&a.outputPath, "output", "o", "", "write the report to `FILE`, replacing it only when the new one is whole")
}

func (a *auditor) bind(cmd *cobra.Command) {
	a.bindCommon(cmd, report.Formats())
	a.bindMeasures(cmd)
	a.bindOpen(cmd)
	cmd.Flags().StringArrayVar(&a.outcomePaths, "outcomes", nil, "a CSV or JSON Lines `FILE` with run, task and success; other columns are labels")
	cmd.Flags().StringVar(&a.pathPattern, "path-pattern", "", "take the task and labels from the end of each file's path, by a `PATTERN` such as '{model}/{task}/trial-*.json'")
}

func (a *auditor) bindMeasures(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&a.focus, "focus", "", "count only the failures of this `TOOL` or shell command; * is a wildcard")
	flags.StringVar(&a.by, "by", "", "also measure by this `LABEL`: model, task, project, file, folder, format, status, or one of your own")
	choiceFlag(cmd, &a.gates.failOn, "fail-on", "severity", yamlform.Strings(contract.Severities()), "exit 1 on a finding of this severity or above: low, medium, high, critical")
	flags.Var(&a.gates.minRate, "min-recovery-rate", "exit 1 if the recovery rate is below this, such as 0.8")
	flags.StringVar(&a.gates.baseline, "baseline", "", "accept the findings in `FILE`, and exit 1 on a new critical one, or on more findings or failures than noise explains")
	flags.StringVar(&a.gates.writeBaseline, "write-baseline", "", "write a baseline that accepts the present findings to `FILE`")
}

// prepare reads everything but the traces, so that a mistake in it costs no wait.
func (a *auditor) prepare(paths []string) (err error) {
	a.contract, err = contract.Load(a.contractName)
	if err != nil {
		return err
	}
	inputs := slices.Concat(paths, a.outcomePaths, []string{a.contractName})
	if err := checkOutput(a.outputPath, append(inputs, a.gates.baseline)); err != nil {
		return err
	}
	if err := checkOutput(a.gates.writeBaseline, inputs); err != nil {
		return err
	}
	if path := a.gates.writeBaseline; path != "" && filepath.Clean(path) == filepath.Clean(cmp.Or(a.outputPath, "-")) {
		return fmt.Errorf("the report and the baseline cannot both be written to %s", path)
	}
	for _, path := range a.outcomePaths {
		outcomes, err := openWith(path, func(in io.Reader) (*measure.Outcomes, error) { return measure.ReadOutcomes(path, in) })
		if err != nil {
			return err
		}
		if !outcomes.HasVerdicts() {
			a.say(`warning: %s: no row has a value for "success", so it gives only tasks and labels`, path)
		}
		a.outcomes = append(a.outcomes, outcomes)
	}
	if a.pathPattern != "" {
		a.pattern, err = measure.ParsePathPattern(a.pathPattern)
		if err != nil {
			return fmt.Errorf("--path-pattern %s: %w", a.pathPattern, err)
		}
	}
	if a.gates.baseline != "" {
		a.baseline, err = openWith(a.gates.baseline, measure.ReadBaseline)
		if err != nil {
			return fmt.Errorf("--baseline %s: %w", a.gates.baseline, err)
		}
	}
	return nil
}

// shown asks for as much of each run as the report's format shows.
func (a *auditor) shown() audit.Options {
	return audit.Options{Detail: a.reportFormat == report.HTML, NoEffects: a.reportFormat == report.Text}
}

func (a *auditor) collect(ctx context.Context, paths []string, wanted audit.Options, keep func(*trace.Run) bool) (set *measure.Set, err error) {
	wanted.Focus = a.focus
	err = a.read(a.Streams, paths, func(opts format.Options) (format.Tally, error) {
		if set, err = measure.Collect(ctx, a.contract, opts, wanted, keep); err != nil {
			return format.Tally{}, err
		}
		return set.Tally, nil
	})
	return set, err
}

func (a *auditor) measure(set *measure.Set, paths []string) (*report.Report, error) {
	name := nameOf(paths...)
	if a.pattern != nil {
		unmatched, err := a.pattern.Attach(set)
		if err != nil {
			return nil, fmt.Errorf("--path-pattern %s: %w", a.pathPattern, err)
		}
		if unmatched > 0 {
			a.say("warning: --path-pattern: runs in %s that it does not match: %d", name, unmatched)
		}
	}
	if a.baseline != nil {
		if err := set.Accept(a.baseline); err != nil {
			return nil, err
		}
	}
	measures, err := set.Measure(a.by)
	if err != nil {
		return nil, err
	}
	if a.focus != "" && measures.Summary.Coverage.Focus == 0 && !set.Empty() {
		a.say("warning: --focus: no run in %s calls a tool or command named %q", name, a.focus)
	}
	return &report.Report{
		Name: name, Contract: a.contractName, Focus: a.focus, Measures: measures,
		Input: set.Tally, FailOn: contract.Severity(a.gates.failOn), Noise: a.gates.noise(set), Each: set.Each,
	}, nil
}

func (a *auditor) warnOfUnseen(tools []string) {
	for _, warning := range a.contract.UncalledTools(tools) {
		a.say("warning: %s", warning)
	}
}
