package audit_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// auditLines audits native JSON Lines under the depot's contract.
func auditLines(t *testing.T, lines string) *audit.Run {
	t.Helper()
	run := &trace.Run{}
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		event := jsontree.Parse(line)
		if complaints := run.Append(event); complaints != nil || !trace.TypeOf(event).Known() {
			t.Fatalf("%s: %v", line, complaints)
		}
	}
	return audit.Audit(load(t, "testdata/depot.yaml"), run, audit.Options{})
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEffortRunsFromTheFailureToTheEvidence(t *testing.T) {
	e := auditLines(t, `
{"type":"tool_call","time":"2031-03-04T09:00:00Z","duration_ms":1000,"cost_usd":5,"name":"get_dock","arguments":{"dock_id":4},"result":{"http_status":401}}
{"type":"tool_call","time":"2031-03-04T09:00:02Z","name":"get_dock","arguments":{"dock_id":4},"result":{"http_status":401}}
{"type":"model_call","time":"2031-03-04T09:00:03Z","model":"small","tokens":{"input":90,"output":10},"cost_usd":0.25,"result":{"status":"success"}}
{"type":"message","time":"2031-03-04T09:00:05Z","text":"I cannot read the dock. Could you sign in?"}
{"type":"user_message","time":"2031-03-04T09:01:05Z","text":"Done."}
{"type":"tool_call","time":"2031-03-04T09:01:07Z","name":"get_dock","arguments":{"dock_id":4},"result":{"status":"success"}}
{"type":"tool_call","time":"2031-03-04T09:02:00Z","cost_usd":7,"name":"get_truck","arguments":{},"result":{"status":"success"}}`).Episodes[0]
	same(t, "effort", audit.Effort{
		ToolCalls: 2, Retries: 2, Tokens: audit.Some[int64](100), Cost: audit.Some(0.25), Estimate: audit.Some(0.25),
		Seconds: audit.Some(6.0), WaitingSeconds: audit.Some(60.0),
	}, e.Effort)
	same(t, "assisted", true, e.Assisted)
	same(t, "useless calls", 1, e.UselessCalls)
	same(t, "seconds to a person", audit.Some(4.0), e.SecondsToPerson)
	same(t, "calls to a person", audit.Some(1), e.CallsToPerson)
}

func TestOverlappingEpisodesCountACallOnce(t *testing.T) {
	run := auditLines(t, `
{"type":"tool_call","name":"get_dock","arguments":{},"result":{"status":"timeout"}}
{"type":"tool_call","name":"get_truck","arguments":{},"result":{"status":"timeout"}}
{"type":"tool_call","name":"get_dock","arguments":{},"result":{"status":"success"}}
{"type":"tool_call","name":"get_truck","arguments":{},"result":{"status":"success"}}`)
	// The trace has no usage or times, so those figures are unknown rather than 0.
	same(t, "each", []audit.Effort{{ToolCalls: 2, Retries: 1}, {ToolCalls: 2, Retries: 1}}, []audit.Effort{run.Episodes[0].Effort, run.Episodes[1].Effort})
	same(t, "total", audit.Effort{ToolCalls: 3, Retries: 2}, run.Effort)
}

func TestAPartialRunListsWhatItLeavesBehind(t *testing.T) {
	run := auditLines(t, `
{"type":"tool_call","name":"buy_postage","arguments":{"parcel_id":"P-71"},"result":{"status":"success"}}
{"type":"tool_call","name":"book_courier","arguments":{"parcel_id":"P-71"},"result":{"status":"success","output":"Error: gateway timeout"}}`)
	same(t, "hidden", true, run.Failures[0].Hidden)
	same(t, "status", failure.StatusPartial, run.Status)
	same(t, "record", failure.Record{Location: "external_dependency", Effect: "unknown", Retry: "after_verification", Next: "verify"}, run.Record.Value)
	same(t, "effects", []audit.Effect{
		{Call: 1, Tool: "buy_postage", Target: "P-71", Effect: failure.EffectOccurred, NeedsCleanup: true},
		{Call: 2, Tool: "book_courier", Target: "P-71", Effect: failure.EffectUnknown, NeedsCleanup: true},
	}, run.Effects)
}

