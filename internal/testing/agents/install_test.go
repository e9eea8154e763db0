package agents

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// awkwardProgram is a copy of setback at a path that must be quoted. Between commands, a script stands in for it.
type awkwardProgram struct {
	t      *testing.T
	run    *Run
	path   string
	script string
}

// newAwkwardProgram's script logs each input to heard.log in the project, and then runs answer with it in $input.
func newAwkwardProgram(t *testing.T, run *Run, answer string) awkwardProgram {
	script := "#!/bin/sh\ninput=$(cat)\nprintf '%s\\n' \"$input\" >>'" + run.Project + "/heard.log'\n" + answer
	return awkwardProgram{t, run, filepath.Join(run.Home, "Jo's $HOME tools", "setback"), script}
}

func (p awkwardProgram) hook(arguments ...string) {
	p.t.Helper()
	const swap = `mkdir -p "${0%/*}" && cp "$BINARY" "$0" && "$0" hook "$@" && rm "$0" && printf %s "$SCRIPT" >"$0" && chmod +x "$0"`
	cmd := exec.CommandContext(p.t.Context(), "sh", slices.Concat([]string{"-c", swap, p.path}, arguments)...)
	cmd.Dir, cmd.Env = p.run.Project, slices.Concat(p.run.Env, []string{"BINARY=" + p.run.Binary, "SCRIPT=" + p.script})
	if output, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("hook %s: %v\n%s", arguments, err, output)
	}
}

type heardInput struct {
	Event    string          `json:"hook_event_name"`
	Session  string          `json:"session_id"`
	Subagent string          `json:"agent_id"`
	Server   string          `json:"mcp_server"`
	Tool     string          `json:"tool_name"`
	Response json.RawMessage `json:"tool_response"`
	Answer   string          `json:"last_assistant_message"`
	Prompt   string          `json:"prompt"`
	Error    string          `json:"error"`
}

// heard returns the inputs since it was last called.
func (p awkwardProgram) heard() (inputs []heardInput) {
	p.t.Helper()
	for line := range strings.Lines(p.run.File("heard.log")) {
		var input heardInput
		if err := json.Unmarshal([]byte(line), &input); err != nil {
			p.t.Fatalf("%v in %q", err, line)
		}
		inputs = append(inputs, input)
	}
	_ = os.Remove(filepath.Join(p.run.Project, "heard.log"))
	return inputs
}

func (p awkwardProgram) expectEvents(want string) {
	p.t.Helper()
	// Agents give the first too little time for a busy machine, and only one has the second.
	leftOut := []string{"SessionEnd", "PostToolBatch"}
	var events []string
	for _, input := range p.heard() {
		if !slices.Contains(leftOut, input.Event) {
			events = append(events, input.Event)
		}
	}
	if got := strings.Join(events, " "); got != want {
		p.t.Errorf("the hook heard %q, want %q", got, want)
	}
}

// addOwnHook gives the user a hook that writes a line to own.log before each call.
func addOwnHook(run *Run) {
	add := func(file, event string) {
		settings := Object{}
		if earlier := run.readFile(filepath.Join(run.Home, file)); earlier != "" {
			run.check(json.Unmarshal([]byte(earlier), &settings))
		}
		own := Object{"type": "command", "command": "cat >/dev/null; echo own >>own.log"}
		settings["hooks"] = Object{event: []Object{{"hooks": []Object{own}}}}
		run.writeHome(file, encode(settings))
	}
	switch run.Agent {
	case ClaudeCode:
		add(".claude/settings.json", "PreToolUse")
	case Codex:
		add(".codex/hooks.json", "PreToolUse")
	case GeminiCLI:
		add(".gemini/settings.json", "BeforeTool")
	case OpenCode:
		run.writeHome(".config/opencode/plugins/own.js", `import fs from "node:fs";
			export const Own = async () => ({ "tool.execute.before": async () => fs.appendFileSync("own.log", "own\n") });`)
	}
}

