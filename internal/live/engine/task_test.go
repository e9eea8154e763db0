package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/judge/contract"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

// internal/testing/task follows a whole task through real processes. These are the rules that it does not reach.

func calling(tool, arguments string) engine.StepSpec {
	return engine.StepSpec{Tool: tool, Arguments: arguments, Tools: []string{"*"}}
}

// want makes a call, and checks what was sent and how it ended: "sent", "replayed" or the class of its failure.
func (b *bench) want(ending string, attempts int, call engine.StepSpec, outcomes ...engine.Outcome) []engine.Next {
	b.t.Helper()
	next, sent := b.do(call, append(outcomes, gives("done"))...)
	got := "sent"
	if next.Failure != nil && next.Action == engine.Stop {
		got = string(next.Failure.Class)
	} else if next.Replayed {
		got = "replayed"
	}
	if got != ending || len(sent) != attempts {
		b.t.Fatalf("%s %s: %s after %d attempts, and not %s after %d: %v\n%s", call.Tool, call.Arguments, got, len(sent), ending, attempts, next.Failure, b.story())
	}
	return sent
}

func (b *bench) wantInbox(kinds string) []store.Escalation {
	b.t.Helper()
	var got []string
	open := b.open()
	for _, e := range open {
		got = append(got, string(e.Kind))
	}
	if strings.Join(got, " ") != kinds {
		b.t.Fatalf("the inbox has %v, and not %q\n%s", got, kinds, b.story())
	}
	return open
}

// alongside is another process in the same run.
func (b *bench) alongside() *bench {
	other := &bench{t: b.t, contract: b.contract, store: b.store, random: b.random, options: b.options}
	other.options.Beside = true
	other.restart()
	return other
}

func TestAStepWaitsForTheOneBeforeIt(t *testing.T) {
	const ordered = `
tools: [{match: "screen*", effect: read}, {match: pay, effect: write, read_when: args.confirm == false}]
fail_closed_rules: [{required_step: [screen, screen_by_hand], before: [pay], arguments: {name: args.to}}]`
	runVirtual(t, "in any process, and for the same record", func(t *testing.T) {
		b := newBench(t, ordered)
		other := b.alongside()
		b.want("unsafe_action_blocked", 0, calling("pay", `{"to":"Ann"}`))
		b.want("sent", 1, calling("pay", `{"to":"Ann","confirm":false}`))
		other.want("sent", 1, calling("screen_by_hand", `{"name":"Ann"}`))
		b.want("unsafe_action_blocked", 0, calling("pay", `{"to":"Bob"}`))
		b.want("sent", 1, calling("pay", `{"to":"Ann"}`))
		b.kill()
		other.kill()
		b.wantNoFinding()
	})
	runVirtual(t, "and across a restart", func(t *testing.T) {
		b := newBench(t, ordered)
		b.want("sent", 1, calling("screen", `{"name":"Ann"}`))
		b.restart()
		b.want("sent", 1, calling("pay", `{"to":"Ann"}`))
		b.kill()
	})
}

func TestARequiredStepsFailureBindsEveryProcessAtOnce(t *testing.T) {
	runVirtual(t, "however lately it has read the run", func(t *testing.T) {
		b := newBench(t, "tools: [{match: screen, effect: read}, {match: pay, effect: write}]\nfail_closed_rules: [{required_step: screen}]")
		other := b.alongside()
		screening := other.run.Step(ctx, calling("screen", `{}`))
		screening.Begin(ctx)
		if watch, _ := b.run.WatchOnReply(ctx); watch == engine.Hold {
			t.Error("nothing has failed yet")
		}
		screening.End(ctx, fails(failure.PermissionDenied))
		b.want("unsafe_action_blocked", 0, calling("pay", `{}`))
		b.kill()
		other.kill()
	})
}

func TestAPreviewIsARead(t *testing.T) {
	runVirtual(t, "that is retried, needs no approval and leaves no effect", func(t *testing.T) {
		b := newBench(t, `tools: [{match: wipe, effect: irreversible, read_when: args.confirm == false, approval_when: true}]`)
		b.want("sent", 2, calling("wipe", `{"confirm":false}`), fails(failure.Timeout))
		b.want("approval_required", 0, calling("wipe", `{"confirm":true}`))
		b.want("approval_required", 0, calling("wipe", `{"confirm":"false"}`))
		if effects, _ := b.store.Effects(ctx, "run"); len(effects) > 0 {
			t.Errorf("the ledger has %+v", effects)
		}
		b.kill()
		b.wantNoFinding()
	})
}

