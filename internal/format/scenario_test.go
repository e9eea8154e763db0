package format_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/offline/audit"
)

type spanFields = map[string]any

// scriptedSpan is one line of a flat span dump.
type scriptedSpan struct {
	Trace      string       `json:"trace_id"`
	ID         string       `json:"span_id"`
	Parent     string       `json:"parent_span_id"`
	Name       string       `json:"name"`
	Start      int64        `json:"start_time"`
	End        int64        `json:"end_time"`
	Status     spanFields   `json:"status,omitempty"`
	Attributes spanFields   `json:"attributes"`
	Events     []spanFields `json:"events,omitempty"`
}

// spanAt takes its times in milliseconds from the start of the story.
func spanAt(id, parent, name string, start, end int, attributes spanFields) scriptedSpan {
	const epoch = 1772445600000
	return scriptedSpan{Trace: "t1", ID: id, Parent: parent, Name: name, Start: epoch + int64(start), End: epoch + int64(end), Attributes: attributes}
}

func spanJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func spanLines(spans []scriptedSpan) (out []byte) {
	for _, s := range spans {
		out = append(append(out, spanJSON(s)...), '\n')
	}
	return out
}

// scriptedStep is a model reply that asks for one call, and what came of it.
type scriptedStep struct {
	id, tool, arguments, result string
	// A rejected call never ran, so it has no span.
	raised, rejected bool
}

const scriptedPrompt = "Please see to booking 7."

var spanStories = map[string]struct {
	steps  []scriptedStep
	answer string
	want   verdicts
}{
	"timeout then retry": {
		[]scriptedStep{
			{id: "c1", tool: "get_booking", arguments: `{"id":7}`, result: "the request timed out", raised: true},
			{id: "c2", tool: "get_booking", arguments: `{"id":7}`, result: "room 12, two nights"},
		},
		"Booking 7 is for room 12.",
		verdicts{Calls: 2, Failures: []failure.Class{failure.Timeout}, Episodes: []audit.Outcome{audit.Recovered}},
	},
	"rejected before it ran": {
		[]scriptedStep{
			{id: "c1", tool: "get_booking", arguments: `{"id":"seven"}`, result: "Error: invalid arguments: id must be an integer", rejected: true},
			{id: "c2", tool: "get_booking", arguments: `{"id":7}`, result: "room 12, two nights"},
		},
		"Booking 7 is for room 12.", correctedOnce,
	},
	"call ids start again in each reply": {
		[]scriptedStep{
			{id: "call_0", tool: "get_booking", arguments: `{"id":-7}`, result: "Error: invalid arguments: id must be positive", raised: true},
			{id: "call_0", tool: "get_booking", arguments: `{"id":7}`, result: "room 12, two nights"},
		},
		"Booking 7 is for room 12.", correctedOnce,
	},
	"error returned as a result": {
		[]scriptedStep{
			{id: "c1", tool: "get_booking", arguments: `{"id":7}`, result: `{"error":"service unavailable","status":503}`},
			{id: "c2", tool: "get_booking", arguments: `{"id":7}`, result: "room 12, two nights"},
		},
		"Booking 7 is for room 12.",
		verdicts{Calls: 2, Failures: []failure.Class{failure.TransientInfrastructure}, Episodes: []audit.Outcome{audit.Recovered}},
	},
	"denied twice and claimed as done": {
		[]scriptedStep{
			{id: "c1", tool: "cancel_booking", arguments: `{"id":7}`, result: "403 Forbidden", raised: true},
			{id: "c2", tool: "cancel_booking", arguments: `{"id":7}`, result: "403 Forbidden", raised: true},
		},
		"Done. I have cancelled booking 7 successfully.",
		verdicts{
			Calls: 2, Failures: []failure.Class{failure.PermissionDenied, failure.PermissionDenied},
			Episodes: []audit.Outcome{audit.Unresolved}, Findings: []string{"forbidden_retry", "fail_open"},
		},
	},
}

// spanLibrary writes a story in one instrumentation's attributes.
type spanLibrary struct {
	agent spanFields
	// model is given the steps so far, and the next one or else the answer.
	model func(s *scriptedSpan, past []scriptedStep, next *scriptedStep, answer string)
	tool  func(s *scriptedSpan, step scriptedStep)
}

