package strategy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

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
	spec  engine.StepSpec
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

// Step starts on a request, which it never edits. Nested steps copy spec's Tools and Dependency.
func (p *Plan) Step(run *engine.Run, spec engine.StepSpec, request *dialect.Request, send Send) *Step {
	s := &Step{plan: p, run: run, spec: spec, send: send, sent: request, model: spec.Tool}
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

// answered reports whether the failure lies in what the model wrote. No prompt cures a request that was turned away.
func (s *Step) answered(class failure.Class) bool {
	return s.refused == "" || class == failure.MalformedOutput
}

// climb takes the first unused rung of a ladder that helps.
func (s *Step) climb(ctx context.Context, next *engine.Next, ladder []Rung, used *int, helps func(*dialect.Request) bool) (engine.Revision, bool) {
	for *used < len(ladder) && ctx.Err() == nil {
		rung, draft := ladder[*used], s.open(next)
		*used++
		if err := rung.Apply(ctx, draft); err == nil && helps(draft.render()) {
			revision := s.adopt(draft, rung.Note)
			revision.Last = *used == len(ladder)
			return revision, true
		}
	}
	return engine.Revision{}, false
}

func (s *Step) adopt(draft *Draft, note string) engine.Revision {
	s.draft, s.sent = *draft, draft.render()
	return engine.Revision{Hash: Hash(s.sent.Bytes()), Note: note}
}