func TestAFallbackGetsItsOwnArguments(t *testing.T) {
	runVirtual(t, "and is the same action when it is called directly", func(t *testing.T) {
		b := newBench(t, `
tools: [{match: pay, identity: {arguments: [invoice]}}, {match: pay_by_post, effect: write}]
fallback_rules: [{from: pay, to: pay_by_post, after_failures: 1, arguments: {reference: args.invoice, cents: args.amount * 100}}]`)
		unavailable := engine.Outcome{Failed: true, Class: failure.ToolUnavailable, Fate: contract.Skipped, Error: "no connection"}
		sent := b.want("sent", 2, calling("pay", `{"invoice":"A1","amount":3}`), unavailable)
		if last := sent[1]; last.Tool != "pay_by_post" || last.Arguments != `{"cents":300,"reference":"A1"}` {
			t.Errorf("%s got %s", last.Tool, last.Arguments)
		}
		if _, sent := b.do(calling("pay_by_post", `{"reference":"A1","cents":300}`), gives("paid")); len(sent) > 0 {
			t.Errorf("the invoice was paid again\n%s", b.story())
		}
		b.want("sent", 1, calling("pay_by_post", `{"reference":"A2","cents":300}`))
		b.kill()
	})
}

func TestAToolHasItsOwnTiming(t *testing.T) {
	runVirtual(t, "for attempts and between them", func(t *testing.T) {
		b := newBench(t, `tools: [{match: slow, effect: read, timeout: 7s, backoff: {initial: 40s}}, {match: quick, effect: read}]`)
		for tool, limit := range map[string]time.Duration{"slow": 7 * time.Second, "quick": 0} {
			began := time.Now()
			sent := b.want("sent", 2, calling(tool, `{}`), fails(failure.Timeout))
			if took := time.Since(began); sent[0].Timeout != limit || sent[1].Timeout != limit || (took > 10*time.Second) != (tool == "slow") {
				t.Errorf("%s took %s, with limits of %s and %s", tool, took, sent[0].Timeout, sent[1].Timeout)
			}
		}
		b.kill()
	})
}

func TestARunsCallsAreCapped(t *testing.T) {
	runVirtual(t, "over all its processes, until a person renews it", func(t *testing.T) {
		b := newBench(t, "tools: [{match: get, effect: read}, {match: pay, effect: write}]\nbudget: {max_run_calls: 3}")
		other := b.alongside()
		b.want("sent", 2, calling("get", `{"id":1}`), fails(failure.Timeout))
		b.sleep(time.Second)
		other.want("sent", 1, calling("get", `{"id":2}`))
		b.sleep(time.Second)
		b.want("quota_exhausted", 0, calling("pay", `{}`))
		other.want("quota_exhausted", 0, calling("get", `{"id":3}`))
		b.want("sent", 1, engine.StepSpec{Tool: "main", Model: true, Hash: "the answer"})
		b.decide(b.wantInbox("failure")[0].ID, store.Retry, "")
		b.want("sent", 1, calling("pay", `{}`))
		b.kill()
		other.kill()
		b.wantNoFinding()
	})
}

func TestAnEarlierWriteSettlesNoLaterOne(t *testing.T) {
	runVirtual(t, "when a rerun replays it", func(t *testing.T) {
		b := newBench(t, `tools: [{match: send, effect: write}]`)
		b.want("sent", 1, calling("send", `{}`))
		b.want("timeout", 1, calling("send", `{}`), fails(failure.Timeout))
		b.decide(b.wantInbox("unknown_effect")[0].ID, store.NotDone, "")
		b.kill()
		b.restart()
		b.want("replayed", 0, calling("send", `{}`))
		if story := b.story(); strings.Contains(story, "effect=occurred") || strings.Contains(story, "got past") {
			t.Errorf("the trace says that the second took effect\n%s", story)
		}
		b.want("sent", 1, calling("send", `{}`))
		b.kill()
	})
}

const undoable = `
tools:
  - {match: book, effect: write, undo: {tool: unbook, arguments: {booking: result.id}}}
  - {match: unbook, effect: write}
  - {match: pay, effect: write}`

