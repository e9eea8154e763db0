package measure

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// product makes runs of the same tasks. The first ones fail, and the first of those recover.
type product struct{ tasks, failing, recovering, calls, successful int }

func (p product) runs(taskPrefix string) (runs []string) {
	for i := range p.tasks {
		events := []string{start(fmt.Sprintf(`"task_id":"%s%d"`, taskPrefix, i))}
		switch reading := slices.Repeat([]string{readGuide}, p.calls-2); {
		case i < p.recovering:
			events = slices.Concat(events, []string{shipFails}, reading, []string{editConfig, shipWorks})
		case i < p.failing:
			events = append(events, shipFails, editConfig, shipFails)
		default:
			events = append(events, shipWorks)
		}
		end := failed
		if i >= p.tasks-p.successful {
			end = succeeded
		}
		runs = append(runs, native(fmt.Sprint("run", i), append(events, end)...))
	}
	return runs
}

func compared(t *testing.T, a, b []string) (c *Comparison, byMeasure map[string]Difference, reading string) {
	t.Helper()
	c = comparedSets(t, setOf(t, a...), setOf(t, b...))
	byMeasure = map[string]Difference{}
	for _, d := range c.Differences {
		byMeasure[d.Measure] = d
	}
	return c, byMeasure, strings.Join(c.Reading, " ")
}

func TestHigherRecoveryRateCanHideAWorseProduct(t *testing.T) {
	a, b := product{100, 10, 7, 2, 95}.runs("t"), product{100, 40, 32, 6, 90}.runs("t")
	c, d, reading := compared(t, a, b)
	same(t, "paired", c.PairedTasks, 100)
	for measure, want := range map[string][2]float64{
		EpisodesPerTask: {0.1, 0.4}, RecoveryRate: {0.7, 0.8}, MedianCalls: {2, 6}, CallsPerTask: {0.2, 2.08}, TaskSuccess: {0.95, 0.9},
	} {
		same(t, measure, [2]float64{d[measure].A.Value, d[measure].B.Value}, want)
	}
	same(t, "verdicts", []Verdict{d[EpisodesPerTask].Verdict, d[RecoveryRate].Verdict, d[MedianCalls].Verdict}, []Verdict{Worse, WithinNoise, Worse})
	same(t, "regressed", c.Regressed, true)
	mentions(t, reading, "B does worse", "fails more often", "trade-off is B's higher recovery rate (80% against 70%)")

	c, _, reading = compared(t, b, a)
	same(t, "regressed, the other way round", c.Regressed, false)
	mentions(t, reading, "B does better", "trade-off is A's higher recovery rate (80% against 70%)")
}

func TestRecoveryRateAloneNamesNoWinner(t *testing.T) {
	low, high := product{40, 40, 10, 2, 30}.runs("t"), product{40, 40, 35, 2, 30}.runs("t")
	for _, sides := range [][2][]string{{low, high}, {high, low}} {
		_, _, reading := compared(t, sides[0], sides[1])
		if mentions(t, reading, "names no winner"); strings.Contains(reading, "B does") {
			t.Error(reading)
		}
	}
}

func TestReadingNamesBothSidesOfATradeOff(t *testing.T) {
	_, _, reading := compared(t, product{40, 40, 10, 2, 30}.runs("t"), product{40, 40, 35, 8, 30}.runs("t"))
	mentions(t, reading, "There is a trade-off: B recovers from more of its failures, but needs more calls")
}

func TestASideComparedWithItselfIsWithinNoise(t *testing.T) {
	runs := product{30, 20, 12, 3, 25}.runs("t")
	c, _, reading := compared(t, runs, runs)
	for _, d := range c.Differences {
		same(t, d.Measure, d.Verdict, WithinNoise)
	}
	mentions(t, reading, "No difference stands out")
}

func TestPairing(t *testing.T) {
	c, _, reading := compared(t, product{10, 5, 3, 2, 8}.runs("t"), product{7, 5, 3, 2, 6}.runs("t"))
	same(t, "partly paired", c.PairedTasks, 7)
	mentions(t, reading, "(3 in A, 0 in B)")

	c, _, reading = compared(t, product{10, 5, 3, 2, 8}.runs("t"), product{10, 5, 3, 2, 8}.runs("u"))
	same(t, "unpaired", c.PairedTasks, 0)
	mentions(t, reading, "independent samples")
}

func TestTrialsOfOneTaskAreNotIndependentEvidence(t *testing.T) {
	var a, b []string
	for i := range 30 {
		id, task := fmt.Sprint("trial", i), start(`"task_id":"only"`)
		a, b = append(a, native(id, task, shipWorks, succeeded)), append(b, native(id, task, shipFails, shipFails, failed))
	}
	c, d, reading := compared(t, a, b)
	same(t, "difference", d[TaskSuccess].Difference, figure(-1))
	same(t, "interval, regressed", []bool{d[TaskSuccess].Interval.Known, c.Regressed}, []bool{false, false})
	if mentions(t, reading, "Too few tasks"); strings.Contains(reading, "No difference") {
		t.Error(reading)
	}
}

func TestAnEmptySideIsNotMeasurable(t *testing.T) {
	c, _, reading := compared(t, product{10, 5, 3, 2, 8}.runs("t"), nil)
	for _, d := range c.Differences {
		same(t, d.Measure, d, Difference{Measure: d.Measure, A: d.A, Verdict: NotMeasurable})
	}
	mentions(t, reading, "one of them has no runs")
}

func TestASideWithoutEpisodesHasNoRecoveryRate(t *testing.T) {
	c, d, reading := compared(t, product{10, 5, 3, 2, 8}.runs("t"), product{10, 0, 0, 2, 8}.runs("t"))
	same(t, "rate", d[RecoveryRate], Difference{Measure: RecoveryRate, A: figure(0.6), Verdict: NotMeasurable})
	mentions(t, reading, "Not measurable: recovery rate")
	if _, err := json.Marshal(c); err != nil {
		t.Error(err)
	}
}

func TestNoMeasureFavoursTheSideThatCrashedMore(t *testing.T) {
	for _, c := range []struct {
		inA, inB  int
		want      []Verdict
		regressed bool
	}{
		{1, 1, []Verdict{Better, Worse}, true},
		{0, 1, []Verdict{NotMeasurable, Worse}, true},
		{2, 1, []Verdict{Better, NotMeasurable}, false},
	} {
		got := &Comparison{Regressed: true, Differences: []Difference{{Verdict: Better}, {Verdict: Worse, Regression: true}}}
		said := got.withholdCredit(c.inA, c.inB)
		same(t, "verdicts", []Verdict{got.Differences[0].Verdict, got.Differences[1].Verdict}, c.want)
		same(t, "regressed, explained", []bool{got.Regressed, said != nil}, []bool{c.regressed, c.inA != c.inB})
	}
}
