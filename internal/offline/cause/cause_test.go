package cause_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/cause"
)

func sh(command, output string) trace.Call {
	return trace.Call{Name: "bash", Arguments: `{"command":` + jsontree.Quote(command) + "}", Result: &trace.Result{ExitCode: new(1), Output: output}}
}

func tool(name, arguments, message string) trace.Call {
	return trace.Call{Name: name, Arguments: arguments, Result: &trace.Result{Status: trace.Error, Error: message}}
}

func causeOf(t testing.TB, failed trace.Call) (cause.Cause, string) {
	t.Helper()
	c, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	described := call.Describe(c, &trace.Event{Type: trace.ToolCall, Call: &failed})
	found := cause.Of(described, redact.Excerpt(described.Message, 240), "/srv/depot")
	return found, found.Title("`" + redact.Plain(described.Operation()) + "`")
}

// Each list is one cause, under the title of its first failure. No two lists are.
var causes = map[string][]trace.Call{
	"`python` is not installed, or not on the PATH": {
		sh("python sync.py", "bash: line 1: python: command not found"),
		sh("cd tools && python -m http.server", "zsh:1: command not found: python"),
		sh(`python -c "print(1)"`, "/bin/sh: 1: python: not found"),
		sh("python sync.py", "'python' is not recognized as an internal or external command,"),
		sh("make data", "python gen.py\nmake: python: No such file or directory\nmake: *** [Makefile:2: data] Error 127"),
	},
	"`pytest` is not installed, or not on the PATH": {
		sh("pytest -x", "bash: pytest: command not found"),
		sh("python3 -m pytest", "/usr/bin/python3: No module named pytest"),
	},
	"The module `yaml` is missing": {
		sh("python3 load.py", "Traceback (most recent call last):\n  File \"load.py\", line 1\nModuleNotFoundError: No module named 'yaml'"),
		sh("pytest", "ERROR collecting tests/test_load.py\nE   ModuleNotFoundError: No module named 'yaml'\n=== 1 error in 0.05s ==="),
	},
	"The module `toml` is missing": {sh("python3 load.py", "ModuleNotFoundError: No module named 'toml'")},
	"`pytest` does not pass in `depot`": {
		sh("pytest", "FAILED tests/test_a.py::test_one\n=== 1 failed in 0.2s ==="),
		sh("pytest tests/test_b.py", "E   AssertionError: No module named 'yaml'\n=== 2 failed in 0.2s ==="),
	},
	"`crane lift`: `--bay` is not accepted": {
		sh("crane lift --bay 4", "Error: unknown flag: --bay"),
		sh("crane park --fast --bay=north", "error: unexpected argument '--bay' found"),
		sh("crane lift --bay 9", "Unknown argument: bay"),
	},
	"`crane lift`: `--fast` is not accepted": {sh("crane lift --fast --bay 4", "Error: unknown flag: --fast")},
	"`winch pull`: `--bay` is not accepted":  {sh("winch pull --bay 4", "Error: unknown flag: --bay")},
	"`crane` has no command `hoist`":         {sh("crane hoist a", `Error: unknown command "hoist" for "crane"`)},
	"`gh` has no valid login: HTTP 401: Bad credentials": {
		sh("gh pr list", "HTTP 401: Bad credentials"),
		sh("gh issue view 3", "error: authentication failed, the token has expired"),
		sh("./release.sh", "error: not authenticated. Please run: gh auth login"),
	},
	"`tracker` has no valid login: 401 Unauthorized": {
		tool("mcp__tracker__search", `{}`, "401 Unauthorized"),
		tool("tracker_create_ticket", `{}`, "Authentication failed: token expired"),
	},
	"`wiki` has no valid login: 401 Unauthorized": {tool("mcp__wiki__search", `{}`, "401 Unauthorized")},
	"The variable `DEPOT_URL` is not set": {
		sh("./sync", "Error: DEPOT_URL is not set"),
		sh("bash up.sh", "up.sh: line 3: DEPOT_URL: unbound variable"),
	},
	"`localhost:5432` cannot be reached": {
		sh("node seed.js", "Error: connect ECONNREFUSED 127.0.0.1:5432"),
		sh("psql", `psql: error: connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused`),
	},
	"`localhost:6379` cannot be reached": {sh("node seed.js", "Error: connect ECONNREFUSED 127.0.0.1:6379")},
	"`conf/site.toml` does not exist": {
		tool("Read", `{"file_path":"/srv/depot/conf/site.toml"}`, "File does not exist."),
		sh("cat conf/site.toml", "cat: conf/site.toml: No such file or directory"),
	},
	"The agent edits files that it has not read as they now are": {
		tool("Edit", `{"file_path":"a.go"}`, "File has not been read yet."),
		tool("write", `{"filePath":"b.go"}`, "You must read file b.go before overwriting it"),
	},
	"`get_crate`: Crate … not found": {
		tool("get_crate", `{"id":"CR-81"}`, "Error: Crate CR-81 not found"),
		tool("move_crate", `{"id":"the blue one"}`, "crate the blue one not found."),
		tool("mcp__depot__get_crate", `{}`, "Error executing tool get_crate: Crate not found"),
	},
	"`get_crate`: Bay not found": {tool("get_crate", `{}`, "Bay not found")},
	"`get_rates`: the customs gateway is closed for stocktaking": {
		tool("get_rates", `{}`, "Error: the customs gateway is closed for stocktaking"),
		tool("print_label", `{}`, "Failed to print the label: the customs gateway is closed for stocktaking"),
	},
	"`sqlite3`: no such column: weight": {sh(`sqlite3 d.db "select weight from a"`, "Error: no such column: weight")},
	"`sqlite3`: no such column: height": {sh(`sqlite3 d.db "select height from a"`, "Error: no such column: height")},
	// A message that says nothing particular does not join two tools.
	"`get_rates` times out":                   {tool("get_rates", `{}`, "Request timed out after 30s"), tool("getRates", `{}`, "Error: timeout")},
	"`get_hours` times out":                   {tool("get_hours", `{}`, "Request timed out after 30s")},
	"`get_hours` is denied access: Forbidden": {tool("get_hours", `{}`, "Forbidden")},
}

