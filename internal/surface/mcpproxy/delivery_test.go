package mcpproxy

import (
	"slices"
	"testing"
)

func TestEqualCallsAreOneActionUntilAnAnswerHasBeenSent(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		var burst []string
		for id := range 200 {
			burst = append(burst, toolCall(id, "send_email", `{}`))
		}
		client.send(burst...)
		server.reply(says("sent"))
		for range burst {
			client.has("result content 0 text=sent")
		}
		server.getsNothing()
		client.send(toolCall(200, "send_email", `{}`))
		server.has("id=200")
	})
}

func TestAnotherCallDoesNotUndoACancellationThatCrosses(t *testing.T) {
	onVirtualClock(t, shop, Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		for id, to := range []string{`{"to":"a"}`, `{"to":"b"}`} {
			client.send(toolCall(id, "send_email", to))
			server.reply(says("sent"))
			client.next()
		}
		client.send(cancellation("0", "gave up").text, toolCall(2, "send_email", `{"to":"a"}`))
		client.has("id=2", "result _meta "+metaReplayed+"=true")
	})
}

func TestEqualCallsToAnUndescribedToolRunSideBySide(t *testing.T) {
	onVirtualClock(t, "", Options{}, func(_ *testing.T, _ *bench, client, server *wire) {
		client.send(toolCall(1, "roll", `{}`), toolCall(2, "roll", `{}`))
		server.has("id=1")
		server.has("id=2")
	})
}

func TestOnlyAnSDKsOwnWordsShowThatItRejectedTheCall(t *testing.T) {
	rejected := []string{
		"MCP error -32602: Input validation error: Invalid arguments for tool pay: Required at cents",
		"MCP error -32602: Tool pay not found",
		"Input validation error: 'cents' is a required property",
		"Error executing tool pay: 2 validation errors for payArguments\ncents\n  Field required",
		"1 validation error for call[pay]\ncents\n  Missing required argument",
		"Unknown tool: pay",
		`validating "arguments": validating root: required: missing properties: ["cents"]`,
	}
	for _, text := range append([]string{
		"Error executing tool pay: 1 validation error for Receipt\nurl",
		"Error executing tool pay: 1 validation error for MailArguments\nto",
		"MCP error -32602: Input validation error: Invalid arguments for tool send_receipt: Required at to",
		"Paid. Input validation error: the receipt has no address",
		"Invalid arguments: the receipt has no address",
	}, rejected...) {
		if rejectsCall("pay", text) != slices.Contains(rejected, text) {
			t.Errorf("wrong of %q", text)
		}
	}
}
