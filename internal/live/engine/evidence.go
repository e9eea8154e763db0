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

// What the ledger is told of a write once it has been sent.

// noteEvidence prepares what the latest attempt shows, for carryOut to save.
func (s *Step) noteEvidence() {
	if !s.claimed() {
		return
	}
	shows := s.latest.Effect
	if s.latest.call.Class == "" && s.effect() == trace.Read {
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
	s.latest = attempt{call: s.latest.call}
	s.offerEvidence(failure.EffectNotOccurred)
}

func (s *Step) forgetEntry() {
	s.pending.evidence = &store.Evidence{Effect: s.entry.ID, Source: store.FromAttempt, Shows: failure.EffectUnknown, Forget: true}
	s.entry = nil
}

func (s *Step) offerEvidence(shows failure.Effect) {
	s.pending.evidence = s.evidenceOf(shows)
	// The step goes on as if the ledger had agreed. If it has not, the next claim says so.
	entry := *s.entry
	entry.State = shows
	if shows == failure.EffectNotOccurred && s.earlierAttemptUnknown {
		entry.State = failure.EffectUnknown
	}
	if shows.Unsettled() {
		s.lost = s.entry
	}
	if !s.earlierAttemptUnknown {
		entry.Ending = s.pending.evidence.Ending
	}
	entry.KeyAge += s.now().Sub(s.readAt)
	s.hold(entry)
}

func (s *Step) evidenceOf(shows failure.Effect) *store.Evidence {
	a := &s.latest
	evidence := &store.Evidence{Effect: s.entry.ID, Fence: s.entry.Fence, Source: store.FromAttempt, Shows: shows, Ending: a.finding.Ending}
	if a.call != nil && a.call.Class != "" {
		evidence.Note = masked(a.call.Message)
	} else if shows == failure.EffectOccurred {
		evidence.Result = cmp.Or(a.Replay, a.Output)
		evidence.Undo = s.undoPlan(a.call)
	}
	evidence.Contradiction = s.contradiction(shows)
	return evidence
}

func (r *Run) settle(ctx context.Context, evidence *store.Evidence) (effect store.Effect, err error) {
	err = r.transact(ctx, func(j *store.Journal) (err error) {
		effect, err = r.guard.store.Settle(ctx, evidence, j)
		return err
	})
	return effect, err
}

// saveEvidence leaves it to the backlog if the ledger is away, so that the caller still gets its result.
func (s *Step) saveEvidence(ctx context.Context, evidence *store.Evidence) {
	ctx, cancel := detached(ctx)
	defer cancel()
	r := s.run
	effect, err := r.settle(ctx, evidence)
	switch {
	case err == nil && !evidence.Forget && effect.State != store.Pending:
		s.hold(effect)
	case err != nil && !errors.Is(err, store.ErrStale):
		what := "what became of " + s.tool
		r.report(fmt.Errorf("%s could not be saved yet: %w", what, err))
		r.report(r.guard.backlog.add(what, func(ctx context.Context) error {
			_, err := r.guard.store.Settle(ctx, evidence, nil)
			return err
		}))
	}
}

// keepRenewing shows the ledger that a slow attempt is still alive.
func (s *Step) keepRenewing() {
	if s.spec.Remote {
		return
	}
	g := s.run.guard
	id, fence := s.entry.ID, s.entry.Fence
	s.stopRenewal = g.after(g.opts.Lease/3, func() {
		ctx, cancel := detached(context.Background())
		defer cancel()
		err := g.store.Renew(ctx, id, fence, g.opts.Lease)
		s.run.mu.Lock()
		defer s.run.unlock()
		stillOut := s.stopRenewal != nil && s.entry.Fence == fence
		if stillOut && !errors.Is(err, store.ErrStale) {
			s.keepRenewing()
		}
	})
}

func (s *Step) stopRenewing() {
	if s.stopRenewal != nil {
		s.stopRenewal()
		s.stopRenewal = nil
	}
}

// deliver reports whether the ledger has anything to hear.
func (s *Step) deliver(within time.Duration) bool {
	if s.entry == nil || s.entry.Delivered || s.entry.State != failure.EffectOccurred {
		return false
	}
	s.run.journal.Delivered = append(s.run.journal.Delivered, s.entry.ID)
	s.run.saveWithin(within)
	return true
}

// Delivered reports that the caller has passed the result on, so that an equal write is a new action from now on.
// Other processes learn of it within moments or, for a Remote step, at once.
func (s *Step) Delivered() {
	r := s.run
	r.mu.Lock()
	defer r.unlock()
	if s.recovery == nil {
		return
	}
	switch isNews := s.deliver(shortFlushDelay); {
	case isNews && s.spec.Remote:
		ctx, cancel := detached(context.Background())
		defer cancel()
		r.report(r.flush(ctx))
	case isNews && s.spec.Undelivered:
		r.guard.deliveries.Add(s.callName(), delivery{r.prefix, s.entry.ID})
	}
}

// delivery is an effect whose result has been passed on, and the prefix of the run whose journal says so.
type delivery struct{ prefix, effect string }

// noteOthersDelivery has the step's claim say what another run's journal may not have said yet.
func (s *Step) noteOthersDelivery() {
	r := s.run
	if !s.spec.Undelivered || s.spec.Remote {
		return
	}
	if d, found := r.guard.deliveries.Peek(s.callName()); found && d.prefix != r.prefix {
		r.journal.Delivered = append(r.journal.Delivered, d.effect)
	}
}

// Late reports the reply to an attempt that End had given up on.
func (s *Step) Late(ctx context.Context, o Outcome) {
	r := s.run
	r.mu.Lock()
	evidence := s.lateEvidence(&o)
	r.unlock()
	if evidence == nil {
		return
	}
	settle := func(ctx context.Context) error {
		effect, err := r.guard.store.Settle(ctx, evidence, nil)
		r.mu.Lock()
		defer r.unlock()
		r.updateEffect(&effect)
		return err
	}
	ctx, cancel := detached(ctx)
	defer cancel()
	if err := settle(ctx); err != nil && !errors.Is(err, store.ErrStale) {
		r.guard.report(r.guard.backlog.add("a late reply of "+s.spec.Tool, settle))
	}
}

// lateEvidence reads the reply in a stand-in for the step, which has moved on. It is nil if the reply settles nothing.
func (s *Step) lateEvidence(o *Outcome) *store.Evidence {
	if s.recovery == nil || s.lost == nil {
		return nil
	}
	late := &Step{
		run: s.run, spec: s.spec, sent: s.sent, tool: s.lost.Via, profile: s.run.guard.profile(s.lost.Via, false),
		recovery: &recovery{request: s.request, primary: s.primary, path: s.path, writing: writing{entry: s.lost}},
	}
	late.describe(o)
	// Of several lost attempts, nothing says which one an error answers.
	if shows := late.latest.Effect; shows == failure.EffectOccurred || s.attempts == 1 {
		return late.evidenceOf(shows)
	}
	return nil
}
