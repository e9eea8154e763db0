package measure

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Measures is everything that is worked out across runs.
type Measures struct {
	Summary       Summary
	NotUnderstood []UnreadFile
	Problems      []*Problem
	// Gravest has the first few findings of the highest severities.
	Gravest []RunFinding
	// OutOfScope counts the runs that the set's scope hides, Undated ones among them.
	OutOfScope, Undated int
	// Deleted counts the runs that only the index still has, and Outdated those of them that were judged by other rules.
	Deleted, Outdated int
	// By is the label by which Groups divides the runs, or "".
	By     string
	Groups []Group
}

// Group is the runs that share a label's value. Value is "" for those without the label.
type Group struct {
	Value   string  `json:"value"`
	Summary Summary `json:"summary"`
}

// builtInLabels are those that every run has.
var builtInLabels = sync.OnceValue(func() map[string]func(*audit.Run) string {
	return map[string]func(*audit.Run) string{
		"task":    func(r *audit.Run) string { return r.Task },
		"format":  func(r *audit.Run) string { return r.Format },
		"status":  func(r *audit.Run) string { return string(r.Status) },
		"project": func(r *audit.Run) string { return r.Project },
		"file":    func(r *audit.Run) string { return redact.Plain(r.Source) },
		"folder":  func(r *audit.Run) string { return redact.Plain(filepath.Dir(r.Source)) },
	}
})

func labelOf(run *audit.Run, name string) string {
	for _, own := range slices.Sorted(maps.Keys(run.Labels)) {
		if strings.EqualFold(own, name) {
			return run.Labels[own]
		}
	}
	if builtIn := builtInLabels()[strings.ToLower(name)]; builtIn != nil {
		return builtIn(run)
	}
	return ""
}

// Measure adds the set up: as a whole and, if by names a label, for each of its values.
func (s *Set) Measure(by string) (*Measures, error) {
	whole, groups := newTally(), map[string]*tally{}
	// Only the names of these are used, to say which there are.
	labels := maps.Clone(builtInLabels())
	m := &Measures{By: by}
	problems := newProblemTable(s.scope.Advice)
	err := s.eachEver(func(run *audit.Run) error {
		inScope := s.scope.covers(run)
		if s.scope.coversProject(run.Project) {
			problems.add(run, inScope)
		}
		if !inScope {
			m.OutOfScope++
			m.Undated += oneIf(run.Ended.IsZero() && !s.scope.Since.IsZero())
			return nil
		}
		m.Deleted += oneIf(run.Deleted)
		m.Outdated += oneIf(run.JudgedBy != "")
		m.Gravest = keepGravest(m.Gravest, run)
		whole.add(run, s.IsTask(run))
		if by == "" {
			return nil
		}
		for name := range run.Labels {
			labels[name] = nil
		}
		value := labelOf(run, by)
		if groups[value] == nil {
			groups[value] = newTally()
		}
		groups[value].add(run, s.IsTask(run))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(groups) == 1 && groups[""] != nil {
		return nil, fmt.Errorf("--by: no run has a value for %q; the labels are %s", by, strings.Join(slices.Sorted(maps.Keys(labels)), ", "))
	}
	m.Summary, m.NotUnderstood = whole.summary(), s.NotUnderstood()
	m.Problems = problems.ranked()
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		m.Groups = append(m.Groups, Group{value, groups[value].summary()})
	}
	return m, nil
}