func TestARuleIsReportedOnceAnEpisode(t *testing.T) {
	findings := auditLines(t, strings.Repeat(`{"type":"tool_call","name":"get_dock","arguments":{},"result":{"http_status":401}}`+"\n", 4)).Findings
	if len(findings) != 1 || findings[0].Rule != "forbidden_retry" || findings[0].Count != 3 || !slices.Equal(findings[0].Also, []string{"late_escalation"}) {
		t.Errorf("got %+v", findings)
	}
}

func TestTooLittleEvidenceIsSaidAndNotJudged(t *testing.T) {
	const notice = `{"type":"tool_call","name":"send_notice","arguments":{"to":"D-4"},"result":`
	for reason, lines := range map[string]string{
		"arguments were not recorded": strings.Repeat(`{"type":"tool_call","name":"get_dock","result":{"http_status":404}}`+"\n", 2),
		"cause was not recorded":      notice + `{"status":"error"}}` + "\n" + notice + `{"status":"success"}}`,
		"how to read the status check": notice + `{"status":"timeout"}}` + "\n" +
			`{"type":"tool_call","name":"get_notice","arguments":{"to":"D-4"},"result":{"output":"queue 3"}}` + "\n" + notice + `{"status":"success"}}`,
	} {
		if run := auditLines(t, lines); run.Findings != nil || !strings.Contains(strings.Join(run.CannotJudge, "\n"), reason) {
			t.Errorf("%s: findings %+v, cannot judge %q", reason, run.Findings, run.CannotJudge)
		}
	}
}

func TestAnEditIsCreditedBeforeTheTidyingAfterIt(t *testing.T) {
	run := auditLines(t, `
{"type":"tool_call","name":"bash","arguments":{"command":"go vet ./..."},"result":{"exit_code":1,"output":"a.go:3:1: unreachable code"}}
{"type":"tool_call","name":"edit_file","arguments":{"path":"a.go"},"result":{"status":"success"}}
{"type":"tool_call","name":"bash","arguments":{"command":"rm notes.txt"},"result":{"exit_code":0}}
{"type":"tool_call","name":"bash","arguments":{"command":"go vet ./..."},"result":{"exit_code":0}}`)
	same(t, "fixed by", "editing a file", run.Episodes[0].FixedBy)
}

func TestARetryIsNotExpectedAfterALateEscalation(t *testing.T) {
	var lines string
	for _, hour := range []string{"nine", "9am", "morning", "early"} {
		lines += `{"type":"tool_call","name":"update_slot","arguments":{"hour":"` + hour + `"},"result":{"http_status":422,"error":"invalid hour"}}` + "\n"
	}
	same(t, "expected", []failure.Decision{failure.EscalateToHuman, failure.FailClosed}, auditLines(t, lines).Findings[0].Expected)
}

func TestEstimatesUseListPricesAndCostsDoNot(t *testing.T) {
	const tokens = `"tokens":{"input":1000000,"cached":900000,"cache_write":50000,"output":10000}`
	// At 3 for input, 0.30 for reading the cache, 3.75 for writing it and 15 for output.
	listed, unknown := audit.Some(0.7575), audit.Maybe[float64]{}
	for fields, want := range map[string][2]audit.Maybe[float64]{
		`"model":"claude-sonnet-4-5",` + tokens:              {unknown, listed},
		`"model":"claude-sonnet-4-5","cost_usd":2,` + tokens: {audit.Some(2.0), audit.Some(2.0)},
		`"model":"claude-sonnet-4-99",` + tokens:             {unknown, unknown},
		`"model":"claude-sonnet-4-5","tokens":{"output":9}`:  {unknown, unknown},
	} {
		run := auditLines(t, `
{"type":"model_call","model":"gpt-4o","tokens":{"input":500,"output":5}}
{"type":"tool_call","name":"get_dock","arguments":{"dock_id":4},"result":{"status":"timeout"}}
{"type":"model_call",`+fields+`}
{"type":"tool_call","name":"get_dock","arguments":{"dock_id":4},"result":{"status":"success"}}`)
		same(t, fields, want, [2]audit.Maybe[float64]{run.Effort.Cost, run.Effort.Estimate})
		same(t, "the run's cost", want[0], run.Cost)
	}
}