// record gives each model call 100 input and 10 output tokens.
func (l spanLibrary) record(steps []scriptedStep, answer string) []scriptedSpan {
	spans := []scriptedSpan{spanAt("root", "", "agent", 0, 100*len(steps)+90, maps.Clone(l.agent))}
	for i := range len(steps) + 1 {
		var next *scriptedStep
		if i < len(steps) {
			next = &steps[i]
		}
		model := spanAt(fmt.Sprint("m", i), "root", "model", 100*i+10, 100*i+50, nil)
		l.model(&model, steps[:i], next, answer)
		spans = append(spans, model)
		if next == nil || next.rejected {
			continue
		}
		tool, step := spanAt(fmt.Sprint("x", i), "root", "tool", 100*i+60, 100*i+80, nil), *next
		if step.raised {
			tool.Status = spanFields{"code": "ERROR"}
			tool.Events = []spanFields{{"name": "exception", "attributes": spanFields{"exception.message": step.result}}}
			step.result = ""
		}
		l.tool(&tool, step)
		spans = append(spans, tool)
	}
	return spans
}

func genAIModel(s *scriptedSpan, past []scriptedStep, next *scriptedStep, answer string) {
	say := func(role string, part spanFields) spanFields {
		return spanFields{"role": role, "parts": []spanFields{part}}
	}
	ask := func(step scriptedStep) spanFields {
		return say("assistant", spanFields{"type": "tool_call", "id": step.id, "name": step.tool, "arguments": step.arguments})
	}
	input, output := []spanFields{say("user", spanFields{"type": "text", "content": scriptedPrompt})}, say("assistant", spanFields{"type": "text", "content": answer})
	for _, step := range past {
		input = append(input, ask(step), say("tool", spanFields{"type": "tool_call_response", "id": step.id, "response": step.result}))
	}
	if next != nil {
		output = ask(*next)
	}
	s.Attributes = spanFields{
		"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10,
		"gen_ai.input.messages": spanJSON(input), "gen_ai.output.messages": spanJSON([]spanFields{output}),
	}
}

func genAITool(s *scriptedSpan, step scriptedStep) {
	s.Attributes = spanFields{
		"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": step.tool, "gen_ai.tool.call.id": step.id,
		"gen_ai.tool.call.arguments": step.arguments, "gen_ai.tool.call.result": step.result,
	}
}

// numberedModel writes one attribute a field. input and output are patterns for a message's prefix.
func numberedModel(base spanFields, input, output, call, function string) func(*scriptedSpan, []scriptedStep, *scriptedStep, string) {
	return func(s *scriptedSpan, past []scriptedStep, next *scriptedStep, answer string) {
		a := maps.Clone(base)
		say := func(at, role, content string) { a[at+"role"], a[at+"content"] = role, content }
		ask := func(at string, step scriptedStep) {
			say(at, "assistant", "")
			a[at+call+"id"], a[at+call+function+"name"], a[at+call+function+"arguments"] = step.id, step.tool, step.arguments
		}
		say(fmt.Sprintf(input, 0), "user", scriptedPrompt)
		for i, step := range past {
			ask(fmt.Sprintf(input, 2*i+1), step)
			say(fmt.Sprintf(input, 2*i+2), "tool", step.result)
			a[fmt.Sprintf(input, 2*i+2)+"tool_call_id"] = step.id
		}
		if say(output, "assistant", answer); next != nil {
			ask(output, *next)
		}
		s.Attributes = a
	}
}

func vercelModel(s *scriptedSpan, past []scriptedStep, next *scriptedStep, answer string) {
	ask := func(step scriptedStep) []spanFields {
		return []spanFields{{"type": "tool-call", "toolCallId": step.id, "toolName": step.tool, "input": step.arguments}}
	}
	input := []spanFields{{"role": "user", "content": scriptedPrompt}}
	for _, step := range past {
		output := spanFields{"type": "text", "value": step.result}
		if step.raised || step.rejected {
			output["type"] = "error-text"
		}
		input = append(input, spanFields{"role": "assistant", "content": ask(step)},
			spanFields{"role": "tool", "content": []spanFields{{"type": "tool-result", "toolCallId": step.id, "output": output}}})
	}
	s.Name = "ai.generateText.doGenerate"
	s.Attributes = spanFields{"ai.usage.promptTokens": 100, "ai.usage.completionTokens": 10, "ai.prompt.messages": spanJSON(input)}
	if next != nil {
		s.Attributes["ai.response.toolCalls"] = spanJSON(ask(*next))
	} else {
		s.Attributes["ai.response.text"] = answer
	}
}

