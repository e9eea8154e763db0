package measure

import (
	"flag"
	"math/rand/v2"
	"testing"
)

var trialFactor = flag.Int("trials", 1, "multiply the number of simulated samples, for closer figures")

// population is an agent whose true figures are known.
type population struct {
	// failing is the share of runs with episodes. Such a run has from 1 to most of them.
	failing float64
	most    int
	// together is the share of runs whose episodes all end the same way.
	together                    float64
	recovery, findings, success float64
	extraCalls                  int
}

var typical = population{failing: 0.7, most: 4, together: 0.5, recovery: 0.75, findings: 0.1, success: 0.8}

// An episode ends after each call with this chance, which gives a mean of 4 calls and a median of 3.
const endChance = 0.25

func (p population) with(change func(*population)) population {
	change(&p)
	return p
}

func (p population) truth(measure string) float64 {
	episodes := p.failing * float64(1+p.most) / 2
	return map[string]float64{
		EpisodesPerTask: episodes, RecoveryRate: p.recovery, MedianCalls: float64(3 + p.extraCalls),
		CallsPerTask: episodes * (1/endChance + float64(p.extraCalls)), FindingsPerTask: p.findings, TaskSuccess: p.success,
	}[measure]
}

// difficulty is the luck that belongs to a task, which two runs of it may share.
type difficulty struct{ failing, count, recovery, success float64 }

func drawDifficulty(r *rand.Rand) difficulty {
	return difficulty{r.Float64(), r.Float64(), r.Float64(), r.Float64()}
}

func (p population) run(r *rand.Rand, d difficulty) side {
	s := side{counts: counts{runs: 1, judged: 1, succeeded: oneIf(d.success < p.success), findings: oneIf(r.Float64() < p.findings)}}
	if d.failing < p.failing {
		s.eligible = 1 + int(d.count*float64(p.most))
	}
	together := r.Float64() < p.together
	for range s.eligible {
		calls, luck := 1+p.extraCalls, d.recovery
		for r.Float64() > endChance {
			calls++
		}
		if !together {
			luck = r.Float64()
		}
		if s.calls += calls; luck < p.recovery {
			s.recovered, s.recoveries = s.recovered+1, append(s.recoveries, calls)
		}
	}
	return s
}

func drawTasks(r *rand.Rand, a, b population, tasks int, paired bool) (units []*unit) {
	for range tasks {
		first, second := drawDifficulty(r), drawDifficulty(r)
		if paired && r.IntN(2) == 0 {
			second = first
		}
		if x, y := a.run(r, first), b.run(r, second); paired {
			units = append(units, &unit{x, y})
		} else {
			units = append(units, &unit{0: x}, &unit{1: y})
		}
	}
	return units
}

func (i Interval) covers(value float64) bool { return i[0] <= value && value <= i[1] }

func expectShare(t *testing.T, what string, count ratio, least, most float64) {
	t.Helper()
	got := float64(count.hits) / float64(count.of)
	t.Logf("%s: %.1f%% of %d", what, 100*got, count.of)
	if !(got >= least && got <= most) {
		t.Errorf("%s: want %.1f%% to %.1f%%", what, 100*least, 100*most)
	}
}

func TestRateIntervalCoverage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		runs int
		population
	}{
		{"100 runs of one episode", 100, population{failing: 1, most: 1, recovery: 0.7}},
		{"10 runs of one episode", 10, population{failing: 1, most: 1, recovery: 0.7}},
		{"40 runs of independent episodes", 40, population{failing: 1, most: 8, recovery: 0.7}},
		{"40 clustered runs", 40, population{failing: 1, most: 8, together: 0.7, recovery: 0.7}},
		{"10 clustered runs", 10, population{failing: 1, most: 8, together: 0.7, recovery: 0.7}},
		{"5 clustered runs", 5, population{failing: 1, most: 8, together: 0.7, recovery: 0.7}},
		{"30 clustered runs near 100%", 30, population{failing: 1, most: 8, together: 0.7, recovery: 0.95}},
	} {
		r, covered := rand.New(rand.NewPCG(1, 2)), ratio{of: 300 * *trialFactor}
		for range covered.of {
			shapes := map[ratio]int{}
			for range c.runs {
				s := c.run(r, drawDifficulty(r))
				shapes[ratio{s.recovered, s.eligible}]++
			}
			covered.hits += oneIf(rateInterval(shapes).covers(c.recovery))
		}
		expectShare(t, c.name, covered, 0.91, 0.995)
	}
}

// simulation counts what became of many comparisons of the same two populations.
type simulation struct {
	covered, different map[string]ratio
	tripped            ratio
}

func simulate(a, b population, tasks int, paired bool, trials int) simulation {
	r := rand.New(rand.NewPCG(3, 4))
	s := simulation{map[string]ratio{}, map[string]ratio{}, ratio{of: trials * *trialFactor}}
	for range s.tripped.of {
		c := compareUnits(drawTasks(r, a, b, tasks, paired))
		s.tripped.hits += oneIf(c.Regressed)
		for _, d := range c.Differences {
			if !d.Interval.Known {
				continue
			}
			covered, different := s.covered[d.Measure], s.different[d.Measure]
			s.covered[d.Measure] = ratio{covered.hits + oneIf(d.Interval.Value.covers(tidy(b.truth(d.Measure)-a.truth(d.Measure)))), covered.of + 1}
			s.different[d.Measure] = ratio{different.hits + oneIf(d.Verdict != WithinNoise), different.of + 1}
		}
	}
	return s
}

func TestOnePopulationIsSeldomCalledDifferent(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		tasks  int
		paired bool
	}{{"40 paired", 40, true}, {"40 unpaired", 40, false}, {"12 paired", 12, true}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := simulate(typical, typical, c.tasks, c.paired, 200)
			var all ratio
			for _, m := range metrics {
				different := s.different[m.name]
				expectShare(t, m.name, different, 0, 0.095)
				all.hits, all.of = all.hits+different.hits, all.of+different.of
			}
			expectShare(t, "all measures", all, 0.015, 0.06)
			expectShare(t, "gate", s.tripped, 0, 0.075)
		})
	}
}

func TestDifferenceIntervalCoverage(t *testing.T) {
	t.Parallel()
	changed := population{failing: 0.9, most: 4, together: 0.5, recovery: 0.55, findings: 0.3, success: 0.65, extraCalls: 2}
	s := simulate(typical, changed, 40, true, 200)
	var all ratio
	for _, m := range metrics {
		// A share of 200 samples has a standard error of about 1.6 points.
		covered := s.covered[m.name]
		expectShare(t, m.name, covered, 0.89, 1)
		all.hits, all.of = all.hits+covered.hits, all.of+covered.of
	}
	expectShare(t, "all measures", all, 0.93, 0.975)
}

func TestGateCatchesRealRegressions(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*population){
		"recovery 75% to 50%":    func(p *population) { p.recovery = 0.5 },
		"calls 4 to 7":           func(p *population) { p.extraCalls = 3 },
		"findings 0.1 to 0.35":   func(p *population) { p.findings = 0.35 },
		"task success 80 to 55%": func(p *population) { p.success = 0.55 },
	} {
		expectShare(t, name, simulate(typical, typical.with(change), 100, true, 20).tripped, 0.75, 1)
	}
	better := typical.with(func(p *population) { p.failing, p.recovery, p.findings, p.success = 0.4, 0.9, 0.02, 0.95 })
	expectShare(t, "an improvement", simulate(typical, better, 100, true, 20).tripped, 0, 0)
}
