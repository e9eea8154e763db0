package engine_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/testing/transcript"
)

// attemptCost is what every attempt at a read or a model costs.
const attemptCost = 0.01

// world is the tools. It knows what really happened, and holds each attempt to the limits.
type world struct {
	*bench
	t      *rapid.T
	limits limits
	// effects counts those of each action, and keys has when the provider first saw each key.
	effects  map[int]int
	keys     map[string]time.Time
	approved map[int]bool
	seen     map[string]int
	// instructions has all that the engine said, as JSON.
	instructions []string
}

// tally is one call of a step.
type tally struct {
	sent          []string
	latest        failure.Class
	firstFailure  time.Time
	retries, same int
	cost          float64
}

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		w.t.Fatalf("%s\n%s", fmt.Sprintf(format, args...), w.story())
	}
}

// hold checks an attempt before it is answered.
func (w *world) hold(call *tally, next *engine.Next) {
	// A person's answer is a new start.
	if next.Answer != "" && call.latest.Family() == failure.FamilyWaiting {
		*call = tally{}
	}
	defer func() { call.sent = append(call.sent, next.Tool) }()
	if len(call.sent) == 0 {
		return
	}
	l := w.limits
	if again := call.sent[len(call.sent)-1] == next.Tool; again {
		call.retries++
		w.require(call.latest.Retry() != failure.RetryNever && call.latest.Family() != failure.FamilyWaiting, "%s was retried after %s", next.Tool, call.latest)
		w.require(next.Tool != "undescribed", "a tool that nobody described was retried")
		if next.Decision == failure.RetrySameCall {
			call.same++
			w.require(call.latest.Retry() == failure.RetryAfterDelay, "%s was sent unchanged after %s", next.Tool, call.latest)
			w.require(call.same <= l.unchanged && (call.same <= l.resends || !slices.Contains([]string{"bare", "keyed", "verified", "approved"}, next.Tool)), "unchanged retry %d of %s", call.same, next.Tool)
		}
		w.seen["retry"]++
	} else {
		call.same = 0
		w.seen["fallback"]++
	}
	tries := 1
	for _, tool := range call.sent {
		if tool == next.Tool {
			tries++
		}
	}
	w.require(l.attempts[next.Tool] == 0 || tries <= l.attempts[next.Tool], "attempt %d at %s", tries, next.Tool)
	w.require(l.retries == 0 || call.retries <= l.retries, "retry %d", call.retries)
	w.require(l.moves == 0 || len(call.sent) <= l.moves, "move %d", len(call.sent))
	w.require(time.Since(call.firstFailure) < l.time, "an attempt began %s after the first failure", time.Since(call.firstFailure))
	if !slices.Contains(writeTools, next.Tool) {
		call.cost += attemptCost
		w.require(l.cost == 0 || call.cost <= l.cost+1e-9, "recovery cost $%g", call.cost)
	}
}

func (w *world) answer(n int, call *tally, next *engine.Next) engine.Outcome {
	t := w.t
	if next.Action == engine.Check {
		w.seen["check"]++
		w.sleep(20 * time.Millisecond)
		switch asked, _ := jsontree.Parse(next.Arguments).Get("n").Int(); {
		case chance(t, 15, "check fails"):
			return fails(pick(t, "check's class", failure.Timeout, failure.PermissionDenied))
		case chance(t, 10, "check is vague"):
			return gives(`{"state":"pending"}`)
		case w.effects[int(asked)] > 0:
			return gives(`{"state":"done"}`)
		}
		return gives(`{"state":"none"}`)
	}
	w.hold(call, next)
	o := gives(fmt.Sprintf(`{"n":%d}`, n))
	if chance(t, 60, "fails") {
		if o = fails(pick(t, "class", faultClasses...)); o.Class == failure.RateLimited {
			o.RetryAfter = pick(t, "retry after", 0, 2*time.Second, 10*time.Minute)
		}
	}
	if !slices.Contains(writeTools, next.Tool) {
		o.Cost, o.Tokens = new(attemptCost), &trace.Tokens{Input: 10, Output: 1}
	} else if !o.Failed || !slices.Contains(refusalClasses, o.Class) && chance(t, 50, "takes effect") {
		w.apply(n, next)
	}
	w.sleep(pick(t, "takes", 20*time.Millisecond, 20*time.Millisecond, 3*time.Second, 45*time.Second))
	if call.latest = o.Class; o.Failed && call.firstFailure.IsZero() {
		call.firstFailure = time.Now()
	}
	return o
}

