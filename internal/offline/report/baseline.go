package report

import (
	"fmt"
	"strings"

	"github.com/setback-dev/setback/internal/offline/measure"
)

// BaselineGate says what is worse than the baseline allows, or else what was let pass as noise.
func BaselineGate(s *measure.Standing) Gate {
	var critical, others, noise []string
	for _, kind := range s.New {
		name := kind.Rule + when(kind.Operation != "", " at "+kind.Operation)
		inRuns := fmt.Sprintf("%s in %s of %s", name, count(kind.Runs), plural(s.Runs, "run"))
		switch {
		case kind.Accepted > 0:
			critical = append(critical, fmt.Sprintf("%s %s where the baseline accepts %s", name, plural(kind.Critical, "time"), count(kind.Accepted)))
		case kind.Critical > 0:
			critical = append(critical, inRuns)
		case kind.Noise:
			noise = append(noise, inRuns)
		default:
			others = append(others, inRuns)
		}
	}
	faults := append(kindsClause("new critical findings", critical), kindsClause("new findings", others)...)
	if s.Failures != nil && s.Failures.Worse {
		faults = append(faults, "the failure rate rose: "+failureRatePhrase(s.Failures))
	}
	if len(faults) > 0 {
		return Gate{Name: "baseline", Tripped: true, Detail: strings.Join(faults, "; ")}
	}
	detail := choose(len(noise) == 0, "no new findings", strings.Join(kindsClause("new findings let pass as noise", noise), ""))
	if s.Failures != nil {
		detail += "; failures are no worse beyond noise: " + failureRatePhrase(s.Failures)
	}
	return Gate{Name: "baseline", Detail: detail}
}

func kindsClause(heading string, kinds []string) []string {
	const most = 3
	if len(kinds) == 0 {
		return nil
	}
	return []string{heading + ": " + joined(joined(atMost(kinds, most)...), when(len(kinds) > most, "and "+count(len(kinds)-most)+" more"))}
}

func failureRatePhrase(r *measure.FailureRate) string {
	return fmt.Sprintf("%s in %s, against %s in %s at the baseline's rate",
		plural(r.Calls.Found, "failed call"), plural(r.FailingRuns.Found, "run"), number(r.Calls.Expected), number(r.FailingRuns.Expected))
}
