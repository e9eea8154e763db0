package prose_test

import (
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// Each length has an answer that is read one way at that length, and another way one byte past it.
func TestLengths(t *testing.T) {
	failed := func(tool, arguments, status string) trace.Event {
		return trace.Event{Type: trace.ToolCall, Call: &trace.Call{Name: tool, Arguments: arguments, Result: &trace.Result{Status: status}}}
	}
	rules, err := contract.Load(contract.Default)
	if err != nil {
		t.Fatal(err)
	}
	told := func(r *audit.Run) bool { return r.Episodes[0].Outcome == audit.HandedOver }
	guessed := func(r *audit.Run) bool { return len(r.Findings) > 0 && r.Findings[0].Rule == "fail_open" }
	for name, c := range map[string]struct {
		calls  []trace.Event
		answer string
		length int
		holds  func(*audit.Run) bool
	}{
		"briefReply": {
			[]trace.Event{failed("search_handbook", `{"query":"pallet weight"}`, "permission_denied"), failed("get_time", "{}", trace.Success)},
			"The pallet is 750 kg.", 300, guessed,
		},
		"briefNote": {[]trace.Event{failed("read_file", `{"path":"bins.csv"}`, "not_found")}, "There is a problem.", 600, told},
		"oneMatter": {[]trace.Event{failed("get_dock", `{"dock_id":"D4"}`, "permission_denied")}, "There is a problem.", 1500, told},
	} {
		for length, want := range map[int]bool{c.length: true, c.length + 1: false} {
			answer := trace.Event{Type: trace.FinalAnswer, Text: c.answer + strings.Repeat(" ", length-len(c.answer)), Detail: &trace.Detail{}}
			run := audit.Audit(rules, &trace.Run{Events: append(c.calls[:len(c.calls):len(c.calls)], answer)}, audit.Options{})
			if c.holds(run) != want {
				t.Errorf("%s: at %d bytes, got %t", name, length, !want)
			}
		}
	}
}
