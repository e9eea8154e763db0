package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/setback-dev/setback/internal/testing/wire"
	"github.com/setback-dev/setback/setbacktemporal"
)

// driveTemporal uses the SDK's test environment, since no server can follow a virtual clock. Each life is an execution of one workflow id.
func driveTemporal(p *process) {
	guard := p.libraryGuard()
	defer guard.Close()
	guarded := setbacktemporal.New(guard, setbacktemporal.Options{Verify: p.verify, Fallbacks: map[string]func(context.Context, []any) (any, error){
		fallback: func(_ context.Context, args []any) (any, error) { return p.function(fallback, args[0]) },
	}})
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Hour)
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: p.runID})
	env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Hour, Interceptors: []interceptor.WorkerInterceptor{&pacer{p: p}, guarded}})
	for _, tool := range []string{primary, fallback} {
		env.RegisterActivityWithOptions(func(_ context.Context, in arguments) (json.RawMessage, error) { return p.function(tool, in) }, activity.RegisterOptions{Name: tool})
	}
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		// The test environment would give every execution the same.
		workflow.GetInfo(ctx).OriginalRunID = fmt.Sprint("execution-", p.number)
		p.task(func(c call) wire.Answer {
			options := workflow.ActivityOptions{ActivityID: c.step, StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1000}}
			var result json.RawMessage
			err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), c.tool, c.arguments).Get(ctx, &result)
			return wire.Answer{Done: err == nil, Failure: setbacktemporal.FailureOf(err), Text: fmt.Sprint(string(result), err)}
		})
		return nil
	})
	if err := env.GetWorkflowError(); err != nil {
		panic(err)
	}
}

// pacer lets the time pass that the test environment would skip, and ends an activity that would poll for a person who comes only later.
type pacer struct {
	interceptor.WorkerInterceptorBase
	p *process
}

type pacedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	p *process
}

func (w *pacer) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &pacedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, w.p}
}

func (a *pacedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	result, err := a.Next.ExecuteActivity(ctx, in)
	stopped := setbacktemporal.FailureOf(err)
	if a.p.ctx.Err() != nil || stopped != nil && stopped.Waiting {
		return nil, temporal.NewNonRetryableApplicationError("the execution has ended", "ended", err)
	}
	if retry, found := errors.AsType[*temporal.ApplicationError](err); found {
		time.Sleep(retry.NextRetryDelay())
	}
	return result, err
}