func (w *world) apply(n int, next *engine.Next) {
	w.require(next.Tool != "approved" || w.approved[n], "action %d was sent without approval", n)
	if next.Tool == "upsert" {
		return
	}
	if first, known := w.keys[next.Key]; next.Tool == "keyed" && known {
		retention := time.Duration(w.contract.Describe(subject("keyed")).Idempotency.Retention)
		if time.Since(first) < retention {
			w.seen["keyed resend"]++
			return
		}
	}
	w.keys[next.Key] = time.Now()
	w.effects[n]++
	w.require(w.effects[n] == 1, "action %d took effect twice", n)
}

// crash unwinds a task as the death of its process would, with an attempt out.
type crash struct{}

func (w *world) step(n int, tool string) (next engine.Next) {
	call := engine.StepSpec{ID: fmt.Sprint("step", n), Tool: tool, Arguments: fmt.Sprintf(`{"n":%d}`, n), Tools: slices.Concat(readTools, writeTools, []string{"status"})}
	if slices.Contains(models, tool) {
		call.Model, call.Tools = true, models
		call.Changes = []failure.Decision{failure.ReduceContext, failure.MutatePrompt, failure.EscalateModel, failure.DecomposeTask}
	}
	// A crashed process renews no lease, as the other end of a remote step does not.
	call.Remote = true
	step, attempts := w.run.Step(ctx, call), &tally{}
	for next = step.Begin(ctx); ; {
		instruction, _ := json.Marshal(next)
		w.instructions = append(w.instructions, string(instruction))
		switch next.Action {
		case engine.Send, engine.Check:
			o := w.answer(n, attempts, &next)
			if next.Key != "" && chance(w.t, 8, "crashes") {
				panic(crash{})
			}
			next = step.End(ctx, o)
		case engine.Pause:
			w.require(next.Delay > 0, "a pause of %s", next.Delay)
			w.sleep(next.Delay)
			next = step.Begin(ctx)
		case engine.Change:
			next = w.change(step, &next)
		default:
			return next
		}
	}
}

func (w *world) change(step *engine.Step, next *engine.Next) engine.Next {
	w.seen[string(next.Decision)]++
	switch {
	case chance(w.t, 25, "declines"):
		return step.Declined(ctx)
	case next.Decision != failure.DecomposeTask:
		return step.Changed(ctx, engine.Revision{Hash: fmt.Sprint("revision", w.seen[string(next.Decision)], next.Decision), Note: "changed", Last: chance(w.t, 40, "last")})
	}
	inner := step.Context(ctx)
	part := w.run.Step(inner, engine.StepSpec{ID: "part", Tool: next.Tool, Model: true, Hash: "part", Quiet: true, MaxAttempts: 3})
	if part.Drive(inner, engine.Driver{Send: func(context.Context, *engine.Next) engine.Outcome {
		if w.sleep(time.Second); chance(w.t, 40, "part fails") {
			return fails(failure.Timeout)
		}
		return gives("part")
	}}).Action == engine.Stop {
		return step.Declined(ctx)
	}
	return step.Solved(ctx, gives("whole"))
}

func (w *world) requireFullRecord(f *failure.Error) {
	r := f.Record
	w.require(f.Class != "" && f.Tool != "" && f.Reason != "" && f.Lifts != "" && r.Location != "" && r.Effect != "" && r.Retry != "" && r.Next != "", "a stop with gaps in its record: %+v", f)
}

