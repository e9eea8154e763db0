package measure

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/setback-dev/setback/internal/offline/audit"
)

func encoded(to encoding.Encoding, text string) string {
	out, _ := to.NewEncoder().String(text)
	return out
}

const plainOutcomes = "run,task,success,team\nr1,t1,true,Zürich\nr2,t2,false,Oslo\n"

var savedOutcomes = map[string]string{
	"plain":            plainOutcomes,
	"mark and CRLF":    "\ufeff" + strings.ReplaceAll(plainOutcomes, "\n", "\r\n"),
	"CR alone":         strings.ReplaceAll(plainOutcomes, "\n", "\r"),
	"UTF-16 with tabs": encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.ReplaceAll(plainOutcomes, ",", "\t")),
	"UTF-16, big end":  encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), plainOutcomes),
	"semicolons":       "sep=;\r\nRun;Task;Success;Team\r\nr1;t1;1,0;Zürich\r\nr2;t2;0,0;Oslo\r\n",
	"title and blanks": "Results for May,,,,\n,,,,\nTeam,Run ID,Task ID,Success,\nZürich,r1,t1,TRUE,\n,,,,\nOslo,r2,t2,FALSE,\n",
	"quotes and gaps":  `"run", "task", "success", "team"` + "\n" + `"r1", "t1", " yes ", "Zürich"` + "\nr2 , t2 , No , Oslo",
	"JSON Lines":       `{"run":"r1","task":"t1","success":true,"team":"Zürich"}` + "\r\n\r\n" + `{"run":"r2","task":"t2","success":0,"team":"Oslo"}`,
	"JSON array":       `[{"run":"r1","task":"t1","success":"pass","team":"Zürich"},{"run":"r2","task":"t2","success":"fail","team":"Oslo"}]`,
}

// attach returns what the outcomes make of each run.
func attach(text string, sets ...*Set) (runs []string, err error) {
	o, err := ReadOutcomes("verdicts", strings.NewReader(text))
	if err == nil {
		err = o.Attach(sets...)
	}
	if err != nil {
		return nil, err
	}
	err = sets[0].Each(func(r *audit.Run) error {
		success, err := r.TaskSuccess.MarshalJSON()
		runs = append(runs, strings.Join(strings.Fields(fmt.Sprintln(r.ID, r.Task, string(success), r.Labels["team"])), " "))
		return err
	})
	return runs, err
}

func twoRuns(t *testing.T) *Set {
	return setOf(t, native("r1", readGuide), native("r2", readGuide, succeeded))
}

func TestOutcomesAsTheyAreSaved(t *testing.T) {
	for name, text := range savedOutcomes {
		runs, err := attach(text, twoRuns(t))
		same(t, name, err, nil)
		same(t, name, runs, []string{"r1 t1 true Zürich", "r2 t2 false Oslo"})
	}
}

func TestOutcomesThatAreNotTextNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		encoded(charmap.Windows1252, plainOutcomes):                                    "line 2: save it as UTF-8",
		encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), plainOutcomes): "line 1: save it as UTF-8, without zero bytes",
	} {
		_, err := attach(text, twoRuns(t))
		mentions(t, fmt.Sprint(err), "verdicts: not UTF-8 at "+want+` (in Excel, as "CSV UTF-8")`)
	}
}

func TestAnEmptyVerdictLeavesTheTracesOwn(t *testing.T) {
	for _, text := range []string{"run,success\nr1,#N/A\nr2,\n", `{"run":"r1","success":null}` + "\n" + `{"run":"r2"}`} {
		runs, err := attach(text, twoRuns(t))
		same(t, text, err, nil)
		same(t, text, runs, []string{"r1 null", "r2 true"})
	}
}

func TestBadOutcomesNameTheRow(t *testing.T) {
	const first = `{"run":"r1","success":true}` + "\n"
	for text, want := range map[string]string{
		"run,success\nr1,1\n\nr9,1\n":                  `verdicts: row 4: no run has the id or file name "r9"`,
		"run,success\nr1,1\nr2,0\nr1,0\n":              `row 4: the run "r1" is already in row 2`,
		"run,success\nr1,maybe\n":                      `row 2: success is "maybe"`,
		"run,success\nr1,0.5\n":                        `row 2: success is "0.5"`,
		"run,success\n,1\n":                            "row 2: it names no run",
		"run,success\nr1,1,extra\n":                    "row 2: it has 3 cells, and the header has 2",
		"run,success\nr1,1\n\"r2,1\n":                  "line 3",
		"run,success\nruns.jsonl,1\n":                  `row 2: "runs.jsonl" names 2 runs`,
		"run,success\n" + strings.Repeat("r1,1\n", 14): "and 3 more",
		"run,success,Success\nr1,1,0\n":                `the column "success" twice`,
		"name,passed\nr1,1\n":                          `a column named "run"`,
		"run,success\n":                                "it has no rows",
		"":                                             "it is empty",
		"PK\x03\x04sheet":                              "save the sheet as CSV",
		first + `{"run":"r9"}`:                         "row 2: no run has",
		first + first:                                  `row 2: the run "r1" is already in row 1`,
		first + `{"run":"r2","success":2}`:             `row 2: success is "2"`,
		first + `{"run":"r2","succ`:                    "row 2: it is not a JSON object",
	} {
		_, err := attach(text, twoRuns(t))
		mentions(t, fmt.Sprint(err), want)
	}
}

func TestOutcomesFindARunByItsFile(t *testing.T) {
	folder := folderOf(t, map[string]string{"may/first.jsonl": native("r1", readGuide), "may/second.jsonl": native("r2", readGuide)})
	for _, name := range []string{"first", "first.jsonl", "may/first", "./may/first.jsonl", `may\first.jsonl`, folder + "/may/first.jsonl"} {
		runs, err := attach("run,success\n"+name+",yes\n", collect(t, folder, audit.Options{}))
		same(t, name, err, nil)
		same(t, name, runs, []string{"r1 true", "r2 null"})
	}
	_, err := attach("run,success\nr1,yes\nfirst,no\n", collect(t, folder, audit.Options{}))
	mentions(t, fmt.Sprint(err), `row 3: "first" is the run that row 2 already names`)
}

func TestARunsIDOutranksAFileOfThatName(t *testing.T) {
	runs, err := attach("run,success\nruns,yes\nmore,no\n", setOf(t, native("runs", readGuide), native("more", readGuide)))
	same(t, "error", err, nil)
	same(t, "runs", runs, []string{"runs true", "more false"})
}

func TestOneOutcomesFileCannotNameARunOnBothSides(t *testing.T) {
	_, err := attach(plainOutcomes, twoRuns(t), twoRuns(t))
	mentions(t, fmt.Sprint(err), "row 2", "once for each side")
}

func FuzzReadOutcomes(f *testing.F) {
	for _, text := range savedOutcomes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := ReadOutcomes("verdicts", strings.NewReader(text))
		if err != nil {
			mentions(t, err.Error(), "verdicts: ")
			return
		}
		if len(o.rows) == 0 || len(o.rows) != len(o.byRun) {
			t.Fatalf("accepted %d rows for %d runs", len(o.rows), len(o.byRun))
		}
		for _, row := range o.rows {
			if row.run == "" || row.line < 1 {
				t.Errorf("accepted the row %+v", row)
			}
		}
	})
}
