package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

func caseName(run *audit.Run) string { return nameWithTask(run.ID, run.Task) }

func nameWithTask(id, task string) string {
	return id + when(task != "" && !strings.Contains(id, "-"+task+"-") && task != id, " (task "+task+")")
}

// pressingFindings are those that the short report shows: all of a few, or else one of each kind that is critical or may have tripped a gate.
func pressingFindings(r *Report) (pressing []measure.RunFinding) {
	least := contract.Critical
	if slices.ContainsFunc(r.Gates, func(g Gate) bool { return g.Tripped }) {
		least = r.FailOn
	}
	for _, f := range r.Gravest {
		isRepeat := slices.ContainsFunc(pressing, func(shown measure.RunFinding) bool { return shown.Fingerprint == f.Fingerprint })
		if r.Summary.Findings.Total <= fewFindings || (f.Severity.Rank() >= least.Rank() && !isRepeat) {
			pressing = append(pressing, f)
		}
	}
	return pressing
}

// findingsInBrief writes the first so many findings whole, and the others in two lines each.
func (w *writer) findingsInBrief(r *Report, findings []measure.RunFinding, whole int) {
	for n, f := range findings {
		if n < whole {
			w.finding(nameWithTask(f.Run, f.Task), &f.Finding)
			continue
		}
		severity := string(f.Severity)
		w.printf("%s %s  %s\n", w.paint(styleOf(severity), "●"), w.paint(bold, "Failure: "+title(&f.Finding)), w.paint(styleOf(severity), severity+" ("+f.Rule+")"))
		w.printf("  %s\n  %s\n%s", shorten(f.Step, w.width()-2), joined(place(f.Cite), callName(f.Cite)), when(n == len(findings)-1, "\n"))
	}
	if more := r.Summary.Findings.AtLeast(contract.Critical) - len(findings); more > 0 {
		w.printf("%s\n\n", w.paint(red, "And "+count(more)+" more of critical severity (see --all)"))
	}
}

func (w *writer) finding(name string, f *audit.Finding) {
	severity := string(f.Severity)
	w.printf("%s %s\n", w.paint(styleOf(severity), "●"), w.paint(bold, "Failure: "+title(f)))
	w.field("Severity:", styleOf(severity), severity+" ("+joined(f.Rule, when(len(f.Also) > 0, "also "+strings.Join(f.Also, " and ")), when(f.Basis == audit.Inferred, "inferred"))+")")
	w.field("Case:", plain, name)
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
