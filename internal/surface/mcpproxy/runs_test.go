package mcpproxy

import (
	"fmt"
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

const replayed = "result _meta " + metaReplayed + "=true"

func inRun(id int, run string) string {
	return toolCall(id, "send_email", `{}`, fmt.Sprintf(`"_meta":{%q:%q}`, metaRun, run))
}

func (b *bench) wantEffects(run string, want int) {
	b.t.Helper()
	if effects, err := b.ledger.Effects(b.t.Context(), run); len(effects) != want || err != nil {
		b.t.Errorf("run %s has %d effects, and not %d: %v", run, len(effects), want, err)
	}
}

func TestACallsOwnNameComesBeforeTheProxys(t *testing.T) {
	onVirtualClock(t, shop, Options{Run: "default"}, func(_ *testing.T, b *bench, client, server *wire) {
		for _, call := range []string{inRun(1, "own"), toolCall(2, "send_email", `{}`)} {
			client.send(call)
			server.reply(says("sent"))
			client.next()
		}
		b.wantEffects("own", 1)
		b.wantEffects("default", 1)
		client.send(inRun(3, "two\nlines"))
		client.has("error message~control characters")
		server.getsNothing()
	})
}

func TestEachTraceMayMakeTheSameWrite(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, b *bench, client, server *wire) {
		for i := range 3 {
			traceID := fmt.Sprintf("%032x", i+1)
			client.send(toolCall(i, "send_email", `{}`, `"_meta":{"traceparent":"00-`+traceID+`-00f067aa0ba902b7-01"}`))
			server.reply(says("sent"))
			client.next()
			b.wantEffects(traceID, 1)
		}
	})
}

func TestACodingAgentsSessionIsARun(t *testing.T) {
	for meta, effects := range map[string]int{
		`"claudecode/toolUseId":"toolu_1"`: 1, `"x-codex-turn-metadata":{"session_id":"session"}`: 1, `"another/agent":true`: 0,
	} {
		onVirtualClock(t, shop, Options{ClaudeSession: "session"}, func(_ *testing.T, b *bench, client, server *wire) {
			client.send(toolCall(1, "send_email", `{}`, `"_meta":{`+meta+`}`))
			server.reply(says("sent"))
			client.next()
			b.wantEffects("session", effects)
		})
	}
}

func TestASessionIsReplayedOnlyWhileItIsHalted(t *testing.T) {
	const denied = shop + "classify: [{when: 'result.error == \"denied\"', error_class: permission_denied}]"
	onVirtualClock(t, denied, Options{ClaudeSession: "session"}, func(_ *testing.T, b *bench, client, server *wire) {
		mail := func(to string) {
			client.send(toolCall(1, "send_email", `{"to":"`+to+`"}`, `"_meta":{"claudecode/toolUseId":"1"}`))
		}
		for range 2 {
			mail("a")
			server.reply(says("sent"))
			client.next()
			time.Sleep(time.Minute)
			client.hangUp()
			client, server = b.client(), b.server()
		}
		mail("b")
		server.reply(fails("denied"))
		client.next()
		mail("a")
		client.has(replayed)
	})
}

func TestANewSessionResumesANamedRun(t *testing.T) {
	onVirtualClock(t, shop, Options{Run: "task"}, func(_ *testing.T, b *bench, client, server *wire) {
		for id := range 2 {
			client.send(toolCall(id, "send_email", `{}`))
			server.reply(says(fmt.Sprint("sent ", id)))
			client.next()
		}
		time.Sleep(time.Minute)
		client.hangUp()

		client, server = b.client(), b.server()
		for id := range 2 {
			client.send(toolCall(id, "send_email", `{}`))
			client.has(replayed, fmt.Sprint("result content 0 text=sent ", id))
		}
		client.send(toolCall(2, "send_email", `{}`))
		server.reply(says("sent 2"))
		client.next()
		b.wantEffects("task", 3)
	})
}

func TestWithoutASessionOnlyAGreetingTellsARerunFromASecondWrite(t *testing.T) {
	server := newSite(t)
	client := newBench(t, shop, nil, Options{Upstream: server.url}).browser("Setback-Run: task")
	sent := func() {
		t.Helper()
		page := client.post(toolCall(1, "send_email", `{}`))
		server.next("POST", "method=tools/call").result(says("sent"))
		page.has(200, "result content 0 text=sent")
	}
	sent()
	client.post(toolCall(1, "send_email", `{}`)).has(200, replayed)

	for range 2 {
		page := client.post(initialize)
		server.next("POST", "method=initialize").result(`{}`)
		page.has(200)
		client.post(toolCall(1, "send_email", `{}`)).has(200, replayed)
	}
	sent()
}

func TestAHeaderNamesTheRunOfALocalServersCall(t *testing.T) {
	b := newBench(t, shop, nil, Options{})
	page := b.browser("Setback-Run: task").modern(toolCall(1, "send_email", `{}`, `"_meta":{`+modern+`}`))
	b.server().reply(says("sent"))
	page.has(200)
	b.wantEffects("task", 1)
}

func TestAnotherTaskIsHeldOnlyByDoubt(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(inRun(1, "first"))
		server.reply(says("sent"))
		client.next()
		client.send(cancellation("1", "gave up").text, inRun(2, "second"))
		server.reply(fails("the mail server timed out"), "id=2")
		client.next()
		client.send(inRun(3, "third"))
		client.has("why record effect=unknown")
		server.getsNothing()
	})
}

func TestAnApprovalIsOneTasks(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, b *bench, client, server *wire) {
		wire := func(id int, run string) {
			client.send(toolCall(id, "wire_money", `{"amount":900}`, fmt.Sprintf(`"_meta":{%q:%q}`, metaRun, run)))
		}
		wire(1, "first")
		request := lookUp(client.next(), "why escalation_id").Text()
		if _, err := b.ledger.Decide(t.Context(), request, store.Decision{Choice: store.Approve, By: "on-call"}); err != nil {
			t.Fatal(err)
		}
		wire(2, "second")
		client.has("why error_class=approval_required")
		wire(3, "first")
		server.has("id=3")
	})
}

func TestAToolsTimeoutEndsItsAttempt(t *testing.T) {
	onVirtualClock(t, "tools: [{match: send_email, effect: write, timeout: 3s}]", Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		began := time.Now()
		client.send(toolCall(1, "send_email", `{}`))
		server.has("id=1")
		if client.has("why error_class=timeout", "why record effect=unknown"); time.Since(began) != 3*time.Second {
			t.Errorf("it took %s", time.Since(began))
		}
	})
}

func TestAToolIsGivenThePersonsAnswer(t *testing.T) {
	const asks = "tools: [{match: ship, effect: write}]\nclassify: [{tool: ship, when: 'string(result.output).contains(\"dock?\")', error_class: missing_information}]"
	onVirtualClock(t, asks, Options{Run: "task"}, func(t *testing.T, b *bench, client, server *wire) {
		client.send(toolCall(1, "ship", `{}`))
		server.reply(says("Which dock?"))
		question := lookUp(client.next(), "why escalation_id").Text()
		if _, err := b.ledger.Decide(t.Context(), question, store.Decision{Choice: store.Answer, By: "on-call", Text: "Dock 4"}); err != nil {
			t.Fatal(err)
		}
		client.send(toolCall(2, "ship", `{}`))
		server.reply(says("shipped"), "params _meta dev.setback/answer=Dock 4")
		client.has("result content 0 text=shipped")
	})
}
