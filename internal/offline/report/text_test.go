package report_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/surface/cli"
)

func TestTheTextReportFitsTwoScreens(t *testing.T) {
	inScratchFolder(t)
	long := strings.Repeat("many words ", 60)
	runs := slices.Concat(many(40, recklessRun), everywhere(long))
	for i := range 60 {
		runs = append(runs, respeltRun(fmt.Sprint("respelt-", i), i%20), stubbornRun(fmt.Sprint("stubborn-", i), fmt.Sprint("find_", i/2), long))
		writeFile(t, fmt.Sprint("broken", i, ".jsonl"), `{"run_id":"x","type":"user_message"}`+"\n{\"type\":\"tool_call\",\n")
		writeFile(t, fmt.Sprint("torn", i, ".json"), "{")
	}
	writeTrace(t, "t.jsonl", runs...)
	var out bytes.Buffer
	cli.Run(t.Context(), []string{"audit", ".", "--by", "task", "--fail-on", "low"}, cli.Streams{Out: &out, Err: &out})
	if lines := strings.Count(out.String(), "\n"); lines > 80 {
		t.Errorf("%d lines:\n%s", lines, &out)
	}
	rest := out.String()
	for _, part := range []string{"Summary", "Gate FAILED", "unsafe retry", "more of critical severity", "1. `send_payment`", "3. `python`", "python3", "Next", "setback explain p-"} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", part, &out)
		}
	}
	all := setback(t, 0, "audit", "t.jsonl", "--all")
	total := parseJSON[struct {
		Summary struct{ Findings struct{ Total int } }
	}](t, setback(t, 0, "audit", "t.jsonl", "--format", "json")).Summary.Findings.Total
	if listed := strings.Count(all, "● Failure:"); listed != total || total < 100 {
		t.Errorf("--all lists %d of %d findings", listed, total)
	}
}

func TestAProblemIsExplainedByItsID(t *testing.T) {
	inScratchFolder(t)
	trace := writeTrace(t, "t.jsonl", respeltRun("a", 0), respeltRun("b", 3), respeltRun("c", 9), recklessRun("d"))
	type problem struct{ ID, Title string }
	want := parseJSON[struct{ Problems []problem }](t, setback(t, 0, "audit", trace, "--format", "json")).Problems[1]
	text := setback(t, 0, "explain", want.ID, trace)
	mustContain(t, text, want.Title, "worked in 3 of 3", "2031-05-04", "t.jsonl:10", "$ python sync.py", "$ python3 sync.py")
	mustLack(t, text, "send_payment")
	if got := parseJSON[problem](t, setback(t, 0, "explain", want.ID[:7], trace, "--format", "json")); got != want {
		t.Errorf("the start of the id gives %v, want %v", got, want)
	}
	setback(t, 2, "explain", "p-0000000000", trace)
}

func TestAFewEntriesThatWereSeenDoNotPassForAll(t *testing.T) {
	inScratchFolder(t)
	for opened, want := range map[int][2]string{
		0:  {"not measurable: 18 of 18 still unseen", `{"measured":0,"median":null,"p90":null,"mean":null}`},
		9:  {"not measurable: 9 of 18 still unseen", `{"measured":9,"median":null,"p90":null,"mean":null}`},
		10: {"8 of 18 still unseen, median 90s", `{"measured":10,"median":90,"p90":null,"mean":null}`},
		17: {"1 of 18 still unseen, median 90s", `{"measured":17,"median":90,"p90":90,"mean":null}`},
		18: {"18 told, median 90s", `{"measured":18,"median":90,"p90":90,"mean":90}`},
	} {
		made := 0
		trace := writeTrace(t, "t.jsonl", many(18, func(id string) events {
			made++
			return escalatedRun(id, made <= opened)
		})...)
		for _, format := range []string{"text", "markdown", "html"} {
			mustContain(t, setback(t, 0, "audit", trace, "--all", "--format", format), want[0])
		}
		mustContain(t, strings.Join(strings.Fields(setback(t, 0, "audit", trace, "--format", "json")), ""), `"seconds_to_person":`+want[1])
		if unseen := strings.Count(setback(t, 0, "audit", trace, "--format", "csv"), ",true\n"); unseen != 18-opened {
			t.Errorf("with %d opened, %d rows are unseen", opened, unseen)
		}
	}
}