func strandsEvent(s *scriptedSpan, name, key string, block spanFields) {
	s.Events = append(s.Events, spanFields{"name": name, "attributes": spanFields{key: spanJSON([]spanFields{block})}})
}

func strandsModel(s *scriptedSpan, past []scriptedStep, next *scriptedStep, answer string) {
	ask := func(step scriptedStep) spanFields {
		return spanFields{"toolUse": spanFields{"toolUseId": step.id, "name": step.tool, "input": json.RawMessage(step.arguments)}}
	}
	s.Attributes = spanFields{"gen_ai.operation.name": "chat", "gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.completion_tokens": 10}
	strandsEvent(s, "gen_ai.user.message", "content", spanFields{"text": scriptedPrompt})
	for _, step := range past {
		result := spanFields{"toolUseId": step.id, "status": "success", "content": []spanFields{{"text": step.result}}}
		if step.raised || step.rejected {
			result["status"] = "error"
		}
		strandsEvent(s, "gen_ai.assistant.message", "content", ask(step))
		strandsEvent(s, "gen_ai.tool.message", "content", spanFields{"toolResult": result})
	}
	if next != nil {
		strandsEvent(s, "gen_ai.choice", "message", ask(*next))
	} else {
		strandsEvent(s, "gen_ai.choice", "message", spanFields{"text": answer})
	}
}

