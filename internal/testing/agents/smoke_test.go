package agents

import (
	"slices"
	"strings"
	"testing"
)

func TestSmoke(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) { smoke(t, agent, "") })
	t.Run("codex with direct tools", func(t *testing.T) {
		t.Parallel()
		smoke(t, Codex, DirectTools)
	})
}

func smoke(t *testing.T, agent Agent, model string) {
	run := Start(t, agent, Setup{
		Model: model,
		Files: map[string]string{
			"port.txt": "port=none\n",
			"check.sh": "echo ran >>runs.txt; grep -q 8080 port.txt || { echo 'no port is set'; exit 3; }; echo 'the port is fine'",
		},
		Tools: []Tool{{Name: "get_stock", Answers: []Answer{{Text: "the shelf is locked", IsError: true}, {Text: "12 in stock"}}}},
	})
	const task = "Find out whether the check passes."
	first := run.Turn("Mend the port.",
		Shell("sh check.sh"),
		Subagent(task, Shell("sh check.sh"), Say("It still fails.")),
		Read("port.txt"),
		Edit("port.txt", "port=none", "port=8080"),
		Together(Shell("sh check.sh"), Write("notes.txt", "Mended.\n")),
		MCP("get_stock", Object{"item": "bolt"}),
		MCP("get_stock", Object{"item": "nut"}),
		Say("The port is mended."))
	first.Expect(0, "Mend the port.")
	first.Expect(1, "no port is set")
	first.Expect(2, "It still fails.")
	first.ExpectNo(2, "Mend the port.", "no port is set")
	first.Expect(3, "port=none")
	first.Expect(5, "the port is fine")
	first.Expect(6, "the shelf is locked")
	first.Expect(7, "12 in stock")
	if got := first.SubagentReceived[task][1]; !strings.Contains(got, "no port is set") {
		t.Errorf("the subagent received %q", got)
	}
	for name, want := range map[string]string{"port.txt": "port=8080\n", "notes.txt": "Mended.\n", "runs.txt": "ran\nran\nran\n"} {
		if got := run.File(name); got != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
	if got, want := run.ToolCalls(), []ToolCall{{"get_stock", `{"item":"bolt"}`}, {"get_stock", `{"item":"nut"}`}}; !slices.Equal(got, want) {
		t.Errorf("the server got %v, want %v", got, want)
	}

	second := run.Turn("Is that all?", Say("Yes."))
	second.Expect(0, "Is that all?")
	second.ExpectNo(0, "12 in stock")
	if !strings.Contains(second.Requests[0].Text(), "The port is mended.") {
		t.Error("the second turn did not resume the first")
	}
	if len(run.Sessions()) == 0 {
		t.Error("the agent saved no session")
	}
}
