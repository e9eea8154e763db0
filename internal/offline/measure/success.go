package measure

import "github.com/setback-dev/setback/internal/offline/audit"

// SuccessByRecovery divides the tasks that have a verdict by what became of their episodes, and their subagents'.
type SuccessByRecovery struct {
	NoFailure    Successes `json:"no_failure"`
	AllRecovered Successes `json:"all_recovered"`
	Unrecovered  Successes `json:"unrecovered"`
}

// Successes is how many of some tasks succeeded.
type Successes struct {
	Tasks     int `json:"tasks"`
	Succeeded int `json:"succeeded"`
}

// course is how a run's episodes went, from best to worst.
type course uint8

const (
	noFailure course = iota
	allRecovered
	unrecovered
)

func courseOf(run *audit.Run) course {
	worst := noFailure
	for i := range run.Episodes {
		if run.Episodes[i].Outcome != audit.Recovered {
			return unrecovered
		}
		worst = allRecovered
	}
	return worst
}

// courses holds each task's course until the end, since its subagents may come after it.
type courses struct {
	judged    []judgedTask
	subagents map[string]subagent
}

type judgedTask struct {
	id        string
	course    course
	succeeded bool
}

type subagent struct {
	parent string
	course course
}

func (c *courses) add(run *audit.Run, isTask bool) {
	switch {
	case !isTask:
		c.subagents[run.ID] = subagent{run.Parent, courseOf(run)}
	case run.TaskSuccess.Known:
		c.judged = append(c.judged, judgedTask{run.ID, courseOf(run), run.TaskSuccess.Value})
	}
}

func (c *courses) success() (s SuccessByRecovery) {
	below := map[string]course{}
	for _, run := range c.subagents {
		for id := run.parent; id != "" && below[id] < run.course; id = c.subagents[id].parent {
			below[id] = run.course
		}
	}
	groups := [...]*Successes{noFailure: &s.NoFailure, allRecovered: &s.AllRecovered, unrecovered: &s.Unrecovered}
	for _, task := range c.judged {
		group := groups[max(task.course, below[task.id])]
		group.Tasks++
		group.Succeeded += oneIf(task.succeeded)
	}
	return s
}
