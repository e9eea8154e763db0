package setback_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/ledger/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const contractYAML = `
tools:
  - {match: "get*", effect: read}
  - {match: pay, effect: irreversible}
  - {match: pay_once, effect: irreversible, identity: {arguments: [order]}}
  - {match: pay_keyed, effect: write, idempotency: {argument: key, retention: 1h}}
fallback_rules: [{from: get, to: get_cached}]
`

func start(t testing.TB, opts setback.Options) (*setback.Guard, *setback.Run) {
	t.Helper()
	var err error
	if opts.Contract, err = setback.ParseContract([]byte(contractYAML)); err != nil {
		t.Fatal(err)
	}
	opts.InMemory = opts.Ledger == nil
	guard, err := setback.New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = guard.Close() })
	run, err := guard.Run(t.Context(), "run")
	if err != nil {
		t.Fatal(err)
	}
	return guard, run
}

func openLedger(t testing.TB) *setback.Ledger {
	t.Helper()
	ledger, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ledger.Close() })
	return ledger
}

func step(tool string, call func(context.Context) (string, error)) setback.Step[int, string] {
	return setback.Step[int, string]{Tool: tool, Call: func(ctx context.Context, _ int, _ *setback.Attempt) (string, error) { return call(ctx) }}
}

func returns(tool, value string, err error) setback.Step[int, string] {
	return step(tool, func(context.Context) (string, error) { return value, err })
}

func record(t *testing.T, err error) *failure.Error {
	t.Helper()
	f, found := errors.AsType[*failure.Error](err)
	if !found {
		t.Fatalf("no failure record in %v", err)
	}
	return f
}

func TestAnErrorKeepsItsCauseAndIsReadByItsType(t *testing.T) {
	syntax := json.Unmarshal([]byte("<html>"), new(any))
	for _, c := range []struct {
		err    error
		class  failure.Class
		effect failure.Effect
	}{
		{fmt.Errorf("post: %w", context.DeadlineExceeded), failure.Timeout, failure.EffectUnknown},
		{fmt.Errorf("post: %w", io.EOF), failure.TransientInfrastructure, failure.EffectUnknown},
		{fmt.Errorf("invalid reply: %w", syntax), failure.MalformedOutput, failure.EffectUnknown},
		{&setback.Fault{HTTPStatus: 403}, failure.PermissionDenied, failure.EffectNotOccurred},
		{&setback.Fault{HTTPStatus: 500, Err: errors.New("customer not found")}, failure.NotFound, failure.EffectUnknown},
		{&setback.Fault{Class: failure.BusinessRule, Effect: failure.EffectPartial}, failure.BusinessRule, failure.EffectPartial},
	} {
		_, run := start(t, setback.Options{})
		_, err := setback.Do(t.Context(), run, "a", returns("pay", "", c.err), 1)
		if f := record(t, err); f.Class != c.class || f.Record.Effect != c.effect || !errors.Is(err, c.err) || errors.Is(err, setback.ErrWaiting) != c.effect.Unsettled() {
			t.Errorf("%v: %+v", c.err, f)
		}
	}
}

func TestAPanicOrACancellationLeavesAWriteUnknown(t *testing.T) {
	for name, interrupt := range map[string]func(context.Context, context.CancelFunc) error{
		"panic":        func(context.Context, context.CancelFunc) error { panic("oops") },
		"cancellation": func(ctx context.Context, cancel context.CancelFunc) error { cancel(); return ctx.Err() },
	} {
		t.Run(name, func(t *testing.T) {
			ledger := openLedger(t)
			_, run := start(t, setback.Options{Ledger: ledger})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			func() {
				defer func() {
					if got := recover(); (got == "oops") != (name == "panic") {
						t.Errorf("recovered %v", got)
					}
				}()
				_, _ = setback.Do(ctx, run, "a", step("pay", func(ctx context.Context) (string, error) { return "", interrupt(ctx, cancel) }), 1)
			}()

			guard, run := start(t, setback.Options{Ledger: ledger})
			inbox, _ := guard.Escalations(t.Context())
			_, err := setback.Do(t.Context(), run, "a", returns("pay", "paid twice", nil), 1)
			if f := record(t, err); f.Record.Effect != failure.EffectUnknown || len(inbox) != 1 || inbox[0].ID != f.Escalation {
				t.Fatalf("%+v with inbox %+v", f, inbox)
			}
			if err := guard.Decide(t.Context(), inbox[0].ID, setback.Decision{Choice: setback.Done, By: "operator", Result: `"by hand"`}); err != nil {
				t.Fatal(err)
			}
			if result, err := setback.Do(t.Context(), run, "a", returns("pay", "paid twice", nil), 1); err != nil || result.Value != "by hand" {
				t.Errorf("%+v, %v", result, err)
			}
		})
	}
}

func TestContextsAreHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, run := start(t, setback.Options{})
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		began := time.Now()
		limited := returns("get_a", "", &setback.Fault{Class: failure.RateLimited, RetryAfter: time.Minute})
		if _, err := setback.Do(ctx, run, "a", limited, 1); !errors.Is(err, context.Canceled) || time.Since(began) != time.Second {
			t.Errorf("during a wait: %v after %s", err, time.Since(began))
		}
		if _, err := setback.Do(ctx, run, "b", returns("pay", "paid", nil), 1); !errors.Is(err, context.Canceled) || !record(t, err).Refused {
			t.Errorf("before a write: %v", err)
		}

		ctx, cancel = context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if _, err := setback.Do(ctx, run, "c", limited, 1); record(t, err).RetryAfter != time.Minute || ctx.Err() != nil {
			t.Errorf("a wait past the deadline: %v", err)
		}

		slow := step("get", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() })
		slow.Timeout, slow.Fallbacks = time.Second, map[string]setback.Func[int, string]{"get_cached": returns("", "cached", nil).Call}
		if result, err := setback.Do(t.Context(), run, "d", slow, 1); err != nil || result.Value != "cached" || len(result.Degraded) != 1 {
			t.Errorf("attempts that time out: %+v, %v", result, err)
		}
	})
}

func TestCallersOfOneActionGetOneExecution(t *testing.T) {
	guard, shared := start(t, setback.Options{Ledger: openLedger(t), Trace: new(bytes.Buffer)})
	var executions atomic.Int64
	pay := setback.Step[map[string]int, int64]{Tool: "pay_once", Call: func(context.Context, map[string]int, *setback.Attempt) (int64, error) {
		time.Sleep(5 * time.Millisecond)
		return executions.Add(1), nil
	}}
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			run := shared
			if i%2 == 0 {
				run, _ = guard.Run(t.Context(), fmt.Sprint("run", i))
			}
			if result, err := setback.Do(t.Context(), run, fmt.Sprint(i), pay, map[string]int{"order": 1}); err != nil || result.Value != 1 {
				t.Errorf("caller %d: %+v, %v", i, result, err)
			}
		})
	}
	if group.Wait(); executions.Load() != 1 {
		t.Errorf("%d executions", executions.Load())
	}
}

type keyed struct {
	Order int    `json:"order"`
	Key   string `json:"key"`
}

func keysSeen[In any](t *testing.T, first, second In) {
	t.Helper()
	before, _ := json.Marshal(second)
	synctest.Test(t, func(t *testing.T) {
		_, run := start(t, setback.Options{})
		var seen []string
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		pay := setback.Step[In, string]{Tool: "pay_keyed", Call: func(ctx context.Context, in In, a *setback.Attempt) (string, error) {
			var sent keyed
			encoded, _ := json.Marshal(in)
			_ = json.Unmarshal(encoded, &sent)
			seen = append(seen, fmt.Sprint(sent.Order, " ", sent.Key, " ", a.IdempotencyKey))
			cancel()
			return "paid", ctx.Err()
		}}
		_, _ = setback.Do(ctx, run, "a", pay, first)
		_, err := setback.Do(t.Context(), run, "a", pay, second)
		after, _ := json.Marshal(second)
		if diff := cmp.Diff([]string{"7 first first", "7 first first"}, seen); diff != "" || err != nil || string(before) != string(after) {
			t.Errorf("%T: %v, the caller's value is %s\n%s", first, err, after, diff)
		}
	})
}

