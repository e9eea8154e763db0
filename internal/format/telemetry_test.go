package format_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/format"
)

func TestLangfuseObservationsNameTheirTraceAndSession(t *testing.T) {
	observation := func(day int) string {
		return fmt.Sprintf(`{"id":"o","traceId":"t%d","sessionId":"s","type":"TOOL","name":"tide","level":"DEFAULT","input":{},"output":"high","startTime":"2026-03-0%[1]dT09:00:00Z"}`, day)
	}
	files := [][]byte{[]byte(`{"observations":[` + observation(1) + `]}`), []byte(`{"data":[` + observation(2) + `]}`), []byte(observation(3))}
	expectOutline(t, "tide{} > high\ntide{} > high\ntide{} > high", cleanRuns(t, format.Options{}, files...)...)
	expectOutline(t, "tide{} > high | tide{} > high | tide{} > high", cleanRuns(t, format.Options{RunKey: "session.id"}, files...)...)
}

func TestPhoenixExports(t *testing.T) {
	span := func(kind string) string {
		return `{"name":"tide","context":{"trace_id":"` + kind + `","span_id":"1"},"span_kind":"` + kind + `","attributes":{"input":{"value":"{}"},"output":{"value":"high"}}}`
	}
	for name, content := range map[string]string{
		"lines": span("TOOL") + "\n" + span("UNKNOWN") + "\n" + span("INTERNAL"),
		"page":  `{"data":[` + span("TOOL") + `],"next_cursor":null}`,
		"rows":  `[{"name":"tide","context.trace_id":"a","context.span_id":"1","span_kind":"TOOL","attributes.input.value":"{}","attributes.output.value":"high"}]`,
	} {
		t.Run(name, func(t *testing.T) {
			expectOutline(t, "tide{} > high", cleanRuns(t, format.Options{}, []byte(content))...)
		})
	}
}

func TestASpanTimeThatCannotBeReadIsReported(t *testing.T) {
	run := soleRun(t, format.Options{}, []byte(`{"name":"tide","span_id":"1","start_time":"3 March","attributes":{"gen_ai.tool.name":"tide","output.value":"high"}}`))
	expectOutline(t, `tide > high | unread span whose "start_time" is no time that can be read`, run)
}

func TestAPauseForAPersonIsAWait(t *testing.T) {
	turn := func(trace string, start int, raised string) []scriptedSpan {
		agent := spanAt("a", "", "agent", start, start+30, spanFields{"gen_ai.operation.name": "invoke_agent", "thread": "7"})
		tool := spanAt("x", "a", "send_chart", start+10, start+20, spanFields{"gen_ai.operation.name": "execute_tool", "input.value": "{}", "output.value": "sent"})
		if raised != "" {
			tool.Status = spanFields{"code": "ERROR", "message": raised}
			agent.Status = tool.Status
		}
		agent.Trace, tool.Trace = trace, trace
		return []scriptedSpan{agent, tool}
	}
	for raised, waits := range map[string]bool{
		"GraphInterrupt((Interrupt(value='Send?'),))": true,
		"(Interrupt(value='Send?'),)":                 true,
		"pydantic_ai.exceptions.ApprovalRequired":     true,
		"CallDeferred: ":                              true,
		"KeyboardInterrupt":                           false,
		"Interrupt received, the request timed out":   false,
	} {
		paused := spanLines(turn("t1", 0, raised))
		if status := auditByDefault(soleRun(t, format.Options{}, paused)).Status; (status == failure.StatusWaiting) != waits {
			t.Errorf("%s: the run is %s", raised, status)
		}
		resumed := auditByDefault(soleRun(t, format.Options{RunKey: "thread"}, paused, spanLines(turn("t2", 60_000, ""))))
		if waits && (resumed.Status != failure.StatusSucceeded || len(resumed.Findings) > 0) {
			t.Errorf("%s: the resumed run is %s, with %+v", raised, resumed.Status, verdictsOf(resumed))
		}
	}
}

