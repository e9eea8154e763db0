package measure

import (
	"slices"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// Standing is how a set stands to a baseline.
type Standing struct {
	// Runs counts a run and its subagents once.
	Runs int
	// New has the kinds of finding that the baseline does not accept, with those in the most runs first.
	New []NewKind
	// Failures is nil if the baseline has no counts.
	Failures *FailureRate
}

// NewKind is the findings with one fingerprint that a baseline does not accept.
type NewKind struct {
	Fingerprint, Rule, Operation string
	Runs                         int
	// Critical counts its critical mistakes, and Accepted is how many the baseline allows.
	Critical, Accepted int
	// Noise means that an unchanged agent could well have shown it.
	Noise bool
}

const (
	// Noise alone passes each of the baseline's tests this often.
	gateChance = 1 - gateConfidence
	// A new kind of finding in one run of so many, or more, is common enough to need no test.
	commonOneIn = 10
)

// acceptance is what a baseline accepts of one set.
type acceptance struct {
	fingerprints map[string]bool
	standing     Standing
}

func (a *acceptance) mark(run *audit.Run) {
	for i := range run.Findings {
		run.Findings[i].Baselined = a != nil && a.fingerprints[run.Findings[i].Fingerprint]
	}
}

// Accept marks the findings that a baseline accepts. The runs must have their tasks by now.
func (s *Set) Accept(b *Baseline) error {
	now, err := s.takeCensus(b)
	if err == nil {
		s.accepted = b.judge(now)
	}
	return err
}

// Standing is nil if the set has no baseline.
func (s *Set) Standing() *Standing {
	if s.accepted == nil {
		return nil
	}
	return &s.accepted.standing
}

func (b *Baseline) judge(now *census) *acceptance {
	a := &acceptance{map[string]bool{}, Standing{Runs: now.failed.runs()}}
	s := &a.standing
	for _, kind := range now.sortedKinds() {
		found := NewKind{Fingerprint: kind.Fingerprint, Rule: kind.Rule, Operation: kind.Operation, Runs: kind.Runs}
		if kind.AtMost != nil {
			found.Critical = *kind.AtMost
		}
		switch limit := b.accepted[kind.Fingerprint].AtMost; {
		case !b.has(kind.Fingerprint):
			s.New = append(s.New, found)
		case limit != nil && found.Critical > *limit:
			found.Accepted = *limit
			s.New = append(s.New, found)
		default:
			a.fingerprints[kind.Fingerprint] = true
		}
	}
	slices.SortStableFunc(s.New, func(x, y NewKind) int { return y.Runs - x.Runs })
	if len(b.failed) > 0 {
		s.Failures = failureRate(b.failed, now.failed)
		b.allowForNoise(s, now)
	}
	return a
}

// allowForNoise marks the new kinds that the baseline's runs may have missed by chance.
func (b *Baseline) allowForNoise(s *Standing, now *census) {
	before := b.failed.runs()
	// Runs that replay the baseline's, apart from those with a new finding, show no noise to allow for.
	if s.Runs >= before && now.familiar.within(b.failed) {
		return
	}
	// If nothing has changed, a finding is as likely to fall in any one run of either set.
	byChance := func(here, inBaseline int) bool {
		return chanceOfAtLeast(ratio{here, here + inBaseline}, float64(s.Runs)/float64(s.Runs+before)) >= gateChance
	}
	// The kinds that the baseline saw only once show how often the agent does something new.
	seenOnce := 0
	for _, kind := range b.accepted {
		seenOnce += oneIf(kind.Runs == 1)
	}
	if !byChance(len(s.New), seenOnce) {
		return
	}
	for i := range s.New {
		kind := &s.New[i]
		kind.Noise = kind.Critical == 0 && kind.Runs*commonOneIn < s.Runs && byChance(kind.Runs, 0)
	}
}
