package wire

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/setback-dev/setback/failure"
)

// Instruction is the step API's reply to begin or end.
type Instruction struct {
	Action, Cursor, Tool string
	Arguments, Result    json.RawMessage
	Key                  string `json:"idempotency_key"`
	Delay                int64  `json:"delay_ms"`
	NeedsAck             bool   `json:"needs_ack"`
	Replayed             bool
	Failure              *failure.Error
}

// Post sends one request to a route of the step API, such as "steps/begin".
type Post func(ctx context.Context, route string, request Object) (Instruction, error)

// Post sends the request once.
func (e Endpoint) Post(ctx context.Context, route string, request Object) (told Instruction, err error) {
	body, err := e.post(ctx, "/v1/"+route, http.Header{}, request)
	if err != nil {
		return told, err
	}
	err = json.Unmarshal(body, &told)
	return told, err
}

// Call is a step, as its client describes it.
type Call struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Step      string          `json:"step,omitempty"`
	Tools     []string        `json:"tools,omitempty"`
}

// Step follows the server's instructions to the end of a step. perform makes an attempt or a check, and returns its outcome.
func Step(ctx context.Context, post Post, run Object, call Call, perform func(Instruction) Object) Answer {
	told, err := post(ctx, "steps/begin", Object{"request_id": rand.Text(), "run": run, "call": call})
	var latest Object
	for err == nil {
		switch told.Action {
		case "send", "check":
			told.Arguments = json.RawMessage(cmp.Or(string(told.Arguments), string(call.Arguments)))
			latest = perform(told)
			told, err = post(ctx, "steps/end", Object{"cursor": told.Cursor, "outcome": latest})
		case "pause":
			time.Sleep(time.Duration(told.Delay) * time.Millisecond)
			told, err = post(ctx, "steps/begin", Object{"cursor": told.Cursor})
		case "done":
			if told.NeedsAck {
				// The caller has its result, whether or not the server hears of that.
				_, _ = post(ctx, "steps/ack", Object{"cursor": told.Cursor})
			}
			if told.Replayed {
				return Answer{Done: true, Text: string(told.Result)}
			}
			return Answer{Done: true, Text: fmt.Sprint(latest["output"])}
		default:
			return Answer{Failure: told.Failure, Text: told.Failure.Error()}
		}
	}
	return Answer{Text: err.Error()}
}
