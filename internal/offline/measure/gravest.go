package measure

import (
	"slices"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// RunFinding is a finding with its run's id and task.
type RunFinding struct {
	Run, Task string
	audit.Finding
}

const maxGravest = 10

// keepGravest adds a run's findings that no baseline accepts. Those of one severity stay in file order.
func keepGravest(gravest []RunFinding, run *audit.Run) []RunFinding {
	for i := range run.Findings {
		f, at := &run.Findings[i], len(gravest)
		for at > 0 && gravest[at-1].Severity.Rank() < f.Severity.Rank() {
			at--
		}
		if !f.Baselined && at < maxGravest {
			gravest = slices.Insert(gravest[:min(len(gravest), maxGravest-1)], at, RunFinding{run.ID, run.Task, *f})
		}
	}
	return gravest
}
