package measure

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// ProblemDifference is one problem on both sides.
type ProblemDifference struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	A     Reach  `json:"a"`
	B     Reach  `json:"b"`
	// Difference is B minus A, in the share of runs affected.
	Difference Figure  `json:"difference"`
	Verdict    Verdict `json:"verdict"`
}

// Reach is how much of a side a problem affects.
type Reach struct {
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
}

// reaches is the problems of some runs, among which subagents count.
type reaches struct {
	runs int
	byID map[string]Reach
}

func (r *reaches) add(run *audit.Run) {
	failures := map[string]int{}
	for i := range run.Failures {
		if f := &run.Failures[i]; !f.Expected {
			failures[f.Problem]++
		}
	}
	// A wrong decision can be a problem of its own, with no failures.
	for i := range run.Findings {
		if f := &run.Findings[i]; !f.Baselined && failures[f.Problem] == 0 {
			failures[f.Problem] = 0
		}
	}
	r.runs++
	for id, n := range failures {
		if r.byID == nil {
			r.byID = map[string]Reach{}
		}
		r.byID[id] = Reach{r.byID[id].Runs + 1, r.byID[id].Failures + n}
	}
}

// titlesOf takes each problem's title from the side on which it is commoner.
func titlesOf(problems []*Problem) map[string]string {
	titles := map[string]string{}
	for _, p := range slices.SortedStableFunc(slices.Values(problems), func(x, y *Problem) int { return x.Runs - y.Runs }) {
		titles[p.ID] = p.Title
	}
	return titles
}

// problemTest asks whether a problem is more common in B. A task scores the share of its runs that have it.
type problemTest struct {
	reach [2]Reach
	tasks int
	shift
	unpaired [2]scores
}

func (p *problemTest) add(id string, t *task) {
	var own [2]scores
	for n, side := range t.problems {
		reach := side.byID[id]
		p.reach[n] = Reach{p.reach[n].Runs + reach.Runs, p.reach[n].Failures + reach.Failures}
		switch score := share(reach.Runs, side.runs); {
		case t.isPaired():
			own[n].add(score.Value, 1)
		case score.Known:
			p.unpaired[n].add(score.Value, 1)
		}
	}
	p.tasks++
	p.addStratum(own[0], own[1])
}

func (t *task) isPaired() bool { return t.problems[0].runs > 0 && t.problems[1].runs > 0 }

// problemDifferences lists those beyond noise first, and otherwise the largest changes.
func (p *pairing) problemDifferences(titles map[string]string) []ProblemDifference {
	tests := map[string]*problemTest{}
	var runs, tasks, unpaired [2]int
	for _, t := range p.tasks() {
		either := map[string]Reach{}
		for n, side := range t.problems {
			runs[n] += side.runs
			tasks[n] += oneIf(side.runs > 0)
			unpaired[n] += oneIf(side.runs > 0 && !t.isPaired())
			maps.Copy(either, side.byID)
		}
		for id := range either {
			tests[id] = cmp.Or(tests[id], &problemTest{})
			tests[id].add(id, t)
		}
	}
	// The problems share one chance of a false alarm. Those in too few tasks cannot stand out, and take none of it.
	tested := 0
	for _, test := range tests {
		tested += oneIf(test.tasks >= fewestTasks)
	}
	differences := []ProblemDifference{}
	for id, test := range tests {
		d := ProblemDifference{ID: id, Title: cmp.Or(titles[id], id), A: test.reach[0], B: test.reach[1], Verdict: NotMeasurable}
		if a, b := share(d.A.Runs, runs[0]), share(d.B.Runs, runs[1]); a.Known && b.Known {
			d.Difference, d.Verdict = audit.Some(tidy(b.Value-a.Value)), TooFewTasks
		}
		if min(tasks[0], tasks[1]) >= fewestTasks {
			d.Verdict = test.verdict(d.Difference.Value, unpaired, tested)
		}
		differences = append(differences, d)
	}
	slices.SortFunc(differences, func(x, y ProblemDifference) int {
		return cmp.Or(oneIf(y.standsOut())-oneIf(x.standsOut()), cmp.Compare(math.Abs(y.Difference.Value), math.Abs(x.Difference.Value)),
			(y.A.Failures+y.B.Failures)-(x.A.Failures+x.B.Failures), cmp.Compare(x.ID, y.ID))
	})
	return differences
}

func (d *ProblemDifference) standsOut() bool { return d.Verdict == Better || d.Verdict == Worse }

func (p *problemTest) verdict(difference float64, unpaired [2]int, tested int) Verdict {
	if p.tasks < fewestTasks {
		return WithinNoise
	}
	// The tasks without the problem score 0.
	p.unpaired[0].size, p.unpaired[1].size = float64(unpaired[0]), float64(unpaired[1])
	p.addStratum(p.unpaired[0], p.unpaired[1])
	switch eachWay := (1 - confidence) / 2 / float64(tested); {
	case difference > 0 && p.chance() < eachWay:
		return Worse
	case difference < 0 && 1-p.chance() < eachWay:
		return Better
	}
	return WithinNoise
}
