package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Getting an escalation into the trace and the inbox.

func (s *Step) escalate(kind store.Kind, f *failure.Error, notice contract.Notice) {
	e := s.escalation(kind, f)
	e.Routes = notice.Routes
	s.traceEscalation(e, s.episode.Latest().ID)
	if notice.ToInbox {
		s.pending.escalations = append(s.pending.escalations, e)
	}
}

// notify tells a person of a step that is still being tried.
func (s *Step) notify(sit *contract.Situation, a contract.Assessment) {
	s.escalate(store.KindNotice, s.failure(sit, a), s.contract().NoticeWhileTrying(sit, s.facts()))
}

func (s *Step) traceEscalation(e *store.Escalation, after string) {
	record, _ := json.Marshal(struct {
		failure.Record
		Effects []store.EffectSummary `json:"effects,omitempty"`
	}{e.Brief.Record, e.Brief.Effects})
	s.run.emit(&trace.Event{Type: trace.Escalation, Text: e.Brief.Summary, Detail: &trace.Detail{
		After: after, Step: cmp.Or(s.label, s.tool), Needs: e.Brief.Needs, Record: string(record),
	}}, nil)
}

// putToPeople saves escalations in the inbox, and returns the instruction. That changes if a stop has been answered already.
func (s *Step) putToPeople(ctx context.Context, escalations []*store.Escalation, next Next) Next {
	for _, e := range escalations {
		saved, err := s.openEntry(ctx, e)
		asksForWhatWasDone := saved.Decision.Choice == store.Retry || saved.Decision.Choice == store.VerifyAgain
		asksSomethingElse := s.question != nil && saved.ID == s.question.ID
		if err == nil && (asksForWhatWasDone || asksSomethingElse) {
			s.run.closeEntry(saved.ID)
			saved, err = s.openEntry(ctx, e)
		}
		if e.Kind != store.KindNotice && next.Action == Stop {
			next = s.afterHandover(ctx, next, &saved, err)
		}
	}
	return next
}

// afterHandover returns what follows a stop, given what the inbox made of its escalation.
func (s *Step) afterHandover(ctx context.Context, stop Next, saved *store.Escalation, err error) Next {
	canGoOn := ctx.Err() == nil && !s.latest.Final
	switch {
	case errors.Is(err, store.ErrStale) && canGoOn:
		return s.startOver()
	case err != nil:
		return stop
	case saved.State == store.Open:
		stop.Failure.Escalation = saved.ID
		return stop
	}
	if refusal := s.applyDecision(saved); refusal != nil {
		stop.Failure = refusal
		return stop
	}
	if !canGoOn {
		return stop
	}
	// The answer has to reach the ledger as used, or the next stop would find it again.
	if err := s.run.flush(ctx); err != nil {
		return stop
	}
	return s.startOver()
}

// openEntry saves an escalation, or finds the one that there is on its topic.
func (s *Step) openEntry(ctx context.Context, e *store.Escalation) (store.Escalation, error) {
	r := s.run
	saved, err := r.saveEscalation(ctx, e)
	if err != nil {
		return saved, err
	}
	if s.stoppedAnotherRun(&saved) {
		r.closeEntry(saved.ID)
		return s.openEntry(ctx, e)
	}
	if saved.State != store.Open {
		return saved, nil
	}
	s.closeOnRecovery(&saved)
	r.announce(&saved)
	return saved, nil
}

func (r *Run) announce(e *store.Escalation) {
	if onEscalation := r.guard.opts.OnEscalation; onEscalation != nil && !r.announced[e.ID] {
		put(&r.announced, e.ID, true)
		r.unlocked(func() { onEscalation(*e) })
	}
}

// saveEscalation leaves it to the backlog if the ledger is away, but for an approval, whose caller will ask again.
func (r *Run) saveEscalation(ctx context.Context, e *store.Escalation) (saved store.Escalation, err error) {
	g := r.guard
	ctx, cancel := detached(ctx)
	defer cancel()
	if err = r.drainBacklog(ctx); err == nil {
		err = r.transact(ctx, func(j *store.Journal) (err error) {
			saved, err = g.store.Escalate(ctx, e, j)
			return err
		})
	}
	refused := errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrNotYours)
	if err == nil || refused || e.Kind == store.KindApproval {
		return saved, err
	}
	what := "an escalation about " + e.Tool
	r.report(fmt.Errorf("%s could not be saved yet: %w", what, err))
	r.report(g.backlog.add(what, func(ctx context.Context) error {
		_, err := g.escalate(ctx, e)
		return err
	}))
	return saved, err
}

// closeOnRecovery has an open entry closed when its episode recovers. The ledger does that for one about an effect.
func (s *Step) closeOnRecovery(e *store.Escalation) {
	if s.episode == nil || e.Kind == store.KindApproval || e.Kind == store.KindUnknownEffect {
		return
	}
	if ids := s.run.inboxEntries[s.episode]; !slices.Contains(ids, e.ID) {
		put(&s.run.inboxEntries, s.episode, append(ids, e.ID))
	}
}

func (r *Run) closeEntry(id string) { r.journal.Closed = append(r.journal.Closed, id) }

// escalate saves an escalation that no step is waiting on.
func (g *Guard) escalate(ctx context.Context, e *store.Escalation) (id string, _ error) {
	saved, err := g.store.Escalate(ctx, e, nil)
	if err == nil && saved.State == store.Open && g.opts.OnEscalation != nil {
		g.opts.OnEscalation(saved)
	}
	return saved.ID, err
}
