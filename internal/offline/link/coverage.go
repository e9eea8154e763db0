package link

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/judge/call"
)

// Which tests, builds and lints a command runs, and whether one run takes in another.

// testTargets returns the files, packages or cases that a check is given. None means all.
func testTargets(g *shell.Segment) (targets []string) {
	if g.Role == shell.Run {
		return []string{g.Script}
	}
	for _, operand := range g.Operands {
		if target := call.CleanPath(strings.TrimSuffix(operand, "...")); target != "." {
			targets = append(targets, target)
		}
	}
	return targets
}

// covers reports whether running g runs every test that failed did.
func covers(g, failed *shell.Segment) bool {
	if len(g.Selection) > 0 && !slices.Equal(g.Selection, failed.Selection) && !selects(g.Selection, failed.Selection) {
		return false
	}
	given, needed := testTargets(g), testTargets(failed)
	if len(given) == 0 {
		// A whole suite covers what the same runner, or the project's own task, ran. It need not run a loose script.
		sameSuite := g.Name == failed.Name || g.Task != failed.Task || isSameTask(g, failed) || isAggregate(g)
		return sameSuite && failed.Role != shell.Run
	}
	return len(needed) > 0 && !slices.ContainsFunc(needed, func(target string) bool {
		return !slices.ContainsFunc(given, func(broader string) bool { return within(target, broader) })
	})
}

// Exercises reports whether a segment may run the tests in a file.
func Exercises(g *shell.Segment, file string) bool {
	targets := testTargets(g)
	return call.IsTest(g) && (len(targets) == 0 || slices.ContainsFunc(targets, func(target string) bool {
		return within(call.CleanPath(file), target) || within(target, path.Base(call.CleanPath(file)))
	}))
}

func taskOf(g *shell.Segment) string {
	_, task, _ := strings.Cut(g.Name, " ")
	return task
}

func isSameTask(a, b *shell.Segment) bool { return a.Task && taskOf(a) == taskOf(b) }

func isAggregate(g *shell.Segment) bool {
	task := taskOf(g)
	return g.Task && (strings.HasSuffix(task, "ci") || strings.HasSuffix(task, "all"))
}

// selects reports whether each of the narrow patterns contains one of the broad ones.
func selects(broad, narrow []string) bool {
	if len(broad) != 1 || len(narrow) != 1 {
		return false
	}
	for pattern := range strings.SplitSeq(narrow[0], "|") {
		if !slices.ContainsFunc(strings.Split(broad[0], "|"), func(part string) bool { return strings.Contains(pattern, strings.Trim(part, "^$()")) }) {
			return false
		}
	}
	return true
}

var separators = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(".py", "", "::", "/", ".", "/") })

// within reports whether a file, package or case lies inside another. Dotted and slashed names compare alike.
func within(target, broader string) bool {
	flat := func(name string) string {
		return "/" + strings.Trim(separators().Replace(name), "/") + "/"
	}
	return call.SamePath(target, broader) || strings.Contains(flat(target), flat(broader))
}

// coversCheck reports whether a passing g shows that a failed lint or build now passes.
func coversCheck(g, failed *shell.Segment) bool {
	switch {
	case !g.Role.Checks() || !failed.Role.Checks():
		return false
	case g.Name == failed.Name:
		return covers(g, failed) || (failed.Role == shell.Build && anyPair(failed.Operands, g.Operands, call.SamePath))
	case g.Role == failed.Role:
		return (g.Task != failed.Task && len(testTargets(g)) == 0) || isSameTask(g, failed)
	}
	// Tests that run have been compiled.
	compilesFirst := g.Program() == failed.Program() && (g.Program() == "go" || g.Program() == "cargo")
	return failed.Role == shell.Build && g.Role == shell.Test && compilesFirst && len(testTargets(g)) == 0
}
