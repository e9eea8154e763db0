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
	var kept store.Kept
	var err error
	s.run.unlocked(func() { kept, err = s.run.guard.store.Kept(ctx, s.run.header.ID, s.path) })
	if err != nil || kept.Tool != s.spec.Tool || kept.Fingerprint != s.firstFingerprint {
		return Next{}, false
	}
	// Another caller may have taken the run's id since it was last looked up.
	if s.run.caller != "" && s.run.flush(ctx) != nil {
		return Next{}, false
	}
	_ = json.Unmarshal([]byte(kept.Degraded), &s.degraded)
	if s.isRequired() {
		s.run.note(s.tool+" has passed already, and its result was kept", s.run.track().Replayed(s.probe()))
	}
	s.use(kept.Via)
	return Next{Action: Done, Replayed: true, Result: kept.Result}, true
}

func (s *Step) keeps() bool {
	return s.spec.Keep && s.entry == nil && s.Flaw == nil && !s.needsLedger()
}

func (s *Step) keep(ctx context.Context) {
	result := cmp.Or(s.latest.Replay, s.latest.Output)
	if !s.keeps() || result == "" {
		return
	}
	r := s.run
	kept := &store.Kept{Run: r.header.ID, Step: s.path, Tool: s.spec.Tool, Via: s.tool, Fingerprint: s.firstFingerprint, Result: result}
	if len(s.degraded) > 0 {
		encoded, _ := json.Marshal(s.degraded)
		kept.Degraded = string(encoded)
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	if err := r.transact(ctx, func(j *store.Journal) error { return r.guard.store.Keep(ctx, kept, j) }); err != nil {
		r.report(fmt.Errorf("the result of %s could not be kept: %w", s.path, err))
	}
}
