package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/setback-dev/setback/internal/live/store"
)

// recall returns the kept result of a read, if the run has one for these arguments.
func (s *Step) recall(ctx context.Context) (Next, bool) {
	if !s.keeps() {
		return Next{}, false
	}
	kept, err := s.run.guard.store.Kept(ctx, s.run.header.ID, s.path)
	if err != nil || kept.Tool != s.call.Tool || kept.Fingerprint != s.asked {
		return Next{}, false
	}
	// Another caller may have taken the run's id since it was last looked up.
	if s.run.caller != "" && s.run.Flush(ctx) != nil {
		return Next{}, false
	}
	s.locked(func() {
		_ = json.Unmarshal([]byte(kept.Degraded), &s.degraded)
		s.use(kept.Via)
	})
	return Next{Action: Done, Replayed: true, Result: kept.Result}, true
}

func (s *Step) keeps() bool { return s.call.Keep && s.entry == nil && s.Flaw == nil && !s.ledgered() }

func (s *Step) keep(ctx context.Context) {
	result := cmp.Or(s.latest.Replay, s.latest.Output)
	if !s.keeps() || result == "" {
		return
	}
	r := s.run
	kept := &store.Kept{Run: r.header.ID, Step: s.path, Tool: s.call.Tool, Via: s.tool, Fingerprint: s.asked, Result: result}
	if len(s.degraded) > 0 {
		encoded, _ := json.Marshal(s.degraded)
		kept.Degraded = string(encoded)
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	if err := r.transact(ctx, func(j *store.Journal) error { return r.guard.store.Keep(ctx, kept, j) }); err != nil {
		r.guard.report(fmt.Errorf("the result of %s could not be kept: %w", s.path, err))
	}
}
