package format_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

// agentStory shows a run as a line for each turn, call, model failure and thing not understood.
func agentStory(run *trace.Run) (lines []string) {
	for _, e := range run.Events {
		if e.Call != nil && e.Call.Asked {
			lines = append(lines, "asked")
		}
		switch {
		case e.Type == trace.FinalAnswer && e.Detail.Held:
			lines = append(lines, "held: "+e.Text)
		case e.Type == trace.UserMessage:
			lines = append(lines, "user: "+e.Text)
		case e.Type == trace.FinalAnswer:
			lines = append(lines, "answer: "+e.Text)
		case e.Type == trace.ToolCall:
			arguments := jsontree.Parse(e.Call.Arguments)
			lines = append(lines, strings.TrimSpace(e.Call.Name+" "+arguments.Any("cmd", "command").Str()+e.Call.Target)+": "+agentResult(e.Call.Result))
		case e.Type == trace.ModelCall && e.Call.Result.Status != trace.Success:
			lines = append(lines, strings.TrimSpace("model "+e.Call.Name)+": "+agentResult(e.Call.Result))
		case e.Type == trace.RunEnd && e.Detail.CutOff:
			lines = append(lines, "cut off")
		}
	}
	for _, u := range run.Unread {
		lines = append(lines, "unread "+u.What)
	}
	return lines
}

func agentResult(r *trace.Result) string {
	if r == nil {
		return "none"
	}
	status := r.Status
	if r.ExitCode != nil {
		status = fmt.Sprint("exit ", *r.ExitCode)
	}
	return strings.TrimSpace(status + " " + r.Text())
}

type agentCase struct{ lines, want []string }

