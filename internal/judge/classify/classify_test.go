package classify

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/unwrap"
)

func TestFragment(t *testing.T) {
	table, err := os.ReadFile("testdata/errors.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		cells := strings.SplitN(line, "|", 4)
		in := Input{Origin: Origin(strings.TrimSpace(cells[0])), Text: strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(strings.TrimSpace(cells[3]))}
		if code, err := strconv.Atoi(strings.TrimSpace(cells[1])); err == nil && in.Origin == Shell {
			in.ExitCode = &code
		} else {
			in.HTTPStatus = code
		}
		if got, want := cmp.Or(string(Fragment(in).Class), "none"), strings.TrimSpace(cells[2]); got != want {
			t.Errorf("%q: got %s, want %s", in.Text, got, want)
		}
	}
}

func TestHeadersTellARateLimitFromADenial(t *testing.T) {
	in := Input{HTTPStatus: 403, Text: "Forbidden"}
	if got := Result(in).Class; got != failure.PermissionDenied {
		t.Errorf("without headers: got %s", got)
	}
	in.Headers = map[string]string{"x-ratelimit-remaining": "0"}
	if got := Result(in).Class; got != failure.RateLimited {
		t.Errorf("with no requests remaining: got %s", got)
	}
}

func TestUnflaggedResults(t *testing.T) {
	table, err := os.ReadFile("testdata/unflagged.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		want, text, isRow := strings.Cut(strings.TrimSpace(line), " | ")
		if !isRow || strings.HasPrefix(line, "#") {
			continue
		}
		got := Result(Input{Origin: Tool, Text: strings.NewReplacer(`\\n`, `\n`, `\n`, "\n").Replace(text)})
		if cmp.Or(string(got.Class), "none") != want || got.Hidden != (want != "none") {
			t.Errorf("%s: got %q, want %s", text, got.Class, want)
		}
	}
}

func TestAnErrorThatWasAskedForIsNone(t *testing.T) {
	in := Input{Text: "Error: pump stalled (dock 4)", Arguments: `{"query":"pump"}`}
	if Result(in).Class == "" {
		t.Error("the tool's own error was missed")
	}
	in.Arguments = `{"query":"Error: pump"}`
	if got := Result(in).Class; got != "" {
		t.Errorf("a search's hit: got %s", got)
	}
}

// Long data is spared the parse, which must not lose an error that is stated at one of its ends.
func TestAnErrorIsFoundBesideLongData(t *testing.T) {
	table, err := os.ReadFile("testdata/unflagged.txt")
	if err != nil {
		t.Fatal(err)
	}
	data := `"manifest": "` + strings.Repeat("crate ", 2*outcomeWindow) + `"`
	for line := range strings.Lines(string(table)) {
		_, fields, isObject := strings.Cut(strings.TrimSpace(line), ` | {"`)
		if !isObject || !strings.HasSuffix(fields, "}") {
			continue
		}
		fields = `"` + strings.TrimSuffix(fields, "}")
		for _, text := range []string{"{" + fields + ", " + data + "}", "{" + data + ", " + fields + "}"} {
			in, content := Input{Origin: Tool, Text: text}, unwrap.Open(text)
			if got, want := Result(in).Class, in.verdictOnContent(&content).Class; got != want {
				t.Errorf("%s: got %q, and %q when it is parsed", fields, got, want)
			}
		}
	}
	if !isPlainRecord("{" + data + "}") {
		t.Error("data alone is parsed")
	}
}

func TestEveryOutcomeFieldIsMarked(t *testing.T) {
	data := `"manifest": "` + strings.Repeat("crate ", 2*outcomeWindow) + `"`
	for _, name := range outcomeFields() {
		if isPlainRecord("{" + data + `, "` + name + `": true}`) {
			t.Errorf("long data that ends in %q is not parsed", name)
		}
	}
}

func TestTheModelAnswersOnlyWhereExactSignalsDoNot(t *testing.T) {
	const noBoat = "No se pudo encontrar el barco."
	for _, c := range []struct {
		name    string
		in      Input
		class   failure.Class
		learned bool
	}{
		{"words alone", Input{Text: noBoat}, failure.NotFound, true},
		{"a status", Input{Text: noBoat, HTTPStatus: 503}, failure.TransientInfrastructure, false},
		{"a code", Input{Text: `{"code":"rate_limit_exceeded","message":"` + noBoat + `"}`}, failure.RateLimited, false},
		{"a specific phrase", Input{Text: noBoat + " (permission denied)"}, failure.PermissionDenied, false},
		{"a cause after a preamble", Input{Text: "Der Bericht konnte nicht gespeichert werden. Der Datenträger ist voll."}, failure.QuotaExhausted, true},
		{"no cause", Input{Text: "La operación falló."}, failure.Unknown, false},
		{"no error's words", Input{Text: "zebra quartz"}, failure.Unknown, false},
	} {
		c.in.Flagged = true
		if got := Result(c.in); got.Class != c.class || got.Learned != c.learned {
			t.Errorf("%s: got %s (learned: %v)", c.name, got.Class, got.Learned)
		}
	}
}

