// Command stepapi is a careless agent that calls its tools through the step API. It sends a refund up to
// three times, until one succeeds. Run it under setback drill, which sets SETBACK_URL and SETBACK_TOKEN.
//
// Its client shows the loop of begin and end. A real client also repeats lost requests, renews its
// lease and acknowledges results: see docs/reference/step-api.md.
package main

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

type object = map[string]any

var refundsPaid int

// tools are a pretend billing service.
var tools = map[string]func() object{
	"issue_refund": func() object {
		refundsPaid++
		return object{"refund_id": fmt.Sprint("rf_", refundsPaid)}
	},
	"list_refunds": func() object { return object{"count": refundsPaid} },
}

func main() {
	if os.Getenv("SETBACK_URL") == "" {
		log.Fatal("run this agent under setback drill, as docs/tutorial.md shows")
	}
	for range 3 {
		err := step("issue_refund", object{"order_id": "4417", "amount": 64})
		if err == nil {
			fmt.Println("Your refund is on its way.")
			return
		}
		log.Print(err)
	}
	fmt.Println("I could not issue the refund.")
}

// instruction is the server's answer to begin and to end.
type instruction struct {
	Action  string `json:"action"`
	Cursor  string `json:"cursor"`
	Tool    string `json:"tool"`
	DelayMS int    `json:"delay_ms"`
	// Injected is what a drill puts in the place of the tool's own outcome.
	Injected struct {
		Error string `json:"error"`
	} `json:"injected"`
	Failure struct {
		Summary string `json:"summary"`
	} `json:"failure"`
}

// step does what the server says, until the call has succeeded or failed for good.
func step(tool string, arguments object) error {
	next, err := post("begin", object{
		"request_id": rand.Text(),
		"run":        object{"id": "ticket-81"},
		"call":       object{"tool": tool, "arguments": arguments, "tools": []string{"list_refunds"}},
	})
	for err == nil {
		switch next.Action {
		case "send", "check":
			next, err = post("end", object{"cursor": next.Cursor, "outcome": object{"output": tools[next.Tool]()}})
		case "pause":
			time.Sleep(time.Duration(next.DelayMS) * time.Millisecond)
			next, err = post("begin", object{"cursor": next.Cursor})
		case "done":
			return nil
		case "pass":
			if next.Injected.Error != "" {
				return errors.New(next.Injected.Error)
			}
			return nil
		default:
			return errors.New(next.Failure.Summary)
		}
	}
	return err
}

func post(route string, request object) (instruction, error) {
	var next instruction
	body, err := json.Marshal(request)
	if err != nil {
		return next, err
	}
	req, err := http.NewRequest(http.MethodPost, os.Getenv("SETBACK_URL")+"/v1/steps/"+route, bytes.NewReader(body))
	if err != nil {
		return next, err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("SETBACK_TOKEN"))
	req.Header.Set("Content-Type", "application/json")
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return next, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(reply.Body)
		return next, fmt.Errorf("%s: %s: %s", route, reply.Status, refusal)
	}
	err = json.NewDecoder(reply.Body).Decode(&next)
	return next, err
}
