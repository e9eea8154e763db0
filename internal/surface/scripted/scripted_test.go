package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func post(p *Provider, d Dialect, body string, header ...string) (int, string) {
	r := httptest.NewRequest(http.MethodPost, "/v1"+string(d), strings.NewReader(body))
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	p.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func conversation(d Dialect, items ...string) string {
	list := map[Dialect]string{Chat: "messages", Responses: "input", Messages: "messages"}[d]
	return fmt.Sprintf(`{"model":"m","max_tokens":9,%q:[%s]}`, list, strings.Join(items, ","))
}

const user = `{"role":"user","content":"Hello there"}`

func TestItRejectsWhatProvidersReject(t *testing.T) {
	const (
		chatCall   = `{"role":"assistant","content":null,"tool_calls":[{"id":"c1","function":{"name":"f","arguments":"{}"}}]}`
		chatResult = `{"role":"tool","tool_call_id":"c1","content":"ok"}`
		itemCall   = `{"type":"function_call","call_id":"c1","name":"f","arguments":"{}"}`
		itemResult = `{"type":"function_call_output","call_id":"c1","output":"ok"}`
		reasoning  = `{"type":"reasoning","id":"rs_1"}`
		use        = `{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"f","input":{}}]}`
		result     = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"ok"}]}`
		lateResult = `{"role":"user","content":[{"type":"text","text":"a"},{"type":"tool_result","tool_use_id":"c1"}]}`
	)
	long := `{"role":"user","content":"` + strings.Repeat("a", 500) + `"}`
	for _, c := range []struct {
		dialect Dialect
		items   []string
		refusal string
	}{
		{Chat, []string{user, chatCall, chatResult}, ""},
		{Chat, []string{user, chatResult}, "must be a response to"},
		{Chat, []string{user, chatCall, user}, "did not have response messages: c1"},
		{Chat, []string{long}, "context_length_exceeded"},
		{Responses, []string{user, reasoning, itemCall, itemResult}, ""},
		{Responses, []string{user, itemResult}, "No tool call found"},
		{Responses, []string{user, itemCall, user}, "No tool output found"},
		{Responses, []string{user, reasoning, user}, "required following item"},
		{Messages, []string{user, use, result}, ""},
		{Messages, []string{result}, "unexpected `tool_use_id`"},
		{Messages, []string{user, use, user}, "without `tool_result`"},
		{Messages, []string{user, use, lateResult}, "without `tool_result`"},
		{Messages, []string{user, `{"role":"assistant","content":"The"}`}, "prefill"},
		{Messages, []string{long}, "prompt is too long: 125 tokens"},
	} {
		p := &Provider{ContextLimit: 100, RejectPrefill: true}
		status, body := post(p, c.dialect, conversation(c.dialect, c.items...))
		if (status == http.StatusOK) != (c.refusal == "") || !strings.Contains(body, c.refusal) || p.Count() != 1 {
			t.Errorf("%s %s: got %d %s, want %q", c.dialect, c.items, status, body, c.refusal)
		}
	}
}

func TestItChecksTheKey(t *testing.T) {
	p := &Provider{Key: "right"}
	for key, want := range map[string]int{"right": 200, "wrong": 401} {
		if status, _ := post(p, Chat, conversation(Chat, user), "Authorization", "Bearer "+key); status != want {
			t.Errorf("the %s key gives %d", key, status)
		}
	}
}

func TestThinkingMustComeBackUnchanged(t *testing.T) {
	p := &Provider{BindThinking: true, Script: Sequence(Reply{Thinking: "Let me see", Text: "Yes"})}
	_, body := post(p, Messages, conversation(Messages, user))
	var reply struct{ Content json.RawMessage }
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		t.Fatal(err)
	}
	same := conversation(Messages, user, `{"role":"assistant","content":`+string(reply.Content)+`}`, user)
	edited := strings.Replace(same, "Hello", "Bye", 1)
	for request, want := range map[string]string{
		same:                                    "end_turn",
		strings.Replace(same, "see", "look", 1): "cannot be modified",
		edited:                                  "bound to a different conversation",
		`{"thinking":{"block_binding":{"prefix_mismatch_behavior":"drop_block"}},` + edited[1:]: "end_turn",
	} {
		if _, body := post(p, Messages, request, "Anthropic-Beta", "thinking-binding-controls-2026-08-01"); !strings.Contains(body, want) {
			t.Errorf("%s gives %s, want %q", request, body, want)
		}
	}
}

func TestStreamsShowTheirFaults(t *testing.T) {
	closing := map[Dialect]string{Chat: "[DONE]", Responses: "response.completed", Messages: "message_stop"}
	for _, d := range Dialects {
		for _, c := range []struct {
			fault          Fault
			has            string
			closes, breaks bool
		}{
			{"", "dog.", true, false},
			{Cut, "quick", false, true},
			{Short, "quick", false, false},
			{Stall, "quick", false, true},
			{Garbage, garbage, true, false},
			{EarlyError, "Overloaded", false, false},
			{LateError, "Overloaded", false, false},
			{NoDone, "dog.", d == Responses, false},
		} {
			synctest.Test(t, func(t *testing.T) {
				var network Network
				defer network.Close()
				url := network.Serve("provider", &Provider{Script: Sequence(Reply{Fault: c.fault})})
				client := http.Client{Transport: &network, Timeout: time.Hour}
				response, err := client.Post(url+string(d), "application/json", strings.NewReader(`{"stream":true,`+conversation(d, user)[1:]))
				if err != nil {
					t.Fatal(err)
				}
				defer response.Body.Close()
				body, err := io.ReadAll(response.Body)
				if text := string(body); !strings.Contains(text, c.has) || strings.Contains(text, closing[d]) != c.closes || (err != nil) != c.breaks {
					t.Errorf("%s with %q: %v\n%s", d, c.fault, err, text)
				}
			})
		}
	}
}

func TestReceivedIsWhatTheModelDidNotWrite(t *testing.T) {
	for path, body := range map[Dialect]string{
		Chat: conversation(Chat, user, `{"role":"assistant","content":"Mine","tool_calls":[{"id":"c1"}]}`,
			`{"role":"tool","tool_call_id":"c1","content":"result"}`, `{"role":"system","content":"note"}`),
		Responses: conversation(Responses, user, `{"type":"reasoning","encrypted_content":"Mine"}`,
			`{"type":"custom_tool_call","call_id":"c1","input":"Mine"}`,
			`{"type":"custom_tool_call_output","call_id":"c1","output":[{"text":"result"}]}`, `{"role":"developer","content":"note"}`),
		Messages: conversation(Messages, user, `{"role":"assistant","content":[{"text":"Mine"},{"type":"tool_use","id":"c1"}]}`,
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":"result"}]}`, `{"role":"system","content":"note"}`),
		"/models/m" + Gemini: `{"contents":[{"parts":[{"text":"Hello there"}]},{"role":"model","parts":[{"text":"Mine"}]},
			{"role":"user","parts":[{"functionResponse":{"response":{"output":"result"}}},{"text":"note"}]}]}`,
	} {
		var p Provider
		status, reply := post(&p, path, body)
		if r := p.Requests()[0]; status != http.StatusOK || r.Model != "m" || !slices.Equal(r.Received, []string{"Hello there", "result", "note"}) {
			t.Errorf("%s: model %q received %q, and replied %d %s", path, r.Model, r.Received, status, reply)
		}
	}
}

func TestAReplyMayChooseItsStatusAndItsEnd(t *testing.T) {
	const path, body = "/models/m" + geminiStream, `{"contents":[{"parts":[{"text":"Hello"}]}]}`
	p := &Provider{Script: Sequence(Reply{Status: http.StatusTooManyRequests}, Reply{Fault: Short, CutAfter: 2}, Reply{})}
	if status, reply := post(p, path, body); status != http.StatusTooManyRequests || !strings.Contains(reply, "RESOURCE_EXHAUSTED") {
		t.Errorf("the error is %d %s", status, reply)
	}
	if _, reply := post(p, path, body); strings.Count(reply, "data: ") != 2 || strings.Contains(reply, "STOP") {
		t.Errorf("the short stream is %s", reply)
	}
	if _, reply := post(p, path, body); !strings.Contains(reply, "dog.") || !strings.Contains(reply, "STOP") {
		t.Errorf("the whole stream is %s", reply)
	}
}
