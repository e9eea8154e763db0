package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Steps that overlap in one run must not be taken for one another's retries, fixes or fallbacks.
func TestConcurrentStepsPassTheAudit(t *testing.T) {
	const contract = `
extends: strict
tools:
  - {match: "search*", effect: read}
  - {match: keyed, effect: write, idempotency: {argument: key, retention: 1h}}
  - {match: status, effect: read}
  - match: verified
    verify: {tool: status, arguments: {"n": args.n}, occurred_when: result.done, not_occurred_when: "!result.done", settle_after: 2s}
fallback_rules: [{from: search, to: search_cache}]
recovery_rules: [{error_class: transient, allowed_decisions: [retry_same_call, fallback]}]
escalation: {within: 3s}
`
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, contract)
			// The bench's own guard takes progress from one goroutine only.
			b.guard = engine.New(engine.Options{Contract: b.contract, Store: b.store, Trace: &b.trace, Rand: b.random.Float64})
			b.trace.Reset()
			run := b.guard.Run(ctx, b.options)
			var group sync.WaitGroup
			for n := range uint64(8) {
				group.Go(func() {
					random, effects := rand.New(rand.NewPCG(seed, n)), 0
					call := pay(fmt.Sprint("step", n), []string{"search", "search", "keyed", "verified"}[random.IntN(4)], fmt.Sprintf(`{"n":%d}`, n))
					run.Step(ctx, call).Drive(ctx, engine.Driver{Send: func(_ context.Context, next *engine.Next) engine.Outcome {
						time.Sleep(time.Duration(1+random.IntN(2000)) * time.Millisecond)
						if next.Action == engine.Check {
							return gives(fmt.Sprintf(`{"done":%t}`, effects > 0))
						}
						class := []failure.Class{"", "", failure.Timeout, failure.Timeout, failure.RateLimited, failure.NotFound}[random.IntN(6)]
						if next.Tool == "verified" && (class == "" || class == failure.Timeout && random.IntN(2) == 0) {
							if effects++; effects > 1 {
								t.Errorf("seed %d: step %d took effect twice", seed, n)
							}
						}
						return engine.Outcome{Failed: class != "", Class: class}
					}})
				})
			}
			group.Wait()
			run.Finish(ctx, engine.Ending{})
			b.kill()
			b.wantNoFinding()
		})
	}
}
