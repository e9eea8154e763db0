package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/cause"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

func explainCommand(s Streams) *cobra.Command {
	a, id := newSelection(s), ""
	cmd := &cobra.Command{
		Use:   "explain PROBLEM-ID [PATH...] | PATH...",
		Short: "Show one problem with its examples, or how far a run got",
		Long: `Given the id of a problem, explain shows its fix, its trend and examples. Give it the paths that
audit had, or none for your coding agents' sessions.

Given only traces, it shows each run's failure record, what has already taken effect, what needs
clean-up, and every decision point with its input diff, the passing ones too.`,
		Example: `  setback explain p-3f9a0c41d2
  setback explain traces/refund.jsonl --contract recovery.yaml
  setback explain results.json --run task-13-trial-0`,
		Args: pathsOrPipe(s),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch isProblem := len(args) > 0 && namesProblem(args[0]); {
			case isProblem && id != "":
				return usageError(cmd, errors.New("--run picks a run, and does not go with a problem's id"))
			case isProblem:
				return a.explainProblem(cmd.Context(), args[0], args[1:])
			case len(a.scopeArguments()) > 0:
				return usageError(cmd, errors.New("--since and --project go with a problem's id"))
			}
			return a.explain(cmd.Context(), args, id)
		},
	}
	a.bindCommon(cmd, []string{report.Text, report.JSON})
	a.bindScope(cmd)
	cmd.Flags().StringVar(&id, "run", "", "explain only the run with this `ID`, and its subagents; eight characters of a long id are enough")
	return cmd
}

// namesProblem takes a mistyped id for an id too, unless there is such a file.
func namesProblem(argument string) bool {
	_, err := os.Stat(argument)
	return err != nil && cause.LooksLikeID(argument)
}

func (s *selection) explainProblem(ctx context.Context, id string, paths []string) error {
	if err := s.prepare(paths); err != nil {
		return err
	}
	s.fewNotes = true
	set, err := s.gather(ctx, paths, audit.Options{NoEffects: true})
	if err != nil {
		return err
	}
	defer set.Close()
	r, err := s.report(set, paths)
	if err != nil {
		return err
	}
	matching := slices.DeleteFunc(r.Problems, func(p *measure.Problem) bool { return !strings.HasPrefix(p.ID, id) })
	switch {
	case len(matching) == 0:
		return fmt.Errorf("no problem in %s has the id %s; give explain the paths and the contract that audit had", r.Name, id)
	case len(matching) > 1:
		return fmt.Errorf("%d problems have ids that begin with %s", len(matching), id)
	}
	style := s.style(s.reportFormat, s.outputPath)
	if err := s.output(ctx, s.outputPath, func(out io.Writer) error { return report.ExplainProblem(out, style, matching[0]) }); err != nil {
		return err
	}
	return unreadable(set.Tally)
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
