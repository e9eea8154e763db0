package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/fix"
)

// Remedy is a change that agents made after a problem, and how it went.
type Remedy struct {
	Text string `json:"text"`
	fix.Fix
	// Tried counts the episodes in which it was made, and Worked those in which it led to a verified recovery, in so many Runs.
	Worked int `json:"worked"`
	Tried  int `json:"tried"`
	Runs   int `json:"runs"`
	// Dictated means that some tool's result told the agent to do it.
	Dictated bool `json:"-"`

	example Occurrence
	lastRun int
}

const (
	fewestSuccesses = 3
	fewestRuns      = 2
	// Past this many changes for one problem, those that have not recurred are forgotten.
	maxRemedies = 32
)

// Disproved reports whether the change has been tried enough, and has failed too often, to be called a fix.
func (r *Remedy) Disproved() bool { return r.Tried >= fewestSuccesses && 3*r.Worked < 2*r.Tried }

// isProven also asks that it explain half of the recoveries: otherwise they have several causes, or the change is by the way.
func (r *Remedy) isProven(recovered int) bool {
	return r.Worked >= fewestSuccesses && r.Runs >= fewestRuns && !r.Disproved() && 2*r.Worked >= recovered
}

type remedies map[fix.Fix]*Remedy

func (all *remedies) add(s *audit.Stretch, run int, example *Occurrence) {
	for _, f := range s.Tried {
		r := all.find(f)
		if r == nil {
			continue
		}
		r.Tried++
		if !slices.Contains(s.Worked, f) {
			continue
		}
		r.Worked++
		r.Dictated = r.Dictated || s.Dictated
		r.Runs += oneIf(r.lastRun != run)
		r.lastRun, r.example = run, *example
	}
}

// find returns nil if there is no room.
func (all *remedies) find(f fix.Fix) *Remedy {
	if r := (*all)[f]; r != nil {
		return r
	}
	if *all == nil {
		*all = remedies{}
	}
	if len(*all) >= maxRemedies {
		maps.DeleteFunc(*all, func(_ fix.Fix, r *Remedy) bool { return r.Tried == 1 })
	}
	if len(*all) < maxRemedies {
		(*all)[f] = &Remedy{Text: f.String(), Fix: f}
	}
	return (*all)[f]
}

func (all *remedies) ranked() []*Remedy {
	return slices.SortedFunc(maps.Values(*all), func(a, b *Remedy) int {
		return cmp.Or(b.Worked-a.Worked, b.Detail()-a.Detail(), cmp.Compare(a.Text, b.Text), cmp.Compare(a.Kind, b.Kind))
	})
}
