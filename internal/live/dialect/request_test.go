package dialect

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The same conversation in each dialect: a question, its answer, the task, and two rounds of tools.
var conversations = map[Dialect]string{
	Chat: `{"model":"m", "seed":12345678901234567890, "x":{"y":1.50}, "messages":[
		{"role":"developer","content":"Be brief."},
		{"role":"user","content":"Hello"},{"role":"assistant","content":"Hi"},
		{"role":"user","name":"customer","content":[{"type":"image_url","image_url":{"url":"data:,"}},{"type":"text","text":"Find it"}]},
		{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{}"}},{"id":"b","type":"function","function":{"name":"f","arguments":"{}"}}]},
		{"role":"tool","tool_call_id":"a","content":"A"},{"role":"tool","tool_call_id":"b","content":"B"},
		{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"},"extra_content":{"signature":"s"}}]},
		{"role":"tool","tool_call_id":"c","content":"C"}]}`,
	Responses: `{"model":"m", "seed":12345678901234567890, "x":{"y":1.50}, "instructions":"Be brief.", "input":[
		{"role":"user","content":"Hello"},{"type":"reasoning","id":"r0"},{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Hi"}]},
		{"role":"user","name":"customer","content":[{"type":"input_image","image_url":"data:,"},{"type":"input_text","text":"Find it"}]},
		{"type":"reasoning","id":"r1"},{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},{"type":"function_call","call_id":"b","name":"f","arguments":"{}"},
		{"type":"function_call_output","call_id":"a","output":"A"},{"type":"function_call_output","call_id":"b","output":"B"},
		{"type":"function_call","call_id":"c","name":"f","arguments":"{}","extra_content":{"signature":"s"}},{"type":"function_call_output","call_id":"c","output":"C"}]}`,
	Messages: `{"model":"m", "seed":12345678901234567890, "x":{"y":1.50}, "max_tokens":9, "system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],
		"thinking":{"type":"enabled","budget_tokens":1024}, "context_management":{"edits":[{"type":"clear_thinking_1"},{"type":"clear_tool_uses_1"}]}, "messages":[
		{"role":"user","content":"Hello"},{"role":"assistant","content":[{"type":"thinking","thinking":"first","signature":"s"},{"type":"text","text":"Hi"}]},
		{"role":"user","name":"customer","content":[{"type":"image","source":{"url":"data:,"}},{"type":"text","text":"Find it"}]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"second","signature":"s"},{"type":"tool_use","id":"a","name":"f","input":{}},{"type":"tool_use","id":"b","name":"f","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"A"},{"type":"tool_result","tool_use_id":"b","content":[{"type":"text","text":"B"}]}]},
		{"role":"assistant","content":[{"type":"redacted_thinking","data":"third"},{"type":"tool_use","id":"c","name":"f","input":{},"extra_content":{"signature":"s"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"C"}]}]}`,
	Gemini: `{"model":"m", "seed":12345678901234567890, "x":{"y":1.50}, "system_instruction":{"parts":[{"text":"Be brief."}]}, "contents":[
		{"parts":[{"text":"Hello"}]},{"role":"model","parts":[{"text":"first","thought":true},{"text":"Hi"}]},
		{"role":"user","name":"customer","parts":[{"fileData":{"fileUri":"data:,"}},{"text":"Find it"}]},
		{"role":"model","parts":[{"functionCall":{"id":"a","name":"f","args":{}}},{"functionCall":{"id":"b","name":"f","args":{}}}]},
		{"role":"user","parts":[{"functionResponse":{"id":"a","name":"f","response":{"output":"A"}}},{"function_response":{"id":"b","name":"f","response":{"output":"B"}}}]},
		{"role":"model","parts":[{"functionCall":{"name":"f","args":{}},"extra_content":{"signature":"s"}}]},
		{"role":"user","parts":[{"functionResponse":{"name":"f","response":{"output":"C"}}}]}]}`,
}

