package call

import (
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/unwrap"
)

var heldRepeat = &failure.Error{Class: failure.Timeout, Refused: true, Record: failure.Record{Effect: failure.EffectUnknown}, Reason: "It may have run."}

func TestANoteIsReadWhateverSurroundsIt(t *testing.T) {
	before := []string{
		"", "no answer\n", "PreToolUse:Bash hook error: ", "Tool execution blocked: ", "Command blocked by PreToolUse hook: ",
		`{"error":"invalid argument"}` + "\n", `{"content":"x","isError":true}` + "\n\n", `[{"id":1}]` + "\n", "stderr: x\nExit code: 1\n",
	}
	after := []string{"", "\n\nYour input does not match the schema: a field is required.", "\n<system-reminder>Be brief.</system-reminder>"}
	notes := map[string]failure.Class{heldRepeat.Diagnosis(): failure.Timeout, unwrap.NoteReplayed + ", so it was not sent again.": ""}
	for note, class := range notes {
		for _, opening := range before {
			for _, closing := range after {
				for _, tool := range []string{"send_invoice", "Bash"} {
					rules, e := writeEnding(t, trace.Result{Status: trace.Error, Error: opening + note + closing})
					e.Call.Name, e.Call.Arguments = tool, `{"command":"npm publish"}`
					if c := new(Call).Review(rules, e); c.Class != class || !c.Held {
						t.Errorf("%s, %q: got %q, held: %v", tool, e.Call.Result.Error, c.Class, c.Held)
					}
				}
			}
		}
	}
}

func TestAReplayIsKnownWhateverTheResultHolds(t *testing.T) {
	for _, result := range []string{"paid", `{"id":7}`, `{"result":"paid"}`, `{"stdout":"paid","exit_code":0}`, `[{"type":"text","text":"paid"}]`} {
		output := result + "\n" + unwrap.NoteReplayed + ", so it was not sent again. This is its result."
		if c := new(Call).Review(writeEnding(t, trace.Result{Status: trace.Success, Output: output})); !c.Held || c.Class != "" {
			t.Errorf("%s: got %q, held: %v", result, c.Class, c.Held)
		}
	}
}

func TestACommandThatPrintsANoteHasRun(t *testing.T) {
	rules, e := writeEnding(t, trace.Result{Status: trace.Error, ExitCode: new(1), Error: heldRepeat.Diagnosis()})
	e.Call.Name, e.Call.Arguments = "Bash", `{"command":"go test"}`
	if new(Call).Review(rules, e).Held {
		t.Error("it was taken for held")
	}
}

func TestAnAgentsLabelIsNotTheFailuresMessage(t *testing.T) {
	c := new(Call).Review(writeEnding(t, trace.Result{Status: trace.Error, Error: "PreToolUse:Bash hook error: " + heldRepeat.Diagnosis()}))
	if c.Message != string(failure.Timeout) {
		t.Errorf("got %q", c.Message)
	}
}
