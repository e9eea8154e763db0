package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
)

// outline gives a line for each event of a run, and for each thing that was not understood.
func outline(run *trace.Run) (lines []string) {
	for _, e := range run.Events {
		line := string(e.Type) + " " + e.Text
		switch e.Type {
		case trace.ToolCall:
			line = e.Group + " " + e.Call.Name + e.Call.Arguments
			if r := e.Call.Result; r != nil {
				line += " > " + strings.TrimSpace(r.Status+" "+r.Text())
			}
		case trace.ModelCall:
			line += fmt.Sprint(e.Tokens)
		case trace.HumanResponse, trace.RunEnd:
			line += e.Detail.Response + string(e.Detail.Status)
		default:
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	for _, u := range run.Unread {
		lines = append(lines, "unread "+u.What)
	}
	return lines
}

func expectOutline(t *testing.T, want string, runs ...*trace.Run) {
	t.Helper()
	var got []string
	for _, run := range runs {
		got = append(got, strings.Join(outline(run), " | "))
	}
	if diff := cmp.Diff(want, strings.Join(got, "\n")); diff != "" {
		t.Errorf("runs (-want +got):\n%s", diff)
	}
}

const (
	askTide  = `{"role":"user","content":"Tide?"}`
	callTide = `{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"tide","arguments":"{}"}}]}`
	highTide = `{"role":"tool","tool_call_id":"1","content":"high"}`
	tideList = `[` + askTide + `,` + callTide + `,` + highTide + `]`
	tideRun  = "user_message Tide? | tide{} > high"
)

func replyOf(parts string) string { return `[{"role":"assistant","content":[` + parts + `]}]` }

var conversationShapes = map[string]struct{ json, want string }{
	"under any name":        {`{"dialogue":` + tideList + `}`, tideRun},
	"beside its prompt":     {`{"messages":[` + askTide + `],"rollout":` + tideList + `}`, tideRun},
	"prompt and completion": {`{"prompt":[` + askTide + `],"completion":[` + callTide + `,` + highTide + `]}`, tideRun},
	"inside a string":       {`{"messages":` + spanJSON(tideList) + `}`, tideRun},
	"one for each task":     {`{"report":{"tasks":[{"log":` + tideList + `},{"log":` + tideList + `}]}}`, tideRun + "\n" + tideRun},
	"after an example":      {`{"example":[{"role":"assistant","content":"Low."}],"tasks":[{"log":` + tideList + `}]}`, tideRun + "\nfinal_answer Low."},
	"logged as it grew":     {`{"requests":[[` + askTide + `,` + callTide + `],` + tideList + `]}`, tideRun},
	"each message wrapped":  {`{"events":[{"message":` + askTide + `},{"message":` + callTide + `},{"message":` + highTide + `}]}`, tideRun},
	"after a header line":   {`{"_type":"metadata","key":"a"}` + "\n" + askTide + "\n" + callTide + "\n" + highTide, tideRun},
	"ShareGPT": {
		`{"conversations":[{"from":"human","value":"Tide?"},{"from":"function_call","value":"{\"name\":\"tide\",\"arguments\":{}}"},{"from":"observation","value":"high"}]}`,
		tideRun,
	},
	"Pydantic AI": {
		`[{"kind":"request","parts":[{"part_kind":"system-prompt","content":"Be brief."},{"part_kind":"user-prompt","content":"Tide?"}]},
		{"kind":"response","parts":[{"part_kind":"tool-call","tool_name":"tide","args":"{}","tool_call_id":"1"}]},
		{"kind":"request","parts":[{"part_kind":"retry-prompt","tool_name":"tide","content":"Name a port","tool_call_id":"1"}]}]`,
		"user_message Tide? | tide{} > error Name a port",
	},
	"LangChain's class names": {
		`[{"type":"HumanMessage","content":"Tide?"},{"type":"AIMessage","content":"","tool_calls":[{"id":"1","name":"tide","args":{}}]},{"type":"ToolMessage","content":"high"}]`,
		tideRun,
	},
	"results by name": {
		`[{"role":"assistant","tool_calls":[{"id":"1","name":"tide","args":{}},{"id":"2","name":"wind","args":{}}]},
		{"role":"tool","name":"wind","content":"calm"},{"role":"tool","content":"high"}]`,
		"g1 tide{} > high | g1 wind{} > calm",
	},
	"results inside calls": {
		`{"conversation":[{"role":"assistant","content":"High.","tool_calls":[{"name":"port","arguments":{},"result":{"id":4}},{"name":"tide","arguments":{},"result":"high"}]}]}`,
		`port{} > {"id":4} | tide{} > high | final_answer High.`,
	},
	"answer as a call": {
		`[` + askTide + `,{"role":"user","content":"This is not the first time you try this task, so differ."},
		{"role":"assistant","function_call":{"name":"Finish","arguments":"{\"final_answer\":\"High.\"}"}}]`,
		"user_message Tide? | Finish{} > success | final_answer High.",
	},
	"giving up as a call": {
		`[{"role":"assistant","function_call":{"name":"Finish","arguments":"{\"return_type\":\"give_up_and_restart\"}"}}]`,
		"Finish{} > success | run_end failed",
	},
	"UI parts": {
		`[{"role":"assistant","parts":[{"type":"step-start"},{"type":"text","text":"Looking."},
		{"type":"tool-tide","toolCallId":"1","state":"output-error","input":{},"errorText":"no port"},
		{"type":"dynamic-tool","toolName":"wind","toolCallId":"2","state":"output-available","input":{},"output":"calm"},{"type":"step-start"},
		{"type":"tool-sail","toolCallId":"3","state":"output-denied","input":{}},{"type":"step-start"},{"type":"text","text":"Calm."}]}]`,
		"progress Looking. | g1 tide{} > error no port | g1 wind{} > calm | sail{} > user_rejected | final_answer Calm.",
	},
	"older UI parts": {
		`[{"role":"assistant","content":"High.","parts":[{"type":"tool-invocation","toolInvocation":{"state":"result","toolCallId":"1","toolName":"tide","args":{},"result":"high"}},{"type":"text","text":"High."}]}]`,
		"tide{} > high | final_answer High.",
	},
	"Anthropic's hosted tools": {
		replyOf(`{"type":"server_tool_use","id":"1","name":"web_search","input":{}},
		{"type":"web_search_tool_result","tool_use_id":"1","content":{"type":"web_search_tool_result_error","error_code":"unavailable"}},
		{"type":"mcp_tool_use","id":"2","name":"tide","input":{}},{"type":"mcp_tool_result","tool_use_id":"2","is_error":false,"content":"high"},
		{"type":"text","text":"High."}`),
		"web_search{} > error unavailable | tide{} > success high | final_answer High.",
	},
	"OpenAI's hosted tools": {
		`{"output":[{"type":"web_search_call","id":"1","status":"completed","action":{}},
		{"type":"mcp_approval_request","id":"2","name":"sail","arguments":"{}"},{"type":"mcp_approval_response","approve":true},
		{"type":"mcp_call","id":"3","name":"sail","arguments":"{}","status":"failed","error":{"content":[{"type":"text","text":"aground"}]}},
		{"type":"shell_call","call_id":"4","action":{}},{"type":"shell_call_output","call_id":"4","output":[{"stderr":"no","outcome":{"type":"exit","exit_code":2}}]}]}`,
		"web_search{} > success | sail{} > approval_required | human_response approve | sail{} > error aground | shell{} > error no",
	},
	"a reply in two records": {
		`[{"id":"r","role":"assistant","usage":{"input_tokens":9,"output_tokens":1},"content":[{"type":"tool_use","id":"1","name":"tide","input":{}}]},
		{"id":"r","role":"assistant","usage":{"input_tokens":9,"output_tokens":4},"content":[{"type":"tool_use","id":"2","name":"wind","input":{}}]}]`,
		"model_call &{9 4 0 0} | g1 tide{} | g1 wind{}",
	},
	"two replies with one id": {
		`[{"id":"r","role":"assistant","usage":{"input_tokens":9},"content":""},{"id":"r","role":"assistant","usage":{"input_tokens":12},"content":""}]`,
		"model_call &{9 0 0 0} | model_call &{12 0 0 0}",
	},
	"a call in tags": {
		`[{"role":"assistant","content":"<tool_call>{'name':'tide','arguments':{}}</tool_call>"},{"role":"user","content":"<tool_response>high</tool_response>"}]`,
		"progress <tool_call>{'name':'tide','arguments':{}}</tool_call> | tide{} > high",
	},
	"a ReAct call": {
		`[{"role":"assistant","content":"Action: tide Action Input: {}"},{"role":"user","content":"Observation: high"}]`,
		"progress Action: tide Action Input: {} | tide{} > high",
	},
	"a call as elements": {
		`[{"role":"assistant","content":"<tide><port>Cork</port></tide>"},{"role":"user","content":"[tide for 'Cork'] Result: high"}]`,
		`progress <tide><port>Cork</port></tide> | tide{"port":"Cork"} > high`,
	},
	"a quoted call": {
		`[{"role":"assistant","content":"Write Action: tide Action Input: {}"},{"role":"user","content":"Thanks"}]`,
		"final_answer Write Action: tide Action Input: {} | user_message Thanks",
	},
	"text in parts":           {replyOf(`{"type":"text","text":"High"},{"type":"thinking"},"tide."`), "final_answer High\ntide."},
	"an unknown part":         {replyOf(`{"type":"image"},{"type":"remote_call","name":"tide"}`), `unread content part of type "remote_call"`},
	"an unknown item":         {`{"input":[` + askTide + `,{"type":"reasoning"},{"type":"remote_call"}]}`, `user_message Tide? | unread item of type "remote_call"`},
	"an unknown role":         {`[{"role":"system","content":"Hi"},{"role":"navigator","content":"high"}]`, `unread message with the role "navigator"`},
	"a result without a call": {`[` + highTide + `]`, "unread result without a call"},
	"calls kept apart": {
		`{"log":{"messages":[` + askTide + `,{"role":"assistant","content":"High."}]},"calls":[{"tool_name":"tide","arguments":{},"success":false,"result":"no port"}]}`,
		"user_message Tide? | tide{} > error no port | final_answer High.",
	},
	"calls kept apart, and their results in the messages too": {
		`{"messages":[` + askTide + `,` + highTide + `],"calls":[{"tool_name":"tide","arguments":{},"result":"high"}]}`, "user_message Tide? | tide{} > high",
	},
	"more results in the messages than calls kept apart": {
		`{"messages":[` + highTide + `,` + highTide + `],"calls":[{"tool_name":"tide","arguments":{},"result":"high"}]}`, "tide{} > high | unread result without a call",
	},
	"results kept apart": {
		`{"messages":[` + askTide + `],"steps":[{"tool":"tide","output":"high"}]}`, `user_message Tide? | unread field "steps" with tools' results`,
	},
}

func TestConversationShapes(t *testing.T) {
	for name, c := range conversationShapes {
		t.Run(name, func(t *testing.T) { expectOutline(t, c.want, cleanRuns(t, format.Options{}, []byte(c.json))...) })
	}
}

func TestOneScreenAnswersAllOfAStepsKeystrokes(t *testing.T) {
	run := soleRun(t, format.Options{}, []byte(`{"schema_version":"ATIF-v1.5","steps":[{"source":"agent","observation":{"results":[{"content":"high"}]},
		"tool_calls":[{"tool_call_id":"1","function_name":"port"},{"tool_call_id":"2","function_name":"tide"}]}]}`))
	expectOutline(t, "model_call <nil> | g1 port > running | g1 tide > high", run)
}

func TestMiniSWEAgentWithTheResponsesAPI(t *testing.T) {
	run := soleRun(t, format.Options{}, []byte(`{"trajectory_format":"mini-swe-agent-1.1","messages":[`+askTide+`,
		{"object":"response","usage":{"input_tokens":9,"output_tokens":1},"output":[],"extra":{"actions":[{"command":"tide","tool_call_id":"1"}]}},
		{"type":"function_call_output","call_id":"1","output":"<returncode>2</returncode>\n<output>\nno port</output>"}]}`))
	expectOutline(t, `user_message Tide? | model_call &{9 1 0 0} | bash{"command":"tide"} > error no port | run_end`, run)
}
