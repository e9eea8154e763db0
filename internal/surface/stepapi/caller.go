package stepapi

import (
	"context"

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
