package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// census is what a baseline records of a set. In it, a run and its subagents are one run.
type census struct {
	kinds  map[string]findingKind
	failed failureCounts
	// familiar counts only the runs that have no kind of finding that the baseline lacks.
	familiar failureCounts
}

func (s *Set) takeCensus(known *Baseline) (*census, error) {
	c := &census{map[string]findingKind{}, failureCounts{}, failureCounts{}}
	families := map[string]*attempt{}
	err := s.Each(func(run *audit.Run) error {
		if id := s.family(run); id != "" {
			families[id] = cmp.Or(families[id], &attempt{})
			c.note(run, families[id])
			return nil
		}
		var alone attempt
		c.note(run, &alone)
		c.count(&alone, known)
		return nil
	})
	for _, family := range families {
		c.count(family, known)
	}
	return c, err
}

// attempt is a run with its subagents.
type attempt struct {
	task         string
	failures     int
	fingerprints []string
}

func (c *census) note(run *audit.Run, in *attempt) {
	in.task = cmp.Or(in.task, run.Task)
	for i := range run.Failures {
		in.failures += oneIf(!run.Failures[i].Expected)
	}
	for i := range run.Findings {
		f := &run.Findings[i]
		kind, seen := c.kinds[f.Fingerprint]
		if !seen {
			kind = findingKind{Fingerprint: f.Fingerprint, Rule: f.Rule, Operation: f.Operation, Class: string(f.Class)}
		}
		if !slices.Contains(in.fingerprints, f.Fingerprint) {
			in.fingerprints = append(in.fingerprints, f.Fingerprint)
			kind.Runs++
		}
		if f.Severity == contract.Critical {
			kind.AtMost = cmp.Or(kind.AtMost, new(int))
			*kind.AtMost += f.Count
		}
		c.kinds[f.Fingerprint] = kind
	}
}

func (c *census) count(a *attempt, known *Baseline) {
	c.failed.add(a.task, a.failures, 1)
	if !slices.ContainsFunc(a.fingerprints, func(fingerprint string) bool { return !known.has(fingerprint) }) {
		c.familiar.add(a.task, a.failures, 1)
	}
}

func (c *census) sortedKinds() []findingKind {
	return slices.SortedFunc(maps.Values(c.kinds), func(a, b findingKind) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
}

// family is the id that a run shares with its parents and subagents, or "" if it stands alone.
func (s *Set) family(run *audit.Run) string {
	if root := s.root(run).ID; s.parents[root] != nil {
		return root
	}
	return ""
}
