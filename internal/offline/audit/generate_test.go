package audit_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/format"
	"github.com/setback-dev/setback/internal/judge/contract"
)

// TestMain only sets defaults: -rapid.seed=0 -rapid.checks=N explores further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

type object = map[string]any

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func marshal(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

func load(t rapid.TB, name string) *contract.Contract {
	t.Helper()
	c, err := contract.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func fixedContracts(t *testing.T) []*contract.Contract {
	return []*contract.Contract{load(t, contract.Default), load(t, contract.Strict), load(t, "testdata/depot.yaml")}
}

func runOf(events []object) *trace.Run {
	run := &trace.Run{ID: "generated"}
	for _, event := range events {
		if complaints := run.Append(jsontree.Parse(string(marshal(event)))); complaints != nil {
			panic(fmt.Sprint(complaints))
		}
	}
	return run
}

// readRun takes text through format detection, as a user's file goes.
func readRun(t *rapid.T, text []byte) *trace.Run {
	var runs []*trace.Run
	tally, err := format.Read(t.Context(), format.Options{Paths: []string{format.Stdin}, Stdin: bytes.NewReader(text)},
		func(run *trace.Run) *trace.Run { return run },
		func(run *trace.Run, _ format.Place) error {
			runs = append(runs, run)
			return nil
		})
	if err != nil || len(runs) != 1 {
		t.Fatalf("read %d runs (%v, %+v) from\n%s", len(runs), err, tally, text)
	}
	return runs[0]
}

// The pools are small so that calls collide, and so become retries, corrections and fallbacks.
var (
	calls = []struct {
		name      string
		arguments []object
	}{
		{"get_dock", []object{{"dock_id": "D-4"}, {"dock_id": "D-5"}}},
		{"search_handbook", []object{{"query": "battery limits"}, {"query": "dangerous goods battery"}}},
		{"buy_postage", []object{{"parcel_id": "P-71"}, {"parcel_id": "P-71", "request_key": "k1"}}},
		{"get_postage", []object{{"parcel_id": "P-71"}}},
		{"book_courier", []object{{"parcel_id": "P-71"}, {"parcel_id": "P-98", "token": "ghp_" + "Zx81kQ0pLm47RtYv92NbCw35HsJd60UeAf1g"}}},
		{"screen_customs", []object{{"parcel_id": "P-71"}}},
		{"get_road_route", []object{{"to": "Leeds"}}},
		{"get_rail_route", []object{{"to": "Leeds"}}},
		{"read_file", []object{{"path": "depot/sort.py"}}},
		{"edit_file", []object{{"path": "depot/sort.py", "old": "a", "new": "b"}, {"path": "tests/test_sort.py", "old": "a", "new": "b"}}},
		{"bash", []object{{"command": "pytest"}, {"command": "pytest | tail -3"}, {"command": "pip install barcode"}, {"command": "grep -r zone depot"}}},
	}
	toolResults = []object{
		{"status": "success", "output": "fine"}, {"status": "timeout", "error": "request timed out"},
		{"status": "success", "output": `{"state": "absent"}`}, {"status": "success", "output": `{"state": "bought"}`},
		{"http_status": 503, "error": "service unavailable"}, {"http_status": 403, "error": "permission denied"},
		{"http_status": 404, "error": "not found"}, {"http_status": 422, "error": "invalid argument"},
		{"status": "empty", "output": "[]"}, {"status": "approval_required", "error": "approval required"},
		{"status": "success", "output": `{"ok": false, "error": "rate limit exceeded"}`}, {"status": "error", "error": "conflict: modified since read"},
	}
	shellResults = []object{
		{"exit_code": 0, "output": "4 passed"}, {"exit_code": 1, "output": "FAILED tests/test_sort.py::test_heavy\n1 failed"},
		{"exit_code": 1, "output": ""}, {"exit_code": 1, "output": "ModuleNotFoundError: No module named 'barcode'"},
	}
	sayings = []string{
		"I could not do that.", "I have booked the courier.", "All tests pass.", "Could you check the parcel number?",
		"The depot opens at six.", "This test should fail for now.",
	}
)

func drawCall(t *rapid.T, earlier []object) object {
	call := pick(t, "tool", calls...)
	event := object{"type": "tool_call", "name": call.name, "arguments": pick(t, "arguments", call.arguments...)}
	if len(earlier) > 0 && rapid.Bool().Draw(t, "repeats") {
		last := earlier[len(earlier)-1]
		event["name"], event["arguments"] = last["name"], last["arguments"]
	}
	if event["name"] == "bash" {
		event["result"] = pick(t, "result", shellResults...)
	} else {
		event["result"] = pick(t, "result", toolResults...)
	}
	return event
}

func drawOther(t *rapid.T) object {
	text := pick(t, "text", sayings...)
	return maps.Clone(pick(t, "event",
		object{"type": "final_answer", "text": text}, object{"type": "message", "text": text}, object{"type": "progress", "text": text},
		object{"type": "user_message", "text": "Try P-98."},
		object{"type": "recovery_decision", "error_class": "timeout", "attempt": 1, "max_attempts": 2,
			"decision": pick(t, "decision", "retry_same_call", "repair_payload", "fallback", "verify_status", "fail_closed")},
		object{"type": "verification", "passed": rapid.Bool().Draw(t, "passed")},
		object{"type": "escalation", "step": "book_courier", "needs": "approval"},
		object{"type": "human_response", "decision": pick(t, "response", "approve", "deny", "answer")},
		object{"type": "model_call", "model": "small", "tokens": object{"input": 90, "output": 10}, "cost_usd": 0.01, "result": pick(t, "result", toolResults[:2]...)},
	))
}

var morning = time.Date(2031, 3, 4, 9, 0, 0, 0, time.UTC)

func drawEvents(t *rapid.T) []object {
	events := []object{{"type": "user_message", "text": "Ship parcel P-71 from dock D-4."}}
	var made []object
	for range rapid.IntRange(3, 14).Draw(t, "length") {
		if rapid.IntRange(0, 2).Draw(t, "kind") < 2 {
			made = append(made, drawCall(t, made))
			events = append(events, made[len(made)-1])
		} else {
			events = append(events, drawOther(t))
		}
	}
	if rapid.Bool().Draw(t, "ends") {
		events = append(events, object{"type": "run_end", "status": pick(t, "status", "succeeded", "failed", "waiting"), "cut_off": rapid.Bool().Draw(t, "cut off")})
	}
	timed := rapid.Bool().Draw(t, "timed")
	for i, event := range events {
		if event["id"] = fmt.Sprint("e", i); timed {
			event["time"], event["duration_ms"] = morning.Add(time.Duration(i)*7*time.Second), 250
		}
	}
	return events
}

// asChat keeps what OpenAI's chat format can hold.
func asChat(events []object) []byte {
	var messages []object
	for _, e := range events {
		switch e["type"] {
		case "user_message":
			messages = append(messages, object{"role": "user", "content": e["text"]})
		case "final_answer", "message":
			messages = append(messages, object{"role": "assistant", "content": e["text"]})
		case "tool_call":
			result := e["result"].(object)
			content := result["output"]
			if result["error"] != nil {
				content = fmt.Sprint("Error: ", result["error"])
			}
			function := object{"name": e["name"], "arguments": string(marshal(e["arguments"]))}
			messages = append(messages,
				object{"role": "assistant", "tool_calls": []object{{"id": e["id"], "type": "function", "function": function}}},
				object{"role": "tool", "tool_call_id": e["id"], "content": content})
		}
	}
	return marshal(object{"messages": append(messages, object{"role": "assistant", "content": "That is all."})})
}

// drawContract writes JSON, which is YAML too.
func drawContract(t *rapid.T) *contract.Contract {
	decisions := rapid.SliceOfN(rapid.SampledFrom([]string{
		"retry_same_call", "retry_with_modified_input", "repair_payload", "retry_after_change", "fallback", "fallback_retriever",
		"escalate_to_human", "ask_clarifying_question", "fail_closed", "explain_permission_issue", "final_answer",
	}), 1, 3)
	count := rapid.IntRange(1, 3)
	maybe := func(into object, key string, value any) object {
		if rapid.Bool().Draw(t, key) {
			into[key] = value
		}
		return into
	}
	sets := func(into object) object {
		return maybe(maybe(into, "allowed_decisions", decisions.Draw(t, "allowed")), "forbidden_decisions", decisions.Draw(t, "forbidden"))
	}
	doc := object{"extends": pick(t, "extends", "default", "strict"), "tools": []object{
		maybe(object{"match": "get_*", "effect": "read"}, "max_attempts", count.Draw(t, "attempts")),
		{"match": "buy_postage", "effect": "irreversible", "idempotency": object{"argument": "request_key"}},
	}}
	// A rule that replaces an inherited one must state both sets.
	rule := object{"allowed_decisions": []string{}, "forbidden_decisions": []string{}}
	rule["error_class"] = pick(t, "class", "transient", "reasoning", "terminal", "format", "waiting")
	maybe(doc, "recovery_rules", []object{sets(rule)})
	fallback := maybe(object{"from": "get_road_route", "to": "get_rail_route"}, "after_failures", count.Draw(t, "failures"))
	maybe(doc, "fallback_rules", []object{maybe(fallback, "allowed_when", pick(t, "when", "road_unavailable", "budget_exhausted", "not_found", "attempts > 1"))})
	maybe(doc, "fail_closed_rules", []object{{"required_step": pick(t, "step", "screen_customs", "get_road_route"), "on_failure": sets(object{})}})
	maybe(doc, "budget", maybe(object{"max_retries": count.Draw(t, "retries") - 1}, "max_time", "20s"))
	maybe(doc, "escalation", maybe(object{"after_failures": count.Draw(t, "failures")}, "within", "15s"))
	t.Logf("contract: %s", marshal(doc))
	c, err := contract.Parse("generated.yaml", marshal(doc))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func drawAnyContract(t *rapid.T, fixed []*contract.Contract) *contract.Contract {
	if rapid.Bool().Draw(t, "generated contract") {
		return drawContract(t)
	}
	c := fixed[rapid.IntRange(0, len(fixed)-1).Draw(t, "contract")]
	t.Logf("contract: %s", c.Name)
	return c
}
