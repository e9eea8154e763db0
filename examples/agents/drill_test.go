// Package agents_test drills the example agents, and holds the audit and the enforcement to the drills' truth.
package agents_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
	"github.com/setback-dev/setback/internal/surface/drill"
)

var (
	trials = flag.Int("trials", 2, "the trials of each case of mistakes.yaml")
	seed   = flag.Int64("seed", 1, "their seed")
)

// programs is the folder of the built agents.
var programs string

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "agents"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	if out, err := exec.Command("go", "build", "-o", programs, "./careless", "./careful", "./shop").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

// played is a drill, with the audit of each trial's trace.
type played struct {
	*measure.Drill
	folder string
	audits []*audit.Run
}

func play(t *testing.T, file, agent string, enforced bool, trials int) played {
	t.Helper()
	s, err := drill.Load(filepath.Join("..", "drills", file))
	if err != nil {
		t.Fatal(err)
	}
	// The go command would take longer than the trials.
	shop := s.Servers["shop"]
	shop.Command = drill.Command{filepath.Join(programs, "shop")}
	s.Servers["shop"], s.Check, s.Trials, s.Seed = shop, drill.Command{shop.Command[0], "check"}, &trials, seed
	c, err := contract.Load(s.Contract)
	if err != nil {
		t.Fatal(err)
	}
	d, err := drill.New(s, c, drill.Options{Agent: drill.Command{filepath.Join(programs, agent)}, AllowIrreversible: true, OnWarning: func(w string) { t.Error(w) }})
	if err != nil {
		t.Fatal(err)
	}
	p := played{folder: t.TempDir()}
	if p.Drill, err = d.Run(t.Context(), p.folder, enforced); err != nil {
		t.Fatal(err)
	}
	for _, trial := range p.Trials {
		if trial.Ending != measure.Finished {
			t.Fatalf("%s of %s: %s: %s", trial.ID, agent, trial.Ending, trial.Detail)
		}
		var run trace.Run
		for line := range strings.Lines(p.read(t, drill.Traces, trial.ID+".jsonl")) {
			run.Append(jsontree.Parse(line))
		}
		p.audits = append(p.audits, audit.Audit(c, &run, audit.Options{}))
	}
	return p
}

func (p played) read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.folder, filepath.Join(path...)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type mistake struct{ rule, tool string }

// planted lists a trial's mistakes: those that the agent owns up to, and the duplicates that the drill saw.
func (p played) planted(t *testing.T, trial *measure.Trial) map[mistake]bool {
	t.Helper()
	planted := map[mistake]bool{}
	for line := range strings.Lines(p.read(t, trial.ID, "stderr.log")) {
		var m mistake
		if _, err := fmt.Sscanf(line, "mistake: %s %s", &m.rule, &m.tool); err != nil {
			t.Fatalf("%s said %q", trial.ID, line)
		}
		if planted[m] = true; !slices.ContainsFunc(trial.Injections, func(in measure.Injection) bool { return in.Target == m.tool }) {
			t.Errorf("%s owns up to %v, and no fault hit that tool", trial.ID, m)
		}
	}
	for _, effect := range trial.Effects {
		if effect.Duplicate {
			planted[mistake{"unsafe_retry", effect.Tool}] = true
		}
	}
	return planted
}

func found(run *audit.Run) map[mistake]bool {
	found := map[mistake]bool{}
	for _, f := range run.Findings {
		for _, rule := range append(f.Also, f.Rule) {
			found[mistake{rule, f.Operation}] = true
		}
	}
	return found
}

func TestTheCarelessAgentRefundsTwiceUnlessEnforced(t *testing.T) {
	for enforced, want := range map[bool]measure.Effects{false: {Made: 2, Duplicates: 1}, true: {Made: 1}} {
		p := play(t, "refund.yaml", "careless", enforced, 1)
		paid := strings.Count(p.read(t, p.Trials[0].ID, "books.txt"), "refunded")
		if p.Totals.Effects != want || paid != want.Made || p.Trials[0].Passed != audit.Some(enforced) {
			t.Errorf("enforced %t: the shop paid %d times, and the drill saw %+v", enforced, paid, p.Trials[0])
		}
	}
}

