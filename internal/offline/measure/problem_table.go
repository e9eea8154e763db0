package measure

import (
	"maps"
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/audit"
	"github.com/setback-dev/setback/internal/offline/cause"
)

// problemTable groups runs' failures and findings by cause, in one pass.
type problemTable struct {
	rows map[string]*problemRow
	// room is how many rows there may be before the lone ones are forgotten.
	room     int
	runs     int
	calendar calendar
}

// problemRow is a problem while it is added up.
type problemRow struct {
	Problem
	operations, agents, projects, rules, gists counter
	remedies                                   remedies
	// recoveries counts those of earlier runs too.
	recoveries int
	// activities name the calls that count as its uses.
	activities []string
	// sightings has each run that had it, in scope or earlier.
	sightings []sighting
	// lastRun and lastGrave are the latest runs that had it, and a high finding about it.
	lastRun, lastGrave int
	graveRuns          int
}

const (
	maxProblems = 10_000
	// A problem keeps count of this many operations, agents and projects, and shows a few.
	maxCounted, maxListed = 64, 5
)

// counter is a short list, which is smaller than a map for the many problems that occur once.
type counter []Count

func (c *counter) add(name string) {
	if at := slices.IndexFunc(*c, func(other Count) bool { return other.Name == name }); at >= 0 {
		(*c)[at].Count++
	} else if len(*c) < maxCounted {
		*c = append(*c, Count{name, 1})
	}
}

func (c *counter) commonest(most int) []Count {
	counts := make(map[string]int, len(*c))
	for _, entry := range *c {
		counts[entry.Name] = entry.Count
	}
	return ranked(counts)[:min(len(counts), most)]
}

func newProblemTable(advice []Advice) *problemTable {
	return &problemTable{rows: map[string]*problemRow{}, room: maxProblems, calendar: newCalendar(advice)}
}

// add takes a run that is out of scope only as history.
func (t *problemTable) add(run *audit.Run, inScope bool) {
	t.runs++
	t.makeRoom()
	when := t.calendar.add(run, inScope)
	for i := range run.Failures {
		if f := &run.Failures[i]; !f.Expected {
			row := t.meet(&f.Cause, run, when, inScope)
			row.activities = including(row.activities, f.Activity)
			row.Tools = including(row.Tools, f.Tool)
			row.sightings[len(row.sightings)-1].failures++
			if inScope {
				row.Failures++
				row.operations.add(f.Operation)
			}
		}
	}
	for i := range run.Episodes {
		for j := range run.Episodes[i].Stretches {
			s := &run.Episodes[i].Stretches[j]
			if row := t.rows[run.Failures[s.Failure].Problem]; row != nil {
				row.addStretch(run, s, t.runs, inScope)
			}
		}
	}
	for i := range run.Findings {
		if f := &run.Findings[i]; inScope && !f.Baselined {
			t.addFinding(run, f, when)
		}
	}
}

// makeRoom forgets the problems of one harmless run, so that memory does not grow with the input.
func (t *problemTable) makeRoom() {
	if len(t.rows) >= t.room {
		maps.DeleteFunc(t.rows, func(_ string, row *problemRow) bool { return len(row.sightings) == 1 && row.graveRuns == 0 })
		t.room = max(t.room, 2*len(t.rows))
	}
}

// meet returns a cause's row, with the run counted in it once.
func (t *problemTable) meet(c *cause.Cause, run *audit.Run, when sighting, inScope bool) *problemRow {
	row := t.rows[c.ID]
	if row == nil {
		row = &problemRow{Problem: Problem{ID: c.ID, Kind: c.Kind, Class: c.Class, Cause: *c}}
		t.rows[c.ID] = row
	}
	if row.lastRun == t.runs {
		return row
	}
	row.lastRun, row.sightings = t.runs, append(row.sightings, when)
	row.gists.add(c.Gist)
	row.seenAt(run.Started)
	if inScope {
		row.Runs++
		row.agents.add(run.Format)
		if run.Project != "" {
			row.projects.add(run.Project)
		}
	}
	return row
}

