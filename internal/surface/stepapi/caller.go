package stepapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/setback-dev/setback/internal/live/store"
)

type callerKey struct{}

// WithCaller returns a context whose requests reach only the runs that were begun under the same name.
func WithCaller(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, store.Caller("token:"+name))
}

func callerOf(ctx context.Context) store.Caller {
	caller, _ := ctx.Value(callerKey{}).(store.Caller)
	return caller
}

var errNotYours = refuse(http.StatusForbidden, "not_your_run", "the run was begun with another agent's token; choose another id")

// checkOwner asks the ledger whether a run is the caller's.
func (h *Handler) checkOwner(ctx context.Context, id string) error {
	run, err := h.guard.Store().Run(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if !run.Admits(callerOf(ctx)) {
		return errNotYours
	}
	return nil
}
