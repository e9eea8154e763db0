package relay

import (
	"bytes"
	"context"
	"slices"

	"github.com/setback-dev/setback/failure"
	"github.com/setback-dev/setback/internal/live/dialect"
	"github.com/setback-dev/setback/internal/live/engine"
	"github.com/setback-dev/setback/internal/live/strategy"
)

// rewrite returns the strategies' hold on the request, or nil if they cannot read it.
func (x *exchange) rewrite() *strategy.Step {
	if x.rewriter == nil {
		if request, err := dialect.Parse(x.dialect, bytes.Clone(x.body())); err == nil {
			x.rewriter = x.plan().Step(x.call.Run, x.step, request, x.help)
		}
	}
	return x.rewriter
}

// review shows the strategies a failure, or has them check a whole reply.
func (x *exchange) review(ctx context.Context, out engine.Outcome) engine.Outcome {
	got := x.latest
	needsReview := out.Failed || x.checks(got)
	if !needsReview || x.rewrite() == nil {
		return out
	}
	if out.Failed {
		_, out = x.rewriter.Review(ctx, nil, out)
		return out
	}
	whole := bytes.Clone(got.body)
	if got.streamed {
		whole = dialect.StreamToWhole(x.dialect, got.body)
	}
	checked, out := x.rewriter.Review(ctx, whole, out)
	x.invalid = out.Failed
	if !x.invalid && !bytes.Equal(checked, whole) {
		got.replace(x.inAskedForm(checked, got.streamed))
	}
	return out
}

// checks reports whether a reply is validated. A stream is only in buffered mode, even if it happened to arrive at once.
func (x *exchange) checks(got *reply) bool {
	if !x.plan().Checks() {
		return false
	}
	whole := got.rest == nil || got.rest.optional
	liveStream := got.streamed && x.live != nil
	return whole && !liveStream
}

func (x *exchange) inAskedForm(whole []byte, streamed bool) []byte {
	switch {
	case streamed && x.head.InArray:
		return slices.Concat([]byte("["), whole, []byte("]"))
	case streamed:
		return dialect.WholeToStream(x.dialect, whole)
	}
	return whole
}

func (x *exchange) change(ctx context.Context, next *engine.Next) (engine.Revision, bool) {
	unreachable := next.Decision == failure.EscalateModel && !x.relay.reaches(x.dialect, next.Tool)
	if unreachable || x.rewrite() == nil {
		return engine.Revision{}, false
	}
	revision, changed := x.rewriter.Change(ctx, next)
	if changed {
		x.degrade(next.Decision, revision.Note)
		if next.Decision == failure.EscalateModel {
			x.report.Model = next.Tool
		}
	}
	return revision, changed
}

func (x *exchange) solve(ctx context.Context, next *engine.Next) (engine.Outcome, bool) {
	if x.rewrite() == nil {
		return engine.Outcome{}, false
	}
	return x.rewriter.Solve(ctx, next)
}

// help sends one attempt of a strategy's own call, such as a summary.
func (x *exchange) help(ctx context.Context, next *engine.Next, body []byte) ([]byte, engine.Outcome) {
	if model := x.modelAt(next.Tool); model != next.Tool {
		body = dialect.WithModel(x.dialect, body, model)
	}
	got, out := x.try(ctx, next.Tool, body, false)
	if got == nil {
		return nil, out
	}
	defer got.discard()
	if got.streamed {
		return dialect.StreamToWhole(x.dialect, got.body), out
	}
	return bytes.Clone(got.body), out
}
