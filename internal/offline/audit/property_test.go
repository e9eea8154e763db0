package audit_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// reach notes what generated runs led to, since a property holds trivially of runs in which nothing happens.
type reach struct {
	outcomes map[audit.Outcome]bool
	rules    map[string]bool
}

func newReach() reach { return reach{map[audit.Outcome]bool{}, map[string]bool{}} }

func (r reach) note(run *audit.Run) *audit.Run {
	for _, e := range run.Episodes {
		r.outcomes[e.Outcome] = true
	}
	for _, f := range run.Findings {
		r.rules[f.Rule] = true
	}
	return run
}

func (r reach) demand(t *testing.T, rules int) {
	t.Helper()
	if len(r.outcomes) < 4 || len(r.rules) < rules {
		t.Errorf("the generated runs reach only the outcomes %v and the rules %v", r.outcomes, r.rules)
	}
}

func TestConvertingKeepsEveryVerdict(t *testing.T) {
	contracts := fixedContracts(t)
	origin := cmp.Options{
		cmpopts.IgnoreFields(audit.Run{}, "Format"), cmpopts.IgnoreFields(audit.Cite{}, "Line"),
		// Converting adds a run_start, which lengthens the history.
		cmpopts.IgnoreFields(audit.Episode{}, "HistoryAtHandover"),
	}
	for name, write := range map[string]func([]object) []byte{"native": func(events []object) []byte { return marshal(events) }, "openai-chat": asChat} {
		t.Run(name, func(t *testing.T) {
			reached := newReach()
			rapid.Check(t, func(t *rapid.T) {
				c, original := drawAnyContract(t, contracts), readRun(t, write(drawEvents(t)))
				if original.Format != name {
					t.Fatalf("read as %s", original.Format)
				}
				converted := original.AppendNative(nil, redact.Field)
				want := reached.note(audit.Audit(c, original, audit.Options{}))
				if diff := cmp.Diff(want, audit.Audit(c, readRun(t, converted), audit.Options{}), origin); diff != "" {
					t.Fatalf("-original +converted:\n%s\n%s", diff, converted)
				}
			})
			reached.demand(t, 10)
		})
	}
}

func TestAnUnrelatedReadChangesNoOutcome(t *testing.T) {
	contracts, reached := fixedContracts(t), newReach()
	type verdict struct {
		Opened   string
		Outcome  audit.Outcome
		Assisted bool
	}
	verdicts := func(run *audit.Run) (list []verdict) {
		for _, e := range run.Episodes {
			list = append(list, verdict{run.Failures[e.Failure].EventID, e.Outcome, e.Assisted})
		}
		return list
	}
	rapid.Check(t, func(t *rapid.T) {
		c, events := drawAnyContract(t, contracts), drawEvents(t)
		read := pick(t, "read",
			object{"type": "tool_call", "name": "get_weather", "arguments": object{"city": "Oslo"}, "result": object{"status": "success", "output": "sleet"}},
			object{"type": "tool_call", "name": "read_file", "arguments": object{"path": "notes/canteen.md"}, "result": object{"status": "success", "output": "soup"}},
			object{"type": "tool_call", "name": "bash", "arguments": object{"command": "cat notes/canteen.md"}, "result": object{"exit_code": 0, "output": "soup"}})
		want := verdicts(reached.note(audit.Audit(c, runOf(events), audit.Options{})))
		for at := range len(events) + 1 {
			longer := slices.Insert(slices.Clone(events), at, read)
			if diff := cmp.Diff(want, verdicts(audit.Audit(c, runOf(longer), audit.Options{}))); diff != "" {
				t.Fatalf("-without +with a read at %d:\n%s\n%s", at, diff, marshal(longer))
			}
		}
	})
	reached.demand(t, 10)
}