func TestTheSavedKeyReplacesOneThatTheCallerMintsAnew(t *testing.T) {
	keysSeen(t, keyed{7, "first"}, keyed{7, "second"})
	keysSeen(t, &keyed{7, "first"}, &keyed{7, "second"})
	keysSeen[any](t, map[string]any{"order": 7, "key": "first"}, map[string]any{"order": 7})
	keysSeen(t, json.RawMessage(`{"order":7,"key":"first"}`), json.RawMessage(`{"key":"second","order":7}`))
}

func TestRepairChangesOnlyTheArgumentsOfReads(t *testing.T) {
	for tool, wanted := range map[string][]int{"get": {500, 100}, "pay": {500}} {
		_, run := start(t, setback.Options{})
		var sent []int
		_, _ = setback.Do(t.Context(), run, "a", setback.Step[int, string]{
			Tool: tool,
			Call: func(_ context.Context, limit int, _ *setback.Attempt) (string, error) {
				sent = append(sent, limit)
				return "", &setback.Fault{HTTPStatus: 400}
			},
			Repair: func(context.Context, int, *failure.Error) (int, bool) { return 100, true },
		}, 500)
		if diff := cmp.Diff(wanted, sent); diff != "" {
			t.Errorf("%s: %s", tool, diff)
		}
	}
}

