package mcpproxy

import "github.com/setback-dev/setback/internal/base/jsontree"

const metaClient = "io.modelcontextprotocol/clientInfo"

// habits are the ways of a coding agent's client that the proxy must allow for. Other clients have none.
type habits struct {
	// relaysErrors means that a model reads a JSON-RPC error's message. It gets the error's data as raw JSON, or not at all.
	relaysErrors bool
	// relaysMeta means that a model is given a failed result whole, with its _meta.
	relaysMeta bool
	// cancelsAnswered means that it cancels every call once it has the answer, in the words that it uses for a person's
	// interrupt. It deals with messages strictly in order, and keeps an answer that it has read.
	cancelsAnswered bool
}

func habitsOf(clientInfo jsontree.Value) habits {
	switch clientInfo.Get("name").Str() {
	case "claude-code", "codex-mcp-client":
		return habits{relaysErrors: true}
	case "gemini-cli-mcp-client":
		return habits{relaysErrors: true, relaysMeta: true}
	case "opencode":
		return habits{relaysErrors: true, cancelsAnswered: true}
	}
	return habits{}
}

// habits returns those of the client that made the call.
func (c *call) habits() habits {
	if c.request.isModern() {
		return habitsOf(c.request.params.Get("_meta", metaClient))
	}
	start, _ := c.p.sessionStarts.Get(c.session.sessionID)
	return start.habits
}
