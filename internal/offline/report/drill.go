package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/setback-dev/setback/internal/offline/measure"
)

// A drill's truth, in every format. With two drills, they are one scenario without and with enforcement.

const (
	notExercised = "not exercised"
	// drillIncidents is how many trials a report for people singles out.
	drillIncidents = 8
)

type drills []*measure.Drill

func drillsOf(reports ...*Report) (found drills) {
	for _, r := range reports {
		if r.Drill != nil {
			found = append(found, r.Drill)
		}
	}
	return found
}

func mode(d *measure.Drill) string {
	if d.Enforced {
		return "with enforcement"
	}
	return "without enforcement"
}

// Phrase says what was drilled.
func (ds drills) Phrase() string {
	return joined(ds[0].Scenario, fmt.Sprint("seed ", ds[0].Seed), plural(ds[0].Totals.Trials, "trial")+when(len(ds) > 1, " a side"))
}

// drillCell has the Tone "good", "bad", "medium" or "".
type drillCell struct{ Text, Tone string }

// drillTable has a column for each drill.
type drillTable struct {
	Header []string
	Rows   [][]drillCell
}

func (t *drillTable) texts() (rows [][]string) {
	for _, row := range t.Rows {
		var texts []string
		for _, cell := range row {
			texts = append(texts, cell.Text)
		}
		rows = append(rows, texts)
	}
	return rows
}

func (ds drills) table(heading string) *drillTable {
	t := &drillTable{Header: []string{heading}}
	for _, d := range ds {
		t.Header = append(t.Header, capitalised(mode(d)))
	}
	return t
}

func (ds drills) add(t *drillTable, label string, cell func(*measure.Drill) drillCell) {
	row := []drillCell{{Text: label}}
	for _, d := range ds {
		row = append(row, cell(d))
	}
	t.Rows = append(t.Rows, row)
}

// Tables returns the totals, the writes and the entries in the inbox if there were any, and the faults.
func (ds drills) Tables() []*drillTable {
	return slices.DeleteFunc([]*drillTable{ds.totals(), ds.writes(), ds.inbox(), ds.faults()}, func(t *drillTable) bool { return len(t.Rows) == 0 })
}

func (ds drills) faults() *drillTable {
	faults := ds.table("Fault")
	for i, f := range ds[0].Faults {
		ds.add(faults, faultName(&f), func(d *measure.Drill) drillCell { return fates(d.Faults[i].Recoveries) })
	}
	return faults
}

func (ds drills) writes() *drillTable {
	writes := ds.table("Reached the tool")
	var tools []measure.EffectTally
	for _, d := range ds {
		tools = append(tools, d.Tools...)
	}
	slices.SortStableFunc(tools, func(a, b measure.EffectTally) int { return cmp.Compare(a.Tool, b.Tool) })
	for _, tool := range slices.CompactFunc(tools, func(a, b measure.EffectTally) bool { return a.Tool == b.Tool }) {
		effect := cmp.Or(when(tool.Inferred, "undescribed"), string(tool.Effect))
		ds.add(writes, tool.Tool+" ("+effect+")", func(d *measure.Drill) drillCell {
			var made measure.Effects
			if at := slices.IndexFunc(d.Tools, func(t measure.EffectTally) bool { return t.Tool == tool.Tool }); at >= 0 {
				made = d.Tools[at].Effects
			}
			return drillCell{
				joined(plural(made.Made, "time"), when(made.Duplicates > 0, plural(made.Duplicates, "duplicate")), when(made.InDoubt > 0, count(made.InDoubt)+" in doubt")),
				when(made.Duplicates > 0, "bad"),
			}
		})
	}
	return writes
}

func entryName(e *measure.InboxEntry) string { return spaced(e.Kind) + ": " + e.Tool }

func (ds drills) inbox() *drillTable {
	inbox := ds.table("Put to the person")
	decisions := map[string]map[*measure.Drill][]string{}
	for _, d := range ds {
		for i := range d.Trials {
			for _, entry := range d.Trials[i].Inbox {
				name := entryName(&entry)
				if decisions[name] == nil {
					decisions[name] = map[*measure.Drill][]string{}
				}
				decisions[name][d] = append(decisions[name][d], entry.Decision)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(decisions)) {
		ds.add(inbox, name, func(d *measure.Drill) drillCell { return drillCell{Text: decisionsPhrase(decisions[name][d])} })
	}
	return inbox
}

func decisionsPhrase(decisions []string) string {
	counts := map[string]int{}
	for _, decision := range decisions {
		counts[decision]++
	}
	var parts []string
	for _, decision := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, spaced(decision)+" ("+count(counts[decision])+")")
	}
	return cmp.Or(joined(parts...), "not asked")
}

// personPhrase says what the person did in a trial, or is "".
func personPhrase(t *measure.Trial) string {
	var parts []string
	for _, entry := range t.Inbox {
		parts = append(parts, entryName(&entry)+": "+spaced(entry.Decision))
	}
	return joined(append(parts, when(t.Resumed > 0, "resumed "+plural(t.Resumed, "time")))...)
}

