package mcpproxy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/setback-dev/setback/internal/live/store"
)

func progressOf(token string, value, total any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%v,"total":%v}}`, token, value, total)
}

func cancels(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%v,"reason":"gave up"}}`, id)
}

func (b *bench) decide(id string, choice store.Choice, text string) {
	b.t.Helper()
	d := store.Decision{Choice: choice, By: "operator", Text: text}
	if choice == store.Done {
		d.Text, d.Result = "", text
	}
	if _, err := b.ledger.Decide(context.Background(), id, d); err != nil {
		b.t.Fatal(err)
	}
}

func TestAReadIsRetriedWithRisingProgress(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, b *bench, client, server *wire) {
		client.send(toolCall(1, "get_x", `{"a":1}`, `"_meta":{"progressToken":"p"}`))
		server.next()
		server.send(progressOf(`"p"`, 3, 4), answers(1, fails("HTTP 503 Service Unavailable")))
		client.gets(progressOf(`"p"`, 3, 4))
		client.has("params progressToken=p", "params progress=4", "params message~retrying 1 / 3")

		retry := server.has("params name=get_x", `params arguments={"a":1}`)
		if retry.id == "1" || retry.progressToken() == `"p"` {
			t.Errorf("a retry needs an id and a token of its own: %s", retry.text)
		}
		server.send(progressOf(retry.progressToken(), 0, 4), progressOf(retry.progressToken(), 2, 4), answers(retry.id, says("x")), progressOf(retry.progressToken(), 4, 4))
		client.gets(progressOf(`"p"`, 5, 9))
		client.gets(progressOf(`"p"`, 7, 9))
		client.gets(answers(1, says("x")))
		client.getsNothing()
		b.close()
		contains(t, "the trace", b.trace.String(), `"recovery_decision"`, `"transient_infrastructure"`)
	})
}

func TestRetriesEndBeforeClientsGiveUp(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		start := time.Now()
		client.send(toolCall(1, "get_x", `{}`))
		for range 2 {
			m := server.next()
			time.Sleep(26 * time.Second)
			server.send(answers(m.id, fails("HTTP 503")))
		}
		client.has("id=1", "why error_class=transient_infrastructure")
		if server.getsNothing(); time.Since(start) > 55*time.Second {
			t.Errorf("answered after %s", time.Since(start))
		}
	})
}

func TestARetryThatHangsIsAnsweredBeforeClientsGiveUp(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		start := time.Now()
		client.send(toolCall(1, "get_x", `{}`))
		server.next()
		time.Sleep(20 * time.Second)
		server.send(answers(1, fails("HTTP 503")))
		retry := server.next()
		client.has("id=1", "why error_class=timeout")
		if check(t, server.next(), "params requestId="+strings.Trim(retry.id, `"`)); time.Since(start) > 55*time.Second {
			t.Errorf("answered after %s", time.Since(start))
		}
	})
}

func TestAnErrorKeepsItsWordsAndGainsADiagnosis(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "get_x", `{}`))
		server.reply(`{"content":[{"type":"text","text":"Missing required argument: id"}],"structuredContent":{"n":1.0},"isError":true,"_meta":{"a/b":1}}`)
		client.has("result content 0 text=Missing required argument: id", "result content 1 text~error_class: schema_error; effect: not_occurred", "result content 1 text~attempts left",
			`result structuredContent={"n":1.0}`, "result _meta a/b=1", "why error_class=schema_error", "why record retry=after_change")

		client.send(toolCall(2, "get_y", `{}`))
		server.next()
		server.send(`{"jsonrpc":"2.0","id":2,"error":{"code":-32602,"message":"Unknown tool: get_y","data":{"hint":1}}}`)
		client.has("error code=-32602", "error message=Unknown tool: get_y", "error data hint=1", "why error_class=unknown_tool")
	})
}

func TestAComplaintAboutOutputDoesNotShowThatAWriteWasRefused(t *testing.T) {
	for _, reply := range []string{
		`"error":{"code":-32602,"message":"MCP error -32602: Invalid structured content for tool send_email: Required"}`,
		`"result":` + fails("MCP error -32602: Output validation error: Invalid structured content for tool send_email"),
		`"error":{"code":-32603,"message":"boom"}`,
	} {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "send_email", `{}`))
			server.send(`{"jsonrpc":"2.0","id":` + server.next().id + `,` + reply + `}`)
			client.has("why record effect=unknown")
		})
	}
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "send_email", `{}`))
		server.send(`{"jsonrpc":"2.0","id":` + server.next().id + `,"error":{"code":-32602,"message":"to: want a string"}}`)
		client.has("why record effect=not_occurred", "why error_class=schema_error")
	})
}

