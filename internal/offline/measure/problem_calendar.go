package measure

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// calendar counts the uses of each activity by project and hour, so that failures can be set against them.
// A run is dated by its start, which is when an agent reads its instructions.
type calendar struct {
	projects map[string]*projectUse
	advice   []Advice
	// first and last are the earliest and latest moments of any run.
	first, last   moment
	runs, entries int
	// merged keeps the sums that were asked for, since many problems share one.
	merged map[string]series
}

// moment is a Unix time, rounded down to the hour or to the writing of some advice. 0 is no date.
type moment int64

func (m moment) time() time.Time { return time.Unix(int64(m), 0).UTC() }

type projectUse struct {
	name       string
	activities map[string]*activityUse
}

type activityUse struct {
	inScope, lastRun int
	hours            series
}

// sighting is a run that had a problem.
type sighting struct {
	at       moment
	project  *projectUse
	failures int
}

// series has uses by moment. Once summed, it is in order and each entry includes the earlier ones.
type series []usage

type usage struct {
	at         moment
	uses, runs int32
}

// Past this many pairs of a project and an activity, the uses of new ones are not counted.
const maxActivities = 100_000

func newCalendar(advice []Advice) calendar {
	return calendar{projects: map[string]*projectUse{}, advice: advice, merged: map[string]series{}}
}

func (c *calendar) momentOf(at time.Time) moment {
	if at.Unix() <= 0 {
		return 0
	}
	rounded := at.Truncate(time.Hour)
	for _, a := range c.advice {
		if a.At.After(rounded) && !a.At.After(at) {
			rounded = a.At
		}
	}
	return moment(rounded.Unix())
}

func (c *calendar) add(run *audit.Run, inScope bool) sighting {
	project := c.projects[run.Project]
	if project == nil {
		project = &projectUse{run.Project, map[string]*activityUse{}}
		c.projects[run.Project] = project
	}
	c.runs++
	at := c.momentOf(run.Started)
	if at != 0 {
		c.first, c.last = min(cmp.Or(c.first, at), at), max(c.last, at)
	}
	for _, use := range run.Uses {
		c.count(project, use.Operation, at, use.Calls, inScope)
		if use.Interpreter != "" {
			c.count(project, use.Interpreter, at, use.Calls, inScope)
		}
	}
	return sighting{at: at, project: project}
}

func (c *calendar) count(project *projectUse, name string, at moment, calls int, inScope bool) {
	activity := project.activities[name]
	if activity == nil {
		if c.entries == maxActivities {
			return
		}
		activity = &activityUse{}
		project.activities[name] = activity
		c.entries++
	}
	activity.inScope += calls * oneIf(inScope)
	if at == 0 {
		return
	}
	if n := len(activity.hours); n >= 64 && n == cap(activity.hours) {
		activity.hours = slices.Grow(activity.hours.compact(addRuns), n/2)
	}
	// A run may give one interpreter many scripts.
	runs := oneIf(activity.lastRun != c.runs)
	activity.lastRun = c.runs
	activity.hours = append(activity.hours, usage{at, int32(calls), int32(runs)}) //nolint:gosec // A run has at most a million calls.
}

func addRuns(a, b int32) int32 { return a + b }

// compact leaves one entry for each moment, in order.
func (s series) compact(joinRuns func(a, b int32) int32) series {
	slices.SortFunc(s, func(a, b usage) int { return cmp.Compare(a.at, b.at) })
	out := s[:0]
	for _, u := range s {
		if n := len(out); n > 0 && out[n-1].at == u.at {
			out[n-1].uses += u.uses
			out[n-1].runs = joinRuns(out[n-1].runs, u.runs)
		} else {
			out = append(out, u)
		}
	}
	return out
}

// sum adds up some activities in some projects.
func (c *calendar) sum(projects []*projectUse, activities []string) series {
	names := slices.Clone(activities)
	for _, project := range projects {
		names = append(names, project.name)
	}
	key := strings.Join(names, "\x00")
	if known, found := c.merged[key]; found {
		return known
	}
	var all series
	for _, project := range projects {
		var own series
		for _, name := range activities {
			if activity := project.activities[name]; activity != nil {
				activity.hours = activity.hours.compact(addRuns)
				own = append(own, activity.hours...)
			}
		}
		// One run may have several of the activities.
		all = append(all, own.compact(func(a, b int32) int32 { return max(a, b) })...)
	}
	all = all.compact(addRuns)
	for i := 1; i < len(all); i++ {
		all[i].uses += all[i-1].uses
		all[i].runs += all[i-1].runs
	}
	const mostKept = 256
	if len(c.merged) == mostKept {
		clear(c.merged)
	}
	c.merged[key] = all
	return all
}

// between returns the uses and runs of a summed series from one moment to just before another.
func (s series) between(from, to moment) (uses, runs int) {
	before := func(at moment) usage {
		if i, _ := slices.BinarySearchFunc(s, at, func(u usage, at moment) int { return cmp.Compare(u.at, at) }); i > 0 {
			return s[i-1]
		}
		return usage{}
	}
	first, last := before(from), before(to)
	return int(last.uses - first.uses), int(last.runs - first.runs)
}

// projectsWhere lists projects in the order of their names.
func (c *calendar) projectsWhere(holds func(*projectUse) bool) (projects []*projectUse) {
	for _, project := range c.projects {
		if holds(project) {
			projects = append(projects, project)
		}
	}
	slices.SortFunc(projects, byName)
	return projects
}

func byName(a, b *projectUse) int { return cmp.Compare(a.name, b.name) }

// exposed returns the projects whose uses could have had a problem. Work in a project that never had it does not
// show it gone, unless it turns up in ever new folders, as it does where each run gets its own.
func (c *calendar) exposed(sightings []sighting) []*projectUse {
	projects := make([]*projectUse, len(sightings))
	for i, s := range sightings {
		projects[i] = s.project
	}
	slices.SortFunc(projects, byName)
	projects = slices.Compact(projects)
	if len(projects) > 2 && 2*len(projects) > len(sightings) {
		return c.projectsWhere(func(*projectUse) bool { return true })
	}
	return projects
}

// describe fills in a problem's uses, state, trend and the effect of advice.
func (c *calendar) describe(row *problemRow) {
	slices.Sort(row.activities)
	projects := c.exposed(row.sightings)
	for _, project := range projects {
		for _, name := range row.activities {
			if activity := project.activities[name]; activity != nil {
				row.Uses += activity.inScope
			}
		}
	}
	row.Uses = max(row.Uses, row.Failures)
	dated := slices.DeleteFunc(row.sightings, func(s sighting) bool { return s.at == 0 })
	slices.SortFunc(dated, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	past := newLifeline(dated, c.sum(projects, row.activities))
	row.State, row.Trend = past.state(c.last), past.trend(c.first, c.last)
	for _, a := range c.advice {
		if a.Problem == row.ID {
			row.Advice = append(row.Advice, c.effectOf(a, row, past))
		}
	}
}

func (c *calendar) effectOf(a Advice, row *problemRow, past *lifeline) AdviceEffect {
	if a.Project != "" {
		isAdvised := func(p *projectUse) bool { return IsWithin(p.name, a.Project) }
		there := slices.DeleteFunc(slices.Clone(past.sightings), func(s sighting) bool { return !isAdvised(s.project) })
		past = newLifeline(there, c.sum(c.projectsWhere(isAdvised), row.activities))
	}
	return past.around(a)
}
