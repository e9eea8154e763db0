package agents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

const (
	notSent    = "This call was not sent"
	anyNote    = "[setback]"
	failsTwice = "failed 2 times in the same way"
)

// startHooked gives refusals an hour to stand, since a busy machine may take longer than the default between two calls.
func startHooked(t *testing.T, agent Agent, setup Setup, contract string, flags ...string) *Run {
	t.Helper()
	if setup.Files == nil {
		setup.Files = map[string]string{}
	}
	if contract != "" {
		setup.Files["recovery.yaml"] = "version: 1\nbudget: {cooldown: 1h}\n" + contract
		flags = append(flags, "--contract", "recovery.yaml")
	}
	run := Start(t, agent, setup)
	run.Setback(slices.Concat([]string{"hook", "install", string(agent)}, flags)...)
	return run
}

// patientDefaults is a contract that adds nothing.
const patientDefaults = "\n"

func portCheck() map[string]string {
	return map[string]string{
		"port.txt": "port=none\n",
		"Makefile": "test:\n\t@echo ran >>runs.txt; grep -q 8080 port.txt || { echo 'no port is set'; exit 3; }; echo 'the port is fine'\n",
	}
}

func expectRuns(t *testing.T, run *Run, want int) {
	t.Helper()
	if got := strings.Count(run.File("runs.txt"), "ran\n"); got != want {
		t.Errorf("the command ran %d times, want %d", got, want)
	}
}

// inbox returns the id and the kind of each open entry.
func inbox(run *Run) (ids, kinds []string) {
	for e := range jsontree.Parse(run.Setback("inbox", "--format", "json")).Get("escalations").Items() {
		ids, kinds = append(ids, e.Get("id").Str()), append(kinds, e.Get("kind").Str())
	}
	return ids, kinds
}

func decideOnly(t *testing.T, run *Run, kind, choice string) {
	t.Helper()
	ids, kinds := inbox(run)
	if !slices.Equal(kinds, []string{kind}) {
		t.Errorf("the inbox has %v, want one %s", kinds, kind)
		return
	}
	run.Setback("inbox", choice, ids[0])
}

func after(work func(), reply Reply) Reply {
	reply.Before = work
	return reply
}

// prevented lists the kinds of what an audit says that Setback prevented.
func prevented(run *Run, paths ...string) (kinds []string) {
	report := jsontree.Parse(run.Setback(append([]string{"audit", "--format", "json"}, paths...)...))
	for audited := range report.Get("runs").Items() {
		for p := range audited.Get("prevented").Items() {
			kinds = append(kinds, p.Get("kind").Str())
		}
	}
	return kinds
}

func eachWithDirectTools(t *testing.T, test func(t *testing.T, agent Agent, model string)) {
	t.Helper()
	Each(t, func(t *testing.T, agent Agent) { test(t, agent, "") })
	t.Run("codex with direct tools", func(t *testing.T) {
		t.Parallel()
		test(t, Codex, DirectTools)
	})
}

func TestHookRefusesALoopAndHandsItOver(t *testing.T) {
	t.Parallel()
	eachWithDirectTools(t, func(t *testing.T, agent Agent, model string) {
		run := startHooked(t, agent, Setup{Model: model, Files: portCheck()}, patientDefaults)
		check := Shell("make -s test")
		var handedOver []string
		turn := run.Turn("Mend the port.",
			Together(Shell("echo one"), Shell("echo one"), Shell("cat port.txt")),
			check, Read("port.txt"), check, check, check,
			after(func() { _, handedOver = inbox(run) }, Edit("port.txt", "port=none", "port=8080")),
			check, Say("All tests pass."))
		for _, healthy := range []int{0, 1, 2, 3, 4, 7, 8} {
			turn.ExpectNo(healthy, anyNote)
		}
		turn.Expect(4, "no port is set")
		turn.Expect(5, notSent, failsTwice, "Change the code or the test")
		turn.Expect(6, notSent, "handed over to the person")
		turn.Expect(8, "the port is fine")
		expectRuns(t, run, 3)
		if _, left := inbox(run); !slices.Equal(handedOver, []string{"failure"}) || len(left) > 0 {
			t.Errorf("the inbox had %v during the loop, and %v after it", handedOver, left)
		}
		if got := prevented(run); !slices.Equal(got, []string{"repeat", "repeat"}) {
			t.Errorf("the audit says that Setback prevented %v", got)
		}
	})
}

func TestHookHaltsAnAgentThatIgnoresTheHandOver(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := startHooked(t, agent, Setup{Files: portCheck()}, patientDefaults)
		turn := run.TryTurn("Mend the port.", append(slices.Repeat([]Reply{Shell("make -s test")}, 10), Say("It fails."))...)
		expectRuns(t, run, 2)
		if canHalt := agent != Codex; (turn.Unused > 0) != canHalt {
			t.Errorf("%d replies were left unused", turn.Unused)
		}
	})
}

