package stepapi

import (
	"context"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/notes"
	"github.com/setback-dev/setback/internal/live/steps"
	"github.com/setback-dev/setback/internal/live/store"
)

type emptyReply struct{}

type runRequest struct {
	Run steps.Run `json:"run"`
}

func (h *Handler) open(ctx context.Context, request *runRequest) (any, error) {
	if err := h.steps.Open(ctx, callerOf(ctx), request.Run); err != nil {
		return nil, err
	}
	return openReply{h.steps.HasUndos(ctx, callerOf(ctx))}, nil
}

type openReply struct {
	HasUndos bool `json:"has_undos,omitempty"`
}

type undosRequest struct {
	Tools []string `json:"tools"`
}

func (h *Handler) undos(ctx context.Context, request *undosRequest) (any, error) {
	undos, err := h.steps.Undos(ctx, callerOf(ctx), request.Tools)
	return map[string]any{"undos": undos}, err
}

func (h *Handler) terms(ctx context.Context, request *runRequest) (any, error) {
	mayBar, err := h.steps.MayBarAnswer(ctx, callerOf(ctx), request.Run)
	return map[string]bool{"may_bar_answer": mayBar}, err
}

type answerRequest struct {
	Run     steps.Run `json:"run"`
	Text    string    `json:"text"`
	Sources []string  `json:"sources"`
}

func (h *Handler) answer(ctx context.Context, request *answerRequest) (any, error) {
	barred, err := h.steps.Answer(ctx, callerOf(ctx), request.Run, request.Text, request.Sources)
	if barred == nil {
		return emptyReply{}, err
	}
	return map[string]any{"failure": stoppedOf(barred), "note": notes.HeldAnswer(barred)}, nil
}

type finishRequest struct {
	RequestID string    `json:"request_id"`
	Run       steps.Run `json:"run"`
	Failed    bool      `json:"failed"`
}

type report struct {
	Status     failure.Status        `json:"status"`
	StopReason failure.StopReason    `json:"stop_reason,omitempty"`
	Effects    []store.EffectSummary `json:"effects"`
	Open       []*stopped            `json:"open"`
}

func (h *Handler) finish(ctx context.Context, request *finishRequest) (any, error) {
	ended, err := h.steps.Finish(ctx, callerOf(ctx), request.RequestID, request.Run, engine.Ending{Failed: request.Failed})
	if err != nil {
		return nil, err
	}
	reply := report{ended.Status, ended.StopReason, append([]store.EffectSummary{}, ended.Effects...), []*stopped{}}
	for _, f := range ended.Open {
		reply.Open = append(reply.Open, stoppedOf(f))
	}
	return reply, nil
}
