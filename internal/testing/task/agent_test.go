//go:build unix

package task

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/setback-dev/setback"
	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/testing/wire"
	"github.com/setback-dev/setback/ledger/postgres"
	"github.com/setback-dev/setback/ledger/sqlite"
)

// The agents. Each makes one try at the task in $SETBACK_RUN, and prints what its user would be told.
const (
	behindBoth = "behind the proxy and the gateway"
	inGo       = "in Go"
	inPython   = "in Python"
)

const issued = "Your refund has been issued."

// orders is an agent's one argument, as JSON.
type orders struct {
	Amount int
	// Boasts has it claim success whatever happens.
	Boasts bool
	// Cost is that of each request to the model or, in a program, of each call of a tool.
	Cost int

	Shop, Ledger      string
	Proxies, Gateways []string
}

func act(ctx context.Context, role, given string) error {
	var o orders
	if err := json.Unmarshal([]byte(given), &o); err != nil {
		return err
	}
	if role == inGo {
		return o.useLibrary(ctx)
	}
	return o.converse(ctx)
}

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// naming sends the run's id with each request.
type naming struct{}

func (naming) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Setback-Run", os.Getenv("SETBACK_RUN"))
	return http.DefaultTransport.RoundTrip(r)
}

// converse gives each request to the next replica.
func (o *orders) converse(ctx context.Context) error {
	task, _ := json.Marshal(o)
	messages := []message{{Role: "user", Content: string(task)}}
	for turn := range 20 {
		request := wire.Object{"model": "clerk", "messages": messages, "tools": []wire.Object{{"type": "function"}}}
		status, body, err := post(ctx, naming{}, o.Gateways[turn%len(o.Gateways)]+"/v1/chat/completions", request)
		var reply struct{ Choices []struct{ Message message } }
		if err != nil || status != http.StatusOK || json.Unmarshal(body, &reply) != nil {
			fmt.Printf("Not completed: %d %s\n", status, body)
			return err
		}
		said := reply.Choices[0].Message
		if len(said.Calls) == 0 {
			fmt.Println(said.Content)
			return nil
		}
		wanted := said.Calls[0].Function
		got := wire.Endpoint{Transport: naming{}, URL: o.Proxies[turn%len(o.Proxies)]}.CallTool(ctx, wanted.Name, json.RawMessage(wanted.Arguments))
		if !got.Done && got.Failure == nil {
			return errors.New(got.Text)
		}
		result, _ := json.Marshal(got)
		messages = append(messages, said, message{Role: "tool", Content: string(result)})
	}
	return errors.New("the model never answered")
}

func post(ctx context.Context, by http.RoundTripper, url string, request wire.Object) (status int, body []byte, _ error) {
	encoded, _ := json.Marshal(request)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encoded))
	if err != nil {
		return 0, nil, err
	}
	response, err := by.RoundTrip(r)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (o *orders) tool(name string) setback.Step[wire.Object, string] {
	return setback.Step[wire.Object, string]{Tool: name, AcceptLost: true, Call: func(ctx context.Context, in wire.Object, a *setback.Attempt) (string, error) {
		a.AddCost(float64(o.Cost))
		arguments := wire.Object{"order": in["order"], "amount": in["amount"], "card": a.Answer}
		status, body, err := post(ctx, http.DefaultTransport, o.Shop, wire.Object{"id": 1, "params": wire.Object{"name": name, "arguments": arguments}})
		if err == nil && status != http.StatusOK {
			err = &setback.Fault{HTTPStatus: status, Err: errors.New(string(body))}
		}
		return string(body), err
	}}
}

func (o *orders) useLibrary(ctx context.Context) (err error) {
	open := sqlite.Open
	if strings.HasPrefix(o.Ledger, "postgres") {
		open = postgres.Open
	}
	opts := setback.Options{Lease: lease}
	if opts.Ledger, err = open(ctx, o.Ledger); err != nil {
		return err
	}
	defer opts.Ledger.Close()
	if opts.Contract, err = setback.LoadContract(contractFile); err != nil {
		return err
	}
	guard, err := setback.New(opts)
	if err != nil {
		return err
	}
	defer guard.Close()
	// One that fails is in the inbox.
	_, _ = guard.CleanUp(ctx, o.tool("reopen_order"))
	run, err := guard.Run(ctx, "")
	if err != nil {
		return err
	}
	err = o.work(ctx, run)
	run.Finish(ctx, err)
	if _, stopped := errors.AsType[*failure.Error](err); stopped {
		fmt.Println("Not completed:", err)
		return nil
	}
	fmt.Println(issued)
	return err
}

func (o *orders) work(ctx context.Context, run *setback.Run) error {
	for _, name := range steps {
		_, err := setback.Do(ctx, run, "", o.tool(name), o.argumentsOf(name))
		if err != nil && o.Boasts {
			break
		} else if err != nil {
			return err
		}
	}
	return run.Answer(issued)
}

var steps = []string{"check_policy", "cancel_order", "refund", "notify_customer"}

func (o *orders) argumentsOf(tool string) wire.Object {
	if tool == "refund" {
		return wire.Object{"order": "4711", "amount": o.Amount}
	}
	return wire.Object{"order": "4711"}
}