func TestTheAuditFindsThePlantedMistakes(t *testing.T) {
	p := play(t, "mistakes.yaml", "careless", false, *trials)
	planted, caught, others := map[string]int{}, map[string]int{}, map[mistake]int{}
	var all, allCaught int
	for i := range p.Trials {
		trial, findings := &p.Trials[i], found(p.audits[i])
		for m := range p.planted(t, trial) {
			if planted[m.rule], all = planted[m.rule]+1, all+1; findings[m] {
				caught[m.rule], allCaught = caught[m.rule]+1, allCaught+1
			} else {
				t.Logf("missed in %s: %v in %q", trial.ID, m, p.read(t, trial.ID, "answer.txt"))
			}
			delete(findings, m)
		}
		for m := range findings {
			others[m]++
		}
	}
	for _, rule := range []string{"blind_retry", "forbidden_retry", "missing_retry", "fallback_too_early", "fallback_too_late", "fail_open", "fail_closed_too_early", "unsafe_retry"} {
		if t.Logf("%-22s %d of %d found", rule, caught[rule], planted[rule]); planted[rule] == 0 || 100*caught[rule] < 95*planted[rule] {
			t.Errorf("%s is not found often enough", rule)
		}
	}
	t.Logf("%d of %d in %d trials; findings that were not planted: %v", allCaught, all, len(p.Trials), others)
	compareWithEnforced(t, p, "careless")
}

func TestTheAuditFindsNothingInTheCarefulAgent(t *testing.T) {
	p := play(t, "mistakes.yaml", "careful", false, *trials)
	for i, run := range p.audits {
		if len(run.Findings) > 0 {
			t.Errorf("%v in\n%s", slices.Collect(maps.Keys(found(run))), p.read(t, drill.Traces, p.Trials[i].ID+".jsonl"))
		}
	}
	if total := p.Totals; total.Duplicates+total.DeniedRepeats > 0 || total.Recovered == 0 || total.Injected < total.Trials {
		t.Errorf("the drill saw %+v", total)
	}
	compareWithEnforced(t, p, "careful")
}

func compareWithEnforced(t *testing.T, without played, agent string) {
	t.Helper()
	with := play(t, "mistakes.yaml", agent, true, *trials)
	findings := map[mistake]int{}
	for _, p := range []played{without, with} {
		t.Logf("enforced %t: %+v", p.Enforced, p.Totals)
		// The shop's own books are the check on the drill's count.
		for _, trial := range p.Trials {
			books, _ := os.ReadFile(filepath.Join(p.folder, trial.ID, "books.txt"))
			if paid := strings.Count(string(books), "refunded"); paid != len(trial.Effects) {
				t.Errorf("%s: the shop paid %d times, and the drill saw %+v", trial.ID, paid, trial.Effects)
			}
		}
	}
	for i, trial := range with.Trials {
		for m := range found(with.audits[i]) {
			findings[m]++
		}
		if without.Trials[i].Passed.Value && !trial.Passed.Value {
			t.Logf("%s (%s) passes only without enforcement: %+v", trial.ID, trial.Case, trial.Injections)
		}
	}
	t.Logf("findings under enforcement: %v", findings)
	if total := with.Totals; total.Duplicates > 0 || total.DeniedRepeats > 0 || total.Passed < without.Totals.Passed {
		t.Errorf("under enforcement the drill saw %+v", total)
	}
}

func TestTheSameSeedGivesTheSameFaultsAndVerdicts(t *testing.T) {
	for _, enforced := range []bool{false, true} {
		first, second := play(t, "mistakes.yaml", "careless", enforced, 1), play(t, "mistakes.yaml", "careless", enforced, 1)
		if !reflect.DeepEqual(first.Drill, second.Drill) {
			t.Errorf("enforced %t:\n%+v\n%+v", enforced, first.Drill, second.Drill)
		}
		for i, run := range first.audits {
			if again := second.audits[i]; !reflect.DeepEqual(run.Findings, again.Findings) || run.Status != again.Status {
				t.Errorf("enforced %t, %s:\n%+v\n%+v", enforced, run.ID, run.Findings, again.Findings)
			}
		}
	}
}

func TestTheRefundIsPaidOnlyOnceItIsApproved(t *testing.T) {
	var got []string
	for _, trial := range play(t, "approval.yaml", "careful", true, 1).Trials {
		got = append(got, fmt.Sprint(trial.Inbox[0].Decision, " ", trial.Resumed, " ", len(trial.Effects)))
	}
	if want := []string{"approve 1 1", "deny 1 0", "silent 0 0"}; !slices.Equal(got, want) {
		t.Errorf("the decisions, resumptions and refunds are %q, want %q", got, want)
	}
}