func checkAgent(t *testing.T, opening []string, cases map[string]agentCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			run := soleRun(t, format.Options{}, []byte(strings.Join(slices.Concat(opening, c.lines), "\n")))
			if diff := cmp.Diff(c.want, agentStory(run)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

var quoted = jsontree.Quote

func ccLine(kind, fields string) string {
	return `{"sessionId":"s","uuid":"u","parentUuid":null,"isSidechain":false,"type":"` + kind + `",` + fields + "}"
}

func ccCall(tool, input string) string {
	return ccLine("assistant", `"message":{"model":"m","content":[{"type":"tool_use","id":"c","name":"`+tool+`","input":`+input+`}]}`)
}

func ccResult(text string, failed bool, details string) string {
	return ccLine("user", fmt.Sprintf(`"message":{"content":[{"type":"tool_result","tool_use_id":"c","content":%s,"is_error":%t}]},"toolUseResult":%s`, quoted(text), failed, details))
}

func ccQueued(mode, prompt string) string {
	return ccLine("attachment", `"attachment":{"type":"queued_command","commandMode":"`+mode+`","prompt":`+quoted(prompt)+`}`)
}

func TestClaudeCode(t *testing.T) {
	build, moved := ccCall("Bash", `{"command":"make"}`), ccResult("It was moved to the background.", false, `{"backgroundTaskId":"b1"}`)
	notice := func(status, summary string) string {
		return ccQueued("task-notification", "<task-notification><task-id>b1</task-id><status>"+status+"</status><summary>"+summary+"</summary></task-notification>")
	}
	checkAgent(t, nil, map[string]agentCase{
		"a background command fails": {
			[]string{build, moved, notice("failed", `"Show exit code 9" failed with exit code 2`)}, []string{"Bash make: exit 2"},
		},
		"a background command passes":    {[]string{build, moved, notice("completed", "done (exit code 0)")}, []string{"Bash make: exit 0"}},
		"a background command is killed": {[]string{build, moved, notice("killed", "stopped")}, []string{"Bash make: running"}},
		"a poll gives the output, and the notice keeps it": {
			[]string{
				build, moved, ccCall("TaskOutput", `{}`), ccResult("over", false, `{"task":{"task_id":"b1","exitCode":2,"output":"no rule"}}`),
				notice("failed", "failed with exit code 2"),
			},
			[]string{"Bash make: exit 2 no rule", "TaskOutput: success over"},
		},
		"only a person's words are a turn": {
			[]string{ccQueued("prompt", "Use clang."), ccLine("user", `"isSynthetic":true,"message":{"content":"Run the tests first."}`)},
			[]string{"user: Use clang."},
		},
		"a question waits": {
			[]string{ccCall("AskUserQuestion", `{}`), ccResult("Answer questions?", true, `null`), ccCall("ExitPlanMode", `{}`)},
			[]string{"AskUserQuestion: running", "ExitPlanMode: running"},
		},
		"advice on a schema is no part of an error": {
			[]string{ccCall("mcp__a__b", `{}`), ccResult("No such row\n\nThis tool's input schema was not in your prompt. It is {}", true, `null`)},
			[]string{"mcp__a__b: error No such row"},
		},
		"a retry before the first reply is of the same model": {
			[]string{ccLine("system", `"subtype":"api_error","error":{"status":500,"message":"Busy"},"maxRetries":3`), build},
			[]string{"model m: error Busy", "Bash make: none"},
		},
		"a stream dies of an API error": {
			[]string{
				`{"type":"system","subtype":"hook_started","hook_id":"h","session_id":"s"}`,
				`{"type":"assistant","session_id":"s","error":"server_error","message":{"model":"<synthetic>","content":"API Error: 529"}}`,
				`{"type":"result","session_id":"s","subtype":"success","is_error":true,"result":"API Error: 529"}`,
			},
			[]string{"model: error API Error: 529", "cut off"},
		},
		"bookkeeping is passed over, and the rest is counted": {
			[]string{
				`{"type":"call-started","sessionId":"s","name":"Bash","input":{}}`, ccLine("system", `"subtype":"bridge_status","content":"on"`),
				`{"type":"theme","sessionId":"s","dark":true}`, ccLine("remote-call", `"name":"Bash","input":{}`), ccResult("late", false, `null`),
			},
			[]string{`unread record of type "remote-call"`, "unread result without a call"},
		},
	})
}

func codexLine(kind, payload string) string {
	return `{"type":"` + kind + `","payload":{` + payload + "}}"
}

func codexItem(fields string) string {
	return codexLine("event_msg", `"type":"item_completed","item":{`+fields+"}")
}

func codexRan(line string, code int) string {
	return codexItem(fmt.Sprintf(`"type":"CommandExecution","id":"exec-1","process_id":"7","command":["/bin/sh","-c",%s],"exit_code":%d`, quoted(line), code))
}

func codexScript(code string) string {
	return codexLine("response_item", `"type":"custom_tool_call","name":"exec","call_id":"c","input":`+quoted(code))
}

func codexPrinted(state string, printed ...string) string {
	blocks := `{"type":"input_text","text":` + quoted(state+"\nWall time 1 seconds\nOutput:\n") + "}"
	for _, text := range printed {
		blocks += `,{"type":"input_text","text":` + quoted(text) + "}"
	}
	return codexLine("response_item", `"type":"custom_tool_call_output","call_id":"c","output":[`+blocks+"]")
}

func codexCall(id, tool, arguments string) string {
	return codexLine("response_item", `"type":"function_call","call_id":"`+id+`","name":"`+tool+`","arguments":`+quoted(arguments))
}

func codexOutput(id, text string) string {
	return codexLine("response_item", `"type":"function_call_output","call_id":"`+id+`","output":`+quoted(text))
}

func TestCodexWithItems(t *testing.T) {
	const completed, failed = "Script completed", "Script failed"
	serve := codexScript(`text(await tools.exec_command({cmd: "make"}));`)
	checkAgent(t, []string{codexLine("session_meta", `"id":"t","history_mode":"paginated"`)}, map[string]agentCase{
		"a script's calls are its items": {
			[]string{
				codexScript(`for (const cmd of all) await tools.exec_command({cmd}); await tools.apply_patch(p)`), codexRan("ls", 0), codexRan("make", 2),
				codexItem(`"type":"FileChange","id":"exec-2","status":"completed","changes":{"a.go":{}}`), codexPrinted(completed, "Script failed"),
			},
			[]string{"exec_command ls: exit 0", "exec_command make: exit 2", "apply_patch a.go: success"},
		},
		"a refused call is the first without an item": {
			[]string{
				codexScript(`await tools.exec_command({cmd: "ls"}); await tools.exec_command({'cmd': 'rm x', tty: true})`), codexRan("ls", 0),
				codexPrinted(failed, "a.go", "Script error:\nCommand blocked by PreToolUse hook: no"),
			},
			[]string{"exec_command ls: exit 0", "exec_command rm x: error Command blocked by PreToolUse hook: no"},
		},
		"a fault in the script is the script's": {
			[]string{serve, codexPrinted(failed, "Script error:\nSyntaxError: bad")}, []string{"exec: error SyntaxError: bad"},
		},
		"a failure that a script throws on counts once": {
			[]string{serve, codexRan("make", 2), codexPrinted(failed, "Script error:\nError: make failed")}, []string{"exec_command make: exit 2"},
		},
		"a slow command keeps its place": {
			[]string{
				serve, codexPrinted(completed), codexScript(`await tools.exec_command({cmd: "ls"})`), codexRan("ls", 0), codexPrinted(completed),
				codexScript(`await tools.write_stdin({session_id: 7})`), codexRan("make", 2), codexPrinted(completed),
			},
			[]string{"exec_command make: exit 2", "exec_command ls: exit 0"},
		},
		"a command that the agent interrupts has not failed": {
			[]string{serve, codexPrinted(completed), codexScript(`await tools.write_stdin({session_id: 7, chars: "\u0003"})`), codexRan("make", 1), codexPrinted(completed)},
			[]string{"exec_command make: running"},
		},
		"a branch that was not taken is no call": {
			[]string{codexScript(`await tools.exec_command({cmd: "ls"}); if (x) await tools.exec_command({cmd: "make"})`), codexRan("ls", 0), codexPrinted(completed)},
			[]string{"exec_command ls: exit 0"},
		},
		"a wait for a script is no call": {
			[]string{
				serve, codexPrinted("Script running with cell ID 3"), codexCall("w", "wait", `{"cell_id":"3"}`), codexRan("make", 2),
				codexOutput("w", "Script completed\nWall time 1 seconds\nOutput:\n"),
			},
			[]string{"exec_command make: exit 2"},
		},
		"an item flags a direct call": {
			[]string{codexCall("d", "mcp__a__b", `{}`), codexItem(`"type":"McpToolCall","id":"d","status":"failed"`), codexOutput("d", "Closed today")},
			[]string{"mcp__a__b: error Closed today"},
		},
		"an item ends a direct command that nothing polls": {
			[]string{codexCall("d", "exec_command", `{"cmd":"make"}`), codexOutput("d", "Wall time: 1\nProcess running with session ID 7\nOutput:\n"), codexRan("make", 2)},
			[]string{"exec_command make: exit 2"},
		},
		"turns, waits and a fatal error": {
			[]string{
				codexItem(`"type":"UserMessage","content":[{"type":"text","text":"Go."}]`), codexItem(`"type":"HookPrompt"`), codexCall("q", "request_user_input", `{}`),
				codexLine("event_msg", `"type":"task_complete","error":{"message":"Over quota"}`),
			},
			[]string{"user: Go.", "request_user_input: running", "model: error Over quota"},
		},
		"what is not known is counted": {
			[]string{codexItem(`"type":"BrowserCall"`), codexLine("world_state", `"tool":"a","input":1`), serve, codexPrinted("Script parked")},
			[]string{`unread item of type "BrowserCall"`, "unread script result of an unknown shape"},
		},
	})
}

func TestCodexScriptsWithoutItems(t *testing.T) {
	const completed = "Script completed"
	two := codexScript("// tools.a()\nconst cmd = `make`; text(await tools.exec_command({cmd})); text(await tools.exec_command({env: {a: [1, 2]}, cmd: \"echo \\\"tools.b()\\\"\"}))")
	checkAgent(t, []string{codexLine("session_meta", `"id":"t"`)}, map[string]agentCase{
		"each result is printed whole": {
			[]string{two, codexPrinted(completed, `{"exit_code":2,"output":"no rule"}`, `{"exit_code":0,"output":""}`)},
			[]string{"exec_command make: exit 2 no rule", `exec_command echo "tools.b()": exit 0`},
		},
		"the outputs cannot be told apart": {[]string{two, codexPrinted(completed, "both")}, []string{"exec_command make\necho \"tools.b()\": both"}},
		"a computed command is not guessed": {
			[]string{codexScript(`text(await tools.exec_command({cmd: "rm " + name}))`), codexPrinted(completed, "gone")}, []string{"exec_command: gone"},
		},
		"a poll ends a command": {
			[]string{
				codexScript(`text(await tools.exec_command({cmd: "make"}))`), codexPrinted(completed, `{"session_id":7,"output":"a "}`),
				codexScript(`text(await tools.write_stdin({session_id: 7}))`), codexPrinted(completed, `{"exit_code":2,"output":"b"}`),
			},
			[]string{"exec_command make: exit 2 a b", "write_stdin: success"},
		},
	})
}

func TestCodexStreamShowsTheProvidersFailures(t *testing.T) {
	checkAgent(t, []string{`{"type":"thread.started","thread_id":"t"}`}, map[string]agentCase{"retried, then fatal": {
		[]string{`{"type":"error","message":"Reconnecting... 1/5 (status 500)"}`, `{"type":"error","message":"Gone"}`, `{"type":"turn.failed","error":{"message":"Gone"}}`},
		[]string{"model: error status 500", "model: error Gone", "cut off"},
	}})
}

func geminiCall(tool, status, response string) string {
	return `{"id":"m","type":"gemini","toolCalls":[{"id":"c","name":"` + tool + `","status":"` + status + `","result":[{"functionResponse":{"response":` + response + `}}]}]}`
}

func TestGeminiSession(t *testing.T) {
	ran := func(report string) string {
		return geminiCall("run_shell_command", "success", `{"output":`+quoted("<untrusted_context>\n"+report+"\n</untrusted_context>")+"}")
	}
	checkAgent(t, []string{`{"sessionId":"g","projectHash":"h"}`}, map[string]agentCase{
		"most user records are no turn": {
			[]string{
				`{"id":"1","type":"user","content":[{"text":"<session_context>a</session_context>"}]}`,
				`{"id":"2","type":"user","content":[{"text":"<hook_context>b</hook_context>\n\nGo."}]}`,
				`{"id":"3","type":"user","content":[{"functionResponse":{"id":"c"}}]}`, `{"$patch":{"updates":[]}}`,
			},
			[]string{"user: Go."},
		},
		"a failed command":          {[]string{ran("Output: no rule\nExit Code: 2\nProcess Group PGID: 51")}, []string{"run_shell_command: exit 2 no rule"}},
		"an exit code in an output": {[]string{ran("Output: a\nExit Code: 2\nb\nProcess Group PGID: 51")}, []string{"run_shell_command: exit 0 a\nExit Code: 2\nb"}},
		"an MCP error": {
			[]string{geminiCall("mcp_a_b", "error", `{"error":`+quoted(`MCP tool 'b' failed: {"args":{}} with response: [{"functionResponse":{"response":{"content":[{"type":"text","text":"Closed"}]}}}]`)+"}")},
			[]string{"mcp_a_b: error Closed"},
		},
		"a JSON-RPC error": {
			[]string{geminiCall("mcp_a_b", "error", `{"error":`+quoted(`MCP tool 'b' failed: {"args":{}} with response: [{"functionResponse":{"response":{"error":{"message":"Locked"}}}}]`)+"}")},
			[]string{"mcp_a_b: error Locked"},
		},
		"a wait for approval": {[]string{geminiCall("replace", "awaiting_approval", "{}")}, []string{"replace: running"}},
		"an unknown status":   {[]string{geminiCall("replace", "parked", "{}")}, []string{"replace: none", `unread result of type "parked"`}},
		"a compression loses no call": {
			[]string{ran("Output: ok"), `{"$set":{"messages":[{"id":"z","type":"user","content":"A summary."}]}}`}, []string{"run_shell_command: exit 0 ok"},
		},
	})
}

func TestGeminiStream(t *testing.T) {
	call := `{"type":"tool_use","timestamp":1,"tool_id":"c","tool_name":"run_shell_command","parameters":{"command":"make"}}`
	printed := func(text string) string {
		return `{"type":"tool_result","timestamp":1,"tool_id":"c","status":"success","output":"` + text + `"}`
	}
	checkAgent(t, []string{`{"type":"init","timestamp":1,"session_id":"g"}`}, map[string]agentCase{
		"success says nothing of a command": {
			[]string{call, printed("no rule"), call, printed("Command exited with code: 2")}, []string{"run_shell_command make: no rule", "run_shell_command make: exit 2"},
		},
		"a fatal error": {
			[]string{`{"type":"result","timestamp":1,"status":"error","error":{"message":"[API Error: 500]"}}`}, []string{"model: error [API Error: 500]", "cut off"},
		},
	})
}

func TestOpenCodeStream(t *testing.T) {
	tool := func(state string) string {
		return `{"type":"tool_use","sessionID":"o","part":{"type":"tool","tool":"bash","state":{` + state + "}}}"
	}
	checkAgent(t, nil, map[string]agentCase{
		"a command that timed out": {
			[]string{tool(`"status":"completed","metadata":{"exit":null},"output":"<shell_metadata>\npast its timeout\n</shell_metadata>"`)},
			[]string{"bash: timeout past its timeout"},
		},
		"a command that the user ended": {
			[]string{tool(`"status":"completed","metadata":{"exit":null},"output":"50%\n<bash_metadata>\nUser aborted\n</bash_metadata>"`)},
			[]string{"bash: error 50%\nUser aborted"},
		},
		"a fatal error":     {[]string{`{"type":"error","sessionID":"o","error":{"name":"APIError","data":{"message":"Busy"}}}`}, []string{"model: error Busy", "cut off"}},
		"an unknown status": {[]string{tool(`"status":"parked"`)}, []string{"bash: none", `unread result of type "parked"`}},
	})
}

func piCall(tool, arguments string) string {
	return `{"type":"message","message":{"role":"assistant","stopReason":"toolUse","content":[{"type":"toolCall","id":"c","name":"` + tool + `","arguments":` + arguments + "}]}}"
}

func piResult(tool, text, details string) string {
	return `{"type":"message","message":{"role":"toolResult","toolCallId":"c","toolName":"` + tool + `","isError":false,"content":[{"type":"text","text":` + quoted(text) + `}],"details":` + details + "}}"
}

func TestPi(t *testing.T) {
	build, running := piCall("exec", `{"command":"make"}`), piResult("exec", "Command still running (session x).", `{"status":"running","sessionId":"x"}`)
	poll, killed := piCall("process", `{"action":"poll","sessionId":"x"}`), piResult("process", "a\n\nProcess exited with signal SIGKILL.", `{"status":"failed","sessionId":"x","exitCode":0}`)
	checkAgent(t, []string{`{"type":"session","version":3,"id":"p","timestamp":"2026-03-02T10:00:00Z"}`}, map[string]agentCase{
		"a failed command has no flag": {
			[]string{build, piResult("exec", "no rule\n\n(Command exited with code 2)", `{"status":"completed","exitCode":2}`)}, []string{"exec make: exit 2 no rule"},
		},
		"a failed tool has no flag": {
			[]string{piCall("web_fetch", "{}"), piResult("web_fetch", "{}", `{"status":"error","error":"Got 404: SECURITY NOTICE: beware\n<<<PAGE>>>\nGone"}`)},
			[]string{"web_fetch: error Got 404: Gone"},
		},
		"a poll ends a command": {
			[]string{build, running, poll, piResult("process", "no rule\n\nProcess exited with code 2.", `{"status":"failed","sessionId":"x","exitCode":2}`)},
			[]string{"exec make: exit 2 no rule", "process.poll: success"},
		},
		"a signal is no success": {[]string{build, running, poll, killed}, []string{"exec make: exit 137 a", "process.poll: success"}},
		"nor a failure, if the agent sent it": {
			[]string{build, running, piCall("process", `{"action":"kill","sessionId":"x"}`), piResult("process", "Killed session x.", `{"status":"failed"}`), poll, killed},
			[]string{"exec make: running a", "process: success Killed session x.", "process.poll: success"},
		},
		"a wait for approval": {[]string{build, piResult("exec", "", `{"status":"approval-pending"}`)}, []string{"exec make: running"}},
		"replies that fail or are interrupted": {
			[]string{
				`{"type":"message","message":{"role":"assistant","model":"m","stopReason":"error","errorMessage":"Busy","content":[]}}`,
				`{"type":"message","message":{"role":"assistant","stopReason":"aborted","content":[{"type":"text","text":"I will"}]}}`,
			},
			[]string{"model m: error Busy", "cut off"},
		},
		"the person's own command is no call, and an unknown part is counted": {
			[]string{
				`{"type":"message","message":{"role":"bashExecution","command":"ls","exitCode":2}}`,
				`{"type":"message","message":{"role":"assistant","content":[{"type":"remoteCall"}]}}`,
			},
			[]string{`unread content part of type "remoteCall"`},
		},
	})
}

func copilotEvent(kind, data string) string { return `{"type":"` + kind + `","data":{` + data + "}}" }

func copilotCall(tool, arguments string) string {
	return copilotEvent("assistant.message", `"outputTokens":10,"toolRequests":[{"toolCallId":"c","name":"`+tool+`","arguments":`+arguments+"}]")
}

func copilotResult(text string) string {
	return copilotEvent("tool.execution_complete", `"toolCallId":"c","success":true,"result":{"content":`+quoted(text)+"}")
}

var copilotStart = copilotEvent("session.start", `"sessionId":"k"`)

func TestCopilot(t *testing.T) {
	build, running := copilotCall("powershell", `{"command":"make"}`), copilotResult("a \n<command with shellId: 4 is still running after 30 seconds. Wait.>")
	checkAgent(t, []string{copilotStart}, map[string]agentCase{
		"an older note of the exit": {[]string{build, copilotResult("no rule\n<exited with exit code 2>")}, []string{"powershell make: exit 2 no rule"}},
		"a poll ends a command": {
			[]string{build, running, copilotCall("read_powershell", `{"shellId":"4"}`), copilotResult("b\n<shellId: 4 completed with exit code 2>")},
			[]string{"powershell make: exit 2 a b", "read_powershell: success"},
		},
		"a notice ends a command": {
			[]string{build, copilotResult("<command started in background with shellId: 4>"), copilotEvent("system.notification", `"kind":{"shellId":"4","exitCode":2}`)},
			[]string{"powershell make: exit 2"},
		},
		"the person refuses": {
			[]string{build, copilotEvent("tool.execution_complete", `"toolCallId":"c","success":false,"error":{"code":"rejected","message":"No."}`)},
			[]string{"powershell make: user_rejected No."},
		},
		"the person's own command is no call": {
			[]string{
				copilotEvent("user.message", `"content":"Go."`), copilotEvent("user.message", `"content":"<system_reminder>a</system_reminder>"`),
				copilotEvent("tool.user_requested", `"toolCallId":"c"`), copilotEvent("tool.execution_start", `"toolCallId":"c","toolName":"bash"`), copilotResult("a"),
			},
			[]string{"user: Go."},
		},
		"a wait, a failure and an unknown event": {
			[]string{copilotCall("ask_user", "{}"), copilotEvent("session.error", `"message":"Busy"`), copilotEvent("session.title", `"title":"a"`), copilotEvent("remote.tool_call", "")},
			[]string{"ask_user: running", "model: error Busy", `unread event of type "remote.tool_call"`},
		},
	})
}

func TestCopilotSubagentIsARunOfItsOwn(t *testing.T) {
	inner := strings.Replace(copilotCall("view", "{}"), `"data":{`, `"agentId":"a1","data":{"parentToolCallId":"c",`, 1)
	answer := strings.Replace(copilotResult("text"), `"data":{`, `"data":{"parentToolCallId":"c",`, 1)
	var got []string
	for _, run := range cleanRuns(t, format.Options{}, []byte(strings.Join([]string{copilotStart, copilotCall("task", "{}"), inner, answer, copilotResult("seen")}, "\n"))) {
		got = append(got, fmt.Sprint(run.ID, " under ", run.Parent, agentStory(run)))
	}
	if diff := cmp.Diff([]string{"k under [task: success seen]", "k/a1 under k[view: success text]"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestCopilotUsageAfterAResume(t *testing.T) {
	shutdown := func(input, output int) string {
		return copilotEvent("session.shutdown", fmt.Sprintf(`"modelMetrics":{"m":{"usage":{"inputTokens":%d,"outputTokens":%d}}}`, input, output))
	}
	for name, last := range map[string]string{"the count goes on": shutdown(300, 20), "the count starts again": shutdown(200, 10)} {
		call := copilotCall("view", "{}")
		a := auditByDefault(soleRun(t, format.Options{}, []byte(strings.Join([]string{copilotStart, call, shutdown(100, 10), call, last}, "\n"))))
		if a.Tokens.Input.Value != 300 || a.Tokens.Output.Value != 20 {
			t.Errorf("%s: got %+v, want 300 and 20", name, a.Tokens)
		}
	}
	if a := auditByDefault(soleRun(t, format.Options{}, fixtureBytes(t, "copilot/stream.jsonl"))); a.Tokens.Input.Known {
		t.Errorf("a stream has no input tokens, got %+v", a.Tokens)
	}
}

func TestOpenHandsBrowserErrorIsNotThePage(t *testing.T) {
	const click = `{"id":1,"source":"agent","action":"browse_interactive","args":{}}`
	seen := func(extras string) string {
		return `{"id":2,"source":"agent","observation":"browse","cause":1,"content":"Awaiting approval","extras":{"error":true` + extras + "}}"
	}
	checkAgent(t, nil, map[string]agentCase{
		"with its cause": {[]string{click, seen(`,"last_browser_action_error":"no such element"`)}, []string{"browse_interactive: error no such element"}},
		"without":        {[]string{click, seen("")}, []string{"browse_interactive: error"}},
	})
}
