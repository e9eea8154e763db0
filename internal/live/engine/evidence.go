package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/store"
)

// What the ledger is told of a write once it has been sent. The functions that take no context need the run's lock, unless they take it.

// noteEvidence prepares what the latest attempt shows, for settle to save.
func (s *Step) noteEvidence() {
	if s.entry == nil || s.entry.State != store.Pending {
		return
	}
	shows := s.latest.Effect
	if s.latest.step.Class == "" && s.effect() == trace.Read {
		shows = failure.EffectOccurred
	}
	// A result that nobody waits for any more is as good as lost, and is kept for the repeat.
	unseen := s.latest.finding.Lost || (shows == failure.EffectOccurred && s.latest.Final)
	if s.provisional() && !unseen {
		s.forgetEntry()
		return
	}
	s.offerEvidence(shows)
}

// withdrawEntry takes back an attempt that was granted, and never reached the tool.
func (s *Step) withdrawEntry() {
	if s.provisional() {
		s.forgetEntry()
		return
	}
	s.latest = attempt{step: s.latest.step}
	s.offerEvidence(failure.EffectNotOccurred)
}

func (s *Step) forgetEntry() {
	s.evidence = &store.Evidence{Effect: s.entry.ID, Source: store.FromAttempt, Shows: failure.EffectUnknown, Forget: true}
	s.entry = nil
}

func (s *Step) offerEvidence(shows failure.Effect) {
	s.evidence = s.evidenceOf(shows)
	// The step goes on as if the ledger had agreed. If it has not, the next claim says so.
	entry := *s.entry
	if entry.State = shows; shows == failure.EffectNotOccurred && s.doubted {
		entry.State = failure.EffectUnknown
	}
	if shows.Unsettled() {
		s.lost = s.entry
	}
	if !s.doubted {
		entry.Ending = s.evidence.Ending
	}
	entry.KeyAge += s.run.guard.clock.Now().Sub(s.readAt)
	s.hold(entry)
}

func (s *Step) evidenceOf(shows failure.Effect) *store.Evidence {
	a := &s.latest
	evidence := &store.Evidence{Effect: s.entry.ID, Fence: s.entry.Fence, Source: store.FromAttempt, Shows: shows, Ending: a.finding.Ending}
	if a.step != nil && a.step.Class != "" {
		evidence.Note = masked(a.step.Message)
	} else if shows == failure.EffectOccurred {
		evidence.Result = cmp.Or(a.Replay, a.Output)
	}
	evidence.Contradiction = s.contradiction(shows)
	return evidence
}

// settle saves the evidence. If the ledger is away, the caller still gets its result and the guard keeps trying.
func (s *Step) settle(ctx context.Context) {
	evidence, r, g := s.evidence, s.run, s.run.guard
	if s.evidence = nil; evidence == nil {
		return
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	var effect store.Effect
	err := r.transact(ctx, func(j *store.Journal) (err error) {
		effect, err = g.store.Settle(ctx, evidence, j)
		return err
	})
	switch {
	case err == nil && !evidence.Forget && effect.State != store.Pending:
		s.locked(func() { s.hold(effect) })
	case err != nil && !errors.Is(err, store.ErrStale):
		g.report(fmt.Errorf("what became of %s could not be saved yet: %w", s.tool, err))
		g.later(func(ctx context.Context) error {
			_, err := g.store.Settle(ctx, evidence, nil)
			return err
		})
	}
}

// keepRenewing shows the ledger that a slow attempt is still alive.
func (s *Step) keepRenewing() {
	if s.call.Remote {
		return
	}
	g, id, fence := s.run.guard, s.entry.ID, s.entry.Fence
	s.stopRenew = g.after(g.opts.Lease/3, func() {
		ctx, cancel := detached(context.Background())
		defer cancel()
		err := g.store.Renew(ctx, id, fence, g.opts.Lease)
		s.locked(func() {
			if s.stopRenew != nil && s.entry.Fence == fence && !errors.Is(err, store.ErrStale) {
				s.keepRenewing()
			}
		})
	})
}

func (s *Step) stopRenewing() {
	s.locked(func() {
		if s.stopRenew != nil {
			s.stopRenew()
			s.stopRenew = nil
		}
	})
}

func (s *Step) deliver(within time.Duration) {
	if s.entry != nil && !s.entry.Delivered && s.entry.State == failure.EffectOccurred {
		s.run.journal.Delivered = append(s.run.journal.Delivered, s.entry.ID)
		s.run.save(within)
	}
}

// Delivered reports that the caller has passed the result on, so that an equal write is a new action from now on.
// Other processes learn of it within moments or, for a Remote step, at once.
func (s *Step) Delivered() {
	r := s.run
	r.mu.Lock()
	before := len(r.journal.Delivered)
	if s.recovery != nil {
		s.deliver(soon)
	}
	urgent := s.call.Remote && len(r.journal.Delivered) > before
	r.unlock()
	if urgent {
		ctx, cancel := detached(context.Background())
		defer cancel()
		r.guard.report(r.Flush(ctx))
	}
}

// Late reports the reply to an attempt that End had given up on.
func (s *Step) Late(ctx context.Context, o Outcome) {
	var evidence *store.Evidence
	s.locked(func() {
		if s.lost == nil {
			return
		}
		late := &Step{run: s.run, call: s.call, sent: s.sent, recovery: &recovery{request: s.request, primary: s.primary, path: s.path}}
		late.entry = s.lost
		late.tool, late.spec = s.lost.Via, s.run.guard.profile(s.lost.Via, false)
		late.describe(&o)
		// Of several lost attempts, nothing says which one an error answers.
		if shows := late.latest.Effect; shows == failure.EffectOccurred || s.attempts == 1 {
			evidence = late.evidenceOf(shows)
		}
	})
	if evidence == nil {
		return
	}
	g := s.run.guard
	settle := func(ctx context.Context) error {
		effect, err := g.store.Settle(ctx, evidence, nil)
		s.locked(func() {
			if _, own := s.run.effectAt[effect.ID]; own {
				s.run.noteEffect(&effect)
			}
		})
		return err
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	if err := settle(ctx); err != nil && !errors.Is(err, store.ErrStale) {
		g.later(settle)
	}
}
