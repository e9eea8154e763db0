package report_test

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var updateFields = flag.Bool("update-fields", false, "rewrite testdata/fields.txt")

// A shape that occurs in many places is listed once, under the name that docs/reference/reports.md gives it.
var shapes = map[string]*regexp.Regexp{
	"summary": regexp.MustCompile(`\.summary$|^compare\.[ab]$`),
	"effort":  regexp.MustCompile(`^(run|trouble|problem)\.effort$|\[\]\.effort$|\.effort\.total$`),
	"spread":  regexp.MustCompile(`\.effort\.(eligible|recovered)\.\w+$|\.escalation\.\w+$`),
	"record":  regexp.MustCompile(`\.record$`),
	"input":   regexp.MustCompile(`\.input$`),
	"trouble": regexp.MustCompile(`\.trouble\[\]$`),
	"problem": regexp.MustCompile(`^(audit|.*_detail)\.problems\[\]$`),
	"run":     regexp.MustCompile(`\.runs\[\]$`),
}

func collectFields(fields map[string]bool, path string, value any) {
	switch v := value.(type) {
	case object:
		for name, places := range shapes {
			if places.MatchString(path) {
				path = name
			}
		}
		for name, member := range v {
			// A label's name is the user's.
			if !strings.HasSuffix(path, ".labels") {
				fields[path+"."+name] = true
				collectFields(fields, path+"."+name, member)
			}
		}
	case []any:
		for _, item := range v {
			collectFields(fields, path+"[]", item)
		}
	}
}

// Scripts depend on these names. One may be added; removing or renaming one needs a new "version".
func TestJSONFieldNames(t *testing.T) {
	golden, err := filepath.Abs("testdata/fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	inScratchFolder(t)
	probe := run("probe", true, call("bash", object{"command": "grep -q draft notes.txt"}, object{"status": "error", "exit_code": 1}))
	probe[0]["parent_run_id"], probe[1]["time"] = "clean", "soon"
	probe[0]["gaps"] = []string{"what was said: only calls were recorded"}
	reworded := run("reworded", true, call("find_page", object{"page": "indx"}, failed("not found")), call("find_page", object{"page": "index"}, succeeded))
	placed := respeltRun("placed", 9)
	placed[0]["project"] = "/srv/handbook"
	trace := writeTrace(t, "t.jsonl", append(mixedRuns(), probe, reworded, placed, guardedRun("guarded"), escalatedRun("unseen", false), respeltRun("early", 0), respeltRun("later", 1))...)
	partial := writeTrace(t, "partial.jsonl", runWithLostResult("lost"))
	setback(t, 0, "audit", trace, "--write-baseline", "baseline.json")

	fields := map[string]bool{}
	for root, outputs := range map[string][]string{
		"audit": {
			setback(t, 2, "audit", trace, writeFile(t, "broken.json", "{"), "--format", "json", "--by", "team", "--focus", "*", "--baseline", "baseline.json"),
			setback(t, 0, "explain", trace, partial, "--format", "json"),
		},
		"compare": {setback(t, 0, "compare", trace, trace, "--format", "json", "--fail-on-regression"), setback(t, 0, "compare", trace, partial, "--format", "json")},
	} {
		for _, out := range outputs {
			collectFields(fields, root, parseJSON[any](t, out))
		}
	}
	got := slices.Sorted(maps.Keys(fields))
	if *updateFields {
		writeFile(t, golden, strings.Join(got, "\n")+"\n")
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Fields(string(want)), got); diff != "" {
		t.Errorf("fields (-promised +written); to promise new ones, run with -update-fields:\n%s", diff)
	}
}

func TestJSONWritesEmptyListsAndMissingFigures(t *testing.T) {
	inScratchFolder(t)
	parsed := parseJSON[struct {
		Version        int
		Gates, Trouble []any
		Runs           []object
	}](t, setback(t, 0, "audit", writeTrace(t, "t.jsonl", cleanRun("clean")), "--format", "json"))
	if parsed.Version != 1 || parsed.Gates == nil || parsed.Trouble == nil || len(parsed.Runs) != 1 {
		t.Fatalf("got %+v", parsed)
	}
	for name, want := range (object{
		"effects": []any{}, "failures": []any{}, "episodes": []any{}, "findings": []any{}, "prevented": []any{}, "cannot_judge": []any{},
		"cost_usd": nil, "seconds": nil, "tokens": object{"input": nil, "output": nil},
	}) {
		if got, present := parsed.Runs[0][name]; !present || !cmp.Equal(got, want) {
			t.Errorf("%s is %#v, want %#v", name, got, want)
		}
	}
}
