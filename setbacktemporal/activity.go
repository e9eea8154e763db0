package setbacktemporal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

type activityInbound struct {
	interceptor.ActivityInboundInterceptorBase
	worker     *workerInterceptor
	heartbeats heartbeats
}

func (a *activityInbound) Init(next interceptor.ActivityOutboundInterceptor) error {
	a.heartbeats.Next = next
	return a.Next.Init(&a.heartbeats)
}

func (a *activityInbound) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info, guard := activity.GetInfo(ctx), a.worker.guard
	if err := guard.Err(); err != nil {
		return nil, err
	}
	name := info.ActivityType.Name
	temporalsOwn := strings.HasPrefix(name, "internalSession")
	if temporalsOwn || !guard.Contract().Describe(contract.Subject{Name: name}).Described {
		return a.Next.ExecuteActivity(ctx, in)
	}
	t := &turn{activityInbound: a, info: &info, args: in.Args, carried: a.heartbeats.load(ctx)}
	// An attempt that left no word was lost with its worker, or timed out, and counts as sent.
	t.lost = max(int(info.Attempt)-1-t.carried.Attempt, 0)
	if waiting := t.carried.Waiting; waiting != nil && t.lost == 0 {
		if e, err := guard.Store().Escalation(ctx, waiting.Escalation); err == nil && e.State == store.Open {
			return nil, t.comeBackLater(ctx, waiting, a.worker.opts.Poll)
		}
	}
	t.carried.Waiting = nil
	return t.take(ctx)
}

// turn is one of Temporal's attempts. It drives the step until that ends or has to wait.
type turn struct {
	*activityInbound
	info    *activity.Info
	args    []any
	carried carried
	lost    int

	step *engine.Step
	// keyed means that the only argument is the object that the contract sees.
	keyed bool
	// result and err are what the activity, or its fallback, last returned.
	result any
	err    error
}

func (t *turn) take(ctx context.Context) (any, error) {
	// A pause may outlast this attempt, so the engine is not told of its deadline.
	driving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			stop()
		}
	})()
	// Temporal ignores what comes after the deadline, so the work ends in time for a verdict.
	working, cancel := context.WithDeadline(ctx, t.info.Deadline.Add(-min(time.Until(t.info.Deadline)/10, time.Second)))
	defer cancel()

	names := namesOf(ctx, t.info, t.args)
	run := t.worker.guard.Run(working, engine.RunOptions{ID: names.Run, Task: t.task()})
	defer func() {
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		// If this fails, the guard keeps trying.
		_ = run.Release(saving)
	}()
	if err := t.prepare(working, run, names); err != nil {
		return nil, err
	}
	return t.drive(ctx, driving, t.step.Context(working), stop)
}

// drive follows the step's instructions. ctx is Temporal's, driving is for the engine, and working is for the activity.
func (t *turn) drive(ctx, driving, working context.Context, stopDriving func()) (any, error) {
	// checking is the tool of the status check that was made last, if that was the latest call.
	checking := ""
	next := t.step.Begin(driving)
	for {
		switch next.Action {
		case engine.Done:
			return t.done(ctx, &next)
		case engine.Stop:
			return nil, t.stopped(ctx, next.Failure)
		case engine.Pause:
			// A status check has a budget of its own, which would start anew in each of Temporal's attempts.
			retriesCheck := checking != "" && next.Tool == checking && next.Decision != failure.VerifyStatus
			if !retriesCheck {
				return nil, t.pause(ctx, &next)
			}
			if t.worker.guard.Clock().Sleep(working, next.Delay) != nil {
				t.carried.CutChecks++
				return nil, t.pause(ctx, &next)
			}
			next = t.step.Begin(driving)
		default:
			if errors.Is(working.Err(), context.DeadlineExceeded) {
				return nil, t.postpone(ctx, driving, &next)
			}
			checking = ""
			if next.Action == engine.Check {
				checking = next.Tool
			}
			outcome := t.perform(working, &next)
			if errors.Is(ctx.Err(), context.Canceled) {
				stopDriving()
			}
			next = t.step.End(driving, outcome)
		}
	}
}

func (t *turn) task() string {
	if t.info.WorkflowType == nil {
		return ""
	}
	return t.info.WorkflowType.Name
}

func (t *turn) prepare(ctx context.Context, run *engine.Run, n names) error {
	const mostCutChecks = 3
	opts := &t.worker.opts
	call := engine.StepSpec{
		ID: n.Step, Numbered: n.Life != "", Life: n.Life,
		Tool: t.info.ActivityType.Name, Tools: slices.Collect(maps.Keys(opts.Fallbacks)), Earlier: t.carried.Sent + t.lost,
		ByFunction: true, Checks: opts.Verify != nil && t.carried.CutChecks < mostCutChecks,
	}
	call.Input, t.keyed = inputOf(t.args)
	if policy := t.info.RetryPolicy; policy != nil && policy.MaximumAttempts > 0 {
		// The step has to stop, and say so, at Temporal's last attempt.
		call.MaxAttempts = call.Earlier + int(policy.MaximumAttempts-t.info.Attempt) + 1
	}
	step, err := takeUp(ctx, run, call, t.carried.Ticket)
	if err != nil {
		t.save(ctx)
		return temporal.NewApplicationErrorWithCause("Setback's ledger cannot be read, so "+call.Tool+" was not sent", string(failure.ToolUnavailable), err)
	}
	t.step = step
	return nil
}

