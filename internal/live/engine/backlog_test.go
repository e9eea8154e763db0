package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

func idleBacklog(report func(error)) *backlog {
	return &backlog{report: report, after: func(time.Duration, func()) func() bool { return func() bool { return true } }}
}

func TestTheBacklogDropsOnlyWhatCanNeverBeSaved(t *testing.T) {
	away := errors.New("connection refused")
	for _, c := range []struct {
		refusal           error
		reported, holdsUp bool
	}{
		{store.ErrStale, false, false},
		{store.ErrNotFound, true, false},
		{store.ErrNotYours, true, false},
		{store.ErrInvalid, true, false},
		{away, false, true},
	} {
		var reports, saved []string
		b := idleBacklog(func(err error) { reports = append(reports, err.Error()) })
		_ = b.add("the first", func(context.Context) error { return fmt.Errorf("wrapped: %w", c.refusal) })
		_ = b.add("the second", func(context.Context) error {
			saved = append(saved, "the second")
			return nil
		})
		err := b.drain(t.Context())
		reported := slices.ContainsFunc(reports, func(text string) bool { return strings.HasPrefix(text, "the first is dropped") })
		if reported != c.reported || errors.Is(err, away) != c.holdsUp || (saved == nil) != c.holdsUp {
			t.Errorf("after %v: drain gave %v, reported %q and saved %q", c.refusal, err, reports, saved)
		}
	}
}

func TestAFullBacklogSaysWhatItDrops(t *testing.T) {
	b := idleBacklog(nil)
	b.writes = make([]lateWrite, maxBacklog-1)
	if err := b.add("the last", nil); err != nil {
		t.Errorf("there was room, but: %v", err)
	}
	if err := b.add("one more", nil); err == nil || !strings.HasPrefix(err.Error(), "one more is dropped") {
		t.Errorf("got %v", err)
	}
}
