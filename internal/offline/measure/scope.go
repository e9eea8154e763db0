package measure

import (
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/offline/audit"
)

// Scope narrows a set. The zero value covers every run.
type Scope struct {
	// Since leaves out the runs that ended before it, and those without a date.
	Since time.Time
	// Folders, if any, leave out the runs whose project is in none of them.
	Folders []string
	// Advice is that whose effect is to be measured.
	Advice []Advice
}

// Narrow hides the runs that are out of scope. Earlier runs still count as the history of a problem.
func (s *Set) Narrow(scope Scope) { s.scope = scope }

func (s *Scope) covers(run *audit.Run) bool {
	return !run.Ended.Before(s.Since) && s.coversProject(run.Project)
}

func (s *Scope) coversProject(project string) bool {
	for _, folder := range s.Folders {
		if IsWithin(project, folder) {
			return true
		}
	}
	return len(s.Folders) == 0
}

// IsWithin reports whether a path is a folder, or lies below it, whichever system wrote the two.
func IsWithin(path, folder string) bool {
	return path != "" && strings.HasPrefix(comparablePath(path), comparablePath(folder))
}

// comparablePath ends in one slash. A path on a Windows drive has no letter case.
func comparablePath(path string) string {
	if hasDrive := len(path) > 1 && path[1] == ':'; hasDrive {
		path = strings.ToLower(strings.ReplaceAll(path, `\`, "/"))
	}
	return strings.TrimRight(path, "/") + "/"
}
