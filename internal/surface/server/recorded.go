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

// recordedRun is a live run so far: the events of its latest execution, whose escalations say when they were seen, and every line of its trace.
type recordedRun struct {
	*trace.Run
	lines []string
}

func (s *Server) recorded(ctx context.Context, saved *store.Run) (recordedRun, error) {
	id := saved.ID
	lines, eventsErr := s.Ledger.Events(ctx, id)
	entries, err := s.Ledger.Escalations(ctx, store.Filter{Run: id})
	run := &trace.Run{ID: id, Format: "native", Source: "ledger"}
	// lineOf has the line of each event. One of an unknown type is no event.
	var lineOf []int
	for i := int(saved.Start); i < len(lines) && len(run.Events) < trace.MaxEvents; i++ {
		run.Append(jsontree.Parse(lines[i]))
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
