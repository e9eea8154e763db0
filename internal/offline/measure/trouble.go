package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Trouble is one way in which one operation fails: a row of the trouble table.
type Trouble struct {
	Operation string        `json:"operation"`
	Class     failure.Class `json:"class"`
	// Message has "…" for what differs between occurrences.
	Message  string `json:"message"`
	Failures int    `json:"failures"`
	Runs     int    `json:"runs"`
	// Uses counts all calls of the operation.
	Uses           int    `json:"uses"`
	FailuresPerUse Figure `json:"failures_per_use"`

	// Episodes counts those that this failure opened. Effort is their sum.
	Episodes  int          `json:"episodes"`
	Recovered int          `json:"recovered"`
	Effort    audit.Effort `json:"effort"`
	FixedBy   []Count      `json:"fixed_by"`
	Examples  []Example    `json:"examples"`

	fixes   map[string]int
	lastRun int
}

// Example is one occurrence of a trouble.
type Example struct {
	Run string `json:"run"`
	audit.Cite
	Message string `json:"message"`
}

type troubleKey struct {
	operation, message string
	class              failure.Class
}

type troubleTable struct {
	rows map[troubleKey]*Trouble
	uses map[string]int
	runs int
}

const (
	// Past this many rows, further messages share one row for each class.
	maxTroubleRows = 10_000
	maxExamples    = 3
	maxFixes       = 3
)

// TroubleOf makes the trouble table of the runs that each visits.
func TroubleOf(each func(func(*audit.Run) error) error) ([]*Trouble, error) {
	t := &troubleTable{rows: map[troubleKey]*Trouble{}, uses: map[string]int{}}
	err := each(func(run *audit.Run) error {
		t.add(run)
		return nil
	})
	return t.ranked(), err
}

func (t *troubleTable) add(run *audit.Run) {
	t.runs++
	for _, use := range run.Uses {
		if len(t.uses) < 10*maxTroubleRows || t.uses[use.Operation] > 0 {
			t.uses[use.Operation] += use.Calls
		}
	}
	for i := range run.Failures {
		f := &run.Failures[i]
		if f.Expected {
			continue
		}
		row := t.row(f)
		row.Failures++
		if row.lastRun == t.runs {
			continue
		}
		row.Runs++
		row.lastRun = t.runs
		if len(row.Examples) < maxExamples {
			row.Examples = append(row.Examples, Example{run.ID, f.Cite, f.Message})
		}
	}
	for i := range run.Episodes {
		e := &run.Episodes[i]
		row := t.row(&run.Failures[e.Failure])
		row.Episodes++
		row.Effort.Add(e.Effort)
		if e.Outcome == audit.Recovered {
			row.Recovered++
			row.fixes[e.FixedBy]++
		}
	}
}

func (t *troubleTable) row(f *audit.Failure) *Trouble {
	key := troubleKey{f.Operation, f.Pattern(), f.Class}
	if t.rows[key] == nil && len(t.rows) >= maxTroubleRows {
		key = troubleKey{"(others)", "…", f.Class}
	}
	if t.rows[key] == nil {
		t.rows[key] = &Trouble{Operation: key.operation, Class: key.class, Message: key.message, fixes: map[string]int{}}
	}
	return t.rows[key]
}

// ranked lists the rows from the most effort to the least.
func (t *troubleTable) ranked() []*Trouble {
	rows := slices.AppendSeq([]*Trouble{}, maps.Values(t.rows))
	for _, row := range rows {
		fixes := ranked(row.fixes)
		row.Uses, row.FixedBy = t.uses[row.Operation], fixes[:min(len(fixes), maxFixes)]
		row.FailuresPerUse = share(row.Failures, row.Uses)
	}
	slices.SortFunc(rows, func(a, b *Trouble) int {
		return cmp.Or(b.Effort.ToolCalls-a.Effort.ToolCalls, b.Failures-a.Failures,
			cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Class, b.Class))
	})
	return rows
}
