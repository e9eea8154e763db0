package fix_test

import (
	"strings"
	"testing"

	. "github.com/setback-dev/setback/internal/testing/planted"
)

const (
	noPython = "bash: python: command not found"
	noYAML   = "ModuleNotFoundError: No module named 'yaml'"
)

var edit = Tool("write_file", `{"path":"load.py","content":"pass"}`, "")

func TestTheSmallestChangeIsTheFix(t *testing.T) {
	for _, test := range []struct {
		name, want string
		calls      []Call
	}{
		{"a program, whatever else changes", "use `python3` instead of `python`",
			[]Call{Fails("python load.py", noPython), Works("which python3"), edit, Works("cd . && python3 load.py --all")}},
		{"a program before its module", "use `python3` instead of `python`", []Call{Fails("python -m pytest", noPython), Works("python3 -m pytest")}},
		{"a wrapper added", "use `uv run pytest` instead of `pytest`", []Call{Fails("pytest", "sh: 1: pytest: not found"), Works("uv run pytest")}},
		{"a wrapper dropped", "leave out `timeout`", []Call{Fails("timeout 9 node a.js", "zsh: command not found: timeout"), Works("node a.js")}},
		{"a subcommand for a program", "use `depot yard` instead of `depot-yard`",
			[]Call{Fails("depot-yard list a", "bash: depot-yard: command not found"), Works("depot yard list a")}},
		{"a flag, at the third try", "use `--dock` instead of `--bay`",
			[]Call{Fails("crane lift --bay=4", "unknown flag: --bay"), Fails("crane lift --bay 4", "unknown flag: --bay"), Works("crane lift --verbose --dock 4")}},
		{"a flag dropped", "leave out `--fast`", []Call{Fails("crane lift a --fast", "unknown flag: --fast"), Works("crane lift a")}},
		{"a flag added", "set `--dock` to `north`", []Call{Fails("crane lift a", "error: missing required flag --dock"), Works("crane lift a --dock north")}},
		{"an operand", "use `main` instead of `master`", []Call{Fails("git diff master -- a.go", "fatal: bad revision 'master'"), Works("git diff main -- a.go")}},
		{"a variable", "set `DEPOT_MODE` to `dev`", []Call{Fails("./sync", "Error: DEPOT_MODE is not set"), Works("DEPOT_MODE=dev ./sync")}},
		{"an install among other steps", "first run `pip install pyyaml`",
			[]Call{Fails("python3 load.py", noYAML), Works("mkdir out"), Works("pip install -q pyyaml"), edit, Works("python3 load.py")}},
		{"a folder", "first run `cd web`", []Call{Fails("make site", "make: *** No rule to make target 'site'.  Stop."), Works("cd web && make site")}},
		{"a login", "first run `gh auth login`", []Call{Fails("gh pr list", "HTTP 401: Bad credentials"), Works("gh auth login"), Works("gh pr list")}},
		{"an argument's name", "use `dock` instead of `bay`",
			[]Call{Tool("lift", `{"bay":4,"note":"a"}`, "unknown parameter 'bay'"), Tool("lift", `{"note":"b","dock":4}`, "")}},
		{"a type", "give `tons` as a number, not as a string", []Call{Tool("lift", `{"tons":"two"}`, "Invalid input: expected number"), Tool("lift", `{"tons":2}`, "")}},
		{"a layout", "give `on` as `YYYY-MM-DD`, not as `NN.NN.NNNN`",
			[]Call{Tool("list_ships", `{"on":"06.05.2031"}`, "invalid date"), Tool("list_ships", `{"on":"2031-05-06"}`, "")}},
		{"a tool", "use `get_crate` instead of `find_crate`", []Call{Tool("find_crate", `{"id":"C-1"}`, "Unknown tool: find_crate"), Tool("get_crate", `{"id":"C-1"}`, "")}},
		{"waiting", "send the same call again", []Call{Tool("get_crate", `{"id":"C-1"}`, "timed out"), Tool("get_crate", `{"id":"C-1"}`, "")}},
		{"reading", "read the file just before editing it",
			[]Call{Tool("write_file", `{"path":"load.py"}`, "File has not been read yet."), Tool("read_file", `{"path":"load.py"}`, ""), edit}},
		{"the first of two causes", "use `python3` instead of `python`",
			[]Call{Fails("python -m pytest", noPython), Fails("python3 -m pytest", "=== 1 failed in 0.1s ==="), edit, Works("python3 -m pytest")}},

		{"an edit has no content", "", []Call{Fails("pytest", "=== 1 failed in 0.1s ==="), edit, Works("pytest")}},
		{"a flag beside an edit is by the way", "", []Call{Fails("pytest", "=== 1 failed in 0.1s ==="), edit, Works("pytest -q")}},
		{"a step beside an edit is too", "", []Call{Fails("python3 load.py", noYAML), Works("git add load.py"), edit, Works("python3 load.py")}},
		{"two changes that the error does not name", "",
			[]Call{Tool("lift", `{"a":"x","b":"x"}`, "Bad Request"), Tool("lift", `{"a":"y","b":"y"}`, "")}},
		{"one task's data", "", []Call{Tool("get_owner", `{"name":"ann"}`, "Owner not found"), Tool("get_owner", `{"name":"anne"}`, "")}},
		{"a success at something else", "", []Call{Fails("python load.py", noPython), Works("git status")}},
		{"a change that was never verified", "", []Call{Fails("python load.py", noPython), Fails("python3 load.py", noYAML)}},
		{"a write that is resent", "", []Call{Tool("send_invoice", `{"id":"I-1"}`, "429 rate limit"), Tool("send_invoice", `{"id":"I-1"}`, "")}},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := ""
			if f := Problems(t, Set(t, Times(3, test.calls...)))[0].Fix; f != nil {
				got = f.Text
			}
			if got != test.want {
				t.Errorf("the fix is %q, want %q", got, test.want)
			}
		})
	}
}

func TestNoFixHoldsASecret(t *testing.T) {
	const secret = "correct-horse"
	login := func(value string) string { return `{"password":{"value":"` + value + `"}}` }
	for _, calls := range [][]Call{
		{Fails("./sync", "Error: DEPOT_PASSWORD is not set"), Works("DEPOT_PASSWORD=" + secret + " ./sync")},
		{Fails("curl -f -u ann:stale-horse depot.test/a", "curl: (22) The requested URL returned error: 401"), Works("curl -f -u ann:" + secret + " depot.test/a")},
		{Fails("crane lift -u ann:horse41", "error: invalid option"), Works("crane lift -u ann:horse42")},
		{Fails("crane lift --password stale-horse", "error: invalid option"), Works("crane lift --password " + secret)},
		{Tool("get_rota", login("stale-horse"), "invalid value"), Tool("get_rota", login(secret), "")},
	} {
		p := Problems(t, Set(t, Times(3, calls...)))[0]
		if p.Recovered != 3 {
			t.Errorf("%s: %d recoveries, so nothing is tested", p.Title, p.Recovered)
		}
		for _, change := range p.Changes {
			if strings.Contains(change.Text, "horse") {
				t.Errorf("%s: %s", p.Title, change.Text)
			}
		}
	}
}