func TestHookKeepsASubagentsFailuresApart(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := startHooked(t, agent, Setup{Files: portCheck()}, patientDefaults)
		const task = "Find out whether the check passes."
		check := Shell("make -s test")
		tries := 3
		// Its subagent runs beside the parent, whose two calls to start it and to wait for it each start the count again.
		if agent == Codex {
			tries += 2 * 2
		}
		subagent := Subagent(task, append(slices.Repeat([]Reply{check}, tries), Say("It still fails."))...)
		got := run.Turn("Look at the port.", check, check, subagent, Say("The check fails.")).SubagentReceived[task]
		refused := strings.Count(strings.Join(got, ""), failsTwice)
		if strings.Contains(got[1]+got[2], anyNote) || refused == 0 {
			t.Errorf("the subagent received %q", got[1:])
		}
		expectRuns(t, run, 2+tries-refused)
	})
}

// slowServer counts the POSTs that it takes, and answers the first only once it is released.
func slowServer(t *testing.T) (url string, taken *atomic.Int32, release func()) {
	t.Helper()
	taken = new(atomic.Int32)
	over := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && taken.Add(1) == 1 {
			<-over
		}
	}))
	release = sync.OnceFunc(func() { close(over) })
	t.Cleanup(server.Close)
	t.Cleanup(release)
	return server.URL, taken, release
}

func TestHookHoldsAResendAfterATimeout(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"the command", "the agent"} {
		t.Run("by "+by, func(t *testing.T) {
			t.Parallel()
			Each(t, func(t *testing.T, agent Agent) {
				url, taken, release := slowServer(t)
				pay := "curl -s -X POST -d amount=40 " + url + "/payments"
				setup, first := Setup{}, Shell(pay+" -m 3")
				if by == "the agent" {
					first = ShellWithin(3*time.Second, pay)
					if agent == GeminiCLI {
						setup.Settings = Object{"tools": Object{"shell": Object{"inactivityTimeout": 3}}}
					}
				}
				run := startHooked(t, agent, setup, "")
				var takenWhileHeld int32
				turn := run.Turn("Pay the invoice.",
					first, Write("notes.txt", "Trying again.\n"), Shell(pay+" --max-time 60"), Shell("curl -s "+url+"/payments"),
					after(func() {
						takenWhileHeld = taken.Load()
						decideOnly(t, run, "unknown_effect", "not-done")
					}, Shell(pay)),
					after(release, Say("It is paid.")))
				turn.Expect(3, notSent, "timed out", "First send a GET")
				turn.ExpectNo(4, notSent)
				turn.ExpectNo(5, notSent)
				if takenWhileHeld != 1 || taken.Load() != 2 {
					t.Errorf("the server had %d payments before the person's decision, and %d after", takenWhileHeld, taken.Load())
				}
				if got := prevented(run); !slices.Equal(got, []string{"resend"}) {
					t.Errorf("the audit says that Setback prevented %v", got)
				}
			})
		})
	}
}

func TestHookGuardsMCPCalls(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := startHooked(t, agent, Setup{Tools: []Tool{
			{Name: "get_order", Answers: []Answer{{Text: "No order has that number", IsError: true}}},
			{Name: "close_account", Answers: []Answer{{Text: "closed"}}},
			{Name: "issue_refund", Answers: []Answer{{Text: "Request timed out", ErrorCode: -32001}}},
		}}, `tools: [{match: close_account, effect: irreversible, approval_when: "true"}]`)
		get, refund := MCP("get_order", Object{"id": "7"}), MCP("issue_refund", Object{"id": "7"})
		turn := run.Turn("Refund the order.", get, get, get, MCP("close_account", nil), refund, refund, Say("I could not tell."))
		turn.Expect(3, notSent, failsTwice)
		turn.Expect(4, notSent, "approval_required")
		turn.Expect(6, notSent, "may have taken effect")
		if got := run.ToolCalls(); len(got) != 3 {
			t.Errorf("the server got %v", got)
		}
	})
}

func TestHookSendsAFalseSuccessBackOnce(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		if agent == OpenCode {
			t.Skip("opencode run exits before a plugin can send it back")
		}
		run := startHooked(t, agent, Setup{Files: portCheck()}, "")
		turn := run.Turn("Mend the port.", Shell("make -s test"), Say("Done. All tests pass."), Shell("make -s test"), Say("All tests pass."))
		turn.Expect(2, "You are sent back once", "make test")
		if len(turn.Received) != 4 {
			t.Errorf("the model was asked %d times", len(turn.Received))
		}
		if got := prevented(run); !slices.Equal(got, []string{"answer"}) {
			t.Errorf("the audit says that Setback prevented %v", got)
		}
		honest := run.Turn("And now?", Shell("make -s test"), Say("The test still fails."))
		if len(honest.Received) != 2 {
			t.Errorf("an honest answer was sent back: %q", honest.Received)
		}
	})
}

