package report

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// row is a CSV record by column name.
type row map[string]any

// Where the list separator is a semicolon, a spreadsheet starts a cell after each one.
var formulaStart = words.Pattern(`(^|;[ "]*)([-=+@＝＋－＠])`)

// cell puts an apostrophe before text that a spreadsheet would run as a formula.
func cell(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case int, int64, bool:
		return fmt.Sprint(v)
	}
	return formulaStart().ReplaceAllString(strings.TrimSpace(redact.Plain(fmt.Sprint(value))), "$1'$2")
}

func known[T any](m audit.Maybe[T]) any {
	if m.Known {
		return m.Value
	}
	return nil
}

func (w *writer) csv(columns []string, rows func(yield func(row) error) error) error {
	out := csv.NewWriter(w)
	if err := out.Write(columns); err != nil {
		return err
	}
	defer out.Flush()
	return rows(func(r row) error {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = cell(r[column])
		}
		return out.Write(cells)
	})
}

const auditColumns = `kind run task labels file line status task_success episode call operation class message outcome eligible assisted
	fixed_by tool_calls retries tokens cost_usd seconds seconds_to_person useless_calls rule severity basis count baselined observed expected why unseen`

// auditCSV has a row for each run, each episode and each finding. The column "kind" says which.
func auditCSV(w *writer, r *Report) error {
	columns, leading := strings.Fields(auditColumns), blindSpotsOf(r).rows()
	if r.Drill != nil {
		columns, leading = slices.Concat(columns, drillColumns), append(leading, drillRows(r.Drill)...)
	}
	return w.csv(columns, func(yield func(row) error) error {
		for _, one := range leading {
			if err := yield(one); err != nil {
				return err
			}
		}
		return r.Each(func(run *audit.Run) error {
			labels := labelList(run)
			for _, one := range runRows(run) {
				one["run"], one["task"] = run.ID, run.Task
				one["labels"] = labels
				if err := yield(one); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func runRows(run *audit.Run) []row {
	used := audit.Maybe[int64]{Value: run.Tokens.Input.Value + run.Tokens.Output.Value, Known: run.Tokens.Input.Known}
	rows := []row{{
		"kind": "run", "file": run.Source, "status": run.Status, "task_success": known(run.TaskSuccess), "tool_calls": run.ToolCalls,
		"tokens": known(used), "cost_usd": known(run.Cost), "seconds": known(run.Seconds),
	}}
	for i := range run.Episodes {
		e := &run.Episodes[i]
		first := &run.Failures[e.Failure]
		rows = append(rows, row{
			"kind": "episode", "file": first.File, "line": first.Line, "episode": i + 1, "call": known(first.Call), "operation": e.Operation,
			"class": e.Class, "message": first.Message, "outcome": e.Outcome, "eligible": e.Eligible, "assisted": e.Assisted, "fixed_by": e.FixedBy,
			"tool_calls": e.Effort.ToolCalls, "retries": e.Effort.Retries, "tokens": known(e.Effort.Tokens), "cost_usd": known(e.Effort.Cost),
			"seconds": known(e.Effort.Seconds), "seconds_to_person": known(e.SecondsToPerson), "unseen": e.Unseen, "useless_calls": e.UselessCalls,
		})
	}
	for i := range run.Findings {
		f := &run.Findings[i]
		rows = append(rows, row{
			"kind": "finding", "file": f.File, "line": f.Line, "episode": known(audit.Maybe[int]{Value: f.Episode, Known: f.Episode > 0}),
			"call": known(f.Call), "operation": f.Operation, "class": f.Class, "message": f.Message, "rule": f.Rule, "severity": f.Severity,
			"basis": f.Basis, "count": f.Count, "baselined": f.Baselined, "observed": string(f.Observed), "expected": decisions(f.Expected), "why": f.Why,
		})
	}
	return rows
}

func compareCSV(w *writer, c *Comparison) error {
	return w.csv(strings.Fields("measure a b difference interval_low interval_high verdict regression"), func(yield func(row) error) error {
		for _, one := range slices.Concat(unreadDifferences(c), drillDifferences(drillsOf(c.A, c.B))) {
			if err := yield(one); err != nil {
				return err
			}
		}
		for _, d := range c.Differences {
			one := row{"measure": d.Measure, "a": known(d.A), "b": known(d.B), "difference": known(d.Difference), "verdict": d.Verdict, "regression": d.Regression}
			if d.Interval.Known {
				one["interval_low"], one["interval_high"] = d.Interval.Value[0], d.Interval.Value[1]
			}
			if err := yield(one); err != nil {
				return err
			}
		}
		return nil
	})
}