func TestFailuresGroupByRootCause(t *testing.T) {
	owners := map[string]string{}
	for want, failures := range causes {
		first, title := causeOf(t, failures[0])
		if title != want {
			t.Errorf("the title is %q, want %q", title, want)
		}
		if other, taken := owners[first.ID]; taken {
			t.Errorf("%q and %q are one cause", want, other)
		}
		owners[first.ID] = want
		for _, failed := range failures[1:] {
			if c, title := causeOf(t, failed); c.ID != first.ID {
				t.Errorf("%q is %q, want %q", failed.Result.Text(), title, want)
			}
		}
	}
}

func TestAWordingNeedsTheCallToBearItOut(t *testing.T) {
	for _, failed := range []trace.Call{
		sh("crane lift --unit furlong", "Error: invalid option 'furlong' for --unit"),
		tool("order_crate", `{"item":"oak"}`, "This item is no longer sold"),
		tool("order_crate", `{}`, "INVALID_ARGUMENT: a size is required"),
		tool("find_crate", `{}`, "String to replace not found"),
	} {
		if c, title := causeOf(t, failed); c.Kind != cause.Message && c.Kind != cause.General {
			t.Errorf("%q is taken for %s: %s", failed.Result.Text(), c.Kind, title)
		}
	}
}

// Ids are kept in users' histories and instruction files.
func TestIDsStayTheSame(t *testing.T) {
	for want, failed := range map[string]trace.Call{
		"p-633323b481": sh("python a.py", "bash: python: command not found"),
		"p-b8feaa32ad": sh("python3 a.py", "ModuleNotFoundError: No module named 'yaml'"),
		"p-955d28416f": sh("gh pr list", "HTTP 401: Bad credentials"),
	} {
		if c, _ := causeOf(t, failed); c.ID != want || !cause.LooksLikeID(c.ID) {
			t.Errorf("%q has the id %s, want %s", failed.Result.Text(), c.ID, want)
		}
	}
}

func FuzzOf(f *testing.F) {
	for _, failures := range causes {
		f.Add("crane lift --bay 'x", failures[0].Result.Text())
	}
	f.Add("python \x1b[31m", "İİİ \"unclosed: command not found: \x1b]0;x\a")
	f.Fuzz(func(t *testing.T, input, message string) {
		for _, failed := range []trace.Call{sh(input, message), tool("get_crate", `{"id":`+jsontree.Quote(input)+"}", message)} {
			c, title := causeOf(t, failed)
			if !cause.LooksLikeID(c.ID) || title == "" || strings.ContainsFunc(title, unicode.IsControl) {
				t.Errorf("the cause %q has the title %q", c.ID, title)
			}
		}
	})
}
