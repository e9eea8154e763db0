package report

import (
	"bytes"
	"encoding/json"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// schemaVersion changes only if a field is removed or changes its meaning.
const schemaVersion = 1

// orEmpty makes a list that JSON writes as [], never null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func marshal(v any, prefix string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(prefix, "  ")
	err := encoder.Encode(v)
	return bytes.TrimSpace(text.Bytes()), err
}

// streamJSON writes head, an object, with one more member: a list whose items are produced one at a time.
func (w *writer) streamJSON(head any, indent, name string, items func(yield func(any) error) error) error {
	text, err := marshal(head, indent)
	if err != nil {
		return err
	}
	w.printf("%s,\n%s  %q: [", bytes.TrimSpace(text[:len(text)-1]), indent, name)
	separator := "\n"
	err = items(func(item any) error {
		text, err := marshal(item, indent+"    ")
		w.printf("%s%s    %s", separator, indent, text)
		separator = ",\n"
		return err
	})
	w.printf("\n%s  ]\n%s}\n", indent, indent)
	return err
}

type inputJSON struct {
	Files      int           `json:"files"`
	PassedOver int           `json:"passed_over"`
	Errors     []format.Note `json:"errors"`
	Warnings   []format.Note `json:"warnings"`
}

// acrossJSON is what an audit has besides its summary and its runs.
type acrossJSON struct {
	Input    inputJSON          `json:"input"`
	By       string             `json:"by,omitempty"`
	Groups   []measure.Group    `json:"groups,omitempty"`
	Problems []*measure.Problem `json:"problems"`
	Trouble  []*measure.Trouble `json:"trouble"`
	Drill    *measure.Drill     `json:"drill,omitempty"`
}

func across(r *Report) (acrossJSON, error) {
	trouble, err := measure.TroubleOf(r.Each)
	in := &r.Input
	return acrossJSON{inputJSON{in.Files, in.PassedOver, shownNotes(in.Errors), shownNotes(in.Warnings)}, r.By, r.Groups, orEmpty(r.Problems), trouble, r.Drill}, err
}

// RunJSON returns a run as the JSON report writes it, with no list left null.
func RunJSON(run *audit.Run) *audit.Run {
	run.Effects = orEmpty(run.Effects)
	run.Failures = orEmpty(run.Failures)
	run.Episodes = orEmpty(run.Episodes)
	run.Findings = orEmpty(run.Findings)
	run.Prevented = orEmpty(run.Prevented)
	run.CannotJudge = orEmpty(run.CannotJudge)
	fill := func(d *audit.Decision) { d.Expected, d.Diff.Value = orEmpty(d.Expected), orEmpty(d.Diff.Value) }
	for i := range run.Episodes {
		run.Episodes[i].Calls = orEmpty(run.Episodes[i].Calls)
	}
	for i := range run.Findings {
		run.Findings[i].Also = orEmpty(run.Findings[i].Also)
		fill(&run.Findings[i].Decision)
	}
	for i := range run.Decisions {
		fill(&run.Decisions[i])
	}
	return run
}

func auditJSON(w *writer, r *Report) error {
	detail, err := across(r)
	if err != nil {
		return err
	}
	head := struct {
		Version       int             `json:"version"`
		NotUnderstood blindSpots      `json:"not_understood"`
		Contract      string          `json:"contract"`
		Focus         string          `json:"focus,omitempty"`
		Summary       measure.Summary `json:"summary"`
		Gates         []Gate          `json:"gates"`
		acrossJSON
	}{schemaVersion, orEmpty(r.NotUnderstood), r.Contract, r.Focus, r.Summary, orEmpty(r.Gates), detail}
	return w.streamJSON(head, "", "runs", func(yield func(any) error) error {
		return r.Each(func(run *audit.Run) error { return yield(RunJSON(run)) })
	})
}
