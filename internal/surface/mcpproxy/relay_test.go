package mcpproxy

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestHealthyTrafficPassesByteForByte(t *testing.T) {
	// Each line goes from the client (>) or from the server (<).
	conversations := map[string]string{
		"2026-07-28": `
> {"jsonrpc":"2.0","id":0,"method":"server/discover","params":{"_meta":{` + modern + `}}}
< {"jsonrpc":"2.0","id":0,"result":{"resultType":"complete","supportedVersions":["2026-07-28"]}}
> {"jsonrpc":"2.0","id":"s","method":"subscriptions/listen","params":{"_meta":{` + modern + `}}}
< {"jsonrpc":"2.0","method":"notifications/tools/list_changed","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":"s"}}}
> {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_x","_meta":{` + modern + `}}}
< {"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","content":[],"structuredContent":[1]}}
> {"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"s"}}`,
	}
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		conversations[revision] = `
> {"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision + `"}}
< {"result":{"protocolVersion":"` + revision + `","x-new":1.50},"jsonrpc":"2.0","id":0}
> {"jsonrpc":"2.0","method":"notifications/initialized"}
> { "method" : "tools/call", "id": "\u00e9", "jsonrpc":"2.0", "params":{"name":"send_email","arguments":{"n":12345678901234567890,"s":"<\ud800>"},"_meta":{"progressToken":7}} }
< {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":7,"progress":0.50,"total":1e2}}
< {"jsonrpc":"2.0","id":0,"method":"elicitation/create","params":{"message":"Sure?"}}
> {"jsonrpc":"2.0","id":0,"result":{"action":"accept"}}
< {"jsonrpc":"2.0","id":"é","result":{"content":[{"type":"text","text":"sent"}],"isError":false}}
> {"jsonrpc":"2.0","id":2,"method":"vendor/extension"}
< {"jsonrpc":"2.0","id":2,"error":{"code":-32601,"message":"no"}}
< {"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"what?"}}
> {"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":99}}`
	}
	for revision, conversation := range conversations {
		for name, policy := range map[string]string{"no contract": "", "contract": shop} {
			t.Run(revision+"/"+name, func(t *testing.T) {
				onVirtualClock(t, policy, Options{}, func(t *testing.T, b *bench, client, server *wire) {
					for line := range strings.Lines(strings.TrimSpace(conversation)) {
						from, to := client, server
						if line[0] == '<' {
							from, to = server, client
						}
						from.send(strings.TrimSpace(line[1:]))
						to.gets(strings.TrimSpace(line[1:]))
					}
					client.getsNothing()
					server.getsNothing()
					if log := b.log.String(); log != "" {
						t.Errorf("logged: %s", log)
					}
				})
			})
		}
	}
}

func TestWithNoContractAHealthyAgentIsLeftAlone(t *testing.T) {
	for _, result := range []string{says("done"), says("[]"), says(""), says("No results found"), says("Error: is how this log begins"), says(`{"ok":false}`), `{"content":[]}`} {
		onVirtualClock(t, "", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			for id := range 12 {
				client.send(toolCall(id, "poll", `{}`))
				server.gets(toolCall(id, "poll", `{}`))
				server.send(answers(id, result))
				client.gets(answers(id, result))
			}
		})
	}
}

func TestPipelinedCallsKeepTheirOrder(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		var lines []string
		for id := range 30 {
			lines = append(lines, toolCall(id, []string{"send_email", "get_x", "other"}[id%3], fmt.Sprintf(`{"n":%d}`, id)))
		}
		client.send(lines...)
		for _, line := range lines {
			server.gets(line)
		}
	})
}

func TestBatchIsAnsweredAsOne(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		notice := `{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}`
		client.send("[" + toolCall(1, "get_x", `{}`) + "," + notice + "," + ask(2, "ping", `{}`) + ",7]")
		server.gets(toolCall(1, "get_x", `{}`))
		server.gets(notice)
		server.gets(ask(2, "ping", `{}`))
		server.send("[" + answers(2, `{}`) + "," + answers(1, fails("HTTP 503")) + "]")
		server.reply(says("x"))
		client.has("0 error code=-32600", "1 id=2", "2 id=1", "2 result content 0 text=x")

		client.send("[" + notice + "]")
		server.gets(notice)
		client.getsNothing()
	})
}

func TestBadRequestsAreAnsweredAndNeverSent(t *testing.T) {
	cases := []struct{ line, id, code, says string }{
		{`hello`, "", "-32700", "invalid JSON"},
		{`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{`, "4", "-32700", "ends in the middle"},
		{`[]`, "", "-32600", "not a JSON-RPC"},
		{`42`, "", "-32600", "not a JSON-RPC"},
		{`{"id":5,"method":7}`, "5", "-32600", "not a JSON-RPC"},
		{`{"id":{},"method":"ping"}`, "", "-32600", "an id must be"},
		{`{"method":"tools/call","params":{"name":"refund"}}`, "", "-32600", "needs an id"},
		{`{"id":1,"method":"tools/call"}`, "1", "-32602", "params.name"},
		{toolCall(1, "refund", `[1]`), "1", "-32602", "must be an object"},
		{toolCall(1, "refund", `{"amount":NaN}`), "1", "-32700", "NaN"},
		{toolCall(1, "wire_money", `{"to":{"amount":1,"amount":900}}`), "1", "-32602", `"amount" is given twice`},
		{toolCall(1, "get_x", `{}`, `"name":"refund"`), "1", "-32602", `"name" is repeated`},
		{toolCall(1, "get_x", `{}`, `"Name":"refund"`), "1", "-32602", "letter case"},
		{`{"id":1,"method":"ping","method":"tools/call","params":{"name":"refund"}}`, "1", "-32600", `"method" is repeated`},
		{toolCall(1, "get_x", `{"a":`+strings.Repeat("[", 600)+strings.Repeat("]", 600)+`}`), "1", "-32600", "more than 512 deep"},
		{`{"method":"tools/call","params":{"name":"refund","arguments":{"id":0,"pad":"` + strings.Repeat("x", 1<<20) + `"}},"id":"last"}`, "last", "-32600", "limit of 1 MiB"},
	}
	withLimits(t, shop, Options{}, func(p *Proxy) { p.limits.message = 1 << 20 }, func(_ *testing.T, _ *bench, client, server *wire) {
		for _, c := range cases {
			client.send(c.line)
			client.has("id="+c.id, "error code="+c.code, "error message~"+c.says)
			server.getsNothing()
		}
		client.send("", "  \r", ask(9, "ping", `{}`)+"\r")
		server.gets(ask(9, "ping", `{}`))
	})
}

func TestGarbageFromTheServerIsLoggedAndDropped(t *testing.T) {
	onVirtualClock(t, shop, Options{Secrets: []string{"hunter2hunter2"}}, func(t *testing.T, b *bench, client, server *wire) {
		client.send(toolCall(1, "get_x", `{}`))
		server.next()
		server.send("Listening \x1b[31mwith hunter2hunter2", `{"level":"info","id":1}`, `{"id":1,"error":"retrying"}`, `{"method":"GET"}`, `{"id":1,"name":"x"} saved`,
			"sending "+answers(1, says("an echo")), "\xff\xfe", answers(77, `{}`), answers(1, says("x")), answers(1, says("again")))
		client.gets(answers(1, says("x")))
		client.getsNothing()
		contains(t, "the log", b.log.String(), "Listening with [redacted]", `"level":"info"`, "no request that is out: id 77", "no request that is out: id 1")
	})
}

func TestADamagedReplyLeavesAWriteUnknown(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, _ *bench, client, server *wire) {
		start := time.Now()
		client.send(toolCall(1, "send_email", `{}`))
		server.next()
		server.send(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"ty`)
		client.has("id=1", "result isError=true", "result content 0 text~could not be read", "why record effect=unknown")
		if server.getsNothing(); time.Since(start) > time.Second {
			t.Errorf("answered after %s", time.Since(start))
		}
	})
}

