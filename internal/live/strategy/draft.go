package strategy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
)

// Draft is the copy of a request that a rung works on. It is thrown away if the rung is skipped.
type Draft struct {
	Request *dialect.Request
	// Failure is the latest one, and Problem what was wrong, in words for the model.
	Failure *failure.Error
	Problem string
	// Correction and Advice follow the conversation. Each rung restates the first, and may add to the second.
	Correction string
	Advice     []string

	step *Step
	// reasons means that the model was invited to write its reasoning in front of its JSON.
	reasons bool
}

func (s *Step) open(next *engine.Next) *Draft {
	draft := s.draft
	draft.Request, draft.Advice = draft.Request.Clone(), slices.Clone(draft.Advice)
	draft.Failure, draft.Problem = next.Failure, cmp.Or(next.Failure.Message, string(next.Failure.Class))
	if s.fault != nil {
		draft.Problem = s.fault.problem
	}
	return &draft
}

func (d *Draft) render() *dialect.Request {
	request := d.Request.Clone()
	request.Append(strings.TrimSpace(d.Correction + "\n\n" + strings.Join(d.Advice, "\n\n")))
	return request
}

// Model returns the model whose attempt failed.
func (d *Draft) Model() string { return d.step.model }

// Ask puts one question to the helper model, as a step nested in the draft's own.
func (d *Draft) Ask(ctx context.Context, instructions, text string) (string, error) {
	reply, err := d.ask(ctx, instructions, text, helperTokens)
	if err != nil {
		return "", err
	}
	if reply.Stop != dialect.StopEnd {
		return "", fmt.Errorf("the helper model did not finish: %s", reply.Stop)
	}
	return reply.Text, nil
}

// helperTokens bounds a helper's answer where the dialect needs a bound.
const helperTokens = 4096

func (d *Draft) ask(ctx context.Context, instructions, text string, maxTokens int) (*dialect.Reply, error) {
	s := d.step
	spec := engine.StepSpec{Tool: cmp.Or(s.plan.options.HelperModel, s.model)}
	return s.prose(ctx, nil, spec, d.Request.Plain(instructions, text, maxTokens))
}

// prose runs a nested step whose answer must be text.
func (s *Step) prose(ctx context.Context, plan *Plan, spec engine.StepSpec, request *dialect.Request) (*dialect.Reply, error) {
	body, err := s.nest(ctx, plan, spec, request)
	if err != nil {
		return nil, err
	}
	reply, err := dialect.ParseReply(request.Dialect(), body)
	if err == nil && (reply.Stop == dialect.StopRefusal || strings.TrimSpace(reply.Text) == "") {
		err = errors.New("the model declined, or answered with no text")
	}
	return reply, err
}

// nest runs a request as a step within this one, on its budget, and returns the whole reply.
func (s *Step) nest(ctx context.Context, plan *Plan, spec engine.StepSpec, request *dialect.Request) ([]byte, error) {
	request.AskWhole()
	spec.Model, spec.Quiet = true, true
	spec.Hash, spec.Changes = Hash(request.Bytes()), plan.Changes()
	spec.Tools, spec.Dependency = s.spec.Tools, s.spec.Dependency
	child := plan.Step(s.run, spec, request, s.send)
	child.depth = s.depth + 1
	var whole []byte
	next := s.run.Step(ctx, spec).Drive(ctx, engine.Driver{
		Change: child.Change, Solve: child.Solve,
		Send: func(ctx context.Context, next *engine.Next) engine.Outcome {
			reply, out := s.send(ctx, next, child.Body(next.Tool))
			whole, out = child.Review(ctx, reply, out)
			if spec.Keep {
				out.Replay = string(whole)
			}
			return out
		},
	})
	switch {
	case next.Action != engine.Done:
		return nil, next.Failure
	case next.Replayed:
		return []byte(next.Result), nil
	case child.solution != nil:
		return child.solution, nil
	}
	return whole, nil
}
