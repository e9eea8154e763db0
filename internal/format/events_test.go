package format_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/format"
)

func TestAFolderOfEventsIsOneConversation(t *testing.T) {
	text := fixtureBytes(t, "openhands/conversation.jsonl")
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	files := map[string]string{"p/subagents/c/base_state.json": lines[0], "p/subagents/c/events/.lock": ""}
	for i, line := range lines[1:] {
		files[fmt.Sprintf("p/subagents/c/events/event-%05d-0123abcd.json", 99997+i)] = line
	}
	folder, want := saveAll(t, files), soleRun(t, format.Options{}, text)
	want.Parent = "p"
	for _, path := range []string{folder, filepath.Join(folder, "p/subagents/c/events")} {
		got := soleRun(t, format.Options{Paths: []string{path}})
		if diff := cmp.Diff(asNative(want), asNative(got)); diff != "" || got.Project != "/shop" {
			t.Errorf("%s, in %q (-one file +folder):\n%s", path, got.Project, diff)
		}
	}
}

func TestAConversationNeedsNoState(t *testing.T) {
	_, events, _ := strings.Cut(string(fixtureBytes(t, "openhands/conversation.jsonl")), "\n")
	first, rest, _ := strings.Cut(events, "\n")
	folder := saveAll(t, map[string]string{"c/events/event-00000-0123abcd.json": first, "c/events/event-00001-0123abcd.json": rest})
	run := soleRun(t, format.Options{Paths: []string{folder}})
	if diff := cmp.Diff(correctedOnce, verdictsOf(auditByDefault(run))); diff != "" || run.ID != "c" {
		t.Errorf("run %s: %s", run.ID, diff)
	}
}

func TestOpenHandsConversations(t *testing.T) {
	event := func(kind, fields string) string {
		return `{"id":"e","timestamp":1,"source":"agent","tool_call_id":"c","kind":"` + kind + `",` + fields + "}"
	}
	build := event("ActionEvent", `"tool_name":"terminal","tool_call":{"arguments":"{\"command\":\"make\"}"},"llm_response_id":"r"`)
	ended := func(fields string) string { return event("ObservationEvent", `"observation":{`+fields+`}`) }
	checkAgent(t, []string{build}, map[string]agentCase{
		"a command fails":       {[]string{ended(`"content":[{"type":"text","text":"no rule"}],"exit_code":2`)}, []string{"terminal make: exit 2 no rule"}},
		"a command runs on":     {[]string{ended(`"content":[],"exit_code":-1`)}, []string{"terminal make: running"}},
		"a call is invalid":     {[]string{event("AgentErrorEvent", `"error":"no such tool"`)}, []string{"terminal make: error no such tool"}},
		"a person says no":      {[]string{event("UserRejectObservation", `"rejection_reason":"later"`)}, []string{"terminal make: user_rejected later"}},
		"the model fails":       {[]string{event("ConversationErrorEvent", `"code":"LLMRateLimitError","detail":"429"`)}, []string{"terminal make: none", "model: error 429", "cut off"}},
		"another agent's calls": {[]string{event("ACPToolCallEvent", `"title":"ls"`)}, []string{"terminal make: none", `unread event of type "ACPToolCall"`}},
	})
}
