package stepapi

import (
	"context"
	"encoding/json"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/steps"
)

type askRequest struct {
	RequestID string         `json:"request_id"`
	Run       steps.Run      `json:"run"`
	Question  steps.Question `json:"question"`
	Parent    string         `json:"parent"`
}

func (h *Handler) ask(ctx context.Context, request *askRequest) (any, error) {
	parent, err := parentCursor(request.Parent)
	if err != nil {
		return nil, err
	}
	return errandOf(h.steps.Ask(callerOf(ctx), steps.Asking{RequestID: request.RequestID, Run: request.Run, Question: request.Question, Parent: parent}))
}

type continueRequest struct {
	RequestID string   `json:"request_id"`
	RunID     string   `json:"run_id"`
	Turn      uint32   `json:"turn"`
	Outcome   *Outcome `json:"outcome"`
}

func (h *Handler) continueAsking(ctx context.Context, request *continueRequest) (any, error) {
	var outcome *engine.Outcome
	if request.Outcome != nil {
		if err := request.Outcome.check(h.guard.Contract()); err != nil {
			return nil, err
		}
		outcome = &h.read(request.Outcome).Outcome
	}
	return errandOf(h.steps.Continue(callerOf(ctx), request.RunID, request.RequestID, int(request.Turn), outcome))
}

type errand struct {
	Action   steps.Action          `json:"action"`
	Turn     int                   `json:"turn"`
	Request  json.RawMessage       `json:"request,omitempty"`
	Timeout  steps.Milliseconds    `json:"timeout_ms,omitempty"`
	Reply    *modelReply           `json:"reply,omitempty"`
	Degraded []failure.Degradation `json:"degraded,omitempty"`
	Failure  *stopped              `json:"failure,omitempty"`
}

func errandOf(e *steps.Errand, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	told := errand{Action: e.Action, Turn: e.Turn, Request: asJSON(string(e.Request)), Timeout: steps.MillisecondsOf(e.Timeout), Degraded: e.Degraded}
	if e.Reply != nil {
		told.Reply = modelReplyOf(e.Reply)
	}
	if e.Failure != nil {
		told.Failure = stoppedOf(e.Failure)
	}
	return told, nil
}

type modelReply struct {
	Text         string            `json:"text"`
	Calls        []toolCall        `json:"calls"`
	Items        []json.RawMessage `json:"items"`
	Model        string            `json:"model"`
	Stop         dialect.Stop      `json:"stop"`
	InputTokens  int64             `json:"input_tokens"`
	OutputTokens int64             `json:"output_tokens"`
}

type toolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func modelReplyOf(from *dialect.Reply) *modelReply {
	reply := &modelReply{Text: from.Text, Model: from.Model, Stop: from.Stop, Calls: []toolCall{}, Items: []json.RawMessage{}}
	for _, call := range from.Calls {
		reply.Calls = append(reply.Calls, toolCall{call.ID, call.Name, call.Arguments})
	}
	for _, item := range from.Own {
		reply.Items = append(reply.Items, asJSON(item))
	}
	if from.Usage != nil {
		reply.InputTokens, reply.OutputTokens = from.Usage.Input, from.Usage.Output
	}
	return reply
}
