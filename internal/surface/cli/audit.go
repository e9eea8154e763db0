package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/report"
)

func auditCommand(s Streams) *cobra.Command {
	a, all := newSelection(s), false
	cmd := &cobra.Command{
		Use:   "audit [PATH...]",
		Short: "Find what keeps going wrong in agents' runs, and what fixes it",
		Long: `Audit reports what keeps going wrong, the fixes that have worked, and the recovery decisions
that break the contract. It reads traces from files, folders or standard input (-). With no path
it finds your coding agents' sessions, and keeps their history.

Formats are detected by content, also inside gzip and zstd:
` + wrapped(format.Names()),
		Example: `  setback audit
  setback audit --since 7d --project . --open
  setback audit traces/ --contract recovery.yaml --fail-on high
  setback audit traces/ --focus mycli --by model
  setback audit traces/ --format html --output report.html
  setback audit traces/ --write-baseline baseline.json
  setback audit traces/ --baseline baseline.json --min-recovery-rate 0.8`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.audit(cmd.Context(), paths, all) },
	}
	a.bind(cmd)
	a.bindScope(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "list every finding and every problem in the text report")
	return cmd
}

func wrapped(names []string) string {
	const perLine = 7
	var lines []string
	for chunk := range slices.Chunk(names, perLine) {
		lines = append(lines, "  "+strings.Join(chunk, ", "))
	}
	return strings.Join(lines, ",\n")
}

func (s *selection) audit(ctx context.Context, paths []string, all bool) error {
	if len(s.outcomePaths) > 1 {
		return fmt.Errorf("--outcomes is given %d times, and audit takes one file", len(s.outcomePaths))
	}
	if err := s.prepare(paths); err != nil {
		return err
	}
	s.fewNotes = s.reportFormat == report.Text && !all
	set, err := s.gather(ctx, paths, s.shown())
	if err != nil {
		return err
	}
	defer set.Close()
	s.warnOfUnseen(set.Tools())
	for _, outcomes := range s.outcomes {
		if err := outcomes.Attach(set); err != nil {
			return err
		}
	}
	r, err := s.report(set, paths)
	if err != nil {
		return err
	}
	r.Gates = withhold(s.gates.check(set, &r.Summary), r)
	style := s.style(s.reportFormat, s.outputPath)
	style.All = all
	if err := s.output(ctx, s.outputPath, func(out io.Writer) error { return r.Write(out, style) }); err != nil {
		return err
	}
	s.openPage(ctx)
	return s.finish(ctx, r.Gates, set)
}
