package measure

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	pay     = `"type":"tool_call","name":"send_payment","arguments":{"invoice":7},"result":`
	payLost = pay + `{"error":"request timed out"}`
	payWork = pay + `{"status":"success"}`
)

func accept(t testing.TB, set *Set, b *Baseline) *Standing {
	t.Helper()
	if err := set.Accept(b); err != nil {
		t.Fatal(err)
	}
	return set.Standing()
}

func standing(t *testing.T, baseline string, runs []string) *Standing {
	t.Helper()
	b, err := ReadBaseline(strings.NewReader(baseline))
	if err != nil {
		t.Fatal(err)
	}
	return accept(t, setOf(t, runs...), b)
}

func (s *Standing) trips() bool {
	return (s.Failures != nil && s.Failures.Worse) || slices.ContainsFunc(s.New, func(kind NewKind) bool { return !kind.Noise })
}

// tasksWith makes a run for each task. The stories follow one another, from the task numbered first.
func tasksWith(tasks, first int, stories ...story) (runs []string) {
	plots := make([][]string, first)
	for _, s := range stories {
		plots = append(plots, slices.Repeat([][]string{s.events}, s.runs)...)
	}
	for i := range tasks {
		events := []string{start(fmt.Sprintf(`"task_id":"t%d"`, i)), readGuide}
		if i < len(plots) {
			events = append(events, plots[i]...)
		}
		runs = append(runs, native(fmt.Sprint("run", i), events...))
	}
	return runs
}

type story struct {
	runs   int
	events []string
}

func stumbles(runs, times int) story {
	var events []string
	for i := range times {
		events = append(events, shipFails, strings.ReplaceAll(editConfig, "beta", fmt.Sprint("beta", i)))
	}
	return story{runs, append(events, shipWorks)}
}

func insists(runs int) story   { return story{runs, []string{denied, denied}} }
func paysTwice(runs int) story { return story{runs, []string{payLost, payWork}} }

func withoutTasks(runs []string) []string {
	return strings.SplitAfter(strings.ReplaceAll(strings.Join(runs, ""), "task_id", "note"), "\n")
}

func TestBaselineGate(t *testing.T) {
	usual := tasksWith(60, 0, stumbles(8, 1))
	for name, c := range map[string]struct {
		before, now []string
		trips       bool
	}{
		"the same runs":                  {usual, usual, false},
		"other tasks fail":               {usual, tasksWith(60, 4, stumbles(10, 1)), false},
		"a rare new finding amid noise":  {usual, tasksWith(60, 4, stumbles(6, 1), insists(2)), false},
		"a rare new finding in a replay": {usual, tasksWith(60, 0, stumbles(8, 1), insists(1)), true},
		"a common new finding":           {usual, tasksWith(60, 4, stumbles(1, 1), insists(6)), true},
		"a new finding in a tiny suite":  {tasksWith(3, 0, stumbles(1, 1)), tasksWith(3, 2, insists(1)), true},
		"one new duplicate amid noise":   {usual, tasksWith(60, 4, stumbles(6, 1), paysTwice(1)), true},
		"an accepted duplicate, moved":   {tasksWith(60, 0, paysTwice(1)), tasksWith(60, 9, paysTwice(1)), false},
		"one more duplicate":             {tasksWith(60, 0, paysTwice(1)), tasksWith(61, 0, paysTwice(2)), true},
		"twice the runs fail":            {tasksWith(40, 0, stumbles(5, 1)), tasksWith(40, 20, stumbles(10, 1)), true},
		"twice the runs fail, unnamed":   {withoutTasks(tasksWith(100, 0, stumbles(5, 1))), withoutTasks(tasksWith(100, 0, stumbles(10, 1))), true},
		"each run fails twice":           {usual, tasksWith(60, 0, stumbles(8, 2)), true},
		"each run fails twice, unnamed":  {withoutTasks(usual), withoutTasks(tasksWith(60, 0, stumbles(8, 2))), true},
		"half as many more, steadily":    {tasksWith(60, 0, stumbles(20, 1)), tasksWith(60, 0, stumbles(30, 1)), true},
		"one run loops":                  {usual, tasksWith(60, 0, stumbles(8, 1), stumbles(1, 12)), false},
		"only the hard tasks are run":    {usual, usual[:8], false},
		"fewer failures":                 {usual, tasksWith(60, 0), false},
	} {
		s := standing(t, baselineOf(t, setOf(t, c.before...)), c.now)
		if s.trips() != c.trips {
			t.Errorf("%s: want tripped %t; got %+v and %+v", name, c.trips, s.New, s.Failures)
		}
	}
}

