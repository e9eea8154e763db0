package report

import (
	"fmt"
	"slices"

	"github.com/setback-dev/setback/internal/offline/measure"
)

func flipTable(flips []measure.Flip) (header []string, rows [][]string) {
	for _, flip := range flips {
		rows = append(rows, []string{flip.Task, spaced(flip.Verdict), trialsPhrase(flip.A), trialsPhrase(flip.B)})
	}
	return []string{"Task", "B is", "A", "B"}, rows
}

func trialsPhrase(t measure.Trials) string {
	outcome := choose(t.Succeeded > 0, "passed", "failed")
	if t.Judged > 1 {
		outcome = fmt.Sprintf("passed %s of %s", count(t.Succeeded), count(t.Judged))
	}
	recovery := choose(t.Episodes == 0, "no episodes", fmt.Sprintf("%s of %s recovered", count(t.Recovered), count(t.Episodes)))
	return outcome + "; " + joined(recovery, when(t.Findings > 0, plural(t.Findings, "finding")))
}

// someFlips keeps at most so many, and gives each way its half if it needs it. Those that got worse come first.
func someFlips(flips []measure.Flip, most int) []measure.Flip {
	worse := 0
	for worse < len(flips) && flips[worse].Verdict == measure.Worse {
		worse++
	}
	better := flips[worse:]
	kept := atMost(flips[:worse], max(most-len(better), (most+1)/2))
	return slices.Concat(kept, atMost(better, most-len(kept)))
}