// stopHalfDone makes bookings, and then fails to pay.
func (b *bench) stopHalfDone(bookings int) {
	for i := range bookings {
		b.want("sent", 1, calling("book", fmt.Sprintf(`{"room":%d}`, i)), gives(fmt.Sprintf(`{"id":"B%d"}`, i)))
	}
	b.want("permission_denied", 1, calling("pay", `{}`), fails(failure.PermissionDenied))
	b.run.Finish(ctx, engine.Ending{Failed: true})
}

func (b *bench) approveCleanup() {
	for _, e := range b.open() {
		if e.Kind == store.KindCleanup {
			b.decide(e.ID, store.Approve, "")
		}
	}
}

func (b *bench) undos(caller store.Caller) []engine.Undo {
	undos, err := b.guard.Undos(ctx, caller)
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	return undos
}

func (b *bench) wantUndo(ending string, attempts int, undo engine.Undo, outcomes ...engine.Outcome) {
	b.t.Helper()
	b.run = b.guard.Run(ctx, undo.Run)
	defer b.run.Finish(ctx, engine.Ending{})
	b.want(ending, attempts, undo.Step, outcomes...)
}

func TestAnUndo(t *testing.T) {
	runVirtual(t, "needs an approval, goes latest first and is made once", func(t *testing.T) {
		b := newBench(t, undoable)
		b.stopHalfDone(2)
		if due := b.undos(""); len(due) > 0 {
			t.Fatalf("nobody has approved %+v", due)
		}
		b.approveCleanup()
		due := b.undos("")
		if len(due) != 2 || due[0].Step.Arguments != `{"booking":"B1"}` || due[1].Step.Arguments != `{"booking":"B0"}` {
			t.Fatalf("%+v", due)
		}
		b.wantUndo("sent", 1, due[0])
		b.wantUndo("replayed", 0, due[0])
		if left := b.undos(""); len(left) != 1 {
			t.Errorf("%+v are left", left)
		}
		b.kill()
	})
	runVirtual(t, "is only the call that was approved, by the write's own caller", func(t *testing.T) {
		b := newBench(t, undoable)
		b.options.Caller = "owner"
		b.restart()
		b.stopHalfDone(1)
		b.approveCleanup()
		if due := b.undos("stranger"); len(due) > 0 {
			t.Errorf("a stranger is offered %+v", due)
		}
		for _, change := range []func(*engine.Undo){
			func(u *engine.Undo) { u.Step.Arguments = `{"booking":"B9"}` },
			func(u *engine.Undo) { u.Step.Tool = "pay" },
			func(u *engine.Undo) { u.Run.ID = "another" },
		} {
			undo := b.undos("owner")[0]
			change(&undo)
			b.run = b.guard.Run(ctx, undo.Run)
			b.want("cancelled", 0, undo.Step)
		}
		b.kill()
	})
	runVirtual(t, "whose reply is lost is not sent again", func(t *testing.T) {
		b := newBench(t, undoable)
		b.stopHalfDone(1)
		b.approveCleanup()
		undo := b.undos("")[0]
		b.wantUndo("timeout", 1, undo, fails(failure.Timeout))
		b.wantUndo("timeout", 0, undo)
		b.decide(b.wantInbox("unknown_effect cleanup failure")[0].ID, store.Done, "")
		b.wantInbox("failure")
		b.kill()
	})
	runVirtual(t, "holds up the write, and is dropped if that was only to be let stand", func(t *testing.T) {
		b := newBench(t, undoable)
		b.stopHalfDone(1)
		b.approveCleanup()
		undo := b.undos("")[0]
		b.restart()
		b.want("conflict", 0, calling("book", `{"room":0}`))
		b.decide(b.wantInbox("cleanup failure")[0].ID, store.Dismiss, "")
		b.want("replayed", 0, calling("book", `{"room":0}`))
		b.wantUndo("cancelled", 0, undo)
		b.kill()
	})
	runVirtual(t, "that the run makes itself closes the entry", func(t *testing.T) {
		b := newBench(t, undoable)
		b.want("sent", 1, calling("book", `{"room":1}`), gives(`{"id":"B1"}`))
		b.want("permission_denied", 1, calling("pay", `{}`), fails(failure.PermissionDenied))
		b.want("sent", 1, calling("unbook", `{"booking":"B2"}`))
		b.wantInbox("cleanup failure")
		b.want("sent", 1, calling("unbook", `{"booking":"B1"}`))
		b.wantInbox("failure")
		b.kill()
	})
}