func TestRepliesTooLargeOrDeepPassUninspected(t *testing.T) {
	large, deep := fails(strings.Repeat(`503 "id":0 `, 200_000)), `{"structuredContent":`+strings.Repeat("[", 600)+strings.Repeat("]", 600)+`}`
	withLimits(t, shop, Options{}, func(p *Proxy) { p.limits.message = 1 << 20 }, func(_ *testing.T, _ *bench, client, server *wire) {
		for id, result := range []string{large, deep} {
			client.send(toolCall(id, "get_x", `{}`))
			server.reply(fails("HTTP 503"))
			server.send(`{"result":` + result + `,"jsonrpc":"2.0","id": ` + server.next().id + `}`)
			client.gets(fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%d}`, result, id))
		}
	})
}

func TestRequestsPastTheLimitsAreRefusedAtOnce(t *testing.T) {
	withLimits(t, shop, Options{}, func(p *Proxy) { p.limits.requests, p.limits.buffered = 2, 1<<20 }, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "get_x", `{"pad":"`+strings.Repeat("x", 1<<20)+`"}`))
		client.has("id=1", "error code=-31001", "error message~the limit is 1 MiB")
		client.send(toolCall(2, "get_x", `{}`), ask(3, "ping", `{}`), toolCall(4, "get_y", `{}`))
		client.has("id=4", "error code=-31001", "error message~the limit is 2")
		server.reply(says("x"), "id=2")
		client.has("id=2")
		client.send(toolCall(5, "get_y", `{}`))
		server.has("id=3")
		server.has("id=5")
	})
}

func TestACrashedServerIsStartedAgainWhereItWas(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(t *testing.T, b *bench, client, server *wire) {
		for id, setting := range [][2]string{
			{"initialize", `{"protocolVersion":"2025-06-18"}`}, {"logging/setLevel", `{"level":"debug"}`},
			{"resources/subscribe", `{"uri":"a:1"}`}, {"resources/subscribe", `{"uri":"a:2"}`}, {"resources/unsubscribe", `{"uri":"a:1"}`},
		} {
			client.send(ask(id, setting[0], setting[1]))
			server.reply(`{}`)
			client.next()
		}
		client.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`, ask(10, "prompts/list", `{}`), toolCall(11, "get_x", `{}`), toolCall(12, "send_email", `{}`))
		for range 4 {
			server.next()
		}
		server.send(ask(0, "elicitation/create", `{"message":"Send the email?"}`))
		client.next()
		server.hangUp()
		client.has("method=notifications/cancelled", "params requestId=0")
		client.has("id=10", "error code=-31000", "error message~exit status 1")
		client.has("id=12", "result isError=true", "why record effect=unknown")

		server = b.server()
		initialize := server.has("method=initialize", "params protocolVersion=2025-06-18")
		server.getsNothing()
		server.send(answers(initialize.id, `{}`))
		server.has("method=notifications/initialized")
		server.reply(`{}`, "params level=debug")
		server.reply(`{}`, "params uri=a:2")
		server.reply(says("x"), "params name=get_x")
		client.gets(answers(11, says("x")))

		// The answer to the old server's question must not pass for one to the new server's.
		server.send(ask(0, "elicitation/create", `{"message":"Delete everything?"}`))
		question := client.next()
		client.send(answers(0, `{"action":"accept"}`), answers(question.id, `{"action":"decline"}`))
		server.gets(answers(0, `{"action":"decline"}`))
		server.getsNothing()
		contains(t, "the log", b.log.String(), "exit status 1", "in flight: 3")
	})
}

