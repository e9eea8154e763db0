package measure_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/setback-dev/setback/internal/offline/measure"
	. "github.com/setback-dev/setback/internal/testing/planted"
)

var (
	noPython = Fails("python sync.py", "bash: python: command not found")
	python3  = Works("python3 sync.py")
	noBay    = Fails("crane lift --bay 4", "unknown flag: --bay")
	redTest  = Fails("pytest", "=== 1 failed in 0.1s ===")
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func headlines(problems []*measure.Problem) (lines []string) {
	for _, p := range problems {
		line := fmt.Sprintf("%s, %d runs", p.Title, p.Runs)
		if p.Fix != nil {
			line += fmt.Sprintf(": %s, %d of %d", p.Fix.Text, p.Fix.Worked, p.Fix.Tried)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestPlantedCausesComeFirstAmongNoise(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		word := func() string { return strings.Fields("oak elm ash fir yew bay box lime")[random.IntN(8)] }
		noise := func() []Call {
			file := fmt.Sprintf(`{"path":"src/%s_%s_%s.py"}`, word(), word(), word())
			return [][]Call{
				{redTest, Tool("write_file", file, ""), Works("pytest")},
				{Tool("read_file", file, "File does not exist.")},
				{Tool("get_"+word()+"_"+word(), `{}`, "503 Service Unavailable")},
				{Works("git status")},
			}[random.IntN(4)]
		}
		var runs []Run
		plant := func(times int, calls func() []Call) {
			for range times {
				runs = append(runs, Run{Calls: slices.Concat(noise(), calls(), noise())})
			}
		}
		plant(20, func() []Call {
			script := " " + word() + ".py"
			return []Call{Fails("python"+script, "zsh: command not found: python"), Works("python3" + script)}
		})
		lift := func(flag string) string { return "crane lift " + flag + " 4" }
		plant(14, func() []Call { return []Call{noBay, Works(lift("--dock"))} })
		plant(1, func() []Call { return []Call{noBay, Fails(lift("--dock"), "error: the winch is jammed")} })
		plant(9, func() []Call {
			command := "gh " + []string{"pr list", "issue list", "run list"}[random.IntN(3)]
			return []Call{Fails(command, "HTTP 401: Bad credentials"), Works("gh auth login"), Works(command)}
		})
		plant(80, noise)
		random.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
		expect(t, "the top problems", headlines(Problems(t, Set(t, runs))[:3]), []string{
			"`python` is not installed, or not on the PATH, 20 runs: use `python3` instead of `python`, 20 of 20",
			"`crane lift`: `--bay` is not accepted, 15 runs: use `--dock` instead of `--bay`, 14 of 15",
			"`gh` has no valid login: HTTP 401: Bad credentials, 9 runs: first run `gh auth login`, 9 of 9",
		})
	}
}

func TestHarmOutranksSizeAndCostBreaksTies(t *testing.T) {
	pay := func(problem string) Call { return Tool("send_payment", `{"invoice":"A-7"}`, problem) }
	denied := Tool("get_ledger", `{}`, "403 Forbidden")
	problems := Problems(t, Set(t,
		Times(9, redTest), Times(3, noPython), Times(3, noBay, Works("ls"), Works("crane lift --dock 4")),
		Times(2, denied, denied), Times(1, pay("timed out"), pay("")), Times(1, Tool("get_rota", `{}`, "403 Forbidden"), Tool("get_rota", `{}`, "403 Forbidden"))))
	var got []string
	for _, p := range problems {
		got = append(got, string(p.Harm)+" "+p.Operations[0].Name)
	}
	expect(t, "the order", got, []string{"critical send_payment", "high get_ledger", "waste crane lift", "waste sync.py", "waste get_rota", "routine pytest"})
	expect(t, "the title", problems[0].Title, "`send_payment`: sent again after timeout, though it may have taken effect")
}

func TestThinEvidenceGivesNoFix(t *testing.T) {
	with := func(flag string) Call { return Works("crane lift " + flag + " 4") }
	stillWrong := Fails("crane lift --dock 4", "error: the winch is jammed")
	for name, runs := range map[string][]Run{
		"twice":             Times(2, noBay, with("--dock")),
		"in one run":        Times(1, noBay, with("--dock"), noBay, with("--dock"), noBay, with("--dock")),
		"failing as often":  slices.Concat(Times(3, noBay, with("--dock")), Times(3, noBay, stillWrong)),
		"one among several": slices.Concat(Times(3, noBay, with("--dock")), Times(2, noBay, with("--at")), Times(2, noBay, with("--to"))),
	} {
		if p := Problems(t, Set(t, runs))[0]; p.Fix != nil || p.Suggestion == "" || len(p.Changes) == 0 {
			t.Errorf("%s: the fix is %+v, the suggestion %q, and %d changes were seen", name, p.Fix, p.Suggestion, len(p.Changes))
		}
	}
}

func TestStateGoesByFailuresForEachUse(t *testing.T) {
	failing := func(first, last int) []Run { return Daily(first, last, "/srv/a", noPython, python3) }
	clean := func(first, last int) []Run { return Daily(first, last, "/srv/a", python3, Works("python3 other.py")) }
	for name, test := range map[string]struct {
		want measure.State
		runs [][]Run
	}{
		"first seen this week":      {measure.New, [][]Run{clean(1, 20), failing(21, 24)}},
		"seen all month":            {measure.Ongoing, [][]Run{failing(1, 24)}},
		"used, and clean":           {measure.Gone, [][]Run{failing(1, 6), clean(7, 20)}},
		"read in any order":         {measure.Gone, [][]Run{clean(7, 20), failing(1, 6)}},
		"clean too briefly":         {measure.Ongoing, [][]Run{failing(1, 10), clean(11, 12)}},
		"five and five":             {measure.Gone, [][]Run{failing(1, 5), Daily(6, 10, "/srv/a", python3)}},
		"clean, but hardly used":    {measure.Ongoing, [][]Run{Daily(1, 6, "/srv/a", append(slices.Repeat([]Call{python3}, 20), noPython)...), clean(7, 20)}},
		"a quiet fortnight":         {measure.Ongoing, [][]Run{failing(1, 6), Daily(7, 20, "/srv/a", Works("git status"))}},
		"clean in another project":  {measure.Ongoing, [][]Run{failing(1, 6), Daily(7, 20, "/srv/b", python3)}},
		"rare, so a gap is nothing": {measure.Ongoing, [][]Run{failing(1, 1), clean(2, 9), failing(10, 10), clean(11, 20)}},
		"gone, and here again":      {measure.Back, [][]Run{failing(1, 6), clean(7, 20), failing(21, 22)}},
		"back for good":             {measure.Ongoing, [][]Run{failing(1, 6), clean(7, 16), failing(17, 40)}},
		"no dates":                  {measure.Ongoing, [][]Run{Times(3, noPython)}},
	} {
		expect(t, name, Problems(t, Set(t, test.runs...))[0].State, test.want)
	}
}

func TestASteadyProblemIsSeldomCalledGoneOrBack(t *testing.T) {
	const trials = 100
	wrong := 0
	for seed := range uint64(trials) {
		random := rand.New(rand.NewPCG(seed, 1))
		runs := Daily(1, 60, "/srv/a", python3)
		for i := range runs {
			if i == 0 || random.IntN(3) == 0 {
				runs[i].Calls = []Call{noPython, python3}
			}
		}
		if state := Problems(t, Set(t, runs))[0].State; state != measure.Ongoing {
			wrong++
		}
	}
	if wrong > trials/20 {
		t.Errorf("%d of %d", wrong, trials)
	}
}

func TestAGoneProblemMakesWay(t *testing.T) {
	problems := Problems(t, Set(t, Daily(1, 6, "", noPython, python3), Daily(7, 20, "", python3), Daily(19, 20, "", noBay)))
	expect(t, "the runs of each", []int{problems[0].Runs, problems[1].Runs}, []int{2, 6})
	gone := problems[1]
	failures, uses := 0, 0
	for _, period := range gone.Trend {
		failures, uses = failures+period.Failures, uses+period.Uses
	}
	expect(t, "the trend's failures and uses", []int{failures, uses, gone.Uses}, []int{6, 26, 26})
}

func TestAScopeNarrowsTheCountsAndKeepsTheHistory(t *testing.T) {
	set := Set(t, Daily(1, 20, "/srv/a/web", noPython, python3), Daily(1, 20, "/srv/ab", noBay), Daily(1, 3, "/srv/a", redTest), Times(1, noPython))
	set.Narrow(measure.Scope{Since: Date(19), Folders: []string{"/srv/a/"}})
	problems := Problems(t, set)
	expect(t, "the problems", headlines(problems), []string{"`python` is not installed, or not on the PATH, 2 runs: use `python3` instead of `python`, 20 of 20"})
	expect(t, "its state", problems[0].State, measure.Ongoing)
	expect(t, "a Windows path", measure.IsWithin(`c:\Work\depot`, "C:/work"), true)
}

func TestAdviceIsJudgedBeforeAndAfter(t *testing.T) {
	before := Daily(1, 8, "/srv/a", noPython, python3)
	for name, test := range map[string]struct {
		after []Run
		want  measure.Verdict
	}{
		"it helped":         {Daily(9, 16, "/srv/a", python3), measure.Better},
		"one clean run":     {Daily(9, 9, "/srv/a", python3, python3, python3, python3), measure.WithinNoise},
		"it did not":        {Daily(9, 16, "/srv/a", noPython, python3), measure.WithinNoise},
		"not in this place": {Daily(9, 16, "/srv/b", python3), measure.NotMeasurable},
	} {
		set := Set(t, before, test.after)
		// Within the hour of the last run before it.
		set.Narrow(measure.Scope{Advice: []measure.Advice{{Problem: Problems(t, set)[0].ID, Project: "/srv/a", At: Date(8).Add(time.Minute)}}})
		effect := Problems(t, set)[0].Advice[0]
		expect(t, name, effect.Verdict, test.want)
		expect(t, name+", before", []int{effect.Before.Failures, effect.Before.Uses}, []int{8, 16})
	}
}

func TestEachProjectHasItsOwnFix(t *testing.T) {
	noNPM := Fails("npm test", "bash: npm: command not found")
	set := Set(t, Daily(1, 5, "/srv/a", noNPM, Works("pnpm test")), Daily(1, 3, "/srv/b", noNPM, Works("yarn test")),
		Daily(1, 1, "/srv/c", noNPM, Works("pnpm test")), Daily(1, 1, "/srv/d", noNPM))
	groups, err := set.ProblemsIn(func(project string) (string, bool) { return project, true })
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for project, problems := range groups {
		if f := problems[0].Fix; f != nil {
			got[project] = f.To
		}
	}
	expect(t, "the fixes", got, map[string]string{"/srv/a": "pnpm", "/srv/b": "yarn", "/srv/c": "pnpm"})
}

func TestAccidentsDoNotCrowdOutALateProblem(t *testing.T) {
	var accidents []Run
	for i := range 120 {
		var calls []Call
		for j := range 100 {
			calls = append(calls, Tool("read_file", fmt.Sprintf(`{"path":"notes/%d/%d.md"}`, i, j), "File does not exist."))
		}
		accidents = append(accidents, Run{Calls: calls})
	}
	problems := Problems(t, Set(t, Times(2, noBay), accidents, Times(3, noPython)))
	expect(t, "the runs of the top two", []int{problems[0].Runs, problems[1].Runs}, []int{3, 2})
	if len(problems) > 10_000 {
		t.Errorf("%d problems are held", len(problems))
	}
}