func parsed(t *testing.T, d Dialect, body string) *Request {
	t.Helper()
	r, err := Parse(d, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func inEachDialect(t *testing.T, test func(*testing.T, *Request)) {
	for d, body := range conversations {
		t.Run(string(d), func(t *testing.T) { test(t, parsed(t, d, body)) })
	}
}

// transcripts reads the request back from its bytes.
func transcripts(t *testing.T, r *Request) (list []string) {
	t.Helper()
	for _, turn := range parsed(t, r.dialect, string(r.Bytes())).Turns() {
		if turn.Role != System {
			list = append(list, turn.Transcript)
		}
	}
	return list
}

func TestCallsAndResultsAreOneTurn(t *testing.T) {
	inEachDialect(t, func(t *testing.T, r *Request) {
		want := []string{
			"user: Hello", "assistant: Hi", "user: Find it\nuser: (an attachment)",
			"tool call: f {}\ntool call: f {}\ntool result: A\ntool result: B", "tool call: f {}\ntool result: C",
		}
		if diff := cmp.Diff(want, transcripts(t, r)); diff != "" {
			t.Error(diff)
		}
		if r.System() != "Be brief." || r.Task() != "Find it" || !slices.Equal(r.ToolResults(), []string{"A", "B", "C"}) {
			t.Errorf("system %q, task %q, results %q", r.System(), r.Task(), r.ToolResults())
		}
	})
}

func TestEditsKeepWhatIsNotUnderstood(t *testing.T) {
	inEachDialect(t, func(t *testing.T, original *Request) {
		r := original.Clone()
		r.SetModel("big")
		r.SetSystem("Hush.")
		r.SetTask("Seek it")
		r.SetToolResult(2, "c")
		removed := r.Remove(func(int, Turn) bool { return true }, "A summary")
		r.Append("A hint")
		body, all := string(r.Bytes()), strings.Join(transcripts(t, r), "\n")
		for _, kept := range []string{`12345678901234567890`, `{"y":1.50}`, `"name":"customer"`, `"data:,"`, `"extra_content":{"signature":"s"}`, `"model":"big"`} {
			// Gemini's model is in the path.
			if wanted := r.Dialect() != Gemini || kept != `"model":"big"`; strings.Contains(body, kept) != wanted {
				t.Errorf("%s is not in %s", kept, body)
			}
		}
		want := "user: Seek it\n\nA summary\nuser: (an attachment)\ntool call: f {}\ntool result: c\nuser: A hint"
		if removed != 3 || all != want || r.System() != "Hush." {
			t.Errorf("removed %d, leaving %q under %q", removed, all, r.System())
		}
		if string(original.Bytes()) != conversations[r.dialect] || len(original.ToolResults()) != 3 {
			t.Error("editing a clone changed the original")
		}
	})
}

func TestAnEditDropsOnlyTheThinkingAfterIt(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*Request)
		want []string
	}{
		"append":      {func(r *Request) { r.Append("x") }, []string{"first", "second", "third", "budget_tokens", "clear_thinking"}},
		"last result": {func(r *Request) { r.SetToolResult(2, "x") }, []string{"first", "second", "third", "budget_tokens", "clear_thinking"}},
		"old result":  {func(r *Request) { r.SetToolResult(0, "x") }, []string{"first", "second"}},
		"task":        {func(r *Request) { r.SetTask("x") }, []string{"first"}},
		"system":      {func(r *Request) { r.SetSystem("x") }, nil},
	} {
		r := parsed(t, Messages, conversations[Messages])
		c.edit(r)
		got := slices.DeleteFunc([]string{"first", "second", "third", "budget_tokens", "clear_thinking"}, func(word string) bool {
			return !bytes.Contains(r.Bytes(), []byte(word))
		})
		if !slices.Equal(got, c.want) || !bytes.Contains(r.Bytes(), []byte("clear_tool_uses")) || !bytes.Contains(r.Bytes(), []byte("cache_control")) {
			t.Errorf("%s: kept %q in %s", name, got, r.Bytes())
		}
	}
}

func TestWhatTheProviderHoldsIsNeverRemoved(t *testing.T) {
	r := parsed(t, Responses, `{"previous_response_id":"p","input":[{"type":"function_call_output","call_id":"old","output":"A"},
		{"type":"compaction","encrypted_content":"z"},{"role":"user","content":"a"},{"role":"user","content":"b"}]}`)
	if removed := r.Remove(func(int, Turn) bool { return true }, ""); removed != 1 || !r.Stateful() || !bytes.Contains(r.Bytes(), []byte(`"old"`)) {
		t.Errorf("removed %d: %s", removed, r.Bytes())
	}
}

func TestAppendLeavesAPrefillLast(t *testing.T) {
	r := parsed(t, Messages, `{"messages":[{"role":"user","content":"JSON, please"},{"role":"assistant","content":"{"}]}`)
	r.Append("A hint")
	if got := transcripts(t, r); !slices.Equal(got, []string{"user: JSON, please\n\nA hint", "assistant: {"}) || r.Prefill() != "{" {
		t.Errorf("got %q", got)
	}
}

