package link

import (
	"path"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/shell"
	"github.com/setback-dev/setback/internal/base/words"
	"github.com/setback-dev/setback/internal/judge/call"
	"github.com/setback-dev/setback/internal/judge/episode"
)

// pathTest accepts another path only if the first may have been the mistake.
func (l *Loose) pathTest(e *episode.Episode) func(a, b string) bool {
	if !isFresh(e) || !blamesPath(e.Latest()) {
		return call.SamePath
	}
	return func(a, b string) bool {
		if call.SamePath(a, b) {
			return true
		}
		a, b = call.CleanPath(a), call.CleanPath(b)
		chosenFromListing := l.listed[e] && path.Dir(a) == path.Dir(b) && path.Ext(a) == path.Ext(b)
		return (alikePath(a, b) || chosenFromListing) && !l.past.ReadBefore(b, e.First().Index)
	}
}

func blamesPath(failed *call.Call) bool {
	if failed.Class != failure.NotFound && failed.Class != failure.SchemaError && failed.Class != failure.UnsafeActionBlocked {
		return false
	}
	// What an edit does not find is more often its text than its file.
	return failed.Kind != call.EditFile || words.Of(failed.Message).Has("exist")
}

// lists reports whether c looked into the folder in which a file was not found.
func lists(c, failed *call.Call) bool {
	looks := c.Kind == call.SearchCode || (c.Segment() != nil && c.Segment().Role == shell.Lookup)
	if !looks || failed.Kind != call.ReadFile || len(failed.Targets()) == 0 {
		return false
	}
	folder := path.Base(path.Dir(call.CleanPath(failed.Targets()[0])))
	if len(folder) <= 1 {
		return false
	}
	return strings.Contains(c.Call.Arguments, folder) || (c.Call.Result != nil && strings.Contains(c.Call.Result.Output, folder+"/"))
}

// alikePath reports whether b could be what a wrong path a was meant to be.
func alikePath(a, b string) bool {
	nameA, nameB := path.Base(call.CleanPath(a)), path.Base(call.CleanPath(b))
	stem := func(name string) string {
		return strings.TrimSuffix(strings.ToLower(strings.TrimSuffix(name, path.Ext(name))), "s")
	}
	return (stem(nameA) == stem(nameB) && len(stem(nameA)) > 1) || isTypo(nameA, nameB, shortestMistyped)
}

func anyPair(as, bs []string, related func(a, b string) bool) bool {
	for _, a := range as[:min(len(as), mostPaths)] {
		if slices.ContainsFunc(bs[:min(len(bs), mostPaths)], func(b string) bool { return related(a, b) }) {
			return true
		}
	}
	return false
}
