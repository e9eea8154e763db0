package setbacktemporal_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/setbacktemporal"
)

var (
	unavailable = &setback.Fault{HTTPStatus: 503}
	throttled   = &setback.Fault{HTTPStatus: 429}
	outage      = []error{unavailable, unavailable, unavailable, unavailable, unavailable, unavailable}
)

func (r *rig) expectFailure(run client.WorkflowRun, class failure.Class, calls int) failure.Record {
	r.Helper()
	_, err := r.finish(run)
	f := setbacktemporal.FailureOf(err)
	if f == nil || f.Class != class {
		r.Fatalf("want %s, got %+v in %v", class, f, err)
	}
	r.expectCalls(calls)
	return f.Record
}

func (r *rig) withOptions(opts workflow.ActivityOptions, name string) client.WorkflowRun {
	return r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
		return call(workflow.WithActivityOptions(ctx, opts), name, small)
	})
}

func TestA403GetsOneAttempt(t *testing.T) {
	r := newRig(t)
	r.script("send_mail", &setback.Fault{HTTPStatus: 403})
	if record := r.expectFailure(r.once("send_mail", small), failure.PermissionDenied, 1); record.Effect != failure.EffectNotOccurred {
		t.Errorf("the record is %+v", record)
	}
}

func TestRetriesDoNotMultiply(t *testing.T) {
	r := newRig(t)
	r.script("get_order", outage...)
	r.expectFailure(r.once("get_order", small), failure.TransientInfrastructure, 4)
	if got := fmt.Sprint(r.calls); got != "[{1  } {2  } {3  } {4  }]" {
		t.Errorf("the attempts were %s", got)
	}
}

func TestTemporalsOwnLimitsHold(t *testing.T) {
	busy := temporal.NewApplicationError("service unavailable", "Busy")
	for name, test := range map[string]struct {
		policy temporal.RetryPolicy
		err    error
		calls  int
	}{
		"attempts":    {temporal.RetryPolicy{MaximumAttempts: 2}, busy, 2},
		"error types": {temporal.RetryPolicy{NonRetryableErrorTypes: []string{"Busy"}}, busy, 1},
		"the flag":    {err: temporal.NewNonRetryableApplicationError("no", "transient_infrastructure", nil), calls: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.script("get_order", test.err, test.err, test.err)
			r.expectFailure(r.withOptions(workflow.ActivityOptions{RetryPolicy: &test.policy}, "get_order"), failure.TransientInfrastructure, test.calls)
		})
	}
}

func TestTheContractSetsTheDelay(t *testing.T) {
	r := newRig(t)
	const asked = 300 * time.Millisecond
	r.script("get_order", &setback.Fault{HTTPStatus: 429, RetryAfter: asked})
	began := time.Now()
	// Temporal's own delay would outlast the workflow.
	r.expect(r.withOptions(workflow.ActivityOptions{RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Hour}}, "get_order"), "2")
	if took := time.Since(began); took < asked {
		t.Errorf("it took only %s", took)
	}
}

func TestTimeoutsEndWithinTheBudget(t *testing.T) {
	r := newRig(t)
	r.tools["get_order"] = func(ctx context.Context, _ order) error {
		r.called(ctx)
		<-ctx.Done()
		return ctx.Err()
	}
	_, err := r.finish(r.withOptions(workflow.ActivityOptions{StartToCloseTimeout: time.Second}, "get_order"))
	// On a slow machine an attempt may time out before it reaches the activity.
	if f := setbacktemporal.FailureOf(err); f == nil || f.Class != failure.Timeout || len(r.calls) > 4 {
		t.Errorf("%d calls ended with %v", len(r.calls), err)
	}
}

func TestAnActivityThatIsNotInTheContractIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.script("other", outage...)
	r.expect(r.withOptions(workflow.ActivityOptions{RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Millisecond}}, "other"), "7")
}