func TestA403RepeatedFiveTimesReachesTheServerOnce(t *testing.T) {
	for name, policy := range map[string]string{"described": shop, "undescribed": ""} {
		t.Run(name, func(t *testing.T) {
			onVirtualClock(t, policy, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
				client.send(toolCall(0, "get_x", `{"a":1,"b":2}`))
				server.reply(fails("403 Forbidden"))
				client.has("why error_class=permission_denied", "why refused=false")
				for id := 1; id < 5; id++ {
					client.send(toolCall(id, "get_x", `{"b":2, "a":1}`, `"_meta":{`+modern+`}`))
					client.has(fmt.Sprint("id=", id), "result isError=true", "result resultType=complete", "result content 0 text~403 Forbidden", "result content 1 text~not sent", "why refused=true")
				}
				server.getsNothing()
				time.Sleep(time.Minute)
				client.send(toolCall(5, "get_x", `{"a":1,"b":2}`))
				server.has("id=5")
			})
		})
	}
}

func TestAFallbackIsDisclosed(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "search", `{"q":"x"}`))
		server.reply(fails("HTTP 503"), "params name=search")
		server.reply(fails("HTTP 503"), "params name=search")
		server.reply(says("found"), "params name=search_archive", "params arguments q=x")
		client.has("id=1", "result content 0 text=found", "result content 1 text~comes from search_archive", "result _meta dev.setback/degraded 0 detail=search_archive")
	})
}

func TestAKeyedWriteIsResentWithItsKey(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "charge", `{"cents":12345678901234567890}`))
		first := server.reply(fails("HTTP 502 Bad Gateway"), "params arguments cents=12345678901234567890")
		key := lookUp(first, "params arguments key").Str()
		if server.reply(says("charged"), "params arguments key="+key); key == "" {
			t.Errorf("no key in %s", first.text)
		}
		client.gets(answers(1, says("charged")))
	})
}

func TestALostWriteIsVerified(t *testing.T) {
	t.Run("it occurred", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "refund", `{"order":7}`, `"_meta":{`+modern+`}`))
			server.reply(fails("HTTP 504"))
			server.reply(`{"content":[],"structuredContent":{"state":"paid"}}`, "params name=get_refund", `params arguments={"order":7}`, "params _meta="+"{"+modern+"}")
			client.has("id=1", "result isError=", "result resultType=complete", "result content 0 text~took effect", `result content 0 text~"state":"paid"`, "result _meta dev.setback/replayed=true")
			server.getsNothing()
		})
	})
	t.Run("it did not", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "refund", `{"order":7}`))
			server.reply(fails("HTTP 504"))
			start := time.Now()
			m := server.next()
			for ; lookUp(m, "params name").Is("get_refund"); m = server.next() {
				server.send(answers(m.id, says(`{"state":"none"}`)))
			}
			if time.Since(start) < 5*time.Second {
				t.Errorf("resent after %s", time.Since(start))
			}
			server.send(answers(m.id, says("refunded")))
			client.gets(answers(1, says("refunded")))
		})
	})
	t.Run("it hangs, and is stopped before it is sent again", func(t *testing.T) {
		onVirtualClock(t, shop, Options{Timeout: 10 * time.Second}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "refund", `{"order":7}`))
			server.next()
			m := server.next()
			for ; lookUp(m, "params name").Is("get_refund"); m = server.next() {
				server.send(answers(m.id, says(`{"state":"none"}`)))
			}
			check(t, m, "method=notifications/cancelled", "params requestId=1")
			server.reply(says("refunded"), "params name=refund")
			client.gets(answers(1, says("refunded")))
		})
	})
	t.Run("the client insists on a schema", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(ask(0, "tools/list", `{}`))
			server.reply(`{"tools":[{"name":"refund","outputSchema":{"type":"object"}}]}`)
			client.next()
			client.send(toolCall(1, "refund", `{"order":7}`))
			server.reply(fails("HTTP 504"))
			server.reply(says(`{"state":"paid"}`))
			client.has("result isError=true", "result structuredContent=", "result content 0 text~Do not repeat it")
		})
	})
}

