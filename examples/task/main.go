// Task is an agent that cancels an order, refunds it and tells the customer. It knows nothing of Setback's library:
// its tools are behind setback proxy, and its model is behind setback gateway. docs/guides/task.md walks through it.
//
//	task [-amount N] [-forbid TOOL] [-unclear] ORDER
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"time"
)

var (
	amount  = flag.Int("amount", 20, "the refund")
	forbid  = flag.String("forbid", "", "a tool that answers 403")
	unclear = flag.Bool("unclear", false, "the policy check has no clear answer")
	isShop  = flag.Bool("shop", false, "be the shop's MCP server")
)

type object = map[string]any

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func main() {
	if flag.Parse(); *isShop {
		serveShop()
	} else if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

// run starts the proxy and the gateway. Both find the run's id in $SETBACK_RUN.
func run(ctx context.Context, order string) error {
	model := httptest.NewServer(http.HandlerFunc(serveModel))
	defer model.Close()
	gateway, err := startSetback(ctx, "gateway", "--contract", "recovery.yaml", "--listen", "127.0.0.1:0", "--upstream", model.URL)
	if err != nil {
		return err
	}
	defer gateway.stop()
	greeting, _ := gateway.out.ReadString('\n')
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(greeting) + "/v1/chat/completions"

	proxy, err := startSetback(ctx, "proxy", "--contract", "recovery.yaml", "--name", "shop", "--approval-wait", "0",
		"--", os.Args[0], "-shop", "-forbid", *forbid, fmt.Sprint("-unclear=", *unclear))
	if err != nil {
		return err
	}
	defer proxy.stop()

	messages := []message{{Role: "user", Content: order}}
	for {
		said, err := ask(ctx, url, messages)
		if err != nil {
			return err
		}
		if len(said.Calls) == 0 {
			fmt.Println("agent:", said.Content)
			return nil
		}
		messages = append(messages, said, message{Role: "tool", Content: proxy.call(len(messages), said.Calls[0].Function)})
	}
}

func ask(ctx context.Context, url string, messages []message) (message, error) {
	body, _ := json.Marshal(object{"model": "clerk", "messages": messages, "tools": []object{{"type": "function"}}})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	var reply struct {
		Choices []struct{ Message message }
		Error   struct{ Message string }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Choices) == 0 {
		return message{}, errors.Join(err, errors.New(reply.Error.Message))
	}
	return reply.Choices[0].Message, nil
}

type process struct {
	in   io.WriteCloser
	out  *bufio.Reader
	stop func()
}

func startSetback(ctx context.Context, args ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, "setback", args...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 2*time.Second
	cmd.Stderr = os.Stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	stop := func() {
		cancel()
		_ = cmd.Wait()
	}
	return &process{in, bufio.NewReader(out), stop}, cmd.Start()
}

// call returns the server's whole reply.
func (p *process) call(id int, f function) string {
	params := object{"name": f.Name, "arguments": json.RawMessage(f.Arguments)}
	_ = json.NewEncoder(p.in).Encode(object{"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
	reply, _ := p.out.ReadString('\n')
	return reply
}