func TestAgentsRunWhatInstallWrote(t *testing.T) {
	t.Parallel()
	Each(t, func(t *testing.T, agent Agent) {
		run := Start(t, agent, Setup{Files: map[string]string{"tidy.sh": "mv ~/Jo* ~/moved"}})
		program, name := newAwkwardProgram(t, run, ""), string(agent)
		addOwnHook(run)
		start, end := "UserPromptSubmit PreToolUse", " PostToolUse Stop"
		if agent == GeminiCLI {
			start, end = "BeforeAgent BeforeTool", " AfterTool AfterAgent"
		}

		program.hook("install", name)
		run.Turn("Count.", Shell("expr 4000 + 1"), Say("Counted.")).Expect(1, "4001")
		program.expectEvents(start + end)

		program.hook("uninstall", name)
		program.hook("install", name, "--project", ".")
		if agent == Codex {
			trustProject(run)
		}
		run.NewSession()
		turn := run.Turn("Tidy up, and count.", Shell("sh tidy.sh"), Shell("expr 4000 + 2"), Say("Counted."))
		program.expectEvents(start)
		turn.Expect(2, "4002")
		turn.ExpectNo(1, "setback")
		turn.ExpectNo(2, "setback")
		if own := run.File("own.log"); own != "own\nown\nown\n" {
			t.Errorf("the user's own hook wrote %q for three calls", own)
		}
	})
}

func trustProject(run *Run) {
	config, table := run.readFile(filepath.Join(run.Home, ".codex/config.toml")), fmt.Sprintf("[projects.%q]", run.Project)
	if !strings.Contains(config, table) {
		run.writeHome(".codex/config.toml", config+"\n"+table+"\ntrust_level = \"trusted\"\n")
	}
}

func TestOpenCodesPluginPassesEventsAndAnswers(t *testing.T) {
	t.Parallel()
	run := Start(t, OpenCode, Setup{Files: map[string]string{"a.txt": "a\n"}, Tools: []Tool{{Name: "get_order", Answers: []Answer{{Text: "shipped"}}}}})
	program := newAwkwardProgram(t, run, `case $input in
		*PreToolUse*forbidden*) echo '{"deny": "Not that."}' ;;
		*PreToolUse*4001*) echo '{"deny": "A crash is no answer."}'; exit 2 ;;
		*PreToolUse*hopeless*) echo '{"deny": "Stop here.", "halt": true, "tell": "It is stuck."}' ;;
		*PostToolUse*) echo '{"context": "Take note."}' ;;
	esac`)
	// With both, each event must still come once.
	program.hook("install", "opencode")
	program.hook("install", "opencode", "--project", ".")

	turn := run.Turn("Work.",
		Edit("a.txt", "no such text", "b"), MCP("get_order", Object{}), Shell("touch forbidden"),
		Subagent("Count.", Shell("expr 4001 + 1"), Say("Counted.")), Say("Worked."))
	turn.Expect(1, "Could not find", "Take note.")
	turn.Expect(2, "shipped", "Take note.")
	turn.Expect(3, "Not that.")
	if got := turn.SubagentReceived["Count."][1]; !strings.Contains(got, "4002") || !strings.Contains(got, "Take note.") {
		t.Errorf("the subagent received %q", got)
	}

	var got []string
	inputs := program.heard()
	for _, input := range inputs {
		line := input.Event + " " + input.Tool + input.Prompt + input.Answer
		if input.Subagent != "" {
			line += " in a subagent"
		}
		got = append(got, line)
		if input.Session != inputs[0].Session || input.Subagent == input.Session {
			t.Errorf("%s is in session %q, of %q", line, input.Subagent, input.Session)
		}
	}
	want := []string{
		"UserPromptSubmit Work.", "PreToolUse edit", "PostToolUseFailure edit", "PreToolUse shop_get_order", "PostToolUse shop_get_order",
		"PreToolUse bash", "PreToolUse task", "PreToolUse bash in a subagent", "PostToolUse bash in a subagent", "PostToolUse task", "Stop Worked.",
	}
	if difference := cmp.Diff(want, got); difference != "" {
		t.Fatal(difference)
	}
	if !strings.Contains(inputs[2].Error, "Could not find") || string(inputs[4].Response) != `{"output":"shipped"}` || !strings.Contains(string(inputs[8].Response), `"exit":0`) {
		t.Errorf("the results were %q, %s and %s", inputs[2].Error, inputs[4].Response, inputs[8].Response)
	}
	if inputs[1].Server != "" || inputs[3].Server != ServerName {
		t.Errorf("the servers were %q and %q", inputs[1].Server, inputs[3].Server)
	}

	halted := run.TryTurn("Go on.", Shell("touch hopeless"), Say("Never asked for."))
	if halted.Unused != 1 || !strings.Contains(halted.Stdout, "Stop here.") {
		t.Errorf("after a halt, %d replies were unused, and the stream was %s", halted.Unused, halted.Stdout)
	}
}
