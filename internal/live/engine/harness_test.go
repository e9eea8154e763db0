package engine_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/jsontree"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
	"github.com/setback-dev/setback/internal/offline/audit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// bench is a guard and a ledger that outlives it. It needs the virtual clock of a synctest bubble.
type bench struct {
	t        tester
	contract *contract.Contract
	store    store.Store
	trace    bytes.Buffer
	guard    *engine.Guard
	run      *engine.Run
	options  engine.RunOptions
	progress []string
	random   *rand.Rand
}

var ctx = context.Background()

func newBench(t tester, yaml string) *bench {
	t.Helper()
	c, err := contract.Parse("contract", []byte("version: 1\n"+yaml))
	if err != nil {
		t.Fatalf("%v in\n%s", err, yaml)
	}
	b := &bench{t: t, contract: c, random: rand.New(rand.NewPCG(1, 2))}
	b.store, b.options.ID = store.NewMemory(time.Now), "run"
	b.restart()
	return b
}

// restart is a new process on the same ledger.
func (b *bench) restart() {
	b.guard = engine.New(engine.Options{
		Contract: b.contract, Store: b.store, Trace: &b.trace, Rand: b.random.Float64,
		OnProgress: func(p engine.Progress) { b.progress = append(b.progress, p.Text) },
		OnError:    func(err error) { b.t.Fatalf("OnError: %v", err) },
	})
	b.run = b.guard.Run(ctx, b.options)
}

// sleep lets the timers that fall due finish.
func (b *bench) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func runVirtual(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// do drives a call. The outcomes answer attempts and status checks in turn, and the last one repeats.
func (b *bench) do(call engine.StepSpec, outcomes ...engine.Outcome) (next engine.Next, sent []engine.Next) {
	next = b.run.Step(ctx, call).Drive(ctx, engine.Driver{Send: func(_ context.Context, n *engine.Next) engine.Outcome {
		sent = append(sent, *n)
		b.sleep(10 * time.Millisecond)
		return outcomes[min(len(sent), len(outcomes))-1]
	}})
	return next, sent
}

func (b *bench) open() []store.Escalation {
	b.t.Helper()
	list, err := b.store.Escalations(ctx, store.Filter{OnlyOpen: true})
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	return list
}

func (b *bench) decide(id string, choice store.Choice, text string) {
	b.t.Helper()
	if _, err := b.store.Decide(ctx, id, store.Decision{Choice: choice, By: "operator", Text: text}); err != nil {
		b.t.Fatalf("%s: %v", choice, err)
	}
}

// audit reads the trace back and judges each run in it.
func (b *bench) audit() (results []*audit.Run) {
	b.t.Helper()
	var runs []*trace.Run
	for line := range strings.Lines(b.trace.String()) {
		event := jsontree.Parse(line)
		if trace.TypeOf(event) == trace.RunStart && (len(runs) == 0 || !event.Get("resumed").True()) {
			runs = append(runs, &trace.Run{ID: event.Get("run_id").Str()})
		}
		if complaints := runs[len(runs)-1].Append(event); !event.Exists() || len(complaints) > 0 {
			b.t.Fatalf("the trace has a bad line: %v\n%s", complaints, line)
		}
	}
	for _, run := range runs {
		results = append(results, audit.Audit(b.contract, run, audit.Options{}))
	}
	return results
}

func (b *bench) findings() (rules []string) {
	for _, run := range b.audit() {
		for _, f := range run.Findings {
			rules = append(rules, f.Rule)
		}
	}
	return rules
}

func (b *bench) wantNoFinding() {
	b.t.Helper()
	for _, run := range b.audit() {
		for _, f := range run.Findings {
			b.t.Fatalf("the audit finds %s at %s: %s\n%s", f.Rule, f.EventID, f.Why, b.story())
		}
	}
}

// story is the trace, short enough to read.
func (b *bench) story() string {
	var out strings.Builder
	for line := range strings.Lines(b.trace.String()) {
		e := jsontree.Parse(line)
		fmt.Fprintf(&out, "%-12.12s %s", e.Get("time").Str()[len("2026-01-01T"):], e.Get("type").Str())
		for _, name := range []string{"id", "name", "model", "step", "result", "after_event_id", "decision", "attempt", "max_attempts", "effect", "renews", "status", "resumed", "text"} {
			if field := e.Get(name); field.Exists() {
				fmt.Fprintf(&out, " %s=%.90s", name, field.Text())
			}
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func fails(class failure.Class) engine.Outcome {
	return engine.Outcome{Failed: true, Class: class, Error: "it failed"}
}

func gives(output string) engine.Outcome { return engine.Outcome{Output: output} }

func subject(tool string) contract.Subject { return contract.Subject{Name: tool} }

// kill stops the guard's timers, as the end of its process would.
func (b *bench) kill() {
	b.t.Helper()
	if err := b.guard.Close(); err != nil {
		b.t.Fatalf("%v", err)
	}
}
