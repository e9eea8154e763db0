package ingest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// refusedCalls is a trace in which a tool is refused once for each of the arguments. Its span ids pass for card numbers.
func refusedCalls(arguments ...string) []byte {
	var spans []string
	for i, text := range arguments {
		quoted, _ := json.Marshal(text)
		message, _ := json.Marshal("400 Bad Request: invalid input " + text)
		spans = append(spans, fmt.Sprintf(`{"traceId":"%032d","spanId":%q,"name":"execute_tool pay","startTimeUnixNano":"%d","endTimeUnixNano":"%[3]d",
			"status":{"code":2,"message":%s},"attributes":[
			{"key":"gen_ai.operation.name","value":{"stringValue":"execute_tool"}},
			{"key":"gen_ai.tool.call.arguments","value":{"stringValue":%s}},
			{"key":"http.request.header.authorization","value":{"arrayValue":{"values":[{"stringValue":"Bearer madeUpHeader"}]}}}]}`,
			7, []string{"4242424242424242", "4000000000024242"}[i], 1_800_000_000_000_000_000+int64(i)*1e9, message, quoted))
	}
	return []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[` + strings.Join(spans, ",") + `]}]}]}`)
}

func TestSpansAreStoredMaskedAndStillTellARepeatFromAChange(t *testing.T) {
	c, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	findings := func(arguments ...string) int {
		e, err := decode(refusedCalls(arguments...), true, "")
		if err != nil {
			t.Fatal(err)
		}
		b := e.batches[0]
		stored, _ := unpack(b.Data)
		if text := string(stored); strings.Contains(text, "madeUp") || strings.Contains(text, "5555555555554444") || !strings.Contains(text, "4242424242424242") {
			t.Errorf("stored %q", text)
		}
		run := &store.SpanRun{ID: b.Trace, Traces: []store.SpanTrace{{ID: b.Trace, Ended: true}}}
		verdict, err := New(Options{Contract: c}).judge(run, map[string][][]byte{b.Trace: {b.Data}})
		if err != nil || verdict.ToolCalls != 2 {
			t.Fatalf("%+v: %v", verdict, err)
		}
		return len(verdict.Findings)
	}
	repeated, changed := findings(`{"a":"one"}`, `{"a":"one"}`), findings(`{"a":"one"}`, `{"a":"two"}`)
	if repeated == changed {
		t.Fatalf("a repeat and a change both have %d findings", changed)
	}
	for first, second := range map[string]string{
		`{"credentials":{"value":"madeUpOne"}}`: `{"credentials":{"value":"madeUpTwo"}}`,
		`{'password': ['madeUpOne']}`:           `{'password': ['madeUpTwo']}`,
		`{"card":5555555555554444}`:             `{"card":5105105105105100}`,
	} {
		if findings(first, first) != repeated || findings(first, second) != changed {
			t.Errorf("masking %s changed the verdict", first)
		}
	}
}
