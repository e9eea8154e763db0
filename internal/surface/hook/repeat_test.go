package hook

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
)

const (
	suite      = "pytest -q"
	redSuite   = "FAILED test_sum.py::test_add - assert 3 == 5\n1 failed in 0.03s"
	failsTwice = "failed 2 times in the same way"
)

func (a *agent) failTwice() {
	a.t.Helper()
	for range 2 {
		a.expect(a.run(suite, 1, redSuite), "")
	}
}

func (a *agent) useTool(name string, input object) {
	c := a.tool(name, input)
	a.before(c)
	a.returned(c, "ok")
}

func TestWhatLetsAFailedCallBeRepeated(t *testing.T) {
	edit := object{"file_path": "/project/sum.py", "old_string": "-", "new_string": "+"}
	for name, c := range map[string]struct {
		between func(*agent)
		refused bool
	}{
		"nothing":            {func(*agent) {}, true},
		"a read":             {func(a *agent) { a.useTool("Read", object{"file_path": "/project/sum.py"}) }, true},
		"a search":           {func(a *agent) { a.run("cd src && grep -rn add . | head", 0, "sum.py:1") }, true},
		"an edit that fails": {func(a *agent) { a.failed(a.tool("Edit", edit), "String to replace not found in file.") }, true},
		"a notice":           {func(a *agent) { a.prompt("<task-notification><tool-use-id>x</tool-use-id></task-notification>") }, true},
		"a command that was killed": {func(a *agent) {
			a.returned(a.command("npm run dev"), object{"backgroundTaskId": "b1"})
			a.useTool("TaskStop", object{"task_id": "b1"})
			a.failTwice()
		}, true},

		"an edit":                    {func(a *agent) { a.useTool("Edit", edit) }, false},
		"an edit by a subagent":      {func(a *agent) { a.send("PostToolUse", a.tool("Edit", edit).with("agent_id", "helper")) }, false},
		"an edit that is under way":  {func(a *agent) { a.before(a.tool("Edit", edit)) }, false},
		"an install that fails":      {func(a *agent) { a.run("pip install -r requirements.txt", 1, "error: one wheel failed") }, false},
		"a substituted write":        {func(a *agent) { a.run("echo $(touch conftest.py)", 0, "") }, false},
		"an unknown tool":            {func(a *agent) { a.useTool("mcp__db__frobnicate", object{}) }, false},
		"a wait":                     {func(a *agent) { a.run("sleep 5", 0, "") }, false},
		"a person's turn":            {func(a *agent) { a.prompt("Try it again.") }, false},
		"a question to the person":   {func(a *agent) { a.useTool("AskUserQuestion", object{}) }, false},
		"the cool-down":              {func(a *agent) { a.now = a.now.Add(30 * time.Second) }, false},
		"another folder":             {func(a *agent) { a.fields["cwd"] = "/project/api" }, false},
		"another agent":              {func(a *agent) { a.fields["agent_id"] = "helper" }, false},
		"another session":            {func(a *agent) { a.session = "session-2" }, false},
		"a process that is left":     {func(a *agent) { a.run("./serve &", 0, ""); a.failTwice() }, false},
		"a command that is left":     {func(a *agent) { a.returned(a.command("make"), object{"backgroundTaskId": "b1"}); a.failTwice() }, false},
		"an edit and a like failure": {func(a *agent) { a.useTool("Edit", edit); a.run(suite, 1, redSuite) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "")
			a.failTwice()
			c.between(a)
			if got := a.before(a.command(suite)); c.refused {
				a.expect(got, "deny", failsTwice, "Change the code or the test")
			} else {
				a.expect(got, "")
			}
		})
	}
}

func TestWhichFailuresAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		contract, line string
		code           int
		// output may have the number of the try.
		output string
		// tries is how many are let through, of 8.
		tries int
	}{
		"a missing program":       {"", "python app.py", 127, "bash: python: command not found", 2},
		"a script with no words":  {"", "./check.sh", 3, "", 2},
		"other durations":         {"", "go test ./...", 1, "--- FAIL: TestAdd (0.0%ds)\nFAIL", 2},
		"other times":             {"", "npm test", 1, "npm ERR! see /logs/2026-03-02T09_00_0%d_120Z-debug.log", 2},
		"a check behind a pipe":   {"", "pytest 2>&1 | tail -5", 0, redSuite, 2},
		"a service that is down":  {"", "curl http://localhost:3000", 7, "curl: (7) Failed to connect: Connection refused", 4},
		"progress":                {"", "./ready.sh", 1, "%d of 9 pods are ready", 8},
		"a search with no match":  {"", "grep -r add src", 1, "", 8},
		"a poll that sleeps":      {"", "sleep 2 && cat out.txt", 1, "cat: out.txt: No such file or directory", 8},
		"an error only in words":  {"", "./tool 2>&1 | cat", 0, "Traceback (most recent call last):\nValueError: no", 8},
		"a healthy call":          {"", "git status", 0, "clean", 8},
		"a rule that is off":      {`rules: {blind_retry: "off"}`, suite, 1, redSuite, 8},
		"a declared poll":         {`tools: [{command: "pytest*", polls: true}]`, suite, 1, redSuite, 8},
		"an expected failure":     {`expected_failures: [{command: "pytest*"}]`, suite, 1, redSuite, 8},
		"more retries by consent": {"budget: {max_unchanged_retries: 5}", "curl http://localhost:3000", 7, "curl: (7) Connection refused", 6},
	} {
		t.Run(name, func(t *testing.T) {
			a, tries := newAgent(t, c.contract), 0
			for n := range 8 {
				if a.run(c.line, c.code, strings.ReplaceAll(c.output, "%d", fmt.Sprint(n))).decision() == "" {
					tries++
				}
			}
			if tries != c.tries {
				t.Errorf("%d tries were let through, want %d", tries, c.tries)
			}
		})
	}
}

