// Package report writes audits and comparisons. In every format, text from a trace stays text.
package report

import (
	"bufio"
	"fmt"
	"io"

	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Report is an audit of a set of runs.
type Report struct {
	// Name says what was audited.
	Name     string
	Contract string
	Focus    string
	*measure.Measures
	Input format.Tally
	Gates []Gate
	// FailOn is the least severity that fails a run in formats that have tests.
	FailOn contract.Severity
	// Noise has the fingerprints of new findings that the baseline's gate lets pass. They fail no run either.
	Noise map[string]bool
	// Sessions counts those of each agent, if they were discovered.
	Sessions []measure.Count
	// Arguments give another command the same runs, as a shell takes them.
	Arguments string
	// Drill, if set, is the truth about runs that were a drill's trials.
	Drill *measure.Drill
	// Each visits the runs in order, and may be called more than once.
	Each func(func(*audit.Run) error) error
}

// A shell glob can make a report's name any length.
const longestName = 200

// Gate is a condition that decides the exit code.
type Gate struct {
	Name    string `json:"name"`
	Tripped bool   `json:"tripped"`
	Detail  string `json:"detail"`
}

// Options says how to write.
type Options struct {
	Format string
	// Version is Setback's.
	Version string
	// Colour, Width and All apply to text. All lifts the limit on its length.
	All    bool
	Colour bool
	Width  int
}

// The formats.
const (
	Text     = "text"
	JSON     = "json"
	Markdown = "markdown"
	HTML     = "html"
	SARIF    = "sarif"
	JUnit    = "junit"
	CSV      = "csv"
)

// Formats lists them.
func Formats() []string { return []string{Text, JSON, Markdown, HTML, SARIF, JUnit, CSV} }

// writer remembers its first error, so that a format's code need not check each write.
type writer struct {
	*bufio.Writer
	Options
}

func (w *writer) printf(format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

type writers struct {
	audit   func(*writer, *Report) error
	compare func(*writer, *Comparison) error
}

func writersFor(name string) writers {
	switch name {
	case JSON:
		return writers{auditJSON, compareJSON}
	case Markdown:
		return writers{auditMarkdown, compareMarkdown}
	case HTML:
		return writers{auditHTML, compareHTML}
	case SARIF:
		return writers{auditSARIF, func(w *writer, c *Comparison) error { return auditSARIF(w, c.B) }}
	case JUnit:
		return writers{auditJUnit, compareJUnit}
	case CSV:
		return writers{auditCSV, compareCSV}
	}
	return writers{auditText, compareText}
}

func write[T any](out io.Writer, opts Options, subject T, render func(*writer, T) error) error {
	w := &writer{bufio.NewWriterSize(out, 32<<10), opts}
	if err := render(w, subject); err != nil {
		return err
	}
	return w.Flush()
}

// Write writes the audit.
func (r *Report) Write(out io.Writer, opts Options) error {
	return write(out, opts, r, writersFor(opts.Format).audit)
}

// Write writes the comparison. As SARIF, that is B's findings.
func (c *Comparison) Write(out io.Writer, opts Options) error {
	return write(out, opts, c, writersFor(opts.Format).compare)
}

func atMost[T any](list []T, most int) []T { return list[:min(len(list), most)] }

// eachFinding visits the findings that no baseline accepts.
func (r *Report) eachFinding(visit func(*audit.Run, *audit.Finding)) error {
	if r.Summary.Findings.Total == 0 {
		return nil
	}
	return r.Each(func(run *audit.Run) error {
		for i := range run.Findings {
			if !run.Findings[i].Baselined {
				visit(run, &run.Findings[i])
			}
		}
		return nil
	})
}
