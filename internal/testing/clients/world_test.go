//go:build linux

package clients

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
)

type object = map[string]any

// turn is one reply of the scripted model.
type turn struct {
	// hears is what must be in the messages that have come since the model last spoke.
	hears []string
	// calls are written as `tool {"name": "value"}`.
	calls []string
	says  string
	// refuses is a status to answer with instead, or 0.
	refuses int
}

// world is a shop and a scripted model, around one framework's agent.
type world struct {
	*site
	framework

	mu     sync.Mutex
	script []turn
	// made counts the calls that have reached each tool.
	made map[string]int
	// faults has what the next calls of each tool meet: "drop", "kill" or a status. Only a status keeps a write from happening.
	faults map[string][]any
	agent  *exec.Cmd
}

func (s *site) withFramework(f framework, script ...turn) *world {
	s.needModules(f.needs...)
	w := &world{site: s, framework: f, script: script, made: map[string]int{}, faults: map[string][]any{}}
	shop, model := httptest.NewServer(http.HandlerFunc(w.serveTool)), httptest.NewServer(http.HandlerFunc(w.serveModel))
	s.Cleanup(shop.Close)
	s.Cleanup(model.Close)
	s.env = append(s.env, "SHOP_URL="+shop.URL, "MODEL_URL="+model.URL, "VARIANT="+f.variant)
	return w
}

func (w *world) serveTool(out http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/mcp" {
		w.serveMCP(out, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	status, text := w.callTool(strings.TrimPrefix(r.URL.Path, "/"))
	out.WriteHeader(status)
	_, _ = io.WriteString(out, text)
}

func (w *world) serveMCP(out http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     any
		Method string
		Params struct{ Name string }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		out.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	reply := object{"jsonrpc": "2.0", "id": request.ID}
	switch request.Method {
	case "notifications/initialized":
		out.WriteHeader(http.StatusAccepted)
		return
	case "initialize":
		reply["result"] = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "shop", "version": "1"}}
	case "tools/list":
		var tools []object
		for _, name := range []string{"get_order", "refund", "get_refund", "send_mail"} {
			tools = append(tools, object{"name": name, "inputSchema": object{"type": "object", "properties": object{}}})
		}
		reply["result"] = object{"tools": tools}
	case "tools/call":
		status, text := w.callTool(request.Params.Name)
		reply["result"] = object{"content": []object{{"type": "text", "text": text}}, "isError": status != http.StatusOK}
	default:
		reply["error"] = object{"code": -32601, "message": "no such method"}
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(reply)
}

func (w *world) callTool(tool string) (status int, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var fault any
	if due := w.faults[tool]; len(due) > 0 {
		fault, w.faults[tool] = due[0], due[1:]
	}
	if status, isStatus := fault.(int); isStatus {
		return status, fmt.Sprint("Error: ", status, " ", http.StatusText(status))
	}
	w.made[tool]++
	if fault == "kill" {
		_ = w.agent.Process.Kill()
	}
	if fault != nil {
		panic(http.ErrAbortHandler)
	}
	reply := object{"from": tool, "state": "none"}
	if w.made["refund"] > 0 {
		reply["state"] = "paid"
	}
	return http.StatusOK, string(must(json.Marshal(reply)))
}

func (w *world) serveModel(out http.ResponseWriter, r *http.Request) {
	var request struct {
		Stream   bool
		Messages []struct {
			Role    string
			Content any
		}
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	news := ""
	for _, message := range request.Messages {
		if news += fmt.Sprintln(message.Content); message.Role == "assistant" {
			news = ""
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil || len(w.script) == 0 {
		w.Errorf("the model was asked once too often (%v): %s", err, news)
		http.Error(out, "the script has ended", http.StatusBadRequest)
		return
	}
	next := w.script[0]
	w.script = w.script[1:]
	for _, words := range next.hears {
		if !strings.Contains(news, words) {
			w.Errorf("the model should hear %q, and heard: %s", words, news)
		}
	}
	next.write(out, request.Stream)
}

func (t turn) write(out http.ResponseWriter, streamed bool) {
	if t.refuses != 0 {
		refuse(out, t.refuses)
		return
	}
	message, reason := object{"role": "assistant", "content": t.says}, "stop"
	var calls []object
	for i, call := range t.calls {
		name, arguments, _ := strings.Cut(call, " ")
		calls = append(calls, object{"index": i, "id": "call_" + rand.Text(), "type": "function", "function": object{"name": name, "arguments": arguments}})
		message["content"], message["tool_calls"] = nil, calls
		reason = "tool_calls"
	}
	choice := object{"index": 0, "finish_reason": reason, "message": message}
	reply := object{
		"id": "chat_" + rand.Text(), "object": "chat.completion", "created": 1, "model": "small", "choices": []object{choice},
		"usage": object{"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
	}
	if !streamed {
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(reply)
		return
	}
	choice["delta"] = message
	delete(choice, "message")
	out.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(out, "data: %s\n\ndata: [DONE]\n\n", must(json.Marshal(reply)))
}

// live runs the agent once, and returns the last line that it prints. whileWaiting, if not nil, has it resume in the same process.
func (w *world) live(how string, whileWaiting func()) (said string) {
	w.Helper()
	agent, messages := w.agentCommand(w.program, how), &strings.Builder{}
	agent.Stderr = messages
	in, out := must(agent.StdinPipe()), must(agent.StdoutPipe())
	w.mu.Lock()
	w.agent = agent
	err := agent.Start()
	w.mu.Unlock()
	if err != nil {
		w.Fatal(err)
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if said = lines.Text(); said == "waiting" && whileWaiting != nil {
			whileWaiting()
			whileWaiting = nil
			_, _ = io.WriteString(in, "\n")
		} else {
			_ = in.Close()
		}
	}
	if err := agent.Wait(); err != nil && agent.ProcessState.Exited() {
		w.Fatalf("the agent failed: %v\n%s", err, messages)
	} else if err != nil {
		return "killed"
	}
	return said
}

func (w *world) expect(got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("the agent ended with %q, not %q", got, want)
	}
}

// expectMade also wants the script to be over.
func (w *world) expectMade(want map[string]int) {
	w.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	for tool, times := range want {
		if w.made[tool] != times {
			w.Errorf("%s was called %d times, not %d", tool, w.made[tool], times)
		}
	}
	if len(w.script) > 0 {
		w.Errorf("the model was not asked for %+v", w.script)
	}
}
