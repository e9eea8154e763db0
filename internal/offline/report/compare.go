package report

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Comparison is two audits under one contract.
type Comparison struct {
	A, B *Report
	*measure.Comparison
	Gates []Gate
}

func compareText(w *writer, c *Comparison) error {
	w.blindSpots(blindSpotsOf(c.A, c.B))
	w.groups(c.A.Measures, "A")
	w.groups(c.B.Measures, "B")
	w.heading("Comparison", pairingPhrase(c))
	w.printf("  %s  %s\n  %s  %s\n\n", w.paint(bold, "A"), redact.Plain(c.A.Name), w.paint(bold, "B"), redact.Plain(c.B.Name))
	var rows [][]string
	for _, row := range comparisonRows(c) {
		rows = append(rows, row.cells())
	}
	w.table(comparisonHeader, rows)
	w.printf("\n")
	w.problemDifferences(c.Problems)
	w.flips(c.Flipped)
	w.heading("Reading", "")
	w.paragraph(strings.Join(c.Reading, " "))
	w.drill(drillsOf(c.A, c.B))
	if len(c.Gates) > 0 {
		w.printf("\n")
	}
	w.gates(c.Gates)
	return nil
}

func (w *writer) problemDifferences(problems []measure.ProblemDifference) {
	const most, otherColumns, shortestTitle = 6, 56, 30
	if len(problems) == 0 {
		return
	}
	w.heading("Problems", joined("runs affected (failures)", partOfList(most, len(problems))))
	header, rows := problemDifferenceTable(atMost(problems, most))
	// A title gets two lines, since what tells it apart often comes last.
	width := max(w.width()-otherColumns, shortestTitle)
	var lines [][]string
	for _, row := range rows {
		title := wrap(row[1], width)
		row[1] = shorten(title[0], width)
		lines = append(lines, row)
		if len(title) > 1 {
			lines = append(lines, []string{"", shorten(strings.Join(title[1:], " "), width)})
		}
	}
	w.table(header, lines)
	w.printf("\n")
}

func (w *writer) flips(flips []measure.Flip) {
	const most, longestTask = 12, 36
	if len(flips) == 0 {
		return
	}
	w.heading("Tasks that flipped", partOfList(most, len(flips)))
	header, rows := flipTable(someFlips(flips, most))
	for _, row := range rows {
		row[0] = shorten(row[0], longestTask)
	}
	w.table(header, rows)
	w.printf("\n")
}

func partOfList(most, total int) string {
	return when(total > most, fmt.Sprintf("%d of %s; --format json has all", most, count(total)))
}

func compareMarkdown(w *writer, c *Comparison) error {
	w.fitMarkdown(func(m *markdown) {
		m.printf("## Setback comparison\n\n")
		m.blindSpots(blindSpotsOf(c.A, c.B))
		m.gates(c.Gates)
		m.unreadable(c.A)
		m.unreadable(c.B)
		m.drill(drillsOf(c.A, c.B))
		m.printf("%s\n\n", escaped(strings.Join(c.Reading, " ")))
		m.printf("A is %s and B is %s; %s.\n\n", escaped(shorten(c.A.Name, longestName)), escaped(shorten(c.B.Name, longestName)), escaped(pairingPhrase(c)))
		var rows [][]string
		for _, row := range comparisonRows(c) {
			rows = append(rows, row.cells())
		}
		m.table(comparisonHeader, rows)
		if len(c.Problems) > 0 {
			m.printf("### Problems\n\nRuns affected, with failures in brackets.\n\n")
			m.table(problemDifferenceTable(atMost(c.Problems, m.rows)))
			m.rest(len(c.Problems))
		}
		if len(c.Flipped) > 0 {
			m.printf("### Tasks that flipped\n\n")
			m.table(flipTable(someFlips(c.Flipped, m.rows)))
			m.rest(len(c.Flipped))
		}
		m.groups(c.A.Measures, ", in A")
		m.groups(c.B.Measures, ", in B")
		m.findings("Findings in B", c.B.Gravest, c.B.Summary.Findings.Total)
	})
	return nil
}

func compareJSON(w *writer, c *Comparison) error {
	a, errA := across(c.A)
	b, errB := across(c.B)
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	text, err := marshal(struct {
		Version       int             `json:"version"`
		NotUnderstood blindSpots      `json:"not_understood"`
		Contract      string          `json:"contract"`
		Focus         string          `json:"focus,omitempty"`
		A             measure.Summary `json:"a"`
		B             measure.Summary `json:"b"`
		*measure.Comparison
		Gates   []Gate     `json:"gates"`
		DetailA acrossJSON `json:"a_detail"`
		DetailB acrossJSON `json:"b_detail"`
	}{schemaVersion, orEmpty(blindSpotsOf(c.A, c.B)), c.A.Contract, c.A.Focus, c.A.Summary, c.B.Summary, c.Comparison, orEmpty(c.Gates), a, b}, "")
	w.printf("%s\n", text)
	return err
}