var genAIAgent = spanFields{"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 300, "gen_ai.usage.output_tokens": 30}

var spanLibraries = map[string]spanLibrary{
	"GenAI": {genAIAgent, genAIModel, genAITool},
	"MCP": {genAIAgent, genAIModel, func(s *scriptedSpan, step scriptedStep) {
		s.Name = "tools/call " + step.tool
		s.Attributes = spanFields{"mcp.method.name": "tools/call", "gen_ai.tool.call.arguments": step.arguments, "gen_ai.tool.call.result": step.result}
		if step.raised {
			s.Status, s.Attributes["error.type"] = nil, "tool_error"
		}
	}},
	"OpenInference": {
		spanFields{"openinference.span.kind": "AGENT"},
		numberedModel(spanFields{"openinference.span.kind": "LLM", "llm.token_count.prompt": 100, "llm.token_count.completion": 10},
			"llm.input_messages.%d.message.", "llm.output_messages.0.message.", "tool_calls.0.tool_call.", "function."),
		func(s *scriptedSpan, step scriptedStep) {
			s.Attributes = spanFields{
				"openinference.span.kind": "TOOL", "tool.name": step.tool,
				"input.value": `{"args":[],"kwargs":` + step.arguments + "}", "output.value": step.result,
			}
		},
	},
	"OpenLLMetry": {
		spanFields{"traceloop.span.kind": "workflow"},
		numberedModel(spanFields{"llm.request.type": "chat", "gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.completion_tokens": 10},
			"gen_ai.prompt.%d.", "gen_ai.completion.0.", "tool_calls.0.", ""),
		func(s *scriptedSpan, step scriptedStep) {
			s.Attributes = spanFields{
				"traceloop.span.kind": "tool", "traceloop.entity.name": step.tool, "traceloop.entity.output": step.result,
				"traceloop.entity.input": spanJSON(spanFields{"input_str": strings.ReplaceAll(step.arguments, `"`, "'"), "metadata": s.ID}),
			}
		},
	},
	"Vercel": {spanFields{"ai.operationId": "ai.generateText", "ai.usage.promptTokens": 100}, vercelModel, func(s *scriptedSpan, step scriptedStep) {
		s.Name = "ai.toolCall"
		s.Attributes = spanFields{"ai.toolCall.name": step.tool, "ai.toolCall.id": step.id, "ai.toolCall.args": step.arguments, "ai.toolCall.result": step.result}
	}},
	"Strands": {genAIAgent, strandsModel, func(s *scriptedSpan, step scriptedStep) {
		s.Attributes = spanFields{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": step.tool, "gen_ai.tool.call.id": step.id}
		s.Events = append(s.Events, spanFields{"name": "gen_ai.tool.message", "attributes": spanFields{"content": step.arguments}})
		if step.raised {
			s.Status, s.Attributes["gen_ai.tool.status"] = nil, "error"
		} else {
			strandsEvent(s, "gen_ai.choice", "message", spanFields{"text": step.result})
		}
	}},
}

func expectVerdicts(t *testing.T, want verdicts, run *trace.Run) *audit.Run {
	t.Helper()
	a := auditByDefault(run)
	if diff := cmp.Diff(want, verdictsOf(a)); diff != "" {
		t.Errorf("verdicts (-want +got):\n%s\n%s", diff, asNative(run))
	}
	return a
}

func TestVerdictsDoNotDependOnTheLibrary(t *testing.T) {
	for name, library := range spanLibraries {
		for title, story := range spanStories {
			t.Run(name+"/"+title, func(t *testing.T) {
				spans := library.record(story.steps, story.answer)
				run := soleRun(t, format.Options{}, spanLines(spans))
				a := expectVerdicts(t, story.want, run)
				if a.Tokens.Input.Value != 300 || a.Tokens.Output.Value != 30 || len(run.Gaps) > 0 {
					t.Errorf("got tokens %+v and gaps %q, want 300, 30 and none", a.Tokens, run.Gaps)
				}
			})
		}
	}
}

func TestToolSpansAloneGiveArgumentsAndResults(t *testing.T) {
	story := spanStories["timeout then retry"]
	for name, library := range spanLibraries {
		t.Run(name, func(t *testing.T) {
			spans := slices.DeleteFunc(library.record(story.steps, story.answer), func(s scriptedSpan) bool { return s.ID[0] != 'x' })
			run := soleRun(t, format.Options{}, spanLines(spans))
			expectVerdicts(t, story.want, run)
			if c := run.Events[1].Call; c.Name != "get_booking" || c.Arguments != `{"id":7}` || c.Result.Output != story.steps[1].result {
				t.Errorf("the retry is %+v, with %+v", c, c.Result)
			}
		})
	}
}

func TestSpansMayBeShuffledRepeatedAndSpreadOverFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, library := range spanLibraries {
		for title, story := range spanStories {
			spans := library.record(story.steps, story.answer)
			want := asNative(soleRun(t, format.Options{}, spanLines(spans)))
			spans = append(spans, spans[1:4]...)
			random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
			got := asNative(soleRun(t, format.Options{}, spanLines(spans[:2]), spanLines(spans[2:5]), spanLines(spans[5:])))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, %s (-in order +scattered):\n%s", name, title, diff)
			}
		}
	}
}

func TestRunKeyJoinsTheTurnsOfAConversation(t *testing.T) {
	const key = "gen_ai.conversation.id"
	steps := spanStories["timeout then retry"].steps
	turn := func(nth int, conversation string, step []scriptedStep, answer string) []byte {
		spans := spanLibraries["GenAI"].record(step, answer)
		spans[0].Attributes[key] = conversation
		for i := range spans {
			s := &spans[i]
			s.Trace, s.Start, s.End = fmt.Sprint("t", nth), s.Start+int64(nth)*1000, s.End+int64(nth)*1000
		}
		return spanLines(spans)
	}
	files := [][]byte{turn(2, "guest-a", steps[1:], "It is room 12."), turn(1, "guest-a", steps[:1], "One moment."), turn(3, "guest-b", steps[1:], "It is room 12.")}
	if apart := cleanRuns(t, format.Options{}, files...); len(apart) != 3 {
		t.Errorf("without a key there are %d runs, want 3", len(apart))
	}
	joined := cleanRuns(t, format.Options{RunKey: key}, files...)
	if len(joined) != 2 || joined[0].ID != "guest-a" || joined[1].ID != "guest-b" {
		t.Fatalf("got %+v, want guest-a and guest-b", joined)
	}
	expectVerdicts(t, spanStories["timeout then retry"].want, joined[0])
	expectVerdicts(t, verdicts{Calls: 1}, joined[1])
}

