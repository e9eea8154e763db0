package stepapi

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"sync"
	"time"

	"github.com/setback-dev/setback/internal/base/trace"
	"github.com/setback-dev/setback/internal/live/engine"
)

type familyKey struct {
	runKey
	root string
}

// family is an outermost step and those nested in it. They share a budget, so they take turns.
type family struct {
	mu    sync.Mutex
	steps map[string]*stepState
}

type stepState struct {
	// step stands where the reply with this mark left it. It is nil once nothing more can be asked of it.
	step *engine.Step
	run  *engine.Run
	mark string
	// reply answered the request with this turn and mark, and answers its repeats.
	askedTurn int
	askedMark string
	reply     []byte

	after func(Outcome) *Outcome
}

// detach lets a request that has begun go through, since its client will ask for the reply again.
// The engine would take a deadline for the step's own, so the time limit is not one.
func detach(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	timer := time.AfterFunc(time.Minute, cancel)
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}

type beginRequest struct {
	Cursor    string    `json:"cursor"`
	RequestID string    `json:"request_id"`
	Run       *runSpec  `json:"run"`
	Call      *callSpec `json:"call"`
	Parent    string    `json:"parent"`
}

func (h *Handler) begin(ctx context.Context, request *beginRequest) ([]byte, error) {
	c, err := request.cursor()
	if err != nil {
		return nil, err
	}
	return h.takeTurn(ctx, c, nil)
}

func (r *beginRequest) cursor() (*cursor, error) {
	switch {
	case r.Cursor != "" && *r != beginRequest{Cursor: r.Cursor}:
		return nil, invalid("a request with a cursor takes no other field")
	case r.Cursor != "":
		return cursorFor(r.Cursor, "pause")
	case r.Run == nil:
		return nil, invalid("run is missing")
	case r.Call == nil:
		return nil, invalid("call is missing")
	}
	c := &cursor{Run: *r.Run}
	if r.Parent != "" {
		parent, err := cursorFor(r.Parent, "send", "check")
		if err != nil {
			return nil, err
		}
		if c.Path = parent.Path; parent.Run.ID != r.Run.ID {
			return nil, invalid("parent is a step of another run")
		}
	}
	call := sha256.Sum256(encode(r.Call))
	c.Path = append(c.Path, position{ID: r.RequestID, Call: *r.Call, Mark: hex.EncodeToString(call[:])})
	return c, c.check()
}

// cursorFor reads a cursor that must have come with one of the actions.
func cursorFor(text string, actions ...string) (*cursor, error) {
	c, err := readCursor(text)
	if err != nil {
		return nil, err
	}
	for _, action := range actions {
		if c.last().Action == action {
			return c, nil
		}
	}
	return nil, refuse(http.StatusConflict, "out_of_turn", "the cursor came with the action %q, and this request follows only %q", c.last().Action, actions)
}

type endRequest struct {
	Cursor  string   `json:"cursor"`
	Outcome *Outcome `json:"outcome"`
}

func (h *Handler) end(ctx context.Context, request *endRequest) ([]byte, error) {
	c, err := cursorFor(request.Cursor, "send", "check")
	if err != nil {
		return nil, err
	}
	if request.Outcome == nil {
		return nil, invalid("outcome is missing")
	}
	if _, err := request.Outcome.read(h.guard); err != nil {
		return nil, err
	}
	return h.takeTurn(ctx, c, request.Outcome)
}

// lock returns a step's family, locked.
func (h *Handler) lock(ctx context.Context, c *cursor) *family {
	f := recall[family](h.memory, familyKey{keyOf(ctx, &c.Run), c.Path[0].ID}, 0)
	f.mu.Lock()
	return f
}

func (f *family) state(id string) *stepState {
	if f.steps == nil {
		f.steps = map[string]*stepState{}
	}
	if f.steps[id] == nil {
		f.steps[id] = &stepState{}
	}
	return f.steps[id]
}

// takeTurn answers a begin, or an end with its outcome, at most once.
func (h *Handler) takeTurn(ctx context.Context, c *cursor, outcome *Outcome) ([]byte, error) {
	f := h.lock(ctx, c)
	defer f.mu.Unlock()
	at := c.last()
	asked, s := *at, f.state(at.ID)
	switch {
	case s.reply != nil && asked.Turn == s.askedTurn && asked.Mark == s.askedMark:
		return s.reply, nil
	case s.reply != nil && asked.Turn == 0 && s.askedTurn == 0:
		return nil, refuse(http.StatusConflict, "request_id_reused", "request_id has been used for another call")
	case s.reply != nil && asked.Turn <= s.askedTurn:
		return nil, refuse(http.StatusConflict, "out_of_turn", "the step has moved on since this request was made")
	}

	ctx, cancel := detach(ctx)
	defer cancel()
	run, err := h.run(ctx, &c.Run)
	if err != nil {
		return nil, err
	}
	advance := h.enforce
	if h.opts.Observe {
		advance = h.observe
	} else if err := f.takeUp(ctx, run, c); err != nil {
		return nil, err
	}
	told, err := h.play(ctx, c, s, outcome, func(o *engine.Outcome) *instruction { return advance(ctx, run, c, s, o) })
	if err != nil {
		return nil, err
	}
	if run.Disowned() {
		return nil, errNotYours
	}

	at.Turn, at.Mark, at.Action = at.Turn+1, rand.Text(), told.Action
	switch told.Action {
	case "send", "check", "pause":
		told.Cursor = c.String()
	default:
		if told.NeedsAck {
			told.Cursor = c.String()
		} else {
			s.step, s.run = nil, nil
		}
	}
	s.mark, s.askedTurn, s.askedMark, s.reply = at.Mark, asked.Turn, asked.Mark, encode(told)
	h.weigh(ctx, c, len(s.reply), outcome)
	return s.reply, nil
}

