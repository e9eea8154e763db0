package dialect_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/surface/scripted"
)

var streamDialects = []dialect.Dialect{dialect.Chat, dialect.Responses, dialect.Messages}

func played(d dialect.Dialect, reply scripted.Reply, stream bool) []byte {
	body := fmt.Sprintf(`{"model":"m","max_tokens":9,"stream":%t,"stream_options":{"include_usage":true},"input":"Hello","messages":[{"role":"user","content":"Hello"}]}`, stream)
	w := httptest.NewRecorder()
	(&scripted.Provider{Script: scripted.Sequence(reply)}).ServeHTTP(w, httptest.NewRequest(http.MethodPost, d.Path(), strings.NewReader(body)))
	return w.Body.Bytes()
}

// splitEvents feeds a stream to the splitter, step bytes at a time. What is left over is the last event.
func splitEvents(splitter dialect.StreamSplitter, stream []byte, step int) (events []string) {
	start := 0
	for end := 0; end < len(stream); {
		end = min(end+step, len(stream))
		for n := splitter.Next(stream[start:end]); n > 0; n = splitter.Next(stream[start:end]) {
			events, start = append(events, string(stream[start:start+n])), start+n
		}
	}
	if start < len(stream) {
		events = append(events, string(stream[start:]))
	}
	return events
}

// follow spells the kind of each event with a letter: frame, content, end, failure (x) or garbage.
func follow(d dialect.Dialect, stream []byte) (*dialect.Stream, string) {
	s, kinds := &dialect.Stream{Dialect: d}, []byte{}
	for _, event := range splitEvents(dialect.StreamSplitter{}, stream, len(stream)) {
		kinds = append(kinds, "fcexg"[s.Read([]byte(event))])
	}
	return s, string(kinds)
}

func TestStreamEventsAreToldApart(t *testing.T) {
	const word = `data: {"choices":[{"index":0,"delta":{"content":"a"}}]}` + "\n\n"
	for _, c := range []struct {
		name     string
		d        dialect.Dialect
		stream   string
		kinds    string
		finished bool
	}{
		{"Azure's empty first chunk", dialect.Chat, `data: {"choices":[],"prompt_filter_results":[{}]}` + "\n\n" + word, "fc", false},
		{"a comment", dialect.Chat, ": PROCESSING\n\n" + word, "fc", false},
		{"an unknown field", dialect.Chat, "ping: 1\n\n" + word, "fc", false},
		{"reasoning", dialect.Chat, `data: {"choices":[{"delta":{"role":"assistant","content":null,"reasoning_content":"a"}}]}` + "\n\n", "c", false},
		{"a null error", dialect.Chat, `data: {"error":null,"choices":[]}` + "\n\n", "f", false},
		{"an error as a finish reason", dialect.Chat, `data: {"choices":[{"delta":{},"finish_reason":"error"}]}` + "\n\n", "x", true},
		{"one of two choices", dialect.Chat, word + `data: {"choices":[{"index":1,"delta":{},"finish_reason":"stop"}]}` + "\n\n", "cf", false},
		{"nothing but DONE", dialect.Chat, "data: [DONE]\n\n", "g", false},
		{"no last blank line", dialect.Chat, word + "data: [DONE]", "ce", false},
		{"CRLF and a mark", dialect.Chat, "\xEF\xBB\xBF" + strings.ReplaceAll(word+word, "\n", "\r\n"), "cc", false},
		{"data on two lines", dialect.Chat, strings.Replace(word, `"delta"`, "\ndata:\"delta\"", 1), "c", false},
		{"a page in the stream", dialect.Chat, word + "<html>Bad gateway</html>\n\n", "cg", false},
		{"a flat error", dialect.Responses, `data: {"type":"error","code":"server_error","message":"a"}` + "\n\n", "x", false},
		{"an unknown event", dialect.Messages, "event: news\ndata: {\"type\":\"news\"}\n\n", "f", false},
	} {
		if s, kinds := follow(c.d, []byte(c.stream)); kinds != c.kinds || s.Finished() != c.finished {
			t.Errorf("%s: got %s, finished %t", c.name, kinds, s.Finished())
		}
	}
}

func TestStreamsAndWholeRepliesAgree(t *testing.T) {
	read := func(d dialect.Dialect, body []byte) *dialect.Reply {
		reply, err := dialect.ParseReply(d, body)
		if err != nil || !json.Valid(body) {
			t.Fatalf("%v in %s", err, body)
		}
		return reply
	}
	for _, d := range streamDialects {
		for _, reply := range []scripted.Reply{
			{Text: "One \"two\"\nthree é", Thinking: "Let me see"},
			{Text: "I will look", Calls: []scripted.Call{{Name: "a", Arguments: `{"q":"x y z"}`}, {Name: "b"}}},
			{Text: "Cut sho", Truncated: true},
			{Fault: scripted.Filtered},
		} {
			whole, stream := played(d, reply, false), played(d, reply, true)
			for _, stream := range [][]byte{stream, dialect.WholeToStream(d, whole)} {
				if diff := cmp.Diff(read(d, whole), read(d, dialect.StreamToWhole(d, stream)), cmpopts.IgnoreFields(dialect.Reply{}, "Own")); diff != "" {
					t.Errorf("%s:\n%s\n%s", d, stream, diff)
				}
				s, kinds := follow(d, stream)
				ending, err := dialect.ReadEnding(whole)
				if err != nil || !cmp.Equal(s.Ending, ending) || ending.Usage == nil || ending.Filtered != (reply.Fault != "") || strings.Trim(kinds, "fc") != "e" {
					t.Errorf("%s: the stream %s ends %+v, and the whole reply %+v (%v)", d, kinds, s.Ending, ending, err)
				}
			}
		}
	}
}