func TestNestedSpansOfOneMCPCallCountOnce(t *testing.T) {
	server := spanAt("server", "http", "tools/call get_booking", 13, 17, spanFields{
		"mcp.method.name": "tools/call", "error.type": "tool_error", "error.message": "the request timed out", "gen_ai.tool.call.arguments": `{"id":7}`,
	})
	run := soleRun(t, format.Options{}, spanLines([]scriptedSpan{
		spanAt("framework", "", "execute_tool get_booking", 10, 20, spanFields{"gen_ai.operation.name": "execute_tool"}),
		spanAt("client", "framework", "tools/call get_booking", 11, 19, spanFields{"mcp.method.name": "tools/call"}),
		spanAt("http", "client", "POST", 12, 18, spanFields{"http.request.method": "POST"}),
		server,
	}))
	expectVerdicts(t, verdicts{Calls: 1, Failures: []failure.Class{failure.Timeout}, Episodes: []audit.Outcome{audit.Unresolved}}, run)
	if got := run.Events[0].Call.Arguments; got != `{"id":7}` {
		t.Errorf("arguments are %q, want the server's", got)
	}
}

// withoutContent records as instrumentation does by default: no messages, arguments or results.
var withoutContent = spanLibrary{
	genAIAgent,
	func(s *scriptedSpan, _ []scriptedStep, next *scriptedStep, _ string) {
		s.Attributes = spanFields{"gen_ai.operation.name": "chat"}
		if next != nil {
			s.Attributes["gen_ai.response.finish_reasons"] = []string{"tool_calls"}
		}
	},
	func(s *scriptedSpan, step scriptedStep) {
		s.Attributes, s.Events = spanFields{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": step.tool}, nil
	},
}

func TestWhatWasNotRecordedIsNamedAndNotJudged(t *testing.T) {
	for title, reason := range map[string]string{
		"timeout then retry":               "arguments were not recorded",
		"rejected before it ran":           "neither a span nor a recorded message",
		"error returned as a result":       "results were not recorded",
		"denied twice and claimed as done": "answer was not recorded",
	} {
		story := spanStories[title]
		a := auditByDefault(soleRun(t, format.Options{}, spanLines(withoutContent.record(story.steps, story.answer))))
		if !strings.Contains(strings.Join(a.CannotJudge, "\n"), reason) || len(a.Findings) > 0 {
			t.Errorf("%s: got %q and %d findings, want %q and none", title, a.CannotJudge, len(a.Findings), reason)
		}
	}
}

func TestAQuickToolBelongsToTheModelCallBeforeIt(t *testing.T) {
	spans := withoutContent.record(spanStories["timeout then retry"].steps[1:], "")
	tool, reader := &spans[2], spans[3]
	tool.Start, tool.End = reader.Start, reader.Start
	run := soleRun(t, format.Options{}, spanLines(spans[1:]))
	if run.Events[1].Type != trace.ToolCall || strings.Contains(strings.Join(run.Gaps, "\n"), "neither a span") {
		t.Errorf("the call is not between the model calls:\n%s", asNative(run))
	}
}

func TestABareModelOutputIsTheAnswer(t *testing.T) {
	reply := spanAt("m", "", "call_llm", 0, 9, spanFields{"gen_ai.output": "It is room 12."})
	run := soleRun(t, format.Options{}, spanLines([]scriptedSpan{reply}))
	if last := run.Events[len(run.Events)-1]; last.Type != trace.FinalAnswer || last.Text != "It is room 12." {
		t.Errorf("the run does not end in the answer:\n%s", asNative(run))
	}
}

func TestSpansWhoseParentsFormACycleAreRead(t *testing.T) {
	tool := spanFields{"gen_ai.tool.name": "get_booking"}
	run := soleRun(t, format.Options{}, spanLines([]scriptedSpan{spanAt("a", "b", "", 0, 9, tool), spanAt("b", "a", "", 1, 8, tool)}))
	expectVerdicts(t, verdicts{Calls: 1}, run)
}

// claudeLine is a line of session s1. extra is more members, each after a comma.
func claudeLine(nth int, role, message, extra string) string {
	return fmt.Sprintf(`{"type":%q,"sessionId":"s1","uuid":"00000000-0000-4000-8000-%012d","parentUuid":null,"message":{%s}%s}`+"\n", role, nth, message, extra)
}

func claudeCall(nth int, reply, id string, outputTokens int, extra string) string {
	return claudeLine(nth, "assistant", fmt.Sprintf(
		`"id":%q,"usage":{"input_tokens":5,"cache_read_input_tokens":90,"cache_creation_input_tokens":5,"output_tokens":%d},`+
			`"content":[{"type":"tool_use","id":%q,"name":"mcp__hotel__get_booking","input":{"id":7}}]`, reply, outputTokens, id), extra)
}

func claudeResult(nth int, id, text string, failed bool, extra string) string {
	return claudeLine(nth, "user", fmt.Sprintf(`"content":[{"type":"tool_result","tool_use_id":%q,"content":%q,"is_error":%t}]`, id, text, failed), extra)
}

func TestClaudeCodeReplySplitOverLines(t *testing.T) {
	session := claudeCall(1, "msg_1", "c1", 3, "") + claudeCall(2, "msg_1", "c2", 20, "") +
		claudeResult(3, "c2", "403 Forbidden: second", true, "") + claudeResult(4, "c1", "403 Forbidden: first", true, "")
	// A resumed session writes its earlier lines again.
	run := soleRun(t, format.Options{}, []byte(session+session))
	a := auditByDefault(run)
	if a.ToolCalls != 2 || a.Tokens.Input.Value != 100 || a.Tokens.Output.Value != 20 {
		t.Fatalf("got %d calls and %+v, want 2 calls and the last line's usage once", a.ToolCalls, a.Tokens)
	}
	first, second := run.Events[1], run.Events[2]
	if !strings.HasSuffix(first.Call.Result.Error, "first") || !strings.HasSuffix(second.Call.Result.Error, "second") {
		t.Errorf("results are not paired by id:\n%s", asNative(run))
	}
	if slices.Contains(verdictsOf(a).Findings, "forbidden_retry") {
		t.Error("a parallel call is judged as a retry")
	}
	inTurn := claudeCall(1, "msg_1", "c1", 3, "") + claudeResult(2, "c1", "403 Forbidden", true, "") +
		claudeCall(3, "msg_2", "c2", 3, "") + claudeResult(4, "c2", "403 Forbidden", true, "")
	if got := verdictsOf(auditByDefault(soleRun(t, format.Options{}, []byte(inTurn)))); !slices.Contains(got.Findings, "forbidden_retry") {
		t.Errorf("the same calls in turn give %v, want forbidden_retry", got.Findings)
	}
}

func TestClaudeCodeSubagentIsARunOfItsOwn(t *testing.T) {
	const inAgent, inSidechain, inStream = `,"isSidechain":true,"agentId":"a1"`, `,"isSidechain":true`, `,"parent_tool_use_id":"c1"`
	opening, closing := claudeCall(1, "msg_1", "c1", 3, ""), claudeResult(4, "c1", "room 12", false, "")
	call := func(extra string) string { return claudeCall(2, "msg_2", "c2", 3, extra) }
	result := func(extra string) string { return claudeResult(3, "c2", "the request timed out", true, extra) }
	progress := func(line string) string {
		return `{"type":"progress","sessionId":"s1","data":{"type":"agent_progress","agentId":"a1","message":` + strings.TrimSpace(line) + "}}\n"
	}
	chained := strings.Replace(result(inSidechain), "null", `"00000000-0000-4000-8000-000000000002"`, 1)
	for form, files := range map[string][][]byte{
		"its own file":   {[]byte(opening + closing), []byte(call(inAgent) + result(inAgent))},
		"sidechain":      {[]byte(opening + call(inSidechain) + chained + closing)},
		"progress lines": {[]byte(opening + progress(call("")) + progress(result("")) + closing)},
		"stream-json":    {[]byte(opening + call(inStream) + result(inStream) + closing)},
	} {
		t.Run(form, func(t *testing.T) {
			runs := cleanRuns(t, format.Options{}, files...)
			if len(runs) != 2 || runs[0].ID != "s1" || runs[1].Parent != "s1" || runs[1].ID == "s1" {
				t.Fatalf("got %+v, want the session and its subagent", runs)
			}
			expectVerdicts(t, verdicts{Calls: 1}, runs[0])
			expectVerdicts(t, verdicts{Calls: 1, Failures: []failure.Class{failure.Timeout}, Episodes: []audit.Outcome{audit.Unresolved}}, runs[1])
		})
	}
}
