package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/offline/measure"
)

// ExperimentFormats lists the formats of the escalation experiment.
func ExperimentFormats() []string { return []string{Text, JSON, Markdown, HTML, CSV} }

// WriteExperiment writes the escalation experiment.
func WriteExperiment(out io.Writer, opts Options, e *measure.Experiment) error {
	return write(out, opts, e, func(w *writer, e *measure.Experiment) error {
		switch opts.Format {
		case JSON:
			return experimentJSON(w, e)
		case HTML:
			return experimentHTML(w, e)
		case CSV:
			return experimentCSV(w, e)
		case Markdown:
			experimentMarkdown(w, e)
		default:
			experimentText(w, e)
		}
		return nil
	})
}

const experimentTitle = "When to escalate: a simulation"

func experimentPhrase(e *measure.Experiment) string {
	return fmt.Sprintf("the real engine on a virtual clock, %s a condition, seed %d", plural(e.Trials, "trial"), e.Seed)
}

func policyName(c *measure.Condition) string {
	switch c.Policy {
	case measure.AtOnce:
		return "at once"
	case measure.Bounded:
		return plural(c.Cap, "retry")
	}
	return "until timeout"
}

// experimentTable has the conditions of one kind of failure.
type experimentTable struct {
	Title  string
	Header []string
	Rows   [][]string
}

func experimentTables(e *measure.Experiment) []experimentTable {
	denied := experimentTable{
		Title:  "After a permission denial",
		Header: []string{"Told apart", "Retries", "Escalate", "Time to person", "9 in 10", "Useless calls", "Side effects", "History", "Clean-up"},
	}
	passing := experimentTable{
		Title:  "After a transient failure",
		Header: []string{"Escalate", "Needed a person", "Failed retries", "Side effects"},
	}
	for i := range e.Conditions {
		switch c := &e.Conditions[i]; {
		case c.Failure == measure.Persistent:
			denied.Rows = append(denied.Rows, []string{
				choose(c.ToldApart, "yes", "no"), choose(c.Visible, "visible", "silent"), policyName(c), figure(c.MedianSecondsToPerson, duration),
				figure(c.P90SecondsToPerson, duration), number(c.FailedRetries), number(c.SideEffects), figure(c.History, number), figure(c.Cleanup, number),
			})
		// A transient failure is retried alike whether or not it is told apart, and nobody stops it.
		case c.ToldApart && c.Visible:
			passing.Rows = append(passing.Rows, []string{policyName(c), percent(c.NeededPerson), number(c.FailedRetries), number(c.SideEffects)})
		}
	}
	return []experimentTable{denied, passing}
}

const experimentKey = "Time to person is the median, from the first failure until the person sees it. The rest are means: side effects are those of " +
	"the retries, history is the trace's events at the handover, and clean-up is all that the failed attempts left."

func experimentText(w *writer, e *measure.Experiment) {
	w.heading(experimentTitle, experimentPhrase(e))
	for _, t := range experimentTables(e) {
		w.printf("\n")
		w.heading(t.Title, "")
		w.table(t.Header, t.Rows)
	}
	w.printf("\n")
	w.paragraph(experimentKey)
	w.printf("\n")
	w.heading("Assumptions", "")
	for _, assumption := range e.Assumptions {
		w.printf("  - %s\n", strings.Join(wrap(assumption, w.width()-4), "\n    "))
	}
}

func experimentMarkdown(w *writer, e *measure.Experiment) {
	w.fitMarkdown(func(m *markdown) {
		m.printf("## %s\n\nOn %s. %s\n\n", experimentTitle, experimentPhrase(e), experimentKey)
		for _, t := range experimentTables(e) {
			m.printf("### %s\n\n", t.Title)
			m.table(t.Header, t.Rows)
		}
		m.printf("### Assumptions\n\n")
		for _, assumption := range e.Assumptions {
			m.printf("- %s\n", escaped(assumption))
		}
	})
}

func experimentJSON(w *writer, e *measure.Experiment) error {
	text, err := marshal(struct {
		Version    int  `json:"version"`
		Simulation bool `json:"simulation"`
		*measure.Experiment
	}{schemaVersion, true, e}, "")
	w.printf("%s\n", text)
	return err
}

func experimentCSV(w *writer, e *measure.Experiment) error {
	columns := strings.Fields(`simulation failure policy cap told_apart visible needed_person median_seconds_to_person p90_seconds_to_person
		failed_retries side_effects history_events cleanup_items`)
	return w.csv(columns, func(yield func(row) error) error {
		for c := range slices.Values(e.Conditions) {
			err := yield(row{
				"simulation": true, "failure": c.Failure, "policy": c.Policy, "cap": c.Cap, "told_apart": c.ToldApart, "visible": c.Visible,
				"needed_person": c.NeededPerson, "median_seconds_to_person": known(c.MedianSecondsToPerson), "p90_seconds_to_person": known(c.P90SecondsToPerson),
				"failed_retries": c.FailedRetries, "side_effects": c.SideEffects, "history_events": known(c.History), "cleanup_items": known(c.Cleanup),
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
