package measure

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/format/source"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Outcomes is what a verifier said of each run.
type Outcomes struct {
	name     string
	rows     []*outcome
	byRun    map[string]*outcome
	problems []error
}

type outcome struct {
	line      int
	run, task string
	success   audit.Maybe[bool]
	labels    map[string]string
	matches   int
	isID      bool
}

func (o *Outcomes) complain(line int, format string, args ...any) {
	o.problems = append(o.problems, fmt.Errorf("%s: row %d: %s", o.name, line, fmt.Sprintf(format, args...)))
}

func (o *Outcomes) err() error {
	const mostShown = 10
	if extra := len(o.problems) - mostShown; extra > 0 {
		return errors.Join(append(o.problems[:mostShown:mostShown], fmt.Errorf("%s: and %d more", o.name, extra))...)
	}
	return errors.Join(o.problems...)
}

// rowsFor returns the rows that name a run: by its id, or by its file, with or without folders and ending.
func (o *Outcomes) rowsFor(run *audit.Run) (rows []*outcome) {
	if row := o.byRun[runName(run.ID)]; row != nil {
		rows = append(rows, row)
	}
	file := runName(run.Source)
	bare := path.Join(path.Dir(file), (&source.File{Path: file}).Stem())
	for _, name := range [...]string{file, bare} {
		for more := true; more; _, name, more = strings.Cut(name, "/") {
			// A row that gives a run's id does not also name the other runs in a file of that name.
			if row := o.byRun[name]; row != nil && !row.isID && !slices.Contains(rows, row) {
				rows = append(rows, row)
			}
		}
	}
	return rows
}

// runName is the form in which ids and paths are matched, whichever system wrote them.
func runName(text string) string { return path.Clean(strings.ReplaceAll(text, `\`, "/")) }

// HasVerdicts reports whether any row says if its task succeeded.
func (o *Outcomes) HasVerdicts() bool {
	return slices.ContainsFunc(o.rows, func(row *outcome) bool { return row.success.Known })
}

// Attach gives the sets' runs their outcomes. Each row must name exactly one run among them.
func (o *Outcomes) Attach(sets ...*Set) error {
	for _, s := range sets {
		err := s.Each(func(run *audit.Run) error {
			if row := o.byRun[runName(run.ID)]; row != nil && s.IsTask(run) {
				row.isID = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, s := range sets {
		err := s.Each(func(run *audit.Run) error {
			if !s.IsTask(run) {
				return nil
			}
			rows := o.rowsFor(run)
			for i, row := range rows {
				row.matches++
				if i > 0 {
					o.complain(row.line, "%q is the run that row %d already names", row.run, rows[0].line)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		s.outcomes = o
	}
	for _, row := range o.rows {
		switch {
		case row.matches == 0:
			o.complain(row.line, "no run has the id or file name %q", row.run)
		case row.matches > 1 && len(sets) > 1:
			o.complain(row.line, "%q names %d runs; give --outcomes once for each side, or more of the file's path", row.run, row.matches)
		case row.matches > 1 && row.isID:
			o.complain(row.line, "%q is the id of %d runs; give the path of the file that holds the one meant", row.run, row.matches)
		case row.matches > 1:
			o.complain(row.line, "%q names %d runs; give a run's id, or more of its file's path", row.run, row.matches)
		}
	}
	return o.err()
}

func (o *Outcomes) apply(run *audit.Run) {
	if o == nil {
		return
	}
	for _, row := range o.rowsFor(run) {
		if row.success.Known {
			run.TaskSuccess = row.success
		}
		if row.task != "" {
			run.Task = redact.Plain(row.task)
		}
		for name, value := range row.labels {
			run.SetLabel(name, value)
		}
	}
}

// gives reports whether a run's row has its task, or the label of that name.
func (o *Outcomes) gives(run *audit.Run, name string) bool {
	return o != nil && slices.ContainsFunc(o.rowsFor(run), func(row *outcome) bool {
		given := audit.Run{Task: row.task, Labels: row.labels}
		return labelOf(&given, name) != ""
	})
}
