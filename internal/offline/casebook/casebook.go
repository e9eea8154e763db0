// Package casebook runs a user's test cases for a contract through the real audit.
package casebook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/textio"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/base/yamlform"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

type book struct {
	Contract string     `yaml:"contract"`
	Cases    []testCase `yaml:"cases,required"`
}

// CheckText is part of yamlform.Checker.
func (*book) CheckText(string, yamlform.Text) error { return nil }

// MayBeEmpty is part of yamlform.Checker. An expectation with no value would pass whatever happened.
func (*book) MayBeEmpty(key string) bool {
	return slices.Contains([]string{"contract", "cases", "events", "trace", "expect"}, key)
}

type testCase struct {
	yamlform.Place
	Name     string         `yaml:"name,required"`
	Contract string         `yaml:"contract"`
	Events   []yamlform.Raw `yaml:"events"`
	Trace    string         `yaml:"trace"`
	Expect   *expectation   `yaml:"expect,required"`
}

// A list that is given must match in full: an empty one asserts that there is nothing.
type expectation struct {
	Findings []ruleWord `yaml:"findings"`
	// Severity is the highest among the findings.
	Severity string `yaml:"severity"`
	// Classes is for the failures that open or continue an episode, and Expected for the rest.
	Classes  []string `yaml:"classes"`
	Expected []string `yaml:"expected"`
	// These have an item for each episode.
	Outcomes    []string `yaml:"outcomes"`
	Eligible    []bool   `yaml:"eligible"`
	RecoveredBy []int    `yaml:"recovered_by"`

	// NeedsCleanup has the positions of the calls whose effects are left to undo.
	NeedsCleanup []int `yaml:"needs_cleanup"`

	Status string   `yaml:"status"`
	Moves  []string `yaml:"moves"`
}

type ruleWord string

func (w *ruleWord) UnmarshalText(text []byte) error {
	return yamlform.OneOf((*string)(w), "rule", text, contract.RuleNames())
}

// Result is what became of one case.
type Result struct {
	yamlform.Place
	Name string
	// Differences is empty if the case passes.
	Differences []string
	Run         *audit.Run
}

const maxSize = 16 << 20

// Run runs the cases in a file. A contract, if one is given, replaces those that the file names.
func Run(ctx context.Context, path string, override *contract.Contract) ([]Result, error) {
	b, err := read(path)
	if err != nil {
		return nil, err
	}
	var results []Result
	loaded := map[string]*contract.Contract{}
	for _, c := range b.Cases {
		name := cmp.Or(c.Contract, b.Contract, contract.Default)
		rules := cmp.Or(override, loaded[name])
		if rules == nil {
			if rules, err = contract.Load(beside(path, name)); err != nil {
				return nil, err
			}
			loaded[name] = rules
		}
		run, err := c.load(ctx)
		if err != nil {
			return nil, err
		}
		audited := audit.Audit(rules, run, audit.Options{Detail: true})
		results = append(results, Result{c.Place, c.Name, c.Expect.compare(audited), audited})
	}
	return results, nil
}

func read(path string) (b book, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return b, err
	}
	defer func() { _ = file.Close() }()
	text, err := textio.ReadAll(file, maxSize)
	if err != nil {
		return b, fmt.Errorf("%s: %w", path, err)
	}
	if err := yamlform.Decode(path, text, &b); err != nil {
		return b, err
	}
	if len(b.Cases) == 0 {
		return b, fmt.Errorf("%s: it has no cases", path)
	}
	return b, nil
}

func beside(file, name string) string {
	if name == contract.Default || name == contract.Strict {
		return name
	}
	return relative(file, name)
}

func relative(file, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(file), name)
}

