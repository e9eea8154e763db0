package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/setback-dev/setback/failure"
)

// revision needs no session, so any replica can take any call.
const revision = "2026-07-28"

var requests atomic.Int64

type diagnosed struct {
	Meta struct {
		Diagnosis *failure.Error `json:"dev.setback/diagnosis"`
	} `json:"_meta"`
}

// CallTool makes one tools/call.
func (e Endpoint) CallTool(ctx context.Context, tool string, arguments json.RawMessage) Answer {
	header := http.Header{
		"Accept":               {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {revision}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool},
	}
	meta := Object{"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": Object{}}
	body, err := e.post(ctx, "/mcp", header, Object{
		"jsonrpc": "2.0", "id": requests.Add(1), "method": "tools/call", "params": Object{"name": tool, "arguments": arguments, "_meta": meta},
	})
	// In a stream, the answer is the last event.
	if at := bytes.LastIndex(body, []byte("data: {")); at >= 0 {
		body = body[at+len("data: "):]
	}
	var reply struct {
		Result *struct {
			diagnosed
			IsError bool
		}
		Error struct{ Data diagnosed }
	}
	if unreadable := json.Unmarshal(body, &reply); unreadable != nil {
		return Answer{Text: cmp.Or(err, unreadable).Error()}
	}
	if reply.Result == nil {
		return Answer{Failure: reply.Error.Data.Meta.Diagnosis, Text: string(body)}
	}
	return Answer{Done: !reply.Result.IsError, Failure: reply.Result.Meta.Diagnosis, Text: string(body)}
}

// Request is what an MCP server reads. One that calls no tool has no Name.
type Request struct {
	ID     json.RawMessage
	Params struct {
		Name      string
		Arguments json.RawMessage
	}
}

// ReadRequest reads one message.
func ReadRequest(from io.Reader) (r Request, err error) {
	err = json.NewDecoder(from).Decode(&r)
	return r, err
}

// Result is the reply that gives a text. It also serves as an empty list of tools.
func (r Request) Result(text string, isError bool) []byte {
	content := []Object{{"type": "text", "text": text}}
	return r.reply("result", Object{"resultType": "complete", "content": content, "isError": isError, "tools": []Object{}})
}

// Error is the reply that gives a JSON-RPC error.
func (r Request) Error(code int, message string) []byte {
	return r.reply("error", Object{"code": code, "message": message})
}

func (r Request) reply(member string, value Object) []byte {
	encoded, _ := json.Marshal(Object{"jsonrpc": "2.0", "id": r.ID, member: value}) // Strings and numbers always encode.
	return encoded
}