func TestAResendCarriesTheSameKey(t *testing.T) {
	r := newRig(t)
	r.tools["charge"] = func(ctx context.Context, in *order) (string, error) {
		if r.called(ctx) == 1 {
			return "", context.DeadlineExceeded
		}
		return in.Key, nil
	}
	key, err := r.finish(r.once("charge", small))
	if r.expectCalls(2); err != nil || key == "" || key != r.calls[0].IdempotencyKey || key != r.calls[1].IdempotencyKey {
		t.Errorf("got %q, %v after %+v", key, err, r.calls)
	}
}

func TestAStatusCheckAllowsAResend(t *testing.T) {
	r := newRig(t)
	r.script("refund", unavailable)
	r.opts.Verify = func(_ context.Context, q setback.Query) (any, error) {
		if q.Tool != "get_refund" || string(q.Arguments) != `{"order":"A1"}` {
			t.Errorf("the query is %s %s", q.Tool, q.Arguments)
		}
		return map[string]string{"state": "none"}, nil
	}
	r.expect(r.once("refund", small), "2")
}

func TestAFailingStatusCheckGoesToAPerson(t *testing.T) {
	r := newRig(t)
	r.script("refund", unavailable)
	var checks atomic.Int32
	r.opts.Verify = func(context.Context, setback.Query) (any, error) { checks.Add(1); return nil, unavailable }
	run := r.once("refund", small)
	r.afterPolls(4)
	r.decide(setback.Decision{Choice: setback.NotDone})
	if r.expect(run, "2"); checks.Load() != 4 {
		t.Errorf("there were %d checks", checks.Load())
	}
}

func TestAFallbackIsRetriedInItsOwnRight(t *testing.T) {
	r := newRig(t)
	r.script("get_live_rate", outage...)
	r.opts.Fallbacks = map[string]func(context.Context, []any) (any, error){"get_saved_rate": func(ctx context.Context, args []any) (any, error) {
		if r.called(ctx) == 2 {
			return nil, unavailable
		}
		return "saved for " + args[0].(order).Order, nil
	}}
	r.expect(r.once("get_live_rate", small), "saved for A1")
	r.expectCalls(3)
}

func TestARequiredStepBarsWritesUntilItPasses(t *testing.T) {
	r := newRig(t)
	r.script("get_clearance", &setback.Fault{HTTPStatus: 403}, unavailable)
	r.script("send_mail")
	r.expect(r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
		_, _ = call(ctx, "get_clearance", small)
		_, barred := call(ctx, "send_mail", small)
		return setbacktemporal.FailureOf(barred).Class, nil
	}), string(failure.UnsafeActionBlocked))
}

func TestARequiredStepPassesOnARetry(t *testing.T) {
	r := newRig(t)
	r.script("get_clearance", unavailable)
	r.script("send_mail")
	r.expect(r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
		_, _ = call(ctx, "get_clearance", small)
		return call(ctx, "send_mail", small)
	}), "3")
}

// afterPolls returns once Temporal has tried the pending activity so many times.
func (r *rig) afterPolls(attempts int32) {
	r.until("the polls", func() bool {
		described, err := server.Client().DescribeWorkflow(r.Context(), r.Name(), "")
		r.check(err)
		pending := described.RawResponse.GetPendingActivities()
		return len(pending) == 1 && pending[0].GetAttempt() >= attempts
	})
}

func TestAWaitHoldsNoWorkerAndSpendsNoRetry(t *testing.T) {
	r := newRig(t)
	r.script("refund", &setback.Fault{HTTPStatus: 429, Effect: failure.EffectNotOccurred})
	ran := make(chan struct{})
	r.tools["other"] = func(order) error { close(ran); return nil }
	run := r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
		workflow.Go(ctx, func(ctx workflow.Context) {
			workflow.GetSignalChannel(ctx, "go").Receive(ctx, nil)
			_, _ = call(ctx, "other", small)
		})
		return call(ctx, "refund", large)
	})
	r.afterPolls(8)
	r.check(server.Client().SignalWorkflow(t.Context(), t.Name(), "", "go", nil))
	<-ran
	r.expectCalls(0)
	r.decide(setback.Decision{Choice: setback.Approve})
	if r.expect(run, "2"); r.calls[0].Number != 1 {
		t.Errorf("the attempts were %+v", r.calls)
	}
}