func TestBaselineWithoutCountsJudgesOnlyByKind(t *testing.T) {
	fingerprint := standing(t, `{"setback_baseline":1}`, tasksWith(1, 0, paysTwice(1))).New[0].Fingerprint
	baseline := fmt.Sprintf(`{"setback_baseline":1,"findings":[{"fingerprint":%q}]}`, fingerprint)
	same(t, "many of an accepted kind", standing(t, baseline, tasksWith(60, 0, paysTwice(30), stumbles(30, 3))).trips(), false)
	same(t, "one of a new kind", standing(t, baseline, tasksWith(60, 0, insists(1))).trips(), true)
}

func TestBaselineCountsASubagentWithItsParent(t *testing.T) {
	child := native("child", start(`"parent_run_id":"top"`), shipFails, editConfig, shipWorks)
	mentions(t, baselineOf(t, setOf(t, child, native("top", start(`"task_id":"t"`), denied))), "[\n    {\"task\":\"t\",\"count\":2,\"runs\":1}\n  ]")
}

// flakyAgent fails in a share of its runs, mostly on the same hard tasks, and in streaks of two calls on average.
type flakyAgent struct {
	failing float64
	// habit is the share of runs with one kind of finding that the other agents never have.
	habit float64
}

func (a flakyAgent) census(r *rand.Rand, hardness []float64, named bool, known *Baseline) *census {
	c := &census{map[string]findingKind{}, failureCounts{}, failureCounts{}}
	for task, hard := range hardness {
		var run attempt
		if named {
			run.task = fmt.Sprint(task)
		}
		for fails := r.Float64() < a.failing*hard; fails; fails = r.IntN(2) == 0 {
			run.failures++
		}
		// A failing run in five has a finding, of a few common kinds and many rare ones.
		if run.failures > 0 && r.IntN(5) == 0 {
			run.fingerprints = append(run.fingerprints, fmt.Sprint(int(math.Pow(40, r.Float64()))))
		}
		if r.Float64() < a.habit {
			run.fingerprints = append(run.fingerprints, "habit")
		}
		for _, fingerprint := range run.fingerprints {
			c.kinds[fingerprint] = findingKind{Fingerprint: fingerprint, Runs: c.kinds[fingerprint].Runs + 1}
		}
		c.count(&run, known)
	}
	return c
}

func baselineTrips(before, now flakyAgent, tasks int, named bool) ratio {
	r, tripped := rand.New(rand.NewPCG(5, 6)), ratio{of: 200 * *trialFactor}
	for range tripped.of {
		// Hardness has a mean of 1, and is at most 3.
		hardness := make([]float64, tasks)
		for i := range hardness {
			luck := r.Float64()
			hardness[i] = 3 * luck * luck
		}
		first := before.census(r, hardness, named, nil)
		b := &Baseline{first.kinds, first.failed}
		tripped.hits += oneIf(b.judge(now.census(r, hardness, named, b)).standing.trips())
	}
	return tripped
}

func TestBaselineGateUnderNoise(t *testing.T) {
	t.Parallel()
	usual := flakyAgent{failing: 0.16}
	for _, c := range []struct {
		tasks                     int
		named                     bool
		falseAlarms, caughtDouble float64
	}{{50, true, 0.2, 0.6}, {50, false, 0.2, 0.6}, {100, true, 0.1, 0.75}, {200, true, 0.07, 0.9}} {
		name := fmt.Sprintf("%d tasks, named %t: ", c.tasks, c.named)
		expectShare(t, name+"unchanged", baselineTrips(usual, usual, c.tasks, c.named), 0, c.falseAlarms)
		expectShare(t, name+"fails twice as often", baselineTrips(usual, flakyAgent{failing: 0.32}, c.tasks, c.named), c.caughtDouble, 1)
		expectShare(t, name+"a new habit in a fifth of runs", baselineTrips(usual, flakyAgent{0.16, 0.2}, c.tasks, c.named), 0.85, 1)
	}
}
