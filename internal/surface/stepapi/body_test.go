package stepapi

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/steps"
)

func TestBadRequestsNameTheirCause(t *testing.T) {
	inCluster(t, 1, Options{}, func(c *cluster) {
		told := c.begin(mail)
		opening := func(call string) string { return `{"request_id":"x","run":{"id":"r"},"call":` + call + `}` }
		ending := func(outcome string) string { return `{"cursor":"` + told.Cursor + `","outcome":` + outcome + `}` }
		head, _, _ := strings.Cut(told.Cursor, ".")
		own, _ := base64.RawURLEncoding.DecodeString(head)
		other := base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(string(own), `"i":"1"`, `"i":"other"`, 1))) +
			"." + base64.RawURLEncoding.EncodeToString([]byte(`{"to":"b"}`))
		for _, test := range []struct {
			route, body string
			status      int
			want        string
		}{
			{"begin", ``, 400, "the body is empty"},
			{"begin", `{"run":`, 400, "ends in the middle"},
			{"begin", `{run}`, 400, "not JSON at byte 2"},
			{"begin", `{} {}`, 400, "goes on after its JSON"},
			{"begin", "\"\xff\"", 400, "not UTF-8"},
			{"begin", `[]`, 400, "the body must be an object"},
			{"begin", `null`, 400, "run is missing"},
			{"begin", `{"run":{"id":"r"}}`, 400, "call is missing"},
			{"begin", `{"run":{"id":"r"},"call":{"tool":"t"}}`, 400, "request_id is missing"},
			{"begin", `{"run":{"id":"a\u0000"},"call":{}}`, 400, "run.id has a control character"},
			{"begin", `{"run":{"estimated_cost_usd":-1},"call":{}}`, 400, "run.estimated_cost_usd"},
			{"begin", `{"cursor":"x","request_id":"y"}`, 400, "takes no other field"},
			{"begin", `{"run":{"id":"r"},"call":{},"parent":"` + told.Cursor + `"}`, 400, "another run"},
			{"begin", opening(`{"tool":"t","efect":"write"}`), 400, `unknown field "efect"`},
			{"begin", opening(`{"tool":"t","effect":"delete"}`), 400, "read idempotent write irreversible"},
			{"begin", opening(`{"tool":7}`), 400, "call.tool must be a string"},
			{"begin", opening(`{"tool":"t","max_attempts":-1}`), 400, "call.max_attempts must be a whole number"},
			{"begin", opening(`{"tool":"` + strings.Repeat("t", 513) + `"}`), 400, "limit of 512 bytes"},
			{"begin", opening(`{"tool":"t","arguments":[]}`), 400, "must be an object"},
			{"begin", opening(`{"tool":"t","arguments":{"a":` + strings.Repeat("[", 600) + strings.Repeat("]", 600) + `}}`), 400, "512 levels"},
			{"begin", opening(`{"tool":"t","arguments":{"a":"` + strings.Repeat("a", steps.MaxArguments) + `"}}`), 413, "limit of 8 MiB"},
			{"end", `{}`, 400, "cursor is missing"},
			{"end", `{"cursor":"e30"}`, 400, "the cursor is not one"},
			{"end", `{"cursor":"` + other + `","outcome":{}}`, 400, "the cursor is not one"},
			{"end", ending(`null`), 400, "outcome is missing"},
			{"end", ending(`{"error_class":"oops"}`), 400, "neither built in nor in the contract"},
			{"end", ending(`{"error":"x","effect":"maybe"}`), 400, "outcome.effect"},
			{"end", ending(`{"effect":"not_occurred"}`), 400, "outcome.error is missing"},
			{"end", ending(`{"http_status":600}`), 400, "no status"},
			{"end", ending(`{"cost_usd":-0.01}`), 400, "outcome.cost_usd must be between 0 and"},
			{"end", ending(`{"cost_usd":1e13}`), 400, "outcome.cost_usd must be between 0 and"},
			{"end", ending(`{"cost_usd":1e999}`), 400, "outcome.cost_usd must be a finite number"},
			{"end", ending(`{"cost_usd":"NaN"}`), 400, "outcome.cost_usd must be a finite number"},
			{"end", ending(`{"input_tokens":-1}`), 400, "outcome.input_tokens must be a whole number, 0 or more"},
			{"end", ending(`{"output_tokens":18446744073709551615}`), 400, "outcome.output_tokens must each be at most"},
			{"end", ending(`{"nested":{}}`), 400, "outcome.nested"},
			{"ack", `{"cursor":"` + told.Cursor + `"}`, 409, `follows only ["done"]`},
			{"wait", `{"escalation_id":"none"}`, 404, "no escalation"},
			{"start", `{}`, 404, "no such route"},
			{"openapi.json", `{}`, 405, "takes GET"},
		} {
			r := postTo(c.replicas[0], "/v1/steps/"+test.route, test.body)
			if conforms(c.t, "/v1/steps/begin", "responses/default", r.Body); r.Status != test.status || !strings.Contains(r.Error.Message, test.want) {
				c.t.Errorf("%s %.80s: got %d %s, want %d %s", test.route, test.body, r.Status, r.Body, test.status, test.want)
			}
		}
		// None of that has cost the step its turn.
		c.expect(c.end(told, object{}), done)
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestBodiesOfTheWrongKindOrSize(t *testing.T) {
	h := New(engine.New(engine.Options{Contract: testContract()}), Options{})
	for _, test := range []struct {
		contentType string
		body        io.Reader
		status      int
		want        string
	}{
		{"text/plain", strings.NewReader("{}"), 415, "must be application/json"},
		{"application/json", endless{}, 413, "limit of 64 MiB"},
	} {
		request, recorder := httptest.NewRequest(http.MethodPost, "/v1/steps/end", test.body), httptest.NewRecorder()
		request.Header.Set("Content-Type", test.contentType)
		if h.ServeHTTP(recorder, request); recorder.Code != test.status || !strings.Contains(recorder.Body.String(), test.want) {
			t.Errorf("got %d %s, want %s", recorder.Code, recorder.Body, test.want)
		}
	}
}

func TestTheDescriptionHasEveryRouteAndField(t *testing.T) {
	recorder := httptest.NewRecorder()
	New(engine.New(engine.Options{Contract: testContract()}), Options{}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, descriptionPath, nil))
	var document object
	if err := json.Unmarshal(recorder.Body.Bytes(), &document); err != nil || document["openapi"] != "3.1.0" {
		t.Fatalf("%v: %.200s", err, recorder.Body)
	}
	same := func(pointer string, want []string) {
		slices.Sort(want)
		if got := slices.Sorted(maps.Keys(lookUp(document, pointer))); !slices.Equal(got, want) {
			t.Errorf("%s has %v, and the code %v", pointer, got, want)
		}
	}
	same("#/paths", append(slices.Collect(maps.Keys(routes)), descriptionPath))
	for name, value := range (object{
		"Run": steps.Run{}, "Call": steps.Call{}, "Outcome": Outcome{}, "Exception": Exception{}, "Instruction": instruction{}, "Failure": stopped{}, "RunReport": report{},
		"Question": steps.Question{}, "Errand": errand{}, "ModelReply": modelReply{},
	}) {
		var fields []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" && tag != "-" {
				fields = append(fields, tag)
			}
		}
		same("#/components/schemas/Step"+name+"/properties", fields)
	}
}