func TestAnEditMayBeRepeatedAfterARead(t *testing.T) {
	a := newAgent(t, "")
	edit := func() toolCall { return a.tool("Write", object{"file_path": "/project/a.py", "content": "x"}) }
	for range 2 {
		a.failed(edit(), "File has not been read yet.")
	}
	a.expect(a.before(edit()), "deny")
	a.useTool("Read", object{"file_path": "/project/a.py"})
	a.expect(a.before(edit()), "")
}

func TestTwoCallsThatFailInTurnAreALoop(t *testing.T) {
	a := newAgent(t, "")
	for range 3 {
		a.run("./a.sh", 1, "error: a is broken")
		a.run("./b.sh", 1, "error: b is broken")
	}
	a.expect(a.run("./a.sh", 1, "error: a is broken"), "deny")
}

func TestAFailureFromBeforeAnEditIsNotCounted(t *testing.T) {
	a := newAgent(t, "")
	a.run(suite, 1, redSuite)
	slow := a.command(suite)
	a.before(slow)
	a.useTool("Write", object{"file_path": "/project/sum.py"})
	a.exited(slow, 1, redSuite)
	a.run(suite, 1, redSuite)
	a.expect(a.before(a.command(suite)), "")
}

func TestASecondHookCountsNothingTwice(t *testing.T) {
	a := newAgent(t, "")
	c := a.command(suite)
	a.before(c)
	a.before(c)
	a.exited(c, 1, redSuite)
	a.exited(c, 1, redSuite)
	a.expect(a.run(suite, 1, redSuite), "")
	a.expect(a.run(suite, 1, redSuite), "deny")
}

func TestALoopIsHandedOver(t *testing.T) {
	a := newAgent(t, "")
	a.failTwice()
	a.expect(a.run(suite, 1, redSuite), "deny")
	if len(a.inbox()) > 0 {
		t.Error("the first refusal went to the inbox")
	}
	for range 5 {
		a.expect(a.run(suite, 1, redSuite), "ask", "handed over to the person", "systemMessage", a.inbox()[0].ID)
	}
	a.expect(a.run(suite, 1, redSuite), "deny", `"continue":false`)
	a.run("./setup.sh", 1, "error: it is broken")
	a.stop("It fails.")
	if run, _ := a.ledger.Run(t.Context(), a.session); run.Status != failure.StatusWaiting {
		t.Errorf("the run is %s", run.Status)
	}
	a.decide(store.Retry)
	a.failTwice()
	a.expect(a.run(suite, 1, redSuite), "deny", failsTwice)
}

func TestAYesAtThePromptStartsTheCountAgain(t *testing.T) {
	a := newAgent(t, "")
	a.failTwice()
	a.run(suite, 1, redSuite)
	asked := a.command(suite)
	a.expect(a.before(asked), "ask")
	a.expect(a.exited(asked, 1, redSuite), "")
	a.expect(a.before(a.command(suite)), "")
	if open := a.inbox(); len(open) > 0 {
		t.Errorf("the inbox still has %+v", open)
	}
}

func TestASlowLoopIsHandedOverToo(t *testing.T) {
	a := newAgent(t, "")
	var got answer
	for range 3 {
		a.now = a.now.Add(time.Minute)
		c := a.command(suite)
		a.expect(a.before(c), "")
		got = a.exited(c, 1, redSuite)
	}
	a.expect(got, "", "failed 3 times", "handed over")
	a.decide(store.Stop)
	a.expect(a.before(a.command("ls")), "deny", "operator has stopped the run", `"continue":false`)
}

// In this world a command's result depends only on the files. Calls overlap at random.
func TestARefusedCallWouldHaveFailed(t *testing.T) {
	refusals := 0
	rapid.Check(t, func(rt *rapid.T) {
		a, isMended := newAgent(t, ""), false
		var out []func()
		for _, move := range rapid.SliceOfN(rapid.SampledFrom(strings.Split("t t t t r r r r r edit read", " ")), 20, 60).Draw(rt, "moves") {
			switch move {
			case "t":
				c, passes := a.command(suite), isMended
				if a.before(c).decision() == "" {
					out = append(out, func() { a.exited(c, map[bool]int{false: 1}[passes], map[bool]string{false: redSuite}[passes]) })
					continue
				}
				a.denied(c)
				if refusals++; passes {
					rt.Fatal("a call that would have passed was refused")
				}
			case "edit":
				c := a.tool("Write", object{"file_path": "/project/sum.py", "content": a.calls})
				a.before(c)
				isMended = rapid.Bool().Draw(rt, "mends")
				out = append(out, func() { a.returned(c, "ok") })
			case "read":
				a.useTool("Read", object{"file_path": "/project/sum.py"})
			case "r":
				if len(out) > 0 {
					at := rapid.IntRange(0, len(out)-1).Draw(rt, "reported")
					out[at]()
					out = append(out[:at], out[at+1:]...)
				}
			}
		}
	})
	if refusals == 0 {
		t.Error("nothing was refused")
	}
}
