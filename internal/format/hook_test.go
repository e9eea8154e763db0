package format_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
)

// What Setback's hook leaves in each agent's session and stream.

const (
	hookRefusal = "[setback] error_class: timeout; effect: unknown; retry: after_verification; next: verify\nThis call was not sent."
	sentBack    = trace.SentBackOpening + "The last check failed."
)

var heldThenGiven = []string{"held: It passes.", "answer: It fails."}

func TestHookInClaudeCode(t *testing.T) {
	say := func(text string) string {
		return ccLine("assistant", `"message":{"model":"m","content":`+quoted(text)+`}`)
	}
	feedback := func(reason string) string {
		return ccLine("user", `"isMeta":true,"message":{"content":`+quoted("Stop hook feedback:\n"+reason)+`}`)
	}
	ask := func(reason string) string {
		answer := `{"hookSpecificOutput":{"permissionDecision":"ask","permissionDecisionReason":` + quoted(reason) + "}}\n"
		return ccLine("attachment", `"attachment":{"type":"hook_success","hookEvent":"PreToolUse","toolUseID":"c","stdout":`+quoted(answer)+`}`)
	}
	push, pushed := ccCall("Bash", `{"command":"git push"}`), ccResult("done", false, `{}`)
	checkAgent(t, nil, map[string]agentCase{
		"a blocked stop":      {[]string{say("I looked."), say("It passes."), feedback(sentBack), say("It fails.")}, heldThenGiven},
		"another hook's":      {[]string{say("It passes."), feedback("Lint first."), push, pushed}, []string{"Bash git push: exit 0 done"}},
		"a stop with no word": {[]string{say("I will push."), push, pushed, feedback(sentBack)}, []string{"Bash git push: exit 0 done"}},
		"a question": {
			[]string{push, ask(hookRefusal), pushed, push, ask("Use the network?"), pushed, ask(hookRefusal)},
			[]string{"asked", "Bash git push: exit 0 done", "Bash git push: exit 0 done"},
		},
		"a person's no": {
			[]string{push, `{"type":"declined-call","sessionId":"s","call":{"name":"Bash","input":{}}}`, ccResult("The user doesn't want to go on.", true, `null`)},
			[]string{"Bash git push: user_rejected The user doesn't want to go on."},
		},
	})
}

func TestHookInCodex(t *testing.T) {
	message := func(role, text string) string {
		return codexLine("response_item", `"type":"message","role":"`+role+`","content":[{"type":"input_text","text":`+quoted(text)+`}]`)
	}
	const denial = "Command blocked by PreToolUse hook: " + hookRefusal
	checkAgent(t, []string{codexLine("session_meta", `"id":"t","history_mode":"paginated"`)}, map[string]agentCase{
		"a blocked stop": {
			[]string{message("assistant", "It passes."), message("user", `<hook_prompt hook_run_id="stop:1">`+sentBack+"</hook_prompt>"), message("assistant", "It fails.")},
			heldThenGiven,
		},
		"a refusal in a loop": {
			[]string{codexScript(`for (;;) await tools.exec_command({cmd: "make"})`), codexRan("make", 2), codexPrinted("Script failed", "Script error:\n"+denial)},
			[]string{"exec_command make: exit 2", "exec_command make: error " + denial},
		},
	})
}

func TestHookInGemini(t *testing.T) {
	advised := "<untrusted_context>\nOutput: no rule\nExit Code: 2\n</untrusted_context>\n\n<hook_context>" + trace.AdviceOpening + "add `-C src`</hook_context>"
	checkAgent(t, []string{`{"sessionId":"g","projectHash":"h"}`}, map[string]agentCase{
		"a blocked stop": {
			[]string{
				`{"id":"1","type":"gemini","content":"It passes."}`, `{"id":"2","type":"user","content":[{"text":` + quoted(sentBack) + `}]}`,
				`{"id":"3","type":"gemini","content":"It fails."}`,
			},
			heldThenGiven,
		},
		"advice": {[]string{geminiCall("run_shell_command", "success", `{"output":`+quoted(advised)+"}")}, []string{"run_shell_command: exit 2 no rule"}},
	})
	say := func(text string) string {
		return `{"type":"message","timestamp":1,"role":"assistant","content":` + quoted(text) + "}"
	}
	checkAgent(t, []string{`{"type":"init","timestamp":1,"session_id":"g"}`}, map[string]agentCase{
		"a blocked stop in a stream": {
			[]string{say("It passes."), `{"type":"error","timestamp":1,"message":` + quoted("Agent execution blocked: "+sentBack) + "}", say("It fails.")},
			heldThenGiven,
		},
	})
}

func TestHookInOpenCode(t *testing.T) {
	message := func(role, text string) string {
		return `{"info":{"role":"` + role + `"},"parts":[{"type":"text","text":` + quoted(text) + "}]}"
	}
	checkAgent(t, nil, map[string]agentCase{
		"a blocked stop": {
			[]string{`{"info":{"id":"o"},"messages":[` + message("assistant", "It passes.") + "," + message("user", sentBack) + "," + message("assistant", "It fails.") + "]}"},
			heldThenGiven,
		},
	})
}
