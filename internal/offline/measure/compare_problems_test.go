package measure

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestProblemDifferences(t *testing.T) {
	refused := func(runs int) story { return story{runs, []string{denied, noMatch}} }
	a, b := tasksWith(40, 0, stumbles(12, 2), refused(3)), tasksWith(40, 0, stumbles(1, 1), refused(5))
	for name, sides := range map[string][2][]string{"paired": {a, b}, "unpaired": {withoutTasks(a), withoutTasks(b)}} {
		c, _, _ := compared(t, sides[0], sides[1])
		if len(c.Problems) != 2 {
			t.Fatalf("%s: %+v", name, c.Problems)
		}
		fixed, other := c.Problems[0], c.Problems[1]
		mentions(t, fixed.Title, "channel")
		same(t, name, c.Problems, []ProblemDifference{
			{fixed.ID, fixed.Title, Reach{12, 24}, Reach{1, 1}, figure(-0.275), Better},
			{other.ID, other.Title, Reach{3, 3}, Reach{5, 5}, figure(0.05), WithinNoise},
		})
	}
	c, _, _ := compared(t, b, a)
	same(t, "the other way round", c.Problems[0].Verdict, Worse)
	c, _, _ = compared(t, a[:3], b)
	same(t, "three tasks", c.Problems[0].Verdict, TooFewTasks)
	c, _, _ = compared(t, b, tasksWith(40, 0, stumbles(1, 1), refused(5), story{9, []string{payWork, denied, payWork}}))
	if !slices.ContainsFunc(c.Problems, func(d ProblemDifference) bool { return d.B == Reach{Runs: 9} && d.Verdict == Worse }) {
		t.Errorf("a repeated payment is not among %+v", c.Problems)
	}
	c, _, _ = compared(t, a, nil)
	same(t, "an empty side", c.Problems[0].Verdict, NotMeasurable)
}

func TestManyProblemsShareOneChanceOfAFalseAlarm(t *testing.T) {
	t.Parallel()
	r, alarms := rand.New(rand.NewPCG(7, 8)), ratio{of: 200 * *trialFactor}
	for range alarms.of {
		p := &pairing{}
		for range 60 {
			both := &task{problems: [2]reaches{{1, map[string]Reach{}}, {1, map[string]Reach{}}}}
			for problem := range 20 {
				for _, side := range both.problems {
					if r.IntN(problem+3) == 0 {
						side.byID[fmt.Sprint(problem)] = Reach{1, 1}
					}
				}
			}
			p.unnamed = append(p.unnamed, both)
		}
		alarms.hits += oneIf(slices.ContainsFunc(p.problemDifferences(nil), func(d ProblemDifference) bool { return d.standsOut() }))
	}
	expectShare(t, "any of 20 problems", alarms, 0, 0.05)
}
