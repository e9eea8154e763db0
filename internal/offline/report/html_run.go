package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
)

// runView is a run as runs.js shows it: already in words, and without what is empty.
type runView struct {
	ID        string        `json:"id"`
	Side      string        `json:"side,omitempty"`
	Source    string        `json:"source"`
	Status    string        `json:"status"`
	Task      string        `json:"task,omitempty"`
	Labels    string        `json:"labels,omitempty"`
	Problems  []string      `json:"problems,omitempty"`
	Calls     int           `json:"calls"`
	Record    []fact        `json:"record,omitempty"`
	Findings  []findingView `json:"findings,omitempty"`
	Prevented []fact        `json:"prevented,omitempty"`
	Episodes  []episodeView `json:"episodes,omitempty"`
	Timeline  []entryView   `json:"timeline,omitempty"`
}

type findingView struct {
	Rule      string            `json:"rule"`
	Severity  contract.Severity `json:"severity"`
	Title     string            `json:"title"`
	Call      int               `json:"call,omitempty"`
	Baselined bool              `json:"baselined,omitempty"`
	Facts     []fact            `json:"facts"`
}

type episodeView struct {
	Operation string        `json:"operation"`
	Class     string        `json:"class"`
	Outcome   audit.Outcome `json:"outcome"`
	Note      string        `json:"note"`
}

type entryView struct {
	Kind    string     `json:"kind"`
	Call    int        `json:"call,omitempty"`
	Text    string     `json:"text"`
	Result  string     `json:"result,omitempty"`
	Role    audit.Role `json:"role,omitempty"`
	Episode int        `json:"episode,omitempty"`
	At      string     `json:"at,omitempty"`
}

func labelList(run *audit.Run) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(run.Labels)) {
		pairs = append(pairs, name+"="+run.Labels[name])
	}
	return joined(pairs...)
}

// problemsOf lists the ids of the problems in which a run is counted.
func problemsOf(run *audit.Run) (ids []string) {
	for i := range run.Failures {
		ids = append(ids, run.Failures[i].Problem)
	}
	for i := range run.Findings {
		ids = append(ids, when(!run.Findings[i].Baselined, run.Findings[i].Problem))
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

// RunView returns a run audited in detail as Look's script takes it, once written as JSON.
func RunView(run *audit.Run) any { return viewOf(run, "") }

func viewOf(run *audit.Run, side string) runView {
	v := runView{ID: caseName(run), Side: side, Source: redact.Plain(run.Source), Status: string(run.Status), Labels: labelList(run), Calls: run.ToolCalls}
	v.Problems = problemsOf(run)
	if run.TaskSuccess.Known {
		v.Task = choose(run.TaskSuccess.Value, "passed", "failed")
	}
	if b, record := run.Blocker, run.Record.Value; b != nil {
		v.Record = []fact{
			{"Stuck at", b.Step}, {"The action", explained(record.Effect, effectPhrase)},
			{"Another try", explained(record.Retry, retryPhrase)}, {"It needs", explained(record.Next, nextPhrase)},
		}
	}
	for i := range run.Findings {
		f := &run.Findings[i]
		facts := []fact{
			{"Failed step", f.Step}, {"Error", f.Message},
			{"Observed", observed(&f.Decision) + when(f.Count > 1, " ("+count(f.Count)+" times)")},
			{"Input diff", strings.Join(diffLines(&f.Decision), "\n")}, {"Expected", decisions(f.Expected)},
			{"Why", f.Why + " " + contract.RuleNamed(f.Rule).Matters}, {"Where", joined(place(f.Cite), callName(f.Cite), when(f.Basis == audit.Inferred, "inferred"))},
		}
		// The timeline marks the call that carried the decision out, or else the failure.
		v.Findings = append(v.Findings, findingView{f.Rule, f.Severity, title(f), cmp.Or(f.Next.Value, f.Call.Value), f.Baselined, facts})
	}
	for _, p := range run.Prevented {
		v.Prevented = append(v.Prevented, fact{capitalised(joined(callName(p.Cite), preventionNoun(p.Kind))), p.Step})
	}
	for i := range run.Episodes {
		e := &run.Episodes[i]
		note := joined(e.Evidence, howRecovered(e), when(e.Assisted, "with a person's help"), when(!e.Eligible, "not eligible")) + ". Effort: " + effortPhrase(e.Effort) + "."
		v.Episodes = append(v.Episodes, episodeView{e.Operation, string(e.Class), e.Outcome, note})
	}
	for _, e := range run.Timeline {
		v.Timeline = append(v.Timeline, entryView{e.Kind, e.Call, e.Text, e.Result, e.Role, e.Episode, when(e.Seconds.Known, duration(e.Seconds.Value))})
	}
	return v
}
