package report

import (
	"encoding/xml"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

type testCase struct {
	XMLName xml.Name     `xml:"testcase"`
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Failure *testProblem `xml:"failure"`
	Error   *testProblem `xml:"error"`
	Skipped *testProblem `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type testProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// junit goes through the cases twice, since the counts come first.
func (w *writer) junit(name string, each func(visit func(testCase) error) error) error {
	var tests, failures, errors, skipped int
	tally := func(counter *int, problem *testProblem) {
		if problem != nil {
			*counter++
		}
	}
	err := each(func(c testCase) error {
		tests++
		tally(&failures, c.Failure)
		tally(&errors, c.Error)
		tally(&skipped, c.Skipped)
		return nil
	})
	if err != nil {
		return err
	}
	const counts = ` name="%s" tests="%d" failures="%d" errors="%d"`
	w.printf(xml.Header+"<testsuites"+counts+">\n", name, tests, failures, errors)
	w.printf("  <testsuite"+counts+" skipped=\"%d\">\n", name, tests, failures, errors, skipped)
	err = each(func(c testCase) error {
		text, err := xml.MarshalIndent(c, "    ", "  ")
		w.printf("%s\n", text)
		return err
	})
	w.printf("  </testsuite>\n</testsuites>\n")
	return err
}

// commonCases are a case for each gate and each file that could not be read.
func commonCases(gates []Gate, reports ...*Report) (cases []testCase) {
	for _, r := range reports {
		for _, problem := range shownNotes(r.Input.Errors) {
			cases = append(cases, testCase{Name: problem.Path, Class: "input", Error: &testProblem{Message: problem.Message}})
		}
	}
	for _, gate := range gates {
		c := testCase{Name: gate.Name, Class: "gates", Output: gate.Detail}
		if gate.Tripped {
			c.Failure = &testProblem{Message: gate.Detail}
		}
		cases = append(cases, c)
	}
	return cases
}

func visitAll(cases []testCase, visit func(testCase) error) error {
	for _, c := range cases {
		if err := visit(c); err != nil {
			return err
		}
	}
	return nil
}

func auditJUnit(w *writer, r *Report) error {
	return w.junit("setback audit", func(visit func(testCase) error) error {
		if err := visitAll(blindSpotsOf(r).testCases(), visit); err != nil {
			return err
		}
		if err := r.Each(func(run *audit.Run) error { return visit(runCase(r, run)) }); err != nil {
			return err
		}
		return visitAll(append(drillCases(r.Drill), commonCases(r.Gates, r)...), visit)
	})
}

func runCase(r *Report, run *audit.Run) testCase {
	c := testCase{Name: caseName(run), Class: redact.Plain(run.Source)}
	// The gravest finding gives the failure its message.
	for _, finding := range slices.SortedStableFunc(slices.Values(run.Findings), func(a, b audit.Finding) int { return b.Severity.Rank() - a.Severity.Rank() }) {
		f := &finding
		text := string(f.Severity) + ": " + strings.Join(findingLines(run, f), "\n") + "\n\n"
		switch {
		case f.Baselined || r.Noise[f.Fingerprint] || f.Severity.Rank() < r.FailOn.Rank():
			c.Output += text
		case c.Failure == nil:
			c.Failure = &testProblem{Message: title(f), Type: f.Rule, Text: text}
		default:
			c.Failure.Text += text
		}
	}
	if c.Failure == nil && run.Incomplete {
		c.Skipped = &testProblem{Message: "a part of its file was not understood"}
	}
	return c
}

func compareJUnit(w *writer, c *Comparison) error {
	var cases []testCase
	for _, row := range comparisonRows(c) {
		if row.Source == nil {
			continue
		}
		one := testCase{Name: row.Source.Measure, Class: "compare", Output: joined("A "+row.A, "B "+row.B, row.Difference, spaced(row.Verdict))}
		if row.Source.Regression {
			one.Failure = &testProblem{Message: one.Output}
		} else if row.Verdict == measure.NotMeasurable || row.Verdict == measure.TooFewTasks {
			one.Skipped = &testProblem{Message: notMeasurable}
		}
		cases = append(cases, one)
	}
	cases = slices.Concat(blindSpotsOf(c.A, c.B).testCases(), cases, drillCases(c.B.Drill), commonCases(c.Gates, c.A, c.B))
	return w.junit("setback compare", func(visit func(testCase) error) error { return visitAll(cases, visit) })
}
