package setbacktemporal_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/goleak"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/internal/testing/need"
	"github.com/setback-dev/setback/ledger/sqlite"
	"github.com/setback-dev/setback/setbacktemporal"
)

const testContract = `
tools:
  - {match: "get_*", effect: read}
  - {match: send_mail, effect: irreversible}
  - {match: charge, effect: write, idempotency: {argument: key, retention: 24h}}
  - match: refund
    effect: irreversible
    approval_when: args.amount > 500
    verify:
      tool: get_refund
      arguments: {order: args.order}
      occurred_when: result.state == "paid"
      not_occurred_when: result.state == "none"
      settle_after: 1ms
fallback_rules:
  - {from: get_live_rate, to: get_saved_rate, after_failures: 1}
fail_closed_rules:
  - {required_step: get_clearance}
backoff: {initial: 2ms, max: 10ms}
breaker: {failures: 0}
`

const (
	poll = 50 * time.Millisecond
	// patience bounds a test that has gone wrong.
	patience = time.Minute
)

var (
	quiet  = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	server *testsuite.DevServer
	start  = sync.OnceValue(func() (err error) {
		server, err = testsuite.StartDevServer(context.Background(), testsuite.DevServerOptions{
			ExistingPath: os.Getenv("SETBACK_TEST_TEMPORAL"), ClientOptions: &client.Options{Logger: quiet}, Stdout: io.Discard, Stderr: io.Discard,
			// Without this, no timer is shorter than a second.
			ExtraArgs: []string{"--dynamic-config-value", `history.timerProcessorMaxTimeShift="10ms"`},
		})
		return err
	})
)

func TestMain(m *testing.M) {
	if os.Getenv(victimLedger) != "" {
		runVictim()
	}
	// These tests mostly wait.
	_ = flag.Set("test.parallel", "8")
	code := m.Run()
	if server != nil {
		server.Client().Close()
		_ = server.Stop()
	}
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

type order struct {
	Order  string `json:"order"`
	Amount int    `json:"amount"`
	Key    string `json:"key,omitempty"`
}

var small, large = order{Order: "A1", Amount: 5}, order{Order: "A2", Amount: 900}

// rig is a task queue, a ledger, and a record of what was really called.
type rig struct {
	*testing.T
	ledger string
	guard  *setback.Guard
	opts   setbacktemporal.Options
	tools  map[string]any

	mu    sync.Mutex
	calls []setbacktemporal.Attempt
}

func newRig(t *testing.T) *rig {
	if os.Getenv("SETBACK_TEST_TEMPORAL") == "" {
		need.Missing(t, "the temporal program, named in SETBACK_TEST_TEMPORAL")
	}
	t.Parallel()
	r := &rig{T: t, ledger: filepath.Join(t.TempDir(), "ledger.db"), opts: setbacktemporal.Options{Poll: poll}, tools: map[string]any{}}
	r.check(start())
	ledger, err := sqlite.Open(t.Context(), r.ledger)
	r.check(err)
	r.use(ledger)
	return r
}

func (r *rig) use(ledger *setback.Ledger) {
	guard := newGuard(ledger)
	r.guard = guard
	r.Cleanup(func() {
		r.check(guard.Close())
		r.check(ledger.Close())
	})
}

func newGuard(ledger *setback.Ledger) *setback.Guard {
	return must(setback.New(setback.Options{Contract: must(setback.ParseContract([]byte(testContract))), Ledger: ledger}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// called records a call, and returns how many there have been.
func (r *rig) called(ctx context.Context) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, setbacktemporal.AttemptFrom(ctx))
	return len(r.calls)
}

func (r *rig) expectCalls(want int) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.calls) != want {
		r.Fatalf("want %d calls, got %+v", want, r.calls)
	}
}

// script registers an activity that returns each error in turn, and then the number of its call.
func (r *rig) script(name string, errs ...error) {
	r.tools[name] = func(ctx context.Context, _ order) (int, error) {
		n := r.called(ctx)
		if n <= len(errs) {
			return 0, errs[n-1]
		}
		return n, nil
	}
}

// newWorker has room for one activity, so that one which held on to it would block the rest.
func newWorker(c client.Client, queue string, guard *setback.Guard, opts setbacktemporal.Options, flow any, tools map[string]any) worker.Worker {
	w := worker.New(c, queue, worker.Options{
		Interceptors: []interceptor.WorkerInterceptor{setbacktemporal.New(guard, opts)}, MaxConcurrentActivityExecutionSize: 1,
		DisableWorkflowWorker: flow == nil, LocalActivityWorkerOnly: len(tools) == 0, DeadlockDetectionTimeout: patience,
	})
	if flow != nil {
		w.RegisterWorkflowWithOptions(flow, workflow.RegisterOptions{Name: "flow"})
	}
	for name, tool := range tools {
		w.RegisterActivityWithOptions(tool, activity.RegisterOptions{Name: name})
	}
	return w
}

func (r *rig) work(flow any) {
	w := newWorker(server.Client(), r.Name(), r.guard, r.opts, flow, r.tools)
	r.check(w.Start())
	r.Cleanup(w.Stop)
}

func (r *rig) launch(opts client.StartWorkflowOptions, flow any) client.WorkflowRun {
	r.work(flow)
	opts.ID, opts.TaskQueue, opts.WorkflowExecutionTimeout = r.Name(), r.Name(), patience
	run, err := server.Client().ExecuteWorkflow(r.Context(), opts, "flow")
	r.check(err)
	return run
}

// finish returns what the workflow did, as text.
func (r *rig) finish(run client.WorkflowRun) (string, error) {
	var result any
	err := run.Get(r.Context(), &result)
	return fmt.Sprint(result), err
}

func (r *rig) expect(run client.WorkflowRun, want string) {
	r.Helper()
	if got, err := r.finish(run); got != want || err != nil {
		r.Fatalf("want %s, got %s, %v", want, got, err)
	}
}

// call uses Temporal's default policy, which retries for ever.
func call(ctx workflow.Context, name string, in any) (result any, err error) {
	if workflow.GetActivityOptions(ctx).StartToCloseTimeout == 0 {
		ctx = workflow.WithStartToCloseTimeout(ctx, patience)
	}
	err = workflow.ExecuteActivity(ctx, name, in).Get(ctx, &result)
	return result, err
}

func (r *rig) once(name string, in any) client.WorkflowRun {
	return r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) { return call(ctx, name, in) })
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(poll / 2) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) decide(d setback.Decision) {
	r.Helper()
	var open []setback.Escalation
	r.until("an escalation", func() bool {
		open, _ = r.guard.Escalations(r.Context())
		return len(open) > 0
	})
	d.By = "operator"
	r.check(r.guard.Decide(r.Context(), open[0].ID, d))
}