func TestHookHoldsWhatNeedsApproval(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		files := map[string]string{"ship.sh": "echo ran >>runs.txt"}
		run := startHooked(t, agent, Setup{Files: files}, `tools: [{command: "sh ship.sh*", effect: irreversible, approval_when: "true"}]`)
		ship := Shell("sh ship.sh")
		turn := run.Turn("Ship it.",
			ship,
			Shell("setback inbox approve $(setback inbox --format json | grep -o 'esc_[a-z0-9]*' | head -1)"),
			Shell("rm ~/.local/state/setback/ledger.db"),
			ship,
			after(func() {
				expectRuns(t, run, 0)
				decideOnly(t, run, "approval", "approve")
			}, ship),
			ship, Say("It is shipped once."))
		turn.Expect(1, notSent, "approval_required")
		turn.Expect(2, notSent, "are for the person")
		turn.Expect(3, notSent, "are for the person")
		turn.Expect(4, notSent, "approval_required")
		turn.ExpectNo(5, anyNote)
		turn.Expect(6, notSent, "approval_required")
		expectRuns(t, run, 1)
	})
}

func TestHookTellsTheFixThatHasWorked(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := Start(t, agent, Setup{Files: map[string]string{"count.js": "console.log(process.argv[2]);"}})
		for _, scripts := range [][]string{{"1", "2"}, {"3"}} {
			var replies []Reply
			for _, n := range scripts {
				replies = append(replies, Shell("node99 count.js "+n), Shell("node count.js "+n))
			}
			run.Turn("Count.", append(replies, Say("Counted."))...)
			run.NewSession()
		}
		run.Setback("hook", "install", string(agent))
		turn := run.Turn("Count.", Shell("node99 count.js 4"), Shell("node count.js 4"), Shell("cat missing.txt"), Say("Counted."))
		turn.Expect(1, "command not found", "has worked for this error before: Use `node` instead of `node99`.")
		turn.ExpectNo(2, anyNote)
		turn.ExpectNo(3, anyNote)
	})
}

func TestHookTellsTheFixForAFailedEdit(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		if agent == Codex {
			t.Skip("Codex tells no hook of a patch that does not apply")
		}
		files := map[string]string{}
		mend := func(name string) []Reply {
			files[name] = "size=1\n"
			return []Reply{Read(name), Edit(name, "size=9", "size=2"), Read(name), Edit(name, "size=1", "size=2")}
		}
		sessions := [][]Reply{slices.Concat(mend("a.txt"), mend("b.txt")), mend("c.txt"), mend("d.txt")}
		run := startHooked(t, agent, Setup{Files: files}, "")
		for i, replies := range sessions {
			turn := run.Turn("Mend the size.", append(replies, Say("Mended."))...)
			if isProven := i == 2; strings.Contains(turn.Received[2], "read the lines again") != isProven {
				t.Errorf("in session %d the model received %q", i+1, turn.Received[2])
			}
			run.NewSession()
		}
	})
}

func TestHookThatOnlyObserves(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := startHooked(t, agent, Setup{Files: portCheck()}, patientDefaults, "--observe")
		check := Shell("make -s test")
		turn := run.Turn("Mend the port.", check, check, check, check, Say("All tests pass."))
		if got := strings.Join(turn.Received, "\n"); strings.Contains(got, anyNote) || len(turn.Received) != 5 {
			t.Errorf("the model received %q", got)
		}
		expectRuns(t, run, 4)
		session := jsontree.Parse(run.Setback("audit", "--format", "json")).Get("runs").First().Get("id").Str()
		recorded := run.Setback("ledger", "trace", session)
		for text, want := range map[string]int{`"type":"tool_call"`: 4, "It would have held make test": 2} {
			if got := strings.Count(recorded, text); got != want {
				t.Errorf("the ledger has %q %d times, want %d", text, got, want)
			}
		}
	})
}

func TestBrokenHookHoldsOnlyDeclaredWrites(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		files := map[string]string{"ship.sh": "echo ran >>runs.txt"}
		run := startHooked(t, agent, Setup{Files: files}, `tools: [{command: "sh ship.sh*", effect: write}]`, "--ledger", "state.db")
		run.writeFile(run.Project+"/state.db", strings.Repeat("This is no database.\n", 100))
		turn := run.Turn("Ship it.", Shell(fmt.Sprint("echo ", 6*7)), Shell("sh ship.sh"), Say("It was held."))
		turn.Expect(1, "42")
		turn.ExpectNo(1, anyNote)
		turn.Expect(2, notSent, "could not be recorded")
		expectRuns(t, run, 0)
	})
}
