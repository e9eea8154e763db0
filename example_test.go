package setback_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
)

func ExampleDo() {
	ctx := context.Background()
	guard, err := setback.New(setback.Options{OnProgress: func(p setback.Progress) { fmt.Println(p.Text) }})
	if err != nil {
		log.Fatal(err)
	}
	run, err := guard.Run(ctx, "question-17")
	if err != nil {
		log.Fatal(err)
	}
	defer guard.Close()

	getOrder := setback.Step[string, string]{
		Tool: "get_order", Effect: setback.Read,
		Call: func(_ context.Context, id string, a *setback.Attempt) (string, error) {
			if a.Number == 1 {
				return "", errors.New("503 Service Unavailable")
			}
			return "order " + id + " has shipped", nil
		},
	}
	result, err := setback.Do(ctx, run, "look up", getOrder, "4711")
	fmt.Println(result.Value)
	fmt.Println(run.Finish(ctx, err).Status)
	// Output:
	// retrying 1 / 3: get_order failed with transient_infrastructure
	// order 4711 has shipped
	// succeeded
}

func ExampleGuard_Wait() {
	ctx := context.Background()
	contract, err := setback.ParseContract([]byte(`tools: [{match: pay, effect: irreversible, approval_when: args > 500}]`))
	if err != nil {
		log.Fatal(err)
	}
	var guard *setback.Guard
	guard, _ = setback.New(setback.Options{Contract: contract, InMemory: true, OnEscalation: func(e setback.Escalation) {
		fmt.Println(e.Summary, string(e.Arguments))
		// A person would do this in the inbox.
		_ = guard.Decide(ctx, e.ID, setback.Decision{Choice: setback.Approve, By: "operator"})
	}})
	defer guard.Close()
	run, _ := guard.Run(ctx, "invoice-17")

	pay := setback.Step[int, string]{Tool: "pay", Call: func(context.Context, int, *setback.Attempt) (string, error) { return "paid", nil }}
	result, err := setback.Do(ctx, run, "pay", pay, 900)
	if held, _ := errors.AsType[*failure.Error](err); errors.Is(err, setback.ErrWaiting) && guard.Wait(ctx, held.Escalation) == nil {
		result, err = setback.Do(ctx, run, "pay", pay, 900)
	}
	fmt.Println(result.Value, err)
	// Output:
	// pay needs approval before it is sent. 900
	// paid <nil>
}

func ExampleToolResult() {
	ctx := context.Background()
	guard, _ := setback.New(setback.Options{})
	defer guard.Close()
	run, _ := guard.Run(ctx, "chat-17")

	getOrder := setback.Step[string, string]{
		Tool: "get_order", Effect: setback.Read, ByModel: true,
		Call: func(context.Context, string, *setback.Attempt) (string, error) {
			return "", errors.New("order 47 not found")
		},
	}
	_, err := setback.Do(ctx, run, "call_1", getOrder, "47")
	fmt.Println(setback.ToolResult(err))
	// Output:
	// Error: order 47 not found
	// [setback] error_class: not_found; effect: not_occurred; retry: after_change; next: retry; attempts left: 5
	// After not_found, something must change before another try.
	// Change the request, or what it depends on, before calling again.
}
