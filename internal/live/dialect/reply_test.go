package dialect

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/setback-dev/setback/internal/base/trace"
)

var wholeReplies = []struct {
	body string
	want Reply
}{
	{`{"model":"m","choices":[{"message":{"content":null,"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{\"n\": 1"}}]},"finish_reason":"length"}],"usage":{"prompt_tokens":7,"completion_tokens":2}}`,
		Reply{Dialect: Chat, Model: "m", Calls: []ToolCall{{ID: "a", Name: "f", Arguments: `{"n": 1`}}, Stop: StopLength, Usage: &trace.Tokens{Input: 7, Output: 2}}},
	{`{"choices":[{"message":{"refusal":"No."},"finish_reason":"stop"}]}`, Reply{Dialect: Chat, Text: "No.", Stop: StopRefusal}},
	{`{"error":{"message":"down"}}`, Reply{Dialect: Chat, Stop: StopError}},
	{`{"status":"completed","error":null,"output":[{"type":"reasoning"},{"type":"message","content":[{"type":"output_text","text":"a"},{"type":"output_text","text":"b"}]},{"type":"custom_tool_call","call_id":"c","name":"sql","input":"select"}]}`,
		Reply{Dialect: Responses, Text: "ab", Calls: []ToolCall{{"c", "sql", "select", true}}, Stop: StopTools}},
	{`{"status":"incomplete","incomplete_details":{"reason":"steered"},"output":[]}`, Reply{Dialect: Responses, Stop: "steered"}},
	{`{"status":"completed","output":[{"type":"computer_call","call_id":"c"}]}`, Reply{Dialect: Responses, Stop: StopTools}},
	{`{"content":[{"type":"thinking"},{"type":"text","text":"a"},{"type":"server_tool_use","name":"web"},{"type":"tool_use","id":"t","name":"f","input":{"n":1.0}}],"stop_reason":"tool_use","usage":{"input_tokens":1,"cache_read_input_tokens":10,"output_tokens":-3}}`,
		Reply{Dialect: Messages, Text: "a", Calls: []ToolCall{{ID: "t", Name: "f", Arguments: `{"n":1.0}`}}, Stop: StopTools, Usage: &trace.Tokens{Input: 11, Cached: 10}}},
	{`{"modelVersion":"m","candidates":[{"content":{"parts":[{"text":"hm","thought":true},{"text":"a"},{"functionCall":{"name":"f","args":{}}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":9,"cachedContentTokenCount":4,"candidatesTokenCount":1,"thoughtsTokenCount":2}}`,
		Reply{Dialect: Gemini, Model: "m", Text: "a", Calls: []ToolCall{{ID: "f", Name: "f", Arguments: "{}"}}, Stop: StopTools, Usage: &trace.Tokens{Input: 9, Output: 3, Cached: 4}}},
	{`{"promptFeedback":{"blockReason":"OTHER"}}`, Reply{Dialect: Gemini, Stop: StopRefusal}},
	{`{"output":[],"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4}}}`, Reply{Dialect: Responses, Stop: StopEnd, Usage: &trace.Tokens{Input: 9, Cached: 4}}},
	{`{"content":[],"stop_reason":"model_context_window_exceeded"}`, Reply{Dialect: Messages, Stop: StopOverflow}},
}

func TestParseReply(t *testing.T) {
	for _, c := range wholeReplies {
		got, err := ParseReply(c.want.Dialect, []byte(c.body))
		if diff := cmp.Diff(&c.want, got, cmpopts.IgnoreFields(Reply{}, "Own")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", c.body, err, diff)
		}
	}
	for d := range conversations {
		for _, body := range []string{`<html>`, `{}`, `[]`} {
			if _, err := ParseReply(d, []byte(body)); err == nil {
				t.Errorf("%s took %s for a reply", d, body)
			}
		}
	}
}

func TestTextReply(t *testing.T) {
	for _, d := range []Dialect{Chat, Responses, Messages} {
		usage := trace.Tokens{Input: 3, Output: 4}
		got, err := ParseReply(d, TextReply(d, "id", "m", "a \"b\"\n", usage, time.Unix(1, 0)))
		want := &Reply{Dialect: d, Model: "m", Text: "a \"b\"\n", Stop: StopEnd, Usage: &usage}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Reply{}, "Own")); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", d, err, diff)
		}
	}
}

func FuzzReply(f *testing.F) {
	for _, c := range wholeReplies {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for d := range conversations {
			before, err := ParseReply(d, []byte(body))
			if err != nil || before.Stop == StopError || before.Stop == StopRefusal {
				continue
			}
			changed := WithText(d, []byte(body), "new")
			after, err := ParseReply(d, changed)
			if err != nil || json.Valid([]byte(body)) && !json.Valid(changed) || after.Text != "new" || !cmp.Equal(after.Calls, before.Calls) {
				t.Fatalf("%s: %v in %s", d, err, changed)
			}
		}
	})
}
