package report_test

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// parseCSV returns the named columns of each record, joined by "|".
func parseCSV(t *testing.T, text string, columns ...string) (rows []string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		byName, cells := map[string]string{}, []string{}
		for i, name := range records[0] {
			byName[name] = record[i]
		}
		for _, name := range columns {
			cells = append(cells, byName[name])
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
	return rows
}

func TestCSVHasARowForEachRunEpisodeAndFinding(t *testing.T) {
	inScratchFolder(t)
	out := setback(t, 0, "audit", writeTrace(t, "t.jsonl", mixedRuns()[:3]...), "--format", "csv")
	want := []string{
		"run|clean|team=docs|||1||", "run|mended|team=docs|||4||", "episode|mended|team=docs|1|recovered|3||",
		"run|stubborn|team=docs|||2||", "episode|stubborn|team=docs|1|unresolved|1||", "finding|stubborn|team=docs|1||||blind_retry",
	}
	if diff := cmp.Diff(want, parseCSV(t, out, "kind", "run", "labels", "episode", "outcome", "tool_calls", "tokens", "rule")); diff != "" {
		t.Error(diff)
	}
}

func TestCSVDefusesFormulas(t *testing.T) {
	inScratchFolder(t)
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1+2": "'-1+2", "@SUM(A1)": "'@SUM(A1)", "\t =1": "'=1", "＝1": "'＝1",
		"a;=1+1": "a;'=1+1", `a;"=1"`: `a;"'=1"`, "a=1, \"b\" c": `a=1, "b" c`,
	} {
		out := setback(t, 0, "audit", writeTrace(t, "t.jsonl", stubbornRun(text, "find_page", text)), "--format", "csv")
		if got := parseCSV(t, out, "run", "message")[1]; got != want+"|"+want {
			t.Errorf("%q gives %q, want %q twice", text, got, want)
		}
	}
}

func TestCSVKeepsNegativeNumbers(t *testing.T) {
	inScratchFolder(t)
	out := setback(t, 0, "compare", writeTrace(t, "a.jsonl", many(6, mendedRun)...), writeTrace(t, "b.jsonl", many(6, cleanRun)...), "--format", "csv")
	mustContain(t, fmt.Sprintln(parseCSV(t, out, "measure", "a", "b", "difference")), "recovery_calls_per_task|3|0|-3 ")
}
