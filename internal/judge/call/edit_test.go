package call

import (
	"testing"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
)

func TestAnEditThatFindsNoMatchIsNotFoundWhateverAdviceFollows(t *testing.T) {
	rules, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	result := &trace.Result{Status: trace.Error, Error: "Could not find an exact match. If the lines are outside your recent read window, read them again."}
	edit := Describe(rules, &trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: "replace", Arguments: `{"file_path":"a.txt"}`, Result: result}})
	if edit.Class != failure.NotFound {
		t.Errorf("its class is %s", edit.Class)
	}
}
