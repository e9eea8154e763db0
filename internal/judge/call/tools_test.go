package call

import "testing"

func TestAPartOfANameGivesItsKindUnlessTheNameActs(t *testing.T) {
	for tool, want := range map[string]Kind{
		"ask_user":                  Handoff,
		"ask_user_question":         Handoff,
		"mcp__desk__Ask_Human_Help": Handoff,
		"request_clarification":     Handoff,
		"task_user_list":            General,
		"send_clarification_email":  General,
		"Bash":                      Shell,
	} {
		if got := kindOf(tool); got != want {
			t.Errorf("%s: got %q, want %q", tool, got, want)
		}
	}
}
