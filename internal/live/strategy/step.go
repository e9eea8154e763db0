package strategy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Send makes one attempt of a helper call, to the model next.Tool, and returns the whole reply.
type Send func(ctx context.Context, next *engine.Next, body []byte) ([]byte, engine.Outcome)

// Step holds the request of one model step as it changes. It serves one goroutine.
type Step struct {
	plan  *Plan
	run   *engine.Run
	call  engine.StepSpec
	send  Send
	depth int

	draft Draft
	// sent is the draft as it goes out, and model where it last went.
	sent  *dialect.Request
	model string
	// refused is the error of the latest attempt, and fault what was wrong with its reply if there was none.
	refused string
	fault   *fault

	reductions, mutations int
	solution              []byte
}

// Step starts on a request, which it never edits. Nested steps copy call's Tools and Dependency.
func (p *Plan) Step(run *engine.Run, call engine.StepSpec, request *dialect.Request, send Send) *Step {
	s := &Step{plan: p, run: run, call: call, send: send, sent: request, model: call.Tool}
	s.draft = Draft{Request: request, step: s}
	return s
}

// Hash stands for a body in the trace.
func Hash(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:16])
}

// Body returns what to send to a model. Until something changes, that is the original's bytes.
func (s *Step) Body(model string) []byte {
	s.model = model
	// A request that names no model, as on Azure, has it in the URL.
	if own := s.sent.Model(); own == model || own == "" {
		return s.sent.Bytes()
	}
	request := s.sent.Clone()
	request.SetModel(model)
	return request.Bytes()
}

// Solution returns the whole reply that Solve arrived at, or nil.
func (s *Step) Solution() []byte { return s.solution }

// Change is the engine's Driver.Change.
func (s *Step) Change(ctx context.Context, next *engine.Next) (engine.Revision, bool) {
	switch {
	case s.plan == nil:
	case next.Decision == failure.ReduceContext:
		before := s.sent.Tokens()
		shrinks := func(r *dialect.Request) bool { return r.Tokens() < before && len(r.Bytes()) < len(s.sent.Bytes()) }
		return s.climb(ctx, next, s.plan.options.Reductions, &s.reductions, shrinks)
	case next.Decision == failure.EscalateModel:
		return s.escalate(ctx, next), true
	case s.answered(next):
		differs := func(r *dialect.Request) bool { return !bytes.Equal(r.Bytes(), s.sent.Bytes()) }
		return s.climb(ctx, next, s.plan.options.Mutations, &s.mutations, differs)
	case s.thinkingRefused():
		if draft := s.open(next); draft.Request.DropThinking() {
			return s.adopt(draft, "dropped thinking that belongs to another history"), true
		}
	}
	return engine.Revision{}, false
}

// thinkingRefused reports whether thinking did not fit the history that the caller kept, as that of a reply to a changed request does not.
func (s *Step) thinkingRefused() bool {
	return strings.Contains(s.refused, "bound to a different conversation")
}

// answered reports whether the failure lies in what the model wrote. No prompt cures a request that was turned away.
func (s *Step) answered(next *engine.Next) bool {
	return s.refused == "" || next.Failure.Class == failure.MalformedOutput
}

func (s *Step) climb(ctx context.Context, next *engine.Next, ladder []Rung, used *int, helps func(*dialect.Request) bool) (engine.Revision, bool) {
	for *used < len(ladder) && ctx.Err() == nil {
		rung, draft := ladder[*used], s.open(next)
		*used++
		if rung.Apply(ctx, draft) == nil && helps(draft.render()) {
			revision := s.adopt(draft, rung.Note)
			revision.Last = *used == len(ladder)
			return revision, true
		}
	}
	return engine.Revision{}, false
}

func (s *Step) escalate(ctx context.Context, next *engine.Next) engine.Revision {
	brief := s.plan.options.Brief
	if brief == nil {
		brief = tellWhatFailed
	}
	if draft := s.open(next); s.answered(next) && brief(ctx, draft) == nil {
		return s.adopt(draft, next.Tool)
	}
	return engine.Revision{Hash: Hash(s.sent.Bytes()), Note: next.Tool}
}

func (s *Step) adopt(draft *Draft, note string) engine.Revision {
	s.draft, s.sent = *draft, draft.render()
	return engine.Revision{Hash: Hash(s.sent.Bytes()), Note: note}
}
