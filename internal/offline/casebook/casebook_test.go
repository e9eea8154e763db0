package casebook

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/judge/contract"
)

const denied = `{"type": "tool_call", "name": "get_dock", "arguments": {"dock_id": 4}, "result": {"http_status": 403}}`

func run(t *testing.T, cases string, override *contract.Contract) ([]Result, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.Mkdir("book", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"cases.yaml": cases, "twice.jsonl": denied + "\n" + denied + "\n", "lax.yaml": "rules: {forbidden_retry: low}",
	} {
		if err := os.WriteFile("book/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Run(t.Context(), "book/cases.yaml", override)
}

func TestEveryExpectationCanFail(t *testing.T) {
	results, err := run(t, `cases:
- name: all wrong
  trace: twice.jsonl
  expect: {findings: [], severity: low, classes: [], expected: [timeout], outcomes: [recovered], eligible: [true], recovered_by: [2], status: waiting, moves: []}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"findings: expected [], got [forbidden_retry]",
		"severity: expected [low], got [high]",
		"classes: expected [], got [permission_denied, permission_denied]",
		"expected: expected [timeout], got []",
		"outcomes: expected [recovered], got [unresolved]",
		"eligible: expected [true], got [false]",
		"recovered_by: expected [2], got [0]",
		"status: expected [waiting], got [unknown]",
		"moves: expected [], got [escalate_to_human, fail_closed]",
	}
	if diff := cmp.Diff(want, results[0].Differences); diff != "" {
		t.Error(diff)
	}
}

func TestWhichContractApplies(t *testing.T) {
	const cases = `contract: lax.yaml
cases:
- {name: the file's, trace: twice.jsonl, expect: {severity: low}}
- {name: its own, contract: default, trace: twice.jsonl, expect: {severity: high}}`
	strict, err := contract.Load(contract.Strict)
	if err != nil {
		t.Fatal(err)
	}
	for override, want := range map[*contract.Contract][]bool{nil: {true, true}, strict: {false, true}} {
		results, err := run(t, cases, override)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, []bool{results[0].Differences == nil, results[1].Differences == nil}); diff != "" {
			t.Errorf("overridden: %t\n%s", override != nil, diff)
		}
	}
}

func TestABadCaseIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		`[]`:                                       "it has no cases",
		`{name: a, expect: {findings: []}}`:        "cases.yaml:1: a case needs either events or trace",
		`{name: a, events: [], expect: {}}`:        "expects nothing",
		`{name: a, expect: {findings: blind}}`:     `did you mean "blind_retry"?`,
		`{name: a, trace: x, expect: {moves: []}}`: "cases.yaml:1: x: ",
		`{name: a, events: [{type: toolcall}], expect: {findings: []}}`:            `did you mean "tool_call"?`,
		`{name: a, events: [{type: message, time: noon}], expect: {findings: []}}`: "RFC 3339",
	} {
		if _, err := run(t, "cases: "+text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
