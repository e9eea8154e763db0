package measure

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// fiveRuns has three eligible episodes, of 2, 4 and 1 calls, of which the first two recover.
func fiveRuns(t *testing.T) string {
	const usage = `,"tokens":{"input":90,"output":10},"cost_usd":0.25`
	return folderOf(t, map[string]string{"runs.jsonl": native("quick", start(`"labels":{"model":"large"}`),
		at(0, shipFails), at(4, editConfig+usage), at(10, shipWorks+usage), succeeded) +
		native("slow", start(`"labels":{"model":"small"}`), shipFails, readGuide, readGuide, editConfig, shipWorks, succeeded) +
		native("stuck", start(`"labels":{"model":"small"}`), shipFails, shipFails, failed) +
		native("locked", at(0, denied), at(5, denied), at(9, denied), at(30, askOwner)) +
		native("clean", noMatch, readGuide, succeeded)})
}

func TestRecoveryRateCountsEligibleEpisodes(t *testing.T) {
	s := measured(t, collect(t, fiveRuns(t), audit.Options{}), "").Summary
	same(t, "runs, calls, failures, expected", []int{s.Runs, s.ToolCalls, s.Failures, s.ExpectedFailures}, []int{5, 15, 8, 1})
	same(t, "episodes, eligible, recovered, alone", []int{s.Episodes, s.Eligible, s.Recovered, s.RecoveredAlone}, []int{4, 3, 2, 2})
	same(t, "outcomes", s.Outcomes, map[audit.Outcome]int{audit.Recovered: 2, audit.HandedOver: 1, audit.Unverified: 0, audit.Unresolved: 1})
	same(t, "rate", s.RecoveryRate, figure(2.0/3))
	// With one episode a run, this is the textbook Wilson interval for 2 of 3.
	if i := s.RecoveryInterval.Value; math.Abs(i[0]-0.2077) > 1e-4 || math.Abs(i[1]-0.9385) > 1e-4 {
		t.Errorf("interval: %v", i)
	}
}

func TestEffortOverEligibleAndRecoveredEpisodes(t *testing.T) {
	s := measured(t, collect(t, fiveRuns(t), audit.Options{}), "").Summary
	same(t, "calls, eligible", s.Effort.Eligible.ToolCalls, spread(3, 2, 4, 2.33333333))
	same(t, "recovered", s.Effort.Recovered, EffortSpread{
		ToolCalls: spread(2, 3, 4, 3), Retries: spread(2, 1, 1, 1), Tokens: spread(1, 200, 200, 200),
		Cost: spread(1, 0.5, 0.5, 0.5), Seconds: spread(1, 10, 10, 10), WaitingSeconds: spread(1, 0, 0, 0),
	})
	same(t, "median", s.MedianCallsToRecovery, figure(3))
	same(t, "total calls", s.Effort.Total.ToolCalls, 7)
	same(t, "histogram", s.Effort.Histogram[:5], []Bin{{0, 0, 0}, {1, 0, 1}, {2, 1, 0}, {3, 1, 0}, {5, 0, 0}})
}

func TestOverlappingEpisodesCountACallOnce(t *testing.T) {
	const lookup = `"type":"tool_call","name":"get_channel","arguments":{"name":"beta"},"result":`
	s := measured(t, setOf(t, native("both", shipFails, lookup+`{"http_status":503}`, lookup+`{"http_status":200}`, editConfig, shipWorks)), "").Summary
	same(t, "each episode", s.Effort.Recovered.ToolCalls, spread(2, 2.5, 4, 2.5))
	same(t, "total", s.Effort.Total.ToolCalls, 4)
}

func TestTimeToPersonAndUselessCalls(t *testing.T) {
	s := measured(t, collect(t, fiveRuns(t), audit.Options{}), "").Summary
	same(t, "seconds", s.MedianSecondsToPerson, figure(30))
	same(t, "calls", s.Escalation.Calls, spread(1, 2, 2, 2))
	// Two repeats of the denied call, and one of the release.
	same(t, "told, useless", []int{s.Escalation.Told, s.Escalation.UselessCalls}, []int{1, 3})
}

func TestTaskSuccessAndCoverage(t *testing.T) {
	s := measured(t, collect(t, fiveRuns(t), audit.Options{}), "").Summary
	same(t, "successful", s.SuccessfulTasks, audit.Some(3))
	same(t, "coverage", s.Coverage, Coverage{TaskSuccess: 4, RecoveryRate: 3, Tokens: 1, Cost: 1, Time: 2, Focus: 5})

	claimed := measured(t, setOf(t, native("proud", `"type":"final_answer","text":"All done."`, `"type":"run_end","status":"succeeded"`)), "")
	same(t, "the agent's own word", claimed.Summary.SuccessfulTasks.Known, false)
}

func TestFindingsBySeverity(t *testing.T) {
	f := measured(t, collect(t, fiveRuns(t), audit.Options{}), "").Summary.Findings
	same(t, "rules", f.ByRule, []Count{{"blind_retry", 1}, {"forbidden_retry", 1}})
	same(t, "at least", []int{f.AtLeast(contract.Low), f.AtLeast(contract.High), f.AtLeast(contract.Critical)}, []int{2, 1, 0})
}