// takeUp goes on from a ticket. Without one that fits, the step begins afresh, and the ledger keeps its write safe.
func takeUp(ctx context.Context, run *engine.Run, call engine.StepSpec, ticket string) (*engine.Step, error) {
	if ticket == "" {
		return run.Step(ctx, call), nil
	}
	step, err := run.Adopt(ctx, call, ticket)
	if errors.Is(err, engine.ErrBadTicket) {
		return run.Step(ctx, call), nil
	}
	return step, err
}

// perform makes an attempt or a status check. If it panics, the effect is recorded as unknown.
func (t *turn) perform(ctx context.Context, next *engine.Next) engine.Outcome {
	returned := false
	defer func() {
		if !returned {
			t.step.End(ctx, engine.Outcome{Failed: true, Final: true, Class: failure.ExecutionError, Effect: failure.EffectUnknown, Error: "the activity panicked"})
		}
	}()
	opts, c := &t.worker.opts, t.worker.guard.Contract()
	ctx, cancel := next.Limited(ctx, 0)
	defer cancel()
	if next.Action == engine.Check {
		result, err := opts.Verify(ctx, setback.Query{Tool: next.Tool, Arguments: json.RawMessage(next.Arguments)})
		returned = true
		return outcomeOf(result, err, c, nil)
	}
	args := t.args
	t.carried.Sent++
	if next.KeyArgument != "" && t.keyed {
		args = []any{engine.WithKeyIn(args[0], next.KeyArgument, next.Key)}
	}
	if next.Mapped {
		args = []any{next.MappedArguments()}
	}
	ctx = context.WithValue(ctx, attemptKey{}, Attempt{Number: next.Attempt, IdempotencyKey: next.Key, Answer: next.Answer})
	if next.Tool == t.info.ActivityType.Name {
		t.result, t.err = t.Next.ExecuteActivity(ctx, &interceptor.ExecuteActivityInput{Args: args})
	} else {
		t.result, t.err = opts.Fallbacks[next.Tool](ctx, args)
	}
	returned = true
	return outcomeOf(t.result, t.err, c, t.info.RetryPolicy)
}

func (t *turn) done(ctx context.Context, next *engine.Next) (any, error) {
	for _, d := range next.Degraded {
		activity.GetLogger(ctx).Warn("The result is degraded.", "Decision", string(d.Decision), "Detail", d.Detail)
	}
	if !next.Replayed {
		return t.result, t.err
	}
	activity.GetLogger(ctx).Info("The write has already taken effect, and was not sent again.", "ResultLost", next.Result == "")
	return replayOf(next.Result)
}

func (t *turn) stopped(ctx context.Context, f *failure.Error) error {
	unsent := t.carried.Sent+t.lost == 0
	refusedForNow := f.Refused && f.Record.Retry == failure.RetryAfterDelay
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		// Temporal knows whether the workflow cancelled it or the worker is stopping.
		return cmp.Or(t.err, ctx.Err())
	case f.Waiting:
		t.noteTicket()
		if f.Escalation != "" {
			t.carried.Waiting = f
		}
		return t.comeBackLater(ctx, f, t.worker.opts.Poll)
	// The ledger is away, or a breaker is open. Nothing was sent, so waiting multiplies nothing.
	case refusedForNow && (unsent || f.Record.Location == failure.LocationOrchestration):
		return t.comeBackLater(ctx, f, cmp.Or(f.RetryAfter, t.worker.opts.Poll))
	}
	return temporal.NewApplicationErrorWithOptions(f.Error(), string(f.Class), temporal.ApplicationErrorOptions{
		NonRetryable: true, Cause: t.err, Details: []any{*f},
	})
}

// pause leaves the wait to Temporal, which frees the worker.
func (t *turn) pause(ctx context.Context, next *engine.Next) error {
	class, delay := failure.TransientInfrastructure, next.Delay
	if next.Failure != nil {
		class = next.Failure.Class
	}
	if next.Decision == "" {
		// Another worker is at the same action. Each look at it costs one of Temporal's attempts.
		delay = max(delay, min(t.worker.opts.Poll, time.Second))
	}
	t.noteTicket()
	t.save(ctx)
	message := cmp.Or(next.Progress, "another attempt at the same action is under way")
	return temporal.NewApplicationErrorWithOptions(message, string(class), temporal.ApplicationErrorOptions{Cause: t.err, NextRetryDelay: delay})
}

// postpone leaves a fallback or a status check, for which no time is left, to Temporal's next attempt.
func (t *turn) postpone(ctx, driving context.Context, next *engine.Next) error {
	if next.Action == engine.Check {
		t.carried.CutChecks++
	} else {
		t.step.End(driving, engine.Outcome{Failed: true, Void: true, Error: "no time was left for the attempt"})
	}
	return t.pause(ctx, &engine.Next{Delay: time.Millisecond, Decision: failure.Fallback, Progress: next.Tool + " is left to the next attempt"})
}

// comeBackLater has Temporal come back to a step that stopped.
func (t *turn) comeBackLater(ctx context.Context, f *failure.Error, delay time.Duration) error {
	t.save(ctx)
	opts := temporal.ApplicationErrorOptions{Cause: t.err, Details: []any{*f}, NextRetryDelay: delay}
	if f.Waiting {
		opts.Category = temporal.ApplicationErrorCategoryBenign
	}
	return temporal.NewApplicationErrorWithOptions(f.Error(), string(f.Class), opts)
}

// noteTicket notes where the step stands. Its ticket counts the attempts that were lost.
func (t *turn) noteTicket() {
	t.carried.Ticket = t.step.Ticket()
	t.carried.Sent += t.lost
	t.lost = 0
}

func (t *turn) save(ctx context.Context) {
	// Attempts that no ticket counts yet must still look lost to the next turn.
	t.carried.Attempt = int(t.info.Attempt) - t.lost
	t.heartbeats.save(ctx, t.carried)
}
