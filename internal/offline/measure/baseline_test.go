package measure

import (
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/offline/audit"
)

func baselineOf(t testing.TB, set *Set) string {
	t.Helper()
	var text strings.Builder
	if err := set.WriteBaseline(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestBaselineSurvivesAMoveAndCatchesANewFinding(t *testing.T) {
	baseline, err := ReadBaseline(strings.NewReader(baselineOf(t, setOf(t, native("monday", denied, denied)))))
	if err != nil {
		t.Fatal(err)
	}
	moved := native("tuesday", readGuide, at(1, denied)+`,"id":"call-8"`, at(2, denied))
	otherTool := strings.ReplaceAll(denied, "get_ledger", "get_payroll")
	for name, c := range map[string]struct {
		runs string
		want []Count
	}{
		"moved":        {moved, []Count{}},
		"another rule": {moved + native("new", shipFails, shipFails), []Count{{"blind_retry", 1}}},
		"another tool": {moved + native("new", otherTool, otherTool), []Count{{"forbidden_retry", 1}}},
	} {
		set := collect(t, folderOf(t, map[string]string{"elsewhere/renamed.jsonl": c.runs}), audit.Options{})
		accept(t, set, baseline)
		found := measured(t, set, "").Summary.Findings
		same(t, name, found.ByRule, c.want)
		same(t, name+": accepted", found.Baselined, 1)
	}
}

func TestBaselineIgnoresTheOrderOfRuns(t *testing.T) {
	locked, stuck := native("locked", denied, denied), native("stuck", shipFails, shipFails)
	text := baselineOf(t, setOf(t, locked, stuck))
	mentions(t, text, "forbidden_retry", "blind_retry")
	same(t, "baseline", baselineOf(t, setOf(t, stuck, locked)), text)
}

func TestBadBaselines(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "not a baseline",
		`{"version":1,"runs":[]}`: "write one with --write-baseline",
		`{"setback_baseline":1,"failed_calls":[{"count":1}]}`: "entry 1 of failed_calls",
		`{"setback_baseline":2}`:                              "has version 2",
		`{"setback_baseline":1,"find`:                         "not a baseline",
	} {
		_, err := ReadBaseline(strings.NewReader(text))
		mentions(t, fmt.Sprint(err), want)
	}
}

func FuzzReadBaseline(f *testing.F) {
	f.Add(baselineOf(f, setOf(f, native("locked", denied, denied))))
	f.Add("\ufeff" + `{"setback_baseline":1,"findings":[null,{"fingerprint":""}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		b, err := ReadBaseline(strings.NewReader(text))
		if (b == nil) == (err == nil) {
			t.Fatalf("got %v and %v", b, err)
		}
		if b.has("") {
			t.Error("it accepts a finding without a fingerprint")
		}
	})
}
