package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
)

// firstSeen is when a person opened the escalation or, if they decided it unopened, did that. It may be zero.
func (e *Escalation) firstSeen() time.Time {
	if e.State == Decided && (e.Seen.IsZero() || e.DecidedAt.Before(e.Seen)) {
		return e.DecidedAt
	}
	return e.Seen
}

// MarkSeen gives a run's escalation events the times at which their entries in the inbox were first seen.
// An event is written before its entry has an id. So its entry is one in the same words:
// for the same arguments if there is one, and then the one that was opened nearest in time.
func MarkSeen(events []trace.Event, entries []Escalation) {
	bySummary := map[string][]*Escalation{}
	for i := range entries {
		summary := trace.Clip(entries[i].Brief.Summary)
		bySummary[summary] = append(bySummary[summary], &entries[i])
	}
	arguments := map[string]string{}
	for i := range events {
		event := &events[i]
		if event.Call != nil {
			arguments[event.ID] = event.Call.Arguments
		}
		if event.Type != trace.Escalation || bySummary[event.Text] == nil {
			continue
		}
		alike, asked := bySummary[event.Text], canonical(arguments[event.Detail.After])
		if same := slices.DeleteFunc(slices.Clone(alike), func(e *Escalation) bool { return canonical(e.Brief.Arguments) != asked }); len(same) > 0 {
			alike = same
		}
		distance := func(e *Escalation) time.Duration { return e.Created.Sub(event.Time).Abs() }
		event.Detail.SeenAt = slices.MinFunc(alike, func(a, b *Escalation) int { return cmp.Compare(distance(a), distance(b)) }).firstSeen()
	}
}

func canonical(arguments string) string {
	text, _ := jsontree.AppendCanonical(nil, jsontree.Parse(arguments))
	return string(text)
}