// weigh charges a turn to its family, and to the run what that may hold on to. The run is
// touched last, so that it is not forgotten while a step that refers to it is remembered.
func (h *Handler) weigh(ctx context.Context, c *cursor, reply int, outcome *Outcome) {
	const turn = 1 << 10
	texts := 0
	if outcome != nil {
		texts = len(outcome.Output) + len(outcome.Error) + len(outcome.Nested)
	}
	recall[family](h.memory, familyKey{keyOf(ctx, &c.Run), c.Path[0].ID}, turn+2*reply+2*texts)
	kept := 0
	if at := c.last(); at.Writes || at.Action == "stop" || at.Action == "pause" {
		kept = turn + len(at.Call.Arguments) + min(texts, trace.MaxText)
	}
	recall[runState](h.memory, keyOf(ctx, &c.Run), kept)
}

// takeUp sees to it that each step of a path is in memory, and stands where its position says.
func (f *family) takeUp(ctx context.Context, run *engine.Run, c *cursor) (err error) {
	for i := range c.Path {
		at := &c.Path[i]
		s := f.state(at.ID)
		step := s.step
		switch {
		case at.Turn == 0:
			step = run.Step(ctx, at.Call.call(&c.Run))
			step.CheckNames()
		case step == nil || s.run != run || s.mark != at.Mark:
			if step, err = run.Adopt(ctx, at.Call.call(&c.Run), at.Ticket); err != nil {
				return err
			}
		}
		// A nested step that outlives its parent's attempt must not turn the parent back.
		if s.reply == nil || at.Turn > s.askedTurn {
			s.step, s.run, s.mark = step, run, at.Mark
		}
		ctx = step.Context(ctx)
	}
	return nil
}

// play advances a step until the client has something to do. Without an interceptor, that is once.
func (h *Handler) play(ctx context.Context, c *cursor, s *stepState, outcome *Outcome, advance func(*engine.Outcome) *instruction) (*instruction, error) {
	var injected, standIn *Outcome
	if outcome != nil {
		standIn = s.replace(outcome)
	}
	for action := c.last().Action; ; {
		if standIn != nil {
			if outcome = standIn; action == "send" {
				injected = standIn
			}
		}
		var result *engine.Outcome
		if outcome != nil {
			read, err := outcome.read(h.guard)
			if err != nil {
				return nil, err
			}
			result = &read
		}
		told := advance(result)
		if action, standIn = told.Action, h.intercept(ctx, c, s, told); standIn == nil {
			told.Injected = injected
			return told, nil
		}
	}
}

func (h *Handler) enforce(ctx context.Context, _ *engine.Run, c *cursor, s *stepState, outcome *engine.Outcome) *instruction {
	var next engine.Next
	if outcome == nil {
		next = s.step.Begin(ctx)
	} else {
		next = s.step.End(ctx, *outcome)
	}
	at, told := c.last(), instructionOf(&next, h.guard.Lease())
	at.Ticket, at.Writes = s.step.Ticket(), at.Writes || next.Key != ""
	switch {
	// A nested write with no id stays undelivered until its outermost step returns, so that a retry of that replays it.
	case next.Action == engine.Done && (next.Replayed || at.Writes && len(c.Path) > 1 && at.Call.Step == ""):
		told.NeedsAck = true
	// The client has had this result all along.
	case next.Action == engine.Done && at.Writes:
		s.step.Delivered()
	}
	return told
}

func (h *Handler) observe(_ context.Context, run *engine.Run, c *cursor, _ *stepState, outcome *engine.Outcome) *instruction {
	at := c.last()
	if outcome == nil {
		at.Sent = h.guard.Clock().Now()
		return &instruction{Action: "send", Tool: at.Call.Tool, Attempt: 1}
	}
	run.Observe(at.Call.call(&c.Run), at.Sent, *outcome)
	return &instruction{Action: "pass"}
}

type cursorRequest struct {
	Cursor string `json:"cursor"`
}

func (h *Handler) ack(ctx context.Context, request *cursorRequest) ([]byte, error) {
	c, err := cursorFor(request.Cursor, "done")
	if err != nil {
		return nil, err
	}
	f := h.lock(ctx, c)
	defer f.mu.Unlock()
	ctx, cancel := detach(ctx)
	defer cancel()
	run, err := h.run(ctx, &c.Run)
	if err != nil {
		return nil, err
	}
	if err := f.takeUp(ctx, run, c); err != nil {
		return nil, err
	}
	if step := f.state(c.last().ID).step; step != nil {
		step.Delivered()
	}
	h.weigh(ctx, c, len(request.Cursor), nil)
	return emptyReply, run.Flush(ctx)
}
