package server

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/store"
)

// recordedRun is a live run so far, as events and as lines of native trace. Its escalations say when they were seen.
type recordedRun struct {
	*trace.Run
	lines []string
}

func (s *Server) recorded(ctx context.Context, id string) (recordedRun, error) {
	lines, eventsErr := s.Ledger.Events(ctx, id)
	entries, err := s.Ledger.Escalations(ctx, store.Filter{Run: id})
	run := &trace.Run{ID: id, Format: "native", Source: "ledger"}
	// lineOf has the line of each event. One of an unknown type is no event.
	var lineOf []int
	for i, line := range lines[:min(len(lines), trace.MaxEvents)] {
		run.Append(jsontree.Parse(line))
		if len(run.Events) > len(lineOf) {
			lineOf = append(lineOf, i)
		}
	}
	store.MarkSeen(run.Events, entries)
	for i, at := range lineOf {
		if d := run.Events[i].Detail; d != nil && !d.SeenAt.IsZero() {
			lines[at] = strings.TrimSuffix(lines[at], "}") + `,"seen_at":"` + d.SeenAt.UTC().Format(time.RFC3339Nano) + `"}`
		}
	}
	return recordedRun{run, lines}, errors.Join(eventsErr, err)
}
