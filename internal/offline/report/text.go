package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

const (
	// screenLines leaves room for a few warnings within 80.
	screenLines = 70
	// Up to this many episodes may be listed one by one.
	mostEpisodes = 15
	// Up to this many findings are shown, whatever their severity.
	fewFindings = 3
)

// layout says how much of each part a text report shows.
type layout struct {
	problems, groups int
	// findings are shown in a line or two each, and the first wholeFindings of them in full.
	findings, wholeFindings int
	wholeSummary, episodes  bool
}

func auditText(w *writer, r *Report) error {
	episodes, err := episodeRows(r)
	if err != nil {
		return err
	}
	if w.All || r.Drill != nil {
		return w.wholeAudit(r, episodes)
	}
	findings := pressingFindings(r)
	l := layout{problems: 1, findings: 1, groups: 2}
	text := w.draft(r, findings, episodes, l)
	// The report grows in order of importance, wherever there is still room.
	for _, grow := range growth(r) {
		larger := l
		grow(&larger)
		if longer := w.draft(r, findings, episodes, larger); strings.Count(longer, "\n") <= screenLines {
			l, text = larger, longer
		}
	}
	w.printf("%s", text)
	return nil
}

func growth(r *Report) []func(*layout) {
	type steps = []func(*layout)
	problem, finding := steps{func(l *layout) { l.problems++ }}, steps{func(l *layout) { l.findings++ }}
	whole, group := steps{func(l *layout) { l.wholeFindings++ }}, steps{func(l *layout) { l.groups += 4 }}
	rest := steps{func(l *layout) { l.wholeSummary = true }, func(l *layout) { l.episodes = true }}
	// Past the top five, a problem of one run is an accident, unless its tool is in focus.
	recurring := steps{func(l *layout) {
		if l.problems < len(r.Problems) && (r.Problems[l.problems].Runs > 1 || r.Focus != "") {
			l.problems++
		}
	}}
	return slices.Concat(slices.Repeat(problem, 2), slices.Repeat(finding, 2), slices.Repeat(group, 4), whole, slices.Repeat(problem, 2),
		slices.Repeat(whole, 2), slices.Repeat(finding, 2), slices.Repeat(recurring, 3), rest, slices.Repeat(recurring, 4))
}

func (w *writer) draft(r *Report, findings []measure.RunFinding, episodes [][]string, l layout) string {
	var text strings.Builder
	d := &writer{bufio.NewWriter(&text), w.Options}
	d.blindSpotsInBrief(r.NotUnderstood)
	d.summary(r, l.wholeSummary)
	d.gates(r.Gates)
	d.printf("\n")
	d.groupsAtMost(r.Measures, "", l.groups)
	d.findingsInBrief(r, atMost(findings, l.findings), l.wholeFindings)
	d.problems(r.Problems, l.problems)
	if l.episodes {
		d.episodes(episodes)
	}
	d.nextSteps(r)
	_ = d.Flush() // A strings.Builder takes every write.
	return strings.TrimRight(text.String(), "\n") + "\n"
}

// wholeAudit ends on a drill's own results and the gates, since a terminal shows the end.
func (w *writer) wholeAudit(r *Report, episodes [][]string) error {
	w.blindSpots(r.NotUnderstood)
	if err := r.eachFinding(func(run *audit.Run, f *audit.Finding) { w.finding(caseName(run), f) }); err != nil {
		return err
	}
	w.episodes(episodes)
	if r.Drill == nil {
		w.problems(r.Problems, len(r.Problems))
	}
	w.groups(r.Measures, "")
	w.summary(r, true)
	w.drill(drillsOf(r))
	w.printf("%s", when(r.Drill != nil && len(r.Gates) > 0, "\n"))
	w.gates(r.Gates)
	return nil
}

func (w *writer) summary(r *Report, whole bool) {
	w.heading("Summary", inputPhrase(r))
	w.field("Sessions", plain, sessionsPhrase(r))
	w.field("Left out", plain, leftOutPhrase(r))
	details := []string{"Effort, recovered", "Effort, eligible", "Time to a person", "Useless calls", "Record quality", "Runs measured"}
	for _, f := range summaryFacts(r) {
		isDetail := slices.Contains(details, f.Label) || (f.Label == "Verified tasks" && !r.Summary.SuccessfulTasks.Known)
		awaitsPerson := f.Label == "Time to a person" && r.Summary.Escalation.Unseen > 0
		if whole || !isDetail || awaitsPerson {
			w.field(f.Label, emphasisOf(f), f.Value)
		}
	}
	const mostUnjudged = 3
	unjudged := unjudgedLines(&r.Summary)
	if extra := len(unjudged) - mostUnjudged; whole && extra > 1 {
		unjudged = append(unjudged[:mostUnjudged], fmt.Sprintf("and %d more (see --format json)", extra))
	} else if !whole && len(unjudged) > 0 {
		unjudged = []string{plural(len(unjudged), "thing") + " that the traces do not show (see --all)"}
	}
	w.field("Cannot judge", plain, unjudged...)
}

func sessionsPhrase(r *Report) string {
	var found []string
	for _, agent := range r.Sessions {
		found = append(found, agent.Name+" "+count(agent.Count))
	}
	history := when(r.Deleted > 0, plural(r.Deleted, "deleted run")+" from the history") + when(r.Outdated > 0, " ("+count(r.Outdated)+" judged by an earlier version or contract)")
	return joined(joined(found...), history)
}

