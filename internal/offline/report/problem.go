package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// The wording of problems, which all formats for people share.

func day(at time.Time) string { return at.Format(time.DateOnly) }

func sizePhrase(p *measure.Problem) string {
	return joined(plural(p.Runs, "run"), when(p.Failures > 0, plural(p.Failures, "failure")+" in "+plural(p.Uses, "use")))
}

// statePhrase is "" for runs that have no dates.
func statePhrase(p *measure.Problem) string {
	return when(!p.LastSeen.IsZero(), string(p.State)+", last on "+day(p.LastSeen))
}

func costPhrase(e audit.Effort) string {
	return joined(when(e.ToolCalls > 0, plural(e.ToolCalls, "call")), when(e.Seconds.Value >= 1, duration(e.Seconds.Value)),
		when(e.Tokens.Value > 0, tokens(float64(e.Tokens.Value))+" tokens"), when(e.Estimate.Value >= 0.005, fmt.Sprintf("about $%.2f", e.Estimate.Value)))
}

func rankingPhrase(problems []*measure.Problem) string {
	usesListPrices := slices.ContainsFunc(problems, func(p *measure.Problem) bool { return p.Effort.Estimate.Value > p.Effort.Cost.Value })
	return "by harm, runs and cost" + when(usesListPrices, " (list prices of "+contract.PricesDate+")")
}

// harmPhrase names the wrong decisions that followed a problem.
func harmPhrase(p *measure.Problem) string {
	var rules []string
	for _, rule := range p.Findings {
		rules = append(rules, contract.RuleNamed(rule.Name).Title+" ("+count(rule.Count)+")")
	}
	return joined(rules...)
}

func remedyPhrase(r *measure.Remedy) string {
	return fmt.Sprintf("%s (worked in %s of %s)", r.Text, count(r.Worked), count(r.Tried))
}

// actions has the proven fix, or else the suggestion. A grave finding is not answered by a fix alone.
func actions(p *measure.Problem) (facts []fact) {
	if p.Fix != nil {
		facts = append(facts, fact{"Fix", remedyPhrase(p.Fix)})
	}
	if p.Fix == nil || p.IsGrave() {
		facts = append(facts, fact{"Try", p.Suggestion})
	}
	return facts
}

// howRecovered is the change that ended an episode or, if it is not plain, the kind of change. It is "" without a recovery.
func howRecovered(e *audit.Episode) string {
	if n := len(e.Stretches); n > 0 && len(e.Stretches[n-1].Worked) > 0 {
		return "fix: " + e.Stretches[n-1].Worked[0].String()
	}
	return when(e.FixedBy != "", "by "+e.FixedBy)
}

func periodPhrase(p measure.Period) string { return count(p.Failures) + " in " + plural(p.Uses, "use") }

func advicePhrase(e measure.AdviceEffect) string {
	verdict := spaced(e.Verdict)
	if e.Verdict == measure.NotMeasurable {
		verdict = "too early to tell"
	}
	return fmt.Sprintf("written %s; failures before %s, after %s: %s", day(e.Written), periodPhrase(e.Before), periodPhrase(e.After), verdict)
}

func countsPhrase(list []measure.Count) string {
	var parts []string
	for _, c := range list {
		parts = append(parts, redact.Plain(cmp.Or(c.Name, "(none)"))+" ("+count(c.Count)+")")
	}
	return joined(parts...)
}

// brief is a problem in a few lines. A fact may be empty.
func brief(p *measure.Problem) []fact {
	facts := []fact{
		{"Seen", sizePhrase(p) + when(statePhrase(p) != "", "; "+statePhrase(p))},
		{"Cost", costPhrase(p.Effort)},
		{"Led to", harmPhrase(p)},
	}
	facts = append(facts, actions(p)...)
	for _, effect := range p.Advice {
		facts = append(facts, fact{"Advice", advicePhrase(effect) + when(len(p.Advice) > 1, ", in "+redact.Plain(cmp.Or(effect.Project, "all projects")))})
	}
	return facts
}

// shareOf is a period's failures for each use, at most 1.
func shareOf(p measure.Period) float64 { return min(float64(p.Failures)/float64(max(p.Uses, 1)), 1) }

func periodName(p *measure.Problem, i int) string {
	if len(p.Trend) > 1 && p.Trend[1].From.Sub(p.Trend[0].From) < 24*time.Hour {
		return p.Trend[i].From.Format("Jan 2 15:04")
	}
	return day(p.Trend[i].From)
}

func trendRows(p *measure.Problem) (rows [][]string) {
	const widest = 20
	for i, period := range p.Trend {
		if period.Uses > 0 {
			bar := strings.Repeat("█", int(math.Ceil(shareOf(period)*widest)))
			rows = append(rows, []string{periodName(p, i), count(period.Failures), count(period.Uses), percent(shareOf(period)), bar})
		}
	}
	return rows
}