func TestAWaitThatNoSpanRaisesIsAWait(t *testing.T) {
	const asked = `{"type":"tool_call","id":"c1","name":"send_chart","arguments":{}}`
	chat := spanAt("m", "a", "chat", 1, 5, spanFields{"gen_ai.operation.name": "chat", "gen_ai.output.messages": `[{"role":"assistant","parts":[` + asked + `]}]`})
	agent := func(output string) scriptedSpan {
		return spanAt("a", "", "agent", 0, 30, spanFields{"gen_ai.operation.name": "invoke_agent", "gen_ai.output.messages": output})
	}
	for name, spans := range map[string][]scriptedSpan{
		"the AI SDK's request": {chat, agent(`[{"role":"assistant","parts":[` + asked + `,{"type":"tool_approval_request","tool_call_id":"c1"}]}]`)},
		"Pydantic AI's deferral": {chat, agent(""), spanAt("x", "a", "send_chart", 10, 20, spanFields{
			"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "c1", "pydantic_ai.tool.deferral.name": "ApprovalRequired",
		})},
	} {
		if run := auditByDefault(soleRun(t, format.Options{}, spanLines(spans))); run.Status != failure.StatusWaiting || len(run.Effects) > 0 {
			t.Errorf("%s: the run is %s, with the effects %+v", name, run.Status, run.Effects)
		}
	}
}

func TestAnExceptionFailsASpanThatLangSmithHasAlreadyMarkedOK(t *testing.T) {
	span := func(kindKey, exception, message string) []byte {
		return []byte(fmt.Sprintf(`{"name":"get_tide","span_id":"1","status":{"code":"OK"},"attributes":{%q:"tool","output.value":"high"},
			"events":[{"name":"exception","attributes":{"exception.type":%q,"exception.message":%q}}]}`, kindKey, exception, message))
	}
	for name, c := range map[string]struct {
		span []byte
		want []failure.Class
	}{
		"a failure":                        {span("langsmith.span.kind", "Exception", "503 Service Unavailable"), []failure.Class{failure.TransientInfrastructure}},
		"a wait":                           {span("langsmith.span.kind", "Exception", "GraphInterrupt((Interrupt(value='Send?'),))"), []failure.Class{failure.ApprovalRequired}},
		"one that the user's code handled": {span("langsmith.span.kind", "KeyError", "port"), nil},
		"one in another convention":        {span("openinference.span.kind", "Exception", "503 Service Unavailable"), nil},
	} {
		var got []failure.Class
		for _, e := range auditByDefault(soleRun(t, format.Options{}, c.span)).Episodes {
			got = append(got, e.Class)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the episodes are %v, want %v", name, got, c.want)
		}
	}
}

func TestMiddlewaresRetryInLangSmithsOwnExportIsARecovery(t *testing.T) {
	chat := spanAt("m", "", "chat", 1, 5, spanFields{
		"langsmith.span.kind": "llm", "gen_ai.prompt": `{"messages":[[{"type":"human","content":"When is high tide?"}]]}`,
		"gen_ai.completion": `{"generations":[[{"message":{"type":"ai","content":"","tool_calls":[{"id":"c1","name":"get_tide","args":{"port":"Hull"}}]}}]]}`,
	})
	attempt := func(id string, start int, output string) scriptedSpan {
		return spanAt(id, "", "get_tide", start, start+5, spanFields{
			"langsmith.span.kind": "tool", "gen_ai.tool.call.id": "c1", "gen_ai.prompt": `{"port":"Hull"}`, "gen_ai.completion": output,
		})
	}
	failed := attempt("x", 10, "{}")
	failed.Status = spanFields{"code": "ERROR", "message": "503 Service Unavailable"}
	spans := []scriptedSpan{chat, failed, attempt("y", 20, `{"output":{"type":"tool","content":"at noon","tool_call_id":"c1"}}`)}
	if run := auditByDefault(soleRun(t, format.Options{}, spanLines(spans))); len(run.Episodes) != 1 || run.Episodes[0].Outcome != "recovered" {
		t.Errorf("the episodes are %+v", run.Episodes)
	}
}
