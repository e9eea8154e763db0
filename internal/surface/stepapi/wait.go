package stepapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

// The requests that need nothing but the ledger.

func (h *Handler) renew(ctx context.Context, request *cursorRequest) ([]byte, error) {
	c, err := cursorFor(request.Cursor, "send", "check")
	if err != nil {
		return nil, err
	}
	if c.last().Writes && c.last().Action == "send" {
		err = h.guard.Renew(ctx, c.last().Ticket, callerOf(ctx))
	}
	if err != nil && !errors.Is(err, store.ErrStale) && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return encode(map[string]bool{"held": err == nil}), nil
}

const longestPoll = time.Minute

type waitRequest struct {
	Escalation string       `json:"escalation_id"`
	Timeout    milliseconds `json:"timeout_ms"`
}

type standing struct {
	State  store.State  `json:"state"`
	Choice store.Choice `json:"choice,omitempty"`
	By     string       `json:"by,omitempty"`
	Text   string       `json:"text,omitempty"`
}

func (h *Handler) wait(ctx context.Context, request *waitRequest) ([]byte, error) {
	if err := checkName("escalation_id", request.Escalation); err != nil {
		return nil, err
	}
	e, err := h.guard.Store().Escalation(ctx, request.Escalation)
	if err == nil {
		err = h.checkOwner(ctx, e.Run)
	}
	// Doubt about a write holds up other agents too, who may learn only when it has ended.
	anothers := errors.Is(err, errNotYours) && e.Kind == store.KindUnknownEffect
	switch {
	case anothers:
	case errors.Is(err, store.ErrNotFound), errors.Is(err, errNotYours):
		return nil, refuse(http.StatusNotFound, "no_such_escalation", "the ledger has no escalation %q for this agent", request.Escalation)
	case err != nil:
		return nil, err
	}
	if e.State == store.Open && request.Timeout > 0 {
		poll, cancel := context.WithTimeout(ctx, min(request.Timeout.duration(), longestPoll))
		defer cancel()
		defer context.AfterFunc(h.draining, cancel)()
		if decided, err := h.guard.Wait(poll, e.ID); err == nil {
			e = decided
		} else if h.draining.Err() != nil || ctx.Err() != nil {
			return nil, refuse(http.StatusServiceUnavailable, "shutting_down", "the server is shutting down; ask again")
		}
	}
	if anothers {
		e.Decision = store.Decision{}
	}
	return encode(standing{e.State, e.Decision.Choice, e.Decision.By, e.Decision.Text}), nil
}