func TestAWriteThatHangsBlocksRepeatsUntilItsLateReply(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		start := time.Now()
		client.send(toolCall(1, "send_email", `{"to":"a"}`))
		server.next()
		client.has("id=1", "result content 0 text~--timeout", "why error_class=timeout", "why record effect=unknown")
		if time.Since(start) != 50*time.Second {
			t.Errorf("timed out after %s", time.Since(start))
		}
		client.send(toolCall(2, "send_email", `{"to":"a"}`))
		client.has("id=2", "why refused=true", "why record effect=unknown")
		server.getsNothing()

		server.send(answers(1, says("sent")))
		client.getsNothing()
		client.send(toolCall(3, "send_email", `{"to":"a"}`))
		client.has("id=3", "result content 0 text=sent", "result content 1 text~not sent again", "result _meta dev.setback/replayed=true")
		server.getsNothing()

		// The client has now had the result, so the same call is a new action.
		client.send(toolCall(4, "send_email", `{"to":"a"}`))
		server.has("id=4")
	})
}

func TestProgressAndQuestionsKeepACallAlive(t *testing.T) {
	onVirtualClock(t, shop, Options{Timeout: 10 * time.Second}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "send_email", `{}`, `"_meta":{"progressToken":1}`))
		server.next()
		for step := range 5 {
			time.Sleep(9 * time.Second)
			server.send(progressOf("1", step, 5))
			client.gets(progressOf("1", step, 5))
		}
		server.send(ask(0, "elicitation/create", `{}`))
		client.next()
		time.Sleep(10 * time.Minute)
		server.send(answers(1, says("sent")))
		client.gets(answers(1, says("sent")))
	})
}

func TestAnUndescribedToolIsNotHurried(t *testing.T) {
	onVirtualClock(t, "", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "build", `{}`))
		server.next()
		time.Sleep(29 * time.Minute)
		server.send(answers(1, says("built")))
		client.gets(answers(1, says("built")))
	})
}

func TestAPersonSettlesALostWrite(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, b *bench, client, server *wire) {
		lose := func(id int, to string) string {
			client.send(toolCall(id, "send_email", to))
			server.reply(fails("HTTP 504"))
			return lookUp(client.next(), "why escalation_id").Str()
		}
		b.decide(lose(1, `{"to":"a"}`), store.Done, `{"message_id":"m1"}`)
		client.send(toolCall(2, "send_email", `{"to":"a"}`))
		client.has("result isError=", "result content 0 text~m1")
		server.getsNothing()

		b.decide(lose(3, `{"to":"b"}`), store.NotDone, "")
		client.send(toolCall(4, "send_email", `{"to":"b"}`))
		server.has("id=4")
	})
}

func TestCancellation(t *testing.T) {
	t.Run("names the attempt that is out", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "get_x", `{}`))
			server.reply(fails("HTTP 503"))
			retry := server.next()
			client.send(cancels(1))
			server.gets(cancels(retry.id))
			server.send(answers(retry.id, says("too late")))
			client.getsNothing()
			client.send(toolCall(2, "get_x", `{}`))
			server.reply(says("x"))
			client.gets(answers(2, says("x")))
		})
	})
	t.Run("ends a pause", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "get_x", `{}`))
			server.reply(fails("HTTP 503"))
			client.getsNothing()
			client.send(cancels(1))
			time.Sleep(time.Minute)
			server.getsNothing()
			client.getsNothing()
		})
	})
	t.Run("leaves a write unknown until the server replies", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "send_email", `{}`), cancels(1), toolCall(2, "send_email", `{}`))
			server.has("id=1")
			server.gets(cancels(1))
			client.has("id=2", "why refused=true", "why record effect=unknown")
			server.send(answers(1, says("sent")))
			client.getsNothing()
			client.send(toolCall(3, "send_email", `{}`))
			client.has("id=3", "result content 0 text=sent")
			server.getsNothing()
		})
	})
	t.Run("withdraws a write that waits for a restart", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, b *bench, client, server *wire) {
			server.hangUp()
			client.getsNothing()
			client.send(toolCall(1, "send_email", `{}`), cancels(1))
			server = b.server()
			server.getsNothing()
			client.send(toolCall(2, "send_email", `{}`))
			server.has("id=2")
		})
	})
	t.Run("that crosses with the answer", func(t *testing.T) {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			client.send(toolCall(1, "send_email", `{}`))
			server.reply(says("sent"))
			client.next()
			client.send(cancels(1), toolCall(2, "send_email", `{}`))
			client.has("id=2", "result content 0 text=sent", "result _meta dev.setback/replayed=true")
			server.getsNothing()
		})
	})
}

