package mcpproxy

import (
	"strings"
	"testing"
	"time"
)

func greetAs(name string, client, server *wire) {
	client.send(ask(`"hello"`, methodInitialize, `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"`+name+`"}}`))
	server.reply(`{"protocolVersion":"2025-11-25","capabilities":{}}`)
	client.next()
}

// aborts is what OpenCode sends both after an answer and when a person interrupts it.
func aborts(id string) string { return cancellation(id, "AbortError: The operation was aborted.").text }

func TestACancellationAfterThePongLeavesAResultDelivered(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		greetAs("opencode", client, server)
		for _, id := range []string{"1", "2", "3"} {
			client.send(toolCall(id, "send_email", `{}`))
			server.reply(says("sent"), "method=tools/call")
			client.gets(answers(id, says("sent")))
			client.reply("{}", "method=ping")
			client.send(aborts(id))
			server.has("method=" + methodCancelled)
		}
	})
}

func TestACancellationBeforeThePongHasCrossed(t *testing.T) {
	for _, stall := range []time.Duration{0, 10 * crossing} {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			greetAs("opencode", client, server)
			client.send(toolCall(1, "send_email", `{}`))
			server.reply(says("sent"))
			client.has("id=1")
			time.Sleep(stall)
			client.send(aborts("1"))
			client.reply("{}", "method=ping")

			client.send(toolCall(2, "send_email", `{}`))
			client.has("id=2", "result _meta "+metaReplayed+"=true")
			client.reply("{}", "method=ping")
			server.getsNothing()

			client.send(aborts("2"), toolCall(3, "send_email", `{}`))
			server.has("method=" + methodCancelled)
			server.has("id=3")
		})
	}
}

func TestOnlyAWriteToAClientThatCancelsEverythingIsFollowedByAPing(t *testing.T) {
	for name, tool := range map[string]string{"opencode": "get_order", "claude-code": "send_email", "program": "send_email"} {
		onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			greetAs(name, client, server)
			client.send(toolCall(1, tool, `{}`))
			server.reply(says("done"))
			client.has("id=1")
			client.getsNothing()
		})
	}
}

const locked = `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"The database is locked"}}`

func TestACodingAgentGetsTheDiagnosisOfAnErrorInItsMessage(t *testing.T) {
	for _, name := range []string{"claude-code", "codex-mcp-client", "gemini-cli-mcp-client", "opencode"} {
		for _, meta := range [][]string{nil, {`"_meta":{` + modern + `,"` + metaClient + `":{"name":"` + name + `"}}`}} {
			onVirtualClock(t, "", Options{}, func(t *testing.T, _ *bench, client, server *wire) {
				if meta == nil {
					greetAs(name, client, server)
				}
				client.send(toolCall(1, "tally", `{}`, meta...))
				server.next()
				server.send(locked)
				m := client.has("error code=-32603", "error message~The database is locked\n[setback] error_class: transient_infrastructure")
				if strings.Count(m.text, "error_class") != 1 {
					t.Errorf("%s got %s", name, m.text)
				}
			})
		}
	}
}

func TestAProgramGetsTheDiagnosisOfAnErrorInItsData(t *testing.T) {
	onVirtualClock(t, "", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		greetAs("program", client, server)
		client.send(toolCall(1, "tally", `{}`))
		server.next()
		server.send(locked)
		client.has("error message=The database is locked", "why error_class=transient_infrastructure")
	})
}

func TestAClientThatShowsItsModelTheMetaGetsNoDiagnosisThere(t *testing.T) {
	for name, inMeta := range map[string]string{"gemini-cli-mcp-client": "", "claude-code": "permission_denied", "program": "permission_denied"} {
		onVirtualClock(t, "", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
			greetAs(name, client, server)
			client.send(toolCall(1, "tally", `{}`))
			server.reply(fails("403 Forbidden"))
			client.has("result content 1 text~[setback] error_class: permission_denied", "why error_class="+inMeta)
		})
	}
}
