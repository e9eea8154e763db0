package contract

import (
	"slices"
	"strings"
)

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?") }

// withoutServer is the other name by which MatchesTool knows an MCP tool.
func withoutServer(name string) string {
	if !strings.HasPrefix(name, "mcp__") {
		return name
	}
	return name[strings.LastIndex(name, "__")+2:]
}

// covers reports whether every tool that narrow matches is sure to match wide. An empty pattern matches all.
func covers(wide, narrow string) bool {
	if wide == "" || narrow == "" {
		return wide == ""
	}
	bare := withoutServer(narrow)
	// A wildcard in the bare name could stand for more of the server's.
	return coversText(wide, narrow) || (!hasWildcard(bare) && coversText(wide, bare))
}

// coversText is covers for a command or a step.
func coversText(wide, narrow string) bool {
	if strings.Contains(wide, "?") && strings.Contains(narrow, "*") {
		return wide == narrow
	}
	return glob(wide, narrow)
}

// coversEach reports whether each of the narrow patterns is covered by one of the wide.
func coversEach(wide, narrow []string) bool {
	return !slices.ContainsFunc(narrow, func(pattern string) bool { return !anyCovers(wide, pattern) })
}

func anyCovers(wide []string, narrow string) bool {
	return slices.ContainsFunc(wide, func(pattern string) bool { return coversText(pattern, narrow) })
}

// overlap reports whether some text matches both patterns.
func overlap(a, b string) bool {
	// After i rounds, reached[j] says whether a[:i] and b[:j] can match the same text.
	reached := make([]bool, len(b)+1)
	reached[0] = true
	for i := 0; ; i++ {
		aRepeats := i < len(a) && a[i] == '*'
		for j := range len(b) {
			if reached[j] && (aRepeats || b[j] == '*') {
				reached[j+1] = true
			}
		}
		if i == len(a) {
			return reached[len(b)]
		}
		next := make([]bool, len(b)+1)
		for j, here := range reached {
			switch {
			case !here:
			case aRepeats, j < len(b) && b[j] == '*':
				next[j] = true
			case j < len(b) && canBeEqual(a[i], b[j]):
				next[j+1] = true
			}
		}
		reached = next
	}
}

func canBeEqual(a, b byte) bool { return a == b || a == '?' || b == '?' }
