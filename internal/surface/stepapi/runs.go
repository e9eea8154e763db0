package stepapi

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/store"
)

type runKey struct {
	caller store.Caller
	id     string
}

func keyOf(ctx context.Context, spec *runSpec) runKey { return runKey{callerOf(ctx), spec.ID} }

type runState struct {
	mu sync.Mutex
	// open is nil before the first request, and after the run has been finished.
	open *engine.Run
	// finishedBy is the request that got report.
	finishedBy string
	report     []byte
}

func (r *runState) resume(ctx context.Context, g *engine.Guard, spec *runSpec) (*engine.Run, error) {
	if r.open == nil {
		// The run outlives this request, so it must not be half read.
		ctx, cancel := detach(ctx)
		defer cancel()
		r.open = g.Run(ctx, engine.RunOptions{
			ID: spec.ID, Scope: spec.scope(), Caller: callerOf(ctx), Task: spec.Task, Labels: spec.Labels, CustomerFacing: spec.CustomerFacing,
			EstimatedCost: spec.EstimatedCost, Timeout: spec.Timeout.duration(),
		})
	}
	if r.open.Disowned() {
		r.open = nil
		return nil, errNotYours
	}
	return r.open, nil
}

func (h *Handler) run(ctx context.Context, spec *runSpec) (*engine.Run, error) {
	r := recall[runState](h.memory, keyOf(ctx, spec), 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.resume(ctx, h.guard, spec)
}

var emptyReply = []byte("{}\n")

type openRequest struct {
	Run runSpec `json:"run"`
}

func (h *Handler) open(ctx context.Context, request *openRequest) ([]byte, error) {
	if err := request.Run.check(); err != nil {
		return nil, err
	}
	recall[runState](h.memory, keyOf(ctx, &request.Run), len(encode(request.Run)))
	run, err := h.run(ctx, &request.Run)
	// A client that does not name its executions begins another by opening the run.
	if err == nil && request.Run.Execution == "" && !h.opts.Observe {
		err = run.Restart(ctx)
	}
	return emptyReply, err
}

type answerRequest struct {
	Run     runSpec  `json:"run"`
	Text    string   `json:"text"`
	Sources []string `json:"sources"`
}

func (h *Handler) answer(ctx context.Context, request *answerRequest) ([]byte, error) {
	if err := request.Run.check(); err != nil {
		return nil, err
	}
	if len(encode(request.Sources)) > trace.MaxText {
		return nil, invalid("sources is over the limit of %d KiB", trace.MaxText>>10)
	}
	recall[runState](h.memory, keyOf(ctx, &request.Run), entryWeight+min(len(request.Text), trace.MaxText))
	run, err := h.run(ctx, &request.Run)
	if err != nil {
		return nil, err
	}
	err = run.Answer(request.Text, request.Sources)
	if barred, ok := errors.AsType[*failure.Error](err); ok && !h.opts.Observe {
		return encode(map[string]any{"failure": stoppedOf(barred)}), nil
	}
	return emptyReply, nil
}

type finishRequest struct {
	RequestID string  `json:"request_id"`
	Run       runSpec `json:"run"`
	Failed    bool    `json:"failed"`
}

type report struct {
	Status     failure.Status        `json:"status"`
	StopReason failure.StopReason    `json:"stop_reason,omitempty"`
	Effects    []store.EffectSummary `json:"effects"`
	Open       []*stopped            `json:"open"`
}

func (h *Handler) finish(ctx context.Context, request *finishRequest) ([]byte, error) {
	if err := cmp.Or(checkName("request_id", request.RequestID), request.Run.check()); err != nil {
		return nil, err
	}
	r := recall[runState](h.memory, keyOf(ctx, &request.Run), 0)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finishedBy != request.RequestID {
		run, err := r.resume(ctx, h.guard, &request.Run)
		if err != nil {
			return nil, err
		}
		ended := run.Finish(ctx, engine.Ending{Failed: request.Failed})
		reply := report{ended.Status, ended.StopReason, append([]store.EffectSummary{}, ended.Effects...), []*stopped{}}
		for _, f := range ended.Open {
			reply.Open = append(reply.Open, stoppedOf(f))
		}
		r.open, r.finishedBy, r.report = nil, request.RequestID, encode(reply)
	}
	return r.report, nil
}