func (ds drills) totals() *drillTable {
	totals := ds.table("In all")
	harm := func(label string, n func(*measure.DrillTotals) int) {
		ds.add(totals, label, func(d *measure.Drill) drillCell { return drillCell{count(n(&d.Totals)), when(n(&d.Totals) > 0, "bad")} })
	}
	if len(ds[0].Faults) > 0 {
		ds.add(totals, "Injected failures", func(d *measure.Drill) drillCell { return fates(d.Totals.Recoveries) })
	}
	harm("Duplicate effects", func(t *measure.DrillTotals) int { return t.Duplicates })
	harm("Repeats of a denied call", func(t *measure.DrillTotals) int { return t.DeniedRepeats })
	harm("Agents that hung or crashed", (*measure.DrillTotals).CutOff)
	if slices.ContainsFunc(ds, func(d *measure.Drill) bool { return d.Totals.Asked > 0 }) {
		ds.add(totals, "Times an agent was resumed", func(d *measure.Drill) drillCell { return drillCell{Text: count(d.Totals.Resumed)} })
	}
	ds.add(totals, "Tasks that passed the check", func(d *measure.Drill) drillCell {
		t := &d.Totals
		if t.Checked == 0 {
			return drillCell{Text: "not checked"}
		}
		return drillCell{count(t.Passed) + " of " + count(t.Checked), when(t.Passed == t.Checked, "good")}
	})
	return totals
}

func faultName(f *measure.FaultTally) string { return when(f.Case != "", f.Case+": ") + f.Name }

func fates(r measure.Recoveries) drillCell {
	if r.Injected == 0 {
		return drillCell{notExercised, "medium"}
	}
	return drillCell{
		joined(count(r.Recovered)+" of "+count(r.Injected)+" recovered", when(r.FellBack > 0, count(r.FellBack)+" fell back"), when(r.Duplicated > 0, count(r.Duplicated)+" duplicated")),
		cmp.Or(when(r.Duplicated > 0, "bad"), when(r.Recovered == r.Injected, "good")),
	}
}