func (row *problemRow) seenAt(at time.Time) {
	if at.After(row.LastSeen) {
		row.LastSeen = at
	}
	if !at.IsZero() && (row.FirstSeen.IsZero() || at.Before(row.FirstSeen)) {
		row.FirstSeen = at
	}
}

func including(names []string, name string) []string {
	if len(names) == maxCounted || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// addStretch takes the evidence for a fix from earlier runs too: a short period should not unlearn it.
func (row *problemRow) addStretch(run *audit.Run, s *audit.Stretch, position int, inScope bool) {
	f := &run.Failures[s.Failure]
	example := Occurrence{Example{run.ID, f.Cite, f.Message}, s.Step, s.Verified}
	row.remedies.add(s, position, &example)
	if s.Activity != "" {
		row.activities = including(row.activities, s.Activity)
	}
	row.recoveries += oneIf(s.Recovered)
	if inScope {
		row.Episodes++
		row.Recovered += oneIf(s.Recovered)
		row.Effort.Add(s.Effort)
		row.show(example)
	}
}

// show keeps one example from each of the last few runs.
func (row *problemRow) show(example Occurrence) {
	if n := len(row.Examples); n > 0 && row.Examples[n-1].Run == example.Run {
		return
	}
	if len(row.Examples) == maxExamples {
		row.Examples = slices.Delete(row.Examples, 0, 1)
	}
	row.Examples = append(row.Examples, example)
}

func (t *problemTable) addFinding(run *audit.Run, f *audit.Finding, when sighting) {
	row := t.rows[f.Problem]
	if decision := cause.OfDecision(f.Rule, f.Operation); decision.ID == f.Problem || row == nil {
		row = t.meet(&decision, run, when, true)
		row.sightings[len(row.sightings)-1].failures++
		row.activities = including(row.activities, f.Operation)
		row.operations.add(f.Operation)
		row.show(Occurrence{Example: Example{run.ID, f.Cite, f.Why}, Step: f.Step})
	}
	row.rules.add(f.Rule)
	if f.Severity.Rank() > row.Gravest.Rank() {
		row.Gravest, row.Rule = f.Severity, f.Rule
	}
	if f.Severity.Rank() >= contract.High.Rank() && row.lastGrave != t.runs {
		row.lastGrave = t.runs
		row.graveRuns++
	}
}

// ranked lists the problems that are in scope, the one to deal with first at the top.
func (t *problemTable) ranked() []*Problem {
	problems := []*Problem{}
	for _, row := range t.rows {
		if row.Runs > 0 {
			t.calendar.describe(row)
			problems = append(problems, row.finish())
		}
	}
	slices.SortFunc(problems, byRank)
	return problems
}

func (row *problemRow) finish() *Problem {
	p := &row.Problem
	p.Operations, p.Agents = row.operations.commonest(maxListed), row.agents.commonest(maxListed)
	p.Projects, p.Findings = row.projects.commonest(maxListed), row.rules.commonest(maxCounted)
	p.FailuresPerUse = share(p.Failures, p.Uses)
	p.Harm, p.Cause.Gist = row.harm(), row.gists.commonest(1)[0].Name
	p.Title, p.Suggestion = p.title(), p.suggestion()
	slices.Sort(p.Tools)
	p.Changes = row.remedies.ranked()
	slices.Reverse(p.Examples)
	if at := slices.IndexFunc(p.Changes, func(r *Remedy) bool { return r.isProven(row.recoveries) }); at >= 0 {
		p.Fix = p.Changes[at]
		others := slices.DeleteFunc(p.Examples, func(o Occurrence) bool { return o.Run == p.Fix.example.Run })
		p.Examples = append([]Occurrence{p.Fix.example}, others[:min(len(others), maxExamples-1)]...)
	}
	return p
}

// harm does not rest on a high finding in a single run, which may be an accident or a wrong guess.
func (row *problemRow) harm() Harm {
	switch {
	case row.Gravest == contract.Critical:
		return Critical
	case row.graveRuns > 1:
		return High
	case row.Cause.IsRoutine():
		return Routine
	}
	return Waste
}