func TestADenialFailsTheActivity(t *testing.T) {
	r := newRig(t)
	r.script("refund")
	run := r.once("refund", large)
	r.decide(setback.Decision{Choice: setback.Deny})
	r.expectFailure(run, failure.UserRejected, 0)
}

func TestAQuestionGetsItsAnswer(t *testing.T) {
	r := newRig(t)
	r.script("send_mail", temporal.NewApplicationError("Which address?", "missing_information"))
	run := r.once("send_mail", small)
	r.decide(setback.Decision{Choice: setback.Answer, Text: "home"})
	if r.expect(run, "2"); r.calls[1].Answer != "home" {
		t.Errorf("the attempts were %+v", r.calls)
	}
}

func TestAWaitThatOutlastsThePolicyCanBeTakenUp(t *testing.T) {
	r := newRig(t)
	r.script("refund")
	run := r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
		ctx = workflow.WithRetryPolicy(ctx, temporal.RetryPolicy{MaximumAttempts: 1})
		for waited := false; ; waited = true {
			result, err := call(ctx, "refund", large)
			if f := setbacktemporal.FailureOf(err); f == nil || !f.Waiting {
				return fmt.Sprint(result, waited), err
			}
			_ = workflow.Sleep(ctx, poll)
		}
	})
	r.decide(setback.Decision{Choice: setback.Approve})
	r.expect(run, "1 true")
}

func TestAPanicLeavesAWriteInDoubt(t *testing.T) {
	r := newRig(t)
	r.tools["send_mail"] = func(ctx context.Context, _ order) error { r.called(ctx); panic("after sending") }
	run := r.once("send_mail", small)
	r.decide(setback.Decision{Choice: setback.Done})
	r.expect(run, "<nil>")
	r.expectCalls(1)
}

func TestACancelledWriteIsCancelledAndEscalated(t *testing.T) {
	r := newRig(t)
	started := make(chan struct{})
	r.tools["send_mail"] = func(ctx context.Context, _ order) error {
		for close(started); ctx.Err() == nil; time.Sleep(poll) {
			activity.RecordHeartbeat(ctx)
		}
		return ctx.Err()
	}
	run := r.withOptions(workflow.ActivityOptions{HeartbeatTimeout: 3 * time.Second, WaitForCancellation: true}, "send_mail")
	<-started
	r.check(server.Client().CancelWorkflow(t.Context(), t.Name(), ""))
	if _, err := r.finish(run); !temporal.IsCanceledError(err) {
		t.Errorf("it ended with %v", err)
	}
	r.decide(setback.Decision{Choice: setback.Done})
}

func TestARetriedWorkflowReplaysEachOfItsWrites(t *testing.T) {
	r := newRig(t)
	r.script("send_mail")
	r.tools["charge"] = func(ctx context.Context, _ order) (*commonpb.WorkflowExecution, error) {
		return &commonpb.WorkflowExecution{RunId: fmt.Sprint(r.called(ctx))}, nil
	}
	retried := client.StartWorkflowOptions{RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Millisecond}}
	r.expect(r.launch(retried, func(ctx workflow.Context) (any, error) {
		again := workflow.GetInfo(ctx).Attempt > 1
		if again {
			// This gives every activity another id.
			_ = workflow.Sleep(ctx, time.Millisecond)
		}
		first, _ := call(ctx, "send_mail", small)
		second, _ := call(ctx, "send_mail", small)
		var message commonpb.WorkflowExecution
		err := workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, patience), "charge", small).Get(ctx, &message)
		if !again {
			return nil, errors.New("a later step failed")
		}
		return []any{first, second, message.GetRunId()}, err
	}), "[1 2 3]")
	r.expectCalls(3)
}

