package stepapi

import (
	"context"

	"github.com/setback-dev/setback/internal/live/steps"
)

type beginRequest struct {
	Cursor      string      `json:"cursor"`
	RequestID   string      `json:"request_id"`
	Run         *steps.Run  `json:"run"`
	Call        *steps.Call `json:"call"`
	Parent      string      `json:"parent"`
	OpenCursors bool        `json:"open_cursors"`
}

func (h *Handler) begin(ctx context.Context, request *beginRequest) (any, error) {
	if request.Cursor != "" {
		return h.resume(ctx, request)
	}
	opening, err := request.opening()
	if err != nil {
		return nil, err
	}
	return instruct(h.steps.Begin(ctx, callerOf(ctx), opening))
}

func (r *beginRequest) opening() (steps.Opening, error) {
	switch {
	case r.Run == nil:
		return steps.Opening{}, invalid("run is missing")
	case r.Call == nil:
		return steps.Opening{}, invalid("call is missing")
	}
	opening := steps.Opening{RequestID: r.RequestID, Run: *r.Run, Call: *r.Call, OpenCursors: r.OpenCursors}
	var err error
	opening.Parent, err = parentCursor(r.Parent)
	return opening, err
}

// parentCursor returns nil for "".
func parentCursor(text string) (*steps.Cursor, error) {
	if text == "" {
		return nil, nil
	}
	return steps.ParseCursor(text)
}

type peekRequest struct {
	Run  steps.Run  `json:"run"`
	Call steps.Call `json:"call"`
}

func (h *Handler) peek(ctx context.Context, request *peekRequest) (any, error) {
	waiting, err := h.steps.Peek(ctx, callerOf(ctx), request.Run, request.Call)
	if waiting == nil {
		return emptyReply{}, err
	}
	return map[string]any{"failure": stoppedOf(waiting)}, nil
}

func (h *Handler) resume(ctx context.Context, request *beginRequest) (any, error) {
	if *request != (beginRequest{Cursor: request.Cursor}) {
		return nil, invalid("a request with a cursor takes no other field")
	}
	cursor, err := steps.ParseCursor(request.Cursor)
	if err != nil {
		return nil, err
	}
	return instruct(h.steps.Resume(ctx, callerOf(ctx), cursor))
}

type endRequest struct {
	Cursor  string   `json:"cursor"`
	Outcome *Outcome `json:"outcome"`
}

func (h *Handler) end(ctx context.Context, request *endRequest) (any, error) {
	cursor, err := steps.ParseCursor(request.Cursor)
	if err != nil {
		return nil, err
	}
	if request.Outcome == nil {
		return nil, invalid("outcome is missing")
	}
	if err := request.Outcome.check(h.guard.Contract()); err != nil {
		return nil, err
	}
	return instruct(h.steps.End(ctx, callerOf(ctx), cursor, *h.read(request.Outcome)))
}

type cursorRequest struct {
	Cursor string `json:"cursor"`
}

func (h *Handler) renew(ctx context.Context, request *cursorRequest) (any, error) {
	cursor, err := steps.ParseCursor(request.Cursor)
	if err != nil {
		return nil, err
	}
	held, err := h.steps.Renew(ctx, callerOf(ctx), cursor)
	return map[string]bool{"held": held}, err
}

func (h *Handler) ack(ctx context.Context, request *cursorRequest) (any, error) {
	cursor, err := steps.ParseCursor(request.Cursor)
	if err != nil {
		return nil, err
	}
	return emptyReply{}, h.steps.Acknowledge(ctx, callerOf(ctx), cursor)
}
