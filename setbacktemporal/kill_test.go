package setbacktemporal_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/ledger/sqlite"
	"github.com/setback-dev/setback/setbacktemporal"
)

const victimLedger = "SETBACK_TEST_VICTIM_LEDGER"

// stall keeps a result that the ledger has from reaching Temporal.
type stall struct {
	interceptor.WorkerInterceptorBase
	interceptor.ActivityInboundInterceptorBase
}

func (*stall) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &stall{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}}
}

func (s *stall) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	result, err := s.Next.ExecuteActivity(ctx, in)
	if err == nil {
		awaitDeath()
	}
	return result, err
}

func awaitDeath() {
	fmt.Println("kill me")
	// Standard input closes if the test dies first.
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// runVictim is a worker in a process of its own. It prints each refund that it makes.
func runVictim() {
	address, queue, moment := os.Args[1], os.Args[2], os.Args[3]
	guard := newGuard(must(sqlite.Open(context.Background(), os.Getenv(victimLedger))))
	c := must(client.Dial(client.Options{HostPort: address, Logger: quiet}))
	interceptors := []interceptor.WorkerInterceptor{&stall{}, setbacktemporal.New(guard, setbacktemporal.Options{})}
	w := worker.New(c, queue, worker.Options{Interceptors: interceptors, DisableWorkflowWorker: true})
	w.RegisterActivityWithOptions(func(order) (string, error) {
		if fmt.Println("refunded"); moment == "before the ledger knows" {
			awaitDeath()
		}
		return "receipt", nil
	}, activity.RegisterOptions{Name: "refund"})
	panic(w.Run(nil))
}

func TestAKilledWorkerCausesNoSecondRefund(t *testing.T) {
	for name, test := range map[string]struct {
		moment string
		checks bool
		want   string
	}{
		"the result is replayed":    {"after the ledger knows", false, "receipt"},
		"a status check settles it": {"before the ledger knows", true, "<nil>"},
		"a person settles it":       {"before the ledger knows", false, "by hand"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			victim := exec.CommandContext(t.Context(), os.Args[0], server.FrontendHostPort(), t.Name(), test.moment)
			victim.Env, victim.Stderr = append(os.Environ(), victimLedger+"="+r.ledger), os.Stderr
			_, err := victim.StdinPipe()
			r.check(err)
			stdout, err := victim.StdoutPipe()
			r.check(err)
			r.check(victim.Start())
			run := r.launch(client.StartWorkflowOptions{}, func(ctx workflow.Context) (any, error) {
				return call(workflow.WithStartToCloseTimeout(ctx, 3*time.Second), "refund", small)
			})
			lines := bufio.NewScanner(stdout)
			for _, want := range []string{"refunded", "kill me"} {
				if lines.Scan(); lines.Text() != want {
					t.Fatalf("the worker said %q, not %q", lines.Text(), want)
				}
			}
			r.check(victim.Process.Kill())
			_ = victim.Wait()

			if r.script("refund"); test.checks {
				r.opts.Verify = func(context.Context, setback.Query) (any, error) { return map[string]string{"state": "paid"}, nil }
			}
			r.work(nil)
			if test.want == "by hand" {
				r.decide(setback.Decision{Choice: setback.Done, Result: `"by hand"`})
			}
			r.expect(run, test.want)
			r.expectCalls(0)
		})
	}
}