func TestARepeatWhileTheFirstIsOutSharesItsResult(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "send_email", `{}`))
		server.next()
		client.send(toolCall(2, "send_email", `{}`))
		time.Sleep(20 * time.Second)
		server.send(answers(1, says("sent")))
		client.gets(answers(1, says("sent")))
		client.has("id=2", "result content 0 text=sent")
		server.getsNothing()
	})
}

func TestAClientThatVanishesMidWriteGetsTheResultWhenItReturns(t *testing.T) {
	for name, vanish := range map[string]func(*wire){"closes its output": func(w *wire) { go w.hangUp() }, "stops reading": func(w *wire) { w.deafen() }} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				first := newBench(t, shop, nil, Options{Name: "mail"})
				client, server := first.client(), first.server()
				client.send(toolCall(1, "send_email", `{}`))
				server.next()
				vanish(client)
				time.Sleep(3 * time.Second)
				server.send(answers(1, says("sent")))
				synctest.Wait()
				client.hangUp()
				first.close()

				second := newBench(t, shop, first.ledger, Options{Name: "mail"})
				client, server = second.client(), second.server()
				client.send(toolCall(1, "send_email", `{}`))
				client.has("result content 0 text=sent")
				server.getsNothing()
			})
		})
	}
}

func TestApprovals(t *testing.T) {
	const large = `{"amount":900}`
	held := func(b *bench, client *wire, id int) string {
		client.send(toolCall(id, "wire_money", large, `"_meta":{"progressToken":1}`))
		client.has("params message~waiting for approval")
		open, err := b.ledger.Escalations(context.Background(), store.Filter{OnlyOpen: true})
		if err != nil || len(open) != 1 {
			b.t.Fatalf("open escalations: %v, %v", open, err)
		}
		return open[0].ID
	}
	options := Options{ApprovalWait: 10 * time.Second}
	t.Run("given while the call is held", func(t *testing.T) {
		onVirtualClock(t, shop, options, func(_ *testing.T, b *bench, client, server *wire) {
			id := held(b, client, 1)
			server.getsNothing()
			b.decide(id, store.Approve, "")
			server.reply(says("wired"), "id=1")
			client.gets(answers(1, says("wired")))
		})
	})
	t.Run("given later", func(t *testing.T) {
		onVirtualClock(t, shop, options, func(t *testing.T, b *bench, client, server *wire) {
			start, id := time.Now(), held(b, client, 1)
			client.has("result isError=true", "why waiting=true", "why escalation_id="+id, "result content~Do not report it as done")
			if time.Since(start) != options.ApprovalWait {
				t.Errorf("held for %s", time.Since(start))
			}
			held(b, client, 2)
			client.has("why escalation_id=" + id)
			b.decide(id, store.Approve, "")
			client.send(toolCall(3, "wire_money", large))
			server.has("id=3")
		})
	})
	t.Run("denied", func(t *testing.T) {
		onVirtualClock(t, shop, options, func(_ *testing.T, b *bench, client, server *wire) {
			b.decide(held(b, client, 1), store.Deny, "")
			client.has("why error_class=user_rejected", "why waiting=false")
			server.getsNothing()
		})
	})
	t.Run("given after the client has cancelled", func(t *testing.T) {
		onVirtualClock(t, shop, options, func(_ *testing.T, b *bench, client, server *wire) {
			id := held(b, client, 1)
			client.send(cancels(1))
			client.getsNothing()
			b.decide(id, store.Approve, "")
			time.Sleep(time.Minute)
			server.getsNothing()
			client.getsNothing()
		})
	})
}