// task is a program that runs its steps in order, and gives up at the first that stops unless it is stubborn.
func (w *world) task(tools []string, stubborn bool) (crashed bool) {
	defer func() {
		if r := recover(); r != nil {
			if _, crashed = r.(crash); !crashed {
				panic(r)
			}
		}
	}()
	failed := false
	for n, tool := range tools {
		next := w.step(n, tool)
		if next.Action == engine.Done {
			w.require(!slices.Contains(writeTools, next.Tool) || next.Tool == "upsert" || w.effects[n] == 1, "step %d is done, and had no effect", n)
			w.require((next.Tool != tool) == slices.ContainsFunc(next.Degraded, func(d failure.Degradation) bool { return d.Decision.Parent() == failure.Fallback }), "step %d by %s is degraded by %v", n, next.Tool, next.Degraded)
			continue
		}
		w.seen["stop"]++
		w.requireFullRecord(next.Failure)
		w.require(w.effects[n] == 0 || next.Failure.Record.Effect != failure.EffectNotOccurred, "step %d took effect, and its record denies it: %+v", n, next.Failure)
		if failed = true; !stubborn {
			break
		}
	}
	report := w.run.Finish(ctx, engine.Ending{Failed: failed})
	w.require((report.Status == failure.StatusSucceeded) == !failed, "the run is %s", report.Status)
	return false
}

// operate is an operator who answers some of the inbox, and truthfully.
func (w *world) operate() {
	for _, e := range w.open() {
		n, _ := jsontree.Parse(e.Brief.Arguments).Get("n").Int()
		choices := slices.DeleteFunc(e.Choices(), func(c store.Choice) bool {
			return c == store.Stop || c == store.Done && w.effects[int(n)] == 0 || c == store.NotDone && w.effects[int(n)] > 0
		})
		w.require(e.Brief.Summary != "" && e.Brief.Needs != "" && e.Brief.Silence != "", "an escalation with gaps: %+v", e)
		if chance(w.t, 70, "answers") {
			choice := pick(w.t, "choice", choices...)
			w.approved[int(n)] = w.approved[int(n)] || choice == store.Approve && e.Kind == store.KindApproval
			w.decide(e.ID, choice, "as you say")
			w.seen[string(choice)]++
		}
	}
}

func TestSimulation(t *testing.T) {
	seed(t, 600)
	test, seen := t, map[string]int{}
	simulate := func(t *rapid.T) {
		time.Sleep(time.Until(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)))
		yaml, l := generateContract(t)
		t.Log(yaml)
		w := &world{bench: newBench(t, yaml), t: t, limits: l, effects: map[int]int{}, keys: map[string]time.Time{}, approved: map[int]bool{}, seen: seen}
		tools := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(readTools, writeTools, []string{"undescribed", "small", "small"})), 1, 5).Draw(t, "tools")
		stubborn := chance(t, 30, "stubborn")
		for range rapid.IntRange(1, 4).Draw(t, "lives") {
			if w.task(tools, stubborn) {
				seen["crash"]++
				// The dead process's timers must not fire.
				w.kill()
				w.sleep(time.Minute)
			}
			w.operate()
			w.sleep(pick(t, "downtime", time.Second, time.Minute, 2*time.Hour))
			w.restart()
		}
		w.wantNoFinding()
		seen["case"]++
		if transcript.Wanted() {
			parts := slices.Concat(w.instructions, w.progress, []string{w.trace.String(), transcript.Ledger(w.store)})
			transcript.Save(test, fmt.Sprint(seen["case"]), strings.Join(parts, "\n"))
		}
	}
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, simulate) })
	for _, path := range []string{"retry", "fallback", "check", "keyed resend", "stop", "crash", "reduce_context", "mutate_prompt", "escalate_model", "decompose_task", "approve", "deny", "done", "not_done"} {
		if seen[path] == 0 && !t.Failed() {
			t.Errorf("no simulation took the path %q", path)
		}
	}
	t.Log(seen)
}

// seed makes a property test repeatable, unless the command line says otherwise.
func seed(t *testing.T, checks int) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": fmt.Sprint(checks), "rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Set(name, value); err != nil {
				t.Fatal(err)
			}
		}
	}
}