func TestAStoppedRunListsWhatNeedsCleanUp(t *testing.T) {
	_, run := start(t, setback.Options{})
	_, _ = setback.Do(t.Context(), run, "first", returns("pay", "paid", nil), 1)
	_, err := setback.Do(t.Context(), run, "second", returns("pay", "", &setback.Fault{HTTPStatus: 403}), 2)
	report := run.Finish(t.Context(), err)
	made := []setback.Effect{{Step: "first", Tool: "pay", Arguments: "1", Effect: failure.EffectOccurred}}
	wanted := setback.Report{Status: failure.StatusPartial, StopReason: failure.StopControl, Open: []*failure.Error{record(t, err)}, Effects: made, Cleanup: made}
	if diff := cmp.Diff(wanted, report, cmp.Comparer(func(a, b *failure.Error) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
	if _, err := setback.Do(t.Context(), run, "third", returns("get", "", nil), 3); !record(t, err).Refused {
		t.Errorf("a step after the end: %v", err)
	}
}

// tornWriter fails half way through the lines that it is told to.
type tornWriter struct {
	bytes.Buffer
	failing bool
}

func (w *tornWriter) Write(line []byte) (int, error) {
	if w.failing {
		n, _ := w.Buffer.Write(line[:len(line)/2])
		return n, io.ErrClosedPipe
	}
	return w.Buffer.Write(line)
}

func TestAFailingTraceIsReportedAndLosesNoResult(t *testing.T) {
	var faults []error
	w := &tornWriter{}
	guard, run := start(t, setback.Options{Trace: w, OnError: func(err error) { faults = append(faults, err) }})
	for i, tool := range []string{"get", "pay", "get"} {
		w.failing = i < 2
		if result, err := setback.Do(t.Context(), run, fmt.Sprint(i), returns(tool, "result", nil), i); err != nil || result.Value != "result" {
			t.Errorf("%s: %+v, %v", tool, result, err)
		}
	}
	lines := strings.Split(strings.TrimSpace(w.String()), "\n")
	if len(faults) != 1 || !errors.Is(guard.Close(), io.ErrClosedPipe) || !json.Valid([]byte(lines[len(lines)-1])) {
		t.Errorf("faults %v, trace:\n%s", faults, w.String())
	}
}

func TestSecretsAreMaskedInTheTraceButNotInReplays(t *testing.T) {
	const secret = "sk-proj-abcdefghijklmnopqrstuvwxyz0123456789"
	var trace bytes.Buffer
	_, run := start(t, setback.Options{Trace: &trace})
	_, _ = setback.Do(t.Context(), run, "a", returns("pay", secret, nil), 1)
	result, _ := setback.Do(t.Context(), run, "a", returns("pay", "", nil), 1)
	_, err := setback.Do(t.Context(), run, "b", returns("get", "", errors.New("invalid api key "+secret)), 1)
	if shown := trace.String() + err.Error() + setback.ToolResult(err); result.Value != secret || strings.Contains(shown, secret) {
		t.Errorf("replayed %q, and showed:\n%s", result.Value, shown)
	}
}

func TestSpansCarryTheClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		_, run := start(t, setback.Options{TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))})
		errs := []error{context.DeadlineExceeded, errors.New("403 Forbidden"), nil}
		get := step("get", func(context.Context) (_ string, err error) {
			err, errs = errs[0], errs[1:]
			return "", err
		})
		_, _ = setback.Do(t.Context(), run, "a", get, 1)
		_, _ = setback.Do(t.Context(), run, "b", get, 2)
		var got []string
		for _, span := range recorder.Ended() {
			line := span.Name()
			for _, a := range span.Attributes() {
				if a.Key == "error.type" {
					line += ": " + a.Value.AsString()
				}
			}
			got = append(got, line)
		}
		wanted := []string{"execute_tool get: timeout", "execute_tool get: permission_denied", "step get: permission_denied", "execute_tool get", "step get"}
		if diff := cmp.Diff(wanted, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestIllFormedCallsSayWhatIsWrong(t *testing.T) {
	guard, run := start(t, setback.Options{})
	errorOf := func(_ any, err error) error { return err }
	odd := returns("get", "", nil)
	odd.Effect = "reads"
	for wanted, err := range map[string]error{
		"needs an id":       errorOf(guard.Run(t.Context(), "")),
		"needs a run":       errorOf(setback.Do(t.Context(), nil, "a", odd, 1)),
		"a Tool and a Call": errorOf(setback.Do(t.Context(), run, "a", setback.Step[int, int]{}, 1)),
		`is "reads"`:        errorOf(setback.Do(t.Context(), run, "a", odd, 1)),
		"written as JSON": errorOf(setback.Do(t.Context(), run, "a", setback.Step[func(), int]{
			Tool: "pay", Call: func(context.Context, func(), *setback.Attempt) (int, error) { return 0, nil },
		}, func() {})),
		"did not come from": errorOf(setback.New(setback.Options{Ledger: &setback.Ledger{}})),
		"did you mean":      errorOf(setback.ParseContract([]byte("tool: []\nbudgte: {}"))),
	} {
		if err == nil || !strings.Contains(err.Error(), wanted) {
			t.Errorf("want %q in %v", wanted, err)
		}
	}
}

func TestCostAndTokensStopRetries(t *testing.T) {
	for budget, wanted := range map[string]int{"{max_cost_usd: 1}": 3, "{max_tokens: 100}": 2, "{}": 4} {
		synctest.Test(t, func(t *testing.T) {
			contract, err := setback.ParseContract([]byte("budget: " + budget))
			if err != nil {
				t.Fatal(err)
			}
			guard, _ := setback.New(setback.Options{Contract: contract})
			defer guard.Close()
			run, _ := guard.Run(t.Context(), "run")
			_, err = setback.Do(t.Context(), run, "a", setback.Step[int, int]{Tool: "get", Effect: setback.Read, Call: func(_ context.Context, _ int, a *setback.Attempt) (int, error) {
				a.AddCost(0.25)
				a.AddCost(0.25)
				a.AddTokens(50, 10)
				return 0, context.DeadlineExceeded
			}}, 1)
			if attempts, cost := record(t, err).Attempts, run.Finish(t.Context(), err).CostUSD; attempts != wanted || cost != 0.5*float64(wanted) {
				t.Errorf("under %s: %d attempts for $%g", budget, attempts, cost)
			}
		})
	}
}