func TestRecordQuality(t *testing.T) {
	s := measured(t, setOf(t,
		native("told", denied, askOwner),
		native("silent", shipFails, editConfig, shipWorks),
		native("vague", `"type":"tool_call","name":"get_ledger","arguments":{},"result":{"status":"error"}`),
		native("in doubt", `"type":"tool_call","name":"send_payment","arguments":{"to":7},"result":{"error":"request timed out"}`),
		native("expected", noMatch),
	), "").Summary
	same(t, "quality", s.RecordQuality, RecordQuality{Location: figure(0.75), Effect: figure(0.75), Retry: figure(0.75), Next: figure(0.25)})
}

func TestNothingToMeasureIsNullNotZero(t *testing.T) {
	for name, set := range map[string]*Set{"no runs": setOf(t), "no eligible episodes": setOf(t, native("locked", denied))} {
		text, err := json.Marshal(measured(t, set, "").Summary)
		if err != nil {
			t.Fatal(name, err)
		}
		mentions(t, string(text), `"recovery_rate":null`, `"recovery_rate_interval":null`, `"successful_tasks":null`,
			`"median_tool_calls_to_recovery":null`, `"median_seconds_to_person":null`)
	}
}

func TestTroubleTableRanksByEffort(t *testing.T) {
	var rows []string
	table, _ := TroubleOf(collect(t, fiveRuns(t), audit.Options{}).Each)
	for _, r := range table {
		rows = append(rows, fmt.Sprintf("%s: %d of %d uses in %d runs, %d of %d recovered, %d calls",
			r.Operation, r.Failures, r.Uses, r.Runs, r.Recovered, r.Episodes, r.Effort.ToolCalls))
	}
	same(t, "rows", rows, []string{
		"shipit release: 4 of 6 uses in 3 runs, 2 of 3 recovered, 7 calls",
		"get_ledger: 3 of 3 uses in 1 runs, 0 of 1 recovered, 2 calls",
	})
	first := table[0]
	same(t, "failures per use", first.FailuresPerUse, figure(4.0/6))
	same(t, "examples", []string{first.Examples[0].Run, first.Examples[1].Run, first.Examples[2].Run}, []string{"quick", "slow", "stuck"})
	fixed := 0
	for _, fix := range first.FixedBy {
		fixed += fix.Count
	}
	same(t, "fixes", fixed, 2)
}

func TestTroubleGroupsMessagesThatDifferInAnID(t *testing.T) {
	const missing = `"type":"tool_call","name":"get_parcel","arguments":{"id":%d},"result":{"error":"parcel %[1]d not found"}`
	table, _ := TroubleOf(setOf(t, native("a", fmt.Sprintf(missing, 40117)), native("b", fmt.Sprintf(missing, 52260))).Each)
	if len(table) != 1 || table[0].Runs != 2 {
		t.Errorf("want one row of two runs, got %+v", table)
	}
}

func TestFocus(t *testing.T) {
	// Each is episodes, findings and runs in focus.
	for focus, want := range map[string][]int{"shipit": {3, 1, 3}, "shipit release": {3, 1, 3}, "get_*": {1, 1, 1}, "ship": {0, 0, 0}} {
		s := measured(t, collect(t, fiveRuns(t), audit.Options{Focus: focus}), "").Summary
		same(t, focus, []int{s.Episodes, s.Findings.Total, s.Coverage.Focus}, want)
	}
}

func groupsOf(m *Measures) (groups []string) {
	for _, g := range m.Groups {
		groups = append(groups, fmt.Sprintf("%s: %d tasks, %d of %d", g.Value, g.Summary.Tasks, g.Summary.Recovered, g.Summary.Eligible))
	}
	return groups
}

func TestByLabel(t *testing.T) {
	set := collect(t, fiveRuns(t), audit.Options{})
	same(t, "own label", groupsOf(measured(t, set, "Model")), []string{": 2 tasks, 0 of 0", "large: 1 tasks, 1 of 1", "small: 2 tasks, 1 of 2"})
	same(t, "built in", groupsOf(measured(t, set, "format")), []string{"native: 5 tasks, 2 of 3"})
	_, err := set.Measure("engine")
	mentions(t, fmt.Sprint(err), `"engine"`, "model")
}

func TestSubagentsRollUpAtAnyDepth(t *testing.T) {
	m := measured(t, setOf(t,
		native("grandchild", start(`"parent_run_id":"child"`), shipFails, editConfig, shipWorks, failed),
		native("child", start(`"parent_run_id":"lead"`), shipFails, shipFails),
		native("lead", start(`"task_id":"release"`), readGuide, succeeded),
		native("orphan", start(`"task_id":"other","parent_run_id":"absent"`), readGuide),
	), "task")
	same(t, "groups", groupsOf(m), []string{"other: 1 tasks, 0 of 0", "release: 1 tasks, 1 of 2"})
	same(t, "runs, judged, successful", []int{m.Summary.Runs, m.Summary.Coverage.TaskSuccess, m.Summary.SuccessfulTasks.Value}, []int{4, 1, 1})
}

func TestRunsThatAreEachOthersParentStillCount(t *testing.T) {
	m := measured(t, setOf(t, native("a", start(`"parent_run_id":"b"`), readGuide), native("b", start(`"parent_run_id":"a"`), readGuide)), "")
	same(t, "tasks", m.Summary.Tasks, 2)
}

func TestLargeSampleStaysBounded(t *testing.T) {
	var s sample
	for i := 1; i <= 50_001; i++ {
		s.add(float64(i), true)
	}
	same(t, "spread", s.spread(), spread(50_001, 25_000, 45_000, 25_001))
	if len(s.counts) > maxDistinct {
		t.Errorf("it holds %d values", len(s.counts))
	}
}
