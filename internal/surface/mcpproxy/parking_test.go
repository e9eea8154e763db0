package mcpproxy

import (
	"fmt"
	"testing"
	"time"
)

const (
	needsInput = `{"resultType":"input_required","inputRequests":{"k":{"method":"elicitation/create"}},"requestState":"s1"}`
	givesInput = `"inputResponses":{"k":{"action":"accept"}},"requestState":"s1","_meta":{` + modern + `}`
)

func TestInputContinuesTheSameAttempt(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, b *bench, client, server *wire) {
		client.send(toolCall(1, "send_email", `{"to":"a","cc":"é"}`, `"_meta":{`+modern+`}`))
		server.reply(needsInput)
		client.gets(answers(1, needsInput))
		for id := 2; id <= 3; id++ {
			time.Sleep(10 * time.Minute)
			continuation := toolCall(id, "send_email", `{"cc":"\u00e9","to":"a"}`, givesInput)
			client.send(continuation)
			server.gets(continuation)
			result := map[int]string{2: needsInput, 3: says("sent")}[id]
			server.send(answers(id, result))
			client.gets(answers(id, result))
		}
		client.hangUp()
		b.close()
		runs, _ := b.ledger.Runs(t.Context(), 10)
		effects, _ := b.ledger.Effects(t.Context(), runs[0].ID)
		if len(effects) != 1 || effects[0].Attempts != 1 || effects[0].State != "occurred" || !effects[0].Delivered {
			t.Errorf("the ledger holds %+v", effects)
		}
	})
}

func TestAContinuationKeepsItsKeyAndItsApproval(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, b *bench, client, server *wire) {
		client.send(toolCall(1, "charge", `{}`))
		key := lookUp(server.reply(needsInput), "params arguments key").Str()
		client.next()
		client.send(toolCall(2, "charge", `{}`, givesInput))
		server.reply(fails("HTTP 502"), "id=2", "params arguments key="+key)
		server.reply(says("charged"), "params requestState=s1", "params arguments key="+key)
		client.gets(answers(2, says("charged")))

		client.send(toolCall(3, "wire_money", `{"amount":900}`))
		b.decide(lookUp(client.next(), "why escalation_id").Str(), "approve", "")
		client.send(toolCall(4, "wire_money", `{"amount":900}`))
		server.reply(needsInput)
		client.next()
		client.send(toolCall(5, "wire_money", `{"amount":90000}`, givesInput))
		client.has("id=5", "why refused=true")
		client.send(toolCall(6, "wire_money", `{"amount":900}`, givesInput))
		server.has("id=6")
	})
}

func TestALostContinuationIsNotSentTwice(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "send_email", `{}`))
		server.reply(needsInput)
		client.next()
		client.send(toolCall(2, "send_email", `{}`, givesInput))
		server.reply(fails("HTTP 504"))
		client.has("why record effect=unknown")
		client.send(toolCall(3, "send_email", `{}`, givesInput))
		client.has("why refused=true")
		server.getsNothing()
	})
}

func TestInputThatNeverComesLeavesAWriteUnknown(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "send_email", `{}`))
		server.reply(needsInput)
		client.next()
		time.Sleep(time.Hour)
		client.send(toolCall(2, "send_email", `{}`))
		client.has("why refused=true", "why record effect=unknown")
	})
}

func TestACallThatTheProtocolTurnsAwayMayBeRepeated(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		for id, code := range []int{-32042, -32042, -32042, -32021, -32022} {
			client.send(toolCall(id, "send_email", `{}`))
			refusal := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"Authorization required","data":{}}}`, server.next().id, code)
			server.send(refusal)
			client.gets(refusal)
		}
		client.send(toolCall(9, "send_email", `{}`))
		server.has("id=9")
	})
}

func TestTasks(t *testing.T) {
	const (
		started       = `{"resultType":"task","taskId":"t1","status":"working","ttlMs":60000}`
		legacyStarted = `{"task":{"taskId":"t1","status":"working","ttl":60000}}`
	)
	type poll struct{ method, result string }
	cases := map[string]struct {
		handle string
		polls  []poll
		// repeat is what the same call then gets, or nothing if it is a new action.
		repeat []string
	}{
		"completed":        {started, []poll{{"tasks/get", `{"status":"working"}`}, {"tasks/get", `{"status":"completed","result":` + says("sent") + `}`}}, nil},
		"completed, error": {started, []poll{{"tasks/get", `{"status":"completed","result":` + fails("403 Forbidden") + `}`}}, []string{"why error_class=permission_denied", "why record effect=unknown"}},
		"failed":           {started, []poll{{"tasks/get", `{"status":"failed","error":{"code":-32603,"message":"boom"}}`}}, []string{"why record effect=unknown"}},
		"cancelled":        {started, []poll{{"tasks/get", `{"status":"cancelled"}`}}, []string{"why record effect=unknown"}},
		"still running":    {started, []poll{{"tasks/get", `{"status":"working"}`}}, []string{"why refused=true"}},
		"legacy":           {legacyStarted, []poll{{"tasks/get", `{"status":"completed"}`}, {"tasks/result", says("sent")}}, nil},
		"legacy unfetched": {legacyStarted, []poll{{"tasks/get", `{"status":"completed"}`}}, []string{"result content 0 text~took effect"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
				client.send(toolCall(1, "send_email", `{}`))
				server.reply(c.handle)
				client.gets(answers(1, c.handle))
				time.Sleep(5 * time.Minute)
				for i, poll := range c.polls {
					client.send(ask(10+i, poll.method, `{"taskId":"t1"}`))
					server.reply(poll.result)
					client.gets(answers(10+i, poll.result))
				}
				if client.send(toolCall(2, "send_email", `{}`)); c.repeat == nil {
					server.has("id=2")
					return
				}
				client.has(c.repeat...)
				server.getsNothing()
			})
		})
	}
}

func TestALegacyRequestForATaskIsRefusedWithAnError(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, _ *wire) {
		client.send(toolCall(1, "wire_money", `{"amount":900}`, `"task":{"ttl":1000}`))
		client.has("error code=-31002", "error message~waiting", "why waiting=true")
	})
}
