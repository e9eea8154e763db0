package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/redact"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/store"
)

// Sweep escalates the writes that were left in doubt by a process that has not come back for them.
func (g *Guard) Sweep(ctx context.Context) error {
	orphans, err := g.store.Orphans(ctx, g.opts.Lease)
	for i := range orphans {
		_, failed := g.askAbout(ctx, &orphans[i], "its caller has not come back")
		err = cmp.Or(err, failed)
	}
	return err
}

// askAbout puts a write in doubt before a person, on behalf of the run that made it. It returns the open entry's id, or "".
func (g *Guard) askAbout(ctx context.Context, effect *store.Effect, occasion string) (string, error) {
	const class = failure.TransientInfrastructure
	e := &store.Escalation{
		Topic: effectTopic(effect.ID), Kind: store.KindUnknownEffect, Run: effect.Run, Step: effect.Step, Tool: effect.Via, Effect: effect.ID,
		Class: class, Routes: g.contract.Routes(contract.Subject{Name: effect.Via}, class, true), FailedAt: effect.Updated,
		Brief: store.Brief{
			Summary: masked(effect.Via) + " may or may not have taken effect, and " + occasion + ".", Message: effect.Note,
			Arguments: redact.Arguments(effect.Arguments), Check: whereToCheck(g.Enforced(effect.Via), effect), Needs: needsSettling, Silence: silenceOnDoubt,
			Record: recordOfDoubt(effect.State),
		},
	}
	if asked, none := g.store.Current(ctx, e.Topic); none == nil {
		switch {
		case asked.State == store.Open:
			return asked.ID, nil
		// The caller may yet come to act on the decision.
		case g.clock.Now().Sub(asked.DecidedAt) < 2*g.opts.Lease:
			return "", nil
		}
		if err := g.store.Record(ctx, &store.Journal{Closed: []string{asked.ID}}); err != nil {
			return "", err
		}
	}
	others, _ := g.store.Effects(ctx, effect.Run)
	run := &Run{guard: g}
	for i := range others {
		run.noteEffect(&others[i])
	}
	e.Brief.Effects = run.effectSummaries()
	id, err := g.escalate(ctx, e)
	if errors.Is(err, store.ErrStale) {
		return "", nil
	}
	return id, err
}