func leftOutPhrase(r *Report) string {
	return when(r.OutOfScope > 0, plural(r.OutOfScope, "run")+" by --since or --project") + when(r.Undated > 0, ", "+count(r.Undated)+" for having no date")
}

func emphasisOf(f fact) style {
	switch f.Label {
	case "Recovery rate", "Findings":
		return bold
	case "Fix":
		return green
	case "Led to":
		return red
	}
	return plain
}

func (w *writer) gates(gates []Gate) {
	for _, gate := range gates {
		if gate.Tripped {
			w.field("Gate FAILED", red, gate.Detail)
		} else {
			w.field("Gate passed", green, gate.Detail)
		}
	}
}

// problems lists the first few, and then in a line or two those that are gone or have had advice.
func (w *writer) problems(problems []*measure.Problem, most int) {
	if len(problems) == 0 {
		return
	}
	shown := atMost(problems, most)
	if !w.All {
		shown = slices.DeleteFunc(slices.Clone(shown), (*measure.Problem).IsPast)
	}
	w.heading("Problems", when(len(shown) < len(problems), fmt.Sprintf("the top %d of %s, ", len(shown), count(len(problems))))+rankingPhrase(shown))
	for n, p := range shown {
		w.problem(fmt.Sprintf("%d.", n+1), p, brief(p))
	}
	const mostOthers = 2
	others := slices.DeleteFunc(slices.Clone(problems[len(shown):]), func(p *measure.Problem) bool {
		return len(p.Advice) == 0 && (!p.IsPast() || p.Runs == 1)
	})
	slices.SortStableFunc(others, func(a, b *measure.Problem) int { return len(b.Advice) - len(a.Advice) })
	for _, p := range atMost(others, mostOthers) {
		facts := slices.DeleteFunc(brief(p), func(f fact) bool { return f.Label != "Seen" && f.Label != "Advice" })
		w.problem(choose(p.IsPast(), "✓", "·"), p, facts)
	}
	w.printf("\n")
}

func (w *writer) problem(mark string, p *measure.Problem, facts []fact) {
	const markWidth, labelWidth, mostFacts = 4, 7, 7
	room := w.width() - markWidth - 1
	for n, line := range wrap(shorten(p.Title, 3*room/2), room-len(p.ID)-2) {
		id := when(n == 0, pad(line, room-len(p.ID)-2)+"  "+w.paint(dim, p.ID))
		w.printf("%s%s %s%s\n", pad(mark, markWidth), mark, w.paint(bold, line), id)
		mark = ""
	}
	for _, f := range atMost(facts, mostFacts) {
		if f.Value == "" {
			continue
		}
		label := f.Label
		for _, line := range atMost(wrap(f.Value, room-labelWidth), 3) {
			w.printf("%s %s%s%s\n", pad("", markWidth), w.paint(dim, label), pad(label, labelWidth), w.paint(emphasisOf(f), line))
			label = ""
		}
	}
}

func (w *writer) nextSteps(r *Report) {
	if len(r.Problems) == 0 {
		return
	}
	same := when(r.Arguments != "", " "+r.Arguments)
	explain := "setback explain " + r.Problems[0].ID + same
	step := func(command, purpose string) {
		w.printf("  %s%s  %s\n", command, pad(command, length(explain)), w.paint(dim, "# "+purpose))
	}
	w.heading("Next", "")
	step(explain, "the first problem, with examples")
	if slices.ContainsFunc(r.Problems, func(p *measure.Problem) bool { return p.Fix != nil }) {
		step("setback advise"+same, "the fixes, for AGENTS.md or CLAUDE.md")
	}
	step("setback audit"+same+" --all", "everything; or --open, in a browser")
}

// episodeRows takes a pass over the runs, unless there are too many episodes to list.
func episodeRows(r *Report) (rows [][]string, err error) {
	if r.Summary.Episodes == 0 || r.Summary.Episodes > mostEpisodes {
		return nil, nil
	}
	err = r.Each(func(run *audit.Run) error {
		for i := range run.Episodes {
			e := &run.Episodes[i]
			call := "model"
			if len(e.Calls) > 0 {
				call = count(e.Calls[0])
			}
			detail := cmp.Or(howRecovered(e), when(!e.Eligible, "not eligible"))
			rows = append(rows, []string{shorten(run.ID, 22), call, shorten(e.Operation, 22), string(e.Class), spaced(e.Outcome), shorten(detail, 44)})
		}
		return nil
	})
	return rows, err
}

func (w *writer) episodes(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	w.heading("Episodes", "")
	w.table([]string{"Run", "Call", "Operation", "Class", "Outcome", ""}, rows)
	w.printf("\n")
}

func (w *writer) groups(m *measure.Measures, side string) { w.groupsAtMost(m, side, len(m.Groups)) }

func (w *writer) groupsAtMost(m *measure.Measures, side string, most int) {
	if m.By != "" && len(m.Groups) > 0 {
		w.heading("By "+redact.Plain(m.By), joined(side, when(len(m.Groups) > most, fmt.Sprintf("the first %d of %s (see --all)", most, count(len(m.Groups))))))
		header, rows := groupTable(m)
		w.table(header, atMost(rows, most))
		w.printf("\n")
	}
}
