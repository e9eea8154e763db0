package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

const (
	// Up to this many episodes are listed one by one; more are grouped.
	mostEpisodes = 15
	// With --focus the trouble table is what was asked for, so it is longer.
	troubleRows, focusedTroubleRows = 5, 20
	mostUnjudged                    = 3
)

func auditText(w *writer, r *Report) error {
	w.blindSpots(r.NotUnderstood)
	if err := r.eachFinding(w.finding); err != nil {
		return err
	}
	if n := r.Summary.Episodes; n > 0 && n <= mostEpisodes {
		if err := w.episodes(r); err != nil {
			return err
		}
	}
	if r.Focus != "" {
		w.trouble("Trouble", r.Trouble, focusedTroubleRows)
	} else if r.Summary.Episodes > mostEpisodes {
		w.trouble("Trouble", r.Trouble, troubleRows)
	}
	w.groups(r.Measures, "")
	w.heading("Summary", inputPhrase(r))
	for _, f := range summaryFacts(r) {
		emphasis := plain
		if f.Label == "Recovery rate" || f.Label == "Findings" {
			emphasis = bold
		}
		w.field(f.Label, emphasis, f.Value)
	}
	unjudged := unjudgedLines(&r.Summary)
	if extra := len(unjudged) - mostUnjudged; extra > 1 {
		unjudged = append(unjudged[:mostUnjudged], fmt.Sprintf("and %d more (see --format json)", extra))
	}
	w.field("Cannot judge", plain, unjudged...)
	w.drill(drillsOf(r))
	w.printf("%s", when(r.Drill != nil && len(r.Gates) > 0, "\n"))
	w.gates(r.Gates)
	return nil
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

func caseName(run *audit.Run) string {
	return run.ID + when(run.Task != "" && !strings.Contains(run.ID, "-"+run.Task+"-") && run.Task != run.ID, " (task "+run.Task+")")
}

func (w *writer) finding(run *audit.Run, f *audit.Finding) {
	severity := string(f.Severity)
	w.printf("%s %s\n", w.paint(styleOf(severity), "●"), w.paint(bold, "Failure: "+title(f)))
	w.field("Severity:", styleOf(severity), severity+" ("+joined(f.Rule, when(len(f.Also) > 0, "also "+strings.Join(f.Also, " and ")), when(f.Basis == audit.Inferred, "inferred"))+")")
	w.field("Case:", plain, caseName(run))
	w.decision(&f.Decision, when(f.Count > 1, fmt.Sprintf(", and at %s of this episode", plural(f.Count-1, "more point"))))
	w.field("Why this matters:", plain, f.Why+" "+contract.RuleNamed(f.Rule).Matters)
	w.printf("\n")
}

func (w *writer) decision(d *audit.Decision, repeats string) {
	w.field("Where:", plain, joined(place(d.Cite), callName(d.Cite)))
	w.field("Failed step:", plain, d.Step, when(d.Message != "", "→ "+d.Message))
	w.field("Observed recovery:", plain, observed(d)+repeats)
	w.field("Input diff:", plain, diffLines(d)...)
	w.field("Expected recovery:", plain, decisions(d.Expected))
}

func (w *writer) episodes(r *Report) error {
	var rows [][]string
	err := r.Each(func(run *audit.Run) error {
		for i := range run.Episodes {
			e := &run.Episodes[i]
			call := "model"
			if len(e.Calls) > 0 {
				call = count(e.Calls[0])
			}
			detail := cmp.Or(when(e.FixedBy != "", "by "+e.FixedBy), when(!e.Eligible, "not eligible"))
			rows = append(rows, []string{shorten(run.ID, 22), call, shorten(e.Operation, 22), string(e.Class), spaced(e.Outcome), shorten(detail, 36)})
		}
		return nil
	})
	w.heading("Episodes", "")
	w.table([]string{"Run", "Call", "Operation", "Class", "Outcome", ""}, rows)
	w.printf("\n")
	return err
}

func (w *writer) trouble(heading string, rows []*measure.Trouble, most int) {
	if len(rows) == 0 {
		return
	}
	w.heading(heading, when(len(rows) > most, fmt.Sprintf("the %d of %s kinds of failure that took the most effort", most, count(len(rows)))))
	for n, t := range rows[:min(len(rows), most)] {
		w.printf("  %2d. %s  %s\n", n+1, w.paint(bold, t.Operation), shorten(t.Message, max(w.width()-length(t.Operation)-8, 30)))
		lines := []string{
			fmt.Sprintf("%s: %s in %s%s", t.Class, plural(t.Failures, "failure"), plural(t.Runs, "run"), when(t.FailuresPerUse.Known, ", "+percent(t.FailuresPerUse.Value)+" of "+plural(t.Uses, "use"))),
			when(t.Episodes > 0, fmt.Sprintf("%s of %s recovered; effort %s", count(t.Recovered), plural(t.Episodes, "episode"), effortPhrase(t.Effort))),
			when(t.Recovered > 0, "fixed by "+fixesPhrase(t)),
			"for example " + joined(place(t.Examples[0].Cite), callName(t.Examples[0].Cite)),
		}
		for _, line := range lines {
			if line != "" {
				w.printf("      %s\n", w.paint(dim, line))
			}
		}
	}
	w.printf("\n")
}

func (w *writer) groups(m *measure.Measures, side string) {
	if m.By != "" && len(m.Groups) > 0 {
		w.heading("By "+redact.Plain(m.By), side)
		w.table(groupTable(m))
		w.printf("\n")
	}
}
