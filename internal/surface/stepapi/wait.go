package stepapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/setback-dev/setback/internal/live/steps"
	"github.com/setback-dev/setback/internal/live/store"
)

const longestPoll = time.Minute

type waitRequest struct {
	Escalation string             `json:"escalation_id"`
	Timeout    steps.Milliseconds `json:"timeout_ms"`
}

type standing struct {
	State  store.State  `json:"state"`
	Choice store.Choice `json:"choice,omitempty"`
	By     string       `json:"by,omitempty"`
	Text   string       `json:"text,omitempty"`
}

func (h *Handler) wait(ctx context.Context, request *waitRequest) (any, error) {
	if err := steps.CheckName("escalation_id", request.Escalation); err != nil {
		return nil, err
	}
	e, own, err := h.findEscalation(ctx, request.Escalation)
	if errors.Is(err, store.ErrNotFound) {
		return nil, refuse(http.StatusNotFound, "no_such_escalation", "the ledger has no escalation %q for this agent", request.Escalation)
	}
	if err == nil && e.State == store.Open && request.Timeout > 0 {
		e, err = h.poll(ctx, e, min(request.Timeout.Duration(), longestPoll))
	}
	if err != nil {
		return nil, err
	}
	if !own {
		return standing{State: e.State}, nil
	}
	return standing{e.State, e.Decision.Choice, e.Decision.By, e.Decision.Text}, nil
}

// findEscalation returns one that the caller may wait for, and whether it is of the caller's own run.
func (h *Handler) findEscalation(ctx context.Context, id string) (e store.Escalation, own bool, err error) {
	e, err = h.guard.Store().Escalation(ctx, id)
	if err != nil {
		return e, false, err
	}
	run, err := h.guard.Store().Run(ctx, e.Run)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return e, false, err
	}
	own = run.Admits(callerOf(ctx))
	// Doubt about a write holds up other agents too, who may learn only when it has ended.
	if !own && e.Kind != store.KindUnknownEffect {
		return e, false, store.ErrNotFound
	}
	return e, own, nil
}

// poll returns an open escalation once it has closed, or as it was if the time runs out.
func (h *Handler) poll(ctx context.Context, open store.Escalation, timeout time.Duration) (store.Escalation, error) {
	polling, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(h.draining, cancel)()
	closed, err := h.guard.Wait(polling, open.ID)
	switch {
	case err == nil:
		return closed, nil
	case h.draining.Err() != nil || ctx.Err() != nil:
		return open, refuse(http.StatusServiceUnavailable, "shutting_down", "the server is shutting down; ask again")
	}
	return open, nil
}
