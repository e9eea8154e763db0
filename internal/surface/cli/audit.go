package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/format"
)

func auditCommand(s Streams) *cobra.Command {
	a := &auditor{Streams: s}
	cmd := &cobra.Command{
		Use:   "audit PATH...",
		Short: "Find the failures in traces, and judge each recovery",
		Long: `Audit reads agent traces from files, folders or standard input (-), and reports which failures
happened, which were verifiably recovered, and which recovery decisions break the contract.

Formats are detected by content, also inside gzip and zstd:
` + wrapped(format.Names()),
		Example: `  setback audit ~/.claude/projects ~/.codex/sessions
  setback audit traces/ --contract recovery.yaml --fail-on high
  setback audit traces/ --focus mycli --by model
  setback audit traces/ --format html --output report.html
  setback audit traces/ --write-baseline baseline.json
  setback audit traces/ --baseline baseline.json --min-recovery-rate 0.8`,
		Args: pathsOrPipe(s),
		RunE: func(cmd *cobra.Command, paths []string) error { return a.audit(cmd.Context(), paths) },
	}
	a.bind(cmd)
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

func (a *auditor) audit(ctx context.Context, paths []string) error {
	if len(a.outcomePaths) > 1 {
		return fmt.Errorf("--outcomes is given %d times, and audit takes one file", len(a.outcomePaths))
	}
	if err := a.prepare(paths); err != nil {
		return err
	}
	set, err := a.collect(ctx, paths, a.shown(), nil)
	if err != nil {
		return err
	}
	defer set.Close()
	if set.Empty() {
		return noRuns(paths, set.Tally)
	}
	a.warnOfUnseen(set.Tools())
	for _, outcomes := range a.outcomes {
		if err := outcomes.Attach(set); err != nil {
			return err
		}
	}
	r, err := a.measure(set, paths)
	if err != nil {
		return err
	}
	r.Gates = withhold(a.gates.check(set, &r.Summary), r)
	if err := a.output(ctx, a.outputPath, func(out io.Writer) error { return r.Write(out, a.style(a.reportFormat, a.outputPath)) }); err != nil {
		return err
	}
	return a.finish(ctx, r.Gates, set)
}