func TestAnActivityIDNamesTheStep(t *testing.T) {
	r := newRig(t)
	r.script("send_mail")
	r.expectFailure(r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{ActivityID: "notice"})
		_, _ = call(ctx, "send_mail", small)
		return call(ctx, "send_mail", large)
	}), failure.Conflict, 1)
}

func TestEachContinuationMakesItsOwnWrites(t *testing.T) {
	r := newRig(t)
	r.script("send_mail")
	r.expect(r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context, round int) (any, error) {
		result, err := call(ctx, "send_mail", small)
		switch round {
		case 0:
			err = workflow.NewContinueAsNewError(ctx, "flow", 1)
		case 1:
			err = workflow.NewContinueAsNewErrorWithOptions(ctx, workflow.ContinueAsNewErrorOptions{}, "flow", 2)
		}
		return result, err
	}), "3")
}

func TestLocalActivitiesAreCoveredToo(t *testing.T) {
	r := newRig(t)
	r.script("get_order", outage...)
	r.expectFailure(r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) error {
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{ScheduleToCloseTimeout: patience})
		return workflow.ExecuteLocalActivity(ctx, "get_order", small).Get(ctx, nil)
	}), failure.TransientInfrastructure, 4)
}

func TestAnActivityKeepsItsOwnHeartbeatDetails(t *testing.T) {
	r := newRig(t)
	r.tools["get_pages"] = func(ctx context.Context, _ order) (string, error) {
		n, page, rest := r.called(ctx), 0, "untouched"
		if activity.HasHeartbeatDetails(ctx) != (n > 2) {
			return "details at the wrong time", nil
		}
		if n == 2 {
			activity.RecordHeartbeat(ctx, 7)
		}
		if n < 4 {
			return "", unavailable
		}
		err := activity.GetHeartbeatDetails(ctx, &page, &rest)
		return fmt.Sprint(page, " ", rest), err
	}
	r.expect(r.once("get_pages", small), "7 untouched")
}

func TestOnlyThisPackageLinksTemporal(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "..", "../cmd/setback").Output()
	if err != nil || !strings.Contains(string(out), "internal/live/engine") || strings.Contains(string(out), "temporal") {
		t.Errorf("%v; the library and the binary link:\n%s", err, out)
	}
}

func TestAFallbackWithNoTimeLeftGetsAnAttemptOfItsOwn(t *testing.T) {
	for name, overruns := range map[string]bool{"Temporal gets the verdict": false, "the attempt times out": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.tools["get_live_rate"] = func(ctx context.Context, _ order) error {
				if <-ctx.Done(); overruns {
					time.Sleep(time.Until(activity.GetInfo(ctx).Deadline) + poll)
				}
				return ctx.Err()
			}
			r.opts.Fallbacks = map[string]func(context.Context, []any) (any, error){
				"get_saved_rate": func(ctx context.Context, _ []any) (any, error) { return "saved", ctx.Err() },
			}
			r.expect(r.withOptions(workflow.ActivityOptions{StartToCloseTimeout: 2 * time.Second}, "get_live_rate"), "saved")
		})
	}
}

// flakyStore cannot save intent while it is away.
type flakyStore struct {
	store.Store
	away atomic.Bool
}

func (s *flakyStore) Claim(ctx context.Context, in *store.Intent, j *store.Journal) (store.Claim, error) {
	if s.away.Load() {
		return store.Claim{}, errors.New("the database is restarting")
	}
	return s.Store.Claim(ctx, in, j)
}

func TestAWriteWaitsForTheLedger(t *testing.T) {
	r := newRig(t)
	ledger := &flakyStore{Store: store.NewMemory(time.Now)}
	ledger.away.Store(true)
	r.use((*setback.Ledger)(store.NewHandle(ledger)))
	r.script("send_mail", throttled)
	run := r.once("send_mail", small)
	r.afterPolls(6)
	r.expectCalls(0)
	ledger.away.Store(false)
	r.expect(run, "2")
}