func FuzzRequests(f *testing.F) {
	f.Add(`{"request_id":"x","run":{"id":"r"},"call":{"tool":"charge","arguments":{"a":1e400}}}`, `{"output":"\ud800"}`, `{}`)
	f.Add(`{"request_id":"x","run":{"id":"r"},"call":{"tool":"refund","arguments":{"amount":1},"tools":["*"]}}`, `{"error":"reset"}`,
		`{"r":{"id":"r"},"p":[{"i":"y","c":{"tool":"charge"},"n":1,"a":"send","t":"eyJ0IjoiY2hhcmdlIiwibyI6dHJ1ZX0"}]}`)
	f.Fuzz(func(t *testing.T, opening, outcome, forged string) {
		guard := engine.New(engine.Options{Contract: testContract()})
		defer guard.Close()
		h := New(guard, Options{})
		post := func(route, body string) string {
			r := postTo(h, "/v1/steps/"+route, body)
			if r.Status >= 500 || r.Status != http.StatusOK && r.Error.Message == "" {
				t.Fatalf("%s %s: %d %s", route, body, r.Status, r.Body)
			}
			return r.Cursor
		}
		for _, cursor := range []string{post("begin", opening), base64.RawURLEncoding.EncodeToString([]byte(forged))} {
			post("end", `{"cursor":"`+cursor+`","outcome":`+outcome+`}`)
			for _, route := range []string{"renew", "ack", "begin"} {
				post(route, `{"cursor":"`+cursor+`"}`)
			}
		}
	})
}
