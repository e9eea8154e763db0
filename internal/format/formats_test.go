package format_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/testing/fixtures"
)

func fixtureBytes(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "formats", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// cleanRuns reads files with these contents, whose names give nothing away, and fails on any complaint.
func cleanRuns(t testing.TB, opts format.Options, contents ...[]byte) (runs []*trace.Run) {
	t.Helper()
	folder := t.TempDir()
	for i, data := range contents {
		path := filepath.Join(folder, "file-"+string(rune('a'+i)))
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		opts.Paths = append(opts.Paths, path)
	}
	tally, err := format.Read(t.Context(), opts, func(run *trace.Run) *trace.Run { return run }, func(run *trace.Run, _ format.Place) error {
		runs = append(runs, run)
		return nil
	})
	if err != nil || len(tally.Errors)+len(tally.Warnings) > 0 {
		t.Fatalf("reading gave %v, errors %v, warnings %v", err, tally.Errors, tally.Warnings)
	}
	return runs
}

func soleRun(t testing.TB, opts format.Options, contents ...[]byte) *trace.Run {
	t.Helper()
	runs := cleanRuns(t, opts, contents...)
	if len(runs) != 1 {
		t.Fatalf("got %d runs, want 1", len(runs))
	}
	return runs[0]
}

var contractForFixtures = sync.OnceValue(func() *contract.Contract {
	c, err := contract.Load(contract.Default)
	if err != nil {
		panic(err)
	}
	return c
})

func auditByDefault(run *trace.Run) *audit.Run {
	return audit.Audit(contractForFixtures(), run, audit.Options{Detail: true})
}

// verdicts is the part of an audit that must not depend on who recorded the run.
type verdicts struct {
	Calls    int
	Failures []failure.Class
	Episodes []audit.Outcome
	Findings []string
}

func verdictsOf(a *audit.Run) verdicts {
	v := verdicts{Calls: a.ToolCalls}
	for _, f := range a.Failures {
		v.Failures = append(v.Failures, f.Class)
	}
	for _, e := range a.Episodes {
		v.Episodes = append(v.Episodes, e.Outcome)
	}
	for _, f := range a.Findings {
		v.Findings = append(v.Findings, f.Rule)
	}
	return v
}

var correctedOnce = verdicts{Calls: 2, Failures: []failure.Class{failure.SchemaError}, Episodes: []audit.Outcome{audit.Recovered}}

func TestEveryFormatHasAFixture(t *testing.T) {
	var folders []string
	for _, fixture := range fixtures.All(t) {
		folders = append(folders, fixture.Format)
	}
	if diff := cmp.Diff(format.Names(), slices.Compact(folders)); diff != "" {
		t.Errorf("formats (-registered +with a folder in testdata/formats):\n%s", diff)
	}
}

func TestEveryFormatTellsTheSameStory(t *testing.T) {
	for _, fixture := range fixtures.All(t) {
		t.Run(fixture.Name, func(t *testing.T) {
			run := soleRun(t, format.Options{}, fixture.Data)
			if run.Format != fixture.Format {
				t.Errorf("detected %s, want %s", run.Format, fixture.Format)
			}
			a := auditByDefault(run)
			if diff := cmp.Diff(correctedOnce, verdictsOf(a)); diff != "" {
				t.Errorf("verdicts (-want +got):\n%s", diff)
			}
			got := fixtures.Recording{Outcome: a.TaskSuccess.Value, Tokens: trace.Tokens{Input: a.Tokens.Input.Value, Output: a.Tokens.Output.Value}}
			calls := [][2]string{{"13", "13 is out of range"}, {"12", "412 units"}}
			for _, e := range run.Events {
				got.Prompt = got.Prompt || e.Type == trace.UserMessage && e.Text == "What did we sell in December?"
				got.Answer = got.Answer || e.Type == trace.FinalAnswer && e.Text == "December sales were 412 units."
				if e.Type != trace.ToolCall || len(calls) == 0 {
					continue
				}
				if c := e.Call; !strings.Contains(c.Arguments, calls[0][0]) || c.Result == nil || !strings.Contains(c.Result.Text(), calls[0][1]) {
					t.Errorf("call %s gave %+v, want %q", c.Arguments, c.Result, calls[0])
				}
				calls = calls[1:]
			}
			if diff := cmp.Diff(fixture.Want, got); diff != "" {
				t.Errorf("recording (-want +got; the folder's EXPECTED file can say what is wanted):\n%s", diff)
			}
		})
	}
}

func TestNamingTheFormatReadsTheSameRun(t *testing.T) {
	for _, fixture := range fixtures.All(t) {
		detected, named := soleRun(t, format.Options{}, fixture.Data), soleRun(t, format.Options{Format: fixture.Format}, fixture.Data)
		if diff := cmp.Diff(asNative(detected), asNative(named)); diff != "" {
			t.Errorf("%s (-detected +named):\n%s", fixture.Name, diff)
		}
	}
}

func TestConvertingKeepsTheVerdicts(t *testing.T) {
	for _, fixture := range fixtures.All(t) {
		run := soleRun(t, format.Options{}, fixture.Data)
		want, got := auditByDefault(run), auditByDefault(soleRun(t, format.Options{}, []byte(asNative(run))))
		facts := func(a *audit.Run) []any {
			return []any{a.ID, a.Status, a.Labels, a.Tokens, a.Episodes, a.CannotJudge, verdictsOf(a)}
		}
		if diff := cmp.Diff(facts(want), facts(got)); diff != "" {
			t.Errorf("%s (-original +converted):\n%s", fixture.Name, diff)
		}
	}
}

func TestAResumedRunStaysOneRun(t *testing.T) {
	run := soleRun(t, format.Options{}, []byte(`{"type":"run_start","run_id":"a","task_id":"sales"}
{"type":"tool_call","name":"get_sales"}
{"type":"run_start","run_id":"a","resumed":true}
{"type":"tool_call","name":"get_sales"}`))
	if converted := soleRun(t, format.Options{}, []byte(asNative(run))); converted.Task != "sales" || len(converted.Events) != 4 {
		t.Errorf("want the task and all four events, got:\n%s", asNative(converted))
	}
}

// asNative shows everything in a run but where it was read from.
func asNative(run *trace.Run) string {
	return string(run.AppendNative(nil, func(_, text string) string { return text }))
}
