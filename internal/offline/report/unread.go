package report

import (
	"slices"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// blindSpots are the files that were not wholly understood. Every format leads with them.
type blindSpots []measure.UnreadFile

func blindSpotsOf(reports ...*Report) (all blindSpots) {
	for _, r := range reports {
		all = slices.Concat(all, r.NotUnderstood)
	}
	return all
}

// mostBlindSpots is how many files a report for people names.
const mostBlindSpots = 10

// Headline says how much was missed, and what follows from that.
func (files blindSpots) Headline() string {
	things := 0
	for _, file := range files {
		things += file.Count
	}
	return plural(things, "item") + " in " + plural(len(files), "file") + "; any failure there is missing from this report"
}

// Lines name the first files.
func (files blindSpots) Lines() (lines []string) {
	for _, file := range atMost(files, mostBlindSpots) {
		lines = append(lines, shorten(file.Path, longestName)+": "+shorten(trace.UnreadPhrase(file.Kinds), 2*longestName))
	}
	if extra := len(files) - mostBlindSpots; extra > 0 {
		lines = append(lines, "and "+plural(extra, "more file")+" (see --format json)")
	}
	return lines
}

func (w *writer) blindSpots(files blindSpots) {
	if len(files) == 0 {
		return
	}
	w.printf("%s  %s\n", w.paint(yellow, "Not understood"), files.Headline())
	for _, line := range files.Lines() {
		w.paragraph(line)
	}
	w.printf("\n")
}

func (w *writer) blindSpotsInBrief(files blindSpots) {
	const most = 2
	if len(files) == 0 {
		return
	}
	w.printf("%s  %s\n", w.paint(yellow, "Not understood"), files.Headline())
	for _, line := range atMost(files.Lines(), most) {
		w.printf("  %s\n", shorten(line, longestName))
	}
	w.printf("%s\n", when(len(files) > most, "  and "+plural(len(files)-most, "more file")+" (see --all)\n"))
}

func (m *markdown) blindSpots(files blindSpots) {
	if len(files) == 0 {
		return
	}
	m.printf("**Not understood:** %s\n\n", escaped(files.Headline()))
	for _, line := range files.Lines() {
		m.printf("- %s\n", escaped(line))
	}
	m.printf("\n")
}

func (files blindSpots) testCases() (cases []testCase) {
	for _, file := range files {
		cases = append(cases, testCase{Name: file.Path, Class: "input", Error: &testProblem{Message: format.UnreadWarning(file.Kinds), Type: "not_understood"}})
	}
	return cases
}

func (files blindSpots) notifications() []object {
	notifications := []object{}
	for _, file := range files {
		notifications = append(notifications, object{
			"level": "error", "message": sarifMessage(capitalised(format.UnreadWarning(file.Kinds))), "locations": sarifLocations(file.Path, file.Kinds[0].Line),
		})
	}
	return notifications
}

func (files blindSpots) rows() (rows []row) {
	for _, file := range files {
		for _, u := range file.Kinds {
			rows = append(rows, row{"kind": "not_understood", "file": file.Path, "line": u.Line, "count": u.Count, "message": u.What})
		}
	}
	return rows
}

// Partial reports whether some of the input is missing from the report.
func (r *Report) Partial() bool { return len(r.NotUnderstood) > 0 || len(r.Input.Errors) > 0 }

// unreadDifferences has a row of the comparison's CSV for each file, with its count under its side.
func unreadDifferences(c *Comparison) (rows []row) {
	for _, file := range c.A.NotUnderstood {
		rows = append(rows, row{"measure": "not_understood: " + file.Path, "a": file.Count})
	}
	for _, file := range c.B.NotUnderstood {
		rows = append(rows, row{"measure": "not_understood: " + file.Path, "b": file.Count})
	}
	return rows
}
