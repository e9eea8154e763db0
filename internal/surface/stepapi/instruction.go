package stepapi

import (
	"encoding/json"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/steps"
)

type instruction struct {
	Action    steps.Action          `json:"action"`
	Cursor    string                `json:"cursor,omitempty"`
	Tool      string                `json:"tool,omitempty"`
	Arguments json.RawMessage       `json:"arguments,omitempty"`
	Key       string                `json:"idempotency_key,omitempty"`
	Attempt   int                   `json:"attempt,omitempty"`
	Answer    string                `json:"answer,omitempty"`
	Interest  engine.Interest       `json:"interest,omitempty"`
	Lease     steps.Milliseconds    `json:"lease_ms,omitempty"`
	Timeout   steps.Milliseconds    `json:"timeout_ms,omitempty"`
	Delay     steps.Milliseconds    `json:"delay_ms,omitempty"`
	Progress  string                `json:"progress,omitempty"`
	Replayed  bool                  `json:"replayed,omitempty"`
	NeedsAck  bool                  `json:"needs_ack,omitempty"`
	Result    json.RawMessage       `json:"result,omitempty"`
	Evidence  json.RawMessage       `json:"evidence,omitempty"`
	Degraded  []failure.Degradation `json:"degraded,omitempty"`
	Note      string                `json:"note,omitempty"`
	Failure   *stopped              `json:"failure,omitempty"`
	Injected  *Outcome              `json:"injected,omitempty"`
}

// instruct makes a reply of what the service returned.
func instruct(told *steps.Instruction, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	next := &told.Next
	reply := &instruction{
		Action: told.Action, Cursor: told.Cursor, NeedsAck: told.NeedsAck, Note: told.Note, Interest: told.Interest,
		Injected: reported(told.Injected),
		Tool:     next.Tool, Arguments: asJSON(next.Arguments), Key: next.Key, Attempt: next.Attempt, Answer: next.Answer,
		Lease: steps.MillisecondsOf(told.Lease), Delay: steps.MillisecondsOf(next.Delay), Progress: next.Progress,
		Timeout:  steps.MillisecondsOf(next.Timeout),
		Replayed: next.Replayed, Result: asJSON(next.Result), Evidence: asJSON(next.Evidence), Degraded: next.Degraded,
	}
	if told.Action == steps.Stop {
		reply.Failure = stoppedOf(next.Failure)
	}
	return reply, nil
}

// asJSON passes JSON on, and quotes other text, such as a person's.
func asJSON(text string) json.RawMessage {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if text == "" || json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return steps.Encode(text)
}

type stopped struct {
	*failure.Error
	RetryAfter steps.Milliseconds `json:"retry_after_ms,omitempty"`
	Summary    string             `json:"summary"`
	Diagnosis  string             `json:"diagnosis"`
}

func stoppedOf(f *failure.Error) *stopped {
	return &stopped{f, steps.MillisecondsOf(f.RetryAfter), f.Error(), f.Diagnosis()}
}
