package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/offline/advice"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

func adviseCommand(s Streams) *cobra.Command {
	a, target := newSelection(s), ""
	cmd := &cobra.Command{
		Use:   "advise [PATH...]",
		Short: "Turn the fixes that have worked into instructions for the agent",
		Long: `Advise prints a few lines for each project's AGENTS.md or CLAUDE.md, and contract rules, from the fixes
that the traces prove. With no path it reads your coding agents' sessions, as audit does.

--write keeps one marked block in a file up to date, with the advice for the project that the file
is in. Later audits then show each problem before and after.`,
		Example: `  setback advise
  setback advise --write AGENTS.md
  setback advise traces/ --format contract -o advised.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error { return a.advise(cmd.Context(), paths, target) },
	}
	a.bindCommon(cmd, []string{report.Text, report.Contract})
	a.bindScope(cmd)
	cmd.Flags().StringVar(&target, "write", "", "keep the advice in a marked block of this Markdown `FILE`, and change nothing else in it")
	return cmd
}

func (s *selection) advise(ctx context.Context, paths []string, target string) error {
	if err := errors.Join(s.prepare(paths), checkInstructions(target, append(paths, s.outputPath))); err != nil {
		return err
	}
	set, err := s.gather(ctx, paths, audit.Options{NoEffects: true})
	if err != nil {
		return err
	}
	defer set.Close()
	projects, err := set.Projects()
	if err != nil {
		return err
	}
	if len(projects) == 0 {
		return s.nothingInScope(set)
	}
	groupOf := func(project string) (string, bool) { return project, true }
	if target != "" || s.project != "" {
		folder, err := s.advisedFolder(target, projects)
		if err != nil {
			return err
		}
		groupOf = func(project string) (string, bool) { return folder, folder == "" || measure.IsWithin(project, folder) }
		projects = []measure.Count{{Name: folder}}
	}
	problems, err := set.ProblemsIn(groupOf)
	if err != nil {
		return err
	}
	advised := &report.Advice{Contract: s.contract, Arguments: s.arguments(paths)}
	for _, project := range projects {
		advised.Add(project.Name, problems[project.Name])
	}
	if target != "" {
		if err := s.writeAdvice(ctx, target, projects[0].Name, problems[projects[0].Name]); err != nil {
			return err
		}
		advised.Written = true
	}
	if err := s.output(ctx, s.outputPath, func(out io.Writer) error { return advised.Write(out, s.style(s.reportFormat, s.outputPath)) }); err != nil {
		return err
	}
	return unreadable(set.Tally)
}

// checkInstructions refuses a file that a block of Markdown would break.
func checkInstructions(path string, inputs []string) error {
	if slices.Contains([]string{".yaml", ".yml", ".json", ".jsonl", ".toml"}, strings.ToLower(filepath.Ext(path))) || path == "-" {
		return fmt.Errorf("--write takes a Markdown file such as AGENTS.md, not %s; --format contract prints the rules", path)
	}
	return checkOutput(path, inputs)
}

// advisedFolder chooses the project whose advice belongs in a file, or "" for all of them. One project's advice can be wrong for another.
func (s *selection) advisedFolder(target string, projects []measure.Count) (string, error) {
	holdsRuns := func(folder string) bool {
		return slices.ContainsFunc(projects, func(p measure.Count) bool { return measure.IsWithin(p.Name, folder) })
	}
	candidates := spellings(cmp.Or(s.project, filepath.Dir(target)))
	for _, folder := range candidates {
		// Agents also read instructions from their own hidden folder, in a project or in the home.
		owner := filepath.Dir(folder)
		if strings.HasPrefix(filepath.Base(owner), ".") {
			folder, owner = owner, filepath.Dir(owner)
		}
		if strings.HasPrefix(filepath.Base(folder), ".") {
			candidates = append(candidates, owner)
		}
	}
	home, _ := os.UserHomeDir()
	for _, folder := range candidates {
		if folder == home && s.project == "" {
			return "", nil
		}
		if holdsRuns(folder) {
			return folder, nil
		}
	}
	for _, project := range projects {
		if project.Name != "" && project.Name != home && measure.IsWithin(candidates[0], project.Name) {
			return project.Name, nil
		}
	}
	if len(projects) == 1 {
		return projects[0].Name, nil
	}
	if !s.discovered {
		return "", nil
	}
	return "", fmt.Errorf("no session ran in %s; say whose advice to write with --project, such as --project %s", candidates[0], cmp.Or(projects[0].Name, projects[1].Name))
}

func (s *selection) writeAdvice(ctx context.Context, path, project string, problems []*measure.Problem) error {
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after, advised, err := advice.Update(string(before), problems)
	if err != nil {
		return fmt.Errorf("%s was not changed: %w", path, err)
	}
	if after == string(before) {
		s.say("%s needs no change; lines of advice in it: %d", path, len(advised))
	} else {
		if err := s.output(ctx, path, func(out io.Writer) error { _, err := io.WriteString(out, after); return err }); err != nil {
			return err
		}
		s.say("%s was updated; lines of advice in it: %d", path, len(advised))
	}
	if len(advised) == 0 {
		return nil
	}
	if err := s.noteAdvice(ctx, advised, project, time.Now()); err != nil {
		s.say("warning: later audits cannot show whether it helped: %v", err)
	}
	return nil
}
