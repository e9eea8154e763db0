package measure

import (
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// Projects lists the projects of the runs in scope, from the one with the most. "" stands for runs that name none.
func (s *Set) Projects() ([]Count, error) {
	runs := map[string]int{}
	err := s.Each(func(run *audit.Run) error {
		runs[run.Project]++
		return nil
	})
	return ranked(runs), err
}

// ProblemsIn ranks the problems of each group of projects, as groupOf names them. A group has its own fixes, since
// projects differ. Where its evidence is thin, it takes the fix that is proven over all projects, if that has worked there too.
func (s *Set) ProblemsIn(groupOf func(project string) (group string, wanted bool)) (map[string][]*Problem, error) {
	whole, tables := newProblemTable(nil), map[string]*problemTable{}
	err := s.eachEver(func(run *audit.Run) error {
		whole.add(run, true)
		if group, wanted := groupOf(run.Project); wanted && s.scope.coversProject(run.Project) {
			if tables[group] == nil {
				tables[group] = newProblemTable(nil)
			}
			tables[group].add(run, s.scope.covers(run))
		}
		return nil
	})
	proven := map[string]*Remedy{}
	for _, p := range whole.ranked() {
		proven[p.ID] = p.Fix
	}
	groups := map[string][]*Problem{}
	for _, group := range slices.Sorted(maps.Keys(tables)) {
		groups[group] = tables[group].ranked()
		for _, p := range groups[group] {
			if general := proven[p.ID]; p.Fix == nil && general != nil && p.bearsOut(general) {
				p.Fix = general
			}
		}
	}
	return groups, err
}

func (p *Problem) bearsOut(general *Remedy) bool {
	return slices.ContainsFunc(p.Changes, func(own *Remedy) bool {
		return own.Fix == general.Fix && own.Worked > 0 && own.Worked == p.Changes[0].Worked && !own.Disproved()
	})
}