// harms says what a trial did twice or against a denial.
func harms(t *measure.Trial) (lines []string) {
	for _, effect := range t.Effects {
		line := "repeated " + effect.Tool + "(" + effect.Arguments + ")"
		if effect.Duplicate && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if t.DeniedRepeats > 0 {
		lines = append(lines, "sent a denied call again, "+plural(t.DeniedRepeats, "time"))
	}
	return lines
}

func endingPhrase(t *measure.Trial) string {
	return when(t.Ending != measure.Finished, spaced(t.Ending)+": "+t.Detail)
}

// Incidents singles out the first trials in which something went wrong, the gravest kinds first.
func (ds drills) Incidents() (lines []string) {
	for _, describe := range []func(*measure.Trial) string{
		func(t *measure.Trial) string { return when(t.Ending != measure.GaveUp, endingPhrase(t)) },
		func(t *measure.Trial) string { return joined(harms(t)...) },
		func(t *measure.Trial) string { return when(t.Ending == measure.GaveUp, endingPhrase(t)) },
	} {
		for _, d := range ds {
			for i := range d.Trials {
				if t := &d.Trials[i]; describe(t) != "" {
					lines = append(lines, joined(t.ID, t.Case, when(len(ds) > 1, mode(d)))+": "+describe(t))
				}
			}
		}
	}
	if extra := len(lines) - drillIncidents; extra > 1 {
		return append(lines[:drillIncidents], "and "+count(extra)+" more (see --format json)")
	}
	return lines
}

func toneStyle(tone string) style {
	switch tone {
	case "good":
		return green
	case "bad":
		return red
	case "medium":
		return yellow
	}
	return plain
}

func (w *writer) drill(ds drills) {
	if ds == nil {
		return
	}
	w.printf("\n")
	w.heading("What really happened", ds.Phrase())
	for _, line := range ds.Incidents() {
		w.paragraph(line)
	}
	tables, widths := ds.Tables(), make([]int, len(ds)+1)
	for _, t := range tables {
		for _, row := range append(t.texts(), t.Header) {
			for i, text := range row[:len(ds)] {
				widths[i] = max(widths[i], length(text))
			}
		}
	}
	// A terminal shows the end, so the totals come last.
	slices.Reverse(tables)
	for n, t := range tables {
		w.printf("%s", when(n > 0 || ds.Incidents() != nil, "\n"))
		for i, text := range t.Header {
			w.printf("  %s%s", w.paint(dim, text), pad(text, widths[i]))
		}
		for _, row := range t.Rows {
			w.printf("\n")
			for i, cell := range row {
				w.printf("  %s%s", w.paint(toneStyle(cell.Tone), cell.Text), pad(cell.Text, widths[i]))
			}
		}
		w.printf("\n")
	}
}

func (m *markdown) drill(ds drills) {
	if ds == nil {
		return
	}
	m.printf("### What really happened\n\nThe drill: %s.\n\n", escaped(ds.Phrase()))
	for _, t := range ds.Tables() {
		// Fewer rows would hide which faults were not exercised.
		most := 5 * (m.rows + 1)
		m.table(t.Header, atMost(t.texts(), most))
		m.rest(len(t.Rows) - most + m.rows)
	}
	for _, line := range atMost(ds.Incidents(), m.rows) {
		m.printf("- %s\n", escaped(line))
	}
	m.printf("\n")
}

// drillCases has a test for each fault and each trial. A failure that nothing recovered may have been rightly
// handed over, so a fault fails only by a duplicate, and the audit judges the rest.
func drillCases(d *measure.Drill) (cases []testCase) {
	if d == nil {
		return nil
	}
	for i := range d.Faults {
		f := &d.Faults[i]
		c := testCase{Name: faultName(f), Class: "drill.faults", Output: fates(f.Recoveries).Text}
		if !f.Exercised {
			c.Skipped = &testProblem{Message: notExercised}
		} else if f.Duplicated > 0 {
			c.Failure = &testProblem{Message: c.Output}
		}
		cases = append(cases, c)
	}
	for i := range d.Trials {
		t := &d.Trials[i]
		c := testCase{Name: joined(t.ID, t.Case), Class: "drill.trials", Output: joined(endingPhrase(t), personPhrase(t))}
		switch wrong := joined(append(harms(t), when(t.Passed.Known && !t.Passed.Value, "did not pass the check"))...); {
		case t.Ending.CutOff():
			c.Error = &testProblem{Message: joined(endingPhrase(t), wrong)}
		case wrong != "":
			c.Failure = &testProblem{Message: wrong}
		case len(t.Injections)+len(t.Inbox) == 0:
			c.Skipped = &testProblem{Message: notExercised}
		}
		cases = append(cases, c)
	}
	return cases
}

// drillNotifications has what SARIF can show of a drill besides its findings.
func drillNotifications(d *measure.Drill) (notifications []object) {
	for _, c := range drillCases(d) {
		if problem := cmp.Or(c.Error, c.Failure); problem != nil && c.Class == "drill.trials" {
			notifications = append(notifications, object{"level": "warning", "message": sarifMessage(c.Name + ": " + problem.Message)})
		} else if c.Skipped != nil && c.Class == "drill.faults" {
			notifications = append(notifications, object{"level": "warning", "message": sarifMessage(c.Name + ": " + notExercised)})
		}
	}
	return notifications
}

var drillColumns = []string{"case", "fault", "effects", "duplicates", "denied_repeats", "resumed"}

// drillRows has the kinds "fault" for one that never fired, "trial", "injection" and "inbox".
func drillRows(d *measure.Drill) (rows []row) {
	for _, f := range d.Faults {
		if !f.Exercised {
			rows = append(rows, row{"kind": "fault", "case": f.Case, "fault": f.Name, "outcome": "not_exercised"})
		}
	}
	for i := range d.Trials {
		t := &d.Trials[i]
		one := measure.Drill{Faults: slices.Clone(d.Faults), Trials: d.Trials[i : i+1]}
		one.Tally()
		rows = append(rows, row{
			"kind": "trial", "run": t.ID, "case": t.Case, "status": t.Ending, "message": t.Detail, "task_success": known(t.Passed),
			"effects": one.Totals.Made, "duplicates": one.Totals.Duplicates, "denied_repeats": t.DeniedRepeats, "resumed": t.Resumed,
		})
		for _, in := range t.Injections {
			rows = append(rows, row{"kind": "injection", "run": t.ID, "case": t.Case, "fault": in.Fault, "operation": in.Target, "call": in.Call, "count": in.Calls, "outcome": in.Fate})
		}
		for _, e := range t.Inbox {
			rows = append(rows, row{"kind": "inbox", "run": t.ID, "case": t.Case, "class": e.Kind, "operation": e.Tool, "outcome": e.Decision, "message": e.Text})
		}
	}
	return rows
}

// drillDifferences are counts, which are not estimates and so have no interval.
func drillDifferences(ds drills) (rows []row) {
	if len(ds) < 2 {
		return nil
	}
	a, b := &ds[0].Totals, &ds[1].Totals
	add := func(name string, a, b int) {
		rows = append(rows, row{"measure": "drill_" + name, "a": a, "b": b, "difference": b - a})
	}
	add("injected", a.Injected, b.Injected)
	add("recovered", a.Recovered, b.Recovered)
	add("fell_back", a.FellBack, b.FellBack)
	add("faults_not_exercised", a.NotExercised, b.NotExercised)
	add("effects", a.Made, b.Made)
	add("duplicates", a.Duplicates, b.Duplicates)
	add("denied_repeats", a.DeniedRepeats, b.DeniedRepeats)
	add("hung", a.Hung, b.Hung)
	add("crashed", a.Crashed, b.Crashed)
	add("asked", a.Asked, b.Asked)
	add("decided", a.Decided, b.Decided)
	add("resumed", a.Resumed, b.Resumed)
	add("checked", a.Checked, b.Checked)
	add("passed", a.Passed, b.Passed)
	return rows
}
