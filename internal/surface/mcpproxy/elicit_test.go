package mcpproxy

import (
	"testing"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

const yes = `{"action":"accept","content":{"send_again":true}}`

var noes = []string{`{"action":"decline"}`, `{"action":"accept","content":{}}`, `{"action":"cancel","content":{"send_again":true}}`}

// loseDeploy has the server end without a reply to a tool that nobody described.
func loseDeploy(client, server *wire, more ...string) {
	client.send(toolCall(1, "deploy", `{}`, more...))
	server.next()
	server.hangUp()
	client.has("id=1", "why record effect=unknown")
}

func TestAClientThatCannotAskIsSentToTheInbox(t *testing.T) {
	onVirtualClock(t, "", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		loseDeploy(client, server)
		for id := 2; id < 5; id++ {
			client.send(toolCall(id, "deploy", `{}`))
			client.has("why refused=true", "why waiting=true", "why escalation_id~esc_")
			time.Sleep(time.Hour)
		}
	})
}

func TestALegacyClientAsksItsUser(t *testing.T) {
	onVirtualClock(t, "", Options{}, func(_ *testing.T, b *bench, client, server *wire) {
		client.send(ask(0, "initialize", `{"capabilities":{"elicitation":{}}}`))
		server.reply(`{}`)
		client.next()
		loseDeploy(client, server)
		repeat := func() *message {
			client.send(toolCall(2, "deploy", `{}`))
			return client.has("method=elicitation/create", "params message~deploy")
		}
		for _, no := range noes {
			client.send(answers(repeat().id, no))
			client.has("id=2", "why refused=true")
		}
		ignored := repeat()
		client.has("id=2", "why refused=true")
		client.send(answers(ignored.id, yes))
		client.send(answers(repeat().id, yes))
		server = b.server()
		server.reply(`{}`, "method=initialize")
		server.reply(says("deployed"), "params name=deploy")
		client.gets(answers(2, says("deployed")))
	})
}

func TestAModernClientAsksItsUser(t *testing.T) {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}}}`
	onVirtualClock(t, "", Options{}, func(_ *testing.T, b *bench, client, server *wire) {
		loseDeploy(client, server, meta)
		client.send(toolCall(2, "deploy", `{}`, meta))
		state := client.has("result resultType=input_required", "result inputRequests setback method=elicitation/create").result().Get("requestState").Str()
		respond := func(state, answer string) {
			client.send(toolCall(3, "deploy", `{}`, meta, `"requestState":`+jsontree.Quote(state), `"inputResponses":{"setback":`+answer+`}`))
		}
		for _, no := range noes {
			respond(state, no)
			client.has("id=3", "why refused=true")
		}
		respond(ownState+"esc_another", yes)
		client.has("id=3", "why refused=true")
		respond(state, yes)
		b.server().gets(toolCall(3, "deploy", `{}`, meta))
	})
}

func TestADeclaredWriteIsNotPutToTheClient(t *testing.T) {
	onVirtualClock(t, "tools: [{match: deploy, effect: write}]", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(ask(0, "initialize", `{"capabilities":{"elicitation":{}}}`))
		server.reply(`{}`)
		client.next()
		loseDeploy(client, server)
		client.send(toolCall(2, "deploy", `{}`))
		client.has("id=2", "why refused=true")
	})
}
