package report

import (
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/measure"
)

const (
	// A pull request comment holds 65,536 characters. The rest is room for what a workflow adds.
	markdownBytes = 60_000
	// markdownRows is the most that any list shows.
	markdownRows = 10
)

// markdown is a document in which each list shows at most rows items.
type markdown struct {
	strings.Builder
	rows int
}

func (m *markdown) printf(format string, args ...any) { _, _ = fmt.Fprintf(m, format, args...) }

// fitMarkdown shortens the lists until the document fits in a comment.
func (w *writer) fitMarkdown(compose func(*markdown)) {
	for rows := markdownRows; ; rows-- {
		m := &markdown{rows: rows}
		compose(m)
		if m.Len() <= markdownBytes || rows == 0 {
			w.printf("%s\n", strings.TrimSpace(m.String()))
			return
		}
	}
}

func auditMarkdown(w *writer, r *Report) error {
	w.fitMarkdown(func(m *markdown) {
		m.printf("## Setback audit\n\n")
		m.blindSpots(r.NotUnderstood)
		m.gates(r.Gates)
		m.unreadable(r)
		m.drill(drillsOf(r))
		var rows [][]string
		for _, f := range summaryFacts(r) {
			rows = append(rows, []string{f.Label, f.Value})
		}
		for _, line := range atMost(unjudgedLines(&r.Summary), m.rows) {
			rows = append(rows, []string{"Cannot judge", line})
		}
		m.table([]string{"Summary", inputPhrase(r)}, rows)
		m.groups(r.Measures, "")
		m.findings("Findings", r.Gravest, r.Summary.Findings.Total)
		m.problems(r.Problems)
	})
	return nil
}

func (m *markdown) table(header []string, rows [][]string) {
	for n, row := range append([][]string{header}, rows...) {
		for _, cell := range row {
			m.printf("| %s ", escaped(cell))
		}
		m.printf("|\n%s", when(n == 0, strings.Repeat("|---", len(header))+"|\n"))
	}
	m.printf("\n")
}

// rest says what a list of total items leaves out.
func (m *markdown) rest(total int) {
	if total > m.rows {
		m.printf("And %s more: see `--format html` or `--format json`.\n\n", count(total-m.rows))
	}
}

func (m *markdown) gates(gates []Gate) {
	for _, gate := range gates {
		if gate.Tripped {
			m.printf("**Gate failed:** %s\n\n", escaped(gate.Detail))
		} else {
			m.printf("Gate passed: %s\n\n", escaped(gate.Detail))
		}
	}
}

func (m *markdown) unreadable(r *Report) {
	for _, problem := range shownNotes(atMost(r.Input.Errors, m.rows)) {
		m.printf("**Not read:** %s\n\n", escaped(problem.Path+": "+problem.Message))
	}
	m.rest(len(r.Input.Errors))
}

func (m *markdown) groups(measures *measure.Measures, side string) {
	if len(measures.Groups) > 0 {
		m.printf("### By %s%s\n\n", escaped(measures.By), side)
		header, rows := groupTable(measures)
		m.table(header, atMost(rows, m.rows))
		m.rest(len(rows))
	}
}

func (m *markdown) findings(heading string, gravest []measure.RunFinding, total int) {
	if total > 0 {
		m.printf("### %s\n\n", heading)
	}
	for _, f := range atMost(gravest, m.rows) {
		m.printf("**%s: %s** (`%s`)\n\n", capitalised(string(f.Severity)), escaped(title(&f.Finding)), f.Rule)
		for _, line := range []fact{
			{"Case", joined(nameWithTask(f.Run, f.Task), place(f.Cite), callName(f.Cite))}, {"Failed step", f.Step}, {"Error", f.Message},
			{"Observed recovery", observed(&f.Decision)}, {"Expected recovery", decisions(f.Expected)},
			{"Why this matters", f.Why + " " + contract.RuleNamed(f.Rule).Matters},
		} {
			m.printf("%s", when(line.Value != "", "- "+line.Label+": "+escaped(line.Value)+"\n"))
		}
		m.printf("\n")
	}
	m.rest(total)
}

func (m *markdown) problems(problems []*measure.Problem) {
	if len(problems) == 0 {
		return
	}
	var rows [][]string
	for _, p := range atMost(problems, m.rows) {
		action := actions(p)[0]
		rows = append(rows, []string{p.Title, p.ID, string(p.Harm), count(p.Runs), count(p.Failures), costPhrase(p.Effort), action.Label + ": " + action.Value})
	}
	m.printf("### Problems\n\n")
	m.table([]string{"Problem", "Id", "Harm", "Runs", "Failures", "Cost", "What to do"}, rows)
	m.rest(len(problems))
}