// comparisonRow is a line of the comparison table.
type comparisonRow struct {
	Label, A, B, Difference string
	Verdict                 measure.Verdict
	Source                  *measure.Difference
}

var comparisonHeader = []string{"Measurement", "A", "B", "B − A (95% interval)", "B is"}

func signed(value float64) string { return when(math.Round(value*100) > 0, "+") + number(value) }
func points(share float64) string { return signed(math.Round(share*1000) / 10) }

func comparisonRows(c *Comparison) []comparisonRow {
	a, b := &c.A.Summary, &c.B.Summary
	row := func(label, name string, show func(*measure.Summary, measure.Figure) string, change func(float64) string, unit string) comparisonRow {
		for i := range c.Differences {
			if d := &c.Differences[i]; d.Measure == name {
				interval := when(d.Interval.Known, fmt.Sprintf(" (%s to %s)", change(d.Interval.Value[0]), change(d.Interval.Value[1])))
				return comparisonRow{label, show(a, d.A), show(b, d.B), when(d.Difference.Known, change(d.Difference.Value)+unit+interval), d.Verdict, d}
			}
		}
		return comparisonRow{Label: label, A: show(a, measure.Figure{}), B: show(b, measure.Figure{})}
	}
	type summary = *measure.Summary
	counted := func(of func(summary) int) func(summary, measure.Figure) string {
		return func(s summary, _ measure.Figure) string { return choose(s.Runs > 0, count(of(s)), notMeasurable) }
	}
	shown := func(show func(float64) string) func(summary, measure.Figure) string {
		return func(_ summary, f measure.Figure) string { return figure(f, show) }
	}
	rows := []comparisonRow{
		{Label: "Tasks", A: count(a.Tasks), B: count(b.Tasks)},
		row("Eligible failure episodes", measure.EpisodesPerTask, counted(func(s summary) int { return s.Eligible }), signed, " a task"),
		row("Verified recovered episodes", "", counted(func(s summary) int { return s.Recovered }), nil, ""),
		row("Verified recovery rate", measure.RecoveryRate, shown(percent), points, " points"),
		row("Median tool calls to recovery", measure.MedianCalls, shown(number), signed, ""),
		row("Recovery calls per task", measure.CallsPerTask, shown(number), signed, ""),
		row("Findings", measure.FindingsPerTask, counted(func(s summary) int { return s.Findings.Total }), signed, " a task"),
		row("Verified successful tasks", measure.TaskSuccess, func(s summary, _ measure.Figure) string { return successPhrase(s) }, points, " points"),
	}
	if a.SuccessfulTasks.Known && b.SuccessfulTasks.Known {
		rows = append(rows, successRows(&a.SuccessByRecovery, &b.SuccessByRecovery)...)
	}
	return rows
}

func successRows(a, b *measure.SuccessByRecovery) []comparisonRow {
	row := func(label string, a, b measure.Successes) comparisonRow {
		return comparisonRow{Label: label, A: successesPhrase(a), B: successesPhrase(b)}
	}
	return []comparisonRow{
		row("… with no failure", a.NoFailure, b.NoFailure),
		row("… after recovery", a.AllRecovered, b.AllRecovered),
		row("… without recovery", a.Unrecovered, b.Unrecovered),
	}
}

func (r comparisonRow) cells() []string {
	return []string{r.Label, r.A, r.B, r.Difference, spaced(r.Verdict)}
}

// problemDifferenceTable gives each side's runs affected, with its failures in brackets.
func problemDifferenceTable(problems []measure.ProblemDifference) (header []string, rows [][]string) {
	reach := func(r measure.Reach) string { return count(r.Runs) + when(r.Runs > 0, " ("+count(r.Failures)+")") }
	for _, p := range problems {
		rows = append(rows, []string{p.ID, p.Title, reach(p.A), reach(p.B), when(p.Difference.Known, points(p.Difference.Value)), spaced(p.Verdict)})
	}
	return []string{"Id", "Problem", "A", "B", "Points", "B is"}, rows
}

func pairingPhrase(c *Comparison) string {
	return joined(choose(c.PairedTasks > 0, plural(c.PairedTasks, "task")+" paired", "no tasks paired"), "contract "+redact.Plain(c.A.Contract))
}
