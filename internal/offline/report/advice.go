package report

import (
	"cmp"
	"io"
	"slices"

	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/offline/advice"
	"github.com/setback-dev/setback/internal/offline/measure"
)

// Contract is the format in which advice is only its rules.
const Contract = "contract"

// Advice is what agents should be told, project by project.
type Advice struct {
	Contract *contract.Contract
	// Arguments are as in a Report.
	Arguments string
	// Written means that the advice is already in a file.
	Written bool

	projects []projectAdvice
	// withheld has the ids of the problems whose fix is not safe to tell an agent.
	withheld []string
}

type projectAdvice struct {
	name  string
	lines []advice.Line
}

// Add takes a project's ranked problems.
func (a *Advice) Add(project string, problems []*measure.Problem) {
	lines, withheld := advice.For(problems)
	if len(lines) > 0 {
		a.projects = append(a.projects, projectAdvice{project, lines})
	}
	for _, p := range withheld {
		if !slices.Contains(a.withheld, p.ID) {
			a.withheld = append(a.withheld, p.ID)
		}
	}
}

// Write writes the advice as text, or as a contract.
func (a *Advice) Write(out io.Writer, opts Options) error {
	var all []advice.Line
	for _, project := range a.projects {
		all = append(all, project.lines...)
	}
	rules := advice.Rules(a.Contract, all)
	return write(out, opts, a, func(w *writer, a *Advice) error {
		if opts.Format == Contract {
			w.printf("version: 1\n%s", rules)
		} else {
			w.advice(a, rules)
		}
		return nil
	})
}

func (w *writer) advice(a *Advice, rules string) {
	const mostProjects, mostWithheld = 10, 3
	same := when(a.Arguments != "", " "+a.Arguments)
	if len(a.projects) == 0 {
		w.printf("There is no advice yet. A fix must have worked three times, in two runs or more.\n")
	}
	for _, project := range atMost(a.projects, mostProjects) {
		w.heading("For AGENTS.md or CLAUDE.md", redact.Plain(cmp.Or(project.name, "in any project")))
		for _, line := range project.lines {
			evidence := "<!-- " + line.Problem.ID + ", worked in " + count(line.Problem.Fix.Worked) + " of " + count(line.Problem.Fix.Tried) + " -->"
			w.printf("- %s %s\n", line.Text, w.paint(dim, evidence))
		}
		w.printf("\n")
	}
	if more := len(a.projects) - mostProjects; more > 0 {
		w.printf("And %s; --project picks one.\n\n", plural(more, "more project"))
	}
	if rules != "" {
		w.heading("For the contract", "")
		w.printf("%s\n", rules)
	}
	if len(a.withheld) > 0 {
		w.heading("Not safe to tell an agent unread", plural(len(a.withheld), "proven fix")+"; judge for yourself")
		for _, id := range atMost(a.withheld, mostWithheld) {
			w.printf("  setback explain %s%s\n", id, same)
		}
		w.printf("\n")
	}
	if len(a.projects) > 0 && !a.Written {
		w.heading("Next", "")
		w.printf("  setback advise%s --write AGENTS.md  %s\n", same, w.paint(dim, "# in the project's folder"))
	}
}
