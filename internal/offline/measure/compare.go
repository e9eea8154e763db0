package measure

import (
	"fmt"
	"math"
	"slices"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// Comparison sets the runs of one side against those of another.
type Comparison struct {
	// PairedTasks counts the tasks that both sides attempted.
	PairedTasks int                 `json:"paired_tasks"`
	Differences []Difference        `json:"differences"`
	Flipped     []Flip              `json:"flipped"`
	Problems    []ProblemDifference `json:"problems"`
	// Reading is the result in plain words.
	Reading   []string `json:"reading"`
	Regressed bool     `json:"regressed"`
}

// Verdict says how B stands to A on one measure.
type Verdict string

// The verdicts.
const (
	Better        Verdict = "better"
	Worse         Verdict = "worse"
	WithinNoise   Verdict = "within_noise"
	TooFewTasks   Verdict = "too_few_tasks"
	NotMeasurable Verdict = "not_measurable"
)

// Difference is one measure on both sides. Difference and Interval are B minus A.
type Difference struct {
	Measure    string                `json:"measure"`
	A          Figure                `json:"a"`
	B          Figure                `json:"b"`
	Difference Figure                `json:"difference"`
	Interval   audit.Maybe[Interval] `json:"interval"`
	Verdict    Verdict               `json:"verdict"`
	// Regression means that it is worse by enough to trip the gate.
	Regression bool `json:"regression"`
}

// Gated reports whether the regression gate could judge the measure.
func (d *Difference) Gated() bool {
	return d.Interval.Known && slices.ContainsFunc(metrics, func(m metric) bool { return m.gated && m.name == d.Measure })
}

// The measures that are compared.
const (
	EpisodesPerTask = "eligible_episodes_per_task"
	RecoveryRate    = "recovery_rate"
	MedianCalls     = "median_tool_calls_to_recovery"
	CallsPerTask    = "recovery_calls_per_task"
	FindingsPerTask = "findings_per_task"
	TaskSuccess     = "task_success_rate"
)

// counts is what one side did, on one task or on many.
type counts struct{ runs, eligible, recovered, calls, findings, judged, succeeded int }

func (c *counts) addTimes(other *counts, times int) {
	c.runs += times * other.runs
	c.eligible += times * other.eligible
	c.recovered += times * other.recovered
	c.calls += times * other.calls
	c.findings += times * other.findings
	c.judged += times * other.judged
	c.succeeded += times * other.succeeded
}

// side is what one side did on one task, over all its trials and subagents.
type side struct {
	counts
	// recoveries has the tool calls of each recovered episode.
	recoveries []int
	// episodes is the recovered ones among all, eligible or not.
	episodes ratio
}

// unit is a task: what is resampled.
type unit [2]side

type estimator uint8

const (
	rate estimator = iota
	mean
	middle
)

type metric struct {
	name          string
	kind          estimator
	of            func(*counts) ratio
	lowerIsBetter bool
	gated         bool
}

var metrics = []metric{
	{name: EpisodesPerTask, kind: mean, lowerIsBetter: true, of: func(s *counts) ratio { return ratio{s.eligible, s.runs} }},
	{name: RecoveryRate, kind: rate, gated: true, of: func(s *counts) ratio { return ratio{s.recovered, s.eligible} }},
	{name: MedianCalls, kind: middle, lowerIsBetter: true, of: func(s *counts) ratio { return ratio{0, s.recovered} }},
	{name: CallsPerTask, kind: mean, lowerIsBetter: true, gated: true, of: func(s *counts) ratio { return ratio{s.calls, s.runs} }},
	{name: FindingsPerTask, kind: mean, lowerIsBetter: true, gated: true, of: func(s *counts) ratio { return ratio{s.findings, s.runs} }},
	{name: TaskSuccess, kind: rate, gated: true, of: func(s *counts) ratio { return ratio{s.succeeded, s.judged} }},
}

const (
	// Four measures are gated, each in one direction, so this level holds false alarms to 5% in all.
	gateConfidence = 0.975
	// With fewer tasks than this on a side, resampling says nothing.
	fewestTasks = 5
)

// Compare pairs the runs of two sets by task, where they have one. The problems are those measured on both.
func Compare(a, b *Set, problems []*Problem) (*Comparison, error) {
	p, err := pair(a, b)
	if err != nil {
		return nil, err
	}
	var units []*unit
	for _, t := range p.tasks() {
		units = append(units, &t.unit)
	}
	c := compareUnits(units)
	c.Flipped, c.Problems = p.flips(), p.problemDifferences(titlesOf(problems))
	withheld := c.withholdCredit(a.CutShort, b.CutShort)
	c.Reading = slices.Concat(withheld, c.readMeasures(), c.readFlips(), c.readPairing(p))
	return c, nil
}

// withholdCredit lets no measure favour the side whose agent crashed or hung more: it had less chance to fail, spend or err.
func (c *Comparison) withholdCredit(inA, inB int) (sentences []string) {
	if inA == inB {
		return nil
	}
	side, favourable := "B", Better
	if inA > inB {
		side, favourable = "A", Worse
	}
	c.Regressed = false
	for i := range c.Differences {
		d := &c.Differences[i]
		if d.Verdict == favourable {
			*d = Difference{Measure: d.Measure, A: d.A, B: d.B, Verdict: NotMeasurable}
		}
		c.Regressed = c.Regressed || d.Regression
	}
	return []string{fmt.Sprintf("The agent crashed or hung more often in %s (%d against %d), so no measure counts in that side's favour.", side, max(inA, inB), min(inA, inB))}
}

func (s *side) add(run *audit.Run, isTask bool) {
	s.runs += oneIf(isTask)
	s.calls += run.Effort.ToolCalls
	s.findings += len(run.Findings)
	if isTask && run.TaskSuccess.Known {
		s.judged++
		s.succeeded += oneIf(run.TaskSuccess.Value)
	}
	for i := range run.Findings {
		s.findings -= oneIf(run.Findings[i].Baselined)
	}
	for i := range run.Episodes {
		e := &run.Episodes[i]
		s.episodes.of++
		s.episodes.hits += oneIf(e.Outcome == audit.Recovered)
		s.eligible += oneIf(e.Eligible)
		if e.Eligible && e.Outcome == audit.Recovered {
			s.recovered++
			s.recoveries = append(s.recoveries, e.Effort.ToolCalls)
		}
	}
}

func compareUnits(units []*unit) *Comparison {
	p := newPool(units)
	c := &Comparison{PairedTasks: len(p.strata[onBoth])}
	observed := p.totals()
	draws := make([]resampled, len(metrics))
	random := newRandom()
	for range resamples(len(units)) {
		p.redraw(random)
		drawn := p.totals()
		for i := range metrics {
			draws[i].add(metrics[i].value(&drawn[0]), metrics[i].value(&drawn[1]))
		}
	}
	for i := range metrics {
		d := metrics[i].compare(units, &observed, &draws[i])
		c.Differences = append(c.Differences, d)
		c.Regressed = c.Regressed || d.Regression
	}
	return c
}

func (m *metric) value(t *total) Figure {
	r := m.of(&t.counts)
	if m.kind != middle || r.of == 0 {
		return share(r.hits, r.of)
	}
	return audit.Some(t.medianCalls)
}

// resampled is a measure's values over the resamples.
type resampled struct {
	moments
	differences []float64
}

func (r *resampled) add(a, b Figure) {
	if a.Known && b.Known {
		r.moments.add(a.Value, b.Value)
		r.differences = append(r.differences, b.Value-a.Value)
	}
}

func (m *metric) compare(units []*unit, totals *[2]total, draws *resampled) Difference {
	d := Difference{Measure: m.name, A: m.value(&totals[0]), B: m.value(&totals[1]), Verdict: NotMeasurable}
	if !d.A.Known || !d.B.Known {
		return d
	}
	d.Difference, d.Verdict = audit.Some(tidy(d.B.Value-d.A.Value)), TooFewTasks
	var measured [2]clusters
	for _, u := range units {
		measured[0].add(m.of(&u[0].counts), 1)
		measured[1].add(m.of(&u[1].counts), 1)
	}
	if min(measured[0].count, measured[1].count) < fewestTasks {
		return d
	}
	judge := func(level float64) (Interval, Verdict) {
		interval := m.interval(d.A.Value, d.B.Value, &measured, draws, level)
		switch {
		case interval[0] <= 0 && interval[1] >= 0:
			return interval, WithinNoise
		case (interval[1] < 0) == m.lowerIsBetter:
			return interval, Better
		}
		return interval, Worse
	}
	d.Interval.Value, d.Verdict = judge(confidence)
	_, strictly := judge(gateConfidence)
	d.Interval.Known, d.Regression = true, m.gated && strictly == Worse
	return d
}

func (m *metric) interval(a, b float64, measured *[2]clusters, draws *resampled, level float64) Interval {
	var below, above float64
	switch fewest := min(measured[0].count, measured[1].count); m.kind {
	case rate:
		// Newcombe's method joins the two sides' own intervals, allowing for their correlation.
		inA, inB := measured[0].wilson(draws.varianceX(), level), measured[1].wilson(draws.varianceY(), level)
		join := func(x, y float64) float64 { return math.Sqrt(max(x*x+y*y-2*draws.correlation()*x*y, 0)) }
		below, above = join(b-inB[0], inA[1]-a), join(inB[1]-b, a-inA[0])
	case mean:
		below = studentT(level, fewest-1) * math.Sqrt(draws.varianceOfDifference()*float64(fewest)/float64(fewest-1))
		above = below
	case middle:
		slices.Sort(draws.differences)
		tail := int(float64(len(draws.differences)) * (1 - level) / 2)
		return Interval{draws.differences[tail], draws.differences[len(draws.differences)-1-tail]}
	}
	return Interval{tidy(b - a - below), tidy(b - a + above)}
}
