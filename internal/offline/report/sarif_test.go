package report_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/offline/report"
)

type sarifText struct{ Text string }

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string
			Rules []struct {
				ID                                      string
				ShortDescription, FullDescription, Help sarifText
			}
		}
	}
	Invocations []struct {
		ExecutionSuccessful        bool
		ToolExecutionNotifications []struct{ Message sarifText }
	}
	Results []struct {
		RuleID, Level       string
		RuleIndex           int
		Message             sarifText
		PartialFingerprints map[string]string
		Locations           []struct {
			PhysicalLocation struct {
				ArtifactLocation struct{ URI string }
				Region           struct{ StartLine int }
			}
		}
	}
}

func parseSARIF(t *testing.T, text string) sarifRun {
	t.Helper()
	file := parseJSON[struct {
		Version string
		Runs    []sarifRun
	}](t, text)
	if file.Version != "2.1.0" || len(file.Runs) != 1 || file.Runs[0].Results == nil {
		t.Fatalf("not one run of SARIF 2.1.0 with results:\n%.2000s", text)
	}
	return file.Runs[0]
}

func TestSARIFHasWhatCodeScanningNeeds(t *testing.T) {
	inScratchFolder(t)
	got := parseSARIF(t, setback(t, 0, "audit", "./"+writeTrace(t, "run #1.jsonl", mixedRuns()...), "--format", "sarif"))
	for _, rule := range got.Tool.Driver.Rules {
		if rule.ShortDescription.Text == "" || rule.FullDescription.Text == "" || rule.Help.Text == "" {
			t.Errorf("rule %s lacks a text", rule.ID)
		}
	}
	var results []string
	for _, r := range got.Results {
		at := r.Locations[0].PhysicalLocation
		results = append(results, fmt.Sprintf("%s %s %s:%d", r.RuleID, r.Level, at.ArtifactLocation.URI, at.Region.StartLine))
		if got.Tool.Driver.Rules[r.RuleIndex].ID != r.RuleID || r.PartialFingerprints["setback/v1"] == "" {
			t.Errorf("wrong rule index or no fingerprint: %+v", r)
		}
	}
	if diff := cmp.Diff([]string{"blind_retry warning run%20%231.jsonl:13", "unsafe_retry error run%20%231.jsonl:17"}, results); diff != "" {
		t.Error(diff)
	}
}

func TestSARIFGivesAnAbsolutePathAsAFileURI(t *testing.T) {
	trace := writeTrace(t, filepath.Join(t.TempDir(), "t.jsonl"), recklessRun("r"))
	uri := parseSARIF(t, setback(t, 0, "audit", trace, "--format", "sarif")).Results[0].Locations[0].PhysicalLocation.ArtifactLocation.URI
	if !strings.HasPrefix(uri, "file:///") || !strings.HasSuffix(uri, "/t.jsonl") {
		t.Errorf("got %s", uri)
	}
}

func TestSARIFEscapesLinksAndPlaceholders(t *testing.T) {
	inScratchFolder(t)
	out := setback(t, 0, "audit", writeTrace(t, "t.jsonl", stubbornRun("r", "find_page", `see \[here](1) {0}`)), "--format", "sarif")
	mustContain(t, parseSARIF(t, out).Results[0].Message.Text, `see \\\[here\](1) {{0}}`)
}

func TestSARIFLeavesOutTheBaselineAndReportsUnreadableInput(t *testing.T) {
	inScratchFolder(t)
	trace := writeTrace(t, "t.jsonl", mixedRuns()...)
	setback(t, 0, "audit", trace, "--write-baseline", "baseline.json")
	got := parseSARIF(t, setback(t, 2, "audit", trace, writeFile(t, "broken.json", "{"), "--baseline", "baseline.json", "--format", "sarif"))
	if invocation := got.Invocations[0]; len(got.Results) != 0 || invocation.ExecutionSuccessful || len(invocation.ToolExecutionNotifications) != 1 {
		t.Errorf("%d results, and %+v", len(got.Results), invocation)
	}
}

func TestSARIFKeepsTheGravestWithinTheLimit(t *testing.T) {
	const limit = 25_000
	one := &audit.Run{ID: "r", Findings: make([]audit.Finding, limit+2)}
	for i := range one.Findings {
		one.Findings[i] = audit.Finding{Rule: "blind_retry", Severity: contract.Medium}
	}
	one.Findings[limit+1].Severity = contract.Critical
	r := &report.Report{Measures: &measure.Measures{}, Each: func(visit func(*audit.Run) error) error { return visit(one) }}
	r.Summary.Findings = measure.Findings{Total: limit + 2, BySeverity: map[contract.Severity]int{contract.Medium: limit + 1, contract.Critical: 1}}
	var out strings.Builder
	if err := r.Write(&out, report.Options{Format: report.SARIF}); err != nil {
		t.Fatal(err)
	}
	got := parseSARIF(t, out.String())
	if len(got.Results) != limit || got.Results[limit-1].Level != "error" {
		t.Errorf("%d results, want %d that end with the critical one", len(got.Results), limit)
	}
	mustContain(t, got.Invocations[0].ToolExecutionNotifications[0].Message.Text, "left out", ": 2.")
}