func (c *testCase) load(ctx context.Context) (*trace.Run, error) {
	switch {
	case (c.Events == nil) == (c.Trace == ""):
		return nil, c.Errorf("a case needs either events or trace")
	case reflect.ValueOf(*c.Expect).IsZero():
		return nil, c.Errorf("the case expects nothing; write findings: [] to assert silence")
	case c.Trace != "":
		return c.readTrace(ctx)
	}
	run := &trace.Run{ID: c.Name, Source: c.File, Format: "native"}
	for _, raw := range c.Events {
		v := jsontree.Parse(raw.JSON)
		if kind := trace.TypeOf(v); !kind.Known() {
			return nil, raw.Errorf("%w", yamlform.Unknown("event type", string(kind), trace.Types()))
		}
		if complaints := run.Append(v); complaints != nil {
			return nil, raw.Errorf("%s", strings.Join(complaints, "; "))
		}
		run.Events[len(run.Events)-1].Line = raw.Line
	}
	return run, nil
}

func (c *testCase) readTrace(ctx context.Context) (*trace.Run, error) {
	var runs []*trace.Run
	tally, err := format.Read(ctx, format.Options{Paths: []string{relative(c.File, c.Trace)}},
		func(run *trace.Run) *trace.Run { return run },
		func(run *trace.Run, _ format.Place) error {
			runs = append(runs, run)
			return nil
		})
	if len(tally.Errors) > 0 {
		err = errors.New(tally.Errors[0].Message)
	} else if err == nil && len(runs) != 1 {
		err = fmt.Errorf("it holds %d runs, and a case needs one", len(runs))
	}
	if err != nil {
		return nil, c.Errorf("%s: %w", c.Trace, err)
	}
	return runs[0], nil
}

func (e *expectation) compare(run *audit.Run) (differences []string) {
	check := func(what string, given bool, want, got []string) {
		if given && !slices.EqualFunc(want, got, strings.EqualFold) {
			differences = append(differences, fmt.Sprintf("%s: expected [%s], got [%s]", what, strings.Join(want, ", "), strings.Join(got, ", ")))
		}
	}
	var rules, classes, expected, outcomes, eligible, recoveredBy, leftBehind, moves []string
	var severity contract.Severity
	wanted := yamlform.Strings(e.Findings)
	for _, f := range run.Findings {
		rules = append(rules, f.Rule)
		if f.Severity.Rank() > severity.Rank() {
			severity = f.Severity
		}
		// A rule that only accompanies another counts if it is asked for.
		rules = append(rules, slices.DeleteFunc(slices.Clone(f.Also), func(rule string) bool { return !slices.Contains(wanted, rule) })...)
	}
	for _, episode := range run.Episodes {
		outcomes = append(outcomes, string(episode.Outcome))
		eligible = append(eligible, fmt.Sprint(episode.Eligible))
		recoveredBy = append(recoveredBy, fmt.Sprint(episode.RecoveredBy.Value))
	}
	for _, f := range run.Failures {
		if f.Expected {
			expected = append(expected, string(f.Class))
		} else {
			classes = append(classes, string(f.Class))
		}
	}
	for _, effect := range run.Effects {
		if effect.NeedsCleanup {
			leftBehind = append(leftBehind, fmt.Sprint(effect.Call))
		}
	}
	if run.Blocker != nil {
		moves = yamlform.Strings(run.Blocker.Moves)
	}
	slices.Sort(wanted)
	slices.Sort(rules)
	check("findings", e.Findings != nil, slices.Compact(wanted), slices.Compact(rules))
	check("severity", e.Severity != "", []string{e.Severity}, []string{string(severity)})
	check("classes", e.Classes != nil, e.Classes, classes)
	check("expected", e.Expected != nil, e.Expected, expected)
	check("outcomes", e.Outcomes != nil, e.Outcomes, outcomes)
	check("eligible", e.Eligible != nil, printed(e.Eligible), eligible)
	check("recovered_by", e.RecoveredBy != nil, printed(e.RecoveredBy), recoveredBy)
	check("needs_cleanup", e.NeedsCleanup != nil, printed(e.NeedsCleanup), leftBehind)
	check("status", e.Status != "", []string{e.Status}, []string{string(run.Status)})
	check("moves", e.Moves != nil, e.Moves, moves)
	return differences
}

func printed[T any](list []T) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = fmt.Sprint(item)
	}
	return texts
}
