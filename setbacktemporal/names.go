package setbacktemporal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
)

// Runs and steps get names that a retry or a reset of the workflow leaves as they are. Temporal's own
// will not do: a run id changes, and a default activity id is a position in one execution's history.

const (
	namesHeader      = "setback-step"
	generationHeader = "setback-generation"
)

type names struct {
	Run  string `json:"run"`
	Step string `json:"step"`
	// Life is set for a step that the workflow did not name. A reset keeps it, since it does not make its earlier calls again.
	Life string `json:"life,omitempty"`
}

func callName(activityType string, args []any) string {
	encoded, _ := json.Marshal(args)
	sum := sha256.Sum256(encoded)
	return fmt.Sprintf("%s#%x", activityType, sum[:8])
}

func namesOf(ctx context.Context, info *activity.Info, args []any) (n names) {
	err := converter.GetDefaultDataConverter().FromPayload(interceptor.Header(ctx)[namesHeader], &n)
	if err == nil && n.Run != "" {
		return n
	}
	// No workflow with this interceptor scheduled it, so these hold only for the activity's own retries.
	run := info.WorkflowExecution.ID
	if run == "" {
		run = info.ActivityID
	}
	return names{Run: info.Namespace + "/" + run, Step: callName(info.ActivityType.Name, args) + "@" + info.ActivityID}
}

type workflowInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	outbound workflowOutbound
}

func (w *workflowInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	w.outbound.Next, w.outbound.calls = next, map[string]*equalCalls{}
	return w.Next.Init(&w.outbound)
}

func (w *workflowInbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	if err := converter.GetDefaultDataConverter().FromPayload(interceptor.WorkflowHeader(ctx)[generationHeader], &w.outbound.generation); err != nil {
		return nil, fmt.Errorf("setback: the header %s cannot be read: %w", generationHeader, err)
	}
	return w.Next.ExecuteWorkflow(ctx, in)
}

// workflowOutbound only sets headers, so it changes no workflow's history.
type workflowOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	// generation counts the continuations before this execution. Each is a run of its own.
	generation int
	calls      map[string]*equalCalls
}

// equalCalls numbers the calls of one activity with the same arguments.
type equalCalls struct {
	count int
	// open has those that are not known to have succeeded.
	open []numbered
}

type numbered struct {
	number int
	future workflow.Future
}

// next gives a call the number of one that failed, if there is one: it may be the workflow's own retry.
func (e *equalCalls) next(ctx workflow.Context) int {
	e.open = slices.DeleteFunc(e.open, func(c numbered) bool { return c.future.IsReady() && c.future.Get(ctx, nil) == nil })
	if at := slices.IndexFunc(e.open, func(c numbered) bool { return c.future.IsReady() }); at >= 0 {
		number := e.open[at].number
		e.open = slices.Delete(e.open, at, at+1)
		return number
	}
	e.count++
	return e.count
}

func (w *workflowOutbound) ExecuteActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	return w.schedule(ctx, workflow.GetActivityOptions(ctx).ActivityID, activityType, args, w.Next.ExecuteActivity)
}

func (w *workflowOutbound) ExecuteLocalActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	return w.schedule(ctx, "", activityType, args, w.Next.ExecuteLocalActivity)
}

func (w *workflowOutbound) schedule(ctx workflow.Context, id, activityType string, args []any, execute func(workflow.Context, string, ...any) workflow.Future) workflow.Future {
	info := workflow.GetInfo(ctx)
	run := info.Namespace + "/" + info.WorkflowExecution.ID
	if info.CronSchedule != "" {
		// Nothing else tells one firing from the next.
		run += "@" + info.OriginalRunID
	} else if w.generation > 0 {
		run += fmt.Sprint("#", w.generation)
	}
	if id != "" {
		setHeader(ctx, namesHeader, names{Run: run, Step: id})
		return execute(ctx, activityType, args...)
	}
	name := callName(activityType, args)
	if w.calls[name] == nil {
		w.calls[name] = &equalCalls{}
	}
	equal := w.calls[name]
	number := equal.next(ctx)
	setHeader(ctx, namesHeader, names{run, fmt.Sprint(name, ".", number), info.OriginalRunID})
	future := execute(ctx, activityType, args...)
	equal.open = append(equal.open, numbered{number, future})
	return future
}

func (w *workflowOutbound) NewContinueAsNewError(ctx workflow.Context, fn any, args ...any) error {
	setHeader(ctx, generationHeader, w.generation+1)
	return w.Next.NewContinueAsNewError(ctx, fn, args...)
}

func (w *workflowOutbound) NewContinueAsNewErrorWithOptions(ctx workflow.Context, options workflow.ContinueAsNewErrorOptions, fn any, args ...any) error {
	setHeader(ctx, generationHeader, w.generation+1)
	return w.Next.NewContinueAsNewErrorWithOptions(ctx, options, fn, args...)
}

func setHeader(ctx workflow.Context, name string, value any) {
	// Strings and numbers always encode.
	interceptor.WorkflowHeader(ctx)[name], _ = converter.GetDefaultDataConverter().ToPayload(value)
}
