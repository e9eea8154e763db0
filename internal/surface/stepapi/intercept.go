package stepapi

import (
	"context"

	"github.com/setback-dev/setback/internal/live/steps"
)

// Interceptor is a [steps.Interceptor] whose outcomes are in the API's form, in which the client is shown them.
type Interceptor func(context.Context, Attempt) Interception

// Attempt is a call that a client is about to be told to make.
type Attempt = steps.Attempt

// Interception is a [steps.Interception] in the API's form.
type Interception struct {
	Instead *Outcome
	After   func(actual Outcome) *Outcome
}

// adapt returns nil for nil.
func (h *Handler) adapt(intercept Interceptor) steps.Interceptor {
	if intercept == nil {
		return nil
	}
	return func(ctx context.Context, attempt Attempt) steps.Interception {
		given := intercept(ctx, attempt)
		adapted := steps.Interception{Instead: h.read(given.Instead)}
		if given.After != nil {
			adapted.After = func(actual steps.Outcome) *steps.Outcome { return h.read(given.After(*reported(&actual))) }
		}
		return adapted
	}
}