func TestOurOwnEventsCloseAStream(t *testing.T) {
	for _, d := range streamDialects {
		s, kinds := follow(d, (&dialect.Stream{Dialect: d}).Failure("timeout", "line one\n\ndata: [DONE]"))
		if strings.Trim(kinds, "x") != "" || !strings.Contains(s.Problem, "line one") {
			t.Errorf("%s: our error event reads as %s, %s", d, kinds, s.Problem)
		}
		if d == dialect.Responses {
			continue
		}
		s, _ = follow(d, played(d, scripted.Reply{Fault: scripted.NoDone}, true))
		if !s.Finished() || s.Read(s.Closing()) != dialect.StreamEnd {
			t.Errorf("%s: a stream without its closing event cannot be closed", d)
		}
	}
}

func TestTheHeadOfARequest(t *testing.T) {
	for body, want := range map[string]dialect.Head{
		`{"messages":[{"content":"\"model\":\"x\"","model":"y"}],"model":"m","stream":true}`:                {Model: "m", Streams: true},
		`{"previous_response_id":null,"tools":[{"type":"function"},{"name":"a"},{"type":"bash_20250124"}]}`: {Opens: true},
		`{"tools":[{"name":"a"}],"messages":[{"role":"user"},{"role":"assistant"}]}`:                        {},
		`{"tools":[{"name":"a"}],"input":[{"role":"user"},{"type":"function_call","call_id":"c"}]}`:         {},
		`{"previous_response_id":"r"}`:                   {Bound: true},
		`{"input":[{"type":"item_reference","id":"a"}]}`: {Bound: true},
		`{"conversation":"c"}`:                           {Bound: true, Stores: true},
		`{"tools":[{"type":"web_search"},{"type":"shell","environment":{"type":"local"}}],"mcp_servers":[{}]}`: {Hosted: []string{"web_search", "mcp"}, Opens: true},
	} {
		if got, err := dialect.ReadHead(dialect.Responses, []byte(body)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
}

func FuzzStream(f *testing.F) {
	for i, d := range streamDialects {
		for _, fault := range []scripted.Fault{"", scripted.Garbage, scripted.LateError, scripted.Short} {
			f.Add(played(d, scripted.Reply{Text: "a b", Calls: []scripted.Call{{Name: "f"}}, Fault: fault}, true), uint8(i), uint8(7))
		}
	}
	f.Add([]byte("data: {}\r\n\r\ndata:\r\r\n\n:\n"), uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, which, step uint8) {
		d, before := streamDialects[which%3], bytes.Clone(stream)
		events := splitEvents(dialect.StreamSplitter{}, stream, len(stream))
		if piecemeal := splitEvents(dialect.StreamSplitter{}, stream, int(step)+1); !slices.Equal(events, piecemeal) || strings.Join(events, "") != string(stream) {
			t.Fatalf("at once %q, but in pieces %q", events, piecemeal)
		}
		s := &dialect.Stream{Dialect: d}
		for rest := stream; len(events) > 0; rest, events = rest[len(events[0]):], events[1:] {
			if s.Read(rest[:len(events[0])]) == dialect.StreamFailure && s.Problem == "" {
				t.Fatal("a failure without a problem")
			}
		}
		if _, kinds := follow(d, s.Failure("code", string(stream))); strings.Trim(kinds, "x") != "" {
			t.Fatalf("a message broke out of its error event: %s", kinds)
		}
		dialect.WholeToStream(d, dialect.StreamToWhole(d, stream))
		if !bytes.Equal(stream, before) {
			t.Fatal("reading changed the stream")
		}
	})
}

func FuzzGeminiStream(f *testing.F) {
	const chunk = `{"candidates":[{"content":{"parts":[{"text":"}\\\"]"}]},"finishReason":"STOP"}]}`
	f.Add([]byte("["+chunk+"\n,\r\n"+chunk+"]"), true, uint8(0))
	f.Add([]byte("data: "+chunk+"\r\n\r\n{\n\"error\": {}}"), false, uint8(3))
	f.Fuzz(func(t *testing.T, stream []byte, inArray bool, step uint8) {
		splitter := dialect.StreamSplitter{InArray: inArray}
		events := splitEvents(splitter, stream, len(stream))
		if piecemeal := splitEvents(splitter, stream, int(step)+1); !slices.Equal(events, piecemeal) || strings.Join(events, "") != string(stream) {
			t.Fatalf("at once %q, but in pieces %q", events, piecemeal)
		}
		s := &dialect.Stream{Dialect: dialect.Gemini, Elements: inArray}
		for _, event := range events {
			if s.Read([]byte(event)) == dialect.StreamFailure && s.Problem == "" {
				t.Fatal("a failure without a problem")
			}
		}
		if _, err := dialect.ParseReply(dialect.Gemini, dialect.StreamToWhole(dialect.Gemini, stream)); err != nil && inArray && json.Valid(stream) {
			t.Fatal(err)
		}
	})
}
