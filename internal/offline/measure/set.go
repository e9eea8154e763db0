// Package measure turns audited runs into figures: rates with their intervals,
// effort, problems, and comparisons.
package measure

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Runs is audited runs, of which no two hold the same call.
type Runs interface {
	// Each may use a run's memory again once it has been visited.
	Each(visit func(*audit.Run) error) error
	// EachOutline is Each for a caller that needs no more than a run's names, task, labels, tools and unread parts.
	EachOutline(visit func(*audit.Run) error) error
	Close()
}

// collection is runs that have just been read.
type collection struct{ format.Collection[*audit.Run] }

func (c *collection) EachOutline(visit func(*audit.Run) error) error { return c.Each(visit) }

// Set is the audited runs of one input. It may be far larger than memory. Close it after use.
type Set struct {
	format.Tally
	// CutShort counts the runs whose agent is known to have crashed or hung. Only a drill knows.
	CutShort int

	runs               Runs
	tools              map[string]bool
	anyRuns, anyUnread bool
	// parents has the runs that have subagents, or nil for one that is not in the set.
	parents  map[string]*audit.Run
	outcomes *Outcomes
	pattern  *PathPattern
	accepted *acceptance
	scope    Scope
	// unread has every file that was not understood; skippedIn, those in which no run can be vouched for.
	unread, skippedIn unreadFiles
}

// Collect reads and audits every run for which keep, if set, is true.
func Collect(ctx context.Context, c *contract.Contract, input format.Options, opts audit.Options, keep func(*trace.Run) bool) (*Set, error) {
	runs := &collection{}
	s := emptySet(runs)
	work := func(run *trace.Run) *audit.Run {
		// An audited run refers to no event.
		defer source.Recycle(run)
		if keep != nil && !keep(run) {
			return nil
		}
		return audit.Audit(c, run, opts)
	}
	var err error
	s.Tally, err = runs.Read(ctx, input, work, func(run *audit.Run) (int, bool) {
		if run == nil {
			return 0, false
		}
		s.note(run)
		run.Tools = nil
		return run.Weight(), true
	})
	return s.complete(err)
}

// NewSet takes over runs that have been audited already, and closes them if it fails.
func NewSet(runs Runs, tally format.Tally) (*Set, error) {
	s := emptySet(runs)
	s.Tally = tally
	return s.complete(runs.EachOutline(func(run *audit.Run) error {
		s.note(run)
		return nil
	}))
}

func emptySet(runs Runs) *Set {
	return &Set{runs: runs, tools: map[string]bool{}, parents: map[string]*audit.Run{}}
}

func (s *Set) note(run *audit.Run) {
	s.anyRuns, s.anyUnread = true, s.anyUnread || len(run.Unread) > 0
	for _, tool := range run.Tools {
		s.tools[tool] = true
	}
	if run.Parent != "" {
		s.parents[run.Parent] = nil
	}
}

// complete follows the noting of every run, whose error it takes.
func (s *Set) complete(err error) (*Set, error) {
	if err == nil {
		err = s.gatherUnread()
	}
	if err == nil && len(s.parents) > 0 {
		err = s.runs.EachOutline(func(run *audit.Run) error {
			if _, isParent := s.parents[run.ID]; isParent {
				s.parents[run.ID] = &audit.Run{ID: run.ID, Parent: run.Parent, Source: run.Source, Task: run.Task, Labels: run.Labels}
			}
			return nil
		})
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the set's temporary files.
func (s *Set) Close() { s.runs.Close() }

// Empty reports whether the set has no runs.
func (s *Set) Empty() bool { return !s.anyRuns }

// Tools lists the names of the tools and models called.
func (s *Set) Tools() []string { return slices.Sorted(maps.Keys(s.tools)) }

// IsTask reports whether a run counts as a task. A subagent does only if its parent is not in the set.
func (s *Set) IsTask(run *audit.Run) bool { return s.root(run) == run }

// root returns the run at the top of a chain of subagents. In a loop of parents, each run stands alone.
func (s *Set) root(run *audit.Run) *audit.Run {
	top := run
	for range len(s.parents) + 1 {
		parent := s.parents[top.Parent]
		if parent == nil || top.Parent == top.ID {
			return top
		}
		top = parent
	}
	return run
}

// Each visits the runs that are in scope, in file order, and stops at the first error.
func (s *Set) Each(visit func(*audit.Run) error) error {
	return s.eachEver(func(run *audit.Run) error {
		if !s.scope.covers(run) {
			return nil
		}
		return visit(run)
	})
}

// eachEver also visits the runs that are out of scope.
func (s *Set) eachEver(visit func(*audit.Run) error) error {
	return s.runs.Each(func(run *audit.Run) error {
		root := s.root(run)
		s.pattern.apply(root)
		s.outcomes.apply(root)
		if root != run {
			run.Task = cmp.Or(root.Task, run.Task)
			for name, value := range root.Labels {
				run.SetLabel(name, value)
			}
		}
		if s.skippedIn.has(run.Source) {
			run.MarkIncomplete()
		}
		s.accepted.mark(run)
		return visit(run)
	})
}
