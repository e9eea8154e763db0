package call_test

import (
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func describe(t *testing.T, tool, arguments string) *call.Call {
	t.Helper()
	rules, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	return call.Describe(rules, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: tool, Arguments: arguments, Result: &trace.Result{Status: trace.Success}}})
}

func TestWhatACallIsAbout(t *testing.T) {
	for _, c := range []struct {
		tool, arguments, operation, target string
		kind                               call.Kind
		effect                             trace.ToolEffect
	}{
		{"get_parcel", `{"depot_id":"D","parcel_id":"P"}`, "get_parcel", "P", call.General, trace.Read},
		{"mcp__depot__parcel_create", `{"new_id":"N","customer":"C"}`, "mcp__depot__parcel_create", "C", call.General, trace.Write},
		{"weigh", `{"grams":4}`, "weigh", "", call.General, ""},
		{"create", `{"title":"sorting"}`, "create", "", call.General, trace.Write},
		{"Edit", `{"file_path":"a.go"}`, "Edit", "a.go", call.EditFile, trace.Idempotent},
		{"text_editor", `{"command":"view","path":"a.go"}`, "text_editor", "a.go", call.ReadFile, trace.Read},
		{"use_mcp_tool", `{"tool_name":"write_file","arguments":{"path":"a.md"}}`, "write_file", "a.md", call.EditFile, trace.Idempotent},
		{"bash", `{"command":"cd depot && go test ./..."}`, "go test", "", call.Shell, trace.Read},
	} {
		got := describe(t, c.tool, c.arguments)
		if got.Operation() != c.operation || got.Target() != c.target || got.Kind != c.kind || got.Tool.Effect != c.effect {
			t.Errorf("%s: %q on %q, of kind %q and effect %q", c.tool, got.Operation(), got.Target(), got.Kind, got.Tool.Effect)
		}
	}
}

func TestMeaning(t *testing.T) {
	for _, c := range []struct {
		tool, a, b string
		same       bool
	}{
		{"get_parcel", `{"a":1,"b":2}`, `{"b":2,"a":1.0}`, true},
		{"get_parcel", `{"a":1,"request_id":"x"}`, `{"a":1,"request_id":"y"}`, true},
		{"get_parcel", `{"a":1}`, `{"a":2}`, false},
		{"search", `{"query":"Pallet  weight"}`, `{"query":"weight pallet"}`, true},
		{"search", `{"query":"SELECT a FROM b"}`, `{"query":"SELECT b FROM a"}`, false},
		{"bash", `{"command":"go test ./... | tail"}`, `{"command":"go test ./..."}`, true},
		{"bash", `{"command":"go test ./a"}`, `{"command":"go test ./b"}`, false},
	} {
		if same := describe(t, c.tool, c.a).LooseKey() == describe(t, c.tool, c.b).LooseKey(); same != c.same {
			t.Errorf("%s and %s: same is %t", c.a, c.b, same)
		}
	}
}
