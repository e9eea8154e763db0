package engine

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
)

const walked = `version: 1
tools:
  - {match: search, effect: read}
  - match: pay
    identity: {arguments: [order]}
    verify: {tool: status, arguments: {order: args.order}, occurred_when: result.paid, not_occurred_when: "!result.paid", settle_after: 1m}
`

var (
	searchSpec = StepSpec{Tool: "search", Arguments: `{"for":"tea"}`, Changes: []failure.Decision{failure.RepairPayload}}
	askSpec    = StepSpec{Tool: "small", Model: true, Hash: "prompt", Changes: []failure.Decision{failure.DecomposeTask}}
	paySpec    = StepSpec{Tool: "pay", Arguments: `{"order":1}`, Checks: true, Remote: true}
)

// after returns a step whose attempts and checks have ended so, and whose pauses between them have passed.
func after(t *testing.T, run *Run, spec StepSpec, outcomes ...Outcome) *Step {
	s := run.Step(t.Context(), spec)
	next := s.Begin(t.Context())
	for _, o := range outcomes {
		for next.Action == Pause {
			time.Sleep(next.Delay)
			next = s.Begin(t.Context())
		}
		next = s.End(t.Context(), o)
	}
	return s
}

// reach returns a step in a phase.
func reach(t *testing.T, p phase, spec StepSpec) *Step {
	c, err := contract.Parse("contract", []byte(walked))
	if err != nil {
		t.Fatal(err)
	}
	run := New(Options{Contract: c}).Run(t.Context(), RunOptions{ID: "run"})
	timeout := Outcome{Failed: true, Class: failure.Timeout}
	var s *Step
	switch p {
	case admitting:
		s = run.Step(t.Context(), spec)
	// No driver finds a step in these two, unless another caller holds its action or a callback has panicked.
	case claiming, deciding:
		s = after(t, run, spec, timeout)
		s.phase = p
	case sending:
		s = after(t, run, spec)
	case pausing, verifying:
		s = after(t, run, spec, timeout)
	case changing:
		s = after(t, run, spec, Outcome{Failed: true, Class: map[bool]failure.Class{false: failure.SchemaError, true: failure.ContextOverflow}[spec.Model]})
	case checkDue:
		s = after(t, run, spec, timeout, Outcome{Output: `{"paid":false}`})
	case checkedElsewhere:
		if s, err = run.Adopt(t.Context(), spec, after(t, run, spec, timeout).Ticket()); err != nil {
			t.Fatal(err)
		}
	case ended:
		s = after(t, run, spec, Outcome{Output: "found"})
	}
	if s.phase != p {
		t.Fatalf("the step is in phase %d, and not in %d", s.phase, p)
	}
	return s
}

func TestEveryPhaseTakesEveryInput(t *testing.T) {
	type result struct {
		action Action
		phase  phase
	}
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	inputs := map[string]func(context.Context, *Step) Next{
		"begin":     func(ctx context.Context, s *Step) Next { return s.Begin(ctx) },
		"cancelled": func(_ context.Context, s *Step) Next { return s.Begin(cancelled) },
		"succeeded": func(ctx context.Context, s *Step) Next { return s.End(ctx, Outcome{Output: `{"paid":true}`}) },
		"failed": func(ctx context.Context, s *Step) Next {
			return s.End(ctx, Outcome{Failed: true, Class: failure.Timeout})
		},
		"changed":  func(ctx context.Context, s *Step) Next { return s.Changed(ctx, Revision{Hash: "other"}) },
		"declined": func(ctx context.Context, s *Step) Next { return s.Declined(ctx) },
		"solved":   func(ctx context.Context, s *Step) Next { return s.Solved(ctx, Outcome{Output: "whole"}) },
	}
	send, check, pause := result{Send, sending}, result{Check, verifying}, result{Pause, pausing}
	done, stop := result{Done, ended}, result{Stop, ended}
	covered := map[phase]bool{}
	for _, c := range []struct {
		phase phase
		spec  StepSpec
		// usual is what every input gives but those in except.
		usual  result
		except map[string]result
	}{
		{admitting, searchSpec, send, map[string]result{"cancelled": stop}},
		{admitting, paySpec, send, map[string]result{"cancelled": stop}},
		{claiming, searchSpec, send, map[string]result{"cancelled": stop}},
		// An attempt that is never reported has failed, and a write is then in doubt.
		{sending, searchSpec, pause, map[string]result{"succeeded": done, "cancelled": stop}},
		{sending, paySpec, check, map[string]result{"succeeded": done, "cancelled": stop}},
		{deciding, searchSpec, pause, map[string]result{"cancelled": stop}},
		{pausing, searchSpec, send, map[string]result{"cancelled": stop}},
		// The request is never sent again as it was.
		{changing, searchSpec, stop, map[string]result{"changed": send}},
		{changing, askSpec, stop, map[string]result{"changed": send, "solved": done}},
		{checkDue, paySpec, check, map[string]result{"cancelled": stop}},
		// The check is a read, which has retries of its own.
		{verifying, paySpec, result{Pause, verifying}, map[string]result{"succeeded": done, "cancelled": stop}},
		{checkedElsewhere, paySpec, check, map[string]result{"succeeded": done, "failed": stop, "cancelled": stop}},
		{ended, searchSpec, done, nil},
		{ended, paySpec, done, nil},
	} {
		covered[c.phase] = true
		for name, feed := range inputs {
			t.Run(fmt.Sprint(c.phase, " ", c.spec.Tool, " ", name), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					want, special := c.except[name]
					if !special {
						want = c.usual
					}
					s := reach(t, c.phase, c.spec)
					next := feed(t.Context(), s)
					if got := (result{next.Action, s.phase}); got != want {
						t.Errorf("got %+v, want %+v: %v", got, want, next.Failure)
					}
				})
			})
		}
	}
	for p := admitting; p <= ended; p++ {
		if !covered[p] {
			t.Errorf("phase %d has no case", p)
		}
	}
}