func TestAConversationStillOpensWithTheUser(t *testing.T) {
	inEachDialect(t, func(t *testing.T, r *Request) {
		r.Remove(func(_ int, turn Turn) bool { return turn.Transcript == "user: Hello" }, "")
		if got := transcripts(t, r); !strings.HasPrefix(got[0], "user: (Earlier") || got[1] != "assistant: Hi" {
			t.Errorf("got %q", got)
		}
	})
}

func TestBuildIsReadBack(t *testing.T) {
	const schema = `{"type":"object"}`
	for _, d := range []Dialect{Chat, Responses, Messages} {
		r, err := Build(d, Prompt{
			Model: "m", System: "Be brief.", Schema: schema, Tools: []Tool{{"f", "Finds", schema}}, Extra: map[string]string{"store": "false", "temperature": "0"},
			Messages: []Message{
				{Role: User, Text: "Find it"}, {Role: Assistant, Calls: []ToolCall{{ID: "a", Name: "f"}, {ID: "b", Name: "f"}}},
				{Role: ToolRole, CallID: "a", Text: "A"}, {Role: ToolRole, CallID: "b", Text: "B", Failed: true},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		format, isJSON := r.Format()
		if got := transcripts(t, r); len(got) != 2 || format != schema || !isJSON || !slices.Equal(r.Tools(), []Tool{{"f", "Finds", schema}}) || r.Hosted() {
			t.Errorf("%s: %s", d, r.Bytes())
		}
		plain := parsed(t, d, string(r.Plain("Sum up.", "text", 99).Bytes()))
		if plain.Model() != "m" || plain.System() != "Sum up." || plain.Task() != "text" || !plain.Field("store").False() || plain.Field("temperature").Exists() || plain.Tools() != nil {
			t.Errorf("%s: %s", d, plain.Bytes())
		}
		r.AskProse()
		if _, isJSON := r.Format(); isJSON || !strings.Contains(r.Field("tool_choice").JSON(), "none") {
			t.Errorf("%s: %s", d, r.Bytes())
		}
	}
}

func TestBadRequestsAreNamed(t *testing.T) {
	for body, want := range map[string]string{
		`{"messages":[`: "not JSON", `[]`: "not a JSON object", `{}`: `"messages" is not a list`,
		`{"messages":[{},3]}`: "messages[1] is not an object", `{"model":"a","model":"b","messages":[]}`: `"model" twice`,
	} {
		if _, err := Parse(Chat, []byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestForPath(t *testing.T) {
	for path, want := range map[string]Dialect{
		"/v1/chat/completions": Chat, "/openai/v1/responses/": Responses, "/v1/messages": Messages,
		"/v1/messages/count_tokens": "", "/v1/threads/t1/messages": "", "/v1/embeddings": "",
	} {
		if got, _ := ForPath(path); got != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, body := range conversations {
		f.Add(body, "note", uint16(0xffff))
	}
	f.Add(`{"input":"hi","tools":[{"type":"namespace","tools":[{"name":"f"}]}],"text":{"format":{"type":"json_object"}}}`, "\x00\"", uint16(0x155))
	f.Fuzz(func(t *testing.T, body, text string, choices uint16) {
		for d := range conversations {
			r, err := Parse(d, []byte(body))
			if err != nil {
				continue
			}
			if string(r.Bytes()) != body {
				t.Fatal("an unedited request changed")
			}
			r.Tools()
			r.Format()
			for i, edit := range []func(){
				func() { r.SetToolResult(int(choices%3), text) }, func() { r.SetSystem(text) }, func() { r.SetTask(text) },
				func() { r.Remove(func(i int, _ Turn) bool { return choices>>(i%16)&1 == 1 }, text) }, func() { r.Append(text) },
				func() { r.SetModel(text) }, r.AskProse, r.AskWhole, func() { r.DropThinking() }, func() { r.Restart(text) },
			} {
				if choices>>i&1 == 0 {
					continue
				}
				edit()
				again, err := Parse(d, r.Bytes())
				if err != nil || json.Valid([]byte(body)) && !json.Valid(r.Bytes()) || len(again.Turns()) != len(r.Turns()) {
					t.Fatalf("%s, edit %d: %v in %s", d, i, err, r.Bytes())
				}
			}
		}
	})
}
