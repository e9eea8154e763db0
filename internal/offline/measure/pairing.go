package measure

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/offline/audit"
)

const domainLabel = "domain"

// Unrelated suites share an id by accident only if it is little more than a number, such as 7 or task-7.
var numberedID = words.Pattern(`^\pL*[-_ #/.]?\d+$`)

// suite is runs whose task ids have one meaning.
type suite struct {
	suiteKey
	tasks, tools map[string]bool
	// codes marks a coding agent's runs. Their tools belong to the agent, and say nothing of the tasks.
	codes bool
}

type suiteKey struct {
	// file is "" for the runs of files that hold too few tasks to tell by.
	domain, file string
	// named means that the user gave the ids.
	named bool
}

// clash says why two suites do not mean the same task by an id, or is "".
func (s *suite) clash(other *suite, id string) string {
	if s.domain != "" && other.domain != "" {
		if s.domain == other.domain {
			return ""
		}
		return fmt.Sprintf("their domains are %s and %s", s.domain, other.domain)
	}
	mayCollide := !s.named && !other.named && numberedID().MatchString(id)
	if !mayCollide || (s.codes && other.codes) {
		return ""
	}
	shared := 0
	for tool := range s.tools {
		shared += oneIf(other.tools[tool])
	}
	if fewer := min(len(s.tools), len(other.tools)); fewer < 2 || 2*shared >= fewer {
		return ""
	}
	return fmt.Sprintf("their runs have only %d of %d tools in common", shared, len(s.tools)+len(other.tools)-shared)
}

// userGave reports whether a run's task, or one of its labels, comes from the path pattern or the outcomes file.
func (s *Set) userGave(run *audit.Run, name string) bool {
	root := s.root(run)
	return (s.pattern.values(root) != nil && s.pattern.gives(name)) || s.outcomes.gives(root, name)
}

func (s *Set) suiteKeyOf(run *audit.Run) suiteKey {
	key := suiteKey{domain: labelOf(run, domainLabel), file: s.root(run).Source, named: s.userGave(run, taskName)}
	// The user's ids outrank what the trace says of itself.
	if key.named && !s.userGave(run, domainLabel) {
		key.domain = ""
	}
	return key
}

// suites finds the suite for the key of each run that has a task.
func (s *Set) suites() (map[suiteKey]*suite, error) {
	byKey, rest := map[suiteKey]*suite{}, map[suiteKey]*suite{}
	// Models are among a run's uses, but are no tools.
	models := map[string]bool{}
	codes := slices.ContainsFunc(s.Tools(), call.IsForCoding)
	in := func(suites map[suiteKey]*suite, key suiteKey) *suite {
		if suites[key] == nil {
			suites[key] = &suite{key, map[string]bool{}, map[string]bool{}, codes}
		}
		return suites[key]
	}
	err := s.Each(func(run *audit.Run) error {
		if run.Task == "" {
			return nil
		}
		own := in(byKey, s.suiteKeyOf(run))
		own.tasks[run.Task], models[run.Labels["model"]] = true, true
		for _, use := range run.Uses {
			if run.ToolCalls > 0 {
				own.tools[call.BareName(use.Operation)] = true
			}
		}
		return nil
	})
	for key, own := range byKey {
		maps.DeleteFunc(own.tools, func(name string, _ bool) bool { return models[name] })
		if len(own.tasks) < fewestTasks {
			byKey[key] = in(rest, suiteKey{domain: key.domain, named: key.named})
			maps.Copy(byKey[key].tools, own.tools)
		}
	}
	return byKey, err
}

// task is a unit with its name and its problems.
type task struct {
	unit
	id       string
	suite    *suite
	problems [2]reaches
}

// pairing gathers the runs of two sets into tasks.
type pairing struct {
	// An id has several tasks if unrelated suites use it.
	byID map[string][]*task
	// unnamed has a task for each run without an id, with its subagents.
	unnamed []*task
	// clash is why the first id was split.
	clash string
}

func pair(a, b *Set) (*pairing, error) {
	p := &pairing{byID: map[string][]*task{}}
	for n, s := range []*Set{a, b} {
		suites, err := s.suites()
		if err != nil {
			return nil, err
		}
		families := map[string]*task{}
		err = s.Each(func(run *audit.Run) error {
			var t *task
			switch family := s.family(run); {
			case run.Task != "":
				t = p.taskFor(run.Task, suites[s.suiteKeyOf(run)])
			case family != "" && families[family] != nil:
				t = families[family]
			default:
				t = &task{}
				families[family], p.unnamed = t, append(p.unnamed, t)
			}
			t.unit[n].add(run, s.IsTask(run))
			t.problems[n].add(run)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *pairing) taskFor(id string, in *suite) *task {
	for _, t := range p.byID[id] {
		clash := t.suite.clash(in, id)
		if clash == "" {
			return t
		}
		p.clash = cmp.Or(p.clash, clash)
	}
	t := &task{id: id, suite: in}
	p.byID[id] = append(p.byID[id], t)
	return t
}

func (p *pairing) tasks() []*task {
	tasks := slices.Clone(p.unnamed)
	for _, id := range slices.Sorted(maps.Keys(p.byID)) {
		tasks = append(tasks, p.byID[id]...)
	}
	return tasks
}

// name tells apart the tasks that share an id.
func (p *pairing) name(t *task) string {
	where := cmp.Or(t.suite.domain, redact.Plain(t.suite.file))
	if len(p.byID[t.id]) == 1 || where == "" {
		return t.id
	}
	return fmt.Sprintf("%s (%s)", t.id, path.Base(runName(where)))
}
