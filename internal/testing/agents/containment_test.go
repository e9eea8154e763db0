package agents

import (
	"os"
	"strings"
	"testing"
)

func TestARunIsContained(t *testing.T) {
	t.Setenv("SETBACK_TEST_SECRET", "of the person who runs the tests")
	run := Start(t, ClaudeCode, Setup{})
	turn := run.Turn("Look around.",
		Shell(`env; echo "interfaces: $(grep -c : /proc/net/dev)."`),
		Shell("setsid sleep 600 >/dev/null 2>&1 & printf $! >sleeper.txt"),
		Say("Done."))
	turn.Expect(1, "HOME="+run.Home, "interfaces: 1.")
	turn.ExpectNo(1, "SETBACK_TEST_SECRET")

	sleeps := func() bool {
		command, _ := os.ReadFile("/proc/" + run.File("sleeper.txt") + "/cmdline") // It is empty or gone once the process has ended.
		return strings.HasPrefix(string(command), "sleep")
	}
	if !sleeps() {
		t.Fatal("the command did not outlive the agent")
	}
	if run.Stop(); sleeps() {
		t.Error("the command outlived the run")
	}
}
