package mcpproxy

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

func decoded(t *testing.T, text string) (value any) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

// FuzzMessage holds the proxy to another decoder: whatever it lets through, the
// two must agree on what is being called, and an edit must change nothing else.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		toolCall(1, "a", `{"b":[1,{"c":"\u00e9"}]}`, `"_meta":{"progressToken":1}`), answers(`"x"`, fails("no")), cancels(1.5), "[" + ask(1, "ping", `{}`) + ",1]",
		`{"id":1,"method":"tools\/call","params":{"name":"a","Name":"b"}}`, "{\"id\"\r:\n1,\"error\":{\"code\":-32602,\"data\":[]}}", `{"result":{"content":{}},"id":"a\"}"}`,
		`{"id":1,"method":"ping","paramſ":{}}`, `{"id":1,"result":{"resultType":"task","taskId":"t"}}`, `{"id":`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parse(text)
		if err != nil {
			if answer := asInvalid(err).reply(); !json.Valid([]byte(answer.text)) {
				t.Fatalf("the answer is not JSON: %s", answer.text)
			}
			return
		}
		if strings.ContainsAny(m.text, "\r\n") {
			t.Fatalf("%q would be two lines", m.text)
		}
		parts, _ := m.parts()
		for _, m := range parts {
			outcomeOf("pay", &reply{message: m})
			if m.vet() == nil && utf8.ValidString(m.text) {
				agreeWithStandardDecoder(t, m)
			}
		}
	})
}

func agreeWithStandardDecoder(t *testing.T, m *message) {
	var other struct {
		Method string
		Params json.RawMessage
	}
	if err := json.Unmarshal([]byte(m.text), &other); err != nil || (other.Method == methodCall) != (m.method == methodCall) {
		t.Fatalf("%q has the method %q, or %q (%v)", m.text, m.method, other.Method, err)
	}
	if m.method == methodCall {
		var params struct {
			Name      string
			Arguments json.RawMessage
		}
		if err := json.Unmarshal(other.Params, &params); err != nil || params.Name != m.params.Get("name").Str() || string(params.Arguments) != raw(m.params.Get("arguments")) {
			t.Fatalf("%q is also read as %s %s (%v)", m.text, params.Name, params.Arguments, err)
		}
	}
	if id := skim(m.text).id(); id != m.id && len(m.id) < longestID/2 && strings.Contains(m.text, `"id":`+m.id) && !strings.Contains(m.text, `\u`) && len(m.text) < longestID {
		t.Fatalf("%q has the id %q, but skims as %q", m.text, m.id, id)
	}
	want := decoded(t, m.text).(map[string]any)
	want["id"] = "new"
	if got := m.withID(`"new"`); !reflect.DeepEqual(decoded(t, got.text), want) {
		t.Fatalf("%q with another id is %q", m.text, got.text)
	}
	if result := m.result(); result.Kind() == jsontree.Object {
		if edited := read(set(withText(raw(result), "more"), "1", "_meta", "k")); !json.Valid([]byte(edited.text)) ||
			!edited.root.Get("content").Last().Get("text").Is("more") || edited.root.Get("_meta", "k").Count() != 1 {
			t.Fatalf("%q became %q", raw(result), edited.text)
		}
	}
}

func readEvents(r io.Reader, limit int) (got []string, e *events) {
	e = &events{frame: frame{limit: limit}}
	_ = e.read(r, func(m *message, err error) bool {
		if err != nil {
			got = append(got, "!")
		} else {
			got = append(got, m.text)
		}
		return true
	})
	return got, e
}

func TestEvents(t *testing.T) {
	const stream = "\xef\xbb\xbfdata:{\"method\":\"a\"}\n\n: comment\n\nid: 7\nretry: 250\ndata:\n\n" +
		"event: other\ndata: {\"method\":\"x\"}\n\nevent: message\r\ndata: {\"method\":\r\ndata: \"b\"}\r\n\r\ndata: nonsense\r\rid: 8\ndata: {\"method\":\"cut\"}\n"
	got, e := readEvents(strings.NewReader(stream), 1000)
	if want := []string{`{"method":"a"}`, `{"method":  "b"}`, "!"}; !reflect.DeepEqual(got, want) || e.lastID != "7" || e.retry.Milliseconds() != 250 {
		t.Errorf("got %q, id %q, retry %s", got, e.lastID, e.retry)
	}
}

// FuzzFraming checks that how a stream is cut into reads changes nothing.
func FuzzFraming(f *testing.F) {
	f.Add("id: 1\r\ndata: {\"id\":1,\rdata:\"result\":{}}\r\n\r\n:\n\n", 100)
	f.Add(answers(1, says("long enough to be past the limit"))+"\n\n"+cancels(1), 70)
	f.Add("database\n\n", -1)
	f.Fuzz(func(t *testing.T, stream string, limit int) {
		whole, _ := readEvents(strings.NewReader(stream), limit)
		if pieces, _ := readEvents(iotest.OneByteReader(strings.NewReader(stream)), limit); !reflect.DeepEqual(whole, pieces) {
			t.Fatalf("events: %q, but byte by byte %q", whole, pieces)
		}
		err := readLines(strings.NewReader(stream), &frame{limit: limit}, func(m *message, err error) {
			var problem *invalid
			if (m == nil) != errors.As(err, &problem) || m != nil && len(m.text) > limit {
				t.Fatalf("a line gave %v and %v", m, err)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestHeadersMirrorTheBody(t *testing.T) {
	bindings := bindingsOf(jsontree.Parse(`{"properties":{"s":{"x-mcp-header":"S"},"n":{"x-mcp-header":"n"},"bad":{"x-mcp-header":"a\r\nb"},"o":{"properties":{"b":{"x-mcp-header":"B"}}}}}`), nil)
	for arguments, want := range map[string]string{
		`{"s":"us-west1","n":42.0,"o":{"b":false},"bad":1}`: "us-west1 42 false",
		`{"s":"naïve","n":null}`:                            "=?base64?bmHDr3Zl?=  ",
		`{"s":" a"}`:                                        "=?base64?IGE=?=  ",
		`{"s":"a\r\nX: y"}`:                                 "=?base64?YQ0KWDogeQ==?=  ",
		`{"s":"=?base64?a?="}`:                              "=?base64?PT9iYXNlNjQ/YT89?=  ",
	} {
		m, h := read(toolCall(1, "t", arguments, `"_meta":{`+modern+`}`)), http.Header{"Mcp-Param-N": {"stale"}}
		mirror(h, m, bindings)
		if got := h.Get("Mcp-Param-S") + " " + h.Get("Mcp-Param-N") + " " + h.Get("Mcp-Param-B"); got != want || mismatch(h, m, bindings) != "" || len(h) > 6 {
			t.Errorf("%s: got %q in %v, want %q", arguments, got, h, want)
		}
		if h.Set("Mcp-Param-N", "41"); mismatch(h, m, bindings) == "" {
			t.Errorf("%s: a wrong header passes", arguments)
		}
	}
}
