package measure

import (
	"maps"
	"math"
	"slices"
)

// failureCounts has a histogram for each task. Runs without a task are under "".
type failureCounts map[string]histogram

// histogram counts runs by their number of failed calls.
type histogram map[int]int

func (c failureCounts) add(task string, failures, runs int) {
	if c[task] == nil {
		c[task] = histogram{}
	}
	c[task][failures] += runs
}

// pooled is the runs of the tasks that other does not have, and those without a task.
func (c failureCounts) pooled(other failureCounts) histogram {
	pool := histogram{}
	for task, own := range c {
		if task == "" || other[task] == nil {
			for failures, runs := range own {
				pool[failures] += runs
			}
		}
	}
	return pool
}

func (c failureCounts) runs() int { return c.pooled(nil).totals().runs }

// within reports whether other has a run of the same task, with as many failed calls, for each of these runs.
func (c failureCounts) within(other failureCounts) bool {
	for task, own := range c {
		for failures, runs := range own {
			if runs > other[task][failures] {
				return false
			}
		}
	}
	return true
}

type failureTotals struct {
	runs, failing, calls, worstRun int
	// A run scores the square root of its failed calls: they come in streaks, so each further one says less.
	scores scores
}

func (h histogram) totals() (t failureTotals) {
	for _, failures := range slices.Sorted(maps.Keys(h)) {
		t.runs += h[failures]
		t.failing += h[failures] * oneIf(failures > 0)
		t.calls += h[failures] * failures
		t.worstRun = failures
		t.scores.add(math.Sqrt(float64(failures)), h[failures])
	}
	return t
}

// Rise sets a count beside what the baseline's rate would give for the same tasks.
type Rise struct {
	Found    int
	Expected float64
}

// reaches reports whether the count grew by a factor. A few more do not count, nor what one run could make alone.
func (r Rise) reaches(factor float64, oneRun int) bool {
	const fewest = 5
	excess := tidy(float64(r.Found) - r.Expected)
	return float64(r.Found) >= tidy(factor*r.Expected) && excess >= fewest && excess > float64(oneRun)
}

// FailureRate is how often a set fails, against a baseline.
type FailureRate struct {
	Calls, FailingRuns Rise
	// Worse means that either has doubled, or that the calls rose by a quarter and beyond noise.
	Worse bool
}

// failureRate holds each task's runs against the baseline's runs of that task, and the rest against the rest.
func failureRate(baseline, now failureCounts) *FailureRate {
	var test shift
	r, largestRise := &FailureRate{}, 0
	hold := func(a, b failureTotals) {
		scale := float64(b.runs) / float64(a.runs)
		r.Calls = Rise{r.Calls.Found + b.calls, r.Calls.Expected + scale*float64(a.calls)}
		r.FailingRuns = Rise{r.FailingRuns.Found + b.failing, r.FailingRuns.Expected + scale*float64(a.failing)}
		largestRise = max(largestRise, b.worstRun-a.calls/a.runs)
		test.addStratum(a.scores, b.scores)
	}
	for _, task := range slices.Sorted(maps.Keys(now)) {
		if task != "" && baseline[task] != nil {
			hold(baseline[task].totals(), now[task].totals())
		}
	}
	rest := baseline.pooled(now)
	if len(rest) == 0 {
		rest = baseline.pooled(nil)
	}
	hold(rest.totals(), now.pooled(baseline).totals())
	// In a suite of the usual size a test would miss most doublings, and in a huge one it would find any trifle.
	doubled := r.Calls.reaches(2, largestRise) || r.FailingRuns.reaches(2, 1)
	r.Worse = doubled || (r.Calls.reaches(1.25, 1) && test.chance() < gateChance)
	return r
}
