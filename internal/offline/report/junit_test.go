package report_test

import (
	"encoding/xml"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

// parseJUnit returns each case's result, having checked the counts against them.
func parseJUnit(t *testing.T, text string) map[string]string {
	t.Helper()
	type problem struct {
		Type string `xml:"type,attr"`
	}
	var file struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suite struct {
			junitCounts
			Cases []struct {
				Name    string   `xml:"name,attr"`
				Failure *problem `xml:"failure"`
				Error   *problem `xml:"error"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	results, counted := map[string]string{}, junitCounts{Tests: len(file.Suite.Cases)}
	for _, c := range file.Suite.Cases {
		switch {
		case c.Failure != nil:
			results[c.Name], counted.Failures = "failure "+c.Failure.Type, counted.Failures+1
		case c.Error != nil:
			results[c.Name], counted.Errors = "error", counted.Errors+1
		default:
			results[c.Name] = "pass"
		}
	}
	if file.junitCounts != counted || file.Suite.junitCounts != counted {
		t.Errorf("the file says %+v and the suite %+v, but the cases are %+v", file.junitCounts, file.Suite.junitCounts, counted)
	}
	return results
}

func TestJUnitFailsRunsFromTheChosenSeverity(t *testing.T) {
	inScratchFolder(t)
	trace := writeTrace(t, "t.jsonl", mixedRuns()...)
	want := map[string]string{"clean": "pass", "mended": "pass", "stubborn": "failure blind_retry", "reckless": "failure unsafe_retry"}
	if diff := cmp.Diff(want, parseJUnit(t, setback(t, 0, "audit", trace, "--format", "junit"))); diff != "" {
		t.Error(diff)
	}
	want["stubborn"], want["fail-on"], want["broken.json"] = "pass", "failure ", "error"
	out := setback(t, 2, "audit", trace, writeFile(t, "broken.json", "{"), "--format", "junit", "--fail-on", "high")
	if diff := cmp.Diff(want, parseJUnit(t, out)); diff != "" {
		t.Error(diff)
	}
	mustContain(t, out, "<system-out>medium: Blind retry")
}

func TestJUnitNamesTheGravestFinding(t *testing.T) {
	inScratchFolder(t)
	both := run("both", true, append(stubbornRun("", "find_page", "rejected")[1:4], recklessRun("")[1:3]...)...)
	if got := parseJUnit(t, setback(t, 0, "audit", writeTrace(t, "t.jsonl", both), "--format", "junit"))["both"]; got != "failure unsafe_retry" {
		t.Errorf("got %q", got)
	}
}

func TestJUnitKeepsMarkupAsText(t *testing.T) {
	inScratchFolder(t)
	const markup = `"/><testcase name="x"/>]]>&amp;`
	out := setback(t, 0, "audit", writeTrace(t, "t.jsonl", stubbornRun(markup+"\uffff\x01", markup, markup+"\ufffe")), "--format", "junit")
	if diff := cmp.Diff(map[string]string{markup + "\ufffd\ufffd": "failure blind_retry"}, parseJUnit(t, out)); diff != "" {
		t.Error(diff)
	}
}

func TestJUnitFailsARegressedMeasure(t *testing.T) {
	inScratchFolder(t)
	worse := many(30, func(id string) events { return stubbornRun(id, "find_page", "rejected") })
	results := parseJUnit(t, setback(t, 0, "compare", writeTrace(t, "a.jsonl", many(30, mendedRun)...), writeTrace(t, "b.jsonl", worse...), "--format", "junit"))
	if results["recovery_rate"] != "failure " || results["eligible_episodes_per_task"] != "pass" {
		t.Errorf("got %v", results)
	}
}
