package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

func compareCommand(s Streams) *cobra.Command {
	a, failOnRegression := &auditor{Streams: s}, false
	cmd := &cobra.Command{
		Use:   "compare A B",
		Short: "Compare how two sets of runs recover",
		Long: `Compare audits two files or folders under one contract, pairs their runs by task where it can,
and says which differences stand out from noise. A is the reference and B the candidate.

The gates of audit apply to B. Give --outcomes once for both sides, or twice: for A, then for B.`,
		Example: `  setback compare runs/v1 runs/v2 --focus mycli
  setback compare main/ branch/ --fail-on-regression --format markdown
  setback compare a/ b/ --outcomes a.csv --outcomes b.csv --format html -o compare.html`,
		Args: needs(2, 2, "two files or folders"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			return a.compare(cmd.Context(), paths, failOnRegression)
		},
	}
	a.bind(cmd)
	cmd.Flags().BoolVar(&failOnRegression, "fail-on-regression", false, "exit 1 if B is worse beyond noise in recovery rate, recovery calls, findings or task success")
	return cmd
}

func (a *auditor) compare(ctx context.Context, paths []string, failOnRegression bool) error {
	switch {
	case len(a.outcomePaths) > len(paths):
		return errors.New("--outcomes can be given once for both sides, or once for each")
	case paths[0] == format.Stdin && paths[1] == format.Stdin:
		return errors.New("only one side can be standard input")
	}
	if err := a.prepare(paths); err != nil {
		return err
	}
	var sets []*measure.Set
	for i := range paths {
		set, err := a.collect(ctx, paths[i:i+1], a.shown(), nil)
		if err != nil {
			return err
		}
		defer set.Close()
		sets = append(sets, set)
	}
	if sets[0].Empty() && sets[1].Empty() {
		return noRuns(paths, format.Tally{Errors: slices.Concat(sets[0].Errors, sets[1].Errors), PassedOver: sets[0].PassedOver + sets[1].PassedOver})
	}
	a.warnOfUnseen(slices.Concat(sets[0].Tools(), sets[1].Tools()))
	c, err := a.comparison(sets, paths)
	if err != nil {
		return err
	}
	c.Gates = a.gates.check(sets[1], &c.B.Summary)
	if failOnRegression {
		c.Gates = append(c.Gates, regressionGate(c.Comparison))
	}
	c.Gates = withhold(c.Gates, c.A, c.B)
	if err := a.output(ctx, a.outputPath, func(out io.Writer) error { return c.Write(out, a.style(a.reportFormat, a.outputPath)) }); err != nil {
		return err
	}
	a.openPage(ctx)
	// A gate must not pass because a side's traces went missing.
	for i, set := range sets {
		if set.Empty() && len(c.Gates) > 0 {
			return noRuns(paths[i:i+1], set.Tally)
		}
	}
	return a.finish(ctx, c.Gates, sets...)
}

func (a *auditor) comparison(sets []*measure.Set, paths []string) (c *report.Comparison, err error) {
	for i, outcomes := range a.outcomes {
		covered := sets
		if len(a.outcomes) > 1 {
			covered = sets[i : i+1]
		}
		if err := outcomes.Attach(covered...); err != nil {
			return nil, err
		}
	}
	c = &report.Comparison{}
	c.A, err = a.measure(sets[0], paths[:1])
	if err != nil {
		return nil, err
	}
	c.B, err = a.measure(sets[1], paths[1:])
	if err != nil {
		return nil, err
	}
	c.Comparison, err = measure.Compare(sets[0], sets[1], slices.Concat(c.A.Problems, c.B.Problems))
	return c, err
}

func regressionGate(c *measure.Comparison) report.Gate {
	var regressed []string
	var judged, borderline bool
	for _, d := range c.Differences {
		if d.Regression {
			regressed = append(regressed, strings.ReplaceAll(d.Measure, "_", " "))
		}
		if d.Gated() {
			judged = true
			borderline = borderline || d.Verdict == measure.Worse
		}
	}
	detail := "no gated measure is worse beyond noise"
	switch {
	case c.Regressed:
		detail = "B is worse beyond noise in " + strings.Join(regressed, " and ")
	case borderline:
		detail = "no gated measure is worse at the gate's own level of confidence, 97.5%"
	case !judged:
		detail = "a regression is not measurable: there are too few tasks"
	}
	return report.Gate{Name: "fail-on-regression", Tripped: c.Regressed, Detail: detail}
}
