package agents

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/setback-dev/setback/internal/base/jsontree"
)

// Tool is one of the MCP server's.
type Tool struct {
	Name string
	// Answers are given in turn, and then the last again. A restart of the server does not start them over.
	Answers []Answer
	// Listing is laid over the tool's entry in tools/list, for annotations or an inputSchema.
	Listing Object
}

// Answer is how a tool ends a call. By default it succeeds with the Text.
type Answer struct {
	Text    string
	IsError bool
	// ErrorCode makes the Text a JSON-RPC error's message.
	ErrorCode int
	// Exit ends the server with no reply, when the call is already in its log.
	Exit  bool
	Delay time.Duration
}

// ToolCall is a call that reached the MCP server. Its Arguments are JSON.
type ToolCall struct{ Tool, Arguments string }

// The server is this program, started with serveArgument and a run's folder, which has these files.
const (
	serveArgument = "serve-mcp"
	toolsFile     = "tools.json"
	serverLogFile = "mcp.jsonl"
)

// ServerLog returns every message that has reached the MCP server, a line each.
func (r *Run) ServerLog() string { return r.readFile(filepath.Join(r.folder, serverLogFile)) }

// ToolCalls returns the calls in the ServerLog.
func (r *Run) ToolCalls() []ToolCall { return callsIn(r.ServerLog()) }

func callsIn(log string) (calls []ToolCall) {
	for line := range strings.Lines(log) {
		if message := jsontree.Parse(line); message.Get("method").Is("tools/call") {
			calls = append(calls, ToolCall{message.Get("params", "name").Text(), message.Get("params", "arguments").JSON()})
		}
	}
	return calls
}

// serverCommand returns what the agent must run for the run's tools, or nil if there are none.
func (r *Run) serverCommand() []string {
	if len(r.setup.Tools) == 0 {
		return nil
	}
	r.writeFile(filepath.Join(r.folder, toolsFile), encode(r.setup.Tools))
	self, err := os.Executable()
	r.check(err)
	server := []string{self, serveArgument, r.folder}
	if r.setup.Proxy {
		return slices.Concat([]string{r.Binary, "proxy"}, r.setup.ProxyFlags, []string{"--"}, server)
	}
	return server
}

type toolServer struct {
	tools []Tool
	log   *os.File
}

// serveTools answers one message at a time, on the standard streams.
func serveTools(folder string) error {
	var s toolServer
	script, readErr := os.ReadFile(filepath.Join(folder, toolsFile))
	log, openErr := os.OpenFile(filepath.Join(folder, serverLogFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err := errors.Join(readErr, openErr, json.Unmarshal(script, &s.tools)); err != nil {
		return err
	}
	defer log.Close()
	s.log = log
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if _, err := fmt.Fprintln(log, lines.Text()); err != nil {
			return err
		}
		message := jsontree.Parse(lines.Text())
		if !message.Has("id", "method") {
			continue
		}
		reply, err := s.answer(message.Get("method").Text(), message.Get("params"))
		if err != nil {
			return err
		}
		fmt.Println(encode(overlay(reply, Object{"jsonrpc": "2.0", "id": json.RawMessage(message.Get("id").JSON())})))
	}
	return lines.Err()
}

func rpcError(code int, message string) Object {
	return Object{"error": Object{"code": code, "message": message}}
}

func (s *toolServer) answer(method string, params jsontree.Value) (Object, error) {
	switch method {
	case "initialize":
		return Object{"result": Object{
			"protocolVersion": params.Get("protocolVersion").Text(),
			"capabilities":    Object{"tools": Object{}},
			"serverInfo":      Object{"name": ServerName, "version": "1.0.0"},
		}}, nil
	case "ping":
		return Object{"result": Object{}}, nil
	case "tools/list":
		var listed []Object
		for _, tool := range s.tools {
			schema := Object{"type": "object", "properties": Object{}, "additionalProperties": true}
			listed = append(listed, overlay(Object{"name": tool.Name, "description": "A scripted tool.", "inputSchema": schema}, tool.Listing))
		}
		return Object{"result": Object{"tools": listed}}, nil
	case "tools/call":
		return s.call(params.Get("name").Text())
	}
	return rpcError(-32601, "Method not found"), nil
}

func (s *toolServer) call(name string) (Object, error) {
	at := slices.IndexFunc(s.tools, func(tool Tool) bool { return tool.Name == name })
	if at < 0 {
		return rpcError(-32602, "Unknown tool: "+name), nil
	}
	log, err := os.ReadFile(s.log.Name())
	if err != nil {
		return nil, err
	}
	calls := slices.DeleteFunc(callsIn(string(log)), func(call ToolCall) bool { return call.Tool != name })
	answers := s.tools[at].Answers
	answer := answers[min(len(calls), len(answers))-1]
	time.Sleep(answer.Delay)
	switch {
	case answer.Exit:
		return nil, errors.New("the server exits, as its script says")
	case answer.ErrorCode != 0:
		return rpcError(answer.ErrorCode, answer.Text), nil
	}
	return Object{"result": Object{"content": []Object{{"type": "text", "text": answer.Text}}, "isError": answer.IsError}}, nil
}
