// Package setbacktemporal applies a recovery contract to the activities of a Temporal worker.
//
// The contract decides whether and when an activity is tried again, and Temporal does the waiting.
// Writes go through the ledger, so neither a dead worker nor a retried workflow repeats one.
// An activity that the contract's tools do not match is left to Temporal alone.
package setbacktemporal

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Options configures an interceptor. The zero value works.
type Options struct {
	// Verify runs the status checks that the contract declares. Its result, as JSON, is what the
	// conditions see. Without it, a person settles each write whose outcome is unknown.
	Verify func(ctx context.Context, q setback.Query) (any, error)
	// Fallbacks has the tools that the contract's fallback_rules may turn to, by name. One gets the
	// activity's arguments, and its result is the activity's, so it should say that it is a stand-in.
	// If its rule maps the arguments, it gets those instead, as one json.RawMessage.
	Fallbacks map[string]func(ctx context.Context, args []any) (any, error)
	// Poll is how often an activity that waits for a person asks whether they have decided.
	// The default is 10 seconds.
	Poll time.Duration
}

type workerInterceptor struct {
	interceptor.WorkerInterceptorBase
	guard *engine.Guard
	opts  Options
}

// New returns an interceptor for worker.Options. Give it to the workers that run workflows as well
// as those that run activities, and give all their guards one ledger.
func New(guard *setback.Guard, opts Options) interceptor.WorkerInterceptor {
	if opts.Poll <= 0 {
		opts.Poll = 10 * time.Second
	}
	return &workerInterceptor{guard: (*engine.Guard)(guard), opts: opts}
}

func (w *workerInterceptor) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &activityInbound{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, worker: w}
}

func (w *workerInterceptor) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &workflowInbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

// Attempt describes one try at an activity.
type Attempt struct {
	// Number counts from 1. Unlike Temporal's, it leaves out the tries that only waited.
	Number int
	// IdempotencyKey is saved before a write's first attempt, and is the same on every resend. It is "" for a read.
	IdempotencyKey string
	// Answer is what a person said to the activity's question, or "".
	Answer string
}

type attemptKey struct{}

// AttemptFrom returns the attempt that an activity is making, or the zero value if the contract does not cover it.
func AttemptFrom(ctx context.Context) Attempt {
	attempt, _ := ctx.Value(attemptKey{}).(Attempt)
	return attempt
}

// FailureOf returns the record in an activity's or a workflow's error, or nil. Workflows may call it.
func FailureOf(err error) *failure.Error {
	for ; err != nil; err = errors.Unwrap(err) {
		application, found := errors.AsType[*temporal.ApplicationError](err)
		if !found {
			break
		}
		var f failure.Error
		unreadable := application.Details(&f)
		if unreadable == nil && f.Run != "" && string(f.Class) == application.Type() {
			return &f
		}
		err = application
	}
	return nil
}
