package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// nest drives a step whose function is body.
func (b *bench) nest(ctx context.Context, call engine.StepSpec, body func(context.Context) engine.Outcome) engine.Next {
	return b.run.Step(ctx, call).Drive(ctx, engine.Driver{Send: func(ctx context.Context, _ *engine.Next) engine.Outcome { return body(ctx) }})
}

func passOn(next engine.Next) (o engine.Outcome) {
	if next.Action == engine.Stop {
		engine.DescribeError(fmt.Errorf("inside: %w", next.Failure), &o)
	}
	return o
}

func TestAParentsRetriesReplayItsChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, writes, tries := newBench(t, paying), 0, 0
		next := b.nest(ctx, pay("order", "workflow", "{}"), func(ctx context.Context) engine.Outcome {
			tries++
			b.nest(ctx, pay("charge", "bare", "{}"), func(context.Context) engine.Outcome {
				writes++
				return gives("paid")
			})
			return fails(failure.TransientInfrastructure)
		})
		// A fifth try would be the fallback, which could charge again.
		want(t, "tries and writes", []int{tries, writes}, []int{4, 1})
		want(t, "effect", stopped(t, next).Record.Effect.Unsettled(), true)
		report := b.run.Finish(ctx, engine.Ending{Failed: true})
		want(t, "report", []any{report.Status, report.Effects[1].Step}, []any{failure.StatusPartial, "order/charge"})
		b.wantNoFinding()
	})
}

func TestNestedStepsShareOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, attempts := newBench(t, paying+"budget: {max_retries: 4}\nbreaker: {failures: 0}"), 0
		b.nest(ctx, pay("all", "status", "{}"), func(ctx context.Context) (o engine.Outcome) {
			for i := range 3 {
				o = passOn(b.nest(ctx, pay(fmt.Sprint(i), "status", fmt.Sprint(i)), func(context.Context) engine.Outcome {
					attempts++
					return lost
				}))
			}
			return o
		})
		want(t, "three first tries and four retries", attempts, 7)
		b.run.Finish(ctx, engine.Ending{Failed: true})
		b.wantNoFinding()
	})
}

func TestAChildsWaitIsItsParents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, parent := range []string{"workflow", "undescribed"} {
			b, writes := newBench(t, paying), 0
			task := func() engine.Next {
				return b.nest(ctx, pay("order", parent, "{}"), func(ctx context.Context) engine.Outcome {
					return passOn(b.nest(ctx, pay("charge", "large", `{"amount":900}`), func(context.Context) engine.Outcome {
						writes++
						return gives("paid")
					}))
				})
			}
			f := stopped(t, task())
			want(t, "waiting, and inbox", []any{errors.Is(f, failure.ErrWaiting), len(b.open())}, []any{true, 1})
			b.decide(f.Escalation, store.Approve, "")
			want(t, "once approved", []any{task().Action, writes, b.run.Finish(ctx, engine.Ending{}).Status}, []any{engine.Done, 1, failure.StatusSucceeded})
			b.wantNoFinding()
		}
	})
}

func TestNestingIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, depth := newBench(t, paying), 0
		var descend func(context.Context) engine.Outcome
		descend = func(ctx context.Context) engine.Outcome {
			depth++
			return passOn(b.nest(ctx, pay("deeper", "status", "{}"), descend))
		}
		if o := descend(ctx); depth != 33 || !strings.Contains(o.Error, "32 nested steps") {
			t.Errorf("at depth %d: %s", depth, o.Error)
		}
	})
}

func TestKeptReadsStayDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, paying)
		research := func(down int) (reached int) {
			for i := range 5 {
				call, outcome := pay(fmt.Sprint("supplier", i), "status", fmt.Sprint(i)), gives("quote")
				if call.Keep = true; i == down {
					outcome = fails(failure.NotFound)
				}
				_, sent := b.do(call, outcome)
				reached += len(sent)
			}
			return reached
		}
		first := research(3)
		want(t, "status", b.run.Finish(ctx, engine.Ending{}).Status, failure.StatusPartial)
		b.restart()
		want(t, "calls, and calls on resume", []int{first, research(-1)}, []int{5, 1})
	})
}