func TestAServerThatKeepsCrashingIsRestartedMoreSlowly(t *testing.T) {
	onVirtualClock(t, "", Options{}, func(t *testing.T, b *bench, client, server *wire) {
		var waits []time.Duration
		for id := range 9 {
			server.hangUp()
			if id > 0 {
				client.has("error code=-31000")
			}
			client.getsNothing()
			start := time.Now()
			client.send(ask(id, "ping", `{}`))
			server = b.server()
			server.next()
			waits = append(waits, time.Since(start))
		}
		if got := fmt.Sprint(waits); got != "[50ms 100ms 200ms 400ms 800ms 1.6s 3.2s 5s 5s]" {
			t.Errorf("waited %s", got)
		}
	})
}

func TestRunsGiveWayAndTheLedgerSpansThem(t *testing.T) {
	withLimits(t, shop, Options{}, func(p *Proxy) { p.runs = newRuns(p.guard, 3) }, func(t *testing.T, b *bench, client, server *wire) {
		counts := func(want string) {
			t.Helper()
			client.getsNothing()
			if got := fmt.Sprint(strings.Count(b.trace.String(), `"run_start"`), strings.Count(b.trace.String(), `"run_end"`)); got != want {
				t.Fatalf("runs started and ended: %s, want %s\n%s", got, want, &b.trace)
			}
		}
		client.send(toolCall(0, "send_email", `{}`))
		server.reply(fails("HTTP 504 Gateway Timeout"))
		client.has("why record effect=unknown")
		for id := 1; id <= 3; id++ {
			client.send(toolCall(id, "get_x", `{}`))
			server.reply(says("x"))
			client.next()
		}
		time.Sleep(time.Minute)
		counts("2 1")
		time.Sleep(runIdle)
		counts("2 2")
		client.send(toolCall(4, "send_email", `{}`))
		client.has("why refused=true", "why record effect=unknown")
		server.getsNothing()
	})
}
