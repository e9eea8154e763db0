package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/discover"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/index"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// indexFlags are those of the commands that audit discovered sessions.
type indexFlags struct {
	indexPath string
	noIndex   bool
}

func (f *indexFlags) bindSessions(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.indexPath, "index", "", "keep the history of discovered sessions in this `FILE` (default $SETBACK_INDEX, or setback/index.db in your state folder)")
	cmd.Flags().BoolVar(&f.noIndex, "no-index", false, "read every discovered session, and neither use nor keep any history")
	cmd.MarkFlagsMutuallyExclusive("index", "no-index")
}

// withIndex does nothing under --no-index.
func (f *indexFlags) withIndex(ctx context.Context, use func(*index.Index) error) (err error) {
	if f.noIndex {
		return nil
	}
	path := cmp.Or(f.indexPath, os.Getenv("SETBACK_INDEX"))
	if path == "" {
		if path, err = stateFile("index.db"); err != nil {
			return fmt.Errorf("there is no place for the index, so give --index: %w", err)
		}
	}
	x, err := index.Open(ctx, path)
	if err == nil {
		defer x.Close()
		err = use(x)
	}
	if err != nil {
		return fmt.Errorf("index %s: %w", path, err)
	}
	return nil
}

// noteAdvice keeps the time at which advice on some problems was first written. project is "" for advice that holds everywhere.
func (f *indexFlags) noteAdvice(ctx context.Context, problems []string, project string, at time.Time) error {
	return f.withIndex(ctx, func(x *index.Index) error {
		for _, problem := range problems {
			if err := x.Advised(ctx, problem, project, at); err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *indexFlags) pastAdvice(ctx context.Context) (list []index.Advice, err error) {
	err = f.withIndex(ctx, func(x *index.Index) (err error) {
		list, err = x.Advice(ctx)
		return err
	})
	return list, err
}

// collectSessions audits the sessions of this user's coding agents. If the index cannot be used, it says so and sets noIndex.
func (a *auditor) collectSessions(ctx context.Context, wanted audit.Options) (set *measure.Set, agents []discover.Agent, err error) {
	env, err := discover.Here()
	if err != nil {
		return nil, nil, err
	}
	find := sync.OnceValue(func() []discover.Agent {
		found := slices.DeleteFunc(discover.Find(ctx, env), func(agent discover.Agent) bool { return a.format != "" && agent.Name != a.format })
		limitGarbage(found)
		return found
	})
	go find()
	wanted.Focus = a.focus
	var warnings []string
	err = a.read(a.Streams, nil, func(opts format.Options) (format.Tally, error) {
		set, warnings = a.recall(ctx, index.Request{Agents: find, Contract: a.contract, Version: currentVersion(), Wanted: wanted, Progress: opts.Progress})
		agents = find()
		if set == nil {
			input := format.Options{Paths: sessionPaths(agents), Discovered: true, Progress: opts.Progress}
			if set, err = measure.Collect(ctx, a.contract, input, wanted, nil); err != nil {
				return format.Tally{}, err
			}
		}
		for _, agent := range agents {
			set.Add(format.Tally{Errors: agent.Errors, Warnings: agent.Warnings})
		}
		return set.Tally, nil
	})
	if err != nil {
		return nil, nil, err
	}
	for _, warning := range warnings {
		a.say("warning: %s", warning)
	}
	return set, agents, nil
}

// limitGarbage has the collector run sooner on a long history. Something of each session stays in memory,
// and by default the collector leaves as much room again.
func limitGarbage(agents []discover.Agent) {
	const longHistory, percent = 10_000, 40
	sessions := 0
	for _, agent := range agents {
		sessions += len(agent.Families)
	}
	if sessions > longHistory && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// recall returns no set if the audit must do without the index.
func (a *auditor) recall(ctx context.Context, request index.Request) (set *measure.Set, warnings []string) {
	err := a.withIndex(ctx, func(x *index.Index) error {
		runs, err := x.Audit(ctx, request)
		if err != nil {
			return err
		}
		if runs.Unfocused > 0 {
			warnings = append(warnings, fmt.Sprint("--focus needs a run's session, so it leaves out the runs that only the index still has: ", runs.Unfocused))
		}
		if set, err = measure.NewSet(runs, runs.Tally); err != nil {
			return err
		}
		return runs.Unsaved
	})
	switch {
	case err != nil && set == nil:
		a.noIndex = true
		warnings = append(warnings, fmt.Sprintf("this audit has no history: %v", err))
	case err != nil:
		warnings = append(warnings, fmt.Sprintf("this audit was not added to the history: %v", err))
	}
	return set, warnings
}

func sessionPaths(agents []discover.Agent) (paths []string) {
	for _, agent := range agents {
		for _, family := range agent.Families {
			paths = append(paths, family.Paths...)
		}
	}
	return paths
}
