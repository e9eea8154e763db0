package report

import (
	"io"

	"github.com/setback-dev/setback/internal/offline/measure"
)

// ExplainProblem writes all that is known of one problem, as text or JSON.
func ExplainProblem(out io.Writer, opts Options, p *measure.Problem) error {
	return write(out, opts, p, func(w *writer, p *measure.Problem) error {
		if opts.Format != JSON {
			w.explainProblem(p)
			return nil
		}
		text, err := marshal(struct {
			Version int `json:"version"`
			*measure.Problem
		}{schemaVersion, p}, "")
		w.printf("%s\n", text)
		return err
	})
}

func (w *writer) explainProblem(p *measure.Problem) {
	w.heading(p.Title, p.ID)
	for _, f := range brief(p) {
		w.field(f.Label+":", emphasisOf(f), f.Value)
	}
	w.field("Class:", plain, string(p.Class))
	w.field("Recovered:", plain, when(p.Episodes > 0, count(p.Recovered)+" of "+plural(p.Episodes, "time")))
	w.field("Operations:", plain, countsPhrase(p.Operations))
	w.field("Agents:", plain, countsPhrase(p.Agents))
	w.field("Projects:", plain, countsPhrase(p.Projects))
	w.field("Changes tried:", plain, otherChanges(p)...)
	if rows := trendRows(p); len(rows) > 1 {
		w.printf("\n")
		w.heading("Trend", "by the start of each run, in UTC")
		w.table([]string{"From", "Failures", "Uses", "Rate", ""}, rows)
	}
	for _, example := range p.Examples {
		w.printf("\n")
		w.heading("Example", "run "+example.Run)
		w.field("Where:", plain, joined(place(example.Cite), callName(example.Cite)))
		w.field("Failed step:", plain, example.Step, when(example.Message != "", "→ "+example.Message))
		w.field("Then worked:", green, example.Verified)
	}
}

// otherChanges lists what agents tried besides the fix, but for other descriptions of it.
func otherChanges(p *measure.Problem) (lines []string) {
	const most = 4
	for _, r := range p.Changes {
		if p.Fix == nil || r.Worked != p.Fix.Worked || r.Tried != p.Fix.Tried {
			lines = append(lines, remedyPhrase(r))
		}
	}
	return atMost(lines, most)
}
