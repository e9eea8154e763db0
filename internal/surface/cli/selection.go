package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

// selection is the runs that a command is about: those at its paths or, with none, this user's sessions.
type selection struct {
	*auditor
	since   sinceFlag
	project string

	// discovered means that sessions were looked for, and sessions counts those of each agent that has any.
	discovered bool
	sessions   []measure.Count
}

func newSelection(s Streams) *selection { return &selection{auditor: &auditor{Streams: s}} }

func (s *selection) bindScope(cmd *cobra.Command) {
	s.bindSessions(cmd)
	cmd.Flags().Var(&s.since, "since", "only the runs of the last so long, such as 7d or 12h, or from a date such as 2026-12-01")
	cmd.Flags().StringVar(&s.project, "project", "", "only the runs that began in this `DIR`, or below it")
	_ = cmd.MarkFlagDirname("project")
}

// gather returns a set that has runs.
func (s *selection) gather(ctx context.Context, paths []string, wanted audit.Options) (*measure.Set, error) {
	scope := measure.Scope{Since: s.since.from, Folders: spellings(s.project)}
	if len(paths) > 0 || s.isPiped(ctx) {
		set, err := s.collect(ctx, paths, wanted, nil)
		if err != nil {
			return nil, err
		}
		return narrowed(set, scope, noRuns(paths, set.Tally))
	}
	set, agents, err := s.collectSessions(ctx, wanted)
	if err != nil {
		return nil, err
	}
	s.discovered = true
	for _, agent := range agents {
		if len(agent.Families) > 0 {
			s.sessions = append(s.sessions, measure.Count{Name: agent.Name, Count: len(agent.Families)})
		}
	}
	past, err := s.pastAdvice(ctx)
	if err != nil {
		s.say("warning: the effect of advice is not shown: %v", err)
	}
	for _, a := range past {
		scope.Advice = append(scope.Advice, measure.Advice(a))
	}
	return narrowed(set, scope, noSessions(agents))
}

func narrowed(set *measure.Set, scope measure.Scope, ifEmpty error) (*measure.Set, error) {
	if set.Empty() {
		set.Close()
		return nil, ifEmpty
	}
	set.Narrow(scope)
	return set, nil
}

// isPiped reports whether standard input is to be read. Many programs give their children an empty pipe, which asks for
// nothing. Under a gate it is a step that produced no traces, and other runs must not pass in their place.
func (s *selection) isPiped(ctx context.Context) bool {
	if s.In == nil || isDevice(s.In) {
		return false
	}
	if s.gates != (gateFlags{}) {
		return true
	}
	in, hasBytes := bufio.NewReader(s.In), make(chan bool, 1)
	go func() {
		_, err := in.Peek(1)
		hasBytes <- err == nil
	}()
	select {
	case piped := <-hasBytes:
		s.In = in
		if !piped {
			s.say("standard input is empty, so your coding agents' sessions are read instead")
		}
		return piped
	case <-ctx.Done():
		return false
	}
}

// spellings has the ways in which a trace may name a folder: it may have gone, or be on another machine.
func spellings(folder string) (list []string) {
	if folder == "" {
		return nil
	}
	if absolute, err := filepath.Abs(folder); err == nil {
		list = append(list, absolute)
		if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
			list = append(list, resolved)
		}
	}
	return slices.Compact(append(list, folder))
}

func noSessions(agents []discover.Agent) error {
	lines := []string{"no sessions of a coding agent were found. These places were searched:"}
	for _, agent := range agents {
		found := ""
		if len(agent.Families) > 0 {
			found = " (its files hold no runs)"
		}
		lines = append(lines, agent.Name+": "+strings.Join(agent.Looked, ", ")+found)
	}
	return errors.New(strings.Join(append(lines,
		"If an agent keeps its sessions elsewhere, set the variable that it uses, such as CLAUDE_CONFIG_DIR or CODEX_HOME.",
		"For other traces, name them: setback audit PATH"), "\n"))
}

// nothingInScope explains a --since or a --project that leaves no run.
func (s *selection) nothingInScope(set *measure.Set) error {
	set.Narrow(measure.Scope{})
	projects, err := set.Projects()
	if err != nil {
		return err
	}
	const mostNamed = 5
	var runs int
	var names []string
	for _, project := range projects {
		runs += project.Count
		if project.Name != "" && len(names) < mostNamed {
			names = append(names, project.Name)
		}
	}
	message := fmt.Sprintf("none of the %d runs is within %s", runs, strings.Join(s.scopeArguments(), " "))
	switch {
	case s.project == "":
		return errors.New(message + "; a run whose trace has no dates never is")
	case len(names) == 0:
		return errors.New(message + "; their traces name no project")
	}
	return errors.New(message + "; their commonest projects are " + strings.Join(names, ", "))
}

func (s *selection) scopeArguments() []string {
	return slices.Concat(given("--since", s.since.given), given("--project", s.project))
}

func given(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag, value}
}

// arguments are those with which another command selects the same runs, quoted for a shell.
func (s *selection) arguments(paths []string) string {
	list := slices.Concat(s.scopeArguments(), given("--index", s.indexPath), given("--input-format", s.format), given("--run-key", s.runKey))
	if s.contractName != contract.Default {
		list = append(list, "--contract", s.contractName)
	}
	const longest = 80
	switch {
	case s.discovered && s.noIndex:
		list = append(list, "--no-index")
	case s.discovered:
	case len(paths) == 0 || slices.Contains(paths, format.Stdin) || len(strings.Join(paths, " ")) > longest:
		list = append([]string{"PATH..."}, list...)
	default:
		list = slices.Concat(paths, list)
	}
	for i, word := range list {
		// Only a zero byte cannot be quoted, and no argument has one.
		list[i], _ = syntax.Quote(word, syntax.LangBash)
	}
	return strings.Join(list, " ")
}

// report measures the set, which must have a run in scope.
func (s *selection) report(set *measure.Set, paths []string) (*report.Report, error) {
	named := paths
	if s.discovered {
		named = []string{"this user's sessions"}
	}
	r, err := s.measure(set, named)
	if err != nil {
		return nil, err
	}
	if r.Summary.Runs == 0 {
		return nil, s.nothingInScope(set)
	}
	r.Sessions, r.Arguments = s.sessions, s.arguments(paths)
	return r, nil
}