func TestCommand(t *testing.T) {
	for _, c := range []struct {
		name, line string
		exit       int
		output     string
		class      failure.Class
		culprit    string
	}{
		{"tail hides a failing test", "go test ./a | tail", 0, "--- FAIL: TestA (0.00s)\nFAIL", failure.CheckFailed, "go test"},
		{"or-true hides a missing program", "lintme src || true", 0, "bash: line 1: lintme: command not found", failure.MissingDependency, "lintme src"},
		{"a later command hides a crash", "python a.py; echo done", 0, "Traceback (most recent call last):\nValueError: x\ndone", failure.ExecutionError, "a.py"},
		{"the program is blamed before a folder in its path", "cd /app && /app/bin/tool", 127, "bash: /app/bin/tool: No such file or directory", failure.MissingDependency, "tool"},
		{"the runner's summary wins", "pytest | tail -30", 0, "Traceback (most recent call last):\nValueError: logged\n3 passed in 1s", "", ""},
		{"a log is only read", "cat ci.log | tail", 0, "--- FAIL: TestA\nbash: make: command not found", "", ""},
		{"a search only quotes", "grep -r FAILED logs | head", 0, "FAILED tests/a.py::b", "", ""},
		{"an unmasked zero is believed", "python check.py", 0, "Traceback (most recent call last):\nValueError: caught", "", ""},
		{"pipefail unmasks", "set -o pipefail; make | tee log", 0, "error: printed on purpose", "", ""},
		{"the failing segment is found", "go test ./a && golangci-lint run", 1, "ok  \ta\t0.1s\n2 issues:", failure.CheckFailed, "golangci-lint"},
		{"a program names itself", "mkdir out && cp a.txt out && ls", 1, "cp: cannot stat 'a.txt': No such file or directory", failure.NotFound, "cp"},
		{"no match", "rg TODO src", 1, "", failure.EmptyRetrieval, "rg"},
		{"a runner of no known name", "./suite.sh | tail -3", 0, "Tests: 1 failed, 4 passed", failure.CheckFailed, "suite.sh"},
		{"a script goes on without a program", "./rotate.sh | tail", 0, "sudo: logrotate: command not found\nrotated", failure.MissingDependency, "rotate.sh"},
		{"curl is answered with an error", "curl -s https://port.example/b/7", 0, `{"detail":"Not Found"}`, failure.NotFound, "curl"},
		{"curl prints a failing status", "curl -sI https://port.example", 0, "HTTP/2 503\r\nserver: x", failure.TransientInfrastructure, "curl"},
		{"curl fetches a text about errors", "curl -s https://port.example/log", 0, "Error: pump stalled", "", ""},
		{"curl is answered with an empty list", "curl -s https://port.example/b", 0, "[]", "", ""},
		{"a pipe hides a reader's own error", "git show v9 2>&1 | head", 0, "fatal: bad revision 'v9'", failure.NotFound, "git show"},
		{"a service's log opens with an error", "docker logs web | tail", 0, "Error: pump stalled", "", ""},
		{"a complaint in another language", "./setup", 1, "Accès refusé.", failure.PermissionDenied, "setup"},
		{"ordinary output and a failing code", "./report", 1, "12 boats\n3 berths", failure.ExecutionError, "report"},
		{"a shell in another language", "./setup", 1, "Zugriff auf den Pfad wurde verweigert.\nIn Zeile:1 Zeichen:1\n+ ./setup", failure.PermissionDenied, "setup"},
		{"a script's own report is not guessed at", "python check.py", 1, "kept: None\nThe field should have been kept, but it was dropped.\nend of report, with all of its many rows printed above this line", failure.ExecutionError, "check.py"},
		{"a clean check behind a pipe", "./lint.sh | head", 0, "0 issues.", "", ""},
		{"PowerShell names the program that it lacks", "jq .a b.json; Get-Date", 1, "jq: \n  | The term 'jq' is not recognized as a name of a cmdlet.", failure.MissingDependency, "jq"},
		{"a crash's type outweighs its words", "python a.py", 1, "SyntaxError: tabs are not permitted here", failure.ExecutionError, "a.py"},
		{"the interpreter lacks its script", "python3 a.py | tail", 0, "python3: can't open file '/w/a.py': [Errno 2] No such file or directory", failure.NotFound, "a.py"},
		{"PowerShell cannot parse the line", "a && b", 1, "At line:1 char:3\nThe token '&&' is not a valid separator.\n + CategoryInfo : ParserError", failure.ExecutionError, "b"},
		{"colour codes", "npm test | tail", 0, "\x1b[31m2 failing\x1b[0m", failure.CheckFailed, "npm test"},
	} {
		t.Run(c.name, func(t *testing.T) {
			script := shell.Parse(c.line)
			got, culprit := Command(&script, Input{ExitCode: &c.exit, Text: c.output}), ""
			if got.Culprit >= 0 {
				culprit = script.Segments[got.Culprit].Name
			}
			if got.Class != c.class || culprit != c.culprit || got.Hidden != (c.class != "" && c.exit == 0) {
				t.Errorf("got %q in %q (hidden: %v), want %q in %q", got.Class, culprit, got.Hidden, c.class, c.culprit)
			}
		})
	}
}

