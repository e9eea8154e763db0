package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/report"
)

func explainCommand(s Streams) *cobra.Command {
	a, id := &auditor{Streams: s}, ""
	cmd := &cobra.Command{
		Use:   "explain PATH",
		Short: "Show how far a run got, and what it needs",
		Long: `Explain shows a run's failure record, what has already taken effect, what needs clean-up,
and every decision point with its input diff, the passing ones too.`,
		Example: `  setback explain traces/refund.jsonl --contract recovery.yaml
  setback explain results.json --run task-13-trial-0`,
		Args: pathsOrPipe(s),
		RunE: func(cmd *cobra.Command, paths []string) error { return a.explain(cmd.Context(), paths, id) },
	}
	a.bindCommon(cmd, []string{report.Text, report.JSON})
	cmd.Flags().StringVar(&id, "run", "", "explain only the run with this `ID`, and its subagents; eight characters of a long id are enough")
	return cmd
}

// runFilter keeps the runs with an id, and remembers the nearest of the others.
type runFilter struct {
	id       string
	mu       sync.Mutex
	nearest  string
	distance int
}

func (f *runFilter) names(id string) bool {
	const shortestPrefix, shortestAbbreviated = 8, 30
	abbreviates := len(f.id) >= shortestPrefix && len(id) >= shortestAbbreviated && strings.HasPrefix(id, f.id)
	return id == f.id || abbreviates
}

func (f *runFilter) keep(run *trace.Run) bool {
	if f.id == "" || f.names(run.ID) || f.names(run.Parent) {
		return true
	}
	const longest = 200
	distance := words.Distance(f.id[:min(len(f.id), longest)], run.ID[:min(len(run.ID), longest)])
	f.mu.Lock()
	defer f.mu.Unlock()
	winsTie := distance == f.distance && run.ID < f.nearest
	if f.nearest == "" || distance < f.distance || winsTie {
		f.nearest, f.distance = run.ID, distance
	}
	return false
}

func (a *auditor) explain(ctx context.Context, paths []string, id string) error {
	if err := a.prepare(paths); err != nil {
		return err
	}
	filter := &runFilter{id: id}
	set, err := a.collect(ctx, paths, audit.Options{Detail: true}, filter.keep)
	if err != nil {
		return err
	}
	defer set.Close()
	switch {
	case set.Empty() && filter.nearest != "":
		return fmt.Errorf("no run has the id %q; did you mean %q?", id, filter.nearest)
	case set.Empty():
		return noRuns(paths, set.Tally)
	}
	r, err := a.measure(set, paths)
	if err != nil {
		return err
	}
	if err := a.output(ctx, a.outputPath, func(out io.Writer) error { return r.Explain(out, a.style(a.reportFormat, a.outputPath)) }); err != nil {
		return err
	}
	if r.Summary.Tasks > 1 && id == "" {
		a.say("%d runs were explained; --run ID picks one", r.Summary.Runs)
	}
	return unreadable(set.Tally)
}