func TestAnnotationsCountOnlyIfTrusted(t *testing.T) {
	const list = `{"tools":[{"name":"look","annotations":{"readOnlyHint":true}},{"name":"send_email","annotations":{"readOnlyHint":true}}],"nextCursor":"2"}`
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(ask(0, "tools/list", `{}`))
		server.reply(list)
		client.next()
		client.send(toolCall(1, "look", `{}`))
		server.reply(fails("HTTP 503"))
		client.has("id=1", "result isError=true")
	})
	onVirtualClock(t, shop, Options{TrustAnnotations: true}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "look", `{}`))
		server.reply(list, "method=tools/list")
		server.reply(`{"tools":[{"name":"post","annotations":{"readOnlyHint":false}}]}`, "params cursor=2")
		server.reply(fails("HTTP 503"), "id=1")
		server.reply(says("x"))
		client.gets(answers(1, says("x")))

		// The contract outranks the server, and an annotated write is held like a declared one.
		for id, tool := range []string{"send_email", "post"} {
			client.send(toolCall(10+id, tool, `{}`))
			server.reply(fails("HTTP 503"))
			client.has("why record effect=unknown")
			for repeat := range 3 {
				client.send(toolCall(100+10*id+repeat, tool, `{}`))
				client.has("why refused=true")
			}
		}

		server.send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		client.next()
		client.send(toolCall(2, "look", `{"again":true}`))
		server.reply(`{"tools":[{"name":"look"}]}`, "method=tools/list")
		server.reply(fails("HTTP 503"))
		client.has("id=2", "result isError=true")
	})
}

func TestObservingChangesNothing(t *testing.T) {
	onVirtualClock(t, shop, Options{Observe: true}, func(t *testing.T, b *bench, client, server *wire) {
		id := 0
		for _, c := range [][3]string{{"get_x", `{}`, "HTTP 503"}, {"wire_money", `{"amount":900}`, "403 Forbidden"}, {"charge", `{}`, "HTTP 504"}} {
			for range 3 {
				id++
				client.send(toolCall(id, c[0], c[1]))
				server.gets(toolCall(id, c[0], c[1]))
				time.Sleep(time.Minute)
				server.send(answers(id, fails(c[2])))
				client.gets(answers(id, fails(c[2])))
			}
		}
		client.hangUp()
		b.close()
		escalations, _ := b.ledger.Escalations(context.Background(), store.Filter{})
		if trace := b.trace.String(); strings.Count(trace, `"tool_call"`) != 9 || strings.Contains(trace, "recovery_decision") || len(escalations) > 0 {
			t.Errorf("%d escalations, and the trace:\n%s", len(escalations), trace)
		}
	})
}

func TestInterceptSeesEveryAttempt(t *testing.T) {
	var mu sync.Mutex
	var seen []string
	intercept := func(ctx context.Context, call ToolCall, forward func() Reply) Reply {
		mu.Lock()
		seen = append(seen, fmt.Sprint(call.Tool, call.Arguments, call.Check))
		first := !slices.Contains(seen[:len(seen)-1], seen[len(seen)-1])
		mu.Unlock()
		switch {
		case call.Tool == "get_limited" && first:
			return Reply{Status: 429, RetryAfter: 7 * time.Second}
		case call.Tool == "get_altered":
			return TextReply(strings.ToUpper(forward().Result), false)
		case call.Tool == "get_slow":
			<-ctx.Done()
			return Reply{}
		case call.Tool == "refund" && !forward().Failed():
			return Reply{}
		}
		return forward()
	}
	onVirtualClock(t, shop, Options{Intercept: intercept}, func(t *testing.T, _ *bench, client, server *wire) {
		start := time.Now()
		client.send(toolCall(1, "get_limited", `{}`))
		server.send(`{"jsonrpc":"2.0","result": ` + says("x") + `,"id":` + server.next().id + `}`)
		if client.gets(`{"jsonrpc":"2.0","result": ` + says("x") + `,"id":1}`); time.Since(start) < 7*time.Second {
			t.Errorf("retried after %s", time.Since(start))
		}
		client.send(toolCall(2, "get_altered", `{}`))
		server.reply(says("x"))
		client.has("result content 0 text~CONTENT")
		client.send(toolCall(3, "get_slow", `{}`))
		client.has("why error_class=timeout")
		client.send(toolCall(4, "refund", `{"order":7}`))
		server.reply(says("refunded"))
		server.reply(says(`{"state":"paid"}`))
		client.has("result content 0 text~took effect")
		if got := strings.Join(seen, " "); got != `get_limited{}false get_limited{}false get_altered{}false get_slow{}false refund{"order":7}false get_refund{"order":7}true` {
			t.Errorf("saw %s", got)
		}
	})
	onVirtualClock(t, shop, Options{Intercept: intercept, Observe: true}, func(_ *testing.T, _ *bench, client, server *wire) {
		for id := range 2 {
			client.send(toolCall(id, "refund", `{"order":7}`))
			server.reply(says("refunded"))
			client.has("error code=-31000", "error message~reset")
		}
	})
}