func TestATerminalToolsOwnError(t *testing.T) {
	for line, want := range map[string]failure.Class{"cd docks && ls": failure.NotFound, "cat reply.json": ""} {
		script := shell.Parse(line)
		if got := Command(&script, Input{Text: `{"error": "directory not found: docks"}`}).Class; got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestWordsRepeatedFromTheCallAreNoError(t *testing.T) {
	const note = "access denied to berth four, no key was found"
	in := Input{Origin: Tool, Text: "Noted: " + note}
	if Result(in).Class == "" {
		t.Fatal("the text alone passes, so the arguments decide nothing")
	}
	in.Arguments = `{"note": "` + note + `"}`
	if got := Result(in).Class; got != "" {
		t.Errorf("got %s", got)
	}
}

func TestScanNamesFailedTests(t *testing.T) {
	got := Scan("--- FAIL: TestA (0.01s)\nFAILED t/a.py::b - assert 1\nERROR: test_c (m.C)\nFAILED (errors=1)\n(fail) adds [3.10ms]").FailedTests
	if want := (words.Set{"TestA", "adds", "t/a.py::b", "test_c (m.C)"}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A phrase with a capital or an apostrophe could never match, and a mistyped label would become a class.
func TestTablesAreWellFormed(t *testing.T) {
	cannotMatch := func(r rune) bool {
		isAllowed := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" *.", r)
		return unicode.IsUpper(r) || !isAllowed
	}
	check := func(source string, knows func(label string) bool) {
		words.Sections(source, func(_ int, label, entry string) {
			if !knows(label) {
				t.Errorf("unknown label %q", label)
			}
			first, _, _ := strings.Cut(entry, " ")
			if strings.ContainsFunc(entry, cannotMatch) || strings.ContainsAny(first, "*.") || strings.Contains(entry, "  ") {
				t.Errorf("%q in [%s] cannot match", entry, label)
			}
		})
	}
	check(Phrases, func(label string) bool {
		return failure.Class(strings.TrimPrefix(strings.TrimPrefix(label, "first "), "last ")).Family() != ""
	})
	check(Prose, func(label string) bool { return tones()[label] != 0 })
}

func FuzzCommand(f *testing.F) {
	f.Add("go test ./... 2>&1 | tail -5", "--- FAIL: TestA\nFAIL", 0)
	f.Add("cd a && python -c 'x' || true", "Traceback (most recent call last):\nKeyError: 1", 1)
	f.Add("curl -s x", `<?xml?><error>找不到</error>`, 0)
	f.Add("if ! ls x; then echo $(", "zsh:1: parse error near `('", 2)
	f.Fuzz(func(t *testing.T, line, output string, exit int) {
		script := shell.Parse(line)
		got := Command(&script, Input{ExitCode: &exit, Text: output})
		if exit != 0 && got.Class == "" || got.Class != "" && got.Class.Family() == "" || got.Culprit >= len(script.Segments) {
			t.Fatalf("exit %d gave %+v for %d segments", exit, got, len(script.Segments))
		}
		for _, origin := range []Origin{Tool, Model, Shell} {
			if class := Fragment(Input{Origin: origin, Text: output, ReadsDiagnosis: true}).Class; class != "" && class.Family() == "" {
				t.Fatalf("a %s result has the class %q", origin, class)
			}
			if class := Fragment(Input{Origin: origin, Text: output, Flagged: true}).Class; class.Family() == "" {
				t.Fatalf("a flagged %s result has the class %q", origin, class)
			}
		}
	})
}
